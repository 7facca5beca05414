//! Sends a value to its type's family, and settles what all families share: spaces, null and `0x`.

use super::number::{Marks, decimal, float, integer};
use super::time::{date, time_of_day, timestamp};
use super::{Place, Result, Style, blob, boolean, duration, inet, nested, quoting, text, uuid};
use crate::row::CqlType::{self, *};
use crate::spec::Dialect;

/// A zero-length value of a type other than text.
const EMPTY: &str = "0x";

/// All that decides how a value is converted.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub ty: &'a CqlType,
    pub place: Place,
    pub style: &'a Style,
}

impl<'a> Value<'a> {
    pub fn inner(self, ty: &'a CqlType, place: Place) -> Self {
        Self { ty, place, ..self }
    }

    pub fn is_text(self) -> bool {
        matches!(self.ty, Text | Ascii)
    }

    pub fn is_numeric(self) -> bool {
        matches!(
            self.ty,
            TinyInt | SmallInt | Int | BigInt | Counter | Varint | Decimal | Float | Double
        )
    }

    pub fn is_nested(self) -> bool {
        self.ty.is_nested()
    }

    #[inline]
    pub fn parse_text(self, text: &str, out: &mut Vec<u8>) -> Result<bool> {
        self.parse(text, &self.style.marks, out)
    }

    #[inline]
    pub fn parse_json(self, json: &str, out: &mut Vec<u8>) -> Result<bool> {
        let json = json.trim_ascii();
        match json.as_bytes() {
            [b'"', .., b'"'] => self.parse_escaped(&json[1..json.len() - 1], out),
            b"null" => Ok(false),
            [b'[' | b'{', ..] if self.is_text() && self.style.dialect == Dialect::Dsbulk => {
                self.parse_text(&quoting::compact(json), out)
            }
            _ if self.is_text() => self.parse_text(json, out),
            [b'{', ..] if matches!(self.ty, Set(_)) => Err(self.mismatch("a JSON object")),
            [b'[' | b'{', ..] if self.is_nested() => {
                nested::parse_enclosed(self, json, out).map(|()| true)
            }
            [b'[' | b'{', ..] => Err(self.mismatch("a JSON array or object")),
            _ => self.parse_bare(json, out),
        }
    }

    /// Parses what is between the quotes of a JSON string.
    pub fn parse_escaped(self, content: &str, out: &mut Vec<u8>) -> Result<bool> {
        if *self.ty == Text {
            return quoting::unescape(content, out).map(|()| true);
        }
        self.parse_text(&quoting::unescaped(content)?, out)
    }

    /// Parses a word that JSON or CQL wrote without quotes. No locale applies to it.
    pub fn parse_bare(self, word: &str, out: &mut Vec<u8>) -> Result<bool> {
        let is_hex = word.starts_with("0x") || word.starts_with("0X");
        match self.ty {
            Blob if is_hex => blob::parse_hex(&word[2..], out).map(|()| true),
            _ if (*self.ty == Blob || self.is_nested()) && word != EMPTY => {
                Err(self.mismatch("a number or a word without quotes"))
            }
            _ => self.parse(word, &Marks::PLAIN, out),
        }
    }

    pub fn mismatch(self, found: &str) -> super::ValueError {
        format!("expected {}, found {found}", self.ty).into()
    }

    #[inline]
    pub fn parse(self, source: &str, marks: &Marks, out: &mut Vec<u8>) -> Result<bool> {
        if self.is_text() {
            return text::parse(source, *self.ty == Ascii, out).map(|()| true);
        }
        let (text, style) = (trim(source), self.style);
        if *self.ty != Blob {
            match text {
                "" => return Ok(false),
                EMPTY => return self.place.admit_empty(self.ty).map(|()| true),
                _ => {}
            }
        }
        if let Some(numbers) = style.numbers.as_ref().filter(|_| self.is_numeric()) {
            return numbers.parse(self, text, marks, out);
        }
        match self.ty {
            TinyInt => integer::parse::<1>(text, marks, out),
            SmallInt => integer::parse::<2>(text, marks, out),
            Int => integer::parse::<4>(text, marks, out),
            BigInt | Counter => integer::parse::<8>(text, marks, out),
            Float => float::parse::<f32>(text, marks, out),
            Double => float::parse::<f64>(text, marks, out),
            Varint => decimal::parse_varint(text, marks, out),
            Decimal => decimal::parse(text, marks, out),
            Boolean => match &style.boolean_words {
                Some(words) => boolean::parse_own(text, words, marks.group.is_none(), out),
                None => boolean::parse(text, out),
            },
            Blob => blob::parse(text, style, out),
            Uuid if style.uuid_from_time.is_some() => uuid::parse(text, out)
                .or_else(|refusal| uuid::parse_timeuuid(text, marks, style, out).or(Err(refusal))),
            Uuid => uuid::parse(text, out),
            Timeuuid => uuid::parse_timeuuid(text, marks, style, out),
            Timestamp => timestamp::parse(text, marks, style, out),
            Date => date::parse(text, marks, style, out),
            Time => time_of_day::parse(text, marks, style, out),
            Duration => duration::parse(text, out),
            Inet => inet::parse(text, self.place, out),
            // How DSBulk writes a null vector.
            Vector(..) if text == "NULL" && style.dialect == Dialect::Dsbulk => return Ok(false),
            _ => nested::parse(self, text, out),
        }?;
        Ok(true)
    }

    #[inline]
    pub fn print_text(self, value: &[u8], out: &mut Vec<u8>) -> Result<()> {
        match self.style.numbers.as_ref().filter(|_| self.is_numeric()) {
            Some(numbers) => numbers.print(self, value, out),
            None => self.print(value, self.style.marks.point, out),
        }
    }

    #[inline]
    pub fn print_json(self, value: &[u8], out: &mut Vec<u8>) -> Result<()> {
        match self.ty {
            Text | Ascii => quoting::push_json(text::check(value, *self.ty == Ascii)?, out),
            Boolean if !value.is_empty() => boolean::print(value, Dialect::Rfc4180, out),
            _ if self.is_nested() && !value.is_empty() => nested::print_json(self, value, out),
            _ if self.is_number(value) => self.print(value, '.', out),
            _ => quoting::json_string(out, |out| self.print_text(value, out)),
        }
    }

    /// Whether JSON spells `value` as a number.
    pub fn is_number(self, value: &[u8]) -> bool {
        match self.ty {
            _ if value.is_empty() => false,
            TinyInt | SmallInt | Int | BigInt | Counter | Varint | Decimal => true,
            Float => float::is_finite::<f32>(value),
            Double => float::is_finite::<f64>(value),
            _ => super::time::prints_number(self.ty, self.style),
        }
    }

    /// `point` stands before the fraction of a number.
    #[inline]
    pub fn print(self, value: &[u8], point: char, out: &mut Vec<u8>) -> Result<()> {
        let (style, dialect) = (self.style, self.style.dialect);
        match self.ty {
            Text | Ascii => text::print(value, *self.ty == Ascii, out),
            Blob => blob::print(value, style, out),
            _ if value.is_empty() => self.print_empty(out),
            TinyInt => integer::print::<1>(value, out),
            SmallInt => integer::print::<2>(value, out),
            Int => integer::print::<4>(value, out),
            BigInt | Counter => integer::print::<8>(value, out),
            Float => float::print::<f32>(value, dialect, point, out),
            Double => float::print::<f64>(value, dialect, point, out),
            Varint => decimal::print_varint(value, out),
            Decimal => decimal::print(value, dialect, point, out),
            Boolean => match &style.boolean_words {
                Some(words) => boolean::print_own(value, words, out),
                None => boolean::print(value, dialect, out),
            },
            Uuid => uuid::print(value, out),
            Timeuuid => uuid::print_timeuuid(value, out),
            Timestamp => timestamp::print(value, style, out),
            Date => date::print(value, style, out),
            Time => time_of_day::print(value, style, out),
            Duration => duration::print(value, out),
            Inet => inet::print(value, self.place, dialect, out),
            _ => nested::print_text(self, value, out),
        }
    }

    #[cold]
    fn print_empty(self, out: &mut Vec<u8>) -> Result<()> {
        self.place.admit_empty(self.ty)?;
        if self.style.dialect != Dialect::Rfc4180 {
            return Err("only `dialect: rfc4180` can spell a zero-length value".into());
        }
        out.extend_from_slice(EMPTY.as_bytes());
        Ok(())
    }
}

/// `str::trim`, without decoding characters where there is nothing to trim.
#[inline]
pub fn trim(text: &str) -> &str {
    match text.as_bytes() {
        [b'!'..=b'~', .., b'!'..=b'~'] => text,
        _ => text.trim(),
    }
}
