//! CSV, JSON, Parquet and Avro: bytes to fields, and rows to bytes.
//!
//! ```text
//! bytes -> Reader (in order: finds where records end) -> Chunk (on any thread: finds the fields)
//! rows  -> Encoder (on any thread) -> bytes
//! ```

mod avro;
mod binary;
mod charset;
mod chunk;
mod columns;
mod csv;
mod cutter;
mod encoder;
mod folders;
mod input;
mod json;
mod lines;
mod names;
mod parquet;
mod printer;
mod reader;
mod rejects;
mod shape;
pub(crate) mod slot;
mod stream;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use self::parquet::copy_rows;
pub use chunk::{Chunk, Record};
pub use encoder::{Encoder, FileWriter};
use reader::Opened;
pub use reader::Reader;
pub use rejects::RejectsWriter;
pub use shape::Shape;
pub use slot::show_row;

use crate::codec::BadSetting;
use crate::spec::{FileSyntax, Format};
use crate::storage::format_by_name;

/// The format of a file whose name has lost its compression suffix.
pub fn format_of(file_name: &str, explicit: Option<Format>) -> Format {
    explicit
        .or(format_by_name(file_name))
        .unwrap_or(Format::Csv)
}

pub fn extension(format: Format) -> &'static str {
    match format {
        Format::Csv => ".csv",
        Format::Json => ".json",
        Format::Jsonl => ".jsonl",
        Format::Parquet => ".parquet",
        Format::Avro => ".avro",
        Format::Sstable => ".db",
    }
}

/// Finds the mistakes in `syntax` that show without a file.
pub fn check(syntax: &FileSyntax, writing: bool) -> Result<(), BadSetting> {
    let charset = charset::Charset::named(syntax.encoding.as_deref())?;
    let is_binary = syntax.format.is_some_and(Format::is_binary);
    let text_only = [
        ("encoding", syntax.encoding.is_some()),
        ("null_values", writing && !syntax.null_values.is_empty()),
        (
            "null_replacement",
            writing && syntax.null_replacement.is_some(),
        ),
    ];
    if let Some((key, _)) = text_only.into_iter().find(|(_, given)| is_binary && *given) {
        return Err(bad(key, "applies to CSV and JSON only; remove it"));
    }
    if is_binary || matches!(syntax.format, Some(Format::Json | Format::Jsonl)) {
        let csv_only = [
            ("delimiter", syntax.delimiter.is_some()),
            ("quote", syntax.quote.is_some()),
            ("escape", syntax.escape.is_some()),
            ("comment", syntax.comment.is_some()),
            ("trim", syntax.trim),
        ];
        return match csv_only.into_iter().find(|(_, given)| *given) {
            Some((key, _)) => Err(bad(key, "applies to CSV only; remove it")),
            None => Ok(()),
        };
    }
    let rules = csv::Rules::new(syntax, "")?;
    if writing && !charset.holds(&rules.delimiter) {
        return Err(bad("delimiter", "cannot be written in this `encoding`"));
    }
    Ok(())
}

fn has_extension(file_name: &str, extension: &str) -> bool {
    Path::new(file_name)
        .extension()
        .is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

fn bad(key: &'static str, message: &str) -> BadSetting {
    BadSetting {
        key,
        message: message.to_owned(),
    }
}
