//! Turns a JSON object into the wanted fields. Values stay the text that they are in the file.

use std::borrow::Cow;
use std::fmt;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use memchr::memchr2_iter;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::MAX_DEPTH;
use super::cut::{Extent, extent};
use super::layout::{Layout, SEPARATOR};
use crate::format::chunk::Parse;
use crate::format::names::{Claim, Mismatch, Names, shown, suggestion};
use crate::row::{Fault, Field, FieldRef, Wanted};
use crate::spec::{FileSyntax, Format};

/// How one file is read.
#[derive(Debug)]
pub struct Document {
    pub layout: Layout,
    names: Names,
    null_values: Vec<String>,
}

impl Document {
    pub fn open(
        sample: &[u8],
        format: Format,
        syntax: &FileSyntax,
        wanted: &Wanted,
    ) -> Result<Self> {
        for field in &wanted.fields {
            if let FieldRef::Position(position) = field.field {
                bail!("JSON fields have no positions; name the key instead of position {position}");
            }
        }
        Ok(Self {
            layout: Layout::of(sample, format)?,
            names: Names::new(wanted),
            null_values: syntax.null_values.to_vec(),
        })
    }

    pub fn is_array(&self) -> bool {
        self.layout == Layout::Array
    }
}

pub struct Parser<'t> {
    document: &'t Document,
    /// Every key met so far.
    keys: IndexMap<Cow<'t, str>, Claim>,
    /// The latest object's keys, as indices into `keys`, and its values.
    order: Vec<usize>,
    values: Vec<&'t str>,
    /// For each wanted field, its place in `order`; valid while `assigned`.
    sources: Vec<Option<usize>>,
    assigned: bool,
}

impl<'t> Parser<'t> {
    pub fn new(document: &'t Document) -> Self {
        Self {
            document,
            keys: IndexMap::new(),
            order: Vec::new(),
            values: Vec::new(),
            sources: Vec::new(),
            assigned: false,
        }
    }

    fn assign(&mut self) -> Result<(), Fault> {
        let names = &self.document.names;
        let claim = |place: usize| &self.keys[self.order[place]];
        let mut first = None;
        names.assign(self.order.len(), claim, &mut self.sources, |mismatch| {
            first.get_or_insert(mismatch);
        });
        self.assigned = first.is_none();
        let Some(mismatch @ (Mismatch::Repeated(place) | Mismatch::Unwanted(place))) = first else {
            return Ok(());
        };
        let key = self
            .keys
            .get_index(self.order[place])
            .map_or("", |(key, _)| key);
        Err(Fault {
            column: Some(shown(key)),
            reason: match mismatch {
                Mismatch::Repeated(_) => "the object has this key twice; remove one".to_owned(),
                Mismatch::Unwanted(_) => format!(
                    "this key goes nowhere{}; use it under `mapping`, or list it under `ignore`",
                    suggestion(key, names.wanted_names())
                ),
            },
        })
    }
}

impl<'t> Parse<'t> for Parser<'t> {
    #[inline]
    fn parse<'a>(&'a mut self, record: &'t str, out: &mut Vec<Field<'a>>) -> Result<(), Fault>
    where
        't: 'a,
    {
        let record = record.trim_matches([' ', '\t', '\n', '\r', SEPARATOR as char]);
        if !record.starts_with('{') {
            return Err(Fault::of_row(
                "the record is not a JSON object; remove any comment or code fence, and check \
                 `format` and `encoding`",
            ));
        }
        if is_too_deep(record.as_bytes()) {
            return Err(Fault::of_row(format!(
                "the JSON nests more than {MAX_DEPTH} levels deep"
            )));
        }
        let mut json = serde_json::Deserializer::from_str(record);
        // These errors are all of syntax, and such messages quote nothing.
        json.deserialize_map(&mut *self)
            .and_then(|()| json.end())
            .map_err(|error| malformed(record, &error))?;
        if !self.assigned {
            self.assign()?;
        }
        let markers = &self.document.null_values;
        out.extend(
            self.sources
                .iter()
                .map(|source| match source.map(|at| self.values[at]) {
                    None => Field::Missing,
                    Some(value) if value == "null" || is_marker(value.as_bytes(), markers) => {
                        Field::Null
                    }
                    Some(value) => Field::Json(value),
                }),
        );
        Ok(())
    }
}

/// A string's content, borrowed unless it has escapes.
#[derive(Deserialize)]
pub struct JsonString<'t>(#[serde(borrow)] pub Cow<'t, str>);

impl<'t> Visitor<'t> for &mut Parser<'t> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'t>>(self, mut object: A) -> Result<(), A::Error> {
        self.values.clear();
        while let Some((JsonString(key), value)) =
            object.next_entry::<JsonString<'t>, &RawValue>()?
        {
            // Most objects have the keys of the one before, in the same order.
            let place = self.values.len();
            let before = self.order.get(place).and_then(|&i| self.keys.get_index(i));
            if before.is_none_or(|(before, _)| *before != key) {
                let entry = self.keys.entry(key);
                self.order.truncate(place);
                self.order.push(entry.index());
                entry.or_insert_with_key(|key| self.document.names.claim(key));
                self.assigned = false;
            }
            self.values.push(value.get());
        }
        self.assigned &= self.order.len() == self.values.len();
        self.order.truncate(self.values.len());
        Ok(())
    }
}

#[cold]
fn malformed(record: &str, error: &serde_json::Error) -> Fault {
    let line = record.split('\n').nth(error.line().saturating_sub(1));
    let rest = line.and_then(|line| line.get(error.column().saturating_sub(1)..));
    let mend = match rest.is_some_and(|it| it.starts_with("NaN") || it.starts_with("Infinity")) {
        true => "; JSON has no NaN or Infinity, so put it in quotes or write null",
        false => "",
    };
    Fault::of_row(format!("malformed JSON: {error} of the record{mend}"))
}

#[inline]
fn is_too_deep(record: &[u8]) -> bool {
    record.len() > 2 * MAX_DEPTH
        && memchr2_iter(b'{', b'[', record).nth(MAX_DEPTH).is_some()
        && matches!(extent(record), Extent::Ends(_, depth) if depth > MAX_DEPTH)
}

/// Whether the JSON `value` is a string that is one of `markers`.
#[inline]
pub fn is_marker(value: &[u8], markers: &[String]) -> bool {
    !markers.is_empty()
        && value.starts_with(b"\"")
        && serde_json::from_slice(value)
            .is_ok_and(|JsonString(text)| markers.iter().any(|m| *m == text))
}
