//! A user's statement: what feeds its markers, and how it is safe to send.

use std::collections::HashMap;

use anyhow::Result;

use super::{Layout, Write, fields};
use crate::cluster::write::{Bind, Metadata, Method, Query, Template};
use crate::cluster::{Connection, RequestLimits, Table, slots_of};
use crate::cql::{Modification, Part, Statement};
use crate::plan::blame::{At, blame};
use crate::plan::columns::VOLATILE_KEY;
use crate::plan::outputs::{Outputs, Supply};
use crate::row::{Cell, CqlType, FieldRef, Slot, did_you_mean};
use crate::spec::{Dialect, EpochUnit, Load, Nulls};

const QUERY: &[&str] = &["to", "query"];

/// A query that lacks only the slots of its row's metadata.
pub struct Draft {
    query: Query,
    /// Whether rsbulk binds its timestamp.
    pub takes_stamps: bool,
    pub leaves_rows: bool,
}

impl Draft {
    pub fn finish(self, metadata: Metadata) -> Query {
        Query {
            metadata,
            ..self.query
        }
    }
}

pub fn modification(query: &str) -> Result<Modification> {
    Modification::new(Statement::parse(query).at(QUERY)?).at(QUERY)
}

pub async fn lay_out(
    load: &Load,
    text: &str,
    table: &Table,
    connection: &Connection,
    limits: &RequestLimits,
    is_retry: bool,
) -> Result<Layout> {
    let query = modification(text)?;
    let takes_stamps = !(table.has_counters() || query.is_conditional() || query.sets("timestamp"))
        && (load.timestamp.is_some() || connection.features(&table.name).await?.timestamps);
    check_settings(load, &query, table, takes_stamps)?;
    let parts = query.parts(load.ttl.is_some(), takes_stamps);
    let cql: String = parts.iter().map(Part::positional).collect();
    let prepared = connection.prepare(&cql, limits).await.at(QUERY)?;
    let specs = prepared.get_variable_col_specs();
    let markers = slots_of(specs)?;
    let mut tables = Vec::new();
    for name in &query.tables {
        tables.push(connection.existing_table(name).await.at(QUERY)?);
    }
    let columns = || tables.iter().flat_map(|table| &table.columns);

    let (mut outputs, mut template, mut key_fields) =
        (Outputs::default(), Template::default(), Vec::new());
    let mut typed = markers
        .iter()
        .zip(specs.iter().map(|spec| spec.table_spec()));
    let (mut names, mut slots, mut keys) = (Vec::new(), HashMap::new(), Vec::new());
    // In DSBulk's files, a writetime counts what the timestamps do.
    let syntax = &load.from.syntax;
    let has_own = syntax.dialect == Some(Dialect::Dsbulk) && syntax.values.unit.is_some();
    let stamp_unit = (!has_own).then_some(EpochUnit::Us);
    for part in parts {
        let is_text = matches!(part, Part::Text(_));
        template = match (part, if is_text { None } else { typed.next() }) {
            (Part::Text(text), _) => template.text(&text),
            (Part::Ttl, _) => template.bind(Bind::Ttl),
            (Part::Timestamp, _) => template.bind(Bind::Timestamp),
            (Part::Marker(_), None) => {
                return Err(blame(
                    QUERY,
                    "the server finds fewer markers in it than there are",
                ));
            }
            (
                Part::Marker(marker),
                Some((
                    Slot {
                        name: column, ty, ..
                    },
                    owner,
                )),
            ) => {
                let by_position = marker.name.is_none() && load.from.syntax.header == Some(false);
                let name = marker.name.unwrap_or_else(|| column.clone());
                let supply = match load.transform.mapping.get(&name) {
                    Some(mapped) => Supply::mapped(mapped, &name)?,
                    None if by_position => Supply::field(FieldRef::Position(names.len()), QUERY),
                    None if load.transform.match_by_name != Some(false)
                        && load.from.syntax.header != Some(false) =>
                    {
                        Supply::field(FieldRef::Name(name.clone()), QUERY)
                    }
                    None => {
                        return Err(blame(
                            &["mapping"],
                            format!("the marker `:{name}` has no source; add it to `mapping`"),
                        ));
                    }
                };
                let is_owner = |it: &&Table| {
                    it.name.keyspace == owner.ks_name() && it.name.table == owner.table_name()
                };
                let mut own = tables.iter().filter(is_owner).flat_map(|it| &it.columns);
                let is_key = own.any(|it| it.is_key() && it.name == *column);
                if is_key && supply.is_volatile() {
                    return Err(blame(&["mapping", &name], VOLATILE_KEY));
                }
                key_fields.extend(
                    supply
                        .fields()
                        .iter()
                        .filter(|_| is_key)
                        .map(|it| (it.clone(), format!("`:{name}`"))),
                );
                // The server fails on a list operand that is unset, and on a counter's that is null.
                let may_be_unset = marker.may_be_unset
                    && !is_key
                    && !(marker.is_operand && matches!(ty, CqlType::List(_)));
                let missing = if may_be_unset {
                    Cell::Unset
                } else {
                    Cell::Null
                };
                let null = if load.to.nulls == Nulls::Delete && !marker.is_operand {
                    Cell::Null
                } else {
                    missing
                };
                // One slot for each name, so that an expression gives its markers the same value.
                let same = (
                    name.clone(),
                    ty.to_string(),
                    may_be_unset,
                    null == Cell::Null,
                    by_position.then_some(names.len()),
                    column == "[timestamp]",
                );
                let slot = slots.entry(same).or_insert_with(|| match &**column {
                    "[timestamp]" => outputs.writetime(name.clone(), supply, stamp_unit),
                    _ => outputs.add(Slot::value(&name, ty.clone()), supply, null, missing),
                });
                names.push(name);
                keys.extend(is_key.then_some(*slot));
                template.bind(Bind::Slot(*slot))
            }
        };
    }
    if let Some(key) = load
        .transform
        .mapping
        .keys()
        .find(|key| !names.contains(key))
    {
        let hint = did_you_mean(key, names.iter().map(String::as_str));
        let why = format!("the query has no marker `:{key}`{hint}");
        return Err(blame(&["mapping", key], why));
    }
    let row = fields::rules(load).row_metadata(&mut outputs)?;

    let lists = || columns().filter(|column| column.is_open_list());
    let assigns_list = lists().any(|list| query.touches(&list.name));
    let has_own_stamps = !takes_stamps || load.timestamp.is_some() || is_retry;
    let is_delete = query.statement.is(0, "delete");
    let keys_are_bound = columns()
        .filter(|it| it.is_key())
        .all(|key| markers.iter().any(|it| it.name == key.name));
    let accumulates = columns().any(|it| it.multi_cell && query.edits_list(&it.name));
    let method = if table.has_counters() && !is_delete {
        if query.is_batch() {
            Method::Once { conditional: false }
        } else {
            Method::Increment
        }
    } else if query.is_conditional() {
        Method::Once { conditional: true }
    } else if lists().any(|list| query.edits_list(&list.name))
        || (assigns_list && has_own_stamps && !is_delete)
        || (query.statement.is_volatile() && (!keys_are_bound || accumulates))
    {
        Method::Once { conditional: false }
    } else {
        Method::Repeatable {
            batched: !query.is_batch() && !table.has_counters(),
        }
    };
    let deletes = query
        .statement
        .find(0..query.statement.len(), &["delete"])
        .is_some();
    let leaves_rows = !deletes && !query.sets("ttl");
    let query = Query {
        template,
        method,
        metadata: row,
        keys,
        assigns_list,
        one_partition: !query.is_batch(),
    };
    Ok(Layout {
        outputs,
        row,
        key_fields,
        write: Write::Query(Box::new(Draft {
            query,
            takes_stamps,
            leaves_rows,
        })),
    })
}

fn check_settings(
    load: &Load,
    query: &Modification,
    table: &Table,
    takes_stamps: bool,
) -> Result<()> {
    let mut mapping = load.transform.mapping.iter();
    if let Some((key, _)) =
        mapping.find(|(_, it)| it.cql.is_some() || it.ttl.is_some() || it.timestamp.is_some())
    {
        return Err(blame(
            &["mapping", key],
            "with a `query`, write `cql`, `ttl` and `timestamp` into the query itself",
        ));
    }
    if !load.preserve.is_empty() {
        return Err(blame(
            &["preserve"],
            "`preserve` needs a `table`, not a `query`",
        ));
    }
    if load.timestamp.is_some() && !takes_stamps {
        return Err(blame(
            &["timestamp"],
            "the query sets its own timestamp, or has a condition or a counter and takes none",
        ));
    }
    if load.ttl.is_some()
        && (query.sets("ttl") || table.has_counters() || query.statement.is(0, "delete"))
    {
        return Err(blame(&["ttl"], "the query sets its own TTL, or takes none"));
    }
    Ok(())
}
