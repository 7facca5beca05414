//! From a file to slabs of the columns that are used.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, ensure};
use parquet::basic::Type as Physical;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};

use super::assemble::{Assembler, Rows};
use super::column::Column;
use super::pages;
use super::schema::{Builder, Levels, Node};
use crate::format::binary::{
    Ahead, Calendar, Emit, MOST_VALUES, REJECTS, SLAB, SPARK, Slab, Start, match_fields,
};
use crate::format::shape::Grammar;
use crate::format::{Chunk, Opened};
use crate::row::{Datum, Wanted, cores};
use crate::storage::Ranged;

/// What the row groups that are open at once may hold, if there is more than one.
const MEMORY: usize = 64 << 20;
/// A usual page, its dictionary, and what is fetched ahead.
const COLUMN_MEMORY: usize = 4 << 20;
const MOST_ROWS: usize = 8192;

/// The fields of one file that are used.
#[derive(Debug)]
pub struct Layout(Vec<Node>);

impl Layout {
    /// Appends the values of the next row.
    #[inline]
    pub fn decode<'a>(&'a self, rows: &mut Assembler<'a>, data: &mut Vec<Datum<'a>>) -> Option<()> {
        self.0.iter().try_for_each(|node| rows.read(node, data))
    }
}

struct Decoded {
    columns: Arc<[(Column, i16)]>,
    rows: usize,
    size: usize,
}

impl Slab for Decoded {
    fn records(&self) -> usize {
        self.rows
    }

    fn size(&self) -> usize {
        self.size
    }

    /// A row has no bytes of its own, so its number stands for it.
    fn fill(&self, records: Range<usize>, chunk: &mut Chunk) {
        let numbers = (chunk.line - 1..).take(records.len());
        chunk.bytes = numbers.flat_map(u64::to_be_bytes).collect();
        chunk.records = (0..records.len()).map(|it| 8 * it..8 * it + 8).collect();
        chunk.rows = Some(Rows {
            columns: Arc::clone(&self.columns),
            first: records.start,
        });
    }
}

struct Source {
    file: Ranged,
    metadata: ParquetMetaData,
    leaves: Vec<usize>,
    /// Counts the file's bytes in step with its rows, whichever of them are read.
    progress: Arc<AtomicU64>,
}

pub fn rows_of(group: &RowGroupMetaData) -> usize {
    group.num_rows().max(0) as usize
}

impl Source {
    fn report(&self, rows: usize) {
        let share = rows as f64 / self.metadata.file_metadata().num_rows().max(1) as f64;
        self.progress
            .fetch_add((share * self.file.size() as f64) as u64, Relaxed);
    }

    /// Of each column that is read: its bytes and its values.
    fn sizes(&self, group: &RowGroupMetaData) -> impl Iterator<Item = (usize, usize)> {
        let columns = self.leaves.iter().filter_map(|it| group.columns().get(*it));
        columns.map(|it| {
            (
                it.uncompressed_size().max(0) as usize,
                it.num_values().max(0) as usize,
            )
        })
    }

    fn decode(&self, index: usize, mut skip: usize, emit: Emit) -> Result<()> {
        let group = self.metadata.row_group(index);
        let total = rows_of(group);
        let (bytes, values) = (self.sizes(group)).fold((0_usize, 0_usize), |sum, it| {
            (
                sum.0.saturating_add(it.0 / total),
                sum.1.saturating_add(it.1 / total),
            )
        });
        ensure!(
            values <= MOST_VALUES,
            "a row has more than {MOST_VALUES} values"
        );
        let step = (SLAB / bytes.saturating_add(4 * values).max(1)).clamp(1, MOST_ROWS);
        let mut readers = pages::readers(&self.file, group, &self.leaves)?;
        for start in (skip..total).step_by(step) {
            let rows = step.min(total - start);
            let mut columns = Vec::new();
            for (leaf, reader) in self.leaves.iter().zip(&mut readers) {
                let about = group.column(*leaf).column_descr();
                let mut column = Column::new(about.physical_type());
                (column.read(reader, skip, rows))
                    .with_context(|| format!("cannot decode row group {}", index + 1))?;
                columns.push((column, about.max_def_level()));
            }
            skip = 0;
            self.report(rows);
            let size = rows + columns.iter().map(|it| it.0.size()).sum::<usize>();
            let columns = columns.into();
            emit(Box::new(Decoded {
                columns,
                rows,
                size,
            }))?;
        }
        Ok(())
    }

    fn start(self: Arc<Self>, first: u64) -> Result<Ahead> {
        let (mut to_skip, mut units, mut memory) = (first as usize, Vec::new(), 1);
        self.report(to_skip);
        for (index, group) in self.metadata.row_groups().iter().enumerate() {
            let skip = to_skip.min(rows_of(group));
            to_skip -= skip;
            units.extend((skip < rows_of(group)).then_some((index, skip)));
            memory = memory.max(self.sizes(group).map(|it| it.0.min(COLUMN_MEMORY)).sum());
        }
        let lanes = (MEMORY / memory).min(cores()).min(units.len());
        let work = move |(index, skip), emit: Emit| self.decode(index, skip, emit);
        Ahead::start(units.into_iter().map(Ok), lanes.max(1), work)
    }
}

pub fn open(file: Ranged, progress: Arc<AtomicU64>, wanted: &Wanted) -> Result<Opened> {
    let metadata = pages::footer(&file)?;
    let about = metadata.file_metadata();
    let rows = metadata
        .row_groups()
        .iter()
        .map(|it| i128::from(it.num_rows()));
    ensure!(
        rows.sum::<i128>() == about.num_rows().into(),
        pages::DAMAGED
    );
    let (schema, fields) = (about.schema_descr(), about.schema().get_fields());
    let names: Vec<String> = fields.iter().map(|it| it.name().to_owned()).collect();
    let columns = match_fields(&names, wanted)?;
    let (is_used, mut builder) = (columns.used(), Builder::default());
    let used = fields.iter().zip(&is_used).filter(|it| *it.1);
    let nodes = used.map(|(it, _)| builder.field(it, Levels::default()));
    let grammar = Grammar::Parquet(Layout(nodes.collect::<Result<_>>()?));
    let note = |key: &str| {
        let mut notes = about.key_value_metadata().into_iter().flatten();
        let value = &notes.find(|it| it.key == key)?.value;
        Some(value.as_deref().unwrap_or_default().as_bytes())
    };
    let is_rejects = note(REJECTS).is_some();
    let has_int96 = (schema.columns().iter()).any(|it| it.physical_type() == Physical::INT96);
    let calendar = Calendar::of(|key| note(&format!("{SPARK}{key}")), has_int96);
    let leaves = (0..schema.num_columns()).filter(|it| is_used[schema.get_column_root_idx(*it)]);
    let source = Arc::new(Source {
        leaves: leaves.collect(),
        file,
        metadata,
        progress,
    });
    let start: Start = Box::new(move |first| source.start(first));
    Ok(Opened {
        grammar,
        columns,
        start,
        is_rejects,
        calendar,
    })
}
