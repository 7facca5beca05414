//! One measured and checked run of one contestant.

use std::fmt;
use std::fs;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

use crate::contestant::{COPY, Contestant, Job, OUTPUT};
use crate::server::{KEYSPACE, Server};
use crate::workload::Workload;
use crate::{Operation, Setup, binary, data, name};

pub struct Run {
    pub contestant: Contestant,
    pub operation: Operation,
    pub workload: Workload,
    pub wall_seconds: f64,
    pub client_cpu_seconds: f64,
    /// While the client ran.
    pub server_cpu_seconds: f64,
    /// The same, until the flushes and compactions that it set off have ended.
    pub settled_cpu_seconds: f64,
    pub peak_mib: f64,
    pub batch_warnings: f64,
    /// For a verify, the wall time of the copy that it checks.
    pub copy_seconds: f64,
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:<6} {:<11} {:<22} {:>6.2} s, client CPU {:>6.2} s, server CPU {:>6.2} s, \
             {:>4.0} MiB, {} batch warnings",
            name(self.operation),
            name(self.workload),
            name(self.contestant),
            self.wall_seconds,
            self.client_cpu_seconds,
            self.server_cpu_seconds,
            self.peak_mib,
            self.batch_warnings
        )
    }
}

/// The server, with one table at a time: that of the latest load.
pub struct Bench {
    server: Server,
    setup: Setup,
    pub failures: u32,
    loads: u32,
    loaded: Option<Workload>,
    compacted: bool,
}

impl Bench {
    pub fn start(setup: Setup) -> Result<Self> {
        Ok(Self {
            server: Server::start(setup)?,
            setup,
            failures: 0,
            loads: 0,
            loaded: None,
            compacted: false,
        })
    }

    fn table(&self) -> String {
        format!("t{}", self.loads)
    }

    fn replace_table(&mut self, workload: Workload) -> Result<()> {
        let old = self.table();
        self.server
            .cql(&format!("DROP TABLE IF EXISTS {KEYSPACE}.{old}"))?;
        (self.loads, self.loaded, self.compacted) = (self.loads + 1, None, false);
        let (new, definition) = (self.table(), workload.definition());
        self.server
            .cql(&format!("CREATE TABLE {KEYSPACE}.{new} {definition}"))
    }

    /// Leaves the workload's rows in one SSTable; `loader` loads them if need be.
    pub fn prepare_for_reads(&mut self, loader: Contestant, workload: Workload) -> Result<()> {
        if self.loaded != Some(workload) {
            self.run(loader, Operation::Load, workload)?;
        }
        if !self.compacted {
            self.server.compact(&self.table())?;
            self.compacted = true;
        }
        Ok(())
    }

    pub fn run(
        &mut self,
        contestant: Contestant,
        operation: Operation,
        workload: Workload,
    ) -> Result<Run> {
        if operation == Operation::Load {
            self.replace_table(workload)?;
        }
        if matches!(operation, Operation::Copy | Operation::Verify) {
            self.server
                .cql(&format!("DROP TABLE IF EXISTS {KEYSPACE}.{COPY}"))?;
            self.server.cql(&format!(
                "CREATE TABLE {KEYSPACE}.{COPY} {}",
                workload.definition()
            ))?;
        }
        let expected = self.setup.rows(workload);
        let mut input = data::input(workload, expected)?;
        if let Some(format) = contestant.format() {
            input = binary::file(workload, &input, format)?;
        }
        if workload == Workload::Http {
            let file = input.file_name().unwrap_or_default().display();
            input = format!("http://{}/{file}", self.server.web).into();
        }
        let folder = tempfile::tempdir_in(data::FOLDER)?;
        let job = Job {
            operation,
            workload,
            host: self.server.host,
            is_far: self.setup.delay > 0,
            table: &self.table(),
            input: &input,
            folder: folder.path(),
        };
        let checked = self.measure_in_turn(contestant, &job).and_then(|run| {
            let rows = self.rows_after(contestant, &job)?;
            ensure!(rows == expected, "{rows} rows instead of {expected}");
            self.loaded = Some(workload);
            Ok(run)
        });
        checked.with_context(|| {
            format!(
                "{} failed to {} {}; its output is in {}",
                name(contestant),
                name(operation),
                name(workload),
                folder.keep().display()
            )
        })
    }

    /// A verify follows its copy, as it does in a migration.
    fn measure_in_turn(&mut self, contestant: Contestant, job: &Job) -> Result<Run> {
        if job.operation != Operation::Verify {
            return self.measure(contestant, job);
        }
        let operation = Operation::Copy;
        let copy = self.measure(contestant, &Job { operation, ..*job })?;
        Ok(Run {
            copy_seconds: copy.wall_seconds,
            ..self.measure(contestant, job)?
        })
    }

    fn measure(&mut self, contestant: Contestant, job: &Job) -> Result<Run> {
        let commands = contestant.commands(job)?;
        self.server.wait_until_idle()?;
        self.server.batch_warnings()?;

        let (server_before, start) = (self.server.cpu()?, Instant::now());
        // Each command is dropped once it runs, which closes this process's ends of a pipe.
        let clients = commands
            .into_iter()
            .map(|mut it| it.spawn().context("is it installed?"));
        let clients: Vec<_> = clients.collect::<Result<_>>()?;
        let clients: Vec<_> = clients
            .into_iter()
            .map(Wait4::wait4)
            .collect::<Result<_, _>>()?;
        let (wall, server_after) = (start.elapsed(), self.server.cpu()?);
        for client in &clients {
            ensure!(client.status.success(), "{}", client.status);
        }
        self.server.wait_until_idle()?;
        let usages = || clients.iter().map(|it| &it.rusage);
        Ok(Run {
            contestant,
            operation: job.operation,
            workload: job.workload,
            wall_seconds: wall.as_secs_f64(),
            client_cpu_seconds: usages().map(|it| (it.utime + it.stime).as_secs_f64()).sum(),
            server_cpu_seconds: (server_after - server_before).as_secs_f64(),
            settled_cpu_seconds: (self.server.cpu()? - server_before).as_secs_f64(),
            peak_mib: usages().map(|it| it.maxrss as f64).sum::<f64>() / f64::from(1 << 20),
            batch_warnings: self.server.batch_warnings()? as f64,
            copy_seconds: 0.0,
        })
    }

    fn rows_after(&self, contestant: Contestant, job: &Job) -> Result<u64> {
        match job.operation {
            Operation::Load => self.server.count(job.table, &job.workload.partition_key()),
            Operation::Unload if contestant.format().is_some() => {
                let manifest = fs::read(job.folder.join(OUTPUT).join("manifest.json"))?;
                let manifest: serde_json::Value = serde_json::from_slice(&manifest)?;
                manifest["rows"]
                    .as_u64()
                    .context("the manifest has no count")
            }
            Operation::Unload => data::rows_in(&job.folder.join(OUTPUT), job.workload),
            Operation::Copy | Operation::Verify => {
                let rows = self.server.count(COPY, &job.workload.partition_key());
                self.server.cql(&format!("DROP TABLE {KEYSPACE}.{COPY}"))?;
                rows
            }
            Operation::Count => {
                let printed = fs::read_to_string(job.folder.join("stdout"))?;
                printed.trim().parse().context("it printed no count")
            }
        }
    }
}
