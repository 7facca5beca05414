//! One step, from its verdict to its place in the history.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use super::journal::Journal;
use super::shares::Outcome;
use super::{Engine, FellShort, pipeline, script};
use crate::plan::{Action, Step, Work, site_of};
use crate::report::{Status, StepReport};
use crate::row::Stopped;
use crate::spec::{Allowance, Verb};
use crate::state::{Checkpoint, Counts, Record, Stage};

const MENDED: &str =
    "\na record that was mended for --retry-rejects is still bad in the source; mend it there too";

impl Engine<'_> {
    pub(super) async fn step(&mut self, index: usize, report: &mut StepReport) -> Result<()> {
        let (plan, renewed) = (self.plan, self.catch_up(index).await?);
        let (step, dry_run) = (
            renewed.as_ref().unwrap_or(&plan.steps[index]),
            plan.choices.dry_run,
        );
        report.notes.extend(
            Some(step.verdict.why.clone())
                .filter(|why| !why.is_empty() && step.verdict.action != Action::Settle),
        );
        if let Some(record) = step.record.as_ref().filter(|_| step.verdict.if_changed)
            && step.changed_input(record).await?.is_none()
        {
            return skip(report, "its input is the same as before".to_owned());
        }
        match (step.verdict.action, &mut self.records[index]) {
            (Action::Skip, Some(record)) if Verb::is_check(step.kind()) => {
                let record = record.clone();
                self.adopt(index, &record, report)
            }
            (Action::Skip, Some(record)) => {
                report.status = Status::Skipped;
                // Nodes are replaced over the years, and the cluster must still be recognised.
                if !dry_run && record.site.nodes != step.site.nodes {
                    record.site.nodes.clone_from(&step.site.nodes);
                    step.store.save(record).await?;
                }
                Ok(())
            }
            (Action::Settle, Some(record)) => {
                show(step, &record.progress, report);
                report.resumed = report.read;
                accept(step, &record.progress, true)?;
                record.stage = Stage::Done;
                report.status = Status::Done;
                if dry_run {
                    Ok(())
                } else {
                    step.store.save(record).await
                }
            }
            _ => self.work(index, step, report).await,
        }
    }

    /// Takes the outcome of a step that another shard has ended.
    fn adopt(&self, index: usize, record: &Record, report: &mut StepReport) -> Result<()> {
        let step = &self.plan.steps[index];
        report.status = Status::Done;
        report.differences =
            (step.kind() == "verify").then(|| super::verify::found(&record.progress.sink));
        if record.stage != Stage::Done {
            accept(step, &record.progress, true)?;
        }
        (record.shortfall.clone()).map_or(Ok(()), |why| Err(FellShort(why).into()))
    }

    /// After this shard's share of a step that it does not end itself.
    fn leave(&mut self, index: usize, record: Record, report: &mut StepReport) -> Result<()> {
        let step = &self.plan.steps[index];
        let outcome = if record.reached_end() {
            self.adopt(index, &record, report)
        } else if report.unfinished_shards.is_empty() {
            Err(anyhow!(
                "another runner has taken the step over, and not ended it; run this again"
            ))
        } else {
            report.status = Status::Done;
            report
                .notes
                .push(crate::report::unfinished(&report.unfinished_shards));
            let counts = counts(report);
            accept(
                step,
                &Checkpoint {
                    counts,
                    ..Checkpoint::default()
                },
                false,
            )
        };
        self.records[index] = Some(record);
        outcome
    }

    async fn work(&mut self, index: usize, step: &Step, report: &mut StepReport) -> Result<()> {
        let choices = &self.plan.choices;
        let prepared;
        let work = match step.ready_work() {
            _ if choices.dry_run && step.kind() == "cql" => {
                return skip(report, "a dry run runs no CQL".to_owned());
            }
            Some(work) => work,
            None if choices.dry_run && step.preview.is_some() => {
                return skip(report, "a dry run does not create its table".to_owned());
            }
            _ => {
                let prepare = async {
                    if !choices.dry_run {
                        step.create_table().await?;
                    }
                    step.prepare(choices).await
                };
                let work = self
                    .interrupt
                    .run_until_cancelled(prepare)
                    .await
                    .ok_or(Stopped)?;
                prepared = match (work, &step.waits_for) {
                    (Err(error), Some(other)) if choices.dry_run => {
                        return skip(
                            report,
                            format!(
                                "it needs step `{other}`, which a dry run does not carry out: {error:#}"
                            ),
                        );
                    }
                    (Err(error), _) => {
                        self.console
                            .error(&crate::spec::Mistakes(vec![step.mistake(&error)]).into());
                        return Err(error);
                    }
                    (Ok(work), _) => work,
                };
                &prepared
            }
        };
        if !choices.dry_run {
            // Where it is divided, the rows in the table are those of its shards.
            if step.verdict.action != Action::Resume
                || step.record.as_ref().is_none_or(|it| it.round.is_none())
            {
                step.check_lists(work).await?;
            }
            // Saved first, so that no crash can leave their work undone and their records whole.
            for &later in &step.resets {
                if let Some(record) = &mut self.records[later] {
                    record.reset = true;
                    self.plan.steps[later].store.save(record).await?;
                }
            }
        }
        tracing::debug!("step {} starts", step.id());
        let journal = Arc::new(
            Journal::open(step, work, self.records[index].clone(), choices.dry_run).await?,
        );
        let mut own_share = None;
        let ran = match work {
            Work::Script(statements) => script::run(self, step, statements, &journal, report).await,
            Work::Pipeline(pipeline) => match self.shares(step, pipeline, &journal, report).await {
                Ok(Outcome::Share(record)) => return self.leave(index, *record, report),
                Ok(Outcome::Undivided) => {
                    pipeline::run(self, step, pipeline, &journal, report).await
                }
                Ok(Outcome::Merged { resumed, own }) => {
                    own_share = own;
                    let ran = pipeline::run(self, step, pipeline, &journal, report).await;
                    report.resumed = resumed;
                    ran
                }
                // The step's record is not this shard's to change.
                Err(error) if choices.shard.is_some() => return Err(error),
                Err(error) => Err(error),
            },
        };
        let ran = match ran {
            Err(error) if error.is::<Stopped>() && step.store.lost.is_cancelled() => {
                bail!("the lease on the state was lost, so another runner may have taken over")
            }
            Ok(()) if !choices.dry_run => step.create_indexes().await,
            ran => ran,
        };

        let mut record = journal.record();
        let outcome = self.conclude(step, &mut record, ran, report);
        if let Work::Script(statements) = work {
            let reached =
                &statements[..record.progress.statements + usize::from(record.progress.in_doubt)];
            let touches = crate::plan::touches_of_script(reached);
            let site = self
                .interrupt
                .run_until_cancelled(site_of(&step.connection, touches))
                .await;
            record.site = site
                .and_then(Result::ok)
                .filter(|_| !reached.is_empty())
                .unwrap_or(record.site);
        }
        report.status = Status::Done;
        let outcome = outcome.and_then(|()| {
            let expected = self.expectation(index, report);
            expected.inspect_err(|why| record.shortfall = Some(why.to_string()))
        });
        record.run_open |=
            choices.shard.is_some() && Verb::is_check(step.kind()) && outcome.is_ok();
        let mut saved = Ok(());
        if record.reached_end() && record.retry.is_none() {
            saved = step
                .store
                .stash_folder(&mut record, choices.shard.is_some())
                .await;
        }
        let saved = saved.and(journal.replace(record).await);
        self.records[index] = step.keeps_history().then(|| journal.record());
        if let Some(own) = own_share {
            report.notes.push(format!(
                "every shard has finished, with {} rows in all",
                report.read
            ));
            (report.read, report.written, report.filtered) = (own.read, own.written, own.filtered);
            (report.rejected, report.unknown, report.resumed) =
                (own.rejected, own.unknown, own.resumed);
        }
        match outcome {
            Err(error) if error.is::<FellShort>() => saved.and(Err(error)),
            outcome => outcome.and(saved),
        }
    }

    fn conclude(
        &self,
        step: &Step,
        record: &mut Record,
        ran: Result<()>,
        report: &mut StepReport,
    ) -> Result<()> {
        let is_retry = record.retry.is_some();
        if let Err(error) = &ran {
            let stage = if self.was_interrupted(error) {
                Stage::Interrupted
            } else {
                Stage::Failed
            };
            record.stage = if is_retry { Stage::Ended } else { stage };
            return ran;
        }
        if let Some(retry) = record.retry.take() {
            let counts = &mut record.progress.counts;
            if counts.unknown > 0 {
                report.notes.push(format!(
                    "the records of unknown outcome from before stay in {}",
                    record.progress.kept.folder
                ));
            }
            counts.filtered += retry.counts.filtered;
            (counts.rejected, counts.unknown) =
                (retry.counts.rejected, counts.unknown + retry.counts.unknown);
            // A sensitive step's rejects are mended in its source.
            if retry.inputs.count() > 0
                && matches!(&step.spec().verb, Verb::Load(load) if !load.transform.sensitive.is_empty())
            {
                record.progress.inputs = retry.inputs;
            }
            record.progress.kept = retry.kept;
            record.stash.iter_mut().for_each(|it| it.files.clear());
        }
        let accepted = accept(
            step,
            &record.progress,
            step.keeps_history() && !self.plan.choices.dry_run,
        );
        record.stage = if accepted.is_ok() {
            Stage::Done
        } else {
            Stage::Ended
        };
        accepted
    }

    fn expectation(&self, index: usize, report: &mut StepReport) -> Result<()> {
        let step = &self.plan.steps[index];
        let shortfall = match (&step.spec().verb, report.differences) {
            (Verb::Count(count), _) => (count.expect.filter(|expected| *expected != report.read))
                .map(|expected| format!("expected {expected} rows, but counted {}", report.read)),
            (Verb::Verify(verify), Some(found)) => {
                let mended = match verify.compares {
                    Verb::Load(_) if report.rejected > 0 => MENDED,
                    _ => "",
                };
                super::verify::shortfall(verify, found).map(|why| why + mended)
            }
            _ => None,
        };
        let mut earlier = self.plan.steps[..index].iter();
        let is_due = |it: &Step| it.verdict.action.works() && !Verb::is_check(it.kind());
        match shortfall {
            Some(why) if self.plan.choices.dry_run && earlier.any(is_due) => {
                let why = format!("that may change once the steps before it have run: {why}");
                report.notes.push(why);
                Ok(())
            }
            Some(why) => Err(FellShort(why).into()),
            None => Ok(()),
        }
    }
}

pub(super) fn counts(report: &StepReport) -> Counts {
    Counts {
        read: report.read,
        filtered: report.filtered,
        rejected: report.rejected,
        unknown: report.unknown,
    }
}

fn skip(report: &mut StepReport, why: String) -> Result<()> {
    report.status = Status::Skipped;
    report.notes.push(why);
    Ok(())
}

/// Reports what an earlier run counted and set aside.
pub(super) fn show(step: &Step, progress: &Checkpoint, report: &mut StepReport) {
    let counts = progress.counts;
    (report.read, report.written, report.filtered) =
        (counts.read, counts.written(), counts.filtered);
    (report.rejected, report.unknown) = (counts.rejected, counts.unknown);
    super::keeper::list_files(&step.store.folder, &progress.kept, report);
}

/// Whether the records that were set aside let the step count as finished.
fn accept(step: &Step, progress: &Checkpoint, has_history: bool) -> Result<()> {
    let (id, counts) = (step.id(), progress.counts);
    let rows = |count: u64| {
        if count == 1 {
            "1 row".to_owned()
        } else {
            format!("{count} rows")
        }
    };
    let mut faults = Vec::new();
    if !step
        .spec()
        .verb
        .limits()
        .allow_rejects
        .unwrap_or(Allowance::Rows(0))
        .covers(counts.rejected, counts.read)
    {
        let mend = match has_history && step.kind() == "load" {
            true => format!("mend them or the step, and add --retry-rejects {id}"),
            false => "mend them or the step".to_owned(),
        };
        faults.push(format!(
            "{} rejected; {mend}, or accept them with `allow_rejects`",
            rows(counts.rejected)
        ));
    }
    if counts.unknown > 0 && !(step.verdict.accepts_unknown && step.verdict.action != Action::Run) {
        let then = if has_history {
            format!(", then add --accept-unknown {id}")
        } else {
            String::new()
        };
        faults.push(format!(
            "{} may or may not have been written; check them against the table{then}",
            rows(counts.unknown)
        ));
    }
    if faults.is_empty() {
        Ok(())
    } else {
        Err(FellShort(faults.join("\n")).into())
    }
}
