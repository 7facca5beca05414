//! Planning a `copy`: what is read, what becomes of it, and what cannot be kept.

mod create;
mod expand;
mod fields;
mod keys;
mod promises;
mod selection;

use std::sync::Arc;

use anyhow::Result;

use super::blame::{At, blame};
use super::columns::{self, Columns, Rules};
use super::{Pipeline, Source, Target, outputs, read};
use crate::cluster::scan::TableReader;
use crate::cluster::write::{Assignment, Copying, TableWriter};
use crate::cluster::{Connection, RequestLimits, Table};
use crate::codec::Style;
use crate::row::Slot;
use crate::spec::{Copy, Nulls, Preserve, Reshaping, TableName, TableSource};
use crate::transform::Mapper;
pub use create::Preview;
pub use expand::{Part, SourceEnd, expand, for_table};
use fields::SourceFields;
pub use selection::share;

/// The way from one table to another.
pub struct Route {
    pub reader: Arc<TableReader>,
    /// Without one, rows are written as they are read.
    pub mapper: Option<Arc<Mapper>>,
    pub writer: Arc<TableWriter>,
    /// The target.
    pub table: Table,
    /// Of the rows that the writer takes.
    pub slots: Vec<Slot>,
    pub assignments: Vec<Assignment>,
    pub same_key: bool,
    /// Several rows may become one.
    pub merges: bool,
    pub mapping: Vec<(String, String)>,
    pub notes: Vec<String>,
}

/// All of a route that can be worked out before the target exists.
struct Draft {
    reader: TableReader,
    mapper: Option<Mapper>,
    columns: Columns,
    copying: Copying,
    notes: Vec<String>,
}

/// A keyspace's name, spelled as in CQL.
pub fn keyspace(text: &str, end: &str) -> Result<String> {
    let name = format!("{text}.t").parse::<TableName>();
    let expected = "expected a keyspace's name, in double quotes if it keeps its case";
    Ok(name.or(Err(expected)).at(&[end, "keyspace"])?.keyspace)
}

/// The source and the target of a copy of one table.
pub fn names(copy: &Copy) -> Result<(TableName, TableName)> {
    let from = copy.from.table.as_deref().unwrap_or_default();
    let from: TableName = from.parse::<TableName>().at(&["from", "table"])?;
    let to = match (&copy.to.table, &copy.to.keyspace) {
        (Some(table), _) => table.parse::<TableName>().at(&["to", "table"])?,
        (_, Some(name)) => TableName {
            keyspace: keyspace(name, "to")?,
            ..from.clone()
        },
        _ => from.clone(),
    };
    Ok((from, to))
}

pub fn validate(copy: &Copy) -> Result<()> {
    expand::validate(copy)?;
    validate_shape(&copy.shape)?;
    selection::validate(&copy.from.rows)?;
    for (name, own) in &copy.tables {
        let rows = own.from.as_ref().map_or(Ok(()), selection::validate);
        rows.and(validate_shape(&own.shape)).at(&["tables", name])?;
    }
    Ok(())
}

fn validate_shape(shape: &Reshaping) -> Result<()> {
    outputs::validate(&shape.transform)?;
    promises::fallback(shape)?;
    kept(shape).map(drop)
}

/// What each cell keeps.
fn kept(shape: &Reshaping) -> Result<Vec<Preserve>> {
    let mut kept = Vec::new();
    for (it, word, key, is_replaced) in [
        (
            Preserve::Writetime,
            "writetime",
            "timestamp",
            shape.timestamp.is_some(),
        ),
        (Preserve::Ttl, "ttl", "ttl", shape.ttl.is_some()),
    ] {
        match shape
            .preserve
            .as_ref()
            .map_or(!is_replaced, |all| all.contains(&it))
        {
            true if is_replaced => {
                let message =
                    format!("`{key}` and `preserve: {word}` exclude each other; keep one");
                return Err(blame(&[key], message));
            }
            true => kept.push(it),
            false => {}
        }
    }
    Ok(kept)
}

fn limits(copy: &Copy) -> RequestLimits {
    RequestLimits::new(&copy.limits.executor)
}

async fn draft(
    copy: &Copy,
    source: &Arc<Connection>,
    target: &Connection,
    table: &Table,
) -> Result<Draft> {
    let (shape, rows, limits) = (&copy.shape, &copy.from.rows, limits(copy));
    let original = source.existing_table(&names(copy)?.0).await;
    let original = original.at(&["from", "table"])?;
    let window = selection::window(rows)?;
    // A counter has neither a writetime nor a TTL.
    let kept = if table.has_counters() {
        Vec::new()
    } else {
        kept(shape)?
    };
    let mut reported = kept.clone();
    reported.extend(window.as_ref().map(|_| Preserve::Writetime));
    reported.retain(|_| !original.has_counters());
    let from = TableSource {
        cluster: None,
        table: copy.from.table.clone(),
        query: None,
        columns: selection::columns(rows, &original)?,
        r#where: rows.r#where.clone(),
    };
    let (mut reader, _) = read::reader(original, &from, &reported, &[], source, &limits).await?;
    reader.skipped = selection::skipped(rows, &reader)?;

    let mut fields = SourceFields::new(&reader, &kept, window, shape.explode.as_ref())?;
    let rules = Rules {
        transform: &shape.transform,
        ttl: shape.ttl.as_ref(),
        timestamp: shape.timestamp.as_ref(),
        nulls: Nulls::Unset,
        keeps_writetimes: kept.contains(&Preserve::Writetime),
    };
    columns::check_ttls(&rules, target).await?;
    let mut columns = columns::lay_out(&rules, &mut fields, table, target, &limits).await?;
    let key = fields.key_metadata(&mut columns.outputs);
    let filter = outputs::filter(&shape.transform)?;
    let mapper = columns
        .outputs
        .mapper(filter, &Style::default(), Some(&fields.slots))?;
    fields.check_all_used(&mapper, &shape.transform, table)?;

    let change = keys::compare(&fields, table);
    keys::check(&change, shape, table)?;
    let (fallback_writetime, fallback_ttl) = promises::fallback(shape)?;
    let copying = Copying {
        keeps_ttls: kept.contains(&Preserve::Ttl),
        same_key: change.is_same,
        merges: change.lost.is_some(),
        live: copy.live,
        key,
        unreported: fields.unreported.clone(),
        fallback_writetime,
        fallback_ttl,
    };
    let mut notes = promises::check(copy, &fields, &columns, &copying)?;
    notes.extend(promises::default_ttl(&reader, &copying).await?);
    notes.extend(read::notes(&reader));
    let is_plain = shape.transform.mapping.is_empty()
        && shape.transform.filter.is_none()
        && mapper.slots() == reader.slots
        && copying.same_key;
    let reshaper = fields.reshaper(&mapper);
    let mapper = (!is_plain || reshaper.is_some()).then(|| mapper.after(reshaper));
    Ok(Draft {
        reader,
        mapper,
        columns,
        copying,
        notes,
    })
}

/// Checks a copy of one table against both schemas, and prepares its statements.
pub async fn route(
    copy: &Copy,
    source: &Arc<Connection>,
    target: &Arc<Connection>,
) -> Result<Route> {
    let (from, to) = names(copy)?;
    if from == to
        && copy.to.writing.url.is_none()
        && source
            .node_ids()
            .iter()
            .any(|it| target.node_ids().contains(it))
    {
        let message =
            format!("{to} would be copied onto itself; name another cluster, keyspace or table");
        return Err(blame(&["to"], message));
    }
    let table = target.existing_table(&to).await;
    let table = table
        .map_err(|error| format!("{error:#}; `create: true` makes it from the source's schema"))
        .at(&["to", "table"])?;
    if table.is_view {
        return Err(blame(
            &["to", "table"],
            format!("{to} is a view; copy into its base table"),
        ));
    }
    let Draft {
        reader,
        mapper,
        columns,
        copying,
        notes,
    } = draft(copy, source, target, &table).await?;
    let Columns {
        outputs,
        row,
        assignments,
        ..
    } = columns;
    let (slots, same_key, merges) = (outputs.slots(), copying.same_key, copying.merges);
    // The scan needs less than the other half, as its pages are not printed.
    let (target, limits) = (Arc::clone(target), limits(copy).half());
    let writer = TableWriter::new(
        target,
        &table,
        &assignments,
        row,
        Some(copying),
        &slots,
        &limits,
    );
    Ok(Route {
        writer: Arc::new(writer.await.at(&["to"])?),
        reader: Arc::new(reader),
        mapper: mapper.map(Arc::new),
        mapping: values_of(&outputs),
        table,
        slots,
        assignments,
        same_key,
        merges,
        notes,
    })
}

/// The mapping, less the metadata that goes with each value as a matter of course.
fn values_of(outputs: &outputs::Outputs) -> Vec<(String, String)> {
    let is_implied = |from: &str| {
        ["field writetime(", "field expiry("]
            .iter()
            .any(|it| from.starts_with(it))
    };
    let all = outputs.described.iter().cloned();
    all.filter(|(_, from)| !is_implied(from)).collect()
}

pub async fn plan(
    copy: &Copy,
    source: &Arc<Connection>,
    target: &Arc<Connection>,
) -> Result<Pipeline> {
    let route = route(copy, source, target).await?;
    Ok(Pipeline {
        source: Source::Table(route.reader, route.mapper),
        target: Target::Table {
            default_ttl: target.default_ttl(&route.table.name).await?,
            writer: route.writer,
            sstables: None,
            leaves_rows: true,
        },
        sensitive: !copy.shape.transform.sensitive.is_empty(),
        mapping: route.mapping,
        notes: route.notes,
    })
}
