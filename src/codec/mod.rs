//! Converts between text and CQL's wire bytes, and orders values as the server does.
//!
//! What a codec prints, it parses back to the same bytes; a value for which that would not hold is
//! an error. Only a redundant encoding, such as a padded `varint`, comes back as the usual one.

mod blob;
mod boolean;
mod duration;
mod error;
mod inet;
mod locale;
mod nested;
mod number;
mod order;
mod place;
mod quoting;
mod style;
mod text;
mod time;
mod typed;
mod uuid;
mod value;
pub mod vint;

pub use self::uuid::timeuuid_at;
pub use error::{BadSetting, MALFORMED, ValueError};
pub use nested::{Parts, fixed_width};
pub use order::compare;
pub use style::Style;
pub use time::typed::moment_nanos;
pub use time::{
    Layout, day_number, local_nanos, parse_micros, parse_nanos, print_micros, print_writetime,
};
pub use typed::{natural_type, utf8};

use crate::row::{CqlType, Typed};
use place::Place;
use value::Value;

type Result<T, E = ValueError> = std::result::Result<T, E>;

/// Converts the values of one column. Every method appends to `out`, and may leave part of a value
/// there when it fails.
#[derive(Clone, Debug)]
pub struct Codec {
    ty: CqlType,
    style: Style,
}

impl Codec {
    pub fn new(ty: &CqlType, style: &Style) -> Self {
        Self {
            ty: ty.clone(),
            style: style.clone(),
        }
    }

    /// Appends the value of an unquoted CSV field, or answers `false` if the text means null.
    #[inline]
    pub fn parse_text(&self, text: &str, out: &mut Vec<u8>) -> Result<bool> {
        self.value().parse_text(text, out)
    }

    /// Appends the value of one JSON value's source text, or answers `false` if it means null.
    #[inline]
    pub fn parse_json(&self, json: &str, out: &mut Vec<u8>) -> Result<bool> {
        self.value().parse_json(json, out)
    }

    /// Appends a value of a typed file, or answers `false` if it means null.
    #[inline]
    pub fn convert(&self, typed: Typed, out: &mut Vec<u8>) -> Result<bool> {
        self.value().convert(typed, out)
    }

    /// Appends a CSV field before quoting, in UTF-8.
    #[inline]
    pub fn print_text(&self, value: &[u8], out: &mut Vec<u8>) -> Result<()> {
        self.value().print_text(value, out)
    }

    #[inline]
    pub fn print_json(&self, value: &[u8], out: &mut Vec<u8>) -> Result<()> {
        self.value().print_json(value, out)
    }

    /// Whether a value is its own text. Who skips `print_text` must check that it is UTF-8.
    pub fn is_text(&self) -> bool {
        self.value().is_text()
    }

    #[inline]
    fn value(&self) -> Value<'_> {
        Value {
            ty: &self.ty,
            place: Place::Cell,
            style: &self.style,
        }
    }
}

/// `Codec`'s methods, for values whose type is not known beforehand.
impl Style {
    pub fn parse_text(&self, ty: &CqlType, text: &str, out: &mut Vec<u8>) -> Result<bool> {
        self.cell(ty).parse_text(text, out)
    }

    pub fn parse_json(&self, ty: &CqlType, json: &str, out: &mut Vec<u8>) -> Result<bool> {
        self.cell(ty).parse_json(json, out)
    }

    pub fn convert(&self, ty: &CqlType, typed: Typed, out: &mut Vec<u8>) -> Result<bool> {
        self.cell(ty).convert(typed, out)
    }

    pub fn print_text(&self, ty: &CqlType, value: &[u8], out: &mut Vec<u8>) -> Result<()> {
        self.cell(ty).print_text(value, out)
    }

    pub fn print_json(&self, ty: &CqlType, value: &[u8], out: &mut Vec<u8>) -> Result<()> {
        self.cell(ty).print_json(value, out)
    }

    fn cell<'a>(&'a self, ty: &'a CqlType) -> Value<'a> {
        Value {
            ty,
            place: Place::Cell,
            style: self,
        }
    }
}
