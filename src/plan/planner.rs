//! Making a plan, and finding the mistakes of all its steps in one pass.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt};

use super::blame::{blame, refuse};
use super::history::{self, Action};
use super::{Choices, Plan, Step, Work, copy, footprint, load, read, script, sstable, together};
use crate::cluster::Connections;
use crate::spec::{Loaded, Mistake, Mistakes, Verb};
use crate::state::{Clerk, Patience, Record, Stage, Store};

pub struct Planner {
    pub(super) steps: Vec<Step>,
    choices: Choices,
}

impl Planner {
    /// Finds the mistakes that need no cluster and no file.
    pub fn validate(specs: &[Loaded]) -> Result<(), Mistakes> {
        let mut mistakes = Vec::new();
        for loaded in specs {
            for (index, step) in loaded.spec.steps.iter().enumerate() {
                let checked = match &step.verb {
                    Verb::Cql(cql) => {
                        script::validate(cql, loaded.spec.clusters[step.verb.cluster()].read_only)
                    }
                    Verb::Load(load) => load::validate(load),
                    Verb::Unload(unload) => read::validate_unload(unload, &loaded.base),
                    Verb::Copy(copy) => copy::validate(copy),
                    Verb::Count(count) => read::validate_count(count),
                    Verb::Verify(verify) => super::verify::validate(verify, loaded),
                };
                mistakes.extend(
                    sstable::validate(&step.verb, &loaded.written[index])
                        .and(checked)
                        .err()
                        .map(|error| super::blame::mistake(loaded, index, &error)),
                );
            }
        }
        none_of(mistakes)
    }

    /// Connects to the clusters, and looks up what each step touches.
    pub async fn connect(specs: Vec<Loaded>, choices: Choices) -> Result<Self> {
        Self::connect_with(specs, choices, Connections::default(), None).await
    }

    /// The same, with sessions that are open already, and a `clerk` in the place of the history.
    pub async fn connect_with(
        specs: Vec<Loaded>,
        choices: Choices,
        mut connections: Connections,
        clerk: Option<Arc<dyn Clerk>>,
    ) -> Result<Self> {
        Self::validate(&specs)?;
        let specs: Vec<_> = specs.into_iter().map(Arc::new).collect();
        let stores = Store::of_each(&specs, &mut connections, clerk).await?;
        let mut steps = Vec::new();
        for (loaded, store) in specs.iter().zip(stores) {
            for (index, step) in loaded.spec.steps.iter().enumerate() {
                let connection = connections.get(loaded, step.verb.cluster()).await?;
                let step = Step::new(loaded, index, connection, &store);
                let parts = copy::expand(step, &steps, &mut connections).await;
                steps.extend(parts.map_err(|error| {
                    Mistakes(vec![super::blame::mistake(loaded, index, &error)])
                })?);
            }
        }
        choices.check(&steps)?;
        Ok(Self { steps, choices })
    }

    /// With a step for each table of a keyspace that is copied.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Each store once.
    pub fn stores(&self) -> Vec<Arc<Store>> {
        super::stores_of(&self.steps)
    }

    /// Becomes the only runner of the specs that have a history to keep.
    pub async fn lock(&self) -> Result<()> {
        for store in self.stores() {
            let steps = self
                .steps
                .iter()
                .filter(|step| Arc::ptr_eq(&step.store, &store) && step.keeps_history());
            let specs: BTreeSet<&str> = steps.map(|step| step.loaded.spec.name.as_str()).collect();
            if let Some(shard) = self.choices.shard {
                store.await_creation(shard.index).await?;
            }
            let patience = self
                .choices
                .shard
                .map_or(Patience::None, |_| Patience::ForShards);
            store.lock(&specs, patience).await?;
            for spec in specs {
                for record in store.records_of(spec).await? {
                    let is_needed =
                        record.stage != Stage::Done || !self.choices.retry_rejects.is_empty();
                    if record.round.is_none() && is_needed {
                        store.restore(&record).await?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Gives each step its verdict, and returns the records that `--fresh` forgets.
    pub(super) async fn judge(&mut self) -> Result<Vec<(Arc<Store>, Record)>> {
        let looks = self.steps.iter_mut().map(async |step| {
            let touches = footprint::touches(&step.spec().verb)?;
            let site = footprint::site_of(&step.connection, touches);
            let (site, origin) = tokio::try_join!(site, step.origin())?;
            step.site = site;
            if let (Some(origin), Some(end)) = (origin, &mut step.source) {
                end.site = origin.site;
            }
            anyhow::Ok(())
        });
        together(looks).try_collect::<()>().await?;
        let (mut records, mut stale) = (Vec::new(), Vec::new());
        for store in self.stores() {
            for record in store.records().await? {
                let is_own = |step: &Step| {
                    Arc::ptr_eq(&step.store, &store)
                        && step.loaded.spec.name == record.spec
                        && step.site.shares_cluster(&record.site)
                };
                match self.choices.fresh && self.steps.iter().any(is_own) {
                    true => stale.push((Arc::clone(&store), record)),
                    false => records.push((Arc::clone(&store), record)),
                }
            }
        }
        history::judge(&mut self.steps, &records, &self.choices).await?;
        Ok(stale)
    }

    pub async fn plan(mut self) -> Result<Plan> {
        let stale = self.judge().await?;
        let checks = self.steps.iter().enumerate();
        let checks = checks.map(|(at, step)| check(step, &self.steps[..at], &self.choices));
        let outcomes: Vec<_> = together(checks).collect().await;
        let (mut mistakes, mut follows_work) = (Vec::new(), false);
        for (step, outcome) in self.steps.iter_mut().zip(outcomes) {
            match outcome {
                Ok(Checked::Idle) => continue,
                Ok(Checked::WaitsFor(other)) => step.waits_for = Some(other),
                Ok(Checked::Previewed(preview)) => step.preview = Some(*preview),
                Ok(Checked::Prepared(work)) => step.work = Some(work),
                Err(error) => mistakes.push(step.mistake(&error)),
            }
            // SSTables fit one ring and one definition of the table, and nodes do not check that.
            // Either may change while earlier steps run.
            step.is_provisional = follows_work && step.spec().verb.writes_sstables();
            follows_work = true;
        }
        none_of(mistakes)?;
        Ok(Plan {
            steps: self.steps,
            choices: self.choices,
            stale,
        })
    }
}

/// How far a step could be checked before any has run.
enum Checked {
    Idle,
    WaitsFor(String),
    Previewed(Box<copy::Preview>),
    Prepared(Work),
}

async fn check(step: &Step, earlier: &[Step], choices: &Choices) -> Result<Checked> {
    refuse(
        &[],
        step.verdict.action == Action::Refuse,
        &step.verdict.why,
    )?;
    if !step.verdict.action.works() {
        return Ok(Checked::Idle);
    }
    let why = "shards cannot share a pipe; use files, or leave out --shard";
    refuse(&[], choices.shard.is_some() && !step.keeps_history(), why)?;
    let running = || earlier.iter().rev().filter(|it| it.verdict.action.works());
    if let Some(output) = step.output() {
        read::check_output(step).await?;
        if let Some(other) = running().find(|it| it.output() == Some(output)) {
            return Err(blame(&["to"], same_place(other)));
        }
    }
    if let Some(other) = sstable::rival(step, earlier) {
        return Err(blame(&["to", "url"], same_place(other)));
    }
    step.source()?;

    let for_input = running().find(|it| step.reads_output_of(it));
    let for_schema = running().find(|it| step.needs_schema_from(it));
    if let Some(other) = for_schema.or(for_input) {
        sstable::check_early(step, None).await?;
        match &step.spec().verb {
            Verb::Cql(cql) => drop(script::plan(cql, &step.connection, false).await?),
            Verb::Load(load) if for_input.is_none() => {
                drop(load::list(load, &step.loaded.base).await?)
            }
            _ => {}
        }
        return Ok(Checked::WaitsFor(other.id().to_owned()));
    }
    if let Some(preview) = step.preview().await? {
        sstable::check_early(step, Some(&preview)).await?;
        return Ok(Checked::Previewed(Box::new(preview)));
    }
    step.prepare(choices).await.map(Checked::Prepared)
}

fn same_place(other: &Step) -> String {
    format!(
        "step `{}` writes to the same place; give each its own",
        other.id()
    )
}

fn none_of(mistakes: Vec<Mistake>) -> Result<(), Mistakes> {
    if mistakes.is_empty() {
        Ok(())
    } else {
        Err(Mistakes(mistakes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_that_would_do_nothing_is_a_mistake() {
        for (verb, expected) in [
            ("count: { from: k.t, partitions: 3 }", "under `by`"),
            (
                "load: { from: { url: a, trim_side: end }, to: k.t }",
                "`trim: true`",
            ),
            (
                "load: { from: a, to: { table: k.t, store: {} } }",
                "needs a `url`",
            ),
            ("cql: schema.cql", "under `file`"),
        ] {
            let spec = format!("{{ version: 1, steps: [{{ id: s, {verb} }}] }}");
            let loaded = crate::spec::generated(spec).unwrap();
            let said = Planner::validate(&[loaded]).unwrap_err().to_string();
            assert!(said.contains(expected), "{said}");
        }
    }
}
