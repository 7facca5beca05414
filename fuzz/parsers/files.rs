//! Files. However one is cut, resumed, kept as rejects or written again, it has the same records.

use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use rsbulk::format::{Encoder, Reader, RejectsWriter, copy_rows};
use rsbulk::row::{CqlType, Field, FieldRef, Ignored, Row, RowWriter, Slot, Wanted, WantedField};
use rsbulk::spec::FileSource;
use serde_json::{Value, json};

use crate::{Choices, as_file, values};

/// A few bytes of Parquet can hold any number of rows.
const MOST_ROWS: usize = 200;

struct Step {
    source: FileSource,
    wanted: Wanted,
}

/// A record's bytes, and its fields unless it is rejected.
type Seen = (Vec<u8>, Option<Vec<Option<String>>>);

impl Step {
    fn new(settings: Value, fields: impl Iterator<Item = FieldRef>, ignores: bool) -> Self {
        let want = |field| WantedField {
            field,
            needed_for: None,
        };
        Self {
            source: serde_json::from_value(settings).unwrap(),
            wanted: Wanted {
                fields: fields.map(want).collect(),
                ignored: if ignores {
                    Ignored::All
                } else {
                    Ignored::default()
                },
            },
        }
    }

    fn of_text(mut settings: Value, choices: &mut Choices) -> Self {
        settings["null_values"] = json!(choices.pick(&[&[][..], &["N"], &["", "N,"]]));
        settings["encoding"] = json!(choices.maybe(&["utf-8", "latin1"]));
        settings["skip"] = json!(choices.pick(&[0, 0, 1]));
        let field = |(position, name): (usize, &str)| match settings["header"] == false {
            true => FieldRef::Position(position),
            false => FieldRef::Name(name.into()),
        };
        let fields = ["a", "b"].into_iter().enumerate().map(field);
        Self::new(settings.clone(), fields, choices.flag())
    }

    fn open(&self, bytes: &[u8], then: impl Read + Send + 'static) -> Option<Reader> {
        let bytes = Box::new(Cursor::new(bytes.to_vec()).chain(then));
        Reader::of_bytes(bytes, false, "", &self.source, &self.wanted).ok()
    }

    fn read(&self, bytes: &[u8]) -> Vec<Seen> {
        (self.open(bytes, io::empty())).map_or(Vec::new(), |mut it| rest(&mut it, 1 << 16))
    }

    fn check_text(&self, bytes: &[u8]) -> Option<()> {
        let mut reader = self.open(bytes, io::empty())?;
        let (shape, all) = (Arc::clone(reader.shape()), rest(&mut reader, 1));

        let middle = bytes.len() / 2;
        let mut first = self.open(bytes, io::empty())?;
        if let Ok(Some(chunk)) = first.cut(middle) {
            let mut resumed = self.open(bytes, io::empty())?;
            resumed.resume(chunk.span().end).unwrap();
            assert_eq!(
                rest(&mut resumed, 1 << 16),
                all[chunk.record_count()..],
                "resumed"
            );
        }

        // The end of what has been read so far is not the end of the file.
        let part = self.open(&bytes[..bytes.len() - middle / 2], Broken);
        if let Some(mut part) = part.filter(|it| it.shape().settled == shape.settled) {
            let part = rest(&mut part, 1);
            assert!(all.starts_with(&part), "cut short: {part:?} of {all:?}");
        }

        let kept: Vec<_> = all
            .iter()
            .skip(bytes.len() % 3)
            .step_by(1 + middle % 2)
            .collect();
        let mut rejects = RejectsWriter::new(&shape, Vec::new()).ok()?;
        kept.iter().try_for_each(|it| rejects.push(&it.0)).ok()?;
        let again = self.read(&rejects.finish().ok()?);
        assert!(
            again.iter().map(|it| &it.1).eq(kept.iter().map(|it| &it.1)),
            "rejects: {again:?} for {kept:?}"
        );
        Some(())
    }

    /// Writes two values as a row of text, and reads them back.
    fn check_printing(mut self, text: &str) -> Option<()> {
        let slots = ["a", "b"].map(|name| Slot::value(name, CqlType::Text));
        let encoder = Encoder::new("", &self.source.syntax, &slots).ok()?;
        let (a, b) = text
            .split_once('~')
            .map_or((text, None), |(a, b)| (a, Some(b)));
        let (cells, mut row, mut printed) = ([Some(a), b], Vec::new(), Vec::new());
        for cell in cells {
            RowWriter(&mut row).push(cell.map(str::as_bytes).into());
        }
        encoder.print(Row(&row), &mut printed).ok()?;
        self.source.skip = 0;
        let back: Vec<_> = self.read(&encoder.file(&printed, 1).unwrap());
        let back: Vec<_> = back.into_iter().map(|it| it.1).collect();
        assert_eq!(
            back,
            [Some(cells.map(|it| it.map(String::from)).into())],
            "printed"
        );
        Some(())
    }
}

struct Broken;

impl Read for Broken {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other("broken"))
    }
}

/// The records up to the end, or to an error.
fn rest(reader: &mut Reader, target_bytes: usize) -> Vec<Seen> {
    let mut seen = Vec::new();
    let text = |field: &Field| match *field {
        Field::Text(text) | Field::Json(text) => Some(text.to_owned()),
        Field::Typed(typed) => Some(values::typed(typed)),
        _ => None,
    };
    while (seen.len() < MOST_ROWS || !reader.shape().format.is_binary())
        && let Ok(Some(chunk)) = reader.cut(target_bytes)
    {
        chunk.records(|record| {
            let fields = record.fields.ok().map(|all| all.iter().map(text).collect());
            seen.push((chunk.bytes()[record.raw].to_vec(), fields));
        });
    }
    seen
}

pub fn csv(input: &[u8]) -> Option<()> {
    let (mut choices, bytes) = Choices::take(input)?;
    let settings = json!({
        "dialect": choices.maybe(&["dsbulk", "cqlsh"]),
        "header": choices.pick(&[None, Some(false)]),
        "delimiter": choices.maybe(&[",", "||", "\t", " ", ", ", "§"]),
        "escape": choices.maybe(&["\\", "\""]),
        "quote": choices.maybe(&["'"]),
        "comment": choices.maybe(&["#"]),
        "trim": choices.flag(),
    });
    let step = Step::of_text(settings, &mut choices);
    step.check_text(bytes);
    step.check_printing(str::from_utf8(bytes).ok()?)
}

pub fn json(input: &[u8]) -> Option<()> {
    let (mut choices, bytes) = Choices::take(input)?;
    let settings = json!({ "format": choices.pick(&["json", "jsonl"]) });
    Step::of_text(settings, &mut choices).check_text(bytes)
}

fn binary(settings: Value) -> Step {
    Step::new(settings, (0..16).map(FieldRef::Position), true)
}

pub fn avro(input: &[u8]) -> Option<()> {
    let step = binary(json!({ "format": "avro" }));
    let mut reader = step.open(input, io::empty())?;
    let all = rest(&mut reader, 1000);
    let kept = all.last().filter(|it| !it.0.is_empty())?;
    let mut rejects = RejectsWriter::new(reader.shape(), Vec::new()).unwrap();
    rejects.push(&kept.0).unwrap();
    assert_eq!(step.read(&rejects.finish().unwrap()).first(), Some(kept));
    Some(())
}

/// A field's type on one line, and then a record. The file around them is kept whole.
pub fn avro_schema(input: &[u8]) -> Option<()> {
    let (ty, record) = input.split_at(input.iter().position(|it| *it == b'\n')?);
    let start = br#"{"type":"record","name":"r","fields":[{"name":"v","type":"#;
    let counted = |bytes: &[u8]| {
        let zigzag = 2 * bytes.len();
        [&[zigzag as u8 | 0x80, (zigzag >> 7) as u8], bytes].concat()
    };
    let (schema, record) = (
        counted(&[start, ty, b"}]}"].concat()),
        counted(&record[1..]),
    );
    let header = [&b"Obj\x01\x02\x16avro.schema"[..], &schema, &[0; 17]].concat();
    avro(&[&header[..], &[2], &record, &[0; 16]].concat())
}

pub fn parquet(input: &[u8]) -> Option<()> {
    let step = binary(json!({ "url": as_file(input), "format": "parquet" }));
    let file = rsbulk::storage::list(&step.source, Path::new("."))
        .ok()?
        .pop()?;
    let mut reader = Reader::open(&file, &step.source, &step.wanted, Arc::default()).ok()?;
    reader.resume(input.len() as u64 % 2).unwrap();
    let last = u64::from_be_bytes(rest(&mut reader, 1000).pop()?.0.try_into().unwrap());
    copy_rows(&file.ranged().ok()?, &[last], io::sink()).ok()
}
