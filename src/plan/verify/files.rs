//! The rows that an unload prints, against the files that it printed them to.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::{Compared, Draft, KeyPart, Side, table};
use crate::cluster::{Column, ColumnKind, RequestLimits};
use crate::cql::Statement;
use crate::format::format_of;
use crate::plan::blame::{At, blame};
use crate::plan::outputs::{self, Outputs, Supply};
use crate::plan::{FileEnd, Files, Pipeline, Source, Target, read};
use crate::row::{Cell, FieldRef, Role, Slot, Wanted, WantedField, on_worker};
use crate::spec::{FieldKey, FileSource, Format, Mapped, OneOrMany, Unload};
use crate::storage::{self, Destination, strip_compression};

pub fn validate(unload: &Unload, base: &Path) -> Result<()> {
    read::validate_unload(unload, base)?;
    match Destination::new(&unload.to, base)? {
        Destination::Stdout => Err(blame(
            &["step"],
            "what goes to standard output cannot be read again",
        )),
        _ => Ok(()),
    }
}

pub async fn draft(unload: &Unload, pipeline: Pipeline, base: &Path) -> Result<Draft> {
    let (Source::Table(reader, _), Target::Files(end)) = (&pipeline.source, &pipeline.target)
    else {
        return Err(blame(&["step"], "the step writes no files"));
    };
    let (slots, mapping) = (&end.slots, &unload.transform.mapping);
    // The field that holds a column as it is.
    let field_of = |column: &Column| {
        let takes_it =
            |it: &Mapped| matches!(&it.field, Some(FieldKey::Name(name)) if *name == column.name);
        slots.iter().position(|slot| {
            let is_fed = mapping
                .get(&slot.name)
                .map_or(slot.name == column.name, takes_it);
            is_fed && slot.role == Role::Value && slot.ty == column.ty
        })
    };
    let is_volatile = |slot: &Slot| {
        let changes = |cql: &String| {
            Statement::parse(cql).is_ok_and(|it| it.is_volatile() || it.is(0, "ttl"))
        };
        mapping.get(&slot.name).is_some_and(|it| {
            it.cql.as_ref().is_some_and(changes)
                || Supply::mapped(it, &slot.name).is_ok_and(|it| it.is_volatile())
        })
    };
    let own_key = reader.table.columns.iter().filter(|it| it.is_key());
    let own_key: Option<Vec<usize>> = own_key.map(field_of).collect();
    let mut notes = Vec::new();
    let (key, partition_parts) = match &own_key {
        Some(key) => (key.clone(), reader.table.partition_key().len()),
        None => {
            notes.push(
                "the files lack the table's key, so rows are known by their values".to_owned(),
            );
            // The bytes of a nested value may change on the way through a file.
            let is_plain = |slot: &Slot| {
                slot.role == Role::Value && !slot.ty.is_nested() && !is_volatile(slot)
            };
            let key: Vec<_> = (0..slots.len())
                .filter(|&at| is_plain(&slots[at]))
                .collect();
            (key.clone(), key.len())
        }
    };

    let held: HashMap<_, _> = (reader.table.columns.iter())
        .filter_map(|it| Some((field_of(it)?, it)))
        .collect();
    let (mut columns, mut places) = (Vec::new(), Vec::new());
    for (at, slot) in slots
        .iter()
        .enumerate()
        .filter(|(_, it)| matches!(it.role, Role::Value | Role::Json))
    {
        let column = held.get(&at);
        let place = table::place_of(slot, slots);
        if key.contains(&at) && place.is_some_and(|it| it.writetime.or(it.expiry).is_none()) {
            continue;
        }
        places.extend(place);
        columns.push(Compared {
            slot: slot.clone(),
            multi_cell: column.is_some_and(|it| it.multi_cell),
            is_static: column.is_some_and(|it| it.kind == ColumnKind::Static),
            volatile: is_volatile(slot),
        });
    }
    let side = |source, by_token| Side {
        source,
        slots: slots.clone(),
        key: key.iter().copied().map(Some).collect(),
        places: places.clone(),
        ttl: Default::default(),
        by_token,
        spreads_statics: false,
    };
    let by_token = own_key.is_some() && reader.key.is_some() && table::has_tokens(reader);
    let files = read_back(end, base, &RequestLimits::new(&unload.limits.executor)).await?;
    let part = |at: &usize| KeyPart {
        slot: slots[*at].clone(),
        descending: false,
        withheld: false,
    };
    Ok(Draft {
        expected: side(pipeline.source.clone(), by_token),
        found: side(Source::Files(Arc::new(files)), false),
        key: key.iter().map(part).collect(),
        partition_parts,
        columns,
        in_step: false,
        unset_is_null: true,
        partial: None,
        screen: None,
        writers: Default::default(),
        mapping: pipeline.mapping.clone(),
        notes,
    })
}

/// Reads the files into the cells that they were printed from.
async fn read_back(end: &FileEnd, base: &Path, limits: &RequestLimits) -> Result<Files> {
    let (url, mut syntax) = (&end.settings.url, end.settings.syntax.clone());
    let nulls = syntax
        .null_values
        .iter()
        .cloned()
        .chain(syntax.null_replacement.take());
    syntax.null_values = OneOrMany::Many(nulls.collect());
    let by_position = syntax.header == Some(false)
        && format_of(strip_compression(url), syntax.format) == Format::Csv;
    let mut outputs = Outputs::default();
    for (position, slot) in end.slots.iter().enumerate() {
        let supply = match by_position {
            true => Supply::field(FieldRef::Position(position), &[]),
            false => Supply::by_name(&slot.name),
        };
        outputs.add(slot.clone(), supply, Cell::Null, Cell::Null);
    }
    let mapper = outputs.mapper(None, &outputs::style(&syntax, "from")?, None)?;
    let want = |field: &FieldRef| WantedField {
        field: field.clone(),
        needed_for: Some("the unload writes it".to_owned()),
    };
    let wanted = Wanted {
        fields: mapper.fields().iter().map(want).collect(),
        ..Wanted::default()
    };
    let settings = FileSource {
        url: OneOrMany::One(url.clone()),
        store: end.settings.store.clone(),
        syntax,
        ..FileSource::default()
    };
    let (from, base) = (settings.clone(), base.to_owned());
    let inputs = on_worker(move || storage::list(&from, &base))
        .await
        .at(&["to", "url"])?;
    Ok(Files::new(inputs, settings, wanted, mapper, None, limits))
}
