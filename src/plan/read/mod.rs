//! Planning the steps that read a table.

mod select;
mod unload;

use std::sync::Arc;

use anyhow::Result;

use super::blame::{At, blame, refuse};
use super::{Pipeline, Source, Target};
use crate::cluster::scan::TableReader;
use crate::cluster::{Connection, RequestLimits};
use crate::row::ident;
use crate::spec::{Breakdown, Count};
pub use select::{metadata_slot, notes, reader, table_name};
pub use unload::{check_output, plan_unload, validate_unload};

pub fn validate_count(count: &Count) -> Result<()> {
    let is_idle = count.partitions.is_some() && !count.by.contains(&Breakdown::Partitions);
    refuse(&["partitions"], is_idle, "it needs `partitions` under `by`")?;
    table_name(&count.from).map(drop)
}

pub async fn plan_count(count: &Count, connection: &Arc<Connection>) -> Result<Pipeline> {
    let table = select::table(&count.from, connection).await?;
    for name in count.from.columns.iter() {
        table.column(name).at(&["from", "columns"])?;
    }
    let key: Vec<String> = table
        .partition_key()
        .into_iter()
        .map(|name| ident(name).into_owned())
        .collect();
    let rows = select::select(&count.from, &table.name, &key)?;
    let by_server = count.from.query.is_none() && !count.by.contains(&Breakdown::Partitions);
    let total = by_server
        .then(|| select::select(&count.from, &table.name, &["COUNT(*)".to_owned()]))
        .transpose()?;
    let limits = RequestLimits::new(&count.limits.executor);
    let reader = TableReader::new(
        Arc::clone(connection),
        table,
        &rows,
        total.as_ref(),
        &limits,
    )
    .await;
    let mut reader = reader.at(select::path(&count.from))?;
    reader.keep_ring_ranges = count.by.iter().any(|by| *by != Breakdown::Partitions);
    if let Some(why) = reader.unsplit.filter(|_| reader.keep_ring_ranges) {
        return Err(blame(
            &["by"],
            format!("the rows cannot be counted by token range, as {why}"),
        ));
    }
    if count.by.contains(&Breakdown::Partitions) && reader.key.is_none() {
        return Err(blame(
            &["by"],
            "to count by partition, the query must select the partition key under its own names",
        ));
    }
    Ok(Pipeline {
        notes: select::notes(&reader),
        source: Source::Table(Arc::new(reader), None),
        target: Target::Tally(Box::new(count.clone())),
        sensitive: false,
        mapping: Vec::new(),
    })
}
