//! Planning a `verify`: the step that it checks is planned again, and its sink becomes a comparison.

mod comparison;
mod copy;
mod files;
mod keys;
mod table;
mod writers;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::blame::{At, blame};
use super::outputs::{self, Supply};
use super::{Choices, Pipeline, Step, Target, load, read};
use crate::cluster::write::TableWriter;
use crate::cluster::{Partitioner, RequestLimits};
use crate::spec::{Consistency, Extra, FieldKey, Loaded, OneOrMany, Size, Transform, Verb, Verify};
pub use comparison::{Compared, Comparison, KeyPart, Place, Side, Ttl, Writers};
pub use copy::for_table;

const RECHECK_AFTER: Duration = Duration::from_secs(1);

/// The two sides, before the settings of the `verify` are applied.
struct Draft {
    expected: Side,
    found: Side,
    key: Vec<KeyPart>,
    partition_parts: usize,
    columns: Vec<Compared>,
    in_step: bool,
    unset_is_null: bool,
    /// Why the checked side may hold rows that the step knows nothing of.
    partial: Option<&'static str>,
    screen: Option<Arc<TableWriter>>,
    writers: Writers,
    mapping: Vec<(String, String)>,
    notes: Vec<String>,
}

impl Step {
    /// Whether it is a `verify` of `other`.
    pub fn checks(&self, other: &Self) -> bool {
        let Verb::Verify(verify) = &self.spec().verb else {
            return false;
        };
        Arc::ptr_eq(&self.loaded, &other.loaded) && verify.step.as_deref() == Some(other.id())
    }
}

pub fn validate(verify: &Verify, loaded: &Loaded) -> Result<()> {
    share(verify)?;
    let cluster = verify.compares.cluster();
    let writes = [
        ("repair", verify.repair),
        ("extra", verify.extra == Some(Extra::Delete)),
    ];
    if let Some((key, _)) = writes.into_iter().find(|(_, is_set)| *is_set) {
        let why = match &verify.compares {
            Verb::Unload(_) => Some("files cannot be mended; run the unload again".to_owned()),
            checked if checked.sstable_folder().is_some() => {
                Some("that step writes to a folder, and must not change the table".to_owned())
            }
            _ if verify.absent => Some(
                "`absent` only reads; delete the keys with a `load` step and a `query`".to_owned(),
            ),
            _ if loaded.spec.clusters[cluster].read_only => Some(format!(
                "the cluster `{cluster}` is `read_only`, so nothing may be changed in it"
            )),
            _ => None,
        };
        why.map_or(Ok(()), |why| Err(blame(&[key], why)))?;
    }
    match &verify.compares {
        Verb::Unload(_) if verify.absent => {
            Err(blame(&["absent"], "`absent` needs a table to look in"))
        }
        _ if verify.absent && verify.extra.is_some() => {
            Err(blame(&["extra"], "`extra` cannot go with `absent`"))
        }
        checked @ Verb::Unload(_) if checked.writes_sstables() => Err(blame(
            &["step"],
            "SSTables cannot be read back; import them, and verify that table against this one",
        )),
        Verb::Unload(unload) => files::validate(unload, &loaded.base),
        Verb::Load(load) if load.to.query.is_some() && !verify.absent => Err(blame(
            &["step"],
            "what a `query` writes cannot be foreseen; for a DELETE add `absent: true`, and else \
             give the verify its own `from` and `to`",
        )),
        // A step's own mistakes are reported once, with the step.
        _ if verify.step.is_some() => Ok(()),
        Verb::Load(load) => load::validate(load),
        Verb::Copy(copy) => super::copy::validate(copy),
        _ => Ok(()),
    }
}

pub async fn plan(step: &Step, verify: &Verify, choices: &Choices) -> Result<Pipeline> {
    if verify.step.is_some() && !step.keeps_history() {
        return Err(blame(
            &["step"],
            "what has gone through a pipe cannot be read again",
        ));
    }
    let memory = RequestLimits::new(&verify.limits.executor);
    let mut whole = verify.limits.clone();
    // It serves only writes, and comes from the step that is checked.
    (whole.executor.consistency).take_if(|it| *it == Consistency::Any);
    // Both sides are read at once.
    let mut limits = whole.clone();
    limits.executor.max_memory = Some(Size(memory.memory as u64 / 2));
    let mut checked = verify.compares.clone();
    let (mut draft, transform, live) = match &mut checked {
        Verb::Load(load) => {
            load.limits = limits;
            let draft = match verify.absent && (verify.step.is_none() || load.to.query.is_some()) {
                true => keys::draft(step, load, choices).await?,
                false => table::of_load(step, verify, load, choices).await?,
            };
            (draft, &load.transform, false)
        }
        Verb::Copy(copy) => {
            // Where it wrote to a folder, the table is checked, which cannot be its own source.
            (copy.limits, copy.to.writing) = (whole, Default::default());
            (
                copy::draft(step, verify, copy).await?,
                &copy.shape.transform,
                copy.live,
            )
        }
        Verb::Unload(unload) => {
            unload.limits = limits;
            let unloading = read::plan_unload(unload, &step.connection, &step.loaded.base).await?;
            (
                files::draft(unload, unloading, &step.loaded.base).await?,
                &unload.transform,
                false,
            )
        }
        _ => {
            return Err(blame(
                &["step"],
                "only a `copy`, `load` or `unload` can be verified",
            ));
        }
    };

    let is_table = !matches!(verify.compares, Verb::Unload(_));
    if verify.step.is_none() && transform.filter.is_some() && is_table {
        draft.partial = Some("`filter` passes over a part of the expected rows");
    }
    if matches!(&verify.compares, Verb::Load(load) if load.from.limit.is_some()) {
        draft.partial = Some("`limit` reads only a part of each file");
    }
    let extra = match (verify.extra, draft.partial) {
        (Some(Extra::Delete), Some(why)) => {
            return Err(blame(
                &["extra"],
                format!("{why}, so rows that belong in the table would be deleted"),
            ));
        }
        (None, Some(why)) if !verify.absent => {
            draft
                .notes
                .push(format!("extra rows are not looked for, as {why}"));
            Extra::Ignore
        }
        (extra, _) => extra.unwrap_or(Extra::Report),
    };
    for column in draft.columns.iter().filter(|it| it.volatile) {
        let name = &column.slot.name;
        draft.notes.push(format!(
            "{name} is not compared, as it comes from the clock or a random value"
        ));
    }
    if outputs::filter(transform)?.is_some_and(|it| it.is_volatile()) {
        draft.notes.push(
            "the filter uses the clock or a random value, so it may keep other rows than it did"
                .to_owned(),
        );
    }
    let live = live || verify.live;
    if live {
        draft
            .notes
            .push("both sides are live, so writetimes of equal values are not compared".to_owned());
    }
    if let Some(sample) = &verify.sample {
        draft
            .notes
            .push(format!("only {sample} of the partitions are checked"));
    }
    // The parts of an exploded column are as sensitive as it is.
    let mut secrets = transform.clone();
    if let Verb::Copy(copy) = &verify.compares
        && let Some(explode) = &copy.shape.explode
        && is_sensitive(transform, &explode.column)
    {
        let parts = [(&explode.key, "key"), (&explode.value, "value")];
        let parts = parts.map(|(name, or)| FieldKey::Name(name.as_deref().unwrap_or(or).into()));
        secrets.sensitive = OneOrMany::Many([&transform.sensitive[..], &parts].concat());
    }
    for part in &mut draft.key {
        part.withheld = is_sensitive(&secrets, &part.slot.name);
    }
    let comparison = Comparison {
        expected: draft.expected,
        found: draft.found,
        key: draft.key,
        partition_parts: draft.partition_parts,
        columns: draft.columns,
        in_step: draft.in_step && !verify.absent,
        absent: verify.absent,
        unset_is_null: draft.unset_is_null,
        counts_copies: matches!(verify.compares, Verb::Unload(_)),
        extra,
        live,
        sensitive: !transform.sensitive.is_empty(),
        skipped: Partitioner::Murmur3.all_tokens().unsampled(share(verify)?),
        recheck_after: verify.recheck_after.map_or(RECHECK_AFTER, |it| it.0),
        memory: memory.row_memory(),
        screen: draft.screen,
        writers: draft.writers,
    };
    Ok(Pipeline {
        source: comparison.expected.source.clone(),
        sensitive: comparison.sensitive,
        target: Target::Comparison(Arc::new(comparison)),
        mapping: draft.mapping,
        notes: draft.notes,
    })
}

fn share(verify: &Verify) -> Result<f64> {
    super::copy::share(verify.sample.as_ref()).at(&["sample"])
}

/// Whether a sensitive field may feed `column`. In doubt it may: headers match loosely.
fn is_sensitive(transform: &Transform, column: &str) -> bool {
    let loose = |name: &str| {
        name.to_lowercase()
            .replace(|c: char| !c.is_alphanumeric(), "")
    };
    let mut fields = vec![Some(loose(column))];
    for (key, mapped) in transform
        .mapping
        .iter()
        .filter(|(key, _)| loose(key) == loose(column))
    {
        let supply = Supply::mapped(mapped, key);
        let name = |field: &crate::row::FieldRef| match field {
            crate::row::FieldRef::Name(name) => Some(loose(name)),
            crate::row::FieldRef::Position(_) => None,
        };
        fields.extend(supply.iter().flat_map(Supply::fields).map(name));
    }
    transform.sensitive.iter().any(|key| match key {
        FieldKey::Name(name) if name != "*" => {
            fields.iter().flatten().any(|it| *it == loose(name)) || fields.contains(&None)
        }
        _ => true,
    })
}
