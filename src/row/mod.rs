//! What flows through the pipeline: CQL types, rows in wire form, and where they came from.

mod batch;
mod cell;
mod cursor;
mod field;
mod layout;
mod names;
mod pipeline;
mod typed;
mod types;

pub use batch::{Cause, Fault, Origin, Position, Reject, RowBatch};
pub use cell::{Cell, Cells, Row, RowWriter};
pub use cursor::{Cursor, FilePlace, TokenRange, TokenSet};
pub use field::{Field, FieldRef, Ignored, Wanted, WantedField};
pub use layout::{MAX_TTL, Role, Slot};
pub use names::{closest, did_you_mean, ident, literal, printable};
pub use pipeline::{
    Batches, Ledger, Meter, Sink, Stopped, cores, first_cause, lock, now_micros, on_worker,
};
pub use typed::{Datum, Moment, Typed};
pub use types::{CqlType, UserType};
