//! Planning a `load`: the files, where each value comes from, and the statements that write it.

mod counters;
mod fields;
mod files;
mod inspect;
mod query;
mod retry;
mod sieve;

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::Mutex;

use super::blame::{At, blame};
use super::columns::{self, Columns};
use super::outputs::{self, Outputs, field_ref};
use super::read::metadata_slot;
use super::{Action, Choices, Pipeline, Source, Step, Target};
use crate::cluster::RequestLimits;
use crate::cluster::write::{Metadata, TableWriter};
use crate::format::format_of;
use crate::row::{CqlType, FieldRef, Ignored, Role, Slot, Wanted, WantedField, on_worker};
use crate::spec::{FieldKey, Format, Load, MissingFields, TableName, TableTarget};
use crate::storage::{self, Input};
use crate::transform::Mapper;
pub use files::Files;
pub use query::modification;
pub use retry::{LOG, LogEntry};
pub use sieve::{Fate, Sieve, fingerprint};

/// Steps are planned together, but open their files in turn, as that takes memory and every core.
static OPENING: Mutex<()> = Mutex::const_new(());

/// How a row's cells are made and written.
struct Layout {
    outputs: Outputs,
    row: Metadata,
    /// The fields without which no row has a key, each with the column or marker that needs it.
    key_fields: Vec<(FieldRef, String)>,
    write: Write,
}

enum Write {
    Columns(Vec<crate::cluster::write::Assignment>),
    Query(Box<query::Draft>),
}

pub fn table_name(to: &TableTarget) -> Result<TableName> {
    match &to.query {
        Some(query) => Ok(modification(query)?.tables.swap_remove(0)),
        None => to
            .table
            .as_deref()
            .unwrap_or_default()
            .parse::<TableName>()
            .at(&["to", "table"]),
    }
}

pub fn validate(load: &Load) -> Result<()> {
    table_name(&load.to)?;
    outputs::style(&load.from.syntax, "from")?;
    outputs::validate(&load.transform)?;
    if load.from.syntax.header == Some(false)
        && load.transform.mapping.is_empty()
        && load.to.query.is_none()
    {
        let message = "without a header the fields have no names; add a `mapping` of columns to positions, such as `id: 0`";
        return Err(blame(&["from", "header"], message));
    }
    Ok(())
}

pub async fn list(load: &Load, base: &Path) -> Result<Vec<Input>> {
    let (from, base) = (load.from.clone(), base.to_owned());
    on_worker(move || storage::list(&from, &base))
        .await
        .at(&["from", "url"])
}

pub async fn plan(step: &Step, load: &Load, choices: &Choices) -> Result<Pipeline> {
    let Step {
        connection, loaded, ..
    } = step;
    let (limits, style) = (
        RequestLimits::new(&load.limits.executor),
        outputs::style(&load.from.syntax, "from")?,
    );
    let table = connection
        .existing_table(&table_name(&load.to)?)
        .await
        .at(&["to", "table"])?;
    if table.is_view {
        return Err(blame(
            &["to", "table"],
            format!("{} is a view; load its base table", table.name),
        ));
    }
    let increments = counters::as_query(load, &table)?;
    let load = increments.as_ref().unwrap_or(load);
    let rules = fields::rules(load);
    columns::check_ttls(&rules, connection).await?;
    let retry = step
        .record
        .as_ref()
        .filter(|_| step.verdict.action == Action::RetryRejects);
    let (inputs, settings, entries) = match retry {
        Some(record) => retry::inputs(step, load, record).await?,
        None => (
            list(load, &loaded.base).await?,
            load.from.clone(),
            Vec::new(),
        ),
    };
    let filter = outputs::filter(&load.transform)?;
    let lay_out = async |absent: &[FieldRef]| {
        let layout = match &load.to.query {
            Some(text) => {
                query::lay_out(load, text, &table, connection, &limits, retry.is_some()).await?
            }
            None => {
                let mut fields = fields::FileFields {
                    key_inputs: Vec::new(),
                    load,
                    absent,
                };
                let Columns {
                    outputs,
                    row,
                    key_fields,
                    assignments,
                } = columns::lay_out(&rules, &mut fields, &table, connection, &limits).await?;
                Layout {
                    outputs,
                    row,
                    key_fields,
                    write: Write::Columns(assignments),
                }
            }
        };
        let mapper = layout.outputs.mapper(filter.clone(), &style, None)?;
        anyhow::Ok((
            wanted(load, &layout, &mapper, filter.as_ref()),
            layout,
            mapper,
        ))
    };

    let (mut wanted, mut layout, mut mapper) = lay_out(&[]).await?;
    if inputs
        .iter()
        .any(|input| format_of(input.file_name(), settings.syntax.format) == Format::Csv)
    {
        layout.outputs.check_for_text(filter.as_ref())?;
    }
    let turn = OPENING.lock().await;
    let headers = inspect::headers(&inputs, &settings, &wanted)
        .await
        .at(&["from"])?;
    drop(turn);
    let needs_all = load.missing_fields == Some(MissingFields::Reject);
    if !headers.absent.is_empty() && load.to.query.is_none() && !needs_all {
        (wanted, layout, mapper) = lay_out(&headers.absent).await?;
    }

    let Layout {
        outputs,
        mut row,
        write,
        ..
    } = layout;
    let mut slots = outputs.slots();
    let takes_stamps = match &write {
        Write::Columns(_) => !table.has_counters() && !row.preserved,
        Write::Query(draft) => draft.takes_stamps,
    };
    let restamps = (retry.is_some() || choices.restamps) && takes_stamps && row.writetime.is_none();
    if restamps {
        (row.writetime, row.derived) = (Some(slots.len()), true);
        slots.push(Slot {
            name: "timestamp".to_owned(),
            ty: CqlType::BigInt,
            role: Role::Writetime,
        });
    }
    let mut leaves_rows = true;
    let shared = Arc::clone(connection);
    let writer = match write {
        Write::Columns(assignments) => {
            TableWriter::for_table(shared, &table, &assignments, row, &slots, &limits).await
        }
        Write::Query(draft) => {
            leaves_rows = draft.leaves_rows;
            TableWriter::for_query(shared, &table, draft.finish(row), &slots, &limits).await
        }
    };
    let writer = Arc::new(writer.at(&["to"])?);

    let mut files = Files::new(
        inputs,
        settings,
        wanted,
        mapper,
        Some(Arc::clone(&writer)),
        &limits,
    );
    (files.restamps, files.retried, files.needs_all) = (restamps, entries, needs_all);
    let (limits, expects_rejects) = (
        load.limits.clone(),
        choices.dry_run || step.verdict.action != Action::Run,
    );
    let read = retry.map_or(0, |record| record.progress.counts.read);
    let turn = OPENING.lock().await;
    let files = on_worker(move || {
        let _turn = turn;
        retry::check_counts(&files, read)?;
        inspect::sample(&mut files, &limits, expects_rejects)?;
        Ok(files)
    });
    Ok(Pipeline {
        source: Source::Files(Arc::new(files.await.at(&["from"])?)),
        target: Target::Table {
            writer,
            sstables: None,
            leaves_rows,
            default_ttl: connection.default_ttl(&table.name).await?,
        },
        sensitive: !load.transform.sensitive.is_empty(),
        mapping: outputs.described,
        notes: headers.settled,
    })
}

fn wanted(
    load: &Load,
    layout: &Layout,
    mapper: &Mapper,
    filter: Option<&crate::transform::Expression>,
) -> Wanted {
    let want = |field: &FieldRef| {
        let for_key = layout
            .key_fields
            .iter()
            .find(|(key, _)| key == field)
            .map(|(_, user)| user.clone());
        let for_filter = filter
            .filter(|it| it.fields().contains(field))
            .map(|_| "filter".to_owned());
        let setting = layout
            .outputs
            .setting_for(field)
            .or(for_filter)
            .filter(|_| load.missing_fields.is_none())
            .map(|path| format!("`{path}`"));
        WantedField {
            field: field.clone(),
            needed_for: setting.or(for_key).map(|user| format!("{user} needs it")),
        }
    };
    let ignore = &load.transform.ignore;
    // A field's metadata goes with it, and is of no use where it feeds a key or the filter.
    let known = ignore
        .iter()
        .map(field_ref)
        .chain(mapper.fields().iter().cloned());
    let spare_metadata = known.flat_map(|field| {
        load.preserve
            .iter()
            .map(move |&kept| FieldRef::Name(metadata_slot(kept, &field.to_string(), false).name))
    });
    let ignored = match ignore
        .iter()
        .any(|key| matches!(key, FieldKey::Name(name) if name == "*"))
    {
        true => Ignored::All,
        false => Ignored::These(ignore.iter().map(field_ref).chain(spare_metadata).collect()),
    };
    Wanted {
        fields: mapper.fields().iter().map(want).collect(),
        ignored,
    }
}
