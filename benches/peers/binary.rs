//! A workload's rows as Parquet or Avro, in the order that its CSV has them.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use rsbulk::codec::Style;
use rsbulk::format::Encoder;
use rsbulk::row::{CqlType, Row, RowWriter, Slot};

use crate::data::FOLDER;
use crate::workload::{DIMENSIONS, Workload};

/// Made on first use, beside `csv`.
pub fn file(workload: Workload, csv: &Path, extension: &str) -> Result<PathBuf> {
    let path = csv.with_extension(extension);
    if path.exists() {
        return Ok(path);
    }
    use CqlType::*;
    let vector = Vector(Box::new(Float), DIMENSIONS);
    let types = [
        Uuid, Text, Int, BigInt, Float, Double, Boolean, Timestamp, Blob, vector,
    ];
    let slot = |(name, ty): (String, String)| match types.iter().find(|it| it.to_string() == ty) {
        Some(ty) => Ok(Slot::value(name, ty.clone())),
        None => bail!("{ty} is not converted"),
    };
    let slots: Vec<_> = workload
        .columns()
        .into_iter()
        .map(slot)
        .collect::<Result<_>>()?;
    // Each as its usual writers leave it.
    let name = if extension == "parquet" {
        "rows.snappy.parquet"
    } else {
        "rows.avro"
    };
    let encoder = Encoder::new(name, &Default::default(), &slots)?;
    // Not in memory, since a child's peak includes that of its parent.
    let mut file = tempfile::NamedTempFile::new_in(FOLDER)?;
    file.write_all(&encoder.start()?.0)?;
    let mut writer = encoder.file_writer(32 << 20)?;
    let (mut printed, mut rows) = (Vec::new(), 0);
    let mut records = csv::Reader::from_path(csv)?.into_records().peekable();
    while let Some(record) = records.next() {
        let mut row = Vec::new();
        for (slot, text) in slots.iter().zip(&record?) {
            RowWriter(&mut row)
                .push_with(|out| Style::standard().parse_text(&slot.ty, text, out))?;
        }
        (encoder.print(Row(&row), &mut printed)).map_err(|it| anyhow!(it.reason))?;
        rows += 1;
        // The blocks of Avro's own library have this size.
        if printed.len() >= 64_000 || records.peek().is_none() {
            let packed = encoder.pack(&printed, rows)?.into_owned();
            file.write_all(&writer.as_mut().map_or(Ok(packed), |it| it.push(&printed))?)?;
            (printed, rows) = (Vec::new(), 0);
        }
    }
    file.write_all(
        &writer
            .map(|it| it.finish())
            .transpose()?
            .unwrap_or_default(),
    )?;
    file.persist(&path)?.sync_all()?;
    Ok(path)
}
