//! Prints rows as the records of a CSV or JSON file.

use std::cell::RefCell;

use anyhow::{Result, ensure};

use super::charset::{BOM, Charset};
use super::csv::{Rules, Speller};
use super::json;
use super::slot::SlotPrinter;
use crate::codec::Style;
use crate::row::{Cell, Fault, Row, Slot};
use crate::spec::{FileSyntax, Format};

thread_local! {
    /// Where text waits while it is quoted or encoded.
    static SCRATCH: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

pub struct Printer {
    columns: Vec<Column>,
    syntax: Syntax,
    charset: Charset,
    header: Vec<u8>,
    footer: Vec<u8>,
    separator_len: usize,
}

struct Column {
    name: String,
    printer: SlotPrinter,
    /// What precedes the value: a delimiter, or a key.
    lead: Vec<u8>,
    null: Vec<u8>,
}

enum Syntax {
    Csv(Speller),
    Json {
        null_values: Vec<String>,
        end: &'static [u8],
    },
}

impl Printer {
    pub fn new(
        format: Format,
        file_name: &str,
        syntax: &FileSyntax,
        slots: &[Slot],
    ) -> Result<Self> {
        let charset = Charset::named(syntax.encoding.as_deref())?;
        let encode = |text: &[u8]| {
            let mut encoded = Vec::new();
            ensure!(
                charset.encode(text, &mut encoded),
                "the fields' names cannot be written in this `encoding`; use utf-8"
            );
            Ok(encoded)
        };
        let style = Style::new(&syntax.values, syntax.dialect.unwrap_or_default())?;
        let column = |slot: &Slot, lead: &[u8], null: &[u8]| Column {
            name: slot.name.clone(),
            printer: SlotPrinter::new(slot, &style),
            lead: lead.to_vec(),
            null: null.to_vec(),
        };
        let replacement = syntax.null_replacement.as_deref();
        let (separator, footer) = if format == Format::Json {
            (",", "\n]\n")
        } else {
            ("", "")
        };
        let mut header = Vec::from(if charset.marked { BOM } else { "" });
        let mut columns = Vec::new();
        let syntax = if format == Format::Csv {
            let speller = Speller::new(Rules::new(syntax, file_name)?, replacement);
            if syntax.header != Some(false) {
                header.extend(speller.header(slots.iter().map(|slot| slot.name.as_str())));
            }
            for slot in slots {
                let lead = if columns.is_empty() {
                    &[]
                } else {
                    speller.delimiter()
                };
                columns.push(column(slot, lead, speller.null()));
            }
            Syntax::Csv(speller)
        } else {
            let (start, end): (_, &[u8]) = match format {
                Format::Json => (",\n{", b"}"),
                _ => ("{", b"}\n"),
            };
            header.extend((format == Format::Json).then_some(b'['));
            let null = serde_json::to_vec(&replacement)?;
            for slot in slots {
                let before = if columns.is_empty() { start } else { "," };
                let lead = format!("{before}{}:", serde_json::to_string(&slot.name)?);
                encode(lead.as_bytes())?;
                columns.push(column(slot, lead.as_bytes(), &null));
            }
            Syntax::Json {
                null_values: syntax.null_values.to_vec(),
                end,
            }
        };
        Ok(Self {
            columns,
            syntax,
            charset,
            header: encode(&header)?,
            footer: encode(footer.as_bytes())?,
            separator_len: encode(separator.as_bytes())?.len(),
        })
    }

    /// The start of each file.
    pub fn header(&self) -> &[u8] {
        &self.header
    }

    /// The end of each file.
    pub fn footer(&self) -> &[u8] {
        &self.footer
    }

    /// Every printed row starts with this many bytes, which a file's first row must go without.
    pub fn separator_len(&self) -> usize {
        self.separator_len
    }

    /// Appends one record in the file's encoding, or nothing if the file cannot hold it.
    pub fn print(&self, row: Row<'_>, out: &mut Vec<u8>) -> Result<(), Fault> {
        let start = out.len();
        SCRATCH
            .with_borrow_mut(|scratch| {
                self.record(row, out, scratch)?;
                self.encode(out, start, scratch)
            })
            .inspect_err(|_| out.truncate(start))
    }

    fn record(&self, row: Row<'_>, out: &mut Vec<u8>, scratch: &mut Vec<u8>) -> Result<(), Fault> {
        let record = out.len();
        let mut cells = row.cells();
        let mut nulls = true;
        for column in &self.columns {
            out.extend_from_slice(&column.lead);
            let start = out.len();
            let value = match cells.next() {
                Some(Cell::Value(value)) if !column.printer.is_null(value) => value,
                Some(_) => {
                    out.extend_from_slice(&column.null);
                    continue;
                }
                None => return Err(column.fault("the row ends before this field")),
            };
            nulls = false;
            match &self.syntax {
                Syntax::Csv(speller) => {
                    column
                        .printer
                        .text(value, out)
                        .map_err(|e| column.fault(e))?;
                    speller
                        .field(out, start, scratch)
                        .map_err(|e| column.fault(e))?;
                }
                Syntax::Json { null_values, .. } => {
                    column
                        .printer
                        .json(value, out)
                        .map_err(|e| column.fault(e))?;
                    if json::is_marker(&out[start..], null_values) {
                        return Err(column.fault(
                            "the value is one of `null_values`, so it would be read as null; JSON \
                             has its own null, so remove that setting",
                        ));
                    }
                }
            }
        }
        match &self.syntax {
            Syntax::Csv(speller) => speller.end(out, record, nulls).map_err(Fault::of_row)?,
            Syntax::Json { end, .. } => out.extend_from_slice(end),
        }
        Ok(())
    }

    #[inline]
    fn encode(&self, out: &mut Vec<u8>, start: usize, scratch: &mut Vec<u8>) -> Result<(), Fault> {
        if self.charset.is_utf8() {
            return Ok(());
        }
        scratch.clear();
        scratch.extend_from_slice(&out[start..]);
        out.truncate(start);
        let like_mark = |out: &[u8]| encoding_rs::Encoding::for_bom(&out[start..]).is_some();
        if self.charset.encode(scratch, out) && !(self.header.is_empty() && like_mark(out)) {
            return Ok(());
        }
        Err(Fault::of_row(
            "the row has a character that this `encoding` cannot hold; use utf-8",
        ))
    }
}

impl Column {
    #[cold]
    fn fault(&self, reason: impl ToString) -> Fault {
        Fault::of_column(&self.name, reason)
    }
}
