//! The fields of a load's files, as their first records show them.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::guess::Guess;
use crate::format::{Reader, format_of};
use crate::row::{CqlType, Field, FieldRef, Ignored, Wanted, WantedField};
use crate::spec::{FileSource, Format, OneOrMany};
use crate::storage::{self, Input};

const SAMPLE_BYTES: usize = 16 << 20;
const MOST_FIELDS: usize = 2000;

#[derive(Default)]
pub struct Sample {
    /// A field without a name of its own goes by its position.
    pub fields: IndexMap<FieldRef, Values>,
    pub records: usize,
    /// Whether those are all the records that there are.
    pub is_whole: bool,
    /// Whether there were others, which could not be read.
    pub has_faults: bool,
    /// If it is not the one that the file's name implies.
    pub delimiter: Option<String>,
}

#[derive(Default)]
pub struct Values {
    pub guess: Guess,
    /// What a header calls it.
    pub title: Option<String>,
    /// Of each value that a key could hold.
    hashes: Vec<u64>,
}

impl Values {
    fn add(&mut self, field: Field) {
        let guess = Guess::of(field);
        if guess.suits_a_key() && field != Field::Json("\"\"") {
            let mut hasher = DefaultHasher::new();
            format!("{field:?}").hash(&mut hasher);
            self.hashes.push(hasher.finish());
        }
        self.guess = std::mem::take(&mut self.guess).or(guess);
    }
}

impl Sample {
    pub fn take(url: &str, encoding: Option<String>) -> Result<Self> {
        let mut source = FileSource {
            url: OneOrMany::Many(vec![url.to_owned()]),
            ..FileSource::default()
        };
        source.syntax.encoding = encoding;
        let inputs = storage::list(&source, Path::new("."))?;
        ensure!(
            inputs.iter().all(Input::rereadable),
            "a stream can be read only once; save some of it as a file, and draft from that"
        );
        source.syntax.delimiter = inputs.first().and_then(|it| delimiter(it, &source));
        let (mut sample, mut room) = (Self::default(), SAMPLE_BYTES);
        for input in &inputs {
            if room > 0 {
                let read = sample.read(input, &source, &mut room);
                read.with_context(|| format!("cannot draft a spec for {}", input.name()))?;
            }
        }
        ensure!(sample.records > 0, "there is no record to draft from");
        // Spreadsheets leave them, and a load passes over them.
        let is_blank = |(name, it): (&FieldRef, &Values)| {
            matches!(name, FieldRef::Position(_))
                && it.title.is_none()
                && it.guess == Guess::Nothing
        };
        while sample.fields.last().is_some_and(is_blank) {
            sample.fields.pop();
        }
        (sample.is_whole, sample.delimiter) = (room > 0, source.syntax.delimiter);
        Ok(sample)
    }

    fn read(&mut self, input: &Input, source: &FileSource, room: &mut usize) -> Result<()> {
        let (mut reader, header) = open(input, source)?;
        let mut names = Vec::new();
        for (position, title) in header.iter().enumerate() {
            let is_unnamed = *title == position.to_string();
            let name = match is_unnamed || header.iter().filter(|it| *it == title).count() > 1 {
                true => FieldRef::Position(position),
                false => FieldRef::Name(title.clone()),
            };
            let values = self.fields.entry(name.clone()).or_default();
            values.title = (!is_unnamed).then(|| title.clone());
            names.push(name);
        }
        let is_value = |name: &String| Guess::of(Field::Text(name)) != Guess::Scalar(CqlType::Text);
        ensure!(
            !header.first().is_some_and(|it| it != "0" && is_value(it)),
            "its first line looks like a row; add a line that names the fields, or write the \
             spec with `header: false` and positions under `mapping`"
        );
        let mut fault = None;
        while *room > 0
            && let Some(chunk) = reader.cut(64 << 10)?
        {
            *room = room.saturating_sub(chunk.size());
            chunk.records(|record| {
                let fields = match record.fields {
                    Ok(fields) => fields,
                    Err(it) => {
                        fault.get_or_insert((record.line, it.reason));
                        return;
                    }
                };
                self.records += 1;
                for (name, field) in names.iter().zip(fields) {
                    self.add(name.clone(), *field);
                }
                if names.is_empty() {
                    let members: IndexMap<String, &RawValue> =
                        serde_json::from_slice(&chunk.bytes()[record.raw]).unwrap_or_default();
                    for (name, value) in members {
                        self.add(FieldRef::Name(name), Field::Json(value.get()));
                    }
                }
                for given in &input.folder_fields {
                    let name = FieldRef::Name(given.name.clone());
                    if !given.is_named && !names.contains(&name) {
                        self.add(
                            name,
                            given.value.as_deref().map_or(Field::Null, Field::Text),
                        );
                    }
                }
            });
            ensure!(
                self.fields.len() <= MOST_FIELDS,
                "it has over {MOST_FIELDS} fields"
            );
        }
        if let Some((line, reason)) = fault {
            ensure!(
                self.records > 0 && !reason.contains("`encoding`"),
                "line {line}: {reason}"
            );
            self.has_faults = true;
            tracing::warn!("{}, line {line} will be rejected: {reason}", input.name());
        }
        Ok(())
    }

    /// Takes out the fields that an unload with `preserve` wrote, and says what they keep.
    pub fn take_metadata(&mut self) -> Vec<&'static str> {
        let mut kept = Vec::new();
        for (setting, start) in [("writetime", "writetime("), ("ttl", "expiry(")] {
            let before = self.fields.len();
            self.fields
                .retain(|name, _| !name.to_string().starts_with(start));
            kept.extend((self.fields.len() < before).then_some(setting));
        }
        kept
    }

    fn add(&mut self, name: FieldRef, field: Field) {
        self.fields.entry(name).or_default().add(field);
    }

    /// Whether every record has these fields, and no two records agree in all of them.
    pub fn is_unique(&self, key: &[usize]) -> bool {
        let values = |record: usize| {
            let hash = |field: &usize| self.fields[*field].hashes[record];
            key.iter().map(hash).collect::<Vec<_>>()
        };
        let mut seen = HashSet::new();
        key.iter().all(|it| self.is_filled(*it))
            && (0..self.records).all(|record| seen.insert(values(record)))
    }

    fn is_filled(&self, field: usize) -> bool {
        let values = &self.fields[field];
        values.guess.suits_a_key() && values.hashes.len() == self.records
    }

    /// The field called `id`, or else as few of the first fields as tell the records apart.
    pub fn key(&self) -> Option<Vec<usize>> {
        let is_id = |name: &FieldRef| name.to_string().trim().eq_ignore_ascii_case("id");
        let id = self.fields.keys().position(is_id).map(|it| vec![it]);
        if id.as_ref().is_some_and(|it| !self.is_unique(it)) {
            tracing::warn!("The field `id` is empty or repeated in some records");
        }
        let filled = (0..self.fields.len()).filter(|it| self.is_filled(*it));
        let filled: Vec<_> = filled.take(4).collect();
        let starts = (1..=filled.len()).map(|length| filled[..length].to_vec());
        id.into_iter().chain(starts).find(|it| self.is_unique(it))
    }
}

/// With every field by its position, and their names. JSON has neither.
fn open(input: &Input, source: &FileSource) -> Result<(Reader, Vec<String>)> {
    let count = match format_of(input.file_name(), None) {
        Format::Json | Format::Jsonl => 0,
        _ => MOST_FIELDS + 1,
    };
    let field = |position| WantedField {
        field: FieldRef::Position(position),
        needed_for: None,
    };
    let open = |count| {
        let wanted = Wanted {
            fields: (0..count).map(field).collect(),
            ignored: Ignored::All,
        };
        Reader::open(input, source, &wanted, Arc::default())
    };
    let matched = open(count)?.shape().matched.clone();
    let header: Vec<_> = matched.into_iter().flatten().flatten().collect();
    Ok((open(header.len())?, header))
}

/// The one that cuts the header into more fields than the usual one does.
fn delimiter(input: &Input, source: &FileSource) -> Option<String> {
    let width = |delimiter: &Option<String>| {
        let mut source = source.clone();
        source.syntax.delimiter = delimiter.clone();
        open(input, &source).map_or(0, |(_, header)| header.len())
    };
    let is_csv = format_of(input.file_name(), None) == Format::Csv;
    let others = ["|", "\t", ";"].map(|it| Some(it.to_owned()));
    let others = others.into_iter().filter(|_| is_csv);
    others.chain([None]).max_by_key(width).flatten()
}
