//! Running a `cql` step, statement by statement.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;

use super::books::Books;
use super::journal::Journal;
use super::{Engine, FellShort};
use crate::cluster::{Before, RequestLimits, ScriptJournal};
use crate::cql::Statement;
use crate::plan::{Action, Step};
use crate::report::StepReport;
use crate::row::lock;

const SAVE_EVERY: Duration = Duration::from_secs(1);

struct Script<'a> {
    statements: &'a [Statement],
    journal: &'a Journal,
    books: &'a Books,
    first: usize,
    /// The statements that an earlier run has, or may have, carried out as they are now.
    perhaps: HashSet<usize>,
    saved: Mutex<Instant>,
}

pub async fn run(
    engine: &Engine<'_>,
    step: &Step,
    statements: &[Statement],
    journal: &Arc<Journal>,
    report: &mut StepReport,
) -> Result<()> {
    let progress = journal.checkpoint();
    let mut first = progress.statements;
    if let Some(doubtful) = statements
        .get(first)
        .filter(|it| progress.in_doubt && !it.is_repeatable())
    {
        if !step.verdict.accepts_unknown {
            (report.read, report.unknown) = (1, 1);
            let (id, shown) = (step.id(), doubtful.abridged());
            let way =
                format!("check it, apply it yourself if need be, then add --accept-unknown {id}");
            return Err(FellShort(format!("the outcome of `{shown}` is unknown; {way}")).into());
        }
        first += 1;
    }
    let mut perhaps = HashSet::new();
    if let Some(earlier) = &step.record {
        let meaning = journal.record().meaning;
        let sent = 0..earlier.progress.statements + usize::from(earlier.progress.in_doubt);
        let before: HashSet<_> = sent
            .filter_map(|at| earlier.meaning.get(&Step::statement_key(at)))
            .collect();
        let is_known = |at: &usize| before.contains(&meaning[&Step::statement_key(*at)]);
        let is_resumed =
            |at: &usize| step.verdict.action != Action::Resume || *at == first && progress.in_doubt;
        perhaps.extend((0..statements.len()).filter(is_known).filter(is_resumed));
    }

    let books = Books::open(step, None, journal)?;
    books.meter.total.store(statements.len() as u64, Relaxed);
    let _progress = engine.console.progress(
        &step.loaded.spec.name,
        step.spec(),
        Arc::clone(&books.meter),
    );
    let script = Script {
        statements,
        journal,
        books: &books,
        first,
        perhaps,
        saved: Mutex::new(Instant::now()),
    };
    let limits = RequestLimits::new(&step.spec().verb.limits().executor);
    let ran = step
        .connection
        .run_script(statements, &limits, &script, books.clone());
    let ran = books.watch(ran, engine.interrupt, &step.store.lost).await;
    report.retries = books.meter.retries.load(Relaxed);
    ran
}

impl ScriptJournal for Script<'_> {
    fn before(&self, index: usize) -> Before {
        match () {
            () if index < self.first => Before::Done,
            () if self.perhaps.contains(&index) && self.statements[index].changes_schema() => {
                Before::Perhaps
            }
            () => Before::Nothing,
        }
    }

    fn reached(&self, next: usize, perhaps: bool) -> BoxFuture<'_, Result<()>> {
        self.books.meter.done.store(next as u64, Relaxed);
        self.journal
            .note(|progress| (progress.statements, progress.in_doubt) = (next, perhaps));
        // A run of plain writes can be repeated from any place in it, so it needs few saves.
        let is_plain = |it: &Statement| {
            it.is_repeatable() && it.is_any(0, &["insert", "update", "delete", "select"])
        };
        let around = &self.statements[next.saturating_sub(1)..self.statements.len().min(next + 1)];
        let mut saved = lock(&self.saved);
        if perhaps && around.iter().all(is_plain) && saved.elapsed() < SAVE_EVERY {
            return std::future::ready(Ok(())).boxed();
        }
        *saved = Instant::now();
        self.journal.flush().boxed()
    }
}
