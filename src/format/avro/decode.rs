//! Reads the values of a record, or only passes over them.

use super::schema::{Counts, Holds, Node, Schema};
use crate::format::binary::varint::{take, take_bytes};
use crate::format::binary::{MAX_DEPTH, MOST_VALUES};
use crate::row::Datum;

/// Every method answers `None` for bytes that do not follow the schema.
pub struct Decoder<'a, 'd> {
    schema: &'a Schema,
    pub rest: &'a [u8],
    data: &'d mut Vec<Datum<'a>>,
    /// Nulls and empty records take no bytes, so a few bytes could stand for endless values.
    fuel: usize,
}

impl<'a, 'd> Decoder<'a, 'd> {
    pub fn new(schema: &'a Schema, bytes: &'a [u8], data: &'d mut Vec<Datum<'a>>) -> Self {
        Self {
            schema,
            rest: bytes,
            data,
            fuel: (1 << 20) + 16 * bytes.len(),
        }
    }

    #[inline]
    pub fn pass(&mut self, node: usize) -> Option<()> {
        self.value::<false>(node, 0)
    }

    #[inline]
    pub fn read(&mut self, node: usize) -> Option<()> {
        self.value::<true>(node, 0)
    }

    #[inline]
    fn value<const KEEP: bool>(&mut self, node: usize, depth: usize) -> Option<()> {
        let (nodes, rest) = (&self.schema.nodes, &mut self.rest);
        let mut node = &nodes[node];
        while let Node::Union(branches) = node {
            node = &nodes[*branches.get(usize::try_from(take(rest)?).ok()?)?];
        }
        self.fuel = self.fuel.checked_sub(1)?;
        let datum = match node {
            Node::Null => Datum::Null,
            Node::Number(counts) => number(take(rest)?, *counts),
            Node::Bytes(None, holds) => bytes(take_bytes(rest)?, *holds),
            Node::Bytes(Some(size), holds) => bytes(rest.split_off(..*size)?, *holds),
            Node::Boolean => Datum::Bool(*rest.split_off_first().filter(|it| **it < 2)? == 1),
            Node::Float => Datum::Float(f32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?)),
            Node::Double => {
                Datum::Double(f64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?))
            }
            Node::Enum(symbols) => {
                Datum::Text(symbols.get(usize::try_from(take(rest)?).ok()?)?.as_bytes())
            }
            _ => return self.nested::<KEEP>(node, depth + 1),
        };
        if KEEP {
            self.data.push(datum);
        }
        Some(())
    }

    fn nested<const KEEP: bool>(&mut self, node: &'a Node, depth: usize) -> Option<()> {
        (depth <= MAX_DEPTH).then_some(())?;
        let start = self.data.len();
        self.data.extend(KEEP.then_some(Datum::Null));
        match node {
            Node::Record(_, fields) => fields
                .iter()
                .try_for_each(|it| self.value::<KEEP>(*it, depth))?,
            Node::Array(part) | Node::Map(part) => {
                while let count = take(&mut self.rest)?
                    && count != 0
                {
                    // A negative count is followed by the size of its items.
                    if count < 0 {
                        take(&mut self.rest)?;
                    }
                    for _ in 0..count.unsigned_abs() {
                        if let Node::Map(_) = node {
                            let key = Datum::Text(take_bytes(&mut self.rest)?);
                            self.data.extend(KEEP.then_some(key));
                        }
                        self.value::<KEEP>(*part, depth)?;
                        (self.data.len() <= MOST_VALUES).then_some(())?;
                    }
                }
            }
            _ => return None,
        }
        if KEEP {
            let size = u32::try_from(self.data.len() - start - 1).ok()?;
            self.data[start] = match node {
                Node::Record(names, _) => Datum::Record(names, size),
                Node::Map(_) => Datum::Map(size),
                _ => Datum::List(size),
            };
        }
        Some(())
    }
}

#[inline]
fn number(count: i64, counts: Counts) -> Datum<'static> {
    match counts {
        Counts::Itself => Datum::Int(count),
        Counts::Days => count
            .try_into()
            .map_or(Datum::Invalid("the date is out of range"), Datum::Date),
        Counts::Time(step) => Datum::Time(count.saturating_mul(step)),
        Counts::Instant(per_second, is_local) => Datum::instant(count, per_second, is_local),
    }
}

#[inline]
fn bytes(mut bytes: &[u8], holds: Holds) -> Datum<'_> {
    let datum = match holds {
        Holds::Text => Some(Datum::Text(bytes)),
        Holds::Itself => Some(Datum::Bytes(bytes)),
        Holds::Decimal(scale) => Some(Datum::WideDecimal(bytes, scale)),
        Holds::Uuid => bytes.try_into().ok().map(Datum::Uuid),
        Holds::UuidText => match uuid::Uuid::try_parse_ascii(bytes) {
            Ok(uuid) => Some(Datum::Uuid(uuid.into_bytes())),
            Err(_) => Some(Datum::Text(bytes)),
        },
        Holds::Duration => Some(Datum::duration(bytes)),
        Holds::BigDecimal => take_bytes(&mut bytes).and_then(|digits| {
            Some(Datum::WideDecimal(
                digits,
                take(&mut bytes)?.try_into().ok()?,
            ))
        }),
    };
    datum.unwrap_or(Datum::Invalid(
        "the bytes are no value of their logical type",
    ))
}
