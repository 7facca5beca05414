//! From rows to the bytes of a file of any format.
//!
//! A file is `start`, then any number of pieces from `pack`, then `end`. Pieces are made on every
//! core. Those of Parquet, and of an archive for DSBulk, must still go through the file's own
//! `FileWriter`.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::binary::Plain;
use super::names::shown;
use super::printer::Printer;
use super::{avro, check, extension, format_of, has_extension, parquet};
use crate::row::{CqlType, Fault, Row, Slot};
use crate::spec::{Compression, Dialect, FileSyntax, Format};
use crate::storage::{
    self, Member, archive_end, archive_start, compression_of, pack, strip_compression,
};

thread_local! {
    static PLAIN_ROW: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

pub struct Encoder {
    /// Of a folder's parts, such as `.csv.gz`.
    pub suffix: String,
    way: Way,
}

enum Way {
    Text(Printer, Compression),
    /// Text in one member. DSBulk reads no further, and does not say so.
    Archive(Printer, Compression),
    Avro(Plain, avro::Printer),
    Parquet(Plain, Arc<parquet::Settings>),
}

pub enum FileWriter {
    Parquet(Box<parquet::FileWriter>),
    /// With what is still to be written of its start, and its footer.
    Archive(Box<Member>, Vec<u8>, Vec<u8>),
}

impl FileWriter {
    /// Returns the file's next bytes.
    pub fn push(&mut self, packed: &[u8]) -> Result<Vec<u8>> {
        match self {
            Self::Parquet(writer) => writer.push(packed),
            Self::Archive(member, start, _) => {
                Ok([std::mem::take(start), member.push(packed)?].concat())
            }
        }
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        match self {
            Self::Parquet(writer) => writer.finish(),
            Self::Archive(member, start, footer) => Ok([start, member.finish(&footer)?].concat()),
        }
    }
}

impl Encoder {
    /// `name` is that of the one file, if there is just one.
    pub fn new(name: &str, syntax: &FileSyntax, slots: &[Slot]) -> Result<Self> {
        ensure!(!slots.is_empty(), "there are no fields to write");
        let mut names = HashSet::new();
        for Slot { name, .. } in slots {
            ensure!(
                names.insert(name),
                "two fields are named `{}`; rename one",
                shown(name)
            );
        }
        let bare = strip_compression(name);
        let is_foreign = |it: &&str| syntax.format.is_none() && has_extension(bare, it);
        if let Some(foreign) = ["xlsx", "xls", "ods", "xml", "orc"]
            .into_iter()
            .find(is_foreign)
        {
            bail!(
                "rsbulk does not write .{foreign} files; end the name with .csv, or set `format`"
            );
        }
        let format = format_of(bare, syntax.format);
        let mut suffix = extension(format).to_owned();
        if !format.is_binary() {
            let compression = compression_of(name, syntax.compression);
            suffix += storage::extension(compression);
            let printer = Printer::new(format, bare, syntax, slots)?;
            let is_dsbulk = syntax.dialect == Some(Dialect::Dsbulk);
            let way = match is_dsbulk && Member::new(compression, Vec::new()).is_some() {
                true => Way::Archive(printer, compression),
                false => Way::Text(printer, compression),
            };
            return Ok(Self { suffix, way });
        }
        ensure!(
            bare == name,
            "this format is compressed inside the file; end the name with `{suffix}`, and set `compression`"
        );
        check(
            &FileSyntax {
                format: Some(format),
                ..syntax.clone()
            },
            true,
        )?;
        let plain = Plain::new(slots, syntax)?;
        // As in Spark's `part.snappy.parquet`.
        let stem = name.rsplit_once('.').unwrap_or_default().0;
        let compression = compression_of(stem, syntax.compression);
        let way = if format == Format::Avro {
            let printer = avro::Printer::new(&plain.fields, compression)?;
            Way::Avro(plain, printer)
        } else {
            let settings = parquet::Settings::new(&plain.fields, compression)?;
            Way::Parquet(plain, Arc::new(settings))
        };
        Ok(Self { suffix, way })
    }

    /// Has the values of these types kept to the byte, or rejected.
    pub fn with_partition_key(mut self, types: &[CqlType]) -> Self {
        if let Way::Avro(plain, _) | Way::Parquet(plain, _) = &mut self.way {
            plain.key_types = types.iter().filter(|it| it.is_nested()).cloned().collect();
        }
        self
    }

    /// Appends one record, or nothing if the file cannot hold it.
    #[inline]
    pub fn print(&self, row: Row<'_>, out: &mut Vec<u8>) -> Result<(), Fault> {
        let start = out.len();
        match &self.way {
            Way::Text(printer, _) | Way::Archive(printer, _) => printer.print(row, out),
            Way::Parquet(plain, _) => plain.row(row, out).inspect_err(|_| out.truncate(start)),
            Way::Avro(plain, printer) => PLAIN_ROW.with_borrow_mut(|cells| {
                cells.clear();
                plain.row(row, cells)?;
                printer.print(Row(cells), out);
                Ok(())
            }),
        }
    }

    pub fn pack<'a>(&self, printed: &'a [u8], rows: u64) -> io::Result<Cow<'a, [u8]>> {
        match &self.way {
            Way::Text(_, compression) => pack(*compression, printed),
            Way::Avro(_, printer) => printer.header.block(printed, rows).map(Cow::Owned),
            Way::Parquet(..) | Way::Archive(..) => Ok(printed.into()),
        }
    }

    /// With its length before compression.
    pub fn start(&self) -> io::Result<(Vec<u8>, usize)> {
        Ok(match &self.way {
            Way::Text(printer, compression) => {
                let mut start = archive_start(*compression)?;
                start.extend_from_slice(&pack(*compression, printer.header())?);
                (start, printer.header().len())
            }
            Way::Avro(_, printer) => (printer.header.bytes(), 0),
            Way::Archive(printer, _) => (Vec::new(), printer.header().len()),
            Way::Parquet(..) => Default::default(),
        })
    }

    pub fn end(&self) -> io::Result<Vec<u8>> {
        let Way::Text(printer, compression) = &self.way else {
            return Ok(Vec::new());
        };
        let footer = match printer.footer() {
            [] => Cow::default(),
            footer => pack(*compression, footer)?,
        };
        Ok([&footer, archive_end(*compression)].concat())
    }

    /// `memory` is what the step has for rows.
    pub fn file_writer(&self, memory: usize) -> Result<Option<FileWriter>> {
        Ok(match &self.way {
            Way::Parquet(_, settings) => Some(FileWriter::Parquet(Box::new(
                parquet::FileWriter::new(settings, memory)?,
            ))),
            Way::Archive(printer, compression) => {
                let mut member =
                    Member::new(*compression, Vec::new()).context("the format has no members")?;
                let start = member.push(printer.header())?;
                Some(FileWriter::Archive(
                    Box::new(member),
                    start,
                    printer.footer().to_vec(),
                ))
            }
            _ => None,
        })
    }

    /// A whole file, for rows that are all at hand.
    pub fn file(&self, printed: &[u8], rows: u64) -> Result<Vec<u8>> {
        let packed = self.pack(printed, rows)?;
        Ok(match self.file_writer(usize::MAX)? {
            Some(mut writer) => [writer.push(&packed)?, writer.finish()?].concat(),
            None => [self.start()?.0, packed.into(), self.end()?].concat(),
        })
    }

    fn text(&self) -> Option<&Printer> {
        match &self.way {
            Way::Text(printer, _) | Way::Archive(printer, _) => Some(printer),
            _ => None,
        }
    }

    /// Whether a later run can add to a file that has no end yet.
    pub fn can_append(&self) -> bool {
        matches!(self.way, Way::Text(..))
    }

    /// Before compression.
    pub fn end_len(&self) -> usize {
        self.text().map_or(0, |it| it.footer().len())
    }

    /// Every printed row starts with this many bytes, which a file's first row must go without.
    pub fn separator_len(&self) -> usize {
        self.text().map_or(0, Printer::separator_len)
    }
}
