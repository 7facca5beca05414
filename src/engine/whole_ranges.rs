//! Between a table's sink and the books, when the source is a table too.
//!
//! A run goes on from finished token ranges and reads the others again. So what became of a range's
//! rows is booked only when its last batch is safe, or a resumed run would count them twice.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use serde_json::Value as Json;
use tokio_util::sync::CancellationToken;

use super::account::Account;
use super::books::Books;
use crate::cluster::write::TableWriter;
use crate::report::{StepReport, Tally};
use crate::row::{Cursor, Ledger, Meter, Reject, RowBatch, lock};

type Fallbacks = BTreeMap<String, u64>;

pub struct WholeRanges {
    books: Arc<Books>,
    writer: Arc<TableWriter>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By the token at which each starts.
    begun: HashMap<i128, Begun>,
    /// Of the ranges that are finished.
    fallbacks: Fallbacks,
    failure: Option<anyhow::Error>,
}

#[derive(Default)]
struct Begun {
    account: Account,
    fallbacks: Fallbacks,
}

impl State {
    fn of(&mut self, cursor: &Cursor) -> &mut Begun {
        self.begun.entry(start(cursor)).or_default()
    }
}

fn start(cursor: &Cursor) -> i128 {
    match cursor {
        Cursor::Tokens(range) | Cursor::Within(range) => range.start,
        Cursor::File(_) => 0,
    }
}

fn add(total: &mut Fallbacks, more: Fallbacks) {
    for (name, rows) in more {
        *total.entry(name).or_default() += rows;
    }
}

impl WholeRanges {
    pub fn new(
        books: &Arc<Books>,
        writer: &Arc<TableWriter>,
        saved: Option<Json>,
    ) -> Result<Arc<Self>> {
        let fallbacks = saved.map(serde_json::from_value).transpose();
        let fallbacks = fallbacks
            .context("the saved progress is damaged")?
            .unwrap_or_default();
        Ok(Arc::new(Self {
            books: Arc::clone(books),
            writer: Arc::clone(writer),
            state: Mutex::new(State {
                fallbacks,
                ..State::default()
            }),
        }))
    }

    /// Books the ranges that were left unfinished, for this run's report alone.
    pub fn finish(&self, report: &mut StepReport) -> Result<()> {
        let mut state = lock(&self.state);
        for (start, begun) in std::mem::take(&mut state.begun) {
            let cursor = Cursor::Within(crate::row::TokenRange { start, end: start });
            begun.account.book(&*self.books, cursor, false)?;
        }
        let tally = |(name, rows): (&String, &u64)| Tally {
            name: name.clone(),
            rows: *rows,
        };
        report.fallbacks = state.fallbacks.iter().map(tally).collect();
        state.failure.take().map_or(Ok(()), Err)
    }
}

impl Ledger for WholeRanges {
    fn meter(&self) -> &Meter {
        self.books.meter()
    }

    fn stop(&self) -> &CancellationToken {
        self.books.stop()
    }

    fn closing(&self) -> &CancellationToken {
        self.books.closing()
    }

    fn sharers(&self) -> usize {
        self.books.sharers()
    }

    fn refused(&self) {
        self.books.refused();
    }

    fn reject(&self, reject: Reject) -> Result<()> {
        lock(&self.state).of(&reject.cursor).account.hold(&reject)
    }

    fn expired(&self, cursor: &Cursor) {
        lock(&self.state).of(cursor).account.filtered += 1;
    }

    fn sending(&self, last: &RowBatch, stamps_end: i64) -> Result<()> {
        self.books.sending(last, stamps_end)
    }

    fn look_at(&self, batch: &RowBatch) {
        self.books.look_at(batch);
        let mut counts = Fallbacks::new();
        self.writer.count_fallbacks(batch, &mut counts);
        add(&mut lock(&self.state).of(&batch.cursor).fallbacks, counts);
    }

    fn committed(&self, batch: &RowBatch, complete: bool) {
        if complete {
            self.look_at(batch);
        }
        let (state, start) = (&mut *lock(&self.state), start(&batch.cursor));
        let mut begun = state.begun.remove(&start).unwrap_or_default();
        begun.account.count(batch);
        if !(complete && matches!(batch.cursor, Cursor::Tokens(_))) {
            state.begun.insert(start, begun);
            return;
        }
        add(&mut state.fallbacks, begun.fallbacks);
        if let Err(error) = begun.account.book(&*self.books, batch.cursor.clone(), true) {
            state.failure.get_or_insert(error);
        }
    }

    fn save(&self, _: Json) -> Result<()> {
        let state = lock(&self.state);
        self.books.save(serde_json::to_value(&state.fallbacks)?)
    }
}
