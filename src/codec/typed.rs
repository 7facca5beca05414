//! Converts the values of typed files, wherever nothing is lost.

use super::number::{decimal, exact};
use super::time::typed as moment;
use super::value::Value;
use super::{Result, nested, uuid, vint};
use crate::row::CqlType::{self, *};
use crate::row::{Datum, Typed};

/// The type that holds a scalar as it is.
pub fn natural_type(datum: &Datum) -> CqlType {
    match datum {
        Datum::Bool(_) => Boolean,
        Datum::Int(_) => BigInt,
        Datum::Float(_) => Float,
        Datum::Double(_) => Double,
        Datum::Decimal(..) | Datum::WideDecimal(..) => Decimal,
        Datum::Bytes(_) => Blob,
        Datum::Uuid(_) => Uuid,
        Datum::Date(_) => Date,
        Datum::Time(_) => Time,
        Datum::Instant(_) => Timestamp,
        Datum::Duration(_) => Duration,
        _ => Text,
    }
}

#[inline]
pub fn utf8(bytes: &[u8]) -> Result<&str> {
    simdutf8::basic::from_utf8(bytes).map_err(|_| "the text is not valid UTF-8".into())
}

impl Value<'_> {
    /// Appends the value, or answers `false` for a null.
    #[inline]
    pub fn convert(self, typed: Typed, out: &mut Vec<u8>) -> Result<bool> {
        match (*typed.head(), self.ty) {
            (Datum::Null, _) => return Ok(false),
            (Datum::Text(bytes), Blob) if self.style.blob_format.is_none() => {
                out.extend_from_slice(bytes)
            }
            // Impala and older Hive leave their strings unmarked.
            (Datum::Text(text), _) | (Datum::Bytes(text), Text | Ascii) => {
                return self.parse_text(utf8(text)?, out);
            }
            (Datum::Int(number), BigInt | Counter) => out.extend_from_slice(&number.to_be_bytes()),
            (Datum::Int(number), Int | SmallInt | TinyInt | Varint | Decimal | Float | Double) => {
                exact::whole(number.into(), self.ty, out)?
            }
            (Datum::Double(number), Double) => out.extend_from_slice(&number.to_be_bytes()),
            (Datum::Float(number), Float) => out.extend_from_slice(&number.to_be_bytes()),
            (Datum::Bool(truth), Boolean) => out.push(truth.into()),
            (Datum::Bytes(bytes), Blob) => out.extend_from_slice(bytes),
            (Datum::Uuid(bytes), Uuid | Blob) => out.extend_from_slice(&bytes),
            (Datum::Instant(at), Timestamp | Date | Timeuuid) => {
                moment::convert(at, self.ty, self.style, out)?
            }
            (head, _) if head.inside().is_some() => nested::convert(self, typed, out)?,
            _ => return self.convert_other(typed, out),
        }
        Ok(true)
    }

    fn convert_other(self, typed: Typed, out: &mut Vec<u8>) -> Result<bool> {
        let head = typed.head();
        let is_number = self.is_numeric();
        match (*head, self.ty) {
            (Datum::Invalid(why), _) => return Err(why.into()),
            (Datum::Uuid(bytes), Timeuuid) => uuid::push(&bytes, true, out)?,
            (Datum::Bytes(bytes), Uuid | Timeuuid) => uuid::push(bytes, *self.ty == Timeuuid, out)?,
            (Datum::Decimal(digits, scale), Decimal) => {
                decimal::push(&digits.to_be_bytes(), scale, out)
            }
            (Datum::WideDecimal(digits, scale), Decimal) => decimal::push(digits, scale, out),
            (Datum::Date(day), Date | Timestamp) => {
                moment::convert_day(day, self.ty, self.style, out)?
            }
            (Datum::Time(nanos), Time) => moment::convert_time(nanos, out)?,
            (Datum::Duration([months, days, millis]), Duration) => {
                let fit = |count| i32::try_from(count).or(Err("the duration is too long"));
                for part in [
                    fit(months)?.into(),
                    fit(days)?.into(),
                    i64::from(millis) * 1_000_000,
                ] {
                    vint::push_signed(part, out);
                }
            }
            (Datum::Float(number), _) if is_number && *self.ty != Decimal => {
                exact::float(number.into(), self.ty, out)?
            }
            (Datum::Double(number), _) if is_number && *self.ty != Decimal => {
                exact::float(number, self.ty, out)?
            }
            (Datum::Decimal(..) | Datum::WideDecimal(..), Float | Double) => {
                exact::digits(&self.spell(typed)?, self.ty, out)?
            }
            (_, Text | Ascii) => return self.parse_text(&self.spell(typed)?, out),
            // A number counts the file's `unit`, as it does in JSON.
            (Datum::Int(_), Boolean | Timestamp | Date | Time | Timeuuid) => {
                return self.parse_bare(&self.spell(typed)?, out);
            }
            (
                Datum::Float(_) | Datum::Double(_) | Datum::Decimal(..) | Datum::WideDecimal(..),
                _,
            ) if is_number || matches!(self.ty, Timestamp | Date | Time) => {
                return self.parse_bare(&self.spell(typed)?, out);
            }
            _ => return Err(self.mismatch(head.kind())),
        }
        Ok(true)
    }

    /// A scalar in its standard spelling.
    fn spell(self, typed: Typed) -> Result<String> {
        let (mut wire, mut text) = (Vec::new(), Vec::new());
        match *typed.head() {
            Datum::Int(number) => return Ok(itoa::Buffer::new().format(number).to_owned()),
            Datum::Instant(at) => moment::print(at, &mut text),
            head => {
                let (ty, style) = (natural_type(&head), super::Style::standard());
                style.convert(&ty, typed, &mut wire)?;
                style.print_text(&ty, &wire, &mut text)?;
            }
        }
        utf8(&text).map(str::to_owned)
    }
}
