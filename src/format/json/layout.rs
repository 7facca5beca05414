//! Tells how a file lays out its objects, and makes its rejects read the same way.

use anyhow::{Result, ensure};

use super::cut::{Extent, extent};
use crate::format::lines::{count_lines, line_end};
use crate::format::rejects::Frame;
use crate::spec::Format;

/// The record separator of RFC 7464. It counts as a blank, but no value reaches across it.
pub const SEPARATOR: u8 = 0x1e;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Array,
    Objects,
    Lines,
}

impl Layout {
    pub fn of(sample: &[u8], format: Format) -> Result<Self> {
        let text = sample.trim_ascii_start();
        let mut below = text;
        while is_remark(below) {
            let next = line_end(below, 0, true).map_or(below.len(), |(_, next)| next);
            below = below[next..].trim_ascii_start();
        }
        let is_array = below.strip_prefix(b"[").is_some_and(|inside| {
            let inside = inside.trim_ascii();
            let after_empty = inside.strip_prefix(b"]").map(<[u8]>::trim_ascii_start);
            format == Format::Json
                || inside.starts_with(b"{")
                || matches!(after_empty, Some([] | [b'[', ..]))
        });
        if is_array {
            ensure!(
                below.len() == text.len(),
                "line 1: JSON has no comments or code fences; remove what stands around the array"
            );
            return Ok(Self::Array);
        }
        if format == Format::Json {
            return Ok(Self::Objects);
        }
        let first = line_end(text, 0, true).map_or(0, |(_, next)| next);
        ensure!(
            !opens_only(text) || !text[first..].trim_ascii_start().starts_with(b"\""),
            "line 1: an object spans several lines, which JSON Lines does not allow; set \
             `format: json`"
        );
        Ok(Self::Lines)
    }
}

fn is_remark(text: &[u8]) -> bool {
    text.starts_with(b"//") || text.starts_with(b"```")
}

fn opens_only(text: &[u8]) -> bool {
    line_end(text, 0, true).is_some_and(|(stop, _)| text[..stop].trim_ascii() == b"{")
}

pub struct Keeper {
    layout: Layout,
    empty: bool,
    /// The length of a record that has left a bracket open since the last separator.
    broken_lines: Option<u64>,
}

impl Keeper {
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            empty: true,
            broken_lines: None,
        }
    }
}

impl Frame for Keeper {
    fn filler(&self) -> Vec<u8> {
        b"{}".to_vec()
    }

    fn before(&mut self, record: &[u8], _first: bool) -> &'static str {
        let first = std::mem::replace(&mut self.empty, false);
        // Each element gets an array of its own, so that the file needs no end.
        if self.layout == Layout::Array {
            let tells = !first || record.starts_with(b"{");
            return if tells { "[" } else { "[]\n[" };
        }
        let record = record.trim_ascii();
        // A form feed is a record, but says nothing of the layout, and so leaves that to the next.
        let misleads = first
            && (record.is_empty()
                || record.starts_with(b"[")
                || is_remark(record)
                || opens_only(record));
        let whole = record.starts_with(b"{")
            && matches!(extent(record), Extent::Ends(end, _) if end == record.len());
        // A broken record might be carried on by a later one.
        let joins = self.layout == Layout::Objects
            && self.broken_lines.is_some_and(|lines| lines > 1 || !whole);
        if !whole || joins {
            let opens = !whole && matches!(record.first(), Some(b'{' | b'['));
            self.broken_lines = opens.then(|| count_lines(record) + 1);
        }
        if misleads || joins { "\x1e\n" } else { "" }
    }

    fn after(&self, record: &[u8]) -> &'static str {
        match (self.layout, record.last()) {
            (Layout::Array, _) => "]\n",
            (_, Some(b'\n' | b'\r')) => "",
            _ => "\n",
        }
    }

    fn follow_unseen(&mut self) {
        (self.empty, self.broken_lines) = (false, Some(u64::MAX));
    }
}
