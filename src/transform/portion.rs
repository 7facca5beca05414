//! Cuts a batch whose rows are to be exploded, so that no part of it makes many bytes of rows.

use std::ops::Range;

use super::reshape::Explosion;
use crate::row::{Row, RowBatch};

const MOST_BYTES: usize = 1 << 20;
/// About what the position and the metadata of an element take.
const ELEMENT_BYTES: usize = 32;
const ALL: Range<usize> = 0..usize::MAX;

pub struct Portion {
    pub(super) batch: RowBatch,
    /// Those of each row that are exploded.
    pub(super) elements: Range<usize>,
}

impl From<RowBatch> for Portion {
    fn from(batch: RowBatch) -> Self {
        let elements = ALL;
        Self { batch, elements }
    }
}

/// `batch` is as the scan made it. Only the last portion completes its cursor.
pub(super) fn portions(
    batch: RowBatch,
    explosion: Option<&Explosion>,
) -> Box<dyn Iterator<Item = Portion> + Send> {
    let cuts = explosion.map_or_else(Vec::new, |it| it.cuts(&batch));
    if cuts.len() < 2 {
        return Box::new(std::iter::once(batch.into()));
    }
    let last = cuts.len() - 1;
    Box::new(
        cuts.into_iter()
            .enumerate()
            .map(move |(at, (rows, elements))| {
                let cursor = if at == last {
                    batch.cursor.clone()
                } else {
                    batch.cursor.unfinished()
                };
                let mut own = RowBatch::new(cursor, 0);
                rows.for_each(|index| own.push(batch.row(index)));
                Portion {
                    batch: own,
                    elements,
                }
            }),
    )
}

impl Explosion {
    /// The rows of each portion, and their elements.
    fn cuts(&self, batch: &RowBatch) -> Vec<(Range<usize>, Range<usize>)> {
        let (mut cuts, mut room) = (Vec::<(Range<usize>, _)>::new(), 0);
        for (index, row) in batch.rows().enumerate() {
            let (count, each) = self.size(row);
            // A portion holds a copy of the row, so it should make no less than that.
            let (bytes, most) = (count * each, MOST_BYTES.max(row.0.len()));
            match cuts.last_mut() {
                Some((rows, _)) if bytes < room => (rows.end, room) = (index + 1, room - bytes),
                _ if bytes <= most => {
                    cuts.push((index..index + 1, ALL));
                    room = most - bytes;
                }
                _ => {
                    let step = most.div_ceil(each);
                    let starts = (0..count).step_by(step);
                    cuts.extend(starts.map(|start| (index..index + 1, start..start + step)));
                    room = 0;
                }
            }
        }
        cuts
    }

    /// How many rows `row` makes, and the bytes that each of them repeats.
    fn size(&self, row: Row<'_>) -> (usize, usize) {
        let (mut count, mut each) = (0, ELEMENT_BYTES + row.0.len());
        for (slot, cell) in row.cells().enumerate() {
            if slot == self.column {
                count = self.count(cell);
            }
            if self.unused.contains(&slot) {
                each -= cell.value().map_or(0, <[u8]>::len);
            }
        }
        (count, each)
    }
}
