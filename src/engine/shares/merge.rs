//! Makes one checkpoint of those of all shares.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::Value as Json;

use super::{share_records, unfinished};
use crate::engine::journal::{Journal, new_checkpoint};
use crate::engine::{files, verify};
use crate::plan::{Pipeline, Source, Step, Target};
use crate::row::FilePlace;
use crate::state::{Kept, Lengths, Record, Round, Store};

/// The files in a record's folder that its checkpoint counts on.
pub fn kept_lengths(store: &Store, record: &Record) -> Lengths {
    let mut lengths = record.progress.kept.lengths.clone();
    if record.kind == "verify" {
        let stashed = record
            .stash
            .as_ref()
            .map(|it| it.lengths())
            .unwrap_or_default();
        let folder = store.folder.path.join(&record.progress.kept.folder);
        let on_disk = |name: &str| folder.join(name).metadata().map_or(0, |it| it.len());
        let length_of = |name: &str| stashed.get(name).copied().unwrap_or_else(|| on_disk(name));
        lengths.extend(verify::kept_files(&record.progress.sink, length_of));
    }
    lengths
}

/// Puts together the files of several records. Those of one name are logs, which join end to end.
pub async fn gather(step: &Step, parts: impl Iterator<Item = (&Record, Lengths)>) -> Result<Kept> {
    let mut kept = new_checkpoint(step, 0).kept;
    for (record, lengths) in parts {
        step.store.fetch(record, &lengths, &kept.folder).await?;
        lengths
            .into_iter()
            .for_each(|(name, it)| *kept.lengths.entry(name).or_default() += it);
    }
    Ok(kept)
}

pub async fn merge(
    step: &Step,
    pipeline: &Pipeline,
    journal: &Journal,
    round: &Round,
) -> Result<()> {
    pipeline.check_division(round)?;
    let shares = share_records(&step.store, round).await?;
    ensure!(
        unfinished(&shares).is_empty(),
        "not every shard has finished"
    );
    let shares: Vec<Record> = shares.into_iter().flatten().collect();
    let lengths = |it| kept_lengths(&step.store, it);
    let mut kept = gather(step, shares.iter().map(|it| (it, lengths(it)))).await?;
    kept.lengths.retain(|name, _| {
        shares
            .iter()
            .any(|it| it.progress.kept.lengths.contains_key(name))
    });

    let mut record = journal.record();
    let all = &mut record.progress;
    let base_folder = std::mem::replace(&mut all.kept, kept).folder;
    (all.counts, all.inputs, all.sink) = Default::default();
    record.stash.iter_mut().for_each(|it| it.files.clear());
    for share in &shares {
        let own = &share.progress;
        all.counts += own.counts;
        all.stamps_end = all.stamps_end.max(own.stamps_end);
        all.inputs.join(&own.inputs);
        match &pipeline.target {
            Target::Files(_) => files::join(&mut all.sink, &own.sink)?,
            _ => add(&mut all.sink, &own.sink),
        }
        record.leaves_rows |= share.leaves_rows;
        if let (Some(all), Some(mut own)) = (&mut record.stash, share.stash.clone()) {
            own.cut_back(&lengths(share));
            own.files
                .into_iter()
                .for_each(|(name, it)| all.files.entry(name).or_default().extend(it));
        }
    }
    match &pipeline.source {
        Source::Table(reader, _) => all
            .tokens
            .insert(reader.connection.partitioner.all_tokens()),
        Source::Files(files) => {
            let input = files.inputs.len();
            all.place = FilePlace {
                input,
                ..FilePlace::default()
            };
            all.sent = all.place;
        }
    }
    record.round = None;
    journal.replace(record).await?;
    fs::remove_dir_all(step.store.folder.path.join(base_folder)).ok();
    // The step is whole without them.
    if let Err(error) = remove(&step.store, round, &shares).await {
        tracing::debug!("the records of the shards stay: {error:#}");
    }
    Ok(())
}

/// Sums the tallies of a count, a copy or a verify.
fn add(total: &mut Json, more: &Json) {
    match (total, more) {
        (Json::Number(total), Json::Number(more)) => {
            *total = (total.as_u64().unwrap_or(0) + more.as_u64().unwrap_or(0)).into();
        }
        (Json::Array(total), Json::Array(more)) => total.extend_from_slice(more),
        (Json::Object(total), Json::Object(more)) => {
            more.iter()
                .for_each(|(key, it)| add(total.entry(key).or_insert(Json::Null), it));
        }
        (total @ Json::Null, _) => *total = more.clone(),
        _ => {}
    }
}

pub async fn remove(store: &Store, round: &Round, shares: &[Record]) -> Result<()> {
    fs::remove_dir_all(store.folder.path.join(round.folder())).ok();
    for share in shares {
        store
            .forget_share(share)
            .await
            .context("cannot remove the record of a shard")?;
    }
    Ok(())
}
