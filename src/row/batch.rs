//! The unit that sources yield and sinks take.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Cursor, Row, RowWriter};

/// Consecutive records of a source: the rows made from them, and those that made none.
#[derive(Debug)]
pub struct RowBatch {
    cells: Vec<u8>,
    ends: Vec<u32>,
    /// The records that the rows were made from. `None` where the rows are the records.
    pub origin: Option<Origin>,
    /// Each with the number of rows that come before it.
    pub rejects: Vec<(usize, Reject)>,
    pub filtered: u64,
    /// Rows that are only counted: the server did not send them, or the sink is done with them.
    pub counted: u64,
    pub cursor: Cursor,
}

/// Kept until the rows are safe, so that one which the sink refuses can be set aside as it was.
#[derive(Debug, Default)]
pub struct Origin {
    pub bytes: Vec<u8>,
    /// One for each row.
    pub positions: Vec<Position>,
}

#[derive(Clone, Debug)]
pub struct Position {
    /// 0 in a source without lines.
    pub line: u64,
    /// Counted from the batch's first record.
    pub record: u32,
    pub bytes: Range<u32>,
}

/// Why a record cannot be taken.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    /// The column or field at fault, where it is a single one.
    pub column: Option<String>,
    /// What is wrong and how to mend it. It never quotes the record, which may be sensitive.
    pub reason: String,
}

impl Fault {
    pub fn of_row(reason: impl ToString) -> Self {
        Self {
            column: None,
            reason: reason.to_string(),
        }
    }

    pub fn of_column(column: &str, reason: impl ToString) -> Self {
        Self {
            column: Some(column.to_owned()),
            reason: reason.to_string(),
        }
    }
}

/// How far a record came.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    Syntax,
    Value,
    Write,
    Condition,
}

/// A record that is set aside.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reject {
    /// That of its batch.
    pub cursor: Cursor,
    pub line: u64,
    /// Counted from the batch's first record.
    pub number: u32,
    /// A file's record byte for byte, or a table's row in wire form.
    pub record: Vec<u8>,
    pub fault: Fault,
    pub cause: Cause,
    /// More about the fault, which may quote the record.
    pub detail: Option<String>,
    /// The writetime that keeps the record's place among the rows around it.
    pub stamp: Option<i64>,
    /// Its write may have happened, and must not be repeated.
    pub unknown: bool,
}

impl RowBatch {
    pub fn new(cursor: Cursor, capacity: usize) -> Self {
        Self {
            cells: Vec::with_capacity(capacity),
            ends: Vec::new(),
            origin: None,
            rejects: Vec::new(),
            filtered: 0,
            counted: 0,
            cursor,
        }
    }

    /// Appends the row that `write` makes, unless it fails or answers `false`.
    #[inline]
    pub fn push_with<E>(
        &mut self,
        write: impl FnOnce(&mut RowWriter<'_>) -> Result<bool, E>,
    ) -> Result<bool, E> {
        let start = self.cells.len();
        let written = write(&mut RowWriter(&mut self.cells));
        match written {
            Ok(true) => self.ends.push(self.cells.len() as u32),
            _ => self.cells.truncate(start),
        }
        written
    }

    pub fn push(&mut self, row: Row<'_>) {
        self.cells.extend_from_slice(row.0);
        self.ends.push(self.cells.len() as u32);
    }

    /// Takes out the rows from `index` on.
    pub fn split_off(&mut self, index: usize) -> Vec<Vec<u8>> {
        let rows = (index..self.len())
            .map(|index| self.row(index).0.to_vec())
            .collect();
        self.ends.truncate(index);
        self.cells
            .truncate(self.ends.last().map_or(0, |end| *end as usize));
        rows
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// How many of the source's records this batch stands for.
    pub fn records(&self) -> u64 {
        (self.len() + self.rejects.len()) as u64 + self.filtered + self.counted
    }

    #[inline]
    pub fn span(&self, index: usize) -> Range<usize> {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        start as usize..self.ends[index] as usize
    }

    #[inline]
    pub fn row(&self, index: usize) -> Row<'_> {
        Row(&self.cells[self.span(index)])
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.len()).map(|index| self.row(index))
    }

    /// Stands for the same records, once the rows themselves are no longer needed.
    pub fn without_rows(self) -> Self {
        Self {
            counted: self.counted + self.len() as u64,
            cells: Vec::new(),
            ends: Vec::new(),
            origin: None,
            ..self
        }
    }

    pub fn into_cells(self) -> Vec<u8> {
        self.cells
    }

    /// Sets the record behind row `index` aside.
    pub fn reject(&self, index: usize, fault: Fault) -> Reject {
        let Some(origin) = &self.origin else {
            return Reject::new(&self.cursor, 0, self.row(index).0, fault);
        };
        let Position {
            line,
            record,
            bytes,
        } = &origin.positions[index];
        let bytes = &origin.bytes[bytes.start as usize..bytes.end as usize];
        Reject {
            number: *record,
            ..Reject::new(&self.cursor, *line, bytes, fault)
        }
    }

    /// Turns some rows into rejects. `faults` are in the order of their rows.
    pub fn set_aside(&mut self, faults: Vec<(usize, Fault)>) {
        if faults.is_empty() {
            return;
        }
        let gone: Vec<usize> = faults.iter().map(|(index, _)| *index).collect();
        let new: Vec<_> = (faults.into_iter())
            .map(|(index, fault)| (index, self.reject(index, fault)))
            .collect();
        self.rejects.extend(new);
        self.rejects.sort_by_key(|(before, _)| *before);
        for (before, _) in &mut self.rejects {
            *before -= gone.partition_point(|index| index < before);
        }
        for (index, row) in self.split_off(0).into_iter().enumerate() {
            if gone.binary_search(&index).is_err() {
                self.push(Row(&row));
            }
        }
        if let Some(origin) = &mut self.origin {
            let mut indexes = 0..;
            origin.positions.retain(|_| {
                indexes
                    .next()
                    .is_some_and(|it| gone.binary_search(&it).is_err())
            });
        }
    }

    /// Drops everything after the first `keep` rejects. What is left completes nothing.
    pub fn end_with_reject(&mut self, keep: usize) {
        self.rejects.truncate(keep);
        self.ends
            .truncate(self.rejects.last().map_or(0, |(rows, _)| *rows));
        self.cursor = self.cursor.unfinished();
    }

    /// Gives spare capacity back, and returns the bytes that the batch then holds.
    pub fn compact(&mut self) -> usize {
        // Shrinking in place frees nothing: the allocator keeps a block that is half full.
        if self.cells.capacity() > self.cells.len() / 8 * 9 {
            self.cells = self.cells.clone();
        }
        self.ends = self.ends.clone();
        let origin = self.origin.as_mut().map_or(0, |origin| {
            origin.bytes.capacity() + origin.positions.capacity() * size_of::<Position>()
        });
        // About what a reject's reason and detail take.
        let rejects: usize = self
            .rejects
            .iter()
            .map(|(_, it)| it.record.len() + 384)
            .sum();
        size_of::<Self>() + self.cells.capacity() + size_of_val(&self.ends[..]) + origin + rejects
    }
}

impl Reject {
    pub fn new(cursor: &Cursor, line: u64, record: &[u8], fault: Fault) -> Self {
        Self {
            cursor: cursor.clone(),
            line,
            number: 0,
            record: record.to_vec(),
            fault,
            cause: Cause::Value,
            detail: None,
            stamp: None,
            unknown: false,
        }
    }
}
