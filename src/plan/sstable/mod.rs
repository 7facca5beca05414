//! Planning a step that writes SSTables, and refusing what that method cannot do.

mod checks;
mod lists;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use bytesize::ByteSize;
use serde_json::json;

use super::blame::At;
use super::{Action, Pipeline, Source, Step, Target, copy};
use crate::cluster::LAST_EXPIRY;
use crate::cluster::write::TableWriter;
use crate::row::{TokenRange, ident, now_micros};
use crate::spec::{Copy, Unload, Verb};
use crate::sstable::{Definition, Delivery, Folder, Found, Placement, SstableWriter, Streamer};
use crate::storage::Spot;
pub use checks::{check_early, rival, validate};

const USE_CQL: &str = "leave out `method` to write by CQL";
/// From this size on, the plan says whether SSTables would work.
const LARGE: u64 = 64 << 20;
const MANY_RUNS: u64 = 200;
const PROBE: Duration = Duration::from_secs(10);

const NO_TERMS: &str = "no server works out the values in an SSTable; use `expr` in place of `cql`";

/// An unload to SSTables is a copy of the table to its own definition.
pub async fn plan_unload(step: &Step, unload: &Unload) -> Result<Pipeline> {
    let mut copy = step.written().clone();
    copy["to"]["cluster"] = json!(unload.from.cluster);
    // An unload has no setting for what a source cannot date.
    copy["fallback"] = json!({ "timestamp": "row" });
    let copy: Copy = serde_json::from_value(copy)?;
    copy::plan(&copy, &step.connection, &step.connection).await
}

/// Gives the pipeline its SSTable writer, if the step asks for one.
pub async fn attach(step: &Step, pipeline: &mut Pipeline) -> Result<()> {
    let verb = &step.spec().verb;
    let url = verb.sstable_folder();
    let Target::Table {
        writer,
        sstables,
        leaves_rows,
        ..
    } = &mut pipeline.target
    else {
        return Ok(());
    };
    if !verb.writes_sstables() {
        return Ok(());
    }
    let is_copy = matches!(pipeline.source, Source::Table(..));
    let by_cql = match () {
        () if url.is_some() => None,
        () if step.verdict.action == Action::RetryRejects => Some("its few rejects"),
        // Only CQL can take out the elements of a list that has changed since it was streamed.
        () if is_copy && step.has_begun() && !step.takes_lists(writer).await => {
            Some("the rest, since its lists may have changed")
        }
        () => None,
    };
    if let Some(what) = by_cql {
        pipeline.notes.push(format!("it uses CQL for {what}"));
        return Ok(());
    }
    let planned = match url {
        Some(url) => to_folder(step, writer, url).await.at(&["to", "url"])?,
        None => (to_cluster(step, writer, PROBE).await)
            .map_err(|error| format!("{error:#}; {USE_CQL}"))
            .at(&["to", "method"])?,
    };
    *leaves_rows &= url.is_none();
    let cluster = &step.loaded.spec.clusters[verb.cluster()];
    if url.is_none() && cluster.tls.is_some() && cluster.internode.tls.is_none() {
        let note = "the SSTables travel unencrypted: `tls` covers CQL, and `internode.tls` the storage port";
        pipeline.notes.push(note.to_owned());
    }
    if let Source::Files(files) = &pipeline.source {
        let size: u64 = files.inputs.iter().filter_map(|it| it.size()).sum();
        let run = planned.run_size() as u64;
        pipeline.notes.extend((size / run > MANY_RUNS).then(|| {
            format!(
                "each {} of rows makes an SSTable, which the nodes must compact; a larger \
                 `max_memory` makes fewer",
                ByteSize(run)
            )
        }));
    }
    *sstables = Some(Arc::new(planned));
    Ok(())
}

async fn define(step: &Step, writer: &TableWriter) -> Result<Definition> {
    let table = step.connection.existing_table(&writer.table).await?;
    let definition = Definition::read(&step.connection, &table).await?;
    let has_terms = (writer.assignments.iter()).any(|it| it.term.plain_slot().is_none());
    ensure!(!has_terms, NO_TERMS);
    let mut columns = writer.assignments.iter().map(|it| &it.column);
    if let Some(column) = columns.find(|it| it.multi_cell && !it.name.as_bytes()[0].is_ascii()) {
        bail!(
            "a later value of {} might not replace an earlier one: as it rewrites a file, Cassandra \
             can lose the deletion of a collection whose name does not begin in ASCII",
            ident(&column.name)
        );
    }
    ensure!(
        !writer.assignments.is_empty(),
        "SSTables cannot run a `query`"
    );
    let longest = definition
        .default_ttl
        .max(writer.fallback_ttl().unwrap_or(0));
    ensure!(
        now_micros() / 1_000_000 + i64::from(longest) <= LAST_EXPIRY,
        "the table's default TTL or the fallback's ends after 2038-01-19, which an SSTable cannot hold"
    );
    Ok(definition)
}

async fn to_cluster(
    step: &Step,
    writer: &Arc<TableWriter>,
    patience: Duration,
) -> Result<SstableWriter> {
    let Step {
        connection, loaded, ..
    } = step;
    let definition = define(step, writer).await?;
    let placement = Placement::read(connection, &writer.table).await?;
    let settings = &loaded.spec.clusters[step.spec().verb.cluster()];
    let ips: BTreeSet<_> = placement.nodes().map(|it| it.0.ip()).collect();
    ensure!(
        settings.internode.port.is_none() || ips.len() == placement.nodes().count(),
        "some nodes share an address, so one `internode.port` cannot reach them all"
    );
    let streamer = Streamer::new(settings, &loaded.base)?;
    let probes = placement.nodes().map(async |(node, ranges)| {
        let probed = streamer.probe(node, patience).await;
        let ranges = TokenRange::list(ranges);
        probed.map_err(|error| {
            anyhow::anyhow!("{error:#}; it is a replica of the token ranges {ranges}")
        })
    });
    futures::future::try_join_all(probes).await?;
    Ok(SstableWriter::new(
        Arc::clone(connection),
        Arc::clone(writer),
        definition,
        Some(placement),
        Delivery::Stream(streamer),
    ))
}

async fn to_folder(step: &Step, writer: &Arc<TableWriter>, url: &str) -> Result<SstableWriter> {
    let (connection, to) = (&step.connection, &step.written()["to"]);
    let definition = define(step, writer).await?;
    let placement = match to["per_node"] == true {
        true => Some(Placement::read(connection, &writer.table).await?),
        false => None,
    };
    let found = match step.verdict.action {
        Action::Resume | Action::RetryRejects => Found::Keep,
        _ if step.has_begun() || to["overwrite"] == true => Found::Remove,
        _ => Found::Refuse,
    };
    let access = match &step.spec().verb {
        Verb::Unload(unload) => unload.to.store.clone(),
        verb => verb
            .writing()
            .map(|it| it.store.clone())
            .unwrap_or_default(),
    };
    let root = Spot::of(url, &access, &step.loaded.base)?;
    let folder = Folder::new(&root, &writer.table, placement.as_ref(), found);
    folder.check_free()?;
    Ok(SstableWriter::new(
        Arc::clone(connection),
        Arc::clone(writer),
        definition,
        placement,
        Delivery::Folder(folder),
    ))
}

impl Step {
    /// A word on SSTables, for a large step that writes by CQL and need not.
    pub(in crate::plan) async fn sstable_hint(
        &self,
        pipeline: &Pipeline,
        bytes: u64,
    ) -> Option<String> {
        let Target::Table {
            writer,
            sstables: None,
            ..
        } = &pipeline.target
        else {
            return None;
        };
        if bytes < LARGE || self.spec().verb.writing()?.method.is_some() {
            return None;
        }
        to_cluster(self, writer, Duration::from_secs(2))
            .await
            .ok()?;
        let hint = "`method: sstable` would work here, and costs the nodes far less";
        self.takes_lists(writer).await.then(|| hint.to_owned())
    }
}
