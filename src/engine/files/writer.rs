//! Writes printed batches in order, and tells the ledger which are safe.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::sync::mpsc;

use super::FileOutput;
use super::printing::{Fates, Printed, Rows};
use super::spool::Spool;
use super::target::Target;
use crate::engine::account::Account;
use crate::row::{Cursor, Ledger, RowBatch, Stopped, TokenRange};

pub const SAVE_EVERY: Duration = Duration::from_millis(if cfg!(test) { 2 } else { 1000 });
/// Where a save ends a part, the time between saves doubles from the first of these to the second.
const PART_TIMES: [Duration; 2] = [SAVE_EVERY.saturating_mul(5), SAVE_EVERY.saturating_mul(60)];

pub enum Message {
    Batch(Box<Printed>),
    /// Nothing has come for a while.
    Idle,
    /// The source has given all that it has. If it fails instead, the channel just closes.
    End,
}

pub struct Writer {
    target: Target,
    output: FileOutput,
    ledger: Arc<dyn Ledger>,
    /// By the start of their token range. A saved length may not include these rows.
    spools: BTreeMap<i128, Spool>,
    unfinished: BTreeMap<i128, Account>,
    /// Written since the last save.
    unsaved: Vec<RowBatch>,
    saved_at: Instant,
    saved_parts: usize,
    has_left: bool,
    part_time: Duration,
}

impl Writer {
    pub fn new(target: Target, output: FileOutput, ledger: Arc<dyn Ledger>) -> Self {
        Self {
            target,
            output,
            ledger,
            spools: BTreeMap::new(),
            unfinished: BTreeMap::new(),
            unsaved: Vec::new(),
            saved_at: Instant::now(),
            saved_parts: 0,
            has_left: false,
            part_time: PART_TIMES[0],
        }
    }

    pub fn run(mut self, mut messages: mpsc::Receiver<Message>) -> Result<()> {
        let outcome = self.take_all(&mut messages);
        drop(messages);
        let given_up = self.give_up_the_rest();
        outcome.and(given_up)?;
        self.target.publish(self.output.end.schema)
    }

    fn take_all(&mut self, messages: &mut mpsc::Receiver<Message>) -> Result<()> {
        loop {
            match messages.blocking_recv() {
                Some(Message::Batch(printed)) => self.take(*printed)?,
                Some(Message::Idle) => {}
                Some(Message::End) if !self.ledger.stop().is_cancelled() => break,
                Some(Message::End) | None => return self.stop().and(Err(Stopped.into())),
            }
            let parts = self.target.folder().map_or(0, |it| it.closed_parts());
            let is_due = match self.target.can_append() {
                // Each save lists every part, so many parts are saved in groups.
                true => {
                    parts > self.saved_parts + self.saved_parts / 16
                        || self.saved_at.elapsed() >= SAVE_EVERY
                }
                false => self.saved_at.elapsed() >= self.part_time,
            };
            if is_due && !self.unsaved.is_empty() {
                self.save()?;
            }
        }
        ensure!(
            self.unfinished.is_empty(),
            "the source ended in the middle of a token range"
        );
        self.target.close()?;
        self.save()
    }

    fn stop(&mut self) -> Result<()> {
        if self.target.folder().is_some_and(|it| it.can_be_left()) {
            self.target.close_early()?;
            self.save()?;
            self.target.folder().map_or(Ok(()), |it| it.leave())?;
            self.has_left = true;
        }
        self.save()
    }

    fn take(&mut self, Printed { rows, fates }: Printed) -> Result<()> {
        (0..fates.refused).for_each(|_| self.ledger.refused());
        match (fates.stand_in.cursor.clone(), self.target.folder()) {
            (Cursor::Within(range), Some(folder)) if self.output.resumable => {
                let account = self.unfinished.entry(range.start).or_default();
                account.count(&fates.stand_in);
                fates.rejects.iter().try_for_each(|it| account.hold(it))?;
                let spool = match self.spools.entry(range.start) {
                    Entry::Occupied(spool) => spool.into_mut(),
                    Entry::Vacant(place) => place.insert(Spool::new(folder.scratch()?)),
                };
                return spool.push(&rows).with_context(|| folder.cannot_write());
            }
            (Cursor::Tokens(range), _) => {
                if let Some(spool) = self.spools.remove(&range.start) {
                    for rows in spool.replay()? {
                        self.write(&rows.context("cannot read a temporary file back")?)?;
                    }
                }
                if let Some(account) = self.unfinished.remove(&range.start) {
                    self.unsaved
                        .push(account.close(&*self.ledger, Cursor::Within(range))?);
                }
            }
            _ => {}
        }
        self.write(&rows)?;
        self.settle(fates)
    }

    fn write(&mut self, rows: &Rows) -> Result<()> {
        self.target.append(rows)?;
        let written = &self.ledger.meter().written;
        written.fetch_add(rows.ends.len() as u64, Ordering::Relaxed);
        Ok(())
    }

    fn settle(&mut self, fates: Fates) -> Result<()> {
        for reject in fates.rejects {
            self.ledger.reject(reject)?;
        }
        match self.output.resumable {
            true => self.unsaved.push(fates.stand_in),
            false => self.ledger.committed(&fates.stand_in, true),
        }
        Ok(())
    }

    fn save(&mut self) -> Result<()> {
        if self.output.resumable && !self.target.can_append() {
            self.target.close_open_part()?;
        }
        self.part_time = PART_TIMES[1].min(2 * self.part_time);
        let Some(folder) = self.target.folder().filter(|_| self.output.resumable) else {
            return Ok(());
        };
        let saved = self.output.saved(folder.sync()?, self.has_left)?;
        for batch in self.unsaved.drain(..) {
            self.ledger.committed(&batch, true);
        }
        self.ledger.save(saved)?;
        (self.saved_at, self.saved_parts) = (Instant::now(), folder.closed_parts());
        folder.name_saved_parts()
    }

    /// The rejects of unfinished ranges are kept too, since they may be why the step stops.
    fn give_up_the_rest(&mut self) -> Result<()> {
        for batch in self.unsaved.drain(..) {
            self.ledger.committed(&batch, false);
        }
        for (start, account) in std::mem::take(&mut self.unfinished) {
            let cursor = Cursor::Within(TokenRange { start, end: start });
            account.book(&*self.ledger, cursor, false)?;
        }
        Ok(())
    }
}
