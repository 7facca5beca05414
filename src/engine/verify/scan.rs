//! The first read of everything, in one of two ways.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::Verifier;
use super::fold::folded;
use super::gather::{EXPECTED, FOUND, Scope, all_but, holds};
use super::sort::Sorter;
use super::walk::{Chute, Walk};
use crate::cluster::Partitioner;
use crate::cluster::scan::InOrder;
use crate::engine::account::Account;
use crate::plan::Source;
use crate::row::{
    Batches, Cursor, Ledger, Reject, RowBatch, Stopped, TokenRange, first_cause, lock, on_worker,
};

const SAVE_EVERY: Duration = Duration::from_secs(1);
/// The scan rests while suspects are read again, so it goes on for many times as long as the pause.
const PAUSES_BETWEEN_REVIEWS: u32 = 20;

/// Ranges with more bytes of rejects than this wait no longer for a review.
const MOST_HELD: usize = 8 << 20;

/// The found side of a token range that has more rows to come.
struct Lane {
    found: Walk,
    suspects: Chute,
}

struct Finished {
    range: TokenRange,
    account: Account,
    has_suspects: bool,
}

/// The state of a comparison that goes range by range.
struct Ranges {
    verifier: Arc<Verifier>,
    found: InOrder,
    suspects: Sorter,
    /// By their first token: the accounts of the ranges that are begun, and who has their lane.
    begun: HashMap<i128, (Account, oneshot::Receiver<Lane>)>,
    /// Each gives the range that it has finished, if any.
    under_way: JoinSet<Result<Option<Finished>>>,
    /// Finished ranges that wait for their suspects to be read again.
    doubtful: Vec<Finished>,
    /// The bytes of their rejects.
    held: usize,
}

impl Verifier {
    /// Adds what `batch` stands for to `account`, and takes its rejects out.
    fn count(&self, batch: &mut RowBatch, account: &mut Account) -> Vec<(usize, Reject)> {
        self.books
            .meter
            .written
            .fetch_add(batch.len() as u64, Relaxed);
        self.saw_rejects
            .fetch_or(!batch.rejects.is_empty(), Relaxed);
        account.count(batch);
        std::mem::take(&mut batch.rejects)
    }

    /// Each batch of the source is compared with the same tokens of the table.
    pub(super) async fn by_range(self: &Arc<Self>, batches: Batches) -> Result<()> {
        let Source::Table(reader, _) = &self.comparison.found.source else {
            bail!("files have no token ranges");
        };
        let mut ranges = Ranges {
            verifier: Arc::clone(self),
            found: Arc::clone(reader).in_order(self.books.clone()),
            suspects: self.suspects(),
            begun: HashMap::new(),
            under_way: JoinSet::new(),
            doubtful: Vec::new(),
            held: 0,
        };
        let scanned = ranges.scan(batches).await;
        let outcome = first_cause(scanned, ranges.review().await);
        let outcome = first_cause(outcome, self.save().await);
        // They are kept for the user to see, and taken back by the run that resumes.
        for (mut account, _) in ranges.begun.into_values() {
            account.keep_rejects(&*self.books)?;
        }
        outcome
    }

    /// Both sides are read in full and sorted, and only then compared.
    pub(super) async fn by_sorting(self: &Arc<Self>, batches: Batches) -> Result<()> {
        let comparison = &self.comparison;
        let whole = Cursor::Within(Partitioner::Murmur3.all_tokens());
        let account = Arc::new(std::sync::Mutex::new(Account::default()));
        let (own, shared) = (Arc::clone(self), Arc::clone(&account));
        let count = move |mut batch: RowBatch| {
            let (own, account) = (Arc::clone(&own), Arc::clone(&shared));
            on_worker(move || {
                for (_, reject) in own.count(&mut batch, &mut lock(&account)) {
                    own.books.reject(reject)?;
                }
                Ok(batch)
            })
        };
        let mut scope = Scope {
            tokens: all_but(&comparison.skipped),
            rows: u64::MAX,
        };
        let expected = self.sort(EXPECTED, batches.and_then(count).boxed(), &scope.tokens);
        let ((expected, unsampled), mut found) = if comparison.absent {
            let keys = expected.await?;
            let tokens = scope.narrowed(&keys.0).await?;
            (keys, self.read(FOUND, &tokens).await?)
        } else {
            tokio::try_join!(expected, self.read(FOUND, &scope.tokens))?
        };
        if matches!(comparison.expected.source, Source::Files(_)) {
            self.files.get_or_init(async || expected.clone()).await;
        }
        let mut account = std::mem::take(&mut *lock(&account));
        self.books.meter.written.fetch_sub(unsampled, Relaxed);
        account.filtered += unsampled;
        if !comparison.absent {
            scope.rows = account.records - account.filtered;
        }

        let suspects = self.suspects();
        let rows = self.walk(folded(&expected, comparison, EXPECTED));
        self.merge(
            rows,
            &mut found,
            Some(i128::MAX),
            &mut Chute::new(&suspects),
        )
        .await?;
        drop((expected, found));
        self.settle(suspects.finish().await?, scope, vec![(whole, account)])
            .await
    }
}

impl Ranges {
    async fn scan(&mut self, mut batches: Batches) -> Result<()> {
        let own = Arc::clone(&self.verifier);
        let review_every = own
            .comparison
            .recheck_after
            .saturating_mul(PAUSES_BETWEEN_REVIEWS);
        let (mut saved, mut reviewed) = (Instant::now(), Instant::now());
        loop {
            let has_room = self.under_way.len() < self.found.readers;
            tokio::select! {
                biased;
                () = own.books.stop().cancelled() => bail!(Stopped),
                Some(ended) = self.under_way.join_next() => self.take(ended.context("a worker crashed")??).await?,
                batch = batches.try_next(), if has_room => match batch? {
                    Some(batch) => self.start(batch)?,
                    None => return Ok(()),
                },
            }
            let is_due = reviewed.elapsed() > review_every || self.held > MOST_HELD;
            if is_due && !self.doubtful.is_empty() {
                self.review().await?;
                reviewed = Instant::now();
            }
            if saved.elapsed() > SAVE_EVERY {
                own.save().await?;
                saved = Instant::now();
            }
        }
    }

    fn start(&mut self, mut batch: RowBatch) -> Result<()> {
        let (Cursor::Tokens(range) | Cursor::Within(range)) = batch.cursor else {
            return Ok(());
        };
        let (own, (next, lane)) = (Arc::clone(&self.verifier), oneshot::channel());
        let (mut account, before) = self.begun.remove(&range.start).unwrap_or_else(|| {
            let (comparison, (first, lane)) = (Arc::clone(&own.comparison), oneshot::channel());
            let rows = self.found.read(range);
            let entries = rows.map_ok(move |it| comparison.entries(&comparison.found, &it));
            let _ = first.send(Lane {
                found: Walk::new(entries.boxed()),
                suspects: Chute::new(&self.suspects),
            });
            (Account::default(), lane)
        });
        for (_, reject) in own.count(&mut batch, &mut account) {
            account.hold(&reject)?;
        }
        let finished = match batch.cursor {
            Cursor::Tokens(_) => Some(account),
            _ => self.begun.insert(range.start, (account, lane)).and(None),
        };
        self.under_way.spawn(async move {
            // The task that had the lane has failed, and says why.
            let mut lane = before.await.or(Err(Stopped))?;
            lane.found.peek().await?;
            let expected = Walk::over(own.comparison.entries(&own.comparison.expected, &batch));
            drop(batch);
            let end = finished.as_ref().map(|_| range.end);
            own.merge(expected, &mut lane.found, end, &mut lane.suspects)
                .await?;
            let has_suspects = lane.suspects.count > 0;
            let _ = next.send(lane);
            Ok(finished.map(|account| Finished {
                range,
                account,
                has_suspects,
            }))
        });
        Ok(())
    }

    async fn take(&mut self, finished: Option<Finished>) -> Result<()> {
        match finished {
            Some(it) if it.has_suspects => {
                self.held += it.account.held_bytes();
                self.doubtful.push(it);
            }
            Some(it) => {
                self.verifier
                    .commit(vec![(Cursor::Tokens(it.range), it.account)])
                    .await?
            }
            None => {}
        }
        Ok(())
    }

    /// Waits for the ranges under way, and settles those that are finished.
    async fn review(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        while let Some(ended) = self.under_way.join_next().await {
            match ended.context("a worker crashed")? {
                Ok(finished) => self.take(finished).await?,
                Err(error) => outcome = first_cause(outcome, Err(error)),
            }
        }
        let (own, mut scope, mut accounts) = (&self.verifier, Scope::default(), Vec::new());
        self.held = 0;
        for Finished { range, account, .. } in self.doubtful.drain(..) {
            scope.tokens.insert(range);
            scope.rows += account.records;
            accounts.push((Cursor::Tokens(range), account));
        }
        let settled = async {
            let (all, due) = (self.suspects.finish().await?, own.suspects());
            let (mut all, mut chutes) = (
                own.walk(all.entries()),
                [&self.suspects, &due].map(Chute::new),
            );
            while let Some(suspect) = all.next().await? {
                chutes[usize::from(holds(&scope.tokens, suspect.token))]
                    .push(suspect)
                    .await?;
            }
            for chute in &mut chutes {
                chute.flush().await?;
            }
            own.settle(due.finish().await?, scope, accounts).await
        };
        first_cause(outcome, settled.await)
    }
}
