//! The types that are written, and rows that hold nothing else.
//!
//! A plain row is in wire form. Its values are known to be whole, a type that the formats lack is
//! text, a vector is a list, and a tuple or user type has all its fields.

use anyhow::Result;

use crate::codec::{MALFORMED, Parts, Style, ValueError, utf8};
use crate::format::slot::SlotPrinter;
use crate::row::{Cell, CqlType, Fault, Role, Row, RowWriter, Slot};
use crate::spec::{Dialect, FileSyntax};

const DAY: i64 = 86_400_000_000_000;

#[derive(Clone, Debug)]
pub enum Kind {
    Boolean,
    /// With its width in bytes.
    Integer(usize),
    Float,
    Double,
    Text,
    Bytes,
    Uuid,
    Date,
    /// In nanoseconds.
    Time,
    Millis,
    Micros,
    /// With whether an element may be null.
    List(Box<Kind>, bool),
    Map(Box<[Kind; 2]>),
    Record(Vec<(String, Kind)>),
}

impl Kind {
    fn of(ty: &CqlType, role: Role) -> Self {
        use CqlType::*;
        let of = |ty| Self::of(ty, role);
        match ty {
            BigInt if role == Role::Writetime => Self::Micros,
            Boolean => Self::Boolean,
            TinyInt => Self::Integer(1),
            SmallInt => Self::Integer(2),
            Int => Self::Integer(4),
            BigInt | Counter => Self::Integer(8),
            Float => Self::Float,
            Double => Self::Double,
            // The formats' decimals have one scale and a limit, and their intervals no sign.
            Text | Ascii | Decimal | Varint | Duration | Inet => Self::Text,
            Blob => Self::Bytes,
            Uuid | Timeuuid => Self::Uuid,
            Date => Self::Date,
            Time => Self::Time,
            Timestamp => Self::Millis,
            List(it) | Set(it) | Vector(it, _) => Self::List(Box::new(of(it)), role != Role::Value),
            Map(key, value) => Self::Map(Box::new([of(key), of(value)])),
            Tuple(parts) => Self::Record(
                (1..)
                    .zip(parts)
                    .map(|(n, it)| (format!("_{n}"), of(it)))
                    .collect(),
            ),
            User(user) => Self::Record(
                user.fields
                    .iter()
                    .map(|(name, it)| (name.clone(), of(it)))
                    .collect(),
            ),
        }
    }

    /// Of a value that has no choice of length.
    fn width(&self) -> Option<usize> {
        match self {
            Self::Boolean => Some(1),
            Self::Integer(width) => Some(*width),
            Self::Float | Self::Date => Some(4),
            Self::Double | Self::Time | Self::Millis | Self::Micros => Some(8),
            Self::Uuid => Some(16),
            _ => None,
        }
    }

    /// The number in a plain integer, time or timestamp, or a date's days since 1970.
    #[inline]
    pub fn number(&self, value: &[u8]) -> i64 {
        match (self, value) {
            (_, &[a, b, c, d, e, f, g, h]) => i64::from_be_bytes([a, b, c, d, e, f, g, h]),
            (Self::Date, &[a, b, c, d]) => i32::from_be_bytes([a ^ 0x80, b, c, d]).into(),
            (_, &[a, b, c, d]) => i32::from_be_bytes([a, b, c, d]).into(),
            (_, &[a, b]) => i16::from_be_bytes([a, b]).into(),
            _ => value.first().map_or(0, |&a| (a as i8).into()),
        }
    }
}

pub struct Plain {
    pub fields: Vec<(String, Kind)>,
    slots: Vec<Slot>,
    style: Style,
    /// Of the table's partition key, where other bytes would make another row.
    pub key_types: Vec<CqlType>,
}

impl Plain {
    pub fn new(slots: &[Slot], syntax: &FileSyntax) -> Result<Self> {
        let field = |slot: &Slot| (slot.name.clone(), Kind::of(&slot.ty, slot.role));
        Ok(Self {
            fields: slots.iter().map(field).collect(),
            slots: slots.to_vec(),
            key_types: Vec::new(),
            style: Style::new(&syntax.values, Dialect::default())?,
        })
    }

    /// After a fault, `out` has part of a row.
    pub fn row(&self, row: Row<'_>, out: &mut Vec<u8>) -> Result<(), Fault> {
        let mut cells = row.cells();
        for (slot, (_, kind)) in self.slots.iter().zip(&self.fields) {
            let written = match cells.next().map(Cell::value) {
                None => Err("the row ends before this field".into()),
                Some(Some(json)) if slot.role == Role::Json => expression(json, out),
                Some(Some(value)) if self.key_types.contains(&slot.ty) && is_short(&slot.ty, value) => Err(
                    "the key has a tuple or user type that ends early, and filled with nulls it would be another key"
                        .into(),
                ),
                Some(value) => self.cell(&slot.ty, kind, value, out),
            };
            written.map_err(|why| Fault::of_column(&slot.name, why))?;
        }
        Ok(())
    }

    #[inline]
    fn cell(
        &self,
        ty: &CqlType,
        kind: &Kind,
        value: Option<&[u8]>,
        out: &mut Vec<u8>,
    ) -> Result<(), ValueError> {
        match (ty, value) {
            (_, None) | (CqlType::Blob, _) => {}
            (CqlType::Text | CqlType::Ascii, Some(text)) => drop(utf8(text)?),
            (_, Some(value)) if kind.width() == Some(value.len()) => {
                if *ty == CqlType::Time && !(0..DAY).contains(&kind.number(value)) {
                    return Err(MALFORMED.into());
                }
            }
            (_, Some(value)) => {
                let write = |out: &mut Vec<u8>| self.other(ty, kind, value, out).map(|()| true);
                return RowWriter(out).push_with(write).map(drop);
            }
        }
        RowWriter(out).push(value.into());
        Ok(())
    }

    fn other(
        &self,
        ty: &CqlType,
        kind: &Kind,
        value: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), ValueError> {
        if value.is_empty() {
            return Err(
                format!("this format cannot hold a zero-length {ty}; CSV and JSON can").into(),
            );
        }
        let start = out.len();
        match kind {
            Kind::Text => return self.style.print_text(ty, value, out),
            Kind::List(..) | Kind::Map(_) => out.extend([0; 4]),
            Kind::Record(_) => {}
            _ => return Err(MALFORMED.into()),
        }
        let (mut parts, mut count) = (Parts::new(ty, value).ok_or(MALFORMED)?, 0);
        for (ty, part) in parts.by_ref() {
            let (inner, may_be_null) = match kind {
                Kind::List(element, may_be_null) => (&**element, *may_be_null),
                Kind::Map(both) => (&both[count % 2], false),
                Kind::Record(fields) => (&fields[count].1, true),
                _ => return Err(MALFORMED.into()),
            };
            if part.is_none() && !may_be_null {
                return Err(MALFORMED.into());
            }
            self.cell(ty, inner, part, out)?;
            count += 1;
        }
        match kind {
            Kind::Record(_) => {}
            Kind::Map(_) => {
                out[start..start + 4].copy_from_slice(&(count as i32 / 2).to_be_bytes())
            }
            _ => out[start..start + 4].copy_from_slice(&(count as i32).to_be_bytes()),
        }
        parts.finish()
    }
}

/// Its type may differ from row to row, so it is the text that CSV would hold.
fn expression(json: &[u8], out: &mut Vec<u8>) -> Result<(), ValueError> {
    let (printer, mut cells) = (SlotPrinter::Json, RowWriter(out));
    if printer.is_null(json) {
        cells.push(Cell::Null);
        return Ok(());
    }
    cells
        .push_with(|out| printer.text(json, out).map(|()| true))
        .map(drop)
}

/// Whether fields are left off the end of a tuple or user type anywhere in the value.
fn is_short(ty: &CqlType, value: &[u8]) -> bool {
    let parts = || Parts::new(ty, value).into_iter().flatten();
    let has_fields = matches!(ty, CqlType::Tuple(_) | CqlType::User(_));
    (has_fields && Row(value).cells().count() < parts().count())
        || parts().any(|(ty, part)| part.is_some_and(|it| is_short(ty, it)))
}
