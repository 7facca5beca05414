//! Finds a CSV file's header and its delimiter. The wanted names are the evidence.

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::{Result, bail, ensure};

use super::split::{Fields, Splitter};
use super::{Rules, Table};
use crate::format::chunk::NOT_UTF8;
use crate::format::columns::Columns;
use crate::format::lines::{Piece, count_lines};
use crate::format::names::Names;

const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];
/// How many records from the top the header may be.
const SEARCHED: usize = 30;

pub struct Search<'a> {
    pub sample: &'a [u8],
    /// Whether the file ends with `sample`.
    pub last: bool,
    pub start: usize,
    /// Whether the delimiter is still to be settled.
    pub free: bool,
    pub names: &'a Names,
}

/// One way to read one line as the header.
pub struct Header {
    pub table: Table,
    pub place: Range<usize>,
    /// How many of its names the step speaks of.
    known: usize,
    /// Whether it is all that the step asks for.
    convinces: bool,
    /// Whether nothing above it could be a row.
    on_top: bool,
}

/// A line above a header, with as many fields as a row might have.
struct Above {
    width: usize,
    known: usize,
    starts_with_number: bool,
}

impl Search<'_> {
    pub fn find(&self, rules: &Rules) -> Result<Header> {
        let mut found = Vec::new();
        let unreadable = self.candidates(rules, &mut found);
        let taken = [
            Some(rules.quote as char),
            Some(rules.escape as char),
            rules.comment,
        ];
        for other in DELIMITERS {
            let delimiter = other.to_string();
            if self.free && delimiter != rules.delimiter && !taken.contains(&Some(other)) {
                self.candidates(
                    &Rules {
                        delimiter,
                        ..rules.clone()
                    },
                    &mut found,
                );
            }
        }
        // The first line that convinces wins, so it wins in any file with the same top.
        let best = found
            .into_iter()
            .filter(|h| h.convinces || h.on_top)
            .min_by_key(|header| {
                let place = if header.convinces {
                    header.place.start
                } else {
                    usize::MAX
                };
                (place, Reverse(header.known))
            });
        let best = match (best, unreadable) {
            (Some(best), _) if unreadable.is_none() || best.known > 0 => best,
            (_, Some((at, reason))) => bail!("line {}: in the header, {reason}", self.line(at)),
            _ => bail!("line 1: no header ends within the first MiB; check `format`"),
        };
        let line = self.line(best.place.start);
        ensure!(
            best.table.columns.fits(self.names),
            "line {line}: the header does not fit the step:{}",
            best.table.columns.problems(self.names)
        );
        ensure!(
            best.on_top,
            "line {line} is the header, but the lines above it could be rows; remove them, move \
             them below it, or start them with a `comment` character"
        );
        Ok(best)
    }

    pub fn line(&self, at: usize) -> u64 {
        1 + count_lines(&self.sample[..at])
    }

    /// Adds the top lines as `rules` read them. Returns what is wrong with the first, if anything.
    fn candidates(&self, rules: &Rules, found: &mut Vec<Header>) -> Option<(usize, &'static str)> {
        let mut splitter = Splitter::default();
        let mut above: Vec<Above> = Vec::new();
        let (mut records, mut problem) = (0, None);
        for (range, cut) in rules.pieces(&self.sample[self.start..], self.last) {
            let place = self.start + range.start..self.start + range.end;
            let piece = &self.sample[place.clone()];
            if matches!(cut, Ok(Piece::Gap(_))) {
                // A blank row sets off notes such as `Exported by,Ann`.
                above.retain(|line| {
                    rules.is_comment(piece) || line.starts_with_number || line.known > 1
                });
                continue;
            }
            records += 1;
            if records > SEARCHED {
                break;
            }
            // UTF-16 without its mark passes for UTF-8 with a NUL after each letter.
            let has_nul = |text: &str| text.contains('\0') && !rules.needs_quotes(b"a\0");
            let text = str::from_utf8(piece).ok().filter(|text| !has_nul(text));
            let fields = match cut.and_then(|_| splitter.split(rules, text.ok_or(NOT_UTF8)?)) {
                Ok(fields) => fields,
                Err(reason) => {
                    problem = problem.or((records == 1).then_some((place.start, reason)));
                    continue;
                }
            };
            let known = fields
                .iter()
                .filter(|(name, _)| self.names.knows(name))
                .count();
            if known > 0 || records == 1 {
                let table = self.table(rules, fields);
                let Columns {
                    sources, widths, ..
                } = &table.columns;
                let serves = known > 0 || sources.iter().any(Option::is_some);
                found.push(Header {
                    convinces: serves && table.columns.fits(self.names),
                    on_top: !above
                        .iter()
                        .any(|line| widths.contains(&line.width) || line.known >= known),
                    table,
                    place,
                    known,
                });
            }
            let first = fields.get(0).0.trim();
            let is_caption = fields.count() > 1
                && first.contains(' ')
                && fields
                    .iter()
                    .skip(1)
                    .all(|(text, _)| text.trim().is_empty());
            if !is_caption {
                let starts_with_number = first.starts_with(char::is_numeric);
                above.push(Above {
                    width: fields.count(),
                    known,
                    starts_with_number,
                });
            }
        }
        problem
    }

    fn table(&self, rules: &Rules, header: Fields<'_>) -> Table {
        let is_spaced = |(name, quoted): (&str, bool)| !quoted && name.starts_with(' ');
        let spaced = self.free && header.count() > 1 && header.iter().skip(1).all(is_spaced);
        let names = header.iter().map(|(name, _)| name.to_owned()).collect();
        Table {
            rules: Rules {
                spaced,
                ..rules.clone()
            },
            columns: Columns::with_header(names, self.names),
            quotes_all: rules.quotes_needlessly(header),
        }
    }
}
