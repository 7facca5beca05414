//! Settles how a file is read, from its settings and its start.

use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::binary::Calendar;
use super::charset::Charset;
use super::columns::Columns;
use super::folders::Given;
use super::input::{Input, Supply};
use super::lines::is_line_end;
use super::stream::{Deadline, Stream};
use super::{avro, csv, extension, format_of, json, parquet};
use crate::row::Wanted;
use crate::spec::{FileSource, Format};
use crate::storage::format_by_content;

/// The default `max_record_size`. Records up to this size are always held, to be kept as rejects.
pub const RECORD_SIZE: usize = 64 << 20;
/// How much of a file's start is evidence for what the spec leaves open.
const SAMPLE: usize = 1 << 20;
/// How long a stream has to give that much, before less must do.
const SAMPLE_TIME: Duration = Duration::from_secs(1);

/// What opening a file has found out about it.
#[derive(Debug)]
pub struct Shape {
    pub format: Format,
    /// For each wanted field, the header name or position that serves it. `None` for JSON and for
    /// an empty file.
    pub matched: Option<Vec<Option<String>>>,
    /// What the file's content decided, in words for the plan.
    pub settled: Vec<String>,
    pub(super) grammar: Grammar,
    pub(super) charset: Charset,
    /// The text before the first record.
    pub(super) preamble: Vec<u8>,
    pub(super) skip: u64,
    pub(super) max_record_size: usize,
    pub(super) null_replacement: Option<String>,
    pub(super) given: Given,
    /// Of a binary file: for each wanted field, its place among the values that are decoded.
    pub(super) sources: Vec<Option<usize>>,
    pub(super) null_values: Vec<String>,
    pub(super) calendar: Calendar,
}

#[derive(Debug)]
pub(super) enum Grammar {
    Csv(Box<csv::Table>),
    Json(Box<json::Document>),
    Avro(Arc<avro::Layout>),
    Parquet(parquet::Layout),
}

/// The input is left at its first record.
pub fn settle(
    bytes: Box<dyn Read + Send>,
    is_stream: bool,
    file_name: &str,
    source: &FileSource,
    wanted: &Wanted,
) -> Result<(Input, Shape)> {
    let named = Charset::named(source.syntax.encoding.as_deref())?;
    let (text, charset) = named.decode(bytes)?;
    let mut input = Input::new(match is_stream {
        true => Supply::Stream(Stream::new(text)?),
        false => Supply::File(text),
    });
    let mut shape = loop {
        let deadline = Deadline::At(Instant::now() + SAMPLE_TIME);
        input.read(SAMPLE - input.text().len(), deadline)?;
        let sample = input.text();
        let is_all = input.ended || sample.len() >= SAMPLE || input.check().is_err();
        let has_line = sample.trim_ascii().len() > 1
            && sample.trim_ascii_start().iter().any(|&b| is_line_end(b));
        match Shape::of(sample, input.ended, charset, file_name, source, wanted) {
            Ok(shape) if is_all || has_line => break shape,
            // A header that a failed read has cut short is not the file's fault.
            Err(error) if is_all => return input.check().and(Err(error)),
            _ => {}
        }
    };
    if charset.name() != named.name() {
        shape.settled.insert(0, charset.name().to_owned());
    }
    input.consume(shape.preamble.len());
    Ok((input, shape))
}

impl Shape {
    fn of(
        sample: &[u8],
        last: bool,
        charset: Charset,
        file_name: &str,
        source: &FileSource,
        wanted: &Wanted,
    ) -> Result<Self> {
        let syntax = &source.syntax;
        let format = format_of(file_name, syntax.format);
        if let Some(found) = format_by_content(sample) {
            bail!(
                "it is {found:?}, not text; set `format: {}`",
                &extension(found)[1..]
            );
        }
        let mut settled = Vec::new();
        let (grammar, matched, start) = if format == Format::Csv {
            let opened = csv::open(sample, last, file_name, syntax, wanted, &mut settled)?;
            let table = Box::new(opened.table);
            (Grammar::Csv(table), opened.matched, opened.start)
        } else {
            let document = json::Document::open(sample, format, syntax, wanted)?;
            (Grammar::Json(Box::new(document)), None, 0)
        };
        Ok(Self {
            matched,
            settled,
            charset,
            preamble: sample[..start].to_vec(),
            skip: source.skip,
            ..Self::new(format, grammar, source)
        })
    }

    pub(super) fn of_schema(
        format: Format,
        grammar: Grammar,
        columns: &Columns,
        source: &FileSource,
    ) -> Self {
        let mut used: Vec<usize> = columns.sources.iter().flatten().copied().collect();
        used.sort_unstable();
        used.dedup();
        let place = |source: &Option<usize>| used.binary_search(source.as_ref()?).ok();
        Self {
            matched: Some(columns.matched()),
            sources: columns.sources.iter().map(place).collect(),
            null_values: source.syntax.null_values.to_vec(),
            ..Self::new(format, grammar, source)
        }
    }

    fn new(format: Format, grammar: Grammar, source: &FileSource) -> Self {
        let limit = source
            .max_record_size
            .map(|size| size.0.try_into().unwrap_or(usize::MAX));
        Self {
            format,
            matched: None,
            settled: Vec::new(),
            grammar,
            charset: Charset::UTF8,
            preamble: Vec::new(),
            skip: 0,
            max_record_size: limit.unwrap_or(RECORD_SIZE),
            null_replacement: source.syntax.null_replacement.clone(),
            given: Given::new(),
            sources: Vec::new(),
            null_values: Vec::new(),
            calendar: Calendar::default(),
        }
    }

    pub(super) fn give(&mut self, given: Given) {
        for (entry, field) in &given {
            if let Some(matched) = &mut self.matched {
                matched[*entry].get_or_insert_with(|| field.name.clone());
            }
        }
        self.given = given;
    }
}
