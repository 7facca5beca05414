//! How far a source has come. A sink hands a batch's cursor back once its rows are safe.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cursor {
    /// The batch holds every record between these two places of one input.
    File(Range<FilePlace>),
    /// With this batch, every row of these tokens has been yielded.
    Tokens(TokenRange),
    /// The batch holds rows of these tokens, and more may follow.
    Within(TokenRange),
}

impl Cursor {
    /// The same place, claiming no progress.
    pub fn unfinished(&self) -> Self {
        match self {
            Self::File(span) => Self::File(span.start..span.start),
            Self::Tokens(range) | Self::Within(range) => Self::Within(*range),
        }
    }
}

/// A place between two records of a step's inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FilePlace {
    pub input: usize,
    /// How many of the input's records come before it.
    pub record: u64,
    /// In the input's decoded content.
    pub offset: u64,
}

/// The tokens above `start`, up to and including `end`. It never wraps around the ring.
///
/// `i128` holds the tokens of both the Murmur3 and the random partitioner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TokenRange {
    pub start: i128,
    pub end: i128,
}

impl TokenRange {
    pub fn width(self) -> u128 {
        self.end.abs_diff(self.start)
    }

    /// The first few, for a message.
    pub fn list(ranges: &[Self]) -> String {
        let shown: Vec<_> = ranges.iter().take(10).map(Self::to_string).collect();
        match ranges.len() - shown.len() {
            0 => shown.join(", "),
            more => format!("{} and {more} more", shown.join(", ")),
        }
    }

    /// Cuts the range into at most `parts` ranges, none of them empty.
    pub fn split(self, parts: usize) -> Vec<Self> {
        let parts = (parts as u128).min(self.width()).max(1);
        let bound = |part: u128| {
            if part == parts {
                self.end
            } else {
                self.start
                    .saturating_add_unsigned(self.width() / parts * part)
            }
        };
        (0..parts)
            .map(|part| Self {
                start: bound(part),
                end: bound(part + 1),
            })
            .collect()
    }

    /// What a sample of this share leaves out. It takes the start of each of many slices.
    pub fn unsampled(self, share: f64) -> TokenSet {
        let mut tokens = TokenSet::default();
        for slice in self.split(256).into_iter().filter(|_| share < 1.0) {
            let taken = ((slice.width() as f64 * share) as u128).max(1);
            let start = slice.start.saturating_add_unsigned(taken);
            if start < slice.end {
                tokens.insert(Self { start, ..slice });
            }
        }
        tokens
    }
}

/// Tokens as ranges that are sorted and do not touch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TokenSet(Vec<TokenRange>);

impl TokenSet {
    pub fn ranges(&self) -> &[TokenRange] {
        &self.0
    }

    pub fn width(&self) -> u128 {
        self.0.iter().map(|range| range.width()).sum()
    }

    pub fn insert(&mut self, range: TokenRange) {
        let first = self.0.partition_point(|it| it.end < range.start);
        let after = self.0.partition_point(|it| it.start <= range.end);
        let joined = self.0[first..after].iter().fold(range, |a, b| TokenRange {
            start: a.start.min(b.start),
            end: a.end.max(b.end),
        });
        self.0.splice(first..after, [joined]);
    }

    /// The parts of `range` that are not in the set.
    pub fn gaps_in(&self, range: TokenRange) -> Vec<TokenRange> {
        let (mut gaps, mut start) = (Vec::new(), range.start);
        let first = self.0.partition_point(|it| it.end <= range.start);
        for held in self.0[first..].iter().take_while(|it| it.start < range.end) {
            gaps.push(TokenRange {
                start,
                end: held.start,
            });
            start = held.end;
        }
        gaps.push(TokenRange {
            start,
            end: range.end,
        });
        gaps.retain(|gap| gap.start < gap.end);
        gaps
    }
}

impl fmt::Display for TokenRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}, {}]", self.start, self.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_hold_exactly_the_tokens_that_were_never_inserted() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut any_range = || {
                let start = random.i128(0..60);
                TokenRange {
                    start,
                    end: start + random.i128(1..12),
                }
            };
            let (inserted, asked) = ([(); 6].map(|()| any_range()), any_range());
            let mut set = TokenSet::default();
            inserted.iter().for_each(|range| set.insert(*range));
            let tokens = |range: &TokenRange| range.start + 1..=range.end;
            let is_free = |token: &i128| !inserted.iter().any(|it| tokens(it).contains(token));
            let gaps: Vec<_> = set.gaps_in(asked).iter().flat_map(tokens).collect();
            assert_eq!(gaps, tokens(&asked).filter(is_free).collect::<Vec<_>>());
            assert!(
                set.ranges()
                    .windows(2)
                    .all(|pair| pair[0].end < pair[1].start)
            );
        }
    }
}
