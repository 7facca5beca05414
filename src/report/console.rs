//! The process's voice, set up once from the command line.

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result};
use serde_json::json;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use super::log::{Entry, Events, Log, lines};
use super::metrics::Metrics;
use super::{Progress, Report, closing};
use crate::row::Meter;
use crate::spec::{Mistake, Mistakes, Step};

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Logging", about = None, long_about = None)]
pub struct Verbosity {
    /// Say more: -v for details, -vv for everything, -vvv with the module that speaks
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
    /// Show only warnings and errors
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    quiet: bool,
    /// The format of stderr and of the run log
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, Default, PartialEq)]
enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone)]
pub struct Console {
    log: Arc<Log>,
    metrics: Metrics,
    is_stdout_reserved: Arc<AtomicBool>,
}

impl Console {
    /// Also receives this crate's `tracing` events from now on.
    pub fn start(verbosity: &Verbosity) -> Self {
        let level = match verbosity.verbose {
            _ if verbosity.quiet => Level::WARN,
            0 => Level::INFO,
            1 => Level::DEBUG,
            _ => Level::TRACE,
        };
        let log = Arc::new(Log::new(level, verbosity.log_format == LogFormat::Json));
        // Libraries log URLs, headers and bound values, so they are never heard.
        let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level.max(Level::INFO));
        let events = Events {
            log: log.clone(),
            origins: verbosity.verbose >= 3,
        };
        let subscriber = tracing_subscriber::registry().with(own).with(events);
        // A program that embeds the library keeps its own subscriber.
        let _ = tracing::subscriber::set_global_default(subscriber);
        Self {
            log,
            metrics: Metrics::default(),
            is_stdout_reserved: Arc::default(),
        }
    }

    /// Appends all that follows to a private file too, whatever `-q` says.
    pub fn log_to(&self, path: &Path) -> Result<()> {
        let opened = self.log.add_file(path);
        opened.with_context(|| format!("cannot open the run log {}", path.display()))
    }

    /// Serves Prometheus metrics until the process ends. A bare port means loopback.
    pub async fn serve_metrics(&self, address: &str) -> Result<()> {
        let bound = self.metrics.serve(address).await.with_context(|| {
            format!("cannot serve metrics on `{address}`: give a free PORT or ADDRESS:PORT")
        })?;
        tracing::info!("Metrics are at http://{bound}/metrics");
        Ok(())
    }

    /// Shows a step's progress until the result is dropped.
    pub fn progress(&self, spec: &str, step: &Step, meter: Arc<Meter>) -> Progress {
        let (id, kind) = (&step.id, step.verb.name());
        self.metrics.watch(spec, id, kind, meter.clone());
        Progress::start(self.log.clone(), id, kind, meter)
    }

    /// The report goes to standard output, so results must not.
    pub fn reserve_stdout(&self) {
        self.is_stdout_reserved.store(true, Relaxed);
    }

    /// Prints what the report holds too, with the bars out of its way.
    pub fn print_result(&self, text: &str) -> Result<()> {
        match self.is_stdout_reserved.load(Relaxed) {
            true => Ok(()),
            false => self.log.bars.suspend(|| print(text)),
        }
    }

    pub fn error(&self, error: &anyhow::Error) {
        let mistakes = error
            .chain()
            .find(|it| it.is::<Mistakes>() || it.is::<Mistake>());
        let entry = match mistakes.map(|mistakes| mistakes.to_string()) {
            Some(shown) => Entry {
                text: lines(&shown, ""),
                ..Entry::new(Level::ERROR, &shown)
            },
            None => Entry::new(Level::ERROR, &format!("{error:#}")),
        };
        self.log.say(&entry);
    }

    /// The closing table, then what each step has to add. `-q` leaves only their trouble.
    pub fn close(&self, report: &Report) {
        if self.log.json {
            for step in &report.steps {
                let level = step.error.as_ref().map_or(Level::INFO, |_| Level::ERROR);
                self.log
                    .say(&Entry::new(level, "step ended").with(json!(step)));
            }
            let run = json!({ "status": report.status, "exit_code": report.exit_code });
            return self
                .log
                .say(&Entry::new(Level::INFO, "run ended").with(run));
        }
        if !report.steps.is_empty() {
            let table = |width| Entry {
                text: closing::table(&report.steps, width),
                ..Entry::new(Level::INFO, "")
            };
            let terminal = console::Term::stderr().size_checked();
            self.log.show(&table(
                terminal.map_or(usize::MAX, |(_, width)| width.into()),
            ));
            self.log.record(&table(usize::MAX));
        }
        for (level, remark) in report.steps.iter().flat_map(closing::remarks) {
            self.log.say(&Entry::new(level, &remark));
        }
        let exit = format!("Exit code {}", report.exit_code);
        self.log.record(&Entry::new(Level::INFO, &exit));
    }
}

/// To standard output, whose reader may leave at any time.
pub fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}
