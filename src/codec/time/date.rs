//! `date`: days, with 1970-01-01 in the middle of the unsigned 32-bit range.

use super::calendar::{self, PYTHON_DAYS};
use super::instant::{Instant, OUT_OF_RANGE};
use super::{Reading, Temporal, zone};
use crate::codec::error::fixed;
use crate::codec::number::{Marks, push_integer};
use crate::codec::{Result, Style};
use crate::spec::EpochUnit;

const DAY_OF_1970: i64 = 1 << 31;

pub fn parse(text: &str, marks: &Marks, style: &Style, out: &mut Vec<u8>) -> Result<()> {
    push(read(text, marks, style)?, out)
}

pub(super) fn push(since_1970: i64, out: &mut Vec<u8>) -> Result<()> {
    let day = u32::try_from(since_1970 + DAY_OF_1970).or(Err(OUT_OF_RANGE))?;
    out.extend_from_slice(&day.to_be_bytes());
    Ok(())
}

fn read(text: &str, marks: &Marks, style: &Style) -> Result<i64> {
    let implied = || super::cqlsh_unit(style, EpochUnit::Days);
    day_of(
        super::read(text, Temporal::Date, marks, style, implied)?,
        style,
    )
}

pub(super) fn day_of(reading: Reading, style: &Style) -> Result<i64> {
    let local = match reading {
        // Stray words after a date must not pass for a zone.
        Reading::Local(local, zone @ Some(_)) => {
            zone::resolve(local, zone, style).and(Ok(local))?
        }
        Reading::Local(local, None) | Reading::Counted(local, EpochUnit::Days) => local,
        Reading::Counted(instant, _) => instant.plus(zone::offset_at(instant, style)?),
    };
    if local != Instant::midnight(local.day()) && !style.truncate_time {
        return Err("a date cannot hold a time of day; set `truncate_time` to drop it".into());
    }
    Ok(local.day())
}

pub fn print(value: &[u8], style: &Style, out: &mut Vec<u8>) -> Result<()> {
    let day = i64::from(u32::from_be_bytes(fixed(value)?)) - DAY_OF_1970;
    let standard = |out: &mut Vec<u8>| {
        if super::counts_as_cqlsh(style) && !PYTHON_DAYS.contains(&day) {
            push_integer(day, out);
        } else {
            calendar::push_date(day, out);
        }
    };
    let read_back = |text: &str| read(text, &style.marks, style).map(Instant::midnight);
    super::print(
        Instant::midnight(day),
        Temporal::Date,
        style,
        out,
        standard,
        read_back,
    )
}
