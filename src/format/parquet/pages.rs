//! Gives the library a file's footer, and each column's pages from one stream of bytes.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader, get_column_reader};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
    RowGroupMetaData,
};
use parquet::file::reader::{ChunkReader, Length, SerializedPageReader};

use super::depth::schema_depth;
use crate::format::binary::MAX_DEPTH;
use crate::row::lock;
use crate::storage::Ranged;

const MAX_FOOTER_MIB: u64 = 256;
pub const DAMAGED: &str = "its footer is damaged";
/// What all columns of a row group fetch ahead.
const READ_AHEAD: usize = 12 << 20;

pub fn footer(file: &Ranged) -> Result<ParquetMetaData> {
    ensure!(file.size() > 0, "it is empty, which no Parquet file is");
    let end = file.size().saturating_sub(8);
    let tail = file.read(end..file.size())?;
    ensure!(
        !tail.ends_with(b"PARE"),
        "it is encrypted, which is not supported"
    );
    let length = match tail[..] {
        [a, b, c, d, b'P', b'A', b'R', b'1'] => Some(u64::from(u32::from_le_bytes([a, b, c, d]))),
        _ => None,
    };
    let length = length
        .filter(|it| *it <= end)
        .with_context(|| match file.read(0..4) {
            Ok(start) if start == b"PAR1"[..] => {
                "it has no Parquet footer; it is cut short, or still being written"
            }
            _ => "it is not Parquet; check `format`",
        })?;
    ensure!(
        length <= MAX_FOOTER_MIB << 20,
        "its footer is larger than the limit of {MAX_FOOTER_MIB} MiB"
    );
    let footer = file.read(end - length..end)?;
    // A list or a map takes two groups.
    ensure!(
        schema_depth(&footer).context(DAMAGED)? <= 2 * MAX_DEPTH,
        "its schema nests more than {MAX_DEPTH} deep"
    );
    let options = ParquetMetaDataOptions::new()
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
    ParquetMetaDataReader::decode_metadata_with_options(&footer, Some(&options)).context(DAMAGED)
}

/// Where a leaf's pages lie.
fn span(group: &RowGroupMetaData, leaf: usize) -> Result<Range<u64>> {
    let column = group
        .columns()
        .get(leaf)
        .context("a row group lacks a column")?;
    ensure!(
        column.file_path().is_none(),
        "its data is in other files; read those"
    );
    let start = column
        .dictionary_page_offset()
        .unwrap_or(column.data_page_offset());
    let (start, length) = (
        u64::try_from(start),
        u64::try_from(column.compressed_size()),
    );
    let (start, length) = start.ok().zip(length.ok()).context(DAMAGED)?;
    Ok(start..start + length)
}

/// One for each of `leaves`.
pub fn readers(
    file: &Ranged,
    group: &RowGroupMetaData,
    leaves: &[usize],
) -> Result<Vec<ColumnReader>> {
    let spans: Vec<_> = leaves
        .iter()
        .map(|it| span(group, *it))
        .collect::<Result<_>>()?;
    let around = spans
        .iter()
        .cloned()
        .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
    let around = around.unwrap_or_default();
    // The library believes any page that fits into its column.
    ensure!(around.end <= file.size(), DAMAGED);
    let file = file.near(around)?;
    let reader = |(leaf, span): (&usize, Range<u64>)| {
        let memory = READ_AHEAD / leaves.len();
        let pages = Arc::new(Pages {
            stream: Arc::new(Mutex::new((file.stream(span.clone(), memory), span.start))),
            file: file.clone(),
            end: span.end,
            memory,
        });
        let column = group.column(*leaf);
        let pages = SerializedPageReader::new(pages, column, group.num_rows() as usize, None)?;
        Ok(get_column_reader(
            column.column_descr_ptr(),
            Box::new(Plausible(pages)),
        ))
    };
    leaves.iter().zip(spans).map(reader).collect()
}

/// The library makes room for as many values as a dictionary claims, before it reads any.
struct Plausible(SerializedPageReader<Pages>);

impl PageReader for Plausible {
    fn get_next_page(&mut self) -> parquet::errors::Result<Option<Page>> {
        match self.0.get_next_page()? {
            Some(Page::DictionaryPage {
                buf, num_values, ..
            }) if num_values as usize > 8 * buf.len() => {
                Err(ParquetError::General("a dictionary is damaged".to_owned()))
            }
            page => Ok(page),
        }
    }

    fn peek_next_page(&mut self) -> parquet::errors::Result<Option<PageMetadata>> {
        self.0.peek_next_page()
    }

    fn skip_next_page(&mut self) -> parquet::errors::Result<()> {
        self.0.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> parquet::errors::Result<bool> {
        self.0.at_record_boundary()
    }
}

impl Iterator for Plausible {
    type Item = parquet::errors::Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

#[derive(Clone)]
struct Pages {
    /// With its offset.
    stream: Arc<Mutex<(Box<dyn Read + Send>, u64)>>,
    file: Ranged,
    end: u64,
    memory: usize,
}

impl Length for Pages {
    fn len(&self) -> u64 {
        self.end
    }
}

impl Read for Pages {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (bytes, offset) = &mut *lock(&self.stream);
        bytes
            .read(buffer)
            .inspect(|length| *offset += *length as u64)
    }
}

impl ChunkReader for Pages {
    type T = Self;

    /// Only skipping rows makes the library jump.
    fn get_read(&self, start: u64) -> parquet::errors::Result<Self> {
        let gap = start.checked_sub(lock(&self.stream).1);
        match gap.filter(|it| *it <= self.memory as u64) {
            Some(gap) => drop(io::copy(&mut self.clone().take(gap), &mut io::sink())?),
            None => *lock(&self.stream) = (self.file.stream(start..self.end, self.memory), start),
        }
        Ok(self.clone())
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        let mut page = vec![0; length];
        self.get_read(start)?.read_exact(&mut page)?;
        Ok(page.into())
    }
}
