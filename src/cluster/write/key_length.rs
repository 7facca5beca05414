//! The limit on a key, whose length a node stores in two bytes.

use super::TableWriter;
use crate::row::{Cell, Fault, Row};

const LONGEST: usize = 65_535;
const TOO_LONG: &str = "a key cannot be longer than 65,535 bytes";

impl TableWriter {
    /// The limit holds for each key column, for the partition key and for the clustering key.
    #[inline]
    pub fn check_key_length(&self, row: Row<'_>) -> Result<(), Fault> {
        // A cell's length takes more room in a row than it does in a key.
        if row.0.len() <= LONGEST {
            return Ok(());
        }
        let (keys, cells) = (&self.binder.keys, Vec::<Cell<'_>>::from_iter(row.cells()));
        let length = |slot: &usize| cells[*slot].value().map_or(0, <[u8]>::len);
        let mut all = keys.partition.iter().chain(&keys.clustering);
        if let Some(&slot) = all.find(|slot| length(slot) > LONGEST) {
            return Err(Fault::of_column(&self.binder.slots[slot].name, TOO_LONG));
        }
        // Each part of a composite partition key has a length and an end mark.
        let framing = if keys.partition.len() > 1 { 3 } else { 0 };
        let partition: usize = keys.partition.iter().map(|it| length(it) + framing).sum();
        // A user's query may bind several keys, as for a range.
        let is_one_key = !self.assignments.is_empty();
        let clustering = keys.clustering.iter().filter(|_| is_one_key).map(length);
        match partition.max(clustering.sum()) {
            ..=LONGEST => Ok(()),
            _ => Err(Fault::of_row(TOO_LONG)),
        }
    }
}
