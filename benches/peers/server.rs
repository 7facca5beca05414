//! The Cassandra node under test, and what can be observed of it.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt};
use rsbulk::sandbox::{Options, Profile, Sandbox};
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};
use tokio::runtime::Runtime;

use crate::workload::ADDRESS_TYPE;
use crate::{Setup, data, network};

pub const KEYSPACE: &str = "bench";

pub struct Server {
    /// For the contestants.
    pub host: SocketAddr,
    /// Serves the inputs.
    pub web: SocketAddr,
    session: Session,
    runtime: Runtime,
    log: BufReader<File>,
    sandbox: Sandbox,
}

impl Server {
    pub fn start(Setup { nodes, delay, .. }: Setup) -> Result<Self> {
        let sandbox = Sandbox::start(&Options {
            nodes,
            profile: Profile::Benchmark,
            ..Options::default()
        })?;
        let host = sandbox.hosts()[0].parse()?;
        let runtime = Runtime::new()?;
        let builder = SessionBuilder::new().known_node_addr(host);
        let server = Self {
            host: match delay {
                0 => host,
                _ => runtime.block_on(network::slow_link(host, Duration::from_millis(delay)))?,
            },
            web: runtime.block_on(network::web_server(data::FOLDER))?,
            session: runtime.block_on(builder.fetch_schema_metadata(false).build())?,
            runtime,
            log: BufReader::new(File::open(&sandbox.logs()[0])?),
            sandbox,
        };
        server.cql(&format!(
            "CREATE KEYSPACE {KEYSPACE} WITH replication = \
             {{'class': 'NetworkTopologyStrategy', 'replication_factor': {}}}",
            nodes.min(3)
        ))?;
        server.cql(&format!("CREATE TYPE {KEYSPACE}.{ADDRESS_TYPE}"))?;
        Ok(server)
    }

    pub fn cql(&self, cql: &str) -> Result<()> {
        let mut statement = scylla::statement::Statement::new(cql);
        // A DROP waits for the table's flushes and compactions to stop.
        statement.set_request_timeout(Some(Duration::from_secs(600)));
        let request = self.session.query_unpaged(statement, ());
        self.runtime.block_on(request).context(cql.to_owned())?;
        Ok(())
    }

    /// Pages through the keys, since `COUNT(*)` of a large table or partition times out.
    pub fn count(&self, table: &str, key: &str) -> Result<u64> {
        const RANGE: i64 = 1 << 57;
        let cql = format!(
            "SELECT {key} FROM {KEYSPACE}.{table} WHERE token({key}) >= ? AND token({key}) <= ?"
        );
        self.runtime.block_on(async {
            let select = &self.session.prepare(cql).await?;
            let count = async |first: i64| {
                let range = (first, first + (RANGE - 1));
                let rows = self.session.execute_iter(select.clone(), range).await?;
                let rows = rows.rows_stream::<scylla::value::Row>()?;
                anyhow::Ok(rows.try_fold(0, async |rows, _| Ok(rows + 1)).await?)
            };
            let firsts = futures::stream::iter((i64::MIN..i64::MAX).step_by(RANGE as usize));
            let counts: Vec<_> = firsts.map(count).buffer_unordered(4).try_collect().await?;
            Ok(counts.iter().sum())
        })
    }

    /// Leaves the table in one SSTable.
    pub fn compact(&self, table: &str) -> Result<()> {
        self.sandbox.nodetool(&["flush", KEYSPACE, table])?;
        self.sandbox
            .nodetool(&["compact", KEYSPACE, table])
            .map(drop)
    }

    /// The CPU time that the nodes have used since they started.
    pub fn cpu(&self) -> Result<Duration> {
        let pids: Vec<_> = self.sandbox.pids().into_iter().map(Pid::from_u32).collect();
        let what = ProcessRefreshKind::nothing().with_cpu().without_tasks();
        let mut system = System::new()?;
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), true, what);
        let used = |pid: &Pid| Some(system.process(*pid)?.accumulated_cpu_time());
        let used: Option<u64> = pids.iter().map(used).sum();
        Ok(Duration::from_millis(
            used.context("the server has stopped")?,
        ))
    }

    /// Waits out flushes, compactions and the JIT compiler.
    pub fn wait_until_idle(&self) -> Result<()> {
        let (start, window) = (Instant::now(), Duration::from_millis(500));
        loop {
            let before = self.cpu()?;
            std::thread::sleep(window);
            if self.cpu()? - before <= window / 10 * self.sandbox.pids().len() as u32 {
                return Ok(());
            }
            ensure!(start.elapsed().as_secs() < 600, "the server stays busy");
        }
    }

    /// How many warnings about batches the first node has logged since the last call.
    pub fn batch_warnings(&mut self) -> Result<u64> {
        let mut warnings = 0;
        for line in (&mut self.log).lines() {
            let line = line?;
            let about = ["exceeding specified threshold", "Unlogged batch covering"];
            warnings += u64::from(about.iter().any(|words| line.contains(words)));
        }
        Ok(warnings)
    }
}
