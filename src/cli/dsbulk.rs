//! `rsbulk load`, `unload` and `count`.

use std::ffi::OsString;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};

use super::outcome::{ReportFile, conclude, not_run};
use super::print;
use super::signals::Signals;
use crate::dsbulk::{self, Arguments, Draft, Operation, Settings, Verb, reword};
use crate::engine;
use crate::plan::{Choices, Planner};
use crate::report::{Console, Report};
use crate::row::{Stopped, on_worker};

/// The flags that rsbulk adds to DSBulk's.
#[derive(clap::Args)]
pub struct Flags {
    /// Print the job as a spec, without secrets, and do not run it
    #[arg(long)]
    print_spec: bool,
    #[command(flatten)]
    report: ReportFile,
    /// DSBulk's settings; `--help` after the command lists them
    #[arg(value_name = "SETTING VALUE")]
    _settings: Vec<String>,
}

/// Takes DSBulk's settings out of the process's arguments, as clap would read `-query` as `-q`.
pub fn take_settings(words: &mut Vec<OsString>) -> Result<Arguments> {
    let is_flag = |at: &usize| {
        words[*at].as_encoded_bytes().starts_with(b"-") || words[at - 1] == "--log-format"
    };
    let at = (1..words.len()).find(|at| !is_flag(at));
    let is_ours = |at: &usize| {
        Verb::ALL
            .iter()
            .any(|it| words[*at].eq_ignore_ascii_case(it.name()))
    };
    let Some(at) = at.filter(is_ours) else {
        return Ok(Arguments::default());
    };
    words[at].make_ascii_lowercase();
    let settings = words.drain(at + 1..).map(|word| word.into_string().ok());
    let settings: Option<Vec<_>> = settings.collect();
    let arguments = Arguments::parse(&settings.context("an argument is not UTF-8")?)?;
    words.extend(arguments.own.iter().map(OsString::from));
    let sets_level = |word: &OsString| {
        word.to_str().is_some_and(|it| {
            ["-v", "-q", "--verbose", "--quiet"]
                .iter()
                .any(|flag| it.starts_with(flag))
        })
    };
    let levels = ["normal", "1", "quiet", "0", "high", "2", "max", "3"];
    let flag = match arguments.settings.choice("log.verbosity", &levels)? {
        _ if words.iter().any(sets_level) => None,
        "quiet" | "0" => Some("-q"),
        "high" | "2" => Some("-v"),
        "max" | "3" => Some("-vv"),
        _ => None,
    };
    words.extend(flag.map(OsString::from));
    match arguments
        .settings
        .choice("log.ansiMode", &["normal", "force", "disabled", "disable"])?
    {
        "normal" => {}
        mode => console::set_colors_enabled_stderr(mode == "force"),
    }
    Ok(arguments)
}

impl Flags {
    pub async fn run(self, verb: Verb, arguments: Arguments, console: &Console) -> Result<u8> {
        if let Some(section) = &arguments.help {
            return print(&dsbulk::help(verb.name(), section)?).map(|()| 0);
        }
        let settings = &arguments.settings;
        settings
            .notices()
            .for_each(|notice| tracing::info!("{notice}"));
        let reworded = |error: anyhow::Error| match error.is::<Stopped>() {
            true => error,
            false => anyhow!(reword(format!("{error:#}").trim_start_matches("error: "))),
        };
        if self.print_spec {
            let text = async {
                let (draft, _) = Draft::new(verb, settings, false).await?;
                Planner::validate(&[draft.load()?])?;
                draft.print()
            };
            return print(&text.await.map_err(reworded)?).map(|()| 0);
        }
        let (signals, mut report) = (Signals::listen()?, Report::default());
        self.report.begin(console)?;
        let outcome = attempt(verb, settings, console, &signals, &mut report).await;
        conclude(outcome.map_err(reworded), console, &signals, &mut report);
        self.report.end(&report)
    }
}

async fn attempt(
    verb: Verb,
    settings: &Settings,
    console: &Console,
    signals: &Signals,
    report: &mut Report,
) -> Result<()> {
    let prepare = async {
        if settings.flag("monitoring.prometheus.pull.enabled")? {
            let [host, port] =
                ["hostname", "port"].map(|it| format!("monitoring.prometheus.pull.{it}"));
            let address = settings
                .given(&host)
                .map(|it| match it.parse::<std::net::Ipv6Addr>() {
                    Ok(_) => format!("[{it}]:"),
                    Err(_) => format!("{it}:"),
                })
                .unwrap_or_default();
            console
                .serve_metrics(&(address + &settings.text(&port)))
                .await?;
        }
        let (draft, catalog) = Draft::new(verb, settings, true).await?;
        let mut loaded = draft.load()?;
        let operation = Operation::begin(verb, settings, &mut loaded)?;
        console.log_to(&operation.folder.join("operation.log"))?;
        tracing::info!("Operation directory: {}", operation.folder.display());
        report.steps = vec![not_run(&loaded, &loaded.spec.steps[0])];
        let choices = Choices {
            dry_run: draft.dry_run,
            restamps: operation.restamps(),
            ..Choices::default()
        };
        let clerk = Some(Arc::clone(&operation) as _);
        let planner = Planner::connect_with(vec![loaded], choices, catalog.connections, clerk);
        let mut plan = planner.await?.plan().await?;
        on_worker(move || operation.fit(&mut plan).map(|()| (plan, operation))).await
    };
    let prepared = signals.interrupt.run_until_cancelled(prepare).await;
    let (plan, operation) = prepared.ok_or(Stopped)??;
    engine::run(&plan, console, &signals.interrupt, report).await;
    let counts = operation.end(&plan, report)?;
    console.print_result(&counts)
}
