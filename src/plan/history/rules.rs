//! The verdict on a step that has a record, when no flag and no earlier step has decided it.

use std::collections::HashSet;

use anyhow::Result;

use super::{Action, Verdict, change};
use crate::cluster::RequestLimits;
use crate::plan::{Step, script};
use crate::spec::{Run, TableName, Verb};
use crate::state::{Effect, Record, Stage, Touch};

pub struct Case<'a> {
    pub step: &'a Step,
    pub record: &'a Record,
    pub earlier: &'a [Step],
    pub later: &'a [Step],
    pub records: &'a [&'a Record],
    /// Whether this run may finish an earlier one.
    pub resuming: bool,
    pub retrying: bool,
}

impl Case<'_> {
    pub async fn verdict(&self) -> Result<Verdict> {
        let Self { step, record, .. } = self;
        if Verb::is_check(&record.kind) && record.reached_end() {
            return Ok(Verdict::default());
        }
        if let Some(why) = self.undone() {
            let stayed = record.site.tables().find(|it| self.has_stayed(it));
            return Ok(
                match stayed.filter(|_| record.kind == "load" && !record.repeatable) {
                    Some(table) => Action::Refuse.because(format!(
                        "{why}, but its writes to {} are not safe to repeat; {}",
                        table.name(),
                        self.rerun()
                    )),
                    None => Action::Run.because(why),
                },
            );
        }
        if self.retrying && !(record.stage == Stage::Done && record.progress.counts.rejected == 0) {
            return Ok(
                match (
                    &step.spec().verb,
                    record.reached_end(),
                    record.progress.counts.rejected,
                ) {
                    (Verb::Load(_), true, 1..) => {
                        (self.emptied().await).unwrap_or(Action::RetryRejects.because(""))
                    }
                    (Verb::Load(_), true, _) => {
                        Action::Refuse.because("it has no rejects to retry")
                    }
                    (Verb::Load(_), ..) => Action::Refuse
                        .because("it has not run to its end; finish it before --retry-rejects"),
                    _ => Action::Refuse.because(format!(
                        "only a load can retry its rejects; {}",
                        self.rerun()
                    )),
                },
            );
        }
        let (changes, unchecked) = self.changes().await?;
        if !changes.is_empty() {
            return Ok(Verdict {
                changed: true,
                ..self.after_change(&changes)
            });
        }
        let is_due = step.spec().run == Run::Always && !(self.resuming && record.run_open);
        if (record.stage == Stage::Done && is_due)
            || (unchecked.is_some() && step.spec().run != Run::Once)
        {
            return Ok(Action::Run.because(""));
        }
        if let Some(refusal) = self.emptied().await {
            return Ok(refusal);
        }
        Ok(match record.stage {
            Stage::Done if is_due || step.spec().run != Run::Always => {
                Action::Skip.because(unchecked.unwrap_or_default())
            }
            Stage::Done => Action::Skip.because("it finished in the run that this one finishes"),
            Stage::Ended => Action::Settle.because("it has set records aside"),
            _ => self.unfinished()?,
        })
    }

    fn rerun(&self) -> String {
        format!(
            "to run it again from its start, add --rerun {}",
            self.step.id()
        )
    }

    /// The steps that ran after it and did something of the `kind` to `target`.
    fn since(
        &self,
        kind: impl Fn(Effect) -> bool,
        target: &Touch,
    ) -> impl Iterator<Item = &Record> {
        let is_since = |it: &&Record| {
            it.ran_at > self.record.ran_at && it.site.shares_cluster(&self.record.site)
        };
        self.records
            .iter()
            .copied()
            .filter(is_since)
            .filter(move |it| it.site.does(&kind, target))
    }

    fn comes_earlier(&self, record: &Record) -> bool {
        self.earlier.iter().any(|step| {
            step.record
                .as_ref()
                .is_some_and(|own| own.key == record.key)
        })
    }

    /// Whether what it touched is gone or made anew, other than by a later step.
    fn is_replaced(&self, then: &Touch) -> bool {
        let now = self.step.site.touches.iter().find(|now| now.is_on(then));
        let by_later_step = self
            .since(|it| it == Effect::Drop, then)
            .any(|it| !self.comes_earlier(it));
        then.id.is_some()
            && now.is_some_and(|now| now.id != then.id)
            && !(by_later_step && self.record.reached_end())
    }

    /// Whether the rows that it wrote to this table are still there, for all that history knows.
    fn has_stayed(&self, then: &Touch) -> bool {
        let mut emptying = self.since(|it| matches!(it, Effect::Truncate | Effect::Drop), then);
        then.effect == Effect::Write && !self.is_replaced(then) && emptying.next().is_none()
    }

    /// Why its work is no longer there.
    fn undone(&self) -> Option<String> {
        let Self { step, record, .. } = self;
        if !record.reached_end() && change::source_is_replaced(step, record) {
            return Some("its source has been dropped since it began".to_owned());
        }
        let is_missing = |then: &Touch| {
            step.site
                .touches
                .iter()
                .any(|now| now.is_on(then) && now.id.is_none())
        };
        let is_lost = |then: &&Touch| match then.effect {
            Effect::Create => is_missing(then) && self.is_replaced(then),
            Effect::Write => self.is_replaced(then),
            Effect::Read => !record.reached_end() && self.is_replaced(then),
            _ => false,
        };
        // Running it again must not harm anything that has stayed.
        let is_harmless = |then: &Touch| {
            let changes_rows = then.effect == Effect::Write || then.effect.removes_rows();
            !changes_rows || is_missing(then) || self.is_replaced(then)
        };
        let touches = &record.site.touches;
        if let Some(lost) = touches
            .iter()
            .find(is_lost)
            .filter(|_| record.kind != "cql" || touches.iter().all(is_harmless))
        {
            return Some(format!("{} has been dropped since it ran", lost.name()));
        }
        for touch in touches
            .iter()
            .filter(|it| it.effect == Effect::Write && record.kind != "cql")
        {
            let mut emptying =
                self.since(|it| matches!(it, Effect::Truncate | Effect::Drop), touch);
            if let Some(other) = emptying.find(|it| !record.reached_end() || self.comes_earlier(it))
            {
                return Some(format!(
                    "step `{}` has emptied {} since it ran",
                    other.step,
                    touch.name()
                ));
            }
        }
        // Once later steps have run, the table may no longer be what it unloaded.
        let is_last = self
            .later
            .iter()
            .all(|it| it.record.is_none() || Verb::is_check(it.kind()));
        let is_gone = step.output_spot().is_some_and(|it| it.is_gone());
        (is_gone && (is_last || !record.reached_end())).then(|| "its output is gone".to_owned())
    }

    /// What has changed, and why the input could not be compared if it could not.
    async fn changes(&self) -> Result<(Vec<String>, Option<String>)> {
        let Self { step, record, .. } = self;
        let mut changes = change::settings(&record.meaning, &step.meaning(&record.key)?);
        if let Verb::Cql(cql) = &step.spec().verb
            && record.kind == "cql"
            && !record.reached_end()
        {
            // A write in doubt is known by its place, so another must not take that.
            let (done, statements) = (record.progress.statements, script::statements(cql)?);
            let is_pinned = record.progress.in_doubt
                && !record.repeatable
                && statements.iter().skip(done).any(|it| !it.is_repeatable());
            let fixed = (0..done + usize::from(is_pinned)).map(Step::statement_key);
            let fixed: HashSet<_> = fixed.collect();
            changes.retain(|key| fixed.contains(key));
        }
        changes.extend(change::source(step, record)?);
        Ok(match step.changed_input(record).await {
            Ok(change) => (changes.into_iter().chain(change).collect(), None),
            Err(error) if record.reached_end() => (
                changes,
                Some(format!("its input was not compared: {error:#}")),
            ),
            Err(error) => return Err(error.context(format!("step `{}` cannot resume", step.id()))),
        })
    }

    fn after_change(&self, changes: &[String]) -> Verdict {
        let Self { step, record, .. } = self;
        let more = changes
            .len()
            .checked_sub(6)
            .map_or(String::new(), |more| format!(" and {} more", more + 1));
        let what = changes[..changes.len().min(5)].join(", ") + &more;
        let has_sent = record.progress.sent > Default::default()
            || record.round.is_some()
            || record.kind == "cql"
            || (record.kind == "copy" && record.progress.stamps_end > 0);
        // After a failure or rejects, a change is the mending that was asked for.
        let is_mended = matches!(record.stage, Stage::Failed | Stage::Ended)
            && record.repeatable
            && record.kind != "cql";
        let is_due =
            step.spec().run != Run::Once && (record.stage == Stage::Done || record.repeatable);
        if is_due || is_mended || !(has_sent || record.stage == Stage::Done) {
            return Action::Run.because(format!("changed since it ran: {what}"));
        }
        let state = if record.stage == Stage::Done {
            "has finished"
        } else {
            "has been applied in part"
        };
        Action::Refuse.because(format!(
            "it {state}, and this has changed since: {what}; undo the change, or {}",
            self.rerun()
        ))
    }

    /// A refusal, if the table that it loaded is empty although nothing was meant to empty it.
    async fn emptied(&self) -> Option<Verdict> {
        let Self { step, record, .. } = self;
        let touch = record
            .site
            .tables()
            .next()
            .filter(|_| record.leaves_rows && record.progress.counts.written() > 0)?;
        if self.since(Effect::removes_rows, touch).next().is_some() {
            return None;
        }
        let table = TableName {
            keyspace: touch.keyspace.clone(),
            table: touch.table.clone()?,
        };
        let limits = RequestLimits::new(&step.spec().verb.limits().executor);
        let is_empty = step.connection.is_surely_empty(&table, &limits).await;
        let (written, rerun) = (record.progress.counts.written(), self.rerun());
        is_empty.then(|| {
            Action::Refuse.because(format!(
                "it wrote {written} rows, but {table} is empty now; {rerun}"
            ))
        })
    }

    fn unfinished(&self) -> Result<Verdict> {
        let Self { step, record, .. } = self;
        let progress = &record.progress;
        if let Verb::Cql(cql) = &step.spec().verb {
            let statements = script::statements(cql)?;
            let doubtful = statements
                .get(progress.statements)
                .filter(|it| progress.in_doubt && !it.is_repeatable());
            let place = Step::statement_key(progress.statements);
            return Ok(match doubtful {
                Some(_) => Action::Resume.because(format!(
                    "{place} may have been applied, and is not safe to repeat"
                )),
                None => Action::Resume.because(format!("from {place}")),
            });
        }
        if let Some(round) = &record.round {
            return Ok(Action::Resume.because(format!("it is divided into {} shards", round.count)));
        }
        let kept = step.store.folder.path.join(&progress.kept.folder);
        let is_whole = |(name, length): (&String, &u64)| {
            kept.join(name)
                .metadata()
                .is_ok_and(|it| it.len() >= *length)
        };
        if record.stash.is_none() && !progress.kept.lengths.iter().all(is_whole) {
            let why = format!(
                "the records that it has set aside are no longer in {}",
                kept.display()
            );
            return Ok(match record.repeatable {
                true => Action::Run.because(why),
                false => {
                    Action::Refuse.because(format!("{why}; restore them, or {}", self.rerun()))
                }
            });
        }
        let has_begun = progress.counts.read > 0
            || !progress.sink.is_null()
            || progress.sent > Default::default();
        Ok(match has_begun {
            true => Action::Resume.because(format!(
                "it goes on from a checkpoint after {} rows",
                progress.counts.read
            )),
            false => Action::Run.because("its last run saved no progress"),
        })
    }
}
