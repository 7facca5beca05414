//! The SELECT behind a table end.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

use crate::cluster::scan::TableReader;
use crate::cluster::{Column, Connection, RequestLimits, Table};
use crate::cql::{Select, Statement};
use crate::plan::blame::{At, blame};
use crate::row::{CqlType, Role, Slot, ident};
use crate::spec::{Preserve, TableName, TableSource};

/// The setting that the server's objections are most likely about.
pub fn path(from: &TableSource) -> &'static [&'static str] {
    match (&from.query, &from.r#where) {
        (Some(_), _) => &["from", "query"],
        (_, Some(_)) => &["from", "where"],
        _ => &["from"],
    }
}

pub fn table_name(from: &TableSource) -> Result<TableName> {
    match &from.query {
        Some(query) => Ok(Select::new(Statement::parse(query).at(path(from))?)
            .at(path(from))?
            .table),
        None => from
            .table
            .as_deref()
            .unwrap_or_default()
            .parse::<TableName>()
            .at(&["from", "table"]),
    }
}

pub async fn table(from: &TableSource, connection: &Connection) -> Result<Table> {
    let table = connection.existing_table(&table_name(from)?).await;
    table.at(&["from", "table"])
}

/// The end's own `query`, or else one for these selectors.
pub fn select(from: &TableSource, table: &TableName, selectors: &[String]) -> Result<Select> {
    let mut text = format!("SELECT {} FROM {table}", selectors.join(", "));
    if let Some(condition) = &from.r#where {
        let condition = Statement::parse(condition).at(path(from))?;
        let has_allow = condition.find(0..condition.len(), &["allow"]).is_some();
        text += &format!(
            " WHERE {}{}",
            condition.text,
            if has_allow { "" } else { " ALLOW FILTERING" }
        );
    }
    Select::new(Statement::parse(from.query.as_ref().unwrap_or(&text)).at(path(from))?)
        .at(path(from))
}

pub fn notes(reader: &TableReader) -> Vec<String> {
    reader
        .unsplit
        .map(|why| format!("the query is read in one piece, as {why}"))
        .into_iter()
        .collect()
}

/// The cell that carries what is kept of the value `name`.
pub fn metadata_slot(kept: Preserve, name: &str, per_element: bool) -> Slot {
    let (word, ty, role) = match kept {
        Preserve::Writetime => ("writetime", CqlType::BigInt, Role::Writetime),
        Preserve::Ttl => ("expiry", CqlType::Timestamp, Role::Expiry),
    };
    Slot {
        name: format!("{word}({name})"),
        ty: if per_element {
            CqlType::List(Box::new(ty))
        } else {
            ty
        },
        role,
    }
}

/// Reads the end's columns with their metadata, and then the `terms`, each under its name.
pub async fn reader(
    table: Table,
    from: &TableSource,
    preserve: &[Preserve],
    terms: &[(String, String)],
    connection: &Arc<Connection>,
    limits: &RequestLimits,
) -> Result<(TableReader, Vec<String>)> {
    if !preserve.is_empty() && (from.query.is_some() || table.has_counters()) {
        return Err(blame(
            &["preserve"],
            "`preserve` needs a `table` without counters, not a `query`",
        ));
    }
    let named = from
        .columns
        .iter()
        .map(|name| table.column(name).at(&["from", "columns"]));
    let mut columns: Vec<&Column> = named.collect::<Result<_>>()?;
    if columns.is_empty() {
        columns.extend(&table.columns);
    }
    let (mut selectors, mut slots, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    // What a server can report depends only on the kind of collection.
    let mut reported = HashMap::new();
    for column in columns {
        let name = ident(&column.name);
        selectors.push(name.to_string());
        slots.push(Slot::value(&column.name, column.ty.clone()));
        if column.is_key() || preserve.is_empty() {
            continue;
        }
        let kind = std::mem::discriminant(&column.ty);
        if column.multi_cell && !reported.contains_key(&kind) {
            reported.insert(
                kind,
                reports_elements(&table, column, connection, limits).await?,
            );
        }
        if column.multi_cell && !reported[&kind] {
            notes.push(format!("this cluster cannot report the metadata of {name}; on loading it takes that of its row"));
            continue;
        }
        for kept in [Preserve::Writetime, Preserve::Ttl]
            .into_iter()
            .filter(|kept| preserve.contains(kept))
        {
            selectors.push(format!(
                "{}({name})",
                if kept == Preserve::Ttl {
                    "TTL"
                } else {
                    "WRITETIME"
                }
            ));
            slots.push(metadata_slot(kept, &column.name, column.multi_cell));
        }
    }
    selectors.extend(terms.iter().map(|(_, term)| term.clone()));
    let shown = selectors.len();
    // The scan needs the partition key to tell how far it has come.
    let key = table
        .partition_key()
        .into_iter()
        .map(|name| ident(name).into_owned());
    selectors.extend(
        key.filter(|name| !selectors.contains(name))
            .collect::<Vec<_>>(),
    );

    let rows = select(from, &table.name, &selectors)?;
    let mut reader = TableReader::new(Arc::clone(connection), table, &rows, None, limits)
        .await
        .at(path(from))?;
    if from.query.is_none() {
        let computed = reader.slots[slots.len()..shown].iter().zip(terms);
        slots.extend(
            computed
                .map(|(slot, (name, _))| Slot::value(name, slot.ty.clone()))
                .collect::<Vec<_>>(),
        );
        reader.slots = slots;
    }
    notes.extend(self::notes(&reader));
    Ok((reader, notes))
}

async fn reports_elements(
    table: &Table,
    column: &Column,
    connection: &Connection,
    limits: &RequestLimits,
) -> Result<bool> {
    let probe = format!(
        "SELECT WRITETIME({}) FROM {}",
        ident(&column.name),
        table.name
    );
    match connection.prepare(&probe, limits).await {
        Ok(probe) => {
            let slots = crate::cluster::slots_of(probe.get_current_result_set_col_specs().get())?;
            Ok(matches!(
                slots[..],
                [Slot {
                    ty: CqlType::List(_),
                    ..
                }]
            ))
        }
        Err(failure) if failure.is_transient() => Err(failure.into()),
        Err(_) => Ok(false),
    }
}
