//! The table of results, in Markdown.

use anyhow::Result;
use rsbulk::sandbox::{Java, Options};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use crate::contestant::{Contestant, DSBULK_VERSION};
use crate::trial::Run;
use crate::{Setup, name};

type Figure = fn(&Run) -> f64;

/// The title, the figure and its decimals.
const COLUMNS: [(&str, Figure, usize); 5] = [
    ("Wall s", |run| run.wall_seconds, 2),
    ("Client CPU s", |run| run.client_cpu_seconds, 2),
    ("Server CPU s", |run| run.server_cpu_seconds, 1),
    ("Until settled", |run| run.settled_cpu_seconds, 1),
    ("Peak MiB", |run| run.peak_mib, 0),
];

pub fn print_heading(setup: Setup, repeats: u32) -> Result<()> {
    let Setup {
        nodes,
        scale,
        rows,
        delay,
    } = setup;
    let size = rows.map_or(format!("at scale {scale}"), |it| format!("of {it} rows"));
    println!("\n{}.", machine()?);
    println!(
        "Medians of {repeats}, {size}, on {nodes} node(s), with {delay} ms of delay. In brackets: \
         the figure divided by the first tool's. `dsbulk` is tuned.\n"
    );
    let titles = COLUMNS.map(|(title, ..)| title).join(" | ");
    println!("| Job | Tool | {titles} | Batch warnings |");
    println!("|---|---|--:|--:|--:|--:|--:|--:|");
    Ok(())
}

pub fn print_line(job: &[Run], contestant: Contestant) {
    if !job.iter().any(|run| run.contestant == contestant) {
        return;
    }
    let mut cells = COLUMNS.map(|(_, figure, decimals)| {
        let own = median(job, contestant, figure).unwrap_or_default();
        match median(job, job[0].contestant, figure) {
            Some(ours) if contestant != job[0].contestant && ours > 0.0 => {
                format!("{own:.decimals$} ({:.2}×)", own / ours)
            }
            _ => format!("{own:.decimals$}"),
        }
    });
    if let Some(copy) = median(job, contestant, |run| run.copy_seconds).filter(|it| *it > 0.0) {
        cells[0] += &format!(" (its copy: {copy:.2})");
    }
    println!(
        "| {} {} | {} | {} | {:.0} |",
        name(job[0].operation),
        name(job[0].workload),
        name(contestant),
        cells.join(" | "),
        median(job, contestant, |run| run.batch_warnings).unwrap_or_default()
    );
}

fn median(job: &[Run], contestant: Contestant, figure: Figure) -> Option<f64> {
    let own = job.iter().filter(|run| run.contestant == contestant);
    let mut figures: Vec<_> = own.map(figure).collect();
    figures.sort_by(f64::total_cmp);
    let last = figures.len().checked_sub(1)?;
    Some(figures[last / 2].midpoint(figures[last.div_ceil(2)]))
}

fn machine() -> Result<String> {
    let system = System::new_with_specifics(
        RefreshKind::nothing()
            .with_cpu(CpuRefreshKind::nothing())
            .with_memory(MemoryRefreshKind::nothing().with_ram()),
    )?;
    Ok(format!(
        "{} cores of {} and {:.0} GiB, shared by client and server; {}, Java {}, Cassandra {}, \
         DSBulk {DSBULK_VERSION}{}",
        std::thread::available_parallelism()?,
        system.cpus().first().map_or("", |cpu| cpu.brand()),
        system.total_memory() as f64 / f64::from(1 << 30),
        System::long_os_version().unwrap_or_default(),
        Java::find()?.version,
        Options::default().release()?,
        if cfg!(debug_assertions) {
            "; rsbulk is a debug build"
        } else {
            ""
        }
    ))
}
