//! Runs a plan.
//!
//! ```text
//! source -> gate (counts, max_errors) -> sink -> books (rejects, checkpoint) -> journal -> store
//! ```

mod account;
mod books;
mod discard;
pub mod files;
mod gate;
mod journal;
mod keeper;
mod kept_file;
mod kept_rows;
mod pipeline;
mod script;
mod shares;
mod sources;
mod step;
mod tally;
mod verify;
mod whole_ranges;

use std::time::Instant;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use crate::plan::{Action, Plan};
use crate::report::{Console, Report, Status};
use crate::spark::Spark;
use crate::spec::{Run, Verb};
use crate::state::{Record, Stage};
pub use shares::run_task;

/// The exit code of a run that could not be made or finished.
pub const EXIT_FAILED: u8 = 3;

/// A step went through all its rows, but the result is not what was asked for.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct FellShort(String);

#[derive(Debug, thiserror::Error)]
#[error("stopped after too many rejected rows; mend them or the step, or raise `max_errors`")]
struct TooManyErrors;

struct Engine<'a> {
    plan: &'a Plan,
    console: &'a Console,
    interrupt: &'a CancellationToken,
    /// Each step's record as it is stored now.
    records: Vec<Option<Record>>,
    spark: Option<&'a Spark>,
}

/// Fills in `report`, which lists the plan's steps. The exit code of an interrupted run is left to
/// the caller, who knows the signal.
pub async fn run(
    plan: &Plan,
    console: &Console,
    interrupt: &CancellationToken,
    report: &mut Report,
) {
    run_on(None, plan, console, interrupt, report).await
}

/// The same, with `spark` running the steps that can be divided.
pub async fn run_on(
    spark: Option<&Spark>,
    plan: &Plan,
    console: &Console,
    interrupt: &CancellationToken,
    report: &mut Report,
) {
    let mut engine = Engine::new(plan, console, interrupt);
    engine.spark = spark;
    report.status = Status::Done;
    if let Err(error) = engine.run(report).await {
        console.error(&error);
        (report.status, report.exit_code, report.error) =
            (Status::Failed, EXIT_FAILED, Some(format!("{error:#}")));
    }
}

impl<'a> Engine<'a> {
    fn new(plan: &'a Plan, console: &'a Console, interrupt: &'a CancellationToken) -> Self {
        Self {
            plan,
            console,
            interrupt,
            records: plan.steps.iter().map(|step| step.record.clone()).collect(),
            spark: None,
        }
    }

    async fn run(&mut self, report: &mut Report) -> Result<()> {
        for (store, record) in self
            .plan
            .stale
            .iter()
            .filter(|_| !self.plan.choices.dry_run)
        {
            shares::check_idle(store, record).await?;
            store.forget(record).await?;
            shares::discard(store, record).await?;
        }
        // The steps that other shards have yet to finish.
        let (mut failed, mut left) = (None, Vec::new());
        for (index, own) in report.steps.iter_mut().enumerate() {
            if self.plan.steps[index].verdict.action == Action::Omit {
                continue;
            }
            // The tables of one keyspace go on when one of them fails.
            if failed.is_some_and(|failed: usize| {
                !self.plan.steps[failed].is_sibling_of(&self.plan.steps[index])
            }) {
                return Ok(());
            }
            let steps = &self.plan.steps;
            if left
                .last()
                .is_some_and(|it: &usize| !steps[*it].is_sibling_of(&steps[index]))
                && !self.are_finished(&std::mem::take(&mut left)).await?
            {
                return Ok(());
            }
            if self.interrupt.is_cancelled() {
                report.status = Status::Interrupted;
                return Ok(());
            }
            let started = Instant::now();
            let outcome = self.step(index, own).await;
            own.seconds = started.elapsed().as_secs_f64();
            if !own.unfinished_shards.is_empty() {
                left.push(index);
            }
            let Err(error) = outcome else { continue };
            own.status = Status::Failed;
            report.exit_code = report.exit_code.max(match () {
                () if error.is::<FellShort>() => 1,
                () if error.is::<TooManyErrors>() => 2,
                () => EXIT_FAILED,
            });
            if self.was_interrupted(&error) {
                own.status = Status::Interrupted;
            } else {
                own.error = Some(format!("{error:#}"));
            }
            report.status = own.status;
            failed = Some(index);
            // A shard whose share has failed no longer holds the spec.
            let is_unlocked = self.plan.choices.shard.is_some() && !error.is::<FellShort>();
            if is_unlocked || self.plan.steps[index].store.lost.is_cancelled() {
                break;
            }
        }
        match failed.is_none() && self.are_finished(&left).await? {
            true => self.close_run().await,
            false => Ok(()),
        }
    }

    fn was_interrupted(&self, error: &anyhow::Error) -> bool {
        self.interrupt.is_cancelled() && error.is::<crate::row::Stopped>()
    }

    /// From now on, the steps that always run are due again.
    async fn close_run(&mut self) -> Result<()> {
        if self.plan.choices.shard.is_some() {
            self.read_records_again().await?;
        }
        for (step, record) in self.plan.steps.iter().zip(&mut self.records) {
            let is_due = (step.spec().run == Run::Always || Verb::is_check(step.kind()))
                && step.verdict.action != Action::Omit
                && !self.plan.choices.dry_run;
            if let Some(record) = record
                .as_mut()
                .filter(|it| is_due && it.run_open && it.stage == Stage::Done)
            {
                (record.run_open, record.closed_by) = (false, self.plan.choices.run_of_shards());
                step.store.save(record).await?;
            }
        }
        Ok(())
    }
}
