//! Planning an `unload`: which fields are written, and where.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::select;
use crate::cluster::scan::TableReader;
use crate::cluster::{ColumnKind, Connection, RequestLimits};
use crate::cql::Statement;
use crate::format::Encoder;
use crate::plan::blame::{At, blame};
use crate::plan::outputs::{self, Outputs, Supply, field_ref};
use crate::plan::{Action, FileEnd, Pipeline, Source, Step, Target};
use crate::row::{Cell, CqlType, FieldRef, Role, Slot, did_you_mean, on_worker};
use crate::spec::{Dialect, Preserve, Transform, Unload, Verb};
use crate::storage::{Destination, Naming};
use crate::transform::Feed;

pub fn validate_unload(unload: &Unload, base: &Path) -> Result<()> {
    select::table_name(&unload.from)?;
    Destination::new(&unload.to, base).at(&["to", "url"])?;
    Naming::new(&unload.to, "").at(&["to", "file_names"])?;
    outputs::style(&unload.to.syntax, "to")?;
    outputs::validate(&unload.transform)?;
    for (key, mapped) in &unload.transform.mapping {
        if mapped.ttl.is_some() || mapped.timestamp.is_some() {
            return Err(blame(
                &["mapping", key],
                "a file's field has no `ttl` or `timestamp`; to write them, use `preserve`",
            ));
        }
        if mapped.cql.is_some() && unload.from.query.is_some() {
            return Err(blame(
                &["mapping", key],
                "with a `query`, write the selector into the query itself",
            ));
        }
    }
    Ok(())
}

/// Refuses a place that holds other output, unless it is this step's own and unfinished.
pub async fn check_output(step: &Step) -> Result<()> {
    let Verb::Unload(unload) = &step.spec().verb else {
        return Ok(());
    };
    if step.verdict.action == Action::Resume {
        return Ok(());
    }
    let (destination, overwrite) = (
        Destination::new(&unload.to, &step.loaded.base)?,
        unload.to.overwrite,
    );
    on_worker(move || destination.check_free(overwrite))
        .await
        .at(&["to", "url"])
}

pub async fn plan_unload(
    unload: &Unload,
    connection: &Arc<Connection>,
    base: &Path,
) -> Result<Pipeline> {
    let Unload {
        from,
        to,
        transform,
        preserve,
        ..
    } = unload;
    let mut terms = Vec::new();
    for (key, term) in transform
        .mapping
        .iter()
        .filter_map(|(key, mapped)| Some((key, mapped.cql.as_ref()?)))
    {
        let term = Statement::parse(term).at(&["mapping", key, "cql"])?;
        if term
            .find(0..term.len(), &[",", ";", "from", "as"])
            .is_some()
        {
            return Err(blame(
                &["mapping", key, "cql"],
                "expected a single selector, such as `toJson(tags)`",
            ));
        }
        terms.push((term_name(key), term.text));
    }
    let limits = RequestLimits::new(&unload.limits.executor);
    let table = select::table(from, connection).await?;
    let (reader, notes) =
        select::reader(table, from, preserve, &terms, connection, &limits).await?;

    let outputs = fields(transform, &reader.slots, reader.slots.len() - terms.len())?;
    let (filter, mut slots) = (outputs::filter(transform)?, outputs.slots());
    let is_plain = filter.is_none() && transform.mapping.is_empty() && slots == reader.slots;
    let style = outputs::style(&to.syntax, "to")?;
    let mapper = (!is_plain)
        .then(|| outputs.mapper(filter, &style, Some(&reader.slots)))
        .transpose()?;
    if to.syntax.dialect == Some(Dialect::Dsbulk) {
        spell_writetimes(transform, &reader, &mut slots)?;
    }
    let destination = Destination::new(to, base)?;
    let schema = match destination {
        Destination::Folder(_) if to.manifest != Some(false) => {
            let table = format!("TABLE {}", reader.table.name);
            connection
                .describe(&table)
                .await
                .ok()
                .map(|it| it.join("\n"))
        }
        _ => None,
    };
    let key = (reader.table.columns.iter()).filter(|it| it.kind == ColumnKind::PartitionKey);
    let end = FileEnd {
        destination,
        settings: to.clone(),
        slots,
        schema,
        key_types: key.map(|it| it.ty.clone()).collect(),
        memory: limits.row_memory(),
    };
    end.encoder().at(&["to"])?;
    Ok(Pipeline {
        source: Source::Table(Arc::new(reader), mapper.map(Arc::new)),
        target: Target::Files(Box::new(end)),
        sensitive: !transform.sensitive.is_empty(),
        mapping: outputs.described,
        notes,
    })
}

impl FileEnd {
    pub fn encoder(&self) -> Result<Encoder> {
        let name = match &self.destination {
            Destination::File(file) => file.file_name(),
            Destination::Stdout | Destination::Folder(_) => String::new(),
        };
        Ok(Encoder::new(&name, &self.settings.syntax, &self.slots)?
            .with_partition_key(&self.key_types))
    }
}

/// DSBulk writes what `writetime()` selects as a timestamp, not as a number.
fn spell_writetimes(
    transform: &Transform,
    reader: &TableReader,
    fields: &mut [Slot],
) -> Result<()> {
    let select = Statement::parse(reader.cql())?;
    let stamps: Vec<_> = select
        .writetimes()
        .filter_map(|at| reader.slots.get(at))
        .collect();
    for field in fields {
        let source = match transform.mapping.get(&field.name) {
            None => Some(field.name.clone()),
            Some(mapped) if mapped.cql.is_some() => Some(term_name(&field.name)),
            Some(mapped) => mapped.field.as_ref().map(|it| field_ref(it).to_string()),
        };
        let is_stamp = stamps.iter().any(|it| Some(&it.name) == source.as_ref());
        if is_stamp && field.role == Role::Value && field.ty == CqlType::BigInt {
            (field.role, field.ty) = (Role::Writetime, CqlType::Timestamp);
        }
    }
    Ok(())
}

fn term_name(key: &str) -> String {
    format!("cql({key})")
}

/// The first `own` of the `read` slots keep their names and order. A plain field renames its column.
fn fields(transform: &Transform, read: &[Slot], own: usize) -> Result<Outputs> {
    let find = |field: &FieldRef, path: &[&str]| {
        let found = match field {
            FieldRef::Position(position) => Some(*position).filter(|position| *position < own),
            FieldRef::Name(name) => read.iter().position(|slot| slot.name == *name),
        };
        found.ok_or_else(|| {
            let hint = did_you_mean(&field.to_string(), read.iter().map(|slot| &*slot.name));
            blame(path, format!("no column `{field}` is read{hint}"))
        })
    };
    let mut left_out = Vec::new();
    for field in transform
        .ignore
        .iter()
        .map(field_ref)
        .filter(|field| field.to_string() != "*")
    {
        left_out.push(find(&field, &["ignore"])?);
    }
    // Each with its place: that of the column which it replaces or renames, else the end.
    let mut fields: Vec<(usize, Slot, Supply)> = Vec::new();
    let by_name = transform.match_by_name != Some(false);
    let mut renamed = Vec::new();
    for (key, mapped) in &transform.mapping {
        let supply = match mapped.cql {
            Some(_) => Supply::field(FieldRef::Name(term_name(key)), &["mapping", key]),
            None => Supply::mapped(mapped, key)?,
        };
        let replaced = read.iter().position(|slot| slot.name == *key);
        let (slot, source) = match &supply.feed {
            Feed::Field(field) => {
                let source = find(field, &["mapping", key])?;
                renamed.push((source, key));
                (
                    Slot {
                        name: key.clone(),
                        ..read[source].clone()
                    },
                    Some(source),
                )
            }
            Feed::Constant(_) => (Slot::value(key, CqlType::Text), None),
            Feed::Expr(_) => (
                Slot {
                    name: key.clone(),
                    ty: CqlType::Text,
                    role: Role::Json,
                },
                None,
            ),
        };
        left_out.extend(replaced.into_iter().chain(source));
        let place = replaced.or(source).filter(|place| by_name && *place < own);
        let derived = derived_metadata(key, &supply, read);
        let both = [(slot, supply)].into_iter().chain(derived);
        fields.extend(both.map(|(slot, supply)| (place.unwrap_or(usize::MAX), slot, supply)));
    }
    // Metadata follows the column that it stands after.
    let mut column = 0;
    for (index, slot) in read[..own].iter().enumerate() {
        column = if slot.role == Role::Value {
            index
        } else {
            column
        };
        let mut names: Vec<&String> = renamed
            .iter()
            .filter(|it| it.0 == column && index != column)
            .map(|it| it.1)
            .collect();
        let is_replaced = index != column
            && transform
                .mapping
                .get(&read[column].name)
                .is_some_and(|it| it.field.is_none());
        if by_name && names.is_empty() && (is_replaced || !left_out.contains(&column)) {
            names.push(&read[column].name);
        }
        for name in names.into_iter().filter(|_| !left_out.contains(&index)) {
            let name = match slot.name.split_once('(').filter(|_| index != column) {
                Some((word, _)) => format!("{word}({name})"),
                None => name.clone(),
            };
            if fields
                .iter()
                .any(|(_, slot, _)| index != column && slot.name == name)
            {
                continue;
            }
            let place = if by_name { index } else { usize::MAX };
            fields.push((
                place,
                Slot {
                    name,
                    ..slot.clone()
                },
                Supply::by_name(&slot.name),
            ));
        }
    }
    fields.sort_by_key(|(place, ..)| *place);
    let mut outputs = Outputs::default();
    for (_, slot, supply) in fields {
        outputs.add(slot, supply, Cell::Null, Cell::Null);
    }
    Ok(outputs)
}

/// An expression's field takes the newest writetime and the earliest expiry of its inputs.
fn derived_metadata(key: &str, supply: &Supply, read: &[Slot]) -> Vec<(Slot, Supply)> {
    let derive = |kept| {
        let beside = |field: &FieldRef| {
            let column = match field {
                FieldRef::Name(name) => name,
                FieldRef::Position(position) => &read.get(*position)?.name,
            };
            let name = select::metadata_slot(kept, column, false).name;
            read.iter()
                .any(|it| it.name == name && it.role != Role::Value)
                .then_some(FieldRef::Name(name))
        };
        let inputs: Vec<_> = supply.fields().iter().filter_map(beside).collect();
        let slot = select::metadata_slot(kept, key, false);
        let role = slot.role;
        (matches!(supply.feed, Feed::Expr(_)) && !inputs.is_empty())
            .then(|| (slot, Supply::combining(role, inputs)))
    };
    [Preserve::Writetime, Preserve::Ttl]
        .into_iter()
        .filter_map(derive)
        .collect()
}
