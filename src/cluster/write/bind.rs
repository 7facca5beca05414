//! From a row to the statements and values that write it.

use super::cells::{CellWise, Known, Scratch};
use super::read_back::Probe;
use super::{Bind, Copying, Metadata, TableWriter};
use crate::row::{Cell, Fault, MAX_TTL, Role, Row, RowWriter, Slot};

pub struct Binder {
    pub slots: Vec<Slot>,
    pub keys: Keys,
    pub row: Metadata,
    pub shape: Shape,
    pub probes: Vec<Probe>,
    pub copying: Option<Copying>,
}

/// The slots of each kind of column.
#[derive(Default)]
pub struct Keys {
    pub partition: Vec<usize>,
    pub clustering: Vec<usize>,
    pub regular: Vec<usize>,
    pub statics: Vec<usize>,
    /// A clustering column without a source, which leaves only static columns to be written.
    pub unassigned: Option<String>,
}

/// The numbers are indexes of statements.
pub enum Shape {
    /// One statement for each row: `statics` if it has no clustering key, else `whole`.
    Whole {
        whole: Option<usize>,
        statics: Option<usize>,
    },
    CellWise(CellWise),
    Counters,
}

/// What a statement does, for a sink that does it without a server.
#[derive(Clone, Copy)]
pub enum Operation {
    /// Of the static columns, and with `has_row` of the others too.
    Insert {
        has_row: bool,
    },
    /// Deletes a collection or user type.
    Clear {
        slot: usize,
    },
    /// Adds elements to a collection, or sets a field of a user type.
    Add {
        slot: usize,
    },
    Other,
}

/// One use of a statement.
pub struct Write<'a> {
    pub statement: usize,
    pub using: Using,
    /// The elements or the field that it adds or removes, and the index of the first.
    pub operand: &'a [u8],
    pub position: usize,
}

impl Write<'_> {
    pub(super) fn of(statement: usize, using: Using) -> Self {
        Self {
            statement,
            using,
            operand: &[],
            position: 0,
        }
    }
}

/// Takes the writes of rows.
pub trait Output {
    fn scratch(&mut self) -> &mut Scratch;

    /// `cell` gives the value of each slot.
    fn write<'a>(
        &mut self,
        writer: &TableWriter,
        write: Write<'_>,
        cell: impl Fn(usize) -> Cell<'a>,
    );
}

impl Output for Writes {
    fn scratch(&mut self) -> &mut Scratch {
        &mut self.scratch
    }

    #[inline]
    fn write<'a>(
        &mut self,
        writer: &TableWriter,
        write: Write<'_>,
        cell: impl Fn(usize) -> Cell<'a>,
    ) {
        let operands = [Cell::Value(write.operand)];
        writer.emit(write.statement, write.using, cell, &operands, self);
    }
}

/// Bound statements, ready to be sent together.
#[derive(Default)]
pub struct Writes {
    values: Vec<u8>,
    /// Each statement's index, and where its values end.
    statements: Vec<(usize, usize)>,
    scratch: Scratch,
}

/// A statement's `USING` clause. Without a TTL the table's default applies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Using {
    pub timestamp: i64,
    pub ttl: Option<i32>,
}

impl Writes {
    pub fn with_capacity(statements: usize, bytes: usize) -> Self {
        Self {
            values: Vec::with_capacity(bytes),
            statements: Vec::with_capacity(statements),
            scratch: Scratch::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.statements.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, Row<'_>)> {
        let mut start = 0;
        self.statements.iter().map(move |&(statement, end)| {
            (
                statement,
                Row(&self.values[std::mem::replace(&mut start, end)..end]),
            )
        })
    }
}

impl Binder {
    pub fn for_query(
        slots: &[Slot],
        partition: Vec<usize>,
        key: Vec<usize>,
        row: Metadata,
    ) -> Self {
        let keys = Keys {
            partition,
            clustering: key,
            ..Keys::default()
        };
        let shape = Shape::Whole {
            whole: Some(0),
            statics: None,
        };
        Self {
            slots: slots.to_vec(),
            keys,
            row,
            shape,
            probes: Vec::new(),
            copying: None,
        }
    }

    /// Whether the row stands for a partition's static columns alone.
    pub fn lacks_clustering(&self, cells: &[Cell<'_>]) -> bool {
        self.keys.unassigned.is_some()
            || self
                .keys
                .clustering
                .iter()
                .any(|&slot| cells[slot].value().is_none())
    }

    pub fn row_using(&self, cells: &[Cell<'_>], stamp: i64) -> Using {
        Using {
            timestamp: self
                .row
                .writetime
                .and_then(|slot| cells[slot].as_i64())
                .unwrap_or(stamp),
            ttl: self.row.lifetime.and_then(|slot| cells[slot].as_i32()),
        }
    }
}

impl TableWriter {
    /// Finds what the server would refuse, or would silently do otherwise than it was asked.
    pub fn check<'a>(&self, row: Row<'a>, cells: &mut Vec<Cell<'a>>) -> Result<(), Fault> {
        cells.clear();
        cells.extend(row.cells());
        let binder @ Binder { slots, keys, .. } = &self.binder;
        let is_null = |slot: &&usize| cells[**slot].value().is_none();
        let fault = |slot: usize, reason| Err(Fault::of_column(&slots[slot].name, reason));
        const NULL_KEY: &str = "a key column needs a value";

        if let Some(&slot) = keys.partition.iter().find(is_null) {
            return fault(slot, NULL_KEY);
        }
        if let [slot] = keys.partition[..]
            && cells[slot] == Cell::Value(&[])
            && self.statements[0].0.get_variable_pk_indexes().len() == 1
        {
            return fault(slot, "a partition key cannot be empty");
        }
        self.check_key_length(row)?;
        if binder.lacks_clustering(cells) && !binder.copying.as_ref().is_some_and(|it| it.same_key)
        {
            let only_statics = keys
                .clustering
                .iter()
                .chain(&keys.regular)
                .all(|slot| is_null(&slot))
                && !keys.statics.iter().all(|slot| is_null(&slot));
            match (keys.clustering.iter().find(is_null), &keys.unassigned) {
                _ if only_statics => {}
                (Some(&slot), _) => return fault(slot, NULL_KEY),
                (None, name) => {
                    return Err(Fault::of_column(
                        name.as_deref().unwrap_or_default(),
                        NULL_KEY,
                    ));
                }
            }
        }
        if let Some(slot) = binder
            .row
            .writetime
            .filter(|slot| is_null(&slot) && !binder.row.derived)
        {
            return fault(
                slot,
                "the row has no timestamp; give it one, or a default in an `expr`",
            );
        }
        for (index, slot) in slots.iter().enumerate() {
            let ttl = cells[index].as_i32().filter(|_| slot.role == Role::Ttl);
            if ttl.is_some_and(|ttl| !(0..=MAX_TTL).contains(&ttl)) {
                return fault(
                    index,
                    "a TTL must be from 0 (forever) to 630,720,000 seconds",
                );
            }
        }
        match &binder.shape {
            Shape::CellWise(cell_wise) if binder.copying.is_none() => {
                cell_wise.check(binder, cells)
            }
            _ => Ok(()),
        }
    }

    /// Adds the row's writes. There are none if all its cells have expired.
    pub fn bind(&self, cells: &[Cell<'_>], stamp: i64, known: Known, out: &mut impl Output) {
        match &self.binder.shape {
            Shape::Whole { whole, statics } => {
                let statement = if self.binder.lacks_clustering(cells) {
                    statics
                } else {
                    whole
                };
                if let Some(statement) = *statement {
                    let using = self.binder.row_using(cells, stamp);
                    out.write(self, Write::of(statement, using), |slot| cells[slot]);
                }
            }
            Shape::CellWise(cell_wise) => cell_wise.bind(self, cells, stamp, known, out),
            Shape::Counters => {}
        }
    }

    #[inline]
    pub(super) fn emit<'a>(
        &self,
        statement: usize,
        using: Using,
        cell: impl Fn(usize) -> Cell<'a>,
        operands: &[Cell<'_>],
        out: &mut Writes,
    ) {
        let mut values = RowWriter(&mut out.values);
        let mut operands = operands.iter();
        for bind in &self.statements[statement].1 {
            match (*bind, using.ttl) {
                (Bind::Slot(slot), _) => values.push(cell(slot)),
                (Bind::Timestamp, _) => values.push(Cell::Value(&using.timestamp.to_be_bytes())),
                (Bind::Ttl, Some(ttl)) => values.push(Cell::Value(&ttl.to_be_bytes())),
                (Bind::Ttl, None) => values.push(Cell::Unset),
                (Bind::Operand, _) => values.push(operands.next().copied().unwrap_or(Cell::Unset)),
            }
        }
        out.statements.push((statement, out.values.len()));
    }
}
