//! The YAML file: its types, templates and diagnostics.
//!
//! ```text
//! source -> yaml tree -> conform (templates, shapes) -> checks -> Spec
//! ```

mod checks;
mod conform;
mod connection;
mod discretion;
pub mod expression;
mod load;
mod mistake;
mod parcel;
mod publish;
mod scalar;
mod shape;
mod source;
mod steps;
mod table_name;
mod template;
mod types;
mod vars;
mod verify;
mod yaml;

pub use load::{Loaded, Purpose, generated, load};
pub use mistake::{Mistake, Mistakes};
pub use parcel::Parcel;
pub use publish::{json_schema, reference};
pub use steps::fill;
pub use table_name::TableName;
pub use template::{may_hold_secret, verbatim};
pub use types::*;
pub use vars::Vars;

#[cfg(test)]
mod tests;
