//! Copies some rows of a file into another, with every column and the same schema.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use super::column::Column;
use super::pages;
use super::read::rows_of;
use crate::format::binary::REJECTS;
use crate::storage::Ranged;

/// `rows` are numbers from 0, in rising order.
pub fn copy_rows(file: &Ranged, mut rows: &[u64], out: impl Write + Send) -> Result<()> {
    let metadata = pages::footer(file)?;
    let about = metadata.file_metadata();
    let mut notes = about.key_value_metadata().cloned().unwrap_or_default();
    notes.retain(|it| it.key != REJECTS);
    notes.push(KeyValue::new(REJECTS.to_owned(), "1".to_owned()));
    let properties = WriterProperties::builder()
        .set_key_value_metadata(Some(notes))
        // A dictionary's values would keep their whole pages in memory.
        .set_dictionary_enabled(false);
    let schema = about.schema_descr().root_schema_ptr();
    let mut writer = SerializedFileWriter::new(out, schema, Arc::new(properties.build()))?;
    let mut end = 0;
    for group in metadata.row_groups() {
        let start = end;
        end += rows_of(group) as u64;
        let own;
        (own, rows) = rows.split_at(rows.partition_point(|it| *it < end));
        if own.is_empty() {
            continue;
        }
        let mut columns = writer.next_row_group()?;
        for leaf in 0..group.num_columns() {
            let mut reader = pages::readers(file, group, &[leaf])?.remove(0);
            let mut target = columns.next_column()?.context(pages::DAMAGED)?;
            let (mut column, mut next) = (Column::new(group.column(leaf).column_type()), start);
            for &row in own {
                column.read(&mut reader, row.saturating_sub(next) as usize, 1)?;
                column.write(target.untyped())?;
                next = row + 1;
            }
            target.close()?;
        }
        columns.close()?;
    }
    ensure!(rows.is_empty(), "it no longer has the rejected rows");
    writer.close()?;
    Ok(())
}
