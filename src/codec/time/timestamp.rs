//! `timestamp`: milliseconds since 1970. Also writetimes, which are microseconds.

use super::calendar::{self, Fraction, PYTHON_DAYS};
use super::instant::Instant;
use super::{Reading, Temporal, spelling, zone};
use crate::codec::error::fixed;
use crate::codec::number::{Marks, push_integer};
use crate::codec::{Result, Style};
use crate::spec::{Dialect, EpochUnit};

const KIND: Temporal = Temporal::Timestamp;
const MILLI: i64 = 1_000_000;
const MICRO: i64 = 1000;

#[inline]
pub fn parse(text: &str, marks: &Marks, style: &Style, out: &mut Vec<u8>) -> Result<()> {
    let millis = read(text, marks, style)?.count::<MILLI>(style)?;
    out.extend_from_slice(&millis.to_be_bytes());
    Ok(())
}

#[inline]
pub fn read(text: &str, marks: &Marks, style: &Style) -> Result<Instant> {
    let implied = || {
        let surely = style.patterns(KIND).is_empty() && is_surely_millis(text);
        super::cqlsh_unit(style, EpochUnit::Ms).or(surely.then_some(EpochUnit::Ms))
    };
    instant(super::read(text, KIND, marks, style, implied)?, style)
}

#[inline]
pub(super) fn instant(reading: Reading, style: &Style) -> Result<Instant> {
    match reading {
        Reading::Local(local, zone) => zone::resolve(local, zone, style),
        Reading::Counted(instant, _) => Ok(instant),
    }
}

/// Twelve to fourteen digits are too many for seconds and too few for microseconds, but they may
/// be a date and time without separators.
fn is_surely_millis(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let is_date_and_time = |year_digits: usize| {
        let pair = |index: usize| {
            let pair = text
                .get(year_digits + 2 * index..)
                .and_then(|rest| rest.get(..2));
            pair.and_then(|pair| pair.parse().ok()).unwrap_or(0)
        };
        calendar::day_number(2000, pair(0), pair(1)).is_some()
            && calendar::clock_seconds(pair(2), pair(3), pair(4)).is_some()
    };
    let has_century = ["19", "20", "21"]
        .iter()
        .any(|century| text.starts_with(century));
    digits.bytes().all(|byte| byte.is_ascii_digit())
        && !digits.starts_with('0')
        && match digits.len() {
            12..=14 if digits.len() < text.len() => true,
            12 => !(is_date_and_time(2) || (has_century && is_date_and_time(4))),
            13 => true,
            14 => !(has_century && is_date_and_time(4)),
            _ => false,
        }
}

#[inline]
pub fn print(value: &[u8], style: &Style, out: &mut Vec<u8>) -> Result<()> {
    let millis = i64::from_be_bytes(fixed(value)?);
    spell(Instant::from_count::<MILLI>(millis), millis, style, out)
}

/// Prints microseconds as the style prints timestamps, in a CSV field or as JSON.
pub fn print_writetime(micros: i64, style: &Style, is_json: bool, out: &mut Vec<u8>) -> Result<()> {
    let instant = Instant::from_count::<MICRO>(micros);
    let print = |out: &mut Vec<u8>| spell(instant, micros.div_euclid(1000), style, out);
    match is_json && !super::prints_number(&crate::row::CqlType::Timestamp, style) {
        true => crate::codec::quoting::json_string(out, print),
        false => print(out),
    }
}

#[inline]
fn spell(instant: Instant, millis: i64, style: &Style, out: &mut Vec<u8>) -> Result<()> {
    let standard = |out: &mut Vec<u8>| match style.dialect {
        Dialect::Cqlsh if PYTHON_DAYS.contains(&instant.day()) => {
            calendar::push_date(instant.day(), out);
            out.push(b' ');
            calendar::push_clock(instant, Fraction::Digits(3), out);
            out.extend_from_slice(b"+0000");
        }
        _ if super::counts_as_cqlsh(style) => push_integer(millis, out),
        Dialect::Dsbulk => {
            let offset = zone::offset_at(instant, style).unwrap_or(0);
            push_iso(instant, offset, Fraction::Shortest, out);
        }
        _ => push_iso(instant, 0, Fraction::Digits(3), out),
    };
    let read_back = |text: &str| read(text, &style.marks, style);
    super::print(instant, KIND, style, out, standard, read_back)
}

#[inline]
pub(super) fn push_iso(instant: Instant, offset: i64, fraction: Fraction, out: &mut Vec<u8>) {
    let local = instant.plus(offset);
    calendar::push_date(local.day(), out);
    out.push(b'T');
    calendar::push_clock(local, fraction, out);
    calendar::push_offset(offset, out);
}

/// Reads a timestamp to the microsecond. A bare number always needs the style's unit.
pub fn parse_micros(text: &str, style: &Style) -> Result<i64> {
    let text = text.trim();
    // What `print_micros` wrote comes first, so that no pattern can take it for something else.
    let printed = matches!(text.as_bytes(), [.., b'.', _, _, _, _, _, _, b'Z']);
    let reading = printed.then(|| spelling::read(text, KIND, style, false));
    let reading = match reading.flatten() {
        Some(Ok(reading)) => reading,
        _ => super::read(text, KIND, &style.marks, style, || None)?,
    };
    instant(reading, style)?.count::<MICRO>(style)
}

/// Prints as `2023-11-05T05:30:00.007000Z`.
pub fn print_micros(micros: i64, out: &mut Vec<u8>) {
    push_iso(
        Instant::from_count::<MICRO>(micros),
        0,
        Fraction::Digits(6),
        out,
    );
}
