//! Timestamps, dates and times of day.
//!
//! Text is read into a `Reading` by a user's `Pattern`, or else as a number or a usual spelling.
//! Each type then takes from the reading what it can hold.

mod calendar;
pub mod date;
mod instant;
mod java;
mod moment;
mod pattern;
mod piece;
mod scanner;
mod spelling;
pub mod time_of_day;
pub mod timestamp;
pub mod typed;
mod zone;

pub use calendar::day_number;
pub use moment::{Layout, local_nanos, parse_nanos};
pub use pattern::Pattern;
pub use timestamp::{parse_micros, print_micros, print_writetime};
pub use zone::find_zone;

use super::number::{Marks, Numeral};
use super::{Result, Style};
use crate::row::CqlType;
use crate::spec::{Dialect, EpochUnit};
use instant::Instant;
use zone::Zone;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Temporal {
    Date,
    Time,
    Timestamp,
}

impl Temporal {
    /// The setting that holds this kind's patterns.
    pub fn key(self) -> &'static str {
        match self {
            Self::Date => "date_format",
            Self::Time => "time_format",
            Self::Timestamp => "timestamp_format",
        }
    }
}

enum Reading<'a> {
    /// What a calendar and a clock show, counted as if in UTC. A time alone is on 1970-01-01.
    Local(Instant, Option<Zone<'a>>),
    /// A number of units since 1970, or for a time since midnight.
    Counted(Instant, EpochUnit),
}

/// `implied` gives the unit of a bare number where the style has none.
#[inline]
fn read<'a>(
    text: &'a str,
    kind: Temporal,
    marks: &Marks,
    style: &Style,
    implied: impl FnOnce() -> Option<EpochUnit>,
) -> Result<Reading<'a>> {
    let patterns = style.patterns(kind);
    for pattern in patterns {
        if let Some(reading) = pattern.read(text, kind, marks, style) {
            return reading;
        }
    }
    if let Some(reading) = spelling::read(text, kind, style, patterns.is_empty()) {
        return reading;
    }
    let key = kind.key();
    if let Ok(number) = Numeral::read(text, marks, false) {
        let unit = style.bare_unit().or_else(implied).ok_or_else(|| {
            format!("a bare number needs `unit` (days, s, ms, us or ns), or a pattern in `{key}`")
        })?;
        return Ok(Reading::Counted(
            Instant::counted(&number, unit, style)?.plus(style.epoch(kind)),
            unit,
        ));
    }
    Err(match kind {
        _ if !patterns.is_empty() => format!("does not fit `{key}`, or is not in the calendar"),
        Temporal::Date => format!("expected a date such as 2023-11-05, or set `{key}`"),
        Temporal::Time => format!("expected a time such as 05:30:00.007, or set `{key}`"),
        _ => format!("expected a timestamp such as 2023-11-05T05:30:00.007Z, or set `{key}`"),
    }
    .into())
}

/// The unit of the numbers that cqlsh writes for what its calendar cannot hold.
fn cqlsh_unit(style: &Style, unit: EpochUnit) -> Option<EpochUnit> {
    (style.dialect == Dialect::Cqlsh).then_some(unit)
}

/// Whether such a number would be read back as cqlsh means it.
fn counts_as_cqlsh(style: &Style) -> bool {
    style.dialect == Dialect::Cqlsh && style.unit.is_none() && style.epoch(Temporal::Date) == 0
}

/// Whether values of `ty` are printed as a count of units.
pub fn prints_number(ty: &CqlType, style: &Style) -> bool {
    let kind = match ty {
        CqlType::Date => Temporal::Date,
        CqlType::Time => Temporal::Time,
        CqlType::Timestamp => Temporal::Timestamp,
        _ => return false,
    };
    matches!(style.patterns(kind), [Pattern::Epoch, ..])
}

/// Prints by the style's first pattern, or else by `standard`. With patterns, the text is then
/// read back: one may drop digits, repeat a local time, or catch what was meant for another.
#[inline]
fn print(
    value: Instant,
    kind: Temporal,
    style: &Style,
    out: &mut Vec<u8>,
    standard: impl FnOnce(&mut Vec<u8>),
    read_back: impl FnOnce(&str) -> Result<Instant>,
) -> Result<()> {
    let Some(pattern) = style.patterns(kind).first() else {
        standard(out);
        return Ok(());
    };
    let start = out.len();
    let printed = pattern.print(value, kind, style, out, standard);
    let text = printed.and_then(|()| str::from_utf8(&out[start..]).ok());
    let back = text.and_then(|text| read_back(text.trim()).ok());
    let key = kind.key();
    match back.map(|back| value.total_nanos() - back.total_nanos()) {
        Some(0) => Ok(()),
        Some(lost) if (0..pattern.step(style)).contains(&lost) => match style.truncate_time {
            true => Ok(()),
            false => {
                Err(format!("`{key}` would drop digits; add them, or set `truncate_time`").into())
            }
        },
        _ => Err(format!(
            "`{key}` cannot spell this value so that it reads back the same; \
             it may need an offset or a longer year"
        )
        .into()),
    }
}
