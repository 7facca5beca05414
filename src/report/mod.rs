//! What a run tells its operator: logs, progress, metrics, the closing table and the JSON report.

mod closing;
mod console;
mod figures;
mod log;
mod metrics;
mod outcome;
mod progress;

pub use console::{Console, Verbosity, print};
pub use outcome::{Differences, Report, Status, StepReport, Tally, unfinished};
pub use progress::Progress;
