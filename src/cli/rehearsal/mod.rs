//! `apply --sandbox`: rewrites specs so that they touch only throwaway nodes and a folder of their own.

mod clone;
mod copies;
mod needs;
mod outputs;
mod sample;

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use tempfile::TempDir;

use crate::cluster::Connection;
use crate::cql::{self, Statement};
use crate::plan::{Choices, Planner};
use crate::report::Report;
use crate::row::on_worker;
use crate::sandbox::{Options, Sandbox, USERNAME};
use crate::spec::{Cluster, Consistency, Loaded, OneOrMany, Secret, State, Verb};
use crate::storage::local_path;
use needs::Needs;
use outputs::Outputs;

/// Features that a real cluster's schema may use.
const SETTINGS: [&str; 2] = [
    "sasi_indexes_enabled: true",
    "dynamic_data_masking_enabled: true",
];

/// The nodes go when this is dropped.
pub struct Rehearsal {
    _nodes: Vec<Sandbox>,
    folder: TempDir,
}

/// A real cluster, under whichever names the specs give it.
struct Real {
    cluster: Cluster,
    base: PathBuf,
    needs: Needs,
    /// The index of a spec, and its name for the cluster.
    names: Vec<(usize, String)>,
}

impl Rehearsal {
    pub async fn stage(specs: &mut [Loaded], choices: &Choices) -> Result<Self> {
        Planner::validate(specs)?;
        let reals = survey(specs, choices);
        // A cluster that no step uses is gone, so nothing that follows can reach a real one.
        let take = |loaded: &mut Loaded| std::mem::take(&mut loaded.spec.clusters);
        let written: Vec<IndexMap<_, _>> = specs.iter_mut().map(take).collect();
        let mut nodes = Vec::new();
        for (node, stand_in, real) in
            futures::future::try_join_all(reals.iter().map(stand_in)).await?
        {
            for (index, name) in &real.names {
                let read_only = written[*index].get(name).is_some_and(|it| it.read_only);
                let cluster = Cluster {
                    read_only,
                    ..stand_in.clone()
                };
                specs[*index].spec.clusters.insert(name.clone(), cluster);
            }
            nodes.push(node);
        }

        let folder = tempfile::Builder::new()
            .prefix("rsbulk-rehearsal-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .context("cannot create a folder for the rehearsal's files")?;
        let mut outputs = Outputs::new(folder.path().join("outputs"));
        for Loaded {
            spec,
            base,
            written,
            ..
        } in specs
        {
            let dir = Some(folder.path().join("state"));
            spec.state = State {
                dir,
                ..State::default()
            };
            for (step, written) in spec
                .steps
                .iter_mut()
                .zip(written)
                .filter(|(it, _)| choices.reaches(&spec.name, &it.id))
            {
                outputs.redirect_sstables(&mut step.verb, written, base)?;
                let limits = match &mut step.verb {
                    Verb::Cql(step) => {
                        step.statements = OneOrMany::Many(
                            step.statements
                                .iter()
                                .map(|it| with_one_replica(it))
                                .collect(),
                        );
                        &mut step.limits
                    }
                    Verb::Load(step) => outputs
                        .follow(&mut step.from, base)
                        .map(|()| &mut step.limits)?,
                    Verb::Unload(step) => outputs
                        .redirect(&mut step.to, base)
                        .map(|()| &mut step.limits)?,
                    Verb::Copy(step) => {
                        copies::adapt(step, written);
                        &mut step.limits
                    }
                    Verb::Count(step) => &mut step.limits,
                    Verb::Verify(step) => {
                        match &mut step.compares {
                            Verb::Load(load) => outputs.follow(&mut load.from, base)?,
                            Verb::Unload(unload) => outputs.follow_target(&mut unload.to, base)?,
                            Verb::Copy(copy) => {
                                copies::adapt(copy, &mut written["compares"]["copy"])
                            }
                            _ => {}
                        }
                        &mut step.limits
                    }
                };
                // One replica cannot meet these. Some steps are planned from `written`.
                copies::relax(written);
                limits
                    .executor
                    .consistency
                    .take_if(|it| matches!(it, Consistency::Two | Consistency::Three));
            }
        }
        Ok(Self {
            _nodes: nodes,
            folder,
        })
    }

    /// Stops the nodes. The folder stays if it holds outputs, rejects or differences.
    pub fn end(self, report: &Report) {
        let mut steps = report.steps.iter();
        let has_findings =
            steps.any(|it| it.rejects_log.is_some() || it.differences_file.is_some());
        if has_findings || self.folder.path().join("outputs").exists() {
            let folder = self.folder.keep();
            tracing::info!("The rehearsal's files stay in {}", folder.display());
        }
        tracing::info!("That was a rehearsal: nothing real was changed");
    }
}

/// The clusters that steps use, and what the steps expect to find there.
fn survey(specs: &[Loaded], choices: &Choices) -> Vec<Real> {
    let mut reals: Vec<Real> = Vec::new();
    for (index, Loaded { spec, base, .. }) in specs.iter().enumerate() {
        let find = |reals: &mut Vec<Real>, name: &str| {
            let cluster = &spec.clusters[name];
            let known = reals.iter().position(|real| is_same(real, cluster, base));
            let at = known.unwrap_or_else(|| {
                let (cluster, base) = (cluster.clone(), base.clone());
                reals.push(Real {
                    cluster,
                    base,
                    needs: Needs::default(),
                    names: Vec::new(),
                });
                reals.len() - 1
            });
            reals[at].names.push((index, name.into()));
            at
        };
        for step in &spec.steps {
            let is_selected = choices.reaches(&spec.name, &step.id);
            if let Verb::Copy(copy) = step.verb.subject() {
                let at = find(&mut reals, copy.from.cluster.as_deref().unwrap_or_default());
                if is_selected || copy.from.keyspace.is_some() {
                    copies::need_source(copy, &mut reals[at].needs);
                }
            }
            let at = find(&mut reals, step.verb.cluster());
            let real = &mut reals[at];
            let (table, scripts) = match step.verb.subject() {
                _ if !is_selected => continue,
                Verb::Copy(copy) => {
                    copies::need_target(copy, &mut real.needs);
                    continue;
                }
                Verb::Cql(it) => (&None, &*it.statements),
                Verb::Load(it) => (&it.to.table, it.to.query.as_slice()),
                Verb::Unload(it) => (&it.from.table, it.from.query.as_slice()),
                Verb::Count(it) => (&it.from.table, it.from.query.as_slice()),
                Verb::Verify(_) => continue,
            };
            // What does not parse is for the planner to report.
            table
                .iter()
                .flat_map(|table| table.parse())
                .for_each(|table| real.needs.table(table));
            let statements: Vec<_> = scripts
                .iter()
                .flat_map(|script| statements(script))
                .collect();
            real.needs.script(&statements);
        }
    }
    reals
}

/// By a bundle or a host that they share.
fn is_same(real: &Real, b: &Cluster, base: &Path) -> bool {
    let a = &real.cluster;
    if let Some((first, second)) = a.bundle().zip(b.bundle()) {
        let place = |url, base| local_path(url, base).ok_or(url);
        return place(first, &real.base) == place(second, base);
    }
    let plain = |host: &String| host.trim_end_matches(":9042").to_lowercase();
    a.hosts
        .iter()
        .any(|host| b.hosts.iter().any(|other| plain(host) == plain(other)))
}

fn statements(script: &str) -> impl Iterator<Item = Statement> {
    cql::split(script)
        .into_iter()
        .flatten()
        .map(|(_, statement)| statement)
}

fn with_one_replica(script: &str) -> String {
    let mut script = script.to_owned();
    for statement in statements(&script.clone()) {
        let single = statement.with_one_replica();
        if single != statement.text {
            // Later statements keep their line numbers.
            let lost = statement.text.lines().count() - single.lines().count();
            script = script.replace(&statement.text, &(single + &"\n".repeat(lost)));
        }
    }
    script
}

/// A node with the schema that the steps need of `real`, and the settings that reach it.
async fn stand_in(real: &Real) -> Result<(Sandbox, Cluster, &Real)> {
    let mut seen = None;
    if let Some(wanted) = real.needs.missing.first() {
        let name = &real.names[0].1;
        tracing::info!("Reading the schema and some rows of what the steps use in cluster {name}");
        let look = async {
            let connection = Arc::new(Connection::open(&real.cluster, &real.base).await?);
            anyhow::Ok(Some((
                clone::definitions(&connection, &real.needs).await?,
                connection,
            )))
        };
        seen = look.await.with_context(|| {
            format!("no step creates {wanted}, so the rehearsal needs its definition from cluster {name}")
        })?;
    }
    let password = uuid::Uuid::new_v4().simple().to_string();
    let options = Options {
        password: Some(password.clone()),
        settings: SETTINGS.map(String::from).into(),
        ..Options::default()
    };
    let node = on_worker(move || Sandbox::start(&options)).await?;
    let cluster = Cluster {
        hosts: OneOrMany::Many(node.hosts()),
        username: Some(USERNAME.into()),
        password: Some(Secret::Inline(password)),
        ..Cluster::default()
    };
    if let Some((definitions, original)) = seen {
        let stand_in = Arc::new(Connection::open(&cluster, &real.base).await?);
        clone::create(&stand_in, &definitions).await?;
        sample::fill(&original, &stand_in, &definitions).await;
    }
    Ok((node, cluster, real))
}
