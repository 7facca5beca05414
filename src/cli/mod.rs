//! The command line.

mod apply;
mod dsbulk;
mod examples;
mod init;
mod outcome;
mod rehearsal;
mod sandbox;
mod signals;
mod specs;
mod task;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::dsbulk::{Arguments, Verb};
use crate::engine::EXIT_FAILED;
use crate::plan::{self, Choices, Planner};
use crate::report::{Console, Verbosity, print};
use crate::spec::{self, Purpose};
use specs::Specs;

#[derive(Parser)]
#[command(version, about, after_help = examples::ALL, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    verbosity: Verbosity,
}

#[derive(Subcommand)]
enum Command {
    /// Draft a spec from a file, a table or a recipe
    #[command(after_help = examples::INIT)]
    Init(crate::init::Request),
    /// Plan the steps and run them; run it again to resume
    #[command(after_help = examples::APPLY)]
    Apply(apply::Apply),
    /// Show what would run and what would go wrong, and change nothing
    #[command(after_help = examples::PLAN)]
    Plan {
        #[command(flatten)]
        specs: Specs,
        #[command(flatten)]
        choices: Choices,
        /// Print the plan as JSON
        #[arg(long)]
        json: bool,
    },
    /// Check specs for mistakes, offline and without secrets
    #[command(after_help = examples::VALIDATE)]
    Validate(Specs),
    /// Show what is done, partial or changed, and who is running it
    #[command(after_help = examples::STATUS)]
    Status {
        #[command(flatten)]
        specs: Specs,
        /// Print the status as JSON
        #[arg(long)]
        json: bool,
    },
    /// Write files into a table, by DSBulk's command line
    Load(dsbulk::Flags),
    /// Write a table into files, by DSBulk's command line
    Unload(dsbulk::Flags),
    /// Count a table's rows, by DSBulk's command line
    Count(dsbulk::Flags),
    /// Print the JSON Schema of a spec, for editors
    #[command(after_help = examples::SCHEMA)]
    Schema,
    /// Start or stop local Apache Cassandra nodes
    #[command(subcommand, after_help = examples::SANDBOX)]
    Sandbox(sandbox::SandboxCommand),
    /// Print a shell's completions
    #[command(after_help = examples::COMPLETIONS)]
    Completions { shell: clap_complete::Shell },
    /// What a task of `apply --runner spark` runs
    #[command(hide = true)]
    Task { share: usize },
}

pub fn main() -> ExitCode {
    let mut words = std::env::args_os().collect();
    let arguments = dsbulk::take_settings(&mut words);
    let cli = match Cli::try_parse_from(words) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return ExitCode::from(if error.use_stderr() { EXIT_FAILED } else { 0 });
        }
    };
    let console = Console::start(&cli.verbosity);
    let outcome = arguments.and_then(|arguments| run(cli.command, arguments, &console));
    ExitCode::from(outcome.unwrap_or_else(|error| {
        console.error(&error);
        EXIT_FAILED
    }))
}

fn run(command: Command, arguments: Arguments, console: &Console) -> Result<u8> {
    match command {
        Command::Init(request) => block_on(init::run(request))?,
        Command::Apply(apply) => return block_on(apply.run(console)),
        Command::Load(flags) => return block_on(flags.run(Verb::Load, arguments, console)),
        Command::Unload(flags) => return block_on(flags.run(Verb::Unload, arguments, console)),
        Command::Count(flags) => return block_on(flags.run(Verb::Count, arguments, console)),
        Command::Plan {
            specs,
            choices,
            json,
        } => {
            let specs = specs.load(Purpose::Run)?;
            let plan = async {
                Ok(plan::describe(&Planner::connect(specs, choices).await?.plan().await?).await)
            };
            show(&block_on(plan)?, json)?;
        }
        Command::Validate(specs) => {
            let specs = specs.load(Purpose::Validate)?;
            Planner::validate(&specs)?;
            specs
                .iter()
                .for_each(|loaded| tracing::info!("{} is valid", loaded.path.display()));
        }
        Command::Status { specs, json } => {
            let specs = specs.load(Purpose::Run)?;
            show(
                &block_on(async {
                    plan::status(Planner::connect(specs, Choices::default()).await?).await
                })?,
                json,
            )?;
        }
        Command::Task { share } => return block_on(task::run(share, console)),
        Command::Schema => print(&format!("{:#}\n", spec::json_schema()))?,
        Command::Completions { shell } => {
            // The library panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "rsbulk", &mut script);
            print(&String::from_utf8(script)?)?;
        }
        Command::Sandbox(command) => command.run()?,
    }
    Ok(0)
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(work);
    // A worker may be waiting for a download or a pipe that nobody needs any more.
    runtime.shutdown_background();
    outcome
}

fn show(what: &(impl serde::Serialize + std::fmt::Display), json: bool) -> Result<()> {
    let terminal = console::Term::stdout().size_checked();
    print(&match terminal.map(|(_, width)| usize::from(width)) {
        _ if json => serde_json::to_string_pretty(what)? + "\n",
        Some(width) => format!("{what:width$}"),
        None => what.to_string(),
    })
}
