//! Spells values as CSV fields that read back the same.

use memchr::memchr2;

use super::Rules;
use crate::spec::Dialect;

pub struct Speller {
    rules: Rules,
    /// What a null is written as.
    null: Vec<u8>,
}

impl Speller {
    pub fn new(rules: Rules, null_replacement: Option<&str>) -> Self {
        let marker = rules.null_values.first().map(String::as_str);
        let mut null = Vec::from(null_replacement.or(marker).unwrap_or_default());
        let mut speller = Self {
            rules,
            null: Vec::new(),
        };
        if !null.is_empty() {
            speller.spell(&mut null, 0, false, &mut Vec::new());
            speller.null = null;
        }
        speller
    }

    pub fn delimiter(&self) -> &[u8] {
        self.rules.delimiter.as_bytes()
    }

    pub fn null(&self) -> &[u8] {
        &self.null
    }

    pub fn header<'a>(&self, names: impl Iterator<Item = &'a str>) -> Vec<u8> {
        let spelled = names.map(|name| {
            let mut field = Vec::from(name);
            let padded =
                name != name.trim() && !name.contains(|c: char| c == '\\' || c.is_control());
            self.spell(&mut field, 0, padded, &mut Vec::new());
            field
        });
        let mut header = spelled.collect::<Vec<_>>().join(self.delimiter());
        header.extend_from_slice(self.rules.line_end);
        header
    }

    /// Makes a field of the text in `out` from `start` on.
    #[inline]
    pub fn field(
        &self,
        out: &mut Vec<u8>,
        start: usize,
        scratch: &mut Vec<u8>,
    ) -> Result<(), &'static str> {
        let text = &out[start..];
        if text.is_empty() && self.rules.empty_is_null(true) {
            return Err(
                "the value is empty, which this file would read as null; set `null_values` \
                to a word such as \"NULL\", or use the rfc4180 `dialect`",
            );
        }
        let marker = self.rules.is_marker(text);
        if marker && !self.rules.quotes_protect(text) {
            return Err(
                "the value is one of `null_values`, so it would be read as null; choose \
                another word for null",
            );
        }
        self.spell(out, start, marker, scratch);
        Ok(())
    }

    /// Ends the record in `out` from `start` on. `nulls` says that it has no value at all.
    #[inline]
    pub fn end(&self, out: &mut Vec<u8>, start: usize, nulls: bool) -> Result<(), &'static str> {
        if nulls && self.null.is_empty() {
            match (self.rules.dialect, out.len() == start) {
                (Dialect::Cqlsh, true) => out.extend_from_slice(&[self.rules.quote; 2]),
                (Dialect::Cqlsh | Dialect::Dsbulk, false) => {}
                _ => {
                    return Err(
                        "every field is null, so the row would be skipped as a blank \
                        line; set `null_values` to a word such as \"NULL\", or add a key column",
                    );
                }
            }
        }
        if self.rules.line_end.len() > 1 {
            out.push(b'\r');
        }
        out.push(b'\n');
        Ok(())
    }

    #[inline]
    fn spell(&self, out: &mut Vec<u8>, start: usize, force_quotes: bool, scratch: &mut Vec<u8>) {
        let Rules {
            quote,
            escape,
            dialect,
            ..
        } = self.rules;
        let quoted = force_quotes || self.rules.needs_quotes(&out[start..]);
        if !quoted && dialect != Dialect::Cqlsh {
            return;
        }
        scratch.clear();
        match dialect {
            Dialect::Cqlsh => add_cqlsh_escapes(&out[start..], scratch),
            _ => scratch.extend_from_slice(&out[start..]),
        }
        out.truncate(start);
        out.extend(quoted.then_some(quote));
        if escape == quote {
            let from = out.len();
            out.resize(from + 2 * scratch.len(), 0);
            let (_, _, written) = csv_core::quote(scratch, &mut out[from..], quote, quote, true);
            out.truncate(from + written);
        } else {
            // `csv-core` would leave the escape character itself unescaped.
            let mut rest = &scratch[..];
            while let Some(at) = memchr2(quote, escape, rest) {
                out.extend_from_slice(&rest[..at]);
                out.extend_from_slice(&[escape, rest[at]]);
                rest = &rest[at + 1..];
            }
            out.extend_from_slice(rest);
        }
        out.extend(quoted.then_some(quote));
    }
}

/// Does what cqlsh does to a value before it makes a CSV field of it.
fn add_cqlsh_escapes(mut text: &[u8], out: &mut Vec<u8>) {
    loop {
        text = match *text {
            [] => return,
            [code @ (..0x20 | b'\\' | 0x7f), ref rest @ ..]
            | [0xc2, code @ 0x80..=0xa0, ref rest @ ..] => {
                out.extend(code.escape_ascii());
                rest
            }
            [byte, ref rest @ ..] => {
                out.push(byte);
                rest
            }
        }
    }
}
