//! What Parquet and Avro share.
//!
//! ```text
//! file -> row groups or blocks, decoded ahead on several threads -> slabs -> cutter -> chunks
//! rows -> plain rows, which hold only what both formats have a type for -> file
//! ```

mod ahead;
mod calendar;
mod cutter;
mod plain;
pub mod varint;

use std::ops::Range;

use anyhow::{Result, ensure};

use super::Chunk;
use super::columns::Columns;
use super::names::Names;
use crate::row::Wanted;
pub use ahead::{Ahead, Emit};
pub use calendar::{Calendar, SPARK};
pub use cutter::Cutter;
pub use plain::{Kind, Plain};

/// The key in a file's metadata that marks it as rejects, to which `skip` does not apply.
pub const REJECTS: &str = "rsbulk.rejects";
/// How deep a value may nest.
pub const MAX_DEPTH: usize = 128;
/// In a row. Runs of them take next to no room in a file.
pub const MOST_VALUES: usize = 8 << 20;
/// About how much a slab holds.
pub const SLAB: usize = 256 << 10;

/// Consecutive records, decoded as far as is needed to tell them apart.
pub trait Slab: Send {
    fn records(&self) -> usize;
    /// About as many bytes as the records would take as text.
    fn size(&self) -> usize;
    /// Gives a chunk some of the records.
    fn fill(&self, records: Range<usize>, chunk: &mut Chunk);
}

/// Yields the slabs from the record with this number on.
pub type Start = Box<dyn FnOnce(u64) -> Result<Ahead> + Send>;

/// Which of a schema's fields serves each wanted one.
pub fn match_fields(fields: &[String], wanted: &Wanted) -> Result<Columns> {
    let names = Names::new(wanted);
    let columns = Columns::of_schema(fields.to_vec(), &names);
    ensure!(
        columns.fits(&names),
        "the fields do not fit the step:{}",
        columns.problems(&names)
    );
    Ok(columns)
}
