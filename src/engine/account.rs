//! What became of the rows of a token range, until the range can be booked as a whole.

use std::io::{BufReader, Seek, Write};

use anyhow::{Context, Result};
use tempfile::SpooledTempFile;

use crate::row::{Cursor, Ledger, Reject, RowBatch};

/// More bytes of rejects than this wait in a file without a name.
const IN_MEMORY: usize = 256 << 10;
const TROUBLE: &str = "cannot keep rejected rows in a temporary file; set TMPDIR";

#[derive(Default)]
pub struct Account {
    /// All of them, the filtered and the rejected ones too.
    pub records: u64,
    pub filtered: u64,
    rejects: Option<SpooledTempFile>,
    held_bytes: usize,
}

impl Account {
    pub fn count(&mut self, batch: &RowBatch) {
        self.records += batch.records();
        self.filtered += batch.filtered;
    }

    pub fn hold(&mut self, reject: &Reject) -> Result<()> {
        let json = serde_json::to_vec(reject)?;
        self.held_bytes += json.len();
        let spool = (self.rejects).get_or_insert_with(|| SpooledTempFile::new(IN_MEMORY));
        spool.write_all(&json).context(TROUBLE)
    }

    pub fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    /// Hands the rejects over, in their order. It blocks.
    pub fn keep_rejects(&mut self, ledger: &dyn Ledger) -> Result<()> {
        let Some(mut spool) = self.rejects.take() else {
            return Ok(());
        };
        spool.rewind().context(TROUBLE)?;
        let mut rejects = serde_json::Deserializer::from_reader(BufReader::new(spool)).into_iter();
        rejects.try_for_each(|reject| ledger.reject(reject.context(TROUBLE)?))
    }

    /// Hands the rejects over, and answers what stands for the rows. It blocks.
    pub fn close(mut self, ledger: &dyn Ledger, cursor: Cursor) -> Result<RowBatch> {
        self.keep_rejects(ledger).map(|()| self.stand_in(cursor))
    }

    /// If it is `complete`, the rows of `cursor` need not be read again. It blocks.
    pub fn book(mut self, ledger: &dyn Ledger, cursor: Cursor, complete: bool) -> Result<()> {
        let kept = self.keep_rejects(ledger);
        ledger.committed(&self.stand_in(cursor), complete && kept.is_ok());
        kept
    }

    fn stand_in(&self, cursor: Cursor) -> RowBatch {
        let mut whole = RowBatch::new(cursor, 0);
        whole.filtered = self.filtered;
        whole.counted = self.records.saturating_sub(self.filtered);
        whole
    }
}
