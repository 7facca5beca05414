//! Small types that several settings share.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

/// A list, which may be written without brackets when it has one entry.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum OneOrMany<T> {
    Many(Vec<T>),
    One(T),
}

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

impl<T> std::ops::Deref for OneOrMany<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Many(all) => all,
            Self::One(one) => std::slice::from_ref(one),
        }
    }
}

/// A length of time, such as `30d`, `1h 30m` or `500ms`. A bare number is seconds.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("format" = "span"))]
pub struct Span(pub Duration);

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // Far from where sums and multiples of it overflow.
        const LONGEST: Duration = Duration::from_hours(1000 * 365 * 24);
        let span = text.parse().map(Duration::from_secs);
        match span.or_else(|_| humantime::parse_duration(&text)) {
            Ok(span) if span <= LONGEST => Ok(Self(span)),
            Ok(_) => Err("a length of time must be below 1,000 years".to_owned()),
            Err(_) => Err("expected a length of time, such as 30d, 10s or 500ms".to_owned()),
        }
    }
}

/// A number of bytes, such as `256MiB` or `10MB`.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("format" = "size"))]
pub struct Size(pub u64);

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.parse() {
            Ok(bytesize::ByteSize(bytes @ 1..)) => Ok(Self(bytes)),
            _ => Err("expected a size above zero, such as 256MiB or 10MB".to_owned()),
        }
    }
}

/// A number of rows, or a percentage of those read, such as `0.5%`, or `unlimited`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("format" = "allowance"))]
pub enum Allowance {
    Rows(u64),
    Percent(f64),
}

impl TryFrom<String> for Allowance {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let allowance = match text.strip_suffix('%') {
            Some(number) => number
                .trim()
                .parse()
                .ok()
                .filter(|percent| (0.0..=100.0).contains(percent))
                .map(Self::Percent),
            None if text == "unlimited" => Some(Self::Rows(u64::MAX)),
            None => text.parse().ok().map(Self::Rows),
        };
        allowance.ok_or_else(|| "expected a count, a percentage such as 1%, or `unlimited`".into())
    }
}

impl Allowance {
    pub fn covers(self, rejected: u64, read: u64) -> bool {
        match self {
            Self::Rows(rows) => rejected <= rows,
            Self::Percent(percent) => rejected as f64 * 100.0 <= percent * read as f64,
        }
    }
}

/// The unit of a number that counts time since 1970-01-01T00:00:00Z.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EpochUnit {
    Days,
    Hours,
    Minutes,
    S,
    Ms,
    Us,
    Ns,
}
