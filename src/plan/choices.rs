//! The flags that decide which steps run.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use super::{Shard, Step};
use crate::row::did_you_mean;
use crate::state::Record;

/// An `ID` is a step's id, the id of a `for_each` step for all its items, or `NAME:ID`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Choices {
    /// Run only this step (NAME:ID where several specs have the id)
    #[arg(long, value_name = "ID")]
    pub only: Vec<String>,
    /// Run this step again from its start, and the later steps on its tables
    #[arg(long, value_name = "ID")]
    pub rerun: Vec<String>,
    /// Load this step's rejected records again, at their original timestamps
    #[arg(long, value_name = "ID", conflicts_with = "fresh")]
    pub retry_rejects: Vec<String>,
    /// Go on although the outcome of some of this step's writes is unknown
    #[arg(long, value_name = "ID")]
    pub accept_unknown: Vec<String>,
    /// Forget the history of these specs on these clusters, and run every step
    #[arg(long)]
    pub fresh: bool,
    /// Take over the history of a cluster whose nodes have all been replaced
    #[arg(long, conflicts_with = "fresh")]
    pub adopt: bool,
    /// Convert every row and keep the rejects, but write no row and no history
    #[arg(long)]
    pub dry_run: bool,
    /// Run one of N shares of the next step that moves rows; I counts from 0
    #[arg(long, value_name = "I/N", conflicts_with_all = ["rerun", "retry_rejects", "fresh", "dry_run"])]
    pub shard: Option<Shard>,
    /// After each share, wait for the other shards and go on to the next step
    #[arg(long, requires = "shard")]
    pub wait: bool,
    /// Names this run of all shards. Checks and `run: always` steps run once for each name
    #[arg(long, value_name = "NAME", requires = "shard")]
    pub run_id: Option<String>,
    /// A sieve will give some records the timestamps of an earlier run.
    #[arg(skip)]
    pub restamps: bool,
}

/// Whether one of `typed` names the step.
pub fn names(typed: &[String], spec: &str, id: &str) -> bool {
    let is = |typed: &str| {
        id.strip_prefix(typed)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    typed.iter().any(|typed| {
        is(typed)
            || typed
                .strip_prefix(spec)
                .and_then(|it| it.strip_prefix(':'))
                .is_some_and(is)
    })
}

impl Choices {
    /// `None` without shards.
    pub fn run_of_shards(&self) -> Option<String> {
        self.shard.map(|_| self.run_id.clone().unwrap_or_default())
    }

    /// A shard that comes after its run has ended must not begin another.
    pub fn see(&self, record: &Record) -> Record {
        let is_own = record.closed_by.is_some() && record.closed_by == self.run_of_shards();
        Record {
            run_open: record.run_open || is_own,
            ..record.clone()
        }
    }

    pub(super) fn check(&self, steps: &[Step]) -> Result<()> {
        let steps = || steps.iter().map(|it| (&*it.loaded.spec.name, it.id()));
        let mut seen = BTreeSet::new();
        if let Some((spec, id)) = steps().find(|step| !seen.insert(*step)) {
            bail!(
                "two specs are named `{spec}` and have a step `{id}`, so they would share its history; change one `name`"
            );
        }
        let flags = [
            ("only", &self.only),
            ("rerun", &self.rerun),
            ("retry-rejects", &self.retry_rejects),
            ("accept-unknown", &self.accept_unknown),
        ];
        for (flag, typed) in flags
            .into_iter()
            .flat_map(|(flag, all)| all.chunks(1).map(move |one| (flag, one)))
        {
            let named: Vec<_> = steps()
                .filter(|(spec, id)| names(typed, spec, id))
                .collect();
            let typed = &typed[0];
            let Some((first, _)) = named.first() else {
                let hint = did_you_mean(typed, steps().map(|(_, id)| id));
                bail!("--{flag}: there is no step `{typed}`{hint}");
            };
            ensure!(
                named.iter().all(|(spec, _)| spec == first),
                "--{flag}: several specs have a step `{typed}`; name one, as in `{first}:{typed}`"
            );
            ensure!(
                named.iter().any(|(spec, id)| self.selects(spec, id)),
                "--{flag} names `{typed}`, which --only leaves out"
            );
        }
        Ok(())
    }

    /// Whether the step is selected, or one of the tables that it will be expanded into.
    pub fn reaches(&self, spec: &str, id: &str) -> bool {
        let whole = self
            .only
            .iter()
            .filter_map(|it| Some(it.rsplit_once('/')?.0.to_owned()));
        self.selects(spec, id)
            || whole
                .into_iter()
                .any(|it| it == id || it == format!("{spec}:{id}"))
    }

    pub fn selects(&self, spec: &str, id: &str) -> bool {
        self.only.is_empty() || names(&self.only, spec, id)
    }
}
