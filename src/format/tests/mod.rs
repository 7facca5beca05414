//! Tests through the public API, and what they share.

mod binary;
mod csv;
mod json;
mod print;
mod properties;
mod reader;

use std::io::Cursor;

use serde_json::{Value, json};

use super::printer::Printer;
use super::*;
use crate::row::{
    CqlType, Fault, Field, FieldRef, Ignored, Row, RowWriter, Slot, Wanted, WantedField,
};
use crate::spec::FileSource;

/// A file end's settings, and the fields that its step wants.
#[derive(Clone, Debug)]
struct Step {
    name: &'static str,
    source: FileSource,
    wanted: Wanted,
}

#[derive(Clone, Debug, PartialEq)]
struct Seen {
    line: u64,
    raw: Vec<u8>,
    /// Text or JSON as a string, a null as `null`, a missing field as `false`.
    fields: Result<Vec<Value>, Fault>,
}

/// Wants `fields`, of which the first is a key. Numbers are positions.
fn step(name: &'static str, fields: &[&str], settings: Value) -> Step {
    let fields = fields.iter().enumerate().map(|(index, field)| WantedField {
        field: field_ref(field),
        needed_for: (index == 0).then(|| "the key needs it".to_owned()),
    });
    Step {
        name,
        source: serde_json::from_value(settings).unwrap(),
        wanted: Wanted {
            fields: fields.collect(),
            ignored: Ignored::default(),
        },
    }
}

fn field_ref(field: &str) -> FieldRef {
    field
        .parse()
        .map_or_else(|_| FieldRef::Name(field.to_owned()), FieldRef::Position)
}

impl Step {
    fn ignoring(mut self, fields: &[&str]) -> Self {
        self.wanted.ignored = match fields {
            ["*"] => Ignored::All,
            _ => Ignored::These(fields.iter().map(|field| field_ref(field)).collect()),
        };
        self
    }

    fn open(&self, bytes: impl AsRef<[u8]>) -> anyhow::Result<Reader> {
        let bytes = Box::new(Cursor::new(bytes.as_ref().to_vec()));
        Reader::of_bytes(bytes, false, self.name, &self.source, &self.wanted)
    }

    /// The records, and the error that ended the file early.
    fn read_by(&self, bytes: impl AsRef<[u8]>, target: usize) -> (Vec<Seen>, Option<String>) {
        self.read_from(bytes, 0, target)
    }

    fn read_from(
        &self,
        bytes: impl AsRef<[u8]>,
        mut offset: u64,
        target: usize,
    ) -> (Vec<Seen>, Option<String>) {
        let mut seen = Vec::new();
        let outcome = self.open(bytes).and_then(|mut reader| {
            reader.resume(offset)?;
            while let Some(chunk) = reader.cut(target)? {
                assert_eq!(chunk.span().start, offset);
                offset = chunk.span().end;
                seen.extend(records(&chunk));
            }
            Ok(())
        });
        (seen, outcome.err().map(|error| format!("{error:#}")))
    }

    #[track_caller]
    fn read(&self, bytes: impl AsRef<[u8]>) -> Vec<Seen> {
        let (seen, error) = self.read_by(&bytes, 1 << 16);
        assert_eq!(error, None);
        assert_eq!(self.read_by(&bytes, 1).0, seen);
        seen
    }

    /// The rows, with its line number in place of each rejected one.
    #[track_caller]
    fn rows(&self, bytes: impl AsRef<[u8]>) -> Value {
        let row = |seen: Seen| seen.fields.map_or(json!(seen.line), Value::Array);
        self.read(bytes).into_iter().map(row).collect()
    }

    #[track_caller]
    fn reason(&self, bytes: impl AsRef<[u8]>) -> String {
        let mut faults = self
            .read(bytes)
            .into_iter()
            .filter_map(|seen| seen.fields.err());
        faults.next().expect("a reject").reason
    }

    #[track_caller]
    fn error(&self, bytes: impl AsRef<[u8]>) -> String {
        self.read_by(bytes, 1 << 16).1.expect("an error")
    }

    /// A rejects file of `kept`, which are records of `bytes`.
    fn keep(&self, bytes: impl AsRef<[u8]>, kept: &[Seen]) -> Vec<u8> {
        let mut writer = RejectsWriter::new(self.open(bytes).unwrap().shape(), Vec::new()).unwrap();
        kept.iter().for_each(|seen| writer.push(&seen.raw).unwrap());
        writer.finish().unwrap()
    }

    fn printer(&self, slots: &[Slot]) -> Printer {
        let syntax = &self.source.syntax;
        Printer::new(
            format_of(self.name, syntax.format),
            self.name,
            syntax,
            slots,
        )
        .unwrap()
    }

    /// A file of text columns, and each row's fault.
    fn write(&self, names: &[&str], rows: &[Vec<Option<&str>>]) -> (Vec<u8>, Vec<Option<Fault>>) {
        let slots: Vec<_> = names
            .iter()
            .map(|name| Slot::value(*name, CqlType::Text))
            .collect();
        let printer = self.printer(&slots);
        let mut body = Vec::new();
        let print = |row: &Vec<Option<&str>>| {
            let row = wire(row.iter().map(|cell| cell.map(str::as_bytes)));
            printer.print(Row(&row), &mut body).err()
        };
        let faults = rows.iter().map(print).collect();
        let body = body.get(printer.separator_len()..).unwrap_or_default();
        ([printer.header(), body, printer.footer()].concat(), faults)
    }
}

fn records(chunk: &Chunk) -> Vec<Seen> {
    let value = |field: &Field| match field {
        Field::Text(text) | Field::Json(text) => json!(text),
        Field::Null => Value::Null,
        _ => json!(false),
    };
    let mut seen = Vec::new();
    chunk.records(|record| {
        seen.push(Seen {
            line: record.line,
            raw: chunk.bytes()[record.raw].to_vec(),
            fields: record.fields.map(|all| all.iter().map(value).collect()),
        });
    });
    seen
}

fn wire<'a>(cells: impl IntoIterator<Item = Option<&'a [u8]>>) -> Vec<u8> {
    let mut row = Vec::new();
    cells
        .into_iter()
        .for_each(|cell| RowWriter(&mut row).push(cell.into()));
    row
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[track_caller]
fn says(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}
