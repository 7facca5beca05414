//! The refusals that need no writer.

use anyhow::{Result, ensure};
use serde_json::Value as Json;

use super::{NO_TERMS, PROBE};
use crate::plan::Step;
use crate::plan::blame::{At, refuse};
use crate::plan::copy::Preview;
use crate::spec::{Verb, WriteMethod};
use crate::sstable::{Streamer, check_cluster, storage_addresses};
use crate::storage::place_of;

/// The mistakes that need no cluster.
pub fn validate(verb: &Verb, written: &Json) -> Result<()> {
    let is_read = written["from"]["format"] == "sstable";
    let why = "SSTables are only written; bring them in with sstableloader or `nodetool import`";
    refuse(&["from", "format"], is_read, why)?;
    if let Some(to) = verb.writing() {
        let (has_url, has_format) = (to.url.is_some(), to.format.is_some());
        let why = "`url` and `format: sstable` go together";
        refuse(&["to", "url"], has_url && !has_format, why)?;
        refuse(&["to", "format"], has_format && !has_url, why)?;
        let why = "it needs a `url` to write SSTables to";
        refuse(&["to", "overwrite"], to.overwrite && !has_url, why)?;
        refuse(&["to", "per_node"], to.per_node && !has_url, why)?;
        let has_store = written["to"].get("store").is_some();
        refuse(&["to", "store"], has_store && !has_url, why)?;
        let is_cql = to.method == Some(WriteMethod::Cql);
        refuse(
            &["to", "method"],
            is_cql && has_url,
            "it cannot go with `url`",
        )?;
    }
    if !verb.writes_sstables() {
        return Ok(());
    }
    if let Some(url) = verb.sstable_folder() {
        let is_folder = place_of(url, "".as_ref()).is_some();
        refuse(
            &["to", "url"],
            !is_folder,
            "SSTables need a folder, on disk or in a store",
        )?;
    }
    for end in ["from", "to"] {
        let why = "SSTables are made from a `table`, and cannot run a `query`";
        refuse(&[end, "query"], written[end].get("query").is_some(), why)?;
    }
    if let Verb::Unload(_) = verb {
        for key in written["to"]
            .as_object()
            .into_iter()
            .flat_map(|it| it.keys())
        {
            let is_other = !["url", "format", "overwrite", "store"].contains(&key.as_str());
            refuse(&["to", key], is_other, "it does not apply to SSTables")?;
        }
    }
    for (key, mapped) in written["mapping"].as_object().into_iter().flatten() {
        refuse(&["mapping", key], mapped.get("cql").is_some(), NO_TERMS)?;
    }
    Ok(())
}

/// An earlier step that writes the same table's SSTables to the same folder.
pub fn rival<'a>(step: &Step, earlier: &'a [Step]) -> Option<&'a Step> {
    let folder = |step: &Step| place_of(step.spec().verb.sstable_folder()?, &step.loaded.base);
    let (own, table) = (folder(step)?, step.site.tables().next()?);
    let has_table = |it: &&Step| it.site.tables().next().is_some_and(|it| it.is_on(table));
    earlier
        .iter()
        .filter(has_table)
        .find(|it| folder(it).as_ref() == Some(&own))
}

/// What can be checked of a step whose table is not there yet.
pub async fn check_early(step: &Step, preview: Option<&Preview>) -> Result<()> {
    let verb = &step.spec().verb;
    if !verb.writes_sstables() {
        return Ok(());
    }
    let check = async {
        check_cluster(&step.connection).await?;
        if let Some(preview) = preview {
            let source = step.source()?.existing_table(&preview.from).await?;
            ensure!(
                !source.has_counters(),
                "{} has counters, which only the nodes can write",
                preview.from
            );
        }
        if verb.sstable_folder().is_none() {
            let streamer = Streamer::new(
                &step.loaded.spec.clusters[verb.cluster()],
                &step.loaded.base,
            )?;
            let nodes = storage_addresses(&step.connection).await?;
            // Which nodes will be replicas is not known yet.
            let probes = nodes.values().map(|it| streamer.probe(*it, PROBE));
            let outcomes = futures::future::join_all(probes).await;
            outcomes.into_iter().reduce(Result::or).transpose()?;
        }
        anyhow::Ok(())
    };
    check.await.at(&["to"])
}
