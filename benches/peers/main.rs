//! Runs rsbulk and its peers in turn against one Cassandra, and prints how they compare.
//!
//! Each run is announced on stderr; stdout gets a Markdown table, a job at a time.

mod binary;
mod contestant;
mod data;
mod network;
mod rows;
mod server;
mod summary;
mod trial;
mod workload;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use contestant::Contestant;
use trial::Bench;
use workload::Workload;

#[derive(Parser)]
#[command(bin_name = "cargo bench --bench peers --")]
struct Args {
    /// Default: all
    #[arg(long, value_delimiter = ',')]
    workloads: Vec<Workload>,
    #[arg(long, value_delimiter = ',', default_value = "load,unload,count,copy")]
    operations: Vec<Operation>,
    /// Runs of each contestant; the summary shows their median
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// The contestants, in place of rsbulk and tuned DSBulk (for a copy, keeping and not)
    #[arg(long, value_delimiter = ',')]
    only: Vec<Contestant>,
    #[command(flatten)]
    setup: Setup,
    /// Adds rsbulk reading stdin and writing stdout, where it keeps no checkpoints
    #[arg(long)]
    piped: bool,
    /// Adds DSBulk on its default settings
    #[arg(long)]
    untuned: bool,
    /// Adds the COPY command of the cqlsh on PATH, for plain CSV
    #[arg(long)]
    cqlsh: bool,
    /// Passed by `cargo bench`, and not by `cargo test`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, clap::Args)]
struct Setup {
    /// Nodes in the cluster, of which up to three hold each row
    #[arg(long, default_value_t = 1)]
    nodes: usize,
    /// Multiplies the number of rows
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// The number of rows, whatever the workload
    #[arg(long, conflicts_with = "scale")]
    rows: Option<u64>,
    /// Milliseconds added to each round trip by CQL
    #[arg(long, default_value_t = 0, conflicts_with = "nodes")]
    delay: u64,
}

impl Setup {
    fn rows(self, workload: Workload) -> u64 {
        let scaled = (workload.full_rows() * self.scale).round() as u64;
        self.rows.unwrap_or(scaled).max(1)
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Operation {
    Load,
    Unload,
    Count,
    /// Into a new table, with every writetime and TTL
    Copy,
    /// A table against a copy of it, which is made and timed first; rsbulk only
    Verify,
}

/// How the command line spells `value`.
fn name(value: impl ValueEnum) -> String {
    value.to_possible_value().unwrap().get_name().into()
}

fn main() -> Result<()> {
    if !std::env::args().any(|arg| arg == "--bench") {
        return Ok(());
    }
    let mut args = Args::parse();
    if args.workloads.is_empty() {
        args.workloads = Workload::value_variants().into();
    }
    // rsbulk goes first, so that whatever the server has yet to warm up counts against it.
    let mut contestants = match &args.only[..] {
        [] => vec![
            Contestant::Rsbulk,
            Contestant::Dsbulk,
            Contestant::DsbulkKeepingNothing,
        ],
        only => only.into(),
    };
    contestants.extend(args.piped.then_some(Contestant::RsbulkPiped));
    contestants.extend(args.untuned.then_some(Contestant::DsbulkUntuned));
    contestants.extend(args.cqlsh.then_some(Contestant::Cqlsh));

    for &workload in &args.workloads {
        data::input(workload, args.setup.rows(workload))?;
    }
    let mut bench = Bench::start(args.setup)?;
    // SSTables would leave the write path cold for the others.
    let warmer = match contestants[0] {
        Contestant::RsbulkSstable if contestants.len() > 1 => Contestant::Rsbulk,
        first => first,
    };
    warm_up(&mut bench, &args, warmer)?;
    summary::print_heading(args.setup, args.repeats)?;
    for &workload in &args.workloads {
        compete(&mut bench, &args, workload, &contestants)?;
    }
    anyhow::ensure!(bench.failures == 0, "{} runs failed", bench.failures);
    Ok(())
}

/// Two full loads, and a read of each: a cold server takes twice as long.
fn warm_up(bench: &mut Bench, args: &Args, contestant: Contestant) -> Result<()> {
    let workloads = args.workloads.iter().map(|&workload| match workload {
        Workload::Events10x => Workload::Events,
        other => other,
    });
    for workload in workloads.cycle().take(2) {
        for operation in [Operation::Load, Operation::Unload, Operation::Copy] {
            let wanted = operation == Operation::Load || args.operations.contains(&operation);
            if wanted && workload.has(operation) && contestant.can(operation, workload) {
                let run = bench.run(contestant, operation, workload)?;
                eprintln!("{run}  (warm-up)");
            }
        }
    }
    Ok(())
}

fn compete(
    bench: &mut Bench,
    args: &Args,
    workload: Workload,
    contestants: &[Contestant],
) -> Result<()> {
    for &operation in Operation::value_variants() {
        if !args.operations.contains(&operation) || !workload.has(operation) {
            continue;
        }
        let able = contestants.iter().filter(|it| it.can(operation, workload));
        let able: Vec<_> = able.copied().collect();
        let mut runs = Vec::new();
        for _ in 0..args.repeats {
            for &contestant in &able {
                if operation != Operation::Load {
                    let loader = able.iter().find(|it| it.can(Operation::Load, workload));
                    bench.prepare_for_reads(*loader.unwrap_or(&Contestant::Rsbulk), workload)?;
                }
                match bench.run(contestant, operation, workload) {
                    Ok(run) => eprintln!("{}", runs.push_mut(run)),
                    Err(error) => {
                        eprintln!("{error:#}");
                        bench.failures += 1;
                    }
                }
            }
        }
        able.iter().for_each(|&it| summary::print_line(&runs, it));
    }
    Ok(())
}
