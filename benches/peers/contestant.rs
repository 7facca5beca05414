//! Each tool's command line for a job. All read and write at LOCAL_QUORUM.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;
use clap::ValueEnum;
use rsbulk::row::literal;
use rsbulk::sandbox::{Java, maven};
use rsbulk::spec::Compression;
use serde_json::json;

use crate::Operation::{self, *};
use crate::name;
use crate::server::KEYSPACE;
use crate::workload::Workload::{self, *};

pub const DSBULK_VERSION: &str = "1.11.0";
const RSBULK: &str = env!("CARGO_BIN_EXE_rsbulk");
/// The folder, inside the job's, that an unload fills.
pub const OUTPUT: &str = "out";
/// The table that a copy fills.
pub const COPY: &str = "copied";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Contestant {
    /// On its default settings
    Rsbulk,
    /// Given the command line of untuned DSBulk
    RsbulkFlags,
    /// From stdin or to stdout, and so without checkpoints
    RsbulkPiped,
    /// With `method: sstable`
    RsbulkSstable,
    /// From and to Parquet
    RsbulkParquet,
    /// From and to Avro
    RsbulkAvro,
    /// On the fastest settings found
    Dsbulk,
    /// The tuned pipe of a copy, without writetimes and TTLs
    DsbulkKeepingNothing,
    DsbulkUntuned,
    Cqlsh,
}

pub struct Job<'a> {
    pub operation: Operation,
    pub workload: Workload,
    pub host: SocketAddr,
    /// Whether the link to the host is slow.
    pub is_far: bool,
    pub table: &'a str,
    pub input: &'a Path,
    /// An empty folder to run in.
    pub folder: &'a Path,
}

impl Job<'_> {
    fn is_piped(&self) -> bool {
        self.input == Path::new("-")
    }

    fn prepare(&self, mut command: Command) -> Result<Command> {
        command
            .current_dir(self.folder)
            .stdin(Stdio::null())
            .stdout(File::create(self.folder.join("stdout"))?)
            .stderr(File::create(self.folder.join("stderr"))?);
        Ok(command)
    }
}

impl Contestant {
    pub fn can(self, operation: Operation, workload: Workload) -> bool {
        match self {
            _ if operation == Verify => self == Self::Rsbulk,
            Self::RsbulkFlags => operation != Copy,
            Self::RsbulkPiped => {
                matches!(operation, Load | Unload) && !matches!(workload, Files | Http)
            }
            Self::RsbulkSstable => matches!(operation, Load | Copy),
            Self::Dsbulk | Self::DsbulkUntuned if workload == Brotli => operation == Load,
            Self::DsbulkKeepingNothing => operation == Copy,
            Self::Cqlsh | Self::RsbulkParquet | Self::RsbulkAvro => {
                matches!(operation, Load | Unload) && workload.has(Count) && workload != Collections
            }
            _ => true,
        }
    }

    /// The format that it uses in place of the workload's own.
    pub fn format(self) -> Option<&'static str> {
        match self {
            Self::RsbulkParquet => Some("parquet"),
            Self::RsbulkAvro => Some("avro"),
            _ => None,
        }
    }

    /// The processes that do the job together.
    pub fn commands(self, job: &Job) -> Result<Vec<Command>> {
        if job.operation == Copy && !matches!(self, Self::Rsbulk | Self::RsbulkSstable) {
            return dsbulk_pipe(
                job,
                self != Self::DsbulkUntuned,
                self != Self::DsbulkKeepingNothing,
            );
        }
        let command = match self {
            Self::Dsbulk | Self::DsbulkKeepingNothing => dsbulk(job, true),
            Self::DsbulkUntuned => dsbulk(job, false),
            Self::RsbulkFlags => with_flags(job, Command::new(RSBULK)),
            Self::Cqlsh => cqlsh(job),
            _ => rsbulk(job, self),
        };
        Ok(vec![command?])
    }
}

/// The state goes beside the spec, in the job's folder, so no run finds an earlier one's history.
fn rsbulk(job: &Job, how: Contestant) -> Result<Command> {
    let piped = how == Contestant::RsbulkPiped;
    let table = format!("{KEYSPACE}.{}", job.table);
    let mut files = match job.operation {
        _ if piped => json!({ "url": "-" }),
        Load => json!({ "url": job.input }),
        _ => json!({ "url": format!("{OUTPUT}/") }),
    };
    match job.workload {
        Json => files["format"] = json!("jsonl"),
        packed if packed.compression() != Compression::None => {
            files["compression"] = json!(name(packed))
        }
        _ if let Some(format) = how.format() => files["format"] = json!(format),
        _ => {}
    }
    let mut settings = match job.operation {
        Load => json!({ "from": files, "to": table }),
        Unload => json!({ "from": table, "to": files }),
        Count => json!({ "from": table }),
        Copy | Verify => json!({ "from": table, "to": format!("{KEYSPACE}.{COPY}") }),
    };
    if how == Contestant::RsbulkSstable {
        settings["to"] = json!({ "table": settings["to"], "method": "sstable" });
    }
    let spec = json!({
        "version": 1,
        "name": "bench",
        "clusters": { "main": { "hosts": [job.host] } },
        "steps": [{ "id": name(job.operation), name(job.operation): settings }],
    });
    fs::write(job.folder.join("job.yaml"), serde_yaml::to_string(&spec)?)?;
    let mut command = job.prepare(Command::new(RSBULK))?;
    command.args(["apply", "job.yaml"]);
    if piped && job.operation == Load {
        command.stdin(File::open(job.input)?);
    } else if piped {
        fs::create_dir(job.folder.join(OUTPUT))?;
        command.stdout(File::create(job.folder.join(OUTPUT).join("rows"))?);
    }
    Ok(command)
}

/// `dsbulk unload | dsbulk load`
fn dsbulk_pipe(job: &Job, tuned: bool, keeping: bool) -> Result<Vec<Command>> {
    let end = |operation, table| -> Result<Command> {
        let folder = &job.folder.join(name(operation));
        fs::create_dir(folder)?;
        let mut command = dsbulk(
            &Job {
                operation,
                table,
                folder,
                input: Path::new("-"),
                ..*job
            },
            tuned,
        )?;
        if keeping {
            command.args(["-timestamp", "true", "-ttl", "true"]);
        }
        Ok(command)
    };
    let (mut unload, mut load) = (end(Unload, job.table)?, end(Load, COPY)?);
    let (reader, writer) = std::io::pipe()?;
    unload.stdout(writer);
    load.stdin(reader);
    Ok(vec![unload, load])
}

fn dsbulk(job: &Job, tuned: bool) -> Result<Command> {
    let jar = maven::alone(&format!(
        "com.datastax.oss:dsbulk-distribution:{DSBULK_VERSION}"
    ))?;
    let mut java = Java::find()?.command();
    if tuned {
        java.args(["-XX:+UseParallelGC", "-Xms1g", "-Xmx2g"]);
        // The optimizing compiler costs a short count more than it saves.
        if job.operation == Count && matches!(job.workload, Users | Events) {
            java.arg("-XX:TieredStopAtLevel=1");
        }
    }
    java.arg("-jar")
        .arg(jar.join(format!("dsbulk-distribution-{DSBULK_VERSION}.jar")));
    let mut command = with_flags(job, java)?;
    if tuned {
        command.args(tuning(job).split(' '));
    }
    Ok(command)
}

/// Adds what DSBulk needs to do the job at all.
fn with_flags(job: &Job, command: Command) -> Result<Command> {
    let mut command = job.prepare(command)?;
    command
        .arg(name(job.operation))
        .args(["-h", &job.host.ip().to_string()])
        .args(["-port", &job.host.port().to_string()])
        .args(["-k", KEYSPACE, "-t", job.table, "-cl", "LOCAL_QUORUM"]);
    if job.operation == Count {
        return Ok(command);
    }
    let url = match job.operation {
        Unload if !job.is_piped() => Path::new(OUTPUT),
        _ => job.input,
    };
    command.arg("-url").arg(url).args(match job.workload {
        Json => ["-c".into(), "json".into()],
        packed if packed.compression() != Compression::None => {
            ["--connector.csv.compression".into(), name(packed)]
        }
        Blobs | Vectors => ["--connector.csv.maxCharsPerColumn".into(), "-1".into()],
        // Quotes are doubled; its default is a backslash.
        Collections | Quoted => ["-escape".into(), "\\\"".into()],
        _ => ["-c".into(), "csv".into()],
    });
    Ok(command)
}

fn tuning(job: &Job) -> String {
    // Larger batches of several partitions pass the server's limit of 50 KiB.
    let batch = match job.workload {
        Wide | Vectors => 6,
        Docs => 16,
        Collections | Quoted => 64,
        Giant => 512,
        _ if job.is_piped() => 64,
        _ => 128,
    };
    let own = match (job.operation, job.workload) {
        // Its defaults would hold thousands of rows, which do not fit its heap.
        (Load, Blobs) => "--batch.mode DISABLED -maxConcurrentQueries 8",
        (Unload, Blobs) => "-maxConcurrentQueries 2 --driver.basic.request.page-size 16",
        (Load, _) => &format!("--batch.mode REPLICA_SET --batch.maxBatchStatements {batch}"),
        (Unload, _) if job.is_far => "-maxConcurrentQueries 16 -maxConcurrentFiles 4",
        (Unload, _) => "-maxConcurrentQueries 4 -maxConcurrentFiles 4",
        _ if job.is_far => "-maxConcurrentQueries 16",
        _ => "-maxConcurrentQueries 4",
    };
    let far = match job.operation {
        Load if job.is_far => " -maxConcurrentQueries 256",
        _ => "",
    };
    format!("--log.checkpoint.enabled false --log.sources false {own}{far}")
}

fn cqlsh(job: &Job) -> Result<Command> {
    let direction = if job.operation == Load {
        format!("FROM {}", literal(&job.input.to_string_lossy()))
    } else {
        fs::create_dir(job.folder.join(OUTPUT))?;
        format!("TO '{OUTPUT}/rows.csv'")
    };
    let copy = format!(
        "CONSISTENCY LOCAL_QUORUM; COPY {KEYSPACE}.{} ({}) {direction} \
         WITH HEADER = true AND DATETIMEFORMAT = '%Y-%m-%dT%H:%M:%S.%fZ'",
        job.table,
        job.workload.header()
    );
    let mut command = job.prepare(Command::new("cqlsh"))?;
    command.args([job.host.ip().to_string(), job.host.port().to_string()]);
    command.args(["-e", &copy]);
    Ok(command)
}
