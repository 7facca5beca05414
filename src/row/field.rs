//! Fields: values as a source holds them, before they are converted to cells.

use std::fmt;

use super::Typed;

/// One value of a source record, borrowed from the source's buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field<'a> {
    /// The record does not have this field.
    Missing,
    Null,
    /// A CSV field, after unquoting.
    Text(&'a str),
    /// The source text of a well-formed JSON value other than `null`.
    Json(&'a str),
    /// CQL wire bytes, of a type that was known at plan time.
    Wire(&'a [u8]),
    /// A value of a Parquet or Avro file, other than null.
    Typed(Typed<'a>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FieldRef {
    Name(String),
    /// Counted from 0.
    Position(usize),
}

impl fmt::Display for FieldRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Position(position) => write!(f, "{position}"),
        }
    }
}

/// The fields that a step takes from its source. A reader delivers them in this order.
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    /// One field of the source may serve several entries.
    pub fields: Vec<WantedField>,
    pub ignored: Ignored,
}

#[derive(Clone, Debug)]
pub struct WantedField {
    pub field: FieldRef,
    /// Why a file's header must have it ("key column id needs it"); `None` if it need not.
    pub needed_for: Option<String>,
}

/// The fields that may go nowhere.
#[derive(Clone, Debug)]
pub enum Ignored {
    All,
    These(Vec<FieldRef>),
}

impl Default for Ignored {
    fn default() -> Self {
        Self::These(Vec::new())
    }
}
