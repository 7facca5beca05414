//! DSBulk's command line and its files.
//!
//! ```text
//! words -> options -> translate (mapping, query, catalog) -> spec -> plan -> engine
//!                                         operation: bad files, checkpoint, counts <-'
//! ```

mod catalog;
mod mapping;
mod operation;
mod options;
pub mod query;
mod translate;
mod wording;

pub use catalog::Catalog;
pub use mapping::Mapping;
pub use operation::{Operation, Resource};
pub use options::{Arguments, Settings, help};
pub use translate::Draft;
pub use wording::reword;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Load,
    Unload,
    Count,
}

impl Verb {
    pub const ALL: [Self; 3] = [Self::Load, Self::Unload, Self::Count];

    pub fn name(self) -> &'static str {
        match self {
            Self::Load => "load",
            Self::Unload => "unload",
            Self::Count => "count",
        }
    }
}
