//! What history says of each step, and who is running it now.

use std::fmt;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;

use super::{Action, Planner, Step};
use crate::row::printable;
use crate::state::Stage;

#[derive(Serialize)]
pub struct Status {
    specs: Vec<SpecStatus>,
}

#[derive(Serialize)]
struct SpecStatus {
    name: String,
    /// The runner that has the lock or the lease.
    holder: Option<String>,
    steps: Vec<StepStatus>,
}

#[derive(Serialize)]
struct StepStatus {
    id: String,
    kind: &'static str,
    state: &'static str,
    began: Option<String>,
    written: u64,
    rejected: u64,
    unknown: u64,
    /// What `apply` would do.
    next: Action,
    why: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unfinished_shards: Vec<usize>,
}

pub async fn status(mut planner: Planner) -> Result<Status> {
    planner.judge().await?;
    let mut specs: IndexMap<&str, SpecStatus> = IndexMap::new();
    for step in &planner.steps {
        let name = &step.loaded.spec.name;
        if !specs.contains_key(&**name) {
            let holder = step.store.holder(name).await?;
            specs.insert(
                name,
                SpecStatus {
                    name: name.clone(),
                    holder,
                    steps: Vec::new(),
                },
            );
        }
        let spec = &mut specs[&**name];
        let mut status = StepStatus::of(step, spec.holder.is_some());
        status.add_shards(step).await?;
        spec.steps.push(status);
    }
    Ok(Status {
        specs: specs.into_values().collect(),
    })
}

impl StepStatus {
    async fn add_shards(&mut self, step: &Step) -> Result<()> {
        let Some(round) = step.record.as_ref().and_then(|it| it.round.as_ref()) else {
            return Ok(());
        };
        for index in 0..round.count {
            let name = round.share_name(index);
            let record = step.store.records_of(&name).await?.pop();
            if let Some(counts) = record.as_ref().map(|it| it.progress.counts) {
                // The first has taken over what was done before the division.
                if index == 0 {
                    (self.written, self.rejected, self.unknown) = (0, 0, 0);
                }
                self.written += counts.written();
                self.rejected += counts.rejected;
                self.unknown += counts.unknown;
            }
            if !record.is_some_and(|it| it.reached_end()) {
                self.unfinished_shards.push(index);
            }
            if step.store.holder(&name).await?.is_some() {
                self.state = "running";
            }
        }
        self.why += &format!("; {}", crate::report::unfinished(&self.unfinished_shards));
        Ok(())
    }

    fn of(step: &Step, is_held: bool) -> Self {
        let record = step.record.as_ref();
        let counts = record
            .map(|record| record.progress.counts)
            .unwrap_or_default();
        let state = match record.map(|record| record.stage) {
            None => "pending",
            Some(Stage::Running) if is_held => "running",
            Some(_) if step.verdict.changed => "changed",
            Some(Stage::Done) if step.verdict.action == Action::Refuse => "refused",
            Some(Stage::Done) => "done",
            Some(Stage::Ended) => "rejects",
            Some(Stage::Running | Stage::Interrupted | Stage::Failed) => "partial",
        };
        let began = record.map(|record| UNIX_EPOCH + Duration::from_micros(record.ran_at as u64));
        Self {
            id: step.id().to_owned(),
            kind: step.kind(),
            state,
            began: began.map(|at| humantime::format_rfc3339_seconds(at).to_string()),
            written: counts.written(),
            rejected: counts.rejected,
            unknown: counts.unknown,
            next: step.verdict.action,
            why: step.verdict.why.clone(),
            unfinished_shards: Vec::new(),
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for SpecStatus {
            name,
            holder,
            steps,
        } in &self.specs
        {
            let holder = holder
                .as_ref()
                .map_or("no runner".to_owned(), |holder| format!("held by {holder}"));
            writeln!(f, "{}: {}", printable(name), printable(&holder))?;
            let width = steps
                .iter()
                .map(|step| step.id.chars().count().min(80))
                .max()
                .unwrap_or(0);
            for step in steps {
                let counts = [
                    (step.written, "rows"),
                    (step.rejected, "rejected"),
                    (step.unknown, "unknown"),
                ];
                let counts = counts
                    .into_iter()
                    .filter(|(count, _)| *count > 0)
                    .map(|(count, what)| format!("{count} {what}"));
                let why = Some(step.why.clone()).filter(|why| !why.is_empty());
                let details: Vec<_> = step
                    .began
                    .clone()
                    .into_iter()
                    .chain(counts)
                    .chain(why)
                    .collect();
                let line = format!(
                    "  {:width$}  {:6}  {:7}  {}",
                    step.id,
                    step.kind,
                    step.state,
                    details.join(", ")
                );
                writeln!(f, "{}", printable(line.trim_end()))?;
            }
        }
        Ok(())
    }
}
