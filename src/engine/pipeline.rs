//! Running a data step: its source, through the gate, into its sink.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt};

use super::books::Books;
use super::discard::Discard;
use super::files::{FileOutput, FileSink};
use super::journal::Journal;
use super::tally::Tallier;
use super::verify::Verifier;
use super::whole_ranges::WholeRanges;
use super::{Engine, TooManyErrors, gate, sources};
use crate::plan::{Action, Files, Pipeline, Source, Step, Target};
use crate::report::StepReport;
use crate::row::{Ledger, Sink, Stopped, lock};
use crate::spec::Verb;
use crate::storage::Destination;

pub async fn run(
    engine: &Engine<'_>,
    step: &Step,
    pipeline: &Pipeline,
    journal: &Arc<Journal>,
    report: &mut StepReport,
) -> Result<()> {
    let dry_run = engine.plan.choices.dry_run;
    report.notes.extend(pipeline.notes.iter().cloned());
    report
        .notes
        .extend(dry_run.then(|| "a dry run: nothing was written".to_owned()));
    if step.record.is_some() && step.verdict.action == Action::Run && !step.verdict.why.is_empty() {
        tracing::info!(
            "{} starts from the beginning: {}",
            step.id(),
            step.verdict.why
        );
    }
    if !dry_run {
        engine
            .interrupt
            .run_until_cancelled(tokio::time::sleep(journal.wait))
            .await
            .ok_or(Stopped)?;
    }
    let (books, from) = (
        Books::open(step, Some(pipeline), journal)?,
        journal.checkpoint(),
    );
    let saved = Some(from.sink).filter(|saved| !saved.is_null());
    let writer = match &pipeline.target {
        Target::Table { writer, .. } => Some(writer),
        _ => None,
    };
    let ranges = writer.filter(|_| matches!(pipeline.source, Source::Table(..)));
    let ranges = ranges
        .map(|it| WholeRanges::new(&books, it, saved.clone()))
        .transpose()?;
    let ledger: Arc<dyn Ledger> = ranges.clone().map_or(books.clone() as _, |it| it as _);
    // A command with a clerk prints its counts itself.
    let has_clerk = step.store.clerk.is_some();
    let (mut in_doubt, mut tallier, mut verifier) = (Default::default(), None, None);
    let sink: Box<dyn Sink> = match (&pipeline.target, &pipeline.source) {
        (Target::Tally(count), Source::Table(reader, _)) => Box::new(Arc::clone(
            tallier.insert(Tallier::new(count, reader, saved, has_clerk)?),
        )),
        (Target::Comparison(comparison), _) => Box::new(Arc::clone(
            verifier.insert(Verifier::new(engine, step, comparison, &books)?),
        )),
        (Target::Files(end), _) if dry_run => Box::new(Discard(Some(end.encoder()?))),
        (Target::Files(end), _) => {
            let (end, resumable) = ((**end).clone(), pipeline.cannot_resume().is_none());
            let share = journal.sharing.as_ref().map(|it| it.index);
            Box::new(FileSink::new(
                FileOutput {
                    end,
                    resumable,
                    share,
                },
                saved,
            )?)
        }
        (
            Target::Table {
                sstables: Some(sstables),
                ..
            },
            _,
        ) if !dry_run => Box::new(Arc::clone(sstables)),
        (Target::Table { writer, .. }, _) if !dry_run => {
            in_doubt = if writer.method.is_repeatable() {
                in_doubt
            } else {
                from.sent
            };
            Box::new(Arc::clone(writer))
        }
        _ => Box::new(Discard(None)),
    };
    let stored = Arc::new(AtomicU64::new(0));
    let mut batches = match &pipeline.source {
        Source::Files(files) => sources::files(files, &books, in_doubt, Arc::clone(&stored)),
        Source::Table(reader, mapper) => {
            let screen = match &pipeline.target {
                Target::Comparison(comparison) => comparison.screen.as_ref(),
                _ => writer,
            };
            sources::table(reader, mapper.as_ref(), screen.cloned(), &books)
        }
    };
    if let Some(sstables) = pipeline.sstables().cloned() {
        batches = batches.map_ok(move |batch| sstables.screen(batch)).boxed();
    }

    let progress = engine.console.progress(
        &step.loaded.spec.name,
        step.spec(),
        Arc::clone(&books.meter),
    );
    if matches!(&pipeline.target, Target::Files(end) if end.destination == Destination::Stdout) {
        progress.yield_to_stdout();
    }
    let drained = sink.drain(gate::gate(batches, Arc::clone(&books)), ledger);
    let mut outcome = tokio::select! {
        outcome = books.watch(drained, engine.interrupt, &step.store.lost) => outcome,
        () = estimate(&pipeline.source, &stored, &books) => unreachable!("it never ends"),
    };
    drop(progress);
    if let Some(ranges) = ranges {
        outcome = crate::row::first_cause(outcome, ranges.finish(report));
    }
    if books.too_many_errors.load(Relaxed)
        && outcome
            .as_ref()
            .err()
            .is_none_or(|error| error.is::<Stopped>())
    {
        outcome = Err(TooManyErrors.into());
    }

    report.take_counts(&books.meter);
    verifier.inspect(|it| it.report(report));
    let accounted = report.written + report.filtered + report.rejected + report.unknown;
    // Rows that were read ahead of a stop, and not sent, will be read again.
    let read = std::mem::replace(&mut report.read, accounted);
    let finished = lock(&books.accounts).keeper.finish(report);
    journal.note_aside(lock(&books.accounts).keeper.kept());
    outcome.and(finished)?;
    ensure!(
        read == accounted,
        "{read} rows were read, but {accounted} are accounted for; please report this fault"
    );
    books.note_safe()?;

    if let Some(tallier) = tallier {
        tallier.report(report);
        let takes_stdout =
            |it: &Step| matches!(it.spec().verb, Verb::Unload(_)) && !it.keeps_history();
        if !has_clerk && !engine.plan.steps.iter().any(takes_stdout) && journal.sharing.is_none() {
            engine.console.print_result(&format!("{read}\n"))?;
        }
    }
    Ok(())
}

/// Reading runs far ahead of writing, so a load's progress is the settled share of what is read.
async fn estimate(source: &Source, stored: &AtomicU64, books: &Books) {
    let meter = &books.meter;
    let size = |files: &Files| {
        let own = (0..files.inputs.len()).filter(|it| books.journal.owns(*it));
        own.map(|it| files.inputs[it].size()).sum::<Option<u64>>()
    };
    loop {
        tokio::time::sleep(Duration::from_millis(200)).await;
        if let Source::Files(files) = source
            && let Some(size) = size(files)
        {
            let settled: u64 = [
                &meter.written,
                &meter.filtered,
                &meter.rejected,
                &meter.unknown,
            ]
            .map(|it| it.load(Relaxed))
            .iter()
            .sum();
            let share = settled as f64 / meter.read.load(Relaxed).max(1) as f64;
            meter.done.store(
                (stored.load(Relaxed).min(size) as f64 * share) as u64,
                Relaxed,
            );
            meter.total.store(size, Relaxed);
        }
    }
}
