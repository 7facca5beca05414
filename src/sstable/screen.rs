//! Rejecting the rows that a node would refuse by CQL, or that a file cannot hold.

use super::{LAST_EXPIRY, SstableWriter};
use crate::row::{Cell, CqlType, Fault, Role, Row, RowBatch, now_micros};

/// A node takes a longer value for damage, by default, and stops reading the file.
const LONGEST_VALUE: usize = 256 << 20;

impl SstableWriter {
    pub fn screen(&self, mut batch: RowBatch) -> RowBatch {
        let (slots, _) = self.writer.layout();
        let has_times = slots.iter().any(|it| it.role != Role::Value);
        let now = now_micros() / 1_000_000;
        let fault = |row: Row<'_>| match self.writer.check_key_length(row) {
            Ok(()) if has_times || row.0.len() > LONGEST_VALUE => self.fault(row, now),
            checked => checked.err(),
        };
        let rows = batch.rows().enumerate();
        let faults = rows
            .filter_map(|(index, row)| Some((index, fault(row)?)))
            .collect();
        batch.set_aside(faults);
        batch
    }

    fn fault(&self, row: Row<'_>, now: i64) -> Option<Fault> {
        let (slots, _) = self.writer.layout();
        slots.iter().zip(row.cells()).find_map(|(slot, cell)| {
            let reason = |cell: Cell<'_>| match slot.role {
                Role::Ttl if now + i64::from(cell.as_i32()?) > LAST_EXPIRY => Some(TOO_LATE),
                Role::Expiry if cell.as_i64()? / 1000 > LAST_EXPIRY => Some(TOO_LATE),
                Role::Writetime if cell.as_i64()? <= i64::MIN + 1 => {
                    Some("the timestamp is too small")
                }
                Role::Value if cell.value()?.len() > LONGEST_VALUE => {
                    Some("a value cannot be longer than 256 MiB")
                }
                _ => None,
            };
            let reason = match (slot.role, &slot.ty) {
                (Role::Value, _) => reason(cell),
                (_, CqlType::List(_)) => cell.elements().find_map(reason),
                _ => reason(cell),
            };
            Some(Fault::of_column(&slot.name, reason?))
        })
    }
}

const TOO_LATE: &str = "an SSTable cannot hold an expiry after 2038-01-19; use `method: cql`";
