//! Prints one cell of a row, as its slot's role and type demand.

use super::json::JsonString;
use super::lines::is_line_end;
use crate::codec::{Codec, Style, ValueError, print_micros, print_writetime};
use crate::row::{CqlType, Role, Row, Slot};

const MALFORMED: &str = "the cell does not hold what its role demands";

pub enum SlotPrinter {
    Value(Codec),
    Json,
    Writetime,
    /// A writetime that is spelled as the file's timestamps are.
    Timestamp(Style),
    /// Metadata for each element of a collection; an entry may be null.
    Each(Box<SlotPrinter>),
}

/// A row for people to read: each value as text by its slot's name, or in hex if it has no text.
pub fn show_row(row: Row<'_>, slots: &[Slot]) -> serde_json::Value {
    let show = |slot: &Slot, value: &[u8]| {
        let mut text = Vec::new();
        let printed = SlotPrinter::new(slot, Style::standard()).text(value, &mut text);
        printed
            .ok()
            .and_then(|()| String::from_utf8(text).ok())
            .unwrap_or_else(|| format!("0x{}", hex::encode(value)))
    };
    let cells = slots.iter().zip(row.cells());
    cells
        .map(|(slot, cell)| (&slot.name, cell.value().map(|value| show(slot, value))))
        .collect()
}

fn micros(value: &[u8]) -> Result<i64, ValueError> {
    Ok(i64::from_be_bytes(value.try_into().map_err(|_| MALFORMED)?))
}

impl SlotPrinter {
    pub fn new(slot: &Slot, style: &Style) -> Self {
        let (ty, each) = match &slot.ty {
            CqlType::List(element) => (&**element, true),
            ty => (ty, false),
        };
        let metadata = match slot.role {
            Role::Value => return Self::Value(Codec::new(&slot.ty, style)),
            Role::Json => return Self::Json,
            Role::Writetime if *ty == CqlType::Timestamp => Self::Timestamp(style.clone()),
            Role::Writetime => Self::Writetime,
            // The file's locale and patterns are for its values; metadata must stay exact.
            Role::Ttl => Self::Value(Codec::new(ty, Style::standard())),
            Role::Expiry => Self::Value(Codec::new(&CqlType::Timestamp, Style::standard())),
        };
        if each {
            Self::Each(Box::new(metadata))
        } else {
            metadata
        }
    }

    #[inline]
    pub fn is_null(&self, value: &[u8]) -> bool {
        matches!(self, Self::Json) && value.trim_ascii() == b"null"
    }

    /// Appends a CSV field before quoting.
    #[inline]
    pub fn text(&self, value: &[u8], out: &mut Vec<u8>) -> Result<(), ValueError> {
        match self {
            Self::Value(codec) => codec.print_text(value, out)?,
            Self::Json if value.trim_ascii_start().starts_with(b"\"") => {
                let JsonString(text) = serde_json::from_slice(value).map_err(|_| MALFORMED)?;
                out.extend_from_slice(text.as_bytes());
            }
            Self::Json | Self::Each(_) => self.json(value, out)?,
            Self::Writetime => print_micros(micros(value)?, out),
            Self::Timestamp(style) => print_writetime(micros(value)?, style, false, out)?,
        }
        Ok(())
    }

    #[inline]
    pub fn json(&self, value: &[u8], out: &mut Vec<u8>) -> Result<(), ValueError> {
        match self {
            Self::Value(codec) => codec.print_json(value, out)?,
            // In JSON text a line end is only ever a blank, and here it would end the record.
            Self::Json => out.extend(value.trim_ascii().iter().filter(|&&b| !is_line_end(b))),
            Self::Writetime => {
                out.push(b'"');
                self.text(value, out)?;
                out.push(b'"');
            }
            Self::Timestamp(style) => print_writetime(micros(value)?, style, true, out)?,
            Self::Each(entry) => {
                out.push(b'[');
                for (index, cell) in Row(value.get(4..).ok_or(MALFORMED)?).cells().enumerate() {
                    out.extend((index > 0).then_some(b','));
                    match cell.value() {
                        Some(value) => entry.json(value, out)?,
                        None => out.extend_from_slice(b"null"),
                    }
                }
                out.push(b']');
            }
        }
        Ok(())
    }
}
