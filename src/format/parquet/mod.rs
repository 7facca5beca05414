//! Parquet. The `parquet` crate does pages, encodings and footers; nesting is done here.
//!
//! Its Arrow layer is passed by, since that wraps INT96 timestamps outside 1677 to 2262, drops an
//! interval's months, and fails a whole file for one string that is not UTF-8.

mod assemble;
mod column;
mod depth;
mod pages;
mod read;
mod rejects;
mod schema;
mod shred;
mod write;

pub use assemble::Rows;
pub use read::{Layout, open};
pub use rejects::copy_rows;
pub use write::{FileWriter, Settings};
