//! Settles how a file escapes its quotes, and makes its rejects settle the same way.
//!
//! The evidence may be in records that are not rejected. So where rejects alone would be read
//! otherwise, a line among them pins the answer. No CSV writer would produce that line.

use super::Rules;
use super::rules::{Escaping, SEP};
use super::split::Splitter;
use crate::format::lines::{Cut, Piece, is_line_end};
use crate::format::rejects::Frame;

const USUAL_PIN: &str = "#escaping:usual(\"\")\n";
const OTHER_PIN: &str = "#escaping:other(\\\")\n";

impl Rules {
    /// These rules with the other escaping, if the usual one fails on `sample` and it never does.
    pub fn with_other_escaping(&self, sample: &[u8], last: bool) -> Option<Self> {
        if self.escaping != Escaping::Usual || !sample.contains(&b'\\') {
            return None;
        }
        let other = Self {
            escape: b'\\',
            escaping: Escaping::Other,
            ..self.clone()
        };
        let mut splitter = Splitter::default();
        let mut reads = |rules: &Self, piece: &[u8], cut: Cut| match cut {
            Ok(Piece::Record(_)) => splits(rules, &mut splitter, piece),
            _ => cut.is_ok(),
        };
        let (telling, _) = self.pieces(sample, last).find(|(range, cut)| {
            let piece = &sample[range.clone()];
            self.pinned(piece).is_some() || !reads(self, piece, *cut)
        })?;
        let mut end = 0;
        let is_other = match self.pinned(&sample[telling.start..]) {
            Some(pinned) => pinned == Escaping::Other,
            None => {
                other.pieces(sample, last).all(|(range, cut)| {
                    end = range.end;
                    reads(&other, &sample[range], cut)
                }) && end > telling.start
            }
        };
        is_other.then_some(other)
    }

    /// What the line at the start of `text` pins, if it is a pin.
    #[inline]
    pub fn pinned(&self, text: &[u8]) -> Option<Escaping> {
        if text.first() != Some(&b'#') {
            return None;
        }
        let is = |pin: &str| {
            let rest = text.strip_prefix(pin.trim_end().as_bytes());
            rest.and_then(<[u8]>::first)
                .is_some_and(|&b| is_line_end(b))
        };
        let pins = [(USUAL_PIN, Escaping::Usual), (OTHER_PIN, Escaping::Other)];
        pins.into_iter().find(|(pin, _)| is(pin)).map(|pin| pin.1)
    }
}

fn splits(rules: &Rules, splitter: &mut Splitter, record: &[u8]) -> bool {
    let record = String::from_utf8_lossy(record);
    splitter.split(rules, &record).is_ok()
}

pub struct Keeper {
    rules: Rules,
    splitter: Splitter,
    seen_backslash: bool,
    pinned: bool,
}

impl Keeper {
    pub fn new(rules: &Rules) -> Self {
        Self {
            rules: rules.clone(),
            splitter: Splitter::default(),
            seen_backslash: false,
            pinned: false,
        }
    }
}

impl Frame for Keeper {
    fn filler(&self) -> Vec<u8> {
        format!("{0}skipped{0}\n", self.rules.quote as char).into_bytes()
    }

    fn before(&mut self, record: &[u8], first: bool) -> &'static str {
        self.seen_backslash |= record.contains(&b'\\');
        let pin = match self.rules.escaping {
            _ if self.pinned => None,
            Escaping::Other => Some(OTHER_PIN),
            Escaping::Usual if self.seen_backslash => {
                (!splits(&self.rules, &mut self.splitter, record)).then_some(USUAL_PIN)
            }
            _ => None,
        };
        self.pinned |= pin.is_some();
        let like_sep = first && record.starts_with(SEP.as_bytes());
        pin.unwrap_or(if like_sep { "\n" } else { "" })
    }

    fn follow_unseen(&mut self) {
        self.seen_backslash = true;
    }
}
