//! Turns a batch into the bytes of a file, on any thread.

use std::borrow::Cow;

use anyhow::Result;

use crate::format::Encoder;
use crate::plan::FileEnd;
use crate::row::{Reject, RowBatch};
use crate::storage::Destination;

const FILE_SIZE: u64 = 1 << 30;
/// A store copies each part to give it its name.
const OBJECT_SIZE: u64 = 256 << 20;

pub struct Printing {
    pub encoder: Encoder,
    /// What one file may hold, the bytes before compression.
    pub max_rows: u64,
    pub max_bytes: u64,
}

pub struct Printed {
    pub rows: Rows,
    pub fates: Fates,
}

#[derive(Default)]
pub struct Rows {
    pub text: Vec<u8>,
    /// Where each row ends in `text`.
    pub ends: Vec<usize>,
    /// All of `text`, compressed. Empty if that is of no use.
    pub packed: Vec<u8>,
}

/// What the ledger has yet to hear of a batch.
pub struct Fates {
    /// It has no cells, so that they need not wait for the next save.
    pub stand_in: RowBatch,
    pub rejects: Vec<Reject>,
    /// How many of them the format could not hold.
    pub refused: usize,
}

impl Printing {
    pub fn new(end: &FileEnd) -> Result<Self> {
        let size = end.settings.max_file_size.map(|size| size.0);
        Ok(Self {
            encoder: end.encoder()?,
            max_rows: end.settings.max_file_rows.map_or(u64::MAX, u64::from),
            max_bytes: match &end.destination {
                Destination::Folder(folder) if folder.is_local() => size.unwrap_or(FILE_SIZE),
                Destination::Folder(_) => size.unwrap_or(OBJECT_SIZE),
                Destination::Stdout | Destination::File(_) => u64::MAX,
            },
        })
    }

    pub fn print(&self, mut batch: RowBatch) -> Result<Printed> {
        let mut stand_in = RowBatch::new(batch.cursor.clone(), 0);
        (stand_in.filtered, stand_in.counted) = (batch.filtered, batch.records() - batch.filtered);
        let mut rejects = std::mem::take(&mut batch.rejects);
        let given = rejects.len();

        let cells = batch
            .len()
            .checked_sub(1)
            .map_or(0, |last| batch.span(last).end);
        let mut rows = Rows {
            text: Vec::with_capacity(cells + cells / 2),
            ends: Vec::with_capacity(batch.len()),
            packed: Vec::new(),
        };
        for (index, row) in batch.rows().enumerate() {
            match self.encoder.print(row, &mut rows.text) {
                Ok(()) => rows.ends.push(rows.text.len()),
                Err(fault) => rejects.push((index, batch.reject(index, fault))),
            }
        }
        drop(batch);
        let may_stay_whole = (1..=self.max_rows).contains(&(rows.ends.len() as u64))
            && rows.text.len() as u64 <= self.max_bytes;
        if may_stay_whole
            && let Cow::Owned(packed) = self.encoder.pack(&rows.text, rows.ends.len() as u64)?
        {
            rows.packed = packed;
        }
        rejects.sort_by_key(|(rows_before, _)| *rows_before);
        let fates = Fates {
            stand_in,
            refused: rejects.len() - given,
            rejects: rejects.into_iter().map(|(_, reject)| reject).collect(),
        };
        Ok(Printed { rows, fates })
    }
}
