//! A look at the files before anything is written: their headers, and the first rows.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt};
use indexmap::{IndexMap, IndexSet};
use serde::de::IgnoredAny;

use super::files::Files;
use crate::format::{Chunk, Reader};
use crate::row::{
    Field, FieldRef, FilePlace, Ignored, Wanted, closest, cores, on_worker, printable,
};
use crate::spec::{FileSource, Limits};
use crate::storage::Input;

const SAMPLE_BYTES: usize = 64 << 10;
/// Fewer bad rows than this say nothing about the rest.
const TELLING_ROWS: usize = 3;

pub struct Headers {
    /// The wanted fields that no input has.
    pub absent: Vec<FieldRef>,
    /// What the files' content has decided.
    pub settled: Vec<String>,
}

/// Opens every local file, and the first download.
pub async fn headers(inputs: &[Input], settings: &FileSource, wanted: &Wanted) -> Result<Headers> {
    let is_cheap =
        |(index, input): &(usize, &Input)| input.rereadable() && (input.is_local() || *index == 0);
    let seen: Vec<Input> = inputs
        .iter()
        .enumerate()
        .filter(is_cheap)
        .map(|(_, input)| input.clone())
        .collect();
    let mut present = vec![seen.len() < inputs.len(); wanted.fields.len()];
    let shared = Arc::new((settings.clone(), wanted.clone()));
    let look = |input: Input| {
        let shared = Arc::clone(&shared);
        on_worker(move || {
            Ok(Arc::clone(
                Reader::open(&input, &shared.0, &shared.1, Arc::default())?.shape(),
            ))
        })
    };
    let mut shapes = futures::stream::iter(seen).map(look).buffered(cores());
    let mut settled = IndexSet::new();
    while let Some(shape) = shapes.try_next().await? {
        for (index, present) in present.iter_mut().enumerate() {
            *present |= shape
                .matched
                .as_ref()
                .is_none_or(|matched| matched[index].is_some());
        }
        settled.extend(
            shape
                .settled
                .iter()
                .map(|it| format!("read as the content shows: {it}")),
        );
    }
    let absent = wanted
        .fields
        .iter()
        .zip(present)
        .filter(|(_, present)| !present);
    Ok(Headers {
        absent: absent.map(|(it, _)| it.field.clone()).collect(),
        settled: settled.into_iter().take(20).collect(),
    })
}

/// Converts the first rows. If they all fail in one way, the spec is at fault, not the rows.
pub fn sample(files: &mut Files, limits: &Limits, expects_rejects: bool) -> Result<()> {
    let Some(input) = files.inputs.first().filter(|input| input.rereadable()) else {
        return Ok(());
    };
    let mut reader = files.open(0, Arc::default())?;
    let Some(chunk) = reader
        .cut(SAMPLE_BYTES)
        .with_context(|| input.name().to_owned())?
    else {
        return Ok(());
    };
    check_names(&chunk, &files.wanted).with_context(|| input.name().to_owned())?;
    let batch = files.convert(chunk, FilePlace::default(), FilePlace::default());
    let expects_rejects = expects_rejects || limits.allow_rejects.or(limits.max_errors).is_some();
    if let Some((_, first)) = batch
        .rejects
        .first()
        .filter(|_| !expects_rejects && batch.rejects.len() >= TELLING_ROWS)
        && batch.is_empty()
        && batch
            .rejects
            .iter()
            .all(|(_, it)| it.fault.column == first.fault.column)
    {
        let column = first
            .fault
            .column
            .as_ref()
            .map(|name| format!(", column {name}"))
            .unwrap_or_default();
        let (rows, name, line) = (batch.rejects.len(), input.name(), first.line);
        let unit = files.unit(0);
        bail!(
            "none of the first {rows} records converts: {name}, {unit} {line}{column}: {}",
            first.fault.reason
        );
    }
    files.sample = Some(batch);
    Ok(())
}

/// JSON has no header, and any record may lack a field. But a name that the sample never has, when
/// it has a like one, is misspelled. One without such a twin may just be rare.
fn check_names(chunk: &Chunk, wanted: &Wanted) -> Result<()> {
    let mut seen = vec![false; wanted.fields.len()];
    let (mut keys, mut has_rows) = (IndexSet::new(), false);
    chunk.records(|record| {
        has_rows |= record.fields.is_ok();
        for (seen, field) in seen.iter_mut().zip(record.fields.unwrap_or_default()) {
            *seen |= *field != Field::Missing;
        }
        let object =
            serde_json::from_slice::<IndexMap<String, IgnoredAny>>(&chunk.bytes()[record.raw]);
        keys.extend(object.unwrap_or_default().into_keys());
    });

    let taken: Vec<_> = wanted
        .fields
        .iter()
        .map(|it| it.field.to_string().to_lowercase())
        .collect();
    for (field, _) in wanted.fields.iter().zip(seen).filter(|(_, seen)| !seen) {
        let name = field.field.to_string();
        let Some(user) = field.needed_for.as_ref().filter(|_| has_rows) else {
            continue;
        };
        let (count, shown) = (chunk.record_count(), printable(&name));
        let lack = format!("none of the first {count} records has the field `{shown}`: {user}");
        // Without "*", a field that goes nowhere is an error itself. A filter may misspell one
        // that goes to a column, and would then drop every record.
        let may_be_meant = |key: &&str| match taken.contains(&key.to_lowercase()) {
            true => user.starts_with("`filter`"),
            false => matches!(wanted.ignored, Ignored::All),
        };
        match closest(&name, keys.iter().map(String::as_str).filter(may_be_meant)) {
            Some(meant) => bail!(
                "{lack}; did you mean `{}`? If it is only rare, set `missing_fields: allow`",
                printable(meant)
            ),
            None => tracing::warn!("{lack}; check its spelling"),
        }
    }
    Ok(())
}
