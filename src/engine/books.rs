//! A step's accounts: what became of each record, and how much of that is safe to resume from.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::journal::Journal;
use super::keeper::Keeper;
use crate::cluster::write::TableWriter;
use crate::plan::{Pipeline, Step, Target};
use crate::row::{Cursor, FilePlace, Ledger, Meter, Reject, RowBatch, TokenSet, lock};
use crate::spec::{Allowance, Limits};
use crate::state::{Checkpoint, Counts, Kept};

const DEFAULT_MAX_ERRORS: Allowance = Allowance::Rows(100);
/// A percentage of fewer rows says too little.
const FEWEST_FOR_PERCENT: u64 = 100;
/// How long writes that cannot be repeated get to finish their window, so that none is in doubt.
const GRACE: Duration = Duration::from_secs(10);

pub struct Books {
    pub meter: Arc<Meter>,
    pub journal: Arc<Journal>,
    pub accounts: Mutex<Accounts>,
    stop: CancellationToken,
    closing: CancellationToken,
    repeatable: bool,
    /// Whether a later run can go on from what is committed.
    resumable: bool,
    limits: Limits,
    /// The writer, if it may leave rows, and the default TTL of its table.
    lasting: Option<(Arc<TableWriter>, i32)>,
    errors: AtomicU64,
    pub too_many_errors: AtomicBool,
}

pub struct Accounts {
    pub keeper: Keeper,
    counts: Counts,
    /// As they were after the last batch of an unbroken run of complete ones.
    safe: Safe,
    is_broken: bool,
}

#[derive(Clone)]
struct Safe {
    counts: Counts,
    place: FilePlace,
    tokens: TokenSet,
    kept: Kept,
}

impl Books {
    pub fn open(
        step: &Step,
        pipeline: Option<&Pipeline>,
        journal: &Arc<Journal>,
    ) -> Result<Arc<Self>> {
        let from = journal.checkpoint();
        let (counts, meter, stop) = (from.counts, Meter::default(), CancellationToken::new());
        meter.set(counts.fates());
        meter.resumed.store(counts.read, Relaxed);
        let keeper = Keeper::open(step, pipeline, from.kept.clone())?;
        let safe = Safe {
            counts,
            place: from.place,
            tokens: from.tokens,
            kept: from.kept,
        };
        let is_once = |it: &Pipeline| matches!(&it.target, Target::Table { writer, .. } if !writer.method.is_repeatable());
        let meter = Arc::new(meter);
        journal.watch(&meter);
        Ok(Arc::new(Self {
            meter,
            journal: Arc::clone(journal),
            accounts: Mutex::new(Accounts {
                keeper,
                counts,
                safe,
                is_broken: false,
            }),
            closing: stop.child_token(),
            stop,
            repeatable: !pipeline.is_some_and(is_once),
            resumable: pipeline.is_some_and(|it| it.cannot_resume().is_none()),
            limits: step.spec().verb.limits().clone(),
            lasting: pipeline.and_then(|it| match &it.target {
                Target::Table {
                    writer,
                    leaves_rows: true,
                    default_ttl,
                    ..
                } => Some((Arc::clone(writer), *default_ttl)),
                _ => None,
            }),
            errors: counts.rejected.into(),
            too_many_errors: false.into(),
        }))
    }

    /// Counts one more rejected row among `rows`, and says whether the step may go on.
    pub fn tolerates_error(&self, rows: u64) -> bool {
        let errors = self.errors.fetch_add(1, Relaxed) + 1;
        let covers = |limit: Allowance| {
            limit.covers(errors, rows)
                || (matches!(limit, Allowance::Percent(_)) && rows < FEWEST_FOR_PERCENT)
        };
        let tolerated = match self.limits.max_errors {
            Some(limit) => covers(limit),
            None => covers(DEFAULT_MAX_ERRORS) || self.limits.allow_rejects.is_some_and(covers),
        };
        self.too_many_errors.fetch_or(!tolerated, Relaxed);
        tolerated
    }

    fn wind_down(&self) {
        if self.repeatable {
            self.stop.cancel()
        } else {
            self.closing.cancel()
        }
    }

    /// Awaits `work`, and stops it on an interrupt or when the lease is lost.
    pub async fn watch<T>(
        &self,
        work: impl Future<Output = T>,
        interrupt: &CancellationToken,
        lost: &CancellationToken,
    ) -> T {
        let stopper = async {
            let gently = async {
                interrupt.cancelled().await;
                self.wind_down();
                tokio::time::sleep(GRACE).await;
            };
            lost.run_until_cancelled(gently).await;
            self.stop.cancel();
            std::future::pending().await
        };
        tokio::select! {
            biased;
            never = stopper => never,
            outcome = work => outcome,
        }
    }

    /// What puts all that is safe into a checkpoint, once the records that were set aside are on disk.
    fn safe(&self) -> Result<impl FnOnce(&mut Checkpoint) + use<>> {
        let mut accounts = lock(&self.accounts);
        accounts.keeper.sync()?;
        let Safe {
            counts,
            place,
            tokens,
            kept,
        } = accounts.safe.clone();
        Ok(move |checkpoint: &mut Checkpoint| {
            (checkpoint.counts, checkpoint.place) = (counts, place);
            (checkpoint.tokens, checkpoint.kept) = (tokens, kept);
        })
    }

    pub fn note_safe(&self) -> Result<()> {
        self.safe().map(|change| self.journal.note(change))
    }
}

impl Ledger for Books {
    fn meter(&self) -> &Meter {
        &self.meter
    }

    fn stop(&self) -> &CancellationToken {
        if self.journal.is_lost() {
            self.stop.cancel();
        }
        &self.stop
    }

    fn sharers(&self) -> usize {
        self.journal
            .sharing
            .as_ref()
            .map_or(1, |it| it.sharers.load(Relaxed).max(1))
    }

    fn closing(&self) -> &CancellationToken {
        &self.closing
    }

    fn refused(&self) {
        if !self.tolerates_error(self.meter.read.load(Relaxed)) {
            self.wind_down();
        }
    }

    fn reject(&self, reject: Reject) -> Result<()> {
        let Accounts { keeper, counts, .. } = &mut *lock(&self.accounts);
        let (total, count) = match reject.unknown {
            true => (&self.meter.unknown, &mut counts.unknown),
            false => (&self.meter.rejected, &mut counts.rejected),
        };
        total.fetch_add(1, Relaxed);
        *count += 1;
        keeper.keep(reject).inspect_err(|_| self.stop.cancel())
    }

    fn expired(&self, _: &Cursor) {
        self.meter.filtered.fetch_add(1, Relaxed);
        lock(&self.accounts).counts.filtered += 1;
    }

    fn sending(&self, last: &RowBatch, stamps_end: i64) -> Result<()> {
        self.journal.save(|checkpoint| {
            checkpoint.stamps_end = checkpoint.stamps_end.max(stamps_end);
            if let Cursor::File(span) = &last.cursor {
                // A batch that was cut short has an empty span, and ends with a reject.
                let cut = last.rejects.last().map_or(0, |(_, it)| it.number);
                let cut = FilePlace {
                    record: span.start.record + u64::from(cut),
                    ..span.start
                };
                checkpoint.sent = checkpoint.sent.max(span.end).max(cut);
            }
        })
    }

    /// Only the written rows show whether some of them stay. The first of each batch are enough.
    fn look_at(&self, batch: &RowBatch) {
        if let Some((writer, default_ttl)) = &self.lasting
            && (batch.rows().take(32)).any(|row| writer.is_permanent(row, *default_ttl))
        {
            self.journal.note_lasting_rows();
        }
    }

    fn committed(&self, batch: &RowBatch, complete: bool) {
        self.meter.filtered.fetch_add(batch.filtered, Relaxed);
        if complete {
            self.look_at(batch);
        }
        let Accounts {
            keeper,
            counts,
            safe,
            is_broken,
        } = &mut *lock(&self.accounts);
        if let Cursor::File(span) = &batch.cursor
            && span.end.input > span.start.input
        {
            keeper.shapes.remove(&span.start.input);
        }
        counts.read += batch.records();
        counts.filtered += batch.filtered;
        // A batch that was cut short claims no progress, and neither do its rejects.
        let is_cut = matches!(&batch.cursor, Cursor::File(span) if span.is_empty());
        *is_broken |= !complete || is_cut || !keeper.measure(&mut safe.kept);
        if *is_broken {
            return;
        }
        safe.counts = *counts;
        match &batch.cursor {
            Cursor::File(span) => safe.place = span.end,
            Cursor::Tokens(range) => safe.tokens.insert(*range),
            Cursor::Within(_) => {}
        }
    }

    fn save(&self, sink: serde_json::Value) -> Result<()> {
        if !self.resumable {
            return Ok(());
        }
        // In one change, since another thread may save at any time.
        let change = self.safe()?;
        self.journal.save(|checkpoint| {
            change(checkpoint);
            checkpoint.sink = sink;
        })
    }
}
