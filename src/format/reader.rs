//! Opens an input of any format, and cuts it into chunks of whole records.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use anyhow::{Context, Result};

use super::columns::Columns;
use super::cutter::Cutter;
use super::shape::{self, Grammar, Shape};
use super::{Chunk, avro, binary, folders, format_of, parquet};
use crate::row::Wanted;
use crate::spec::{FileSource, Format};
use crate::storage::Input;

pub struct Reader {
    shape: Arc<Shape>,
    cutter: Either,
}

enum Either {
    Text(Cutter),
    Binary(binary::Cutter),
}

/// A binary file whose schema fits the step.
pub(super) struct Opened {
    pub grammar: Grammar,
    pub columns: Columns,
    pub start: binary::Start,
    pub is_rejects: bool,
    pub calendar: binary::Calendar,
}

impl Reader {
    /// Reads the start of `input` and matches it to `wanted`. `progress` counts stored bytes.
    pub fn open(
        input: &Input,
        source: &FileSource,
        wanted: &Wanted,
        progress: Arc<AtomicU64>,
    ) -> Result<Self> {
        let name = || input.name().to_owned();
        let (wanted, given) = folders::assign(&input.folder_fields, wanted).with_context(name)?;
        let (file_name, is_stream) = (input.file_name(), !input.rereadable());
        let opened = match format_of(file_name, source.syntax.format) {
            Format::Parquet => parquet::open(input.ranged()?, progress, &wanted)
                .map(|it| Self::binary(Format::Parquet, it, source)),
            _ => Self::of_bytes(input.open(progress)?, is_stream, file_name, source, &wanted),
        };
        let mut reader = opened.with_context(name)?;
        if let Some(shape) = Arc::get_mut(&mut reader.shape) {
            shape.give(given);
        }
        Ok(reader)
    }

    /// `bytes` are already decompressed. The writer of a stream may pause, so its records that have
    /// come do not wait for those to come.
    pub fn of_bytes(
        bytes: Box<dyn Read + Send>,
        is_stream: bool,
        file_name: &str,
        source: &FileSource,
        wanted: &Wanted,
    ) -> Result<Self> {
        if format_of(file_name, source.syntax.format) == Format::Avro {
            return Ok(Self::binary(
                Format::Avro,
                avro::open(bytes, is_stream, wanted)?,
                source,
            ));
        }
        let (input, shape) = shape::settle(bytes, is_stream, file_name, source, wanted)?;
        Ok(Self {
            shape: Arc::new(shape),
            cutter: Either::Text(Cutter::new(input, source)),
        })
    }

    fn binary(format: Format, opened: Opened, source: &FileSource) -> Self {
        Self {
            shape: Arc::new(Shape {
                calendar: opened.calendar,
                ..Shape::of_schema(format, opened.grammar, &opened.columns, source)
            }),
            cutter: Either::Binary(binary::Cutter::new(opened.start, source, opened.is_rejects)),
        }
    }

    pub fn shape(&self) -> &Arc<Shape> {
        &self.shape
    }

    /// Passes over everything before `offset`, at which a chunk of the same content has ended.
    pub fn resume(&mut self, offset: u64) -> Result<()> {
        match &mut self.cutter {
            Either::Text(cutter) => cutter.resume(&self.shape, offset),
            Either::Binary(cutter) => cutter.resume(offset),
        }
    }

    /// The next records, about `target_bytes` of them. A chunk may hold none.
    ///
    /// Every record before the place of an error is delivered before that error.
    pub fn cut(&mut self, target_bytes: usize) -> Result<Option<Chunk>> {
        match &mut self.cutter {
            Either::Text(cutter) => cutter.cut(&self.shape, target_bytes),
            Either::Binary(cutter) => cutter.cut(&self.shape, target_bytes),
        }
    }
}
