//! Splits one CSV record into fields, and undoes their quoting.

use std::ops::Range;

use memchr::{memchr, memchr2};

use super::Rules;
use super::rules::Escaping;
use crate::format::chunk::NOT_UTF8;
use crate::format::lines::without_line_end;
use crate::spec::{Dialect, Side};

const UNCLOSED: &str = "a quote is never closed; the file may have been cut short";
const AFTER_QUOTE: &str = "a field goes on after its closing quote; double any quote inside a \
    quoted field (if the file writes \\\" instead, set `escape: '\\'`)";
const NOT_CQLSH: &str =
    "a backslash is not escaped as cqlsh escapes the rest of this file; check `dialect`";

/// Holds the buffers that serve record after record.
#[derive(Default)]
pub struct Splitter {
    places: Vec<Place>,
    unescaped: Vec<u8>,
    /// A cqlsh field between its two layers.
    between: Vec<u8>,
}

struct Place {
    range: Range<usize>,
    quoted: bool,
    /// Whether `range` is in `unescaped`, not in the record.
    moved: bool,
}

#[derive(Clone, Copy)]
pub struct Fields<'a> {
    record: &'a str,
    unescaped: &'a str,
    places: &'a [Place],
}

impl<'a> Fields<'a> {
    pub fn count(self) -> usize {
        self.places.len()
    }

    /// A field's text, and whether it was quoted.
    #[inline]
    pub fn get(self, index: usize) -> (&'a str, bool) {
        let place = &self.places[index];
        let text = if place.moved {
            self.unescaped
        } else {
            self.record
        };
        (&text[place.range.clone()], place.quoted)
    }

    pub fn iter(self) -> impl Iterator<Item = (&'a str, bool)> {
        (0..self.count()).map(move |index| self.get(index))
    }
}

impl Splitter {
    pub fn split<'a>(
        &'a mut self,
        rules: &Rules,
        record: &'a str,
    ) -> Result<Fields<'a>, &'static str> {
        let record = without_line_end(record);
        let text = record.as_bytes();
        self.places.clear();
        self.unescaped.clear();
        let layered =
            rules.dialect == Dialect::Cqlsh && memchr2(b'\\', rules.escape, text).is_some();
        let mut at = 0;
        loop {
            let open = rules.skip_padding(text, at);
            let quoted = text.get(open) == Some(&rules.quote);
            let (mut range, mut moved) = (at..at, layered);
            if quoted {
                let (close, escaped) = rules.closing_quote(text, open).ok_or(UNCLOSED)?;
                (range, moved) = (open + 1..close, layered || escaped);
                at = rules.skip_padding(text, close + 1);
            } else {
                range.end = rules.bare_end(text, at);
                if rules.trim {
                    let blanks = |other| match rules.trim_side == Some(other) {
                        true => &[][..],
                        false => &[' ', '\t'],
                    };
                    let field = record[range.clone()].trim_start_matches(blanks(Side::End));
                    range.start = range.end - field.len();
                    at = range.end;
                    range.end = range.start + field.trim_end_matches(blanks(Side::Start)).len();
                } else {
                    range.start += usize::from(rules.spaced && 0 < at && at < open);
                    at = range.end;
                }
            }
            if moved {
                range = self.unescape(rules, &text[range], quoted)?;
            }
            self.places.push(Place {
                range,
                quoted,
                moved,
            });
            if at == text.len() {
                break;
            } else if !rules.delimiter_at(text, at) {
                return Err(AFTER_QUOTE);
            }
            at += rules.delimiter.len();
        }
        Ok(Fields {
            record,
            unescaped: simdutf8::basic::from_utf8(&self.unescaped).map_err(|_| NOT_UTF8)?,
            places: &self.places,
        })
    }

    fn unescape(
        &mut self,
        rules: &Rules,
        field: &[u8],
        quoted: bool,
    ) -> Result<Range<usize>, &'static str> {
        let start = self.unescaped.len();
        let cqlsh = rules.dialect == Dialect::Cqlsh;
        self.between.clear();
        let out = if cqlsh {
            &mut self.between
        } else {
            &mut self.unescaped
        };
        let mut regular = true;
        if quoted || rules.escape != rules.quote {
            regular = drop_escapes(rules, field, quoted, out);
        } else {
            out.extend_from_slice(field);
        }
        if cqlsh {
            drop_cqlsh_escapes(&self.between, &mut self.unescaped).ok_or(NOT_CQLSH)?;
            // A backslash makes Python before 3.10 quote the field, and later ones double it.
            let fits = memchr(b'\\', &self.between).is_none()
                || match rules.escaping {
                    Escaping::Given => true,
                    Escaping::Usual => {
                        regular && (!quoted || rules.needs_quotes(&self.unescaped[start..]))
                    }
                    Escaping::Other => quoted,
                };
            if !fits {
                return Err(NOT_CQLSH);
            }
        }
        Ok(start..self.unescaped.len())
    }
}

/// An escape character that escapes nothing is data. Answers whether there was none such.
fn drop_escapes(rules: &Rules, mut field: &[u8], quoted: bool, out: &mut Vec<u8>) -> bool {
    let keeps_pairs = rules.dialect == Dialect::Cqlsh && rules.escaping == Escaping::Other;
    let doubled = if quoted { rules.quote } else { rules.escape };
    let mut regular = true;
    while let Some(at) = memchr2(rules.escape, doubled, field) {
        let (kept, taken) = match field.get(at + 1) {
            Some(&next) if next == rules.escape && keeps_pairs => (at..at + 2, 2),
            Some(&next) if next == rules.escape || next == rules.quote => (at + 1..at + 2, 2),
            _ => (at..at + 1, 1),
        };
        regular &= taken == 2;
        out.extend_from_slice(&field[..at]);
        out.extend_from_slice(&field[kept]);
        field = &field[at + taken..];
    }
    out.extend_from_slice(field);
    regular
}

/// Undoes what cqlsh does to a value before it makes a CSV field of it.
fn drop_cqlsh_escapes(mut text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    while let Some(at) = memchr(b'\\', text) {
        let (code, length) = match text.get(at + 1)? {
            b'\\' => (b'\\', 2),
            b'n' => (b'\n', 2),
            b'r' => (b'\r', 2),
            b't' => (b'\t', 2),
            b'x' => {
                let mut code = [0];
                hex::decode_to_slice(text.get(at + 2..at + 4)?, &mut code).ok()?;
                (code[0], 4)
            }
            _ => return None,
        };
        out.extend_from_slice(&text[..at]);
        out.extend_from_slice(char::from(code).encode_utf8(&mut [0; 2]).as_bytes());
        text = &text[at + length..];
    }
    out.extend_from_slice(text);
    Some(())
}
