//! Turns a CSV record into the wanted fields.

use super::Rules;
use super::split::{Fields, Splitter};
use crate::format::chunk::Parse;
use crate::format::columns::Columns;
use crate::format::lines::{count_lines, without_line_end};
use crate::row::{Fault, Field};

/// How one file is read.
#[derive(Debug)]
pub struct Table {
    pub rules: Rules,
    pub(super) columns: Columns,
    /// Whether the header shows that the file's writer quotes every field.
    pub(super) quotes_all: bool,
}

pub struct Parser<'t> {
    table: &'t Table,
    splitter: Splitter,
}

impl<'t> Parser<'t> {
    pub fn new(table: &'t Table) -> Self {
        let splitter = Splitter::default();
        Self { table, splitter }
    }
}

impl<'t> Parse<'t> for Parser<'t> {
    #[inline]
    fn parse<'a>(&'a mut self, record: &'t str, out: &mut Vec<Field<'a>>) -> Result<(), Fault>
    where
        't: 'a,
    {
        let table = self.table;
        let Table { rules, columns, .. } = table;
        let fields = self.splitter.split(rules, record).map_err(Fault::of_row)?;
        if !columns.widths.contains(&fields.count()) {
            return Err(table.wrong_width(record, fields.count()));
        }
        let filled = |index: &usize| !fields.get(*index).0.trim().is_empty();
        if let Some(index) = (columns.unnamed_from..fields.count()).find(filled) {
            return Err(Fault::of_row(format!(
                "the field at position {index} has a value but no name in the header; quote a \
                 value that holds the delimiter, or list {index} under `ignore`"
            )));
        }
        let mut quoting_is_habit = None;
        out.extend(columns.sources.iter().map(|source| {
            let Some(index) = source.filter(|index| *index < fields.count()) else {
                return Field::Missing;
            };
            let (text, quoted) = fields.get(index);
            let null = if text.is_empty() {
                rules.empty_is_null(quoted)
            } else {
                rules.is_marker(text.as_bytes())
                    && (!quoted
                        || !rules.quotes_protect(text.as_bytes())
                        || *quoting_is_habit.get_or_insert_with(|| table.quoting_is_habit(fields)))
            };
            if null { Field::Null } else { Field::Text(text) }
        }));
        Ok(())
    }
}

impl Table {
    /// A writer that quotes everything has no other way to write a null marker.
    fn quoting_is_habit(&self, fields: Fields<'_>) -> bool {
        match self.columns.header {
            Some(_) => self.quotes_all && fields.iter().all(|(_, quoted)| quoted),
            None => self.rules.quotes_needlessly(fields),
        }
    }

    #[cold]
    fn wrong_width(&self, record: &str, found: usize) -> Fault {
        let (least, most) = (*self.columns.widths.start(), *self.columns.widths.end());
        let expected = if found < least { least } else { most };
        let (whose, mend) = match (self.columns.header.is_some(), found < least) {
            (true, true) => ("the header has", "add the missing delimiters"),
            (true, false) => ("the header has", "quote a value that holds the delimiter"),
            (false, true) => ("`mapping` needs", "check `delimiter`"),
            (false, false) => ("the step takes", "list the other positions under `ignore`"),
        };
        let plural = if found == 1 { "" } else { "s" };
        let counts = format!("the record has {found} field{plural}, but {whose} {expected}");
        Fault::of_row(match count_lines(without_line_end(record).as_bytes()) {
            0 => format!("{counts}; {mend}"),
            more => format!("{counts}; it spans {} lines, so check its quotes", more + 1),
        })
    }
}

impl Rules {
    /// Whether every field is quoted, even one that rsbulk would have left bare.
    pub(super) fn quotes_needlessly(&self, fields: Fields<'_>) -> bool {
        let plain = |text: &str| {
            text == text.trim()
                && !self.needs_quotes(text.as_bytes())
                && !self.is_marker(text.as_bytes())
        };
        fields.iter().all(|(_, quoted)| quoted) && fields.iter().any(|(text, _)| plain(text))
    }
}
