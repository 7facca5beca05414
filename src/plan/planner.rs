//! Making a plan, and finding the mistakes of all its steps in one pass.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use super::blame::blame;
use super::history::{self, Action};
use super::{Choices, Plan, Step, copy, footprint, load, read, script};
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
                    super::sstable::validate(&step.verb, &loaded.written[index])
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
        for step in &mut self.steps {
            step.site =
                footprint::site_of(&step.connection, footprint::touches(&step.spec().verb)?)
                    .await?;
            step.look_at_source().await?;
        }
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
        let mut mistakes = Vec::new();
        for at in 0..self.steps.len() {
            let (earlier, rest) = self.steps.split_at_mut(at);
            let step = &mut rest[0];
            let checked = match step.verdict.action {
                Action::Refuse => Err(blame(&[], &step.verdict.why)),
                action if action.works() => check(step, earlier, &self.choices).await,
                _ => Ok(()),
            };
            mistakes.extend(checked.err().map(|error| step.mistake(&error)));
        }
        none_of(mistakes)?;
        Ok(Plan {
            steps: self.steps,
            choices: self.choices,
            stale,
        })
    }
}

async fn check(step: &mut Step, earlier: &[Step], choices: &Choices) -> Result<()> {
    let running = || earlier.iter().rev().filter(|it| it.verdict.action.works());
    let for_input = running().find(|it| step.reads_output_of(it));
    let for_schema = running().find(|it| step.needs_schema_from(it));
    if choices.shard.is_some() && !step.keeps_history() {
        return Err(blame(
            &[],
            "shards cannot share a pipe; use files, or leave out --shard",
        ));
    }
    if let Some(output) = step.output() {
        read::check_output(step).await?;
        if let Some(other) = running().find(|it| it.output().as_ref() == Some(&output)) {
            return Err(blame(
                &["to"],
                format!(
                    "step `{}` writes to the same place; give each its own",
                    other.id()
                ),
            ));
        }
    }
    step.waits_for = for_schema.or(for_input).map(|it| it.id().to_owned());
    step.source()?;
    if step.waits_for.is_none() {
        step.preview = step.preview().await?;
    }
    super::sstable::check_early(step, earlier).await?;
    match &step.spec().verb {
        _ if step.waits_for.is_none() && step.preview.is_none() => {
            step.work = Some(step.prepare(choices).await?)
        }
        Verb::Cql(cql) => drop(script::plan(cql, &step.connection, false).await?),
        Verb::Load(load) if for_input.is_none() => drop(load::list(load, &step.loaded.base).await?),
        _ => {}
    }
    Ok(())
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
