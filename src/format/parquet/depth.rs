//! How deep a footer's schema nests. The library builds it by recursion, and sets no limit.
//!
//! A footer is a struct in Thrift's compact protocol. Its schema is a list of elements in
//! depth-first order, each with the number of its children.

use crate::format::binary::varint;

const SCHEMA: i64 = 2;
const CHILDREN: i64 = 5;
const STRUCT: u8 = 12;
/// The library's own limit for what it passes over.
const MAX_THRIFT_DEPTH: usize = 64;

/// How many groups the deepest element is in, the root included. `None` if the footer is damaged.
pub fn schema_depth(footer: &[u8]) -> Option<usize> {
    let (mut thrift, mut id) = (Thrift(footer), 0);
    while let kind = thrift.field(&mut id)??
        && id != SCHEMA
    {
        thrift.pass(kind, 0)?;
    }
    // For each open group, how many children are still to come.
    let (mut open, mut deepest) = (Vec::<i64>::new(), 0);
    for _ in 0..thrift.list()?.0 {
        while open.pop_if(|left| *left == 0).is_some() {}
        deepest = deepest.max(open.len());
        open.last_mut().into_iter().for_each(|left| *left -= 1);
        let (mut id, mut children) = (0, 0);
        while let Some(kind) = thrift.field(&mut id)? {
            match id {
                CHILDREN => children = thrift.signed()?,
                _ => thrift.pass(kind, 0)?,
            }
        }
        open.push(children.max(0));
    }
    Some(deepest)
}

struct Thrift<'a>(&'a [u8]);

impl Thrift<'_> {
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn signed(&mut self) -> Option<i64> {
        varint::take(&mut self.0)
    }

    fn length(&mut self) -> Option<usize> {
        varint::read_unsigned(|| self.byte())?.try_into().ok()
    }

    /// Moves `id` on to the next field, and answers its type, unless the struct ends.
    fn field(&mut self, id: &mut i64) -> Option<Option<u8>> {
        let byte = self.byte()?;
        *id = match (byte >> 4, byte & 15) {
            (_, 0) => return Some(None),
            (0, _) => self.signed()?,
            (step, _) => id.checked_add(step.into())?,
        };
        Some(Some(byte & 15))
    }

    /// The number of elements, and their type.
    fn list(&mut self) -> Option<(usize, u8)> {
        Some(match self.byte()? {
            byte @ 0xf0.. => (self.length()?, byte & 15),
            byte => (usize::from(byte >> 4), byte & 15),
        })
    }

    fn pass(&mut self, kind: u8, depth: usize) -> Option<()> {
        (depth < MAX_THRIFT_DEPTH).then_some(())?;
        let length = match kind {
            // A boolean field's value is in its type.
            1 | 2 => 0,
            3 => 1,
            4..=6 => self.signed().and(Some(0))?,
            7 => 8,
            8 => self.length()?,
            9 | 10 => {
                let (count, kind) = self.list()?;
                return (0..count).try_for_each(|_| self.pass(kind.max(3), depth + 1));
            }
            STRUCT => {
                while let Some(kind) = self.field(&mut 0)? {
                    self.pass(kind, depth + 1)?;
                }
                0
            }
            _ => return None,
        };
        self.0.split_off(..length).map(drop)
    }
}
