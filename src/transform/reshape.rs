//! What a copy does to a table's rows before they are mapped: choosing them by writetime, making a
//! row of each element, and working out the metadata of derived cells.

use std::convert::Infallible;
use std::ops::Range;

use crate::row::{Cell, Role, Row, RowBatch, RowWriter};

/// The numbers are slots. Each stage appends its cells to those of the one before.
#[derive(Default)]
pub struct Reshape {
    pub window: Option<Window>,
    pub explode: Option<Explosion>,
    pub derived: Vec<Derived>,
}

pub struct Window {
    pub micros: Range<i64>,
    pub columns: Vec<Dated>,
}

pub struct Dated {
    pub value: usize,
    /// `None` where the source cannot report it.
    pub writetime: Option<usize>,
    pub is_static: bool,
}

/// Appends the key or position, the element, and its entry of each of `metadata`.
pub struct Explosion {
    pub column: usize,
    pub is_map: bool,
    /// Each with whether it has an entry per element.
    pub metadata: Vec<(usize, bool)>,
    /// Left out of the new rows, which would otherwise take quadratic memory.
    pub unused: Vec<usize>,
}

/// Appends the newest writetime or the earliest expiry of some values.
pub struct Derived {
    pub role: Role,
    pub inputs: Vec<Input>,
}

pub struct Input {
    pub value: usize,
    pub metadata: usize,
    pub per_element: bool,
}

/// The numbers in a metadata cell.
fn numbers(cell: Cell<'_>, per_element: bool) -> impl Iterator<Item = i64> {
    let each = cell.elements().filter(move |_| per_element);
    each.chain((!per_element).then_some(cell))
        .filter_map(Cell::as_i64)
}

impl Explosion {
    pub(super) fn count(&self, collection: Cell<'_>) -> usize {
        collection.elements().count() / (1 + usize::from(self.is_map))
    }
}

impl Window {
    /// A row that may have been written in the window is kept: copying it again does no harm.
    fn holds(&self, cells: &[Cell<'_>], is_list: &[bool], has_row: bool) -> bool {
        let (mut newest, mut is_known) = (None, !has_row);
        for column in &self.columns {
            match (cells[column.value].value(), column.writetime) {
                (None, _) => continue,
                (_, None) => return true,
                (_, Some(slot)) => newest = newest.max(numbers(cells[slot], is_list[slot]).max()),
            }
            is_known |= !column.is_static;
        }
        !is_known || newest.is_none_or(|newest| self.micros.contains(&newest))
    }
}

impl Derived {
    fn push(&self, cells: &[Cell<'_>], out: &mut RowWriter<'_>) {
        let present = || (self.inputs.iter()).filter(|it| cells[it.value].value().is_some());
        let all = present().flat_map(|it| numbers(cells[it.metadata], it.per_element));
        let number = if self.role == Role::Writetime {
            all.max()
        } else {
            all.min()
        };
        match number {
            Some(number) => out.push(Cell::Value(&number.to_be_bytes())),
            // A null expiry means forever.
            None if present().next().is_some() => out.push(Cell::Null),
            None => out.push(Cell::Unset),
        }
    }
}

/// A [`Reshape`] that knows the source's layout.
pub struct Reshaper {
    pub stages: Reshape,
    /// For each of the source's slots, whether it is a list.
    pub is_list: Vec<bool>,
    /// A clustering column, which is null in a partition that has only static columns.
    pub clustering: Option<usize>,
}

impl Reshaper {
    /// `batch` is as the scan made it. Of the elements of its rows, those that are `due` are taken.
    pub(super) fn apply(&self, batch: &RowBatch, due: &Range<usize>) -> RowBatch {
        let mut shaped = RowBatch::new(batch.cursor.clone(), 0);
        let mut source = Vec::new();
        for row in batch.rows() {
            source.clear();
            source.extend(row.cells());
            let has_row = self
                .clustering
                .is_none_or(|it| source[it].value().is_some());
            let before = shaped.len();
            match (&self.stages.window, &self.stages.explode) {
                (Some(window), _) if !window.holds(&source, &self.is_list, has_row) => {}
                (_, Some(explosion)) => self.explode(explosion, &source, due, &mut shaped),
                (_, None) => self.push(&source, &mut shaped),
            }
            shaped.filtered += u64::from(shaped.len() == before && due.start == 0);
        }
        shaped
    }

    fn explode(
        &self,
        explosion: &Explosion,
        source: &[Cell<'_>],
        due: &Range<usize>,
        shaped: &mut RowBatch,
    ) {
        let mut elements = source[explosion.column].elements();
        let count = explosion.count(source[explosion.column]).min(due.end);
        let positions: Vec<_> = (0..count as i32).map(i32::to_be_bytes).collect();
        let mut cells = source.to_vec();
        explosion
            .unused
            .iter()
            .for_each(|&slot| cells[slot] = Cell::Null);
        let mut entries = Vec::new();
        for &(slot, per_element) in &explosion.metadata {
            let each = if per_element {
                source[slot].elements()
            } else {
                Row(&[]).cells()
            };
            entries.push((
                each,
                if per_element {
                    Cell::Null
                } else {
                    source[slot]
                },
            ));
        }
        for (index, position) in positions.iter().enumerate() {
            let key = if explosion.is_map {
                elements.next()
            } else {
                Some(Cell::Value(position))
            };
            cells.truncate(source.len());
            cells.extend([key, elements.next()].map(|cell| cell.unwrap_or(Cell::Null)));
            cells.extend(
                entries
                    .iter_mut()
                    .map(|(each, lone)| each.next().unwrap_or(*lone)),
            );
            if index >= due.start {
                self.push(&cells, shaped);
            }
        }
    }

    fn push(&self, cells: &[Cell<'_>], shaped: &mut RowBatch) {
        let Ok(_) = shaped.push_with::<Infallible>(|out| {
            cells.iter().for_each(|cell| out.push(*cell));
            self.stages
                .derived
                .iter()
                .for_each(|it| it.push(cells, out));
            Ok(true)
        });
    }
}
