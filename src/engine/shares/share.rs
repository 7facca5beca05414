//! Running one share, under a lock and with a record of its own.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, bail, ensure};
use tokio_util::sync::CancellationToken;

use super::{POLL, catch_up, kept_lengths};
use crate::engine::journal::Journal;
use crate::engine::{Engine, TooManyErrors, pipeline, step};
use crate::plan::{Action, Pipeline, Plan, Shard, Step, Verdict, Work};
use crate::report::{Console, StepReport};
use crate::row::{Meter, Stopped, now_micros, on_worker};
use crate::state::{Checkpoint, Counts, Patience, Record, Round, Share, Stage};

/// What a pipeline must know when it runs only a share.
pub struct Sharing {
    pub index: usize,
    /// For each input, the share that reads it.
    owners: Vec<usize>,
    /// The width of the tokens that are not its own.
    pub foreign_width: u128,
    pub sharers: AtomicUsize,
}

impl Sharing {
    pub fn owns(&self, input: usize) -> bool {
        self.owners.get(input) == Some(&self.index)
    }
}

/// Runs a share of the one step that the plan selects, for a runner that holds the spec's lock.
/// Answers `false` if it stopped at `max_errors`, where another try would do the same.
pub async fn run_task(
    plan: &Plan,
    console: &Console,
    interrupt: &CancellationToken,
    index: usize,
) -> Result<bool> {
    let step = plan
        .steps
        .iter()
        .find(|it| it.verdict.action != Action::Omit);
    let step = step.context("the spec lacks the step")?;
    let whole = step.record.as_ref().filter(|it| it.round.is_some()).context(
        "this machine cannot see the step's progress; set `state.keyspace`, or a `state.dir` that all machines share",
    )?;
    let engine = Engine::new(plan, console, interrupt);
    match engine
        .share(
            step,
            whole,
            index,
            Patience::ForAnyone,
            &mut StepReport::default(),
        )
        .await
    {
        Err(error) if error.is::<TooManyErrors>() => Ok(false),
        ran => ran.map(|()| true),
    }
}

impl Engine<'_> {
    pub(super) async fn share(
        &self,
        step: &Step,
        whole: &Record,
        index: usize,
        patience: Patience,
        report: &mut StepReport,
    ) -> Result<()> {
        let round = whole.round.as_ref().context("it is not divided")?;
        let resume = Verdict {
            action: Action::Resume,
            ..Verdict::default()
        };
        let mut own = step.with(None, resume);
        own.store = step.store.for_share()?;
        let (store, name) = (Arc::clone(&own.store), round.share_name(index));
        let run = async {
            let locked = self
                .interrupt
                .run_until_cancelled(store.lock(&[&*name].into(), patience))
                .await;
            locked.ok_or(Stopped)??;
            // In this order, since a merge removes the share's record after it has ended the round.
            own.record = store.records_of(&name).await?.pop();
            let now = catch_up::stored(step).await?;
            match (
                now.and_then(|it| it.round).filter(|it| it.id == round.id),
                &own.record,
            ) {
                (None, _) => Ok(()),
                (_, Some(record)) if record.reached_end() => {
                    step::show(&own, &record.progress, report);
                    report.resumed = report.read;
                    Ok(())
                }
                (Some(round), _) => self.run_share(own, whole, &round, index, report).await,
            }
        };
        let ran = run.await;
        store.release().await;
        ran
    }

    async fn run_share(
        &self,
        mut step: Step,
        whole: &Record,
        round: &Round,
        index: usize,
        report: &mut StepReport,
    ) -> Result<()> {
        let (shard, is_new) = (
            Shard {
                index,
                count: round.count,
            },
            step.record.is_none(),
        );
        let mut record = step
            .record
            .take()
            .unwrap_or_else(|| first_record(whole, round, index));
        step.record = Some(record.clone());
        let work = self
            .interrupt
            .run_until_cancelled(step.prepare(&self.plan.choices))
            .await;
        let Work::Pipeline(pipeline) = work.ok_or(Stopped)?? else {
            bail!("only a step that moves rows has shares");
        };
        pipeline.check_division(round)?;
        let foreign = pipeline.foreign_tokens(&whole.progress, shard);
        let sharing = Sharing {
            index,
            owners: pipeline.owners(&whole.progress, round.count),
            foreign_width: foreign.width(),
            sharers: round.sharers.into(),
        };
        if is_new {
            let known = (0..record.progress.inputs.count())
                .take_while(|it| sharing.owns(*it))
                .count();
            record.progress.inputs.truncate(known);
            record.progress.tokens = foreign;
        }
        bring_files(&step, &mut record, round, index).await?;
        let journal = Arc::new(Journal::of_share(&step, &pipeline, record, sharing).await?);
        let ran = self
            .run_watched(&step, &pipeline, &journal, round, report)
            .await;

        let mut record = journal.record();
        record.stage = match &ran {
            Ok(()) => Stage::Done,
            Err(error) if self.was_interrupted(error) => Stage::Interrupted,
            Err(_) => Stage::Failed,
        };
        record.ran_at = now_micros();
        let share = record.share.get_or_insert_default();
        share.counts = crate::engine::step::counts(report);
        share.fraction = if ran.is_ok() { 1.0 } else { share.fraction };
        share.notes.clone_from(&report.notes);
        share.too_many_errors = ran.as_ref().is_err_and(|it| it.is::<TooManyErrors>());
        let saved = journal.replace(record).await;
        ensure!(
            !step.store.lost.is_cancelled(),
            "the lease on shard {shard} was lost, so another runner may have taken over"
        );
        ran.and(saved)
    }

    /// Meanwhile tells how far it is, and learns how many others share the rate limits.
    async fn run_watched(
        &self,
        step: &Step,
        pipeline: &Pipeline,
        journal: &Arc<Journal>,
        round: &Round,
        report: &mut StepReport,
    ) -> Result<()> {
        let is_over = CancellationToken::new();
        let tell = async {
            while is_over
                .run_until_cancelled(tokio::time::sleep(2 * POLL))
                .await
                .is_some()
            {
                let own = Arc::clone(journal);
                // What fails here fails the next checkpoint too.
                on_worker(move || own.tell()).await.ok();
                let now = catch_up::stored(step)
                    .await
                    .ok()
                    .flatten()
                    .and_then(|it| it.round);
                if let (Some(now), Some(sharing)) =
                    (now.filter(|it| it.id == round.id), &journal.sharing)
                {
                    sharing.sharers.store(now.sharers, Relaxed);
                }
            }
        };
        let run = async {
            let _over = is_over.drop_guard_ref();
            pipeline::run(self, step, pipeline, journal, report).await
        };
        tokio::join!(run, tell).0
    }
}

/// The first share carries on from what the step had done before it was divided.
fn first_record(whole: &Record, round: &Round, index: usize) -> Record {
    let mut record = Record {
        spec: round.share_name(index),
        round: None,
        share: Some(Share::default()),
        stage: if index == 0 && whole.progress.stamps_end > 0 {
            Stage::Running
        } else {
            Stage::Interrupted
        },
        ..whole.clone()
    };
    if index > 0 {
        record.progress = Checkpoint {
            began_at: whole.progress.began_at,
            stamps_end: whole.progress.stamps_end,
            sink: round.sink.clone(),
            ..Checkpoint::default()
        };
        record.stash.iter_mut().for_each(|it| it.files.clear());
    }
    record
}

/// Each attempt gets a folder of its own, with what the checkpoint says has been set aside.
async fn bring_files(step: &Step, record: &mut Record, round: &Round, index: usize) -> Result<()> {
    let lengths = kept_lengths(&step.store, record);
    let folder = format!("{}/{index}-{:04x}", round.folder(), fastrand::u16(..));
    step.store.fetch(record, &lengths, &folder).await?;
    record.stash.iter_mut().for_each(|it| it.cut_back(&lengths));
    record.progress.kept.folder = folder;
    record.share = Some(Share::default());
    Ok(())
}

impl Share {
    pub(in crate::engine) fn take_counts(&mut self, meter: &Meter) {
        let [written, filtered, rejected, unknown, done, total] = [
            &meter.written,
            &meter.filtered,
            &meter.rejected,
            &meter.unknown,
            &meter.done,
            &meter.total,
        ]
        .map(|it| it.load(Relaxed));
        self.counts = Counts {
            read: written + filtered + rejected + unknown,
            filtered,
            rejected,
            unknown,
        };
        (self.retries, self.fraction) = (
            meter.retries.load(Relaxed),
            done as f64 / total.max(1) as f64,
        );
    }
}
