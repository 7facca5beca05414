//! Mapping, expressions and the filter: from a source's fields to a sink's cells.
//!
//! ```text
//! Field ------------------------------> target -> cell     a column without an expression
//! Field -> value -> program -> value -> target -> cell
//! ```
//!
//! Expressions have minijinja's syntax, but do not run on its machine. That one has no decimals,
//! takes `'5' * 2` for `'55'` and `none ~ 'x'` for `'Nonex'`, and quotes values in its errors.

mod arithmetic;
mod column;
mod comparison;
mod decimal;
mod expression;
mod functions;
mod json;
mod mapper;
mod portion;
mod program;
pub mod reshape;
mod run;
mod target;
mod typed;
mod value;
mod wire;

pub use expression::Expression;
pub use mapper::{BadOutput, Feed, Mapper, Output};
pub use portion::Portion;

/// No error quotes a value, which may be sensitive.
type Result<T, E = crate::codec::ValueError> = std::result::Result<T, E>;

#[cfg(test)]
mod tests;
