//! One parser for JSON, JSON without its outer brackets, and CQL literals.
//!
//! The column's type leads, so input cannot make it recurse deeper than the type does.

use std::borrow::Cow;

use super::NULL_ELEMENT;
use super::lexer::Lexer;
use super::wire::{finish_collection, finish_vector_element};
use crate::codec::{Place, Result, Value};
use crate::row::CqlType::{self, *};
use crate::row::{Cell, Row, RowWriter, UserType, ident};
use crate::spec::Dialect;

/// Parses a whole field, whose outer brackets may be left out.
pub fn parse(value: Value, text: &str, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    let mut enclosed = Parser::new(text);
    let Err(error) = enclosed.whole(value, out) else {
        return Ok(());
    };
    out.truncate(start);
    if has_decimal_comma(value, text) {
        return Err(error);
    }
    let mut open = Parser {
        keeps_json: false,
        ..Parser::new(text)
    };
    open.contents(value, None, out).map_err(|open_error| {
        // The reading that went further is the one that was meant.
        let further = open.rest.0.len() < enclosed.rest.0.len() || enclosed.rest.0 == text;
        if further { open_error } else { error }
    })
}

pub fn parse_enclosed(value: Value, text: &str, out: &mut Vec<u8>) -> Result<()> {
    Parser::new(text).whole(value, out)
}

/// Whether, outside brackets, `1,5` could be one element or two.
fn has_decimal_comma(value: Value, text: &str) -> bool {
    let between_digits = |three: &[u8]| matches!(three, [b'0'..=b'9', b',', b'0'..=b'9']);
    value.style.marks.point == ','
        && matches!(value.ty, List(of) | Set(of) if matches!(**of, Float | Double | Decimal))
        && !text.contains(['.', '"', '\''])
        && text.as_bytes().windows(3).any(between_digits)
}

struct Parser<'a> {
    rest: Lexer<'a>,
    /// Whether a JSON array or object may stand for text. Without outer brackets it may not, or
    /// a faulty `["a", null]` would pass as a list of one text.
    keeps_json: bool,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            rest: Lexer(text),
            keeps_json: true,
        }
    }

    fn whole(&mut self, value: Value, out: &mut Vec<u8>) -> Result<()> {
        self.enclosed(value, out)?;
        match self.rest.peek() {
            None => Ok(()),
            Some(_) => Err("there is more text after the closing bracket".into()),
        }
    }

    fn enclosed(&mut self, value: Value, out: &mut Vec<u8>) -> Result<()> {
        let close = match (self.rest.peek(), value.ty) {
            (Some(b'['), List(_) | Set(_) | Tuple(_) | User(_) | Vector(..)) => b']',
            (Some(b'{'), Set(_) | Map(..) | User(_)) => b'}',
            (Some(b'('), Tuple(_)) => b')',
            (_, Map(..) | User(_)) => return Err(format!("expected {} in {{ }}", value.ty).into()),
            _ => return Err(format!("expected {} in [ ]", value.ty).into()),
        };
        self.rest.0 = &self.rest.0[1..];
        self.contents(value, Some(close), out)
    }

    fn contents(&mut self, value: Value, close: Option<u8>, out: &mut Vec<u8>) -> Result<()> {
        match value.ty {
            List(_) | Set(_) | Map(..) => self.collection(value, close, out),
            Vector(element, dimensions) => self.vector(value, element, *dimensions, close, out),
            Tuple(parts) => self.by_position(value, parts.iter(), close, out),
            User(user) if close == Some(b']') => {
                self.by_position(value, user.fields.iter().map(|(_, ty)| ty), close, out)
            }
            User(user) => self.by_name(value, user, close, out),
            _ => Err(value.mismatch("brackets")),
        }
    }

    /// Calls `entry` for each entry up to `close`, and counts them.
    #[inline]
    fn each(
        &mut self,
        close: Option<u8>,
        mut entry: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<usize> {
        let mut count = 0;
        while !self.rest.eat_end(close) {
            if count > 0 && !self.rest.eat(b',') {
                return Err("expected a comma or the closing bracket".into());
            }
            entry(self)?;
            count += 1;
        }
        Ok(count)
    }

    fn collection(&mut self, value: Value, close: Option<u8>, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        out.extend([0; 4]);
        let count = self.each(close, |parser| match value.ty {
            Map(key, mapped) => {
                parser.element(value.inner(key, Place::Member), true, out)?;
                parser.colon()?;
                parser.element(value.inner(mapped, Place::Member), false, out)
            }
            Set(element) => parser.element(value.inner(element, Place::Member), false, out),
            List(element) => parser.element(value.inner(element, Place::Element), false, out),
            _ => Err(value.mismatch("a collection")),
        })?;
        finish_collection(value.ty, start, count, out)
    }

    #[inline]
    fn element(&mut self, value: Value, is_key: bool, out: &mut Vec<u8>) -> Result<()> {
        let pushed = RowWriter(out).push_with(|out| self.item(value, is_key, out))?;
        pushed.map(drop).ok_or_else(|| NULL_ELEMENT.into())
    }

    fn colon(&mut self) -> Result<()> {
        let found = self.rest.eat(b':').then_some(());
        found.ok_or_else(|| "expected a colon after the key".into())
    }

    fn vector(
        &mut self,
        value: Value,
        element: &CqlType,
        dimensions: usize,
        close: Option<u8>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let count = self.each(close, |parser| {
            let start = out.len();
            // An embedding has thousands of them, and they are nearly always plain numbers.
            let mut ahead = parser.rest;
            if matches!(element, Float)
                && value.style.numbers.is_none()
                && let Ok(number) = ahead.word().parse::<f32>()
                && number.is_finite()
            {
                out.extend(number.to_be_bytes());
                parser.rest = ahead;
                return Ok(());
            }
            if !parser.item(value.inner(element, Place::Element), false, out)? {
                return Err(NULL_ELEMENT.into());
            }
            finish_vector_element(element, start, out);
            Ok(())
        })?;
        if count != dimensions {
            return Err(value.mismatch(&format!("a length of {count}")));
        }
        Ok(())
    }

    fn by_position<'t>(
        &mut self,
        value: Value,
        types: impl ExactSizeIterator<Item = &'t CqlType>,
        close: Option<u8>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let count = types.len();
        let miscounted = || format!("expected the {count} fields of {}", value.ty).into();
        for (index, ty) in types.enumerate() {
            if index > 0 && !self.rest.eat(b',') {
                // Only CQL lets a tuple end early.
                if close == Some(b')') {
                    break;
                }
                return Err(miscounted());
            }
            self.field(value.inner(ty, Place::Cell), out)?;
        }
        self.rest
            .eat_end(close)
            .then_some(())
            .ok_or_else(miscounted)
    }

    /// Fields come in any order, and those left out are null.
    fn by_name(
        &mut self,
        value: Value,
        user: &UserType,
        close: Option<u8>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let (start, mut written) = (out.len(), 0);
        let pad = |out: &mut Vec<u8>, from: usize, to: usize| {
            (from..to).for_each(|_| RowWriter(out).push(Cell::Null));
        };
        self.each(close, |parser| {
            let name = match parser.rest.peek() {
                Some(b'"' | b'\'') => parser.rest.text(is_relaxed(value))?,
                _ => Cow::Borrowed(parser.rest.key(false)),
            };
            parser.colon()?;
            let index = find_field(user, &name)?;
            pad(out, written, index);
            written = written.max(index);
            let (end, field) = (out.len(), value.inner(&user.fields[index].1, Place::Cell));
            parser.field(field, out)?;
            if index == written {
                written += 1;
                return Ok(());
            }
            // It belongs in the place of an earlier null.
            let mut cells = Row(&out[start..end]).cells();
            if cells.nth(index) != Some(Cell::Null) {
                return Err(
                    format!("field {} is given twice", ident(&user.fields[index].0)).into(),
                );
            }
            let after_null = end - cells.rest().len();
            out[after_null..].rotate_left(end - after_null);
            out.drain(after_null - 4..after_null);
            Ok(())
        })?;
        pad(out, written, user.fields.len());
        Ok(())
    }

    fn field(&mut self, value: Value, out: &mut Vec<u8>) -> Result<()> {
        let mut cells = RowWriter(out);
        if cells
            .push_with(|out| self.item(value, false, out))?
            .is_none()
        {
            cells.push(Cell::Null);
        }
        Ok(())
    }

    /// Appends the next value, or answers `false` for a null.
    fn item(&mut self, value: Value, is_key: bool, out: &mut Vec<u8>) -> Result<bool> {
        match self.rest.peek() {
            Some(b'"') if !value.is_nested() => value.parse_escaped(self.rest.string(true)?, out),
            Some(b'"' | b'\'') => {
                let text = self.rest.text(is_relaxed(value))?;
                if value.is_nested() && !matches!(text.trim(), "" | "0x") {
                    return parse_enclosed(value, &text, out).map(|()| true);
                }
                value.parse_text(&text, out)
            }
            Some(b'[' | b'{' | b'(') if value.is_nested() => {
                self.enclosed(value, out).map(|()| true)
            }
            Some(b'[' | b'{' | b'(') => {
                let json = (value.is_text() && self.keeps_json).then(|| self.rest.json());
                value.parse_text(
                    json.flatten().ok_or_else(|| value.mismatch("brackets"))?,
                    out,
                )
            }
            _ if is_key => bare(value, self.rest.key(*value.ty == Time), true, out),
            _ => bare(value, self.rest.word(), false, out),
        }
    }
}

#[inline]
fn bare(value: Value, word: &str, is_key: bool, out: &mut Vec<u8>) -> Result<bool> {
    // cqlsh writes a null as nothing, or as Python's `None`.
    if word.is_empty() || word == "None" || word.eq_ignore_ascii_case("null") {
        return Ok(false);
    }
    if value.is_text() && !is_key && Lexer(word).json() != Some(word) {
        return Err("text in a collection must be in quotes, as in [\"a\", \"b\"]".into());
    }
    value.parse_bare(word, out)
}

fn is_relaxed(value: Value) -> bool {
    value.style.dialect == Dialect::Dsbulk
}

/// By its exact name, or else by the only name that differs in case alone.
pub fn find_field(user: &UserType, name: &str) -> Result<usize> {
    let names = || user.fields.iter().map(|(name, _)| name);
    let mut alike = names()
        .enumerate()
        .filter(|(_, it)| it.eq_ignore_ascii_case(name));
    names()
        .position(|it| it == name)
        .or_else(|| Some(alike.next().filter(|_| alike.next().is_none())?.0))
        .ok_or_else(|| {
            let names: Vec<_> = names().map(|name| ident(name)).collect();
            format!(
                "{} has no such field, only {}",
                ident(&user.name),
                names.join(", ")
            )
            .into()
        })
}
