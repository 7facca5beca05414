//! How a run's outcome is shown and reported, for `apply` and for DSBulk's commands.

use std::path::PathBuf;

use anyhow::Result;

use super::signals::Signals;
use crate::engine::EXIT_FAILED;
use crate::report::{Console, Report, Status, StepReport};
use crate::row::Stopped;
use crate::spec::{Loaded, Step};

#[derive(clap::Args)]
pub struct ReportFile {
    /// Write each step's status and counts to this file, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

impl ReportFile {
    /// No report of an earlier run may outlive a run that is killed, and a bad path shows now.
    pub fn begin(&self, console: &Console) -> Result<()> {
        let killed = Report {
            exit_code: EXIT_FAILED,
            ..Report::default()
        };
        match &self.report {
            Some(path) if path == "-" || path == "/dev/stdout" => console.reserve_stdout(),
            Some(path) if !path.starts_with("/dev") && (path.is_file() || !path.exists()) => {
                killed.write(path)?
            }
            _ => {}
        }
        Ok(())
    }

    /// Answers the exit code.
    pub fn end(&self, report: &Report) -> Result<u8> {
        self.report.iter().try_for_each(|path| report.write(path))?;
        Ok(report.exit_code)
    }
}

/// Shows how a run has ended, and settles its exit code.
pub fn conclude(outcome: Result<()>, console: &Console, signals: &Signals, report: &mut Report) {
    match outcome {
        Ok(()) => console.close(report),
        Err(error) if error.is::<Stopped>() => report.status = Status::Interrupted,
        Err(error) => {
            if report.status != Status::NotRun {
                console.close(report);
            }
            console.error(&error);
            (report.status, report.exit_code, report.error) =
                (Status::Failed, EXIT_FAILED, Some(format!("{error:#}")));
        }
    }
    if report.status == Status::Interrupted {
        report.exit_code = signals.exit_code().unwrap_or(EXIT_FAILED);
    }
}

pub fn not_run(loaded: &Loaded, step: &Step) -> StepReport {
    StepReport {
        id: step.id.clone(),
        spec: loaded.spec.name.clone(),
        kind: step.verb.name(),
        ..StepReport::default()
    }
}
