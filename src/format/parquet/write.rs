//! Gathers plain rows into row groups, encodes several at once, and lays them out as a file.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use anyhow::{Result, anyhow, bail};
use bytes::Bytes;
use parquet::basic::{self, Type as Physical};
use parquet::column::writer::{ColumnCloseResult, get_column_writer};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::SchemaDescriptor;

use super::column::Column;
use super::shred::{self, Position, Shredder};
use crate::format::binary::Kind;
use crate::row::{Row, cores, lock};
use crate::spec::Compression;

/// Rows are taken apart in runs that stay in the processor's cache.
const RUN: usize = 64 << 10;

pub struct Settings {
    fields: Vec<(String, Kind)>,
    schema: SchemaDescriptor,
    properties: Arc<WriterProperties>,
    /// Each column's size in the last group. A buffer that has to grow is copied.
    sizes: Mutex<Vec<usize>>,
}

type Group = Vec<(Bytes, ColumnCloseResult)>;

impl Settings {
    pub fn new(fields: &[(String, Kind)], compression: Compression) -> Result<Self> {
        let codec = match compression {
            Compression::None => basic::Compression::UNCOMPRESSED,
            Compression::Snappy => basic::Compression::SNAPPY,
            Compression::Gzip => basic::Compression::GZIP(basic::GzipLevel::try_new(2)?),
            Compression::Zstd => basic::Compression::ZSTD(Default::default()),
            Compression::Lz4 => basic::Compression::LZ4_RAW,
            Compression::Brotli => basic::Compression::BROTLI(Default::default()),
            Compression::Bzip2 | Compression::Xz => {
                bail!("Parquet's `compression` is none, snappy, gzip, zstd, lz4 or brotli")
            }
        };
        let schema = SchemaDescriptor::new(shred::schema(fields)?);
        // Rows come in token order, so no reader could skip a group by its least and greatest values.
        let mut properties = WriterProperties::builder()
            .set_compression(codec)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(true)
            .set_dictionary_enabled(false)
            .set_dictionary_page_size_limit(32 << 10);
        for column in schema
            .columns()
            .iter()
            .filter(|it| it.physical_type() == Physical::BYTE_ARRAY)
        {
            properties = properties.set_column_dictionary_enabled(column.path().clone(), true);
        }
        Ok(Self {
            fields: fields.to_vec(),
            sizes: Mutex::new(vec![0; schema.num_columns()]),
            schema,
            properties: Arc::new(properties.build()),
        })
    }

    fn encode(&self, batches: Vec<Bytes>) -> Result<Group> {
        let leaves = self.schema.columns();
        let mut columns: Vec<_> = leaves
            .iter()
            .map(|it| Column::new(it.physical_type()))
            .collect();
        let mut chunks: Vec<_> = (lock(&self.sizes).iter())
            .map(|size| TrackedWrite::new(Vec::with_capacity(size + size / 4)))
            .collect();
        let mut writers = Vec::from_iter(leaves.iter().zip(&mut chunks).map(|(leaf, chunk)| {
            let pages = Box::new(SerializedPageWriter::new(chunk));
            get_column_writer(Arc::clone(leaf), Arc::clone(&self.properties), pages)
        }));
        for rows in batches {
            let rows = &rows;
            let mut cells = Row(rows).cells();
            while !cells.rest().is_empty() {
                let goal = cells.rest().len().saturating_sub(RUN);
                let columns = &mut columns;
                let mut shredder = Shredder { rows, columns };
                while cells.rest().len() > goal {
                    (self.fields.iter().zip(&mut cells)).fold(0, |leaf, (field, cell)| {
                        shredder.optional(&field.1, cell, leaf, Position::default())
                    });
                }
                (columns.iter_mut().zip(&mut writers)).try_for_each(|(it, to)| it.write(to))?;
            }
        }
        let closed: Vec<_> = writers.into_iter().map(|it| it.close()).collect();
        *lock(&self.sizes) = chunks.iter().map(TrackedWrite::bytes_written).collect();
        let both = chunks.into_iter().zip(closed);
        both.map(|(chunk, closed)| Ok((chunk.into_inner()?.into(), closed?)))
            .collect()
    }
}

/// Every method answers the bytes of the file that are ready.
pub struct FileWriter {
    settings: Arc<Settings>,
    file: SerializedFileWriter<Vec<u8>>,
    group_size: usize,
    gathered: Vec<Bytes>,
    gathered_size: usize,
    encoding: VecDeque<JoinHandle<Result<Group>>>,
}

impl FileWriter {
    pub fn new(settings: &Arc<Settings>, memory: usize) -> Result<Self> {
        let (schema, properties) = (
            settings.schema.root_schema_ptr(),
            Arc::clone(&settings.properties),
        );
        Ok(Self {
            settings: Arc::clone(settings),
            file: SerializedFileWriter::new(Vec::new(), schema, properties)?,
            group_size: (memory / 8).min(128 << 20),
            gathered: Vec::new(),
            gathered_size: 0,
            encoding: VecDeque::new(),
        })
    }

    /// Takes whole plain rows.
    pub fn push(&mut self, rows: &[u8]) -> Result<Vec<u8>> {
        self.gathered.push(Bytes::copy_from_slice(rows));
        self.gathered_size += rows.len();
        if self.gathered_size >= self.group_size {
            self.end_group()?;
        }
        let is_done = |it: &&JoinHandle<_>| it.is_finished();
        let excess = self.encoding.len().saturating_sub(cores().clamp(2, 3) - 1);
        self.append(excess.max(self.encoding.iter().take_while(is_done).count()))?;
        Ok(std::mem::take(self.file.inner_mut()))
    }

    pub fn finish(mut self) -> Result<Vec<u8>> {
        self.end_group()?;
        self.append(self.encoding.len())?;
        Ok(self.file.into_inner()?)
    }

    fn end_group(&mut self) -> Result<()> {
        let (settings, batches) = (
            Arc::clone(&self.settings),
            std::mem::take(&mut self.gathered),
        );
        if std::mem::take(&mut self.gathered_size) > 0 {
            let thread = std::thread::Builder::new().spawn(move || settings.encode(batches))?;
            self.encoding.push_back(thread);
        }
        Ok(())
    }

    fn append(&mut self, groups: usize) -> Result<()> {
        for thread in self.encoding.drain(..groups) {
            self.file.inner_mut().reserve(self.group_size + RUN);
            let mut group = self.file.next_row_group()?;
            for (chunk, closed) in thread.join().map_err(|_| anyhow!("a worker crashed"))?? {
                group.append_column(&chunk, closed)?;
            }
            group.close()?;
        }
        Ok(())
    }
}
