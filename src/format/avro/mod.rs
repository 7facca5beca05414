//! Avro's container files, as its specification 1.12 defines them.

mod container;
mod decode;
mod print;
mod read;
mod schema;

pub use container::Header;
pub use print::Printer;
pub use read::{Layout, open};
