//! Whole records, ready to be split into fields on any thread.

use std::ops::Range;
use std::sync::Arc;

use bytesize::ByteSize;
use simdutf8::basic::from_utf8;

use super::binary::MOST_VALUES;
use super::lines::count_lines;
use super::shape::{Grammar, Shape};
use super::{csv, json, parquet};
use crate::row::{Datum, Fault, Field, Typed};

pub(super) const NOT_UTF8: &str =
    "the text is not UTF-8; set `encoding` to the file's own, such as windows-1252";

pub struct Chunk {
    pub(super) shape: Arc<Shape>,
    pub(super) bytes: Vec<u8>,
    pub(super) records: Vec<Range<usize>>,
    /// Of Parquet, whose `bytes` only number the rows.
    pub(super) rows: Option<parquet::Rows>,
    pub(super) line: u64,
    span: Range<u64>,
    size: usize,
}

#[derive(Debug)]
pub struct Record<'a> {
    /// The physical line on which it starts, from 1. In a binary file, its number.
    pub line: u64,
    /// Its place in `Chunk::bytes`, with its line end.
    pub raw: Range<usize>,
    /// One for each wanted field, in their order.
    pub fields: Result<&'a [Field<'a>], Fault>,
}

/// Finds the wanted fields in records that live for `'t`.
pub(super) trait Parse<'t> {
    fn parse<'a>(&'a mut self, record: &'t str, fields: &mut Vec<Field<'a>>) -> Result<(), Fault>
    where
        't: 'a;
}

impl Chunk {
    pub(super) fn empty(shape: &Arc<Shape>, line: u64, span: Range<u64>, size: usize) -> Self {
        Self {
            shape: Arc::clone(shape),
            bytes: Vec::new(),
            records: Vec::new(),
            rows: None,
            line,
            span,
            size,
        }
    }

    /// About as many bytes as its records take as text.
    pub fn size(&self) -> usize {
        self.size
    }

    /// What `RejectsWriter` needs of its records. For CSV and JSON, the decoded text.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn record_count(&self) -> usize {
        self.records.len()
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// The part of the file's decoded content that it accounts for. The first starts at 0, or where
    /// the reader resumed, and each other where the one before ends.
    pub fn span(&self) -> Range<u64> {
        self.span.clone()
    }

    pub fn records(&self, visit: impl FnMut(Record<'_>)) {
        match &self.shape.grammar {
            Grammar::Csv(table) => self.parse(csv::Parser::new(table), visit),
            Grammar::Json(document) => self.parse(json::Parser::new(document), visit),
            Grammar::Avro(layout) => self.decode(|record, data| layout.decode(record, data), visit),
            Grammar::Parquet(layout) => {
                // After one contradiction, no later row can be trusted.
                let mut rows = self.rows.as_ref().map(parquet::Rows::assembler);
                self.decode(
                    |_, data| {
                        layout
                            .decode(rows.as_mut()?, data)
                            .or_else(|| rows.take().and(None))
                    },
                    visit,
                )
            }
        }
    }

    fn decode<'t>(
        &'t self,
        mut decode: impl FnMut(&'t [u8], &mut Vec<Datum<'t>>) -> Option<()>,
        mut visit: impl FnMut(Record<'_>),
    ) {
        let Shape {
            sources,
            null_values,
            calendar,
            ..
        } = &*self.shape;
        let (mut data, mut spares) = (Vec::new(), (Vec::new(), Vec::new()));
        for (line, raw) in (self.line..).zip(&self.records) {
            let (mut values, mut fields) = (recycle(spares.0), recycle(spares.1));
            data.clear();
            let decoded = self.check_size(raw).and_then(|()| {
                decode(&self.bytes[raw.clone()], &mut data).ok_or_else(|| {
                    Fault::of_row(format!(
                        "the file is damaged here, or the record has more than {MOST_VALUES} values"
                    ))
                })
            });
            calendar.mend(&mut data);
            values.extend(Typed::all(&data).map(|value| match value.head() {
                Datum::Null => Field::Null,
                Datum::Text(text) if null_values.iter().any(|it| it.as_bytes() == *text) => {
                    Field::Null
                }
                _ => Field::Typed(value),
            }));
            let pick = |at: &Option<usize>| at.and_then(|at| values.get(at).copied());
            fields.extend(sources.iter().map(|it| pick(it).unwrap_or(Field::Missing)));
            self.complete(&mut fields);
            visit(Record {
                line,
                raw: raw.clone(),
                fields: decoded.map(|()| &fields[..]),
            });
            spares = (recycle(values), recycle(fields));
        }
    }

    #[inline]
    fn check_size(&self, raw: &Range<usize>) -> Result<(), Fault> {
        match self.shape.max_record_size {
            most if raw.len() <= most => Ok(()),
            most => Err(Fault::of_row(format!(
                "the record has {} bytes, more than `max_record_size` ({})",
                raw.len(),
                ByteSize(most as u64),
            ))),
        }
    }

    /// Adds what the file's folders give, and replaces nulls.
    #[inline]
    fn complete<'a>(&'a self, fields: &mut [Field<'a>]) {
        for (entry, given) in &self.shape.given {
            if let Some(field @ Field::Missing) = fields.get_mut(*entry) {
                *field = given.value.as_deref().map_or(Field::Null, Field::Text);
            }
        }
        if let Some(replacement) = &self.shape.null_replacement {
            for null in fields.iter_mut().filter(|field| **field == Field::Null) {
                *null = Field::Text(replacement);
            }
        }
    }

    fn parse<'t>(&'t self, mut parser: impl Parse<'t>, mut visit: impl FnMut(Record<'_>)) {
        let whole = from_utf8(&self.bytes).ok();
        let (mut line, mut counted) = (self.line, 0);
        let mut spare = Vec::new();
        for raw in &self.records {
            line += count_lines(&self.bytes[counted..raw.start]);
            counted = raw.start;
            let text = match whole {
                Some(whole) => whole.get(raw.clone()),
                None => from_utf8(&self.bytes[raw.clone()]).ok(),
            };
            let mut fields = recycle(spare);
            let parsed = match (self.check_size(raw), text) {
                (Err(fault), _) => Err(fault),
                (_, Some(text)) => parser.parse(text, &mut fields),
                (_, None) => Err(Fault::of_row(NOT_UTF8)),
            };
            self.complete(&mut fields);
            visit(Record {
                line,
                raw: raw.clone(),
                fields: parsed.map(|()| &fields[..]),
            });
            spare = recycle(fields);
        }
    }
}

/// Ends the fields' borrow but keeps their allocation, which `collect` reuses.
#[inline]
fn recycle<'b>(mut fields: Vec<Field<'_>>) -> Vec<Field<'b>> {
    fields.clear();
    fields.into_iter().map(|_| Field::Missing).collect()
}
