//! The rows that a step writes, against the table that it writes them to.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

use super::{Compared, Draft, KeyPart, Place, Side, Ttl, writers};
use crate::cluster::scan::TableReader;
use crate::cluster::write::TableWriter;
use crate::cluster::{Column, ColumnKind, Connection, Partitioner, RequestLimits, Table};
use crate::plan::blame::{At, blame};
use crate::plan::outputs::Supply;
use crate::plan::read::{self, metadata_slot};
use crate::plan::{Choices, Pipeline, Source, Step, Target, load};
use crate::row::{Role, Slot};
use crate::spec::{Load, OneOrMany, Preserve, TableSource, Timestamp, Transform, Verify};
use crate::transform::Expression;

/// A step that writes columns, as it is planned.
pub struct Writing<'a> {
    pub source: Source,
    pub writer: &'a Arc<TableWriter>,
    pub mapping: Vec<(String, String)>,
    pub transform: &'a Transform,
    pub timestamp: Option<&'a Timestamp>,
    pub limits: RequestLimits,
}

pub async fn of_load(
    step: &Step,
    verify: &Verify,
    load: &Load,
    choices: &Choices,
) -> Result<Draft> {
    let pipeline = load::plan(step, load, choices).await?;
    let writing = Writing {
        source: pipeline.source.clone(),
        writer: writer_of(&pipeline)?,
        mapping: pipeline.mapping.clone(),
        transform: &load.transform,
        timestamp: load.timestamp.as_ref(),
        limits: RequestLimits::new(&load.limits.executor),
    };
    draft(writing, verify, &step.connection).await
}

pub fn writer_of(pipeline: &Pipeline) -> Result<&Arc<TableWriter>> {
    match &pipeline.target {
        Target::Table { writer, .. } => Ok(writer),
        _ => Err(blame(&["step"], "the step writes no table")),
    }
}

pub async fn draft(
    writing: Writing<'_>,
    verify: &Verify,
    connection: &Arc<Connection>,
) -> Result<Draft> {
    let Writing {
        source,
        writer,
        mapping,
        transform,
        timestamp,
        limits,
    } = writing;
    let table = connection.existing_table(&writer.table).await?;
    let (slots, row) = writer.layout();
    let is_volatile = |timestamp: Option<&Timestamp>| {
        let expression = timestamp.and_then(|it| Expression::compile(it.expr.as_ref()?).ok());
        expression.is_some_and(|it| it.is_volatile())
    };
    let default = match slots.iter().any(|it| it.role == Role::Expiry) {
        true => 0,
        false => connection.default_ttl(&table.name).await?,
    };
    let ttl = |slot: Option<usize>| Ttl {
        slot: slot.filter(|slot| slots[*slot].role == Role::Ttl),
        default,
    };
    let (mut columns, mut places, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    let mut key = vec![None; table.columns.iter().filter(|it| it.is_key()).count()];
    let by_column: HashMap<_, _> = (transform.mapping.iter())
        .filter_map(|entry| Some((&table.column(entry.0).ok()?.name, entry)))
        .collect();
    for assignment in &writer.assignments {
        let (column, own) = (&assignment.column, assignment.metadata);
        let mapped = by_column.get(&column.name).copied();
        let position = table.columns[..key.len()]
            .iter()
            .position(|it| it.name == column.name);
        match (assignment.term.plain_slot(), position) {
            (None, Some(_)) => {
                let why =
                    "only the server knows this key, so the rows cannot be paired; use `expr`";
                return Err(blame(&["mapping", &column.name], why));
            }
            (None, None) => notes.push(format!(
                "{} is not compared, as the server works it out",
                column.name
            )),
            (slot, Some(position)) => key[position] = slot,
            (Some(value), None) => {
                let supply = mapped
                    .map(|(name, it)| Supply::mapped(it, name))
                    .transpose()?;
                columns.push(Compared {
                    slot: slots[value].clone(),
                    multi_cell: column.multi_cell,
                    is_static: column.kind == ColumnKind::Static,
                    volatile: supply.is_some_and(|it| it.is_volatile()),
                });
                let timestamp = mapped
                    .and_then(|(_, it)| it.timestamp.as_ref())
                    .or(timestamp);
                places.push(Place {
                    value,
                    writetime: own
                        .writetime
                        .or(row.writetime)
                        .filter(|_| !is_volatile(timestamp)),
                    // A TTL does not say when it began.
                    expiry: own
                        .lifetime
                        .filter(|slot| slots[*slot].role == Role::Expiry),
                    ttl: ttl(own.lifetime.or(row.lifetime)),
                });
            }
        }
    }
    let kept = [
        (
            Preserve::Writetime,
            places.iter().any(|it| it.writetime.is_some()),
        ),
        (Preserve::Ttl, places.iter().any(|it| it.expiry.is_some())),
    ];
    let kept: Vec<_> = kept
        .into_iter()
        .filter(|it| it.1 && !verify.absent)
        .map(|it| it.0)
        .collect();
    let found = found(&table, &columns, &kept, connection, &limits).await?;
    let unknown =
        places
            .iter()
            .zip(&found.places)
            .zip(&columns)
            .filter(|((expected, found), _)| {
                kept.contains(&Preserve::Writetime)
                    && expected.writetime.and(found.writetime).is_none()
            });
    notes.extend(unknown.map(|(_, it)| format!("of {} only the value is compared", it.slot.name)));
    let has_rows = !key.contains(&None);
    let mut draft = Draft {
        expected: Side {
            source,
            slots: slots.to_vec(),
            key,
            places,
            ttl: ttl(row.lifetime),
            by_token: false,
            spreads_statics: columns.iter().any(|it| it.is_static),
        },
        found,
        key: key_of(&table, connection).await?,
        partition_parts: table.partition_key().len(),
        columns,
        in_step: false,
        unset_is_null: false,
        partial: (!has_rows).then_some("the step writes only static columns"),
        screen: None,
        writers: Default::default(),
        mapping,
        notes,
    };
    draft.writers = writers::plan(verify, writer, &table, &draft, connection, &limits).await?;
    Ok(draft)
}

/// Reads the table's key and `columns`, with the metadata that is `kept`.
pub async fn found(
    table: &Table,
    columns: &[Compared],
    kept: &[Preserve],
    connection: &Arc<Connection>,
    limits: &RequestLimits,
) -> Result<Side> {
    let key: Vec<_> = table
        .columns
        .iter()
        .filter(|it| it.is_key())
        .map(|it| it.name.clone())
        .collect();
    let names = key.iter().chain(columns.iter().map(|it| &it.slot.name));
    let from = TableSource {
        cluster: None,
        table: Some(table.name.to_string()),
        query: None,
        columns: OneOrMany::Many(names.cloned().collect()),
        r#where: None,
    };
    let (reader, _) = read::reader(table.clone(), &from, kept, &[], connection, limits)
        .await
        .at(&["to"])?;
    let slots = reader.slots.clone();
    let place = |column: &Compared| place_of(&column.slot, &slots);
    Ok(Side {
        key: (0..key.len()).map(Some).collect(),
        places: columns.iter().filter_map(place).collect(),
        ttl: Ttl::default(),
        by_token: has_tokens(&reader),
        spreads_statics: false,
        source: Source::Table(Arc::new(reader), None),
        slots,
    })
}

/// Whether it reads by tokens that can be worked out here.
pub fn has_tokens(reader: &TableReader) -> bool {
    reader.connection.partitioner == Partitioner::Murmur3 && reader.unsplit.is_none()
}

/// Where `value` and its metadata are among `slots`.
pub fn place_of(value: &Slot, slots: &[Slot]) -> Option<Place> {
    let find = |it: &Slot| {
        slots
            .iter()
            .position(|slot| (&slot.name, slot.role) == (&it.name, it.role))
    };
    Some(Place {
        value: find(value)?,
        writetime: find(&metadata_slot(Preserve::Writetime, &value.name, false)),
        expiry: find(&metadata_slot(Preserve::Ttl, &value.name, false)),
        ttl: Ttl::default(),
    })
}

pub async fn key_of(table: &Table, connection: &Connection) -> Result<Vec<KeyPart>> {
    let orders = "SELECT column_name, clustering_order FROM system_schema.columns \
        WHERE keyspace_name = ? AND table_name = ?";
    let name = (&table.name.keyspace, &table.name.table);
    let orders = connection.lookup::<(String, String)>(orders, name).await?;
    let part = |column: &Column| KeyPart {
        slot: Slot::value(&column.name, column.ty.clone()),
        descending: orders
            .iter()
            .any(|(name, order)| *name == column.name && order.eq_ignore_ascii_case("desc")),
        withheld: false,
    };
    Ok(table
        .columns
        .iter()
        .filter(|it| it.is_key())
        .map(part)
        .collect())
}
