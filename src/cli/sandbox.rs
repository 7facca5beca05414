//! `rsbulk sandbox`: local Cassandra nodes that stay up between commands.

use anyhow::Result;

use crate::sandbox::{Options, USERNAME, detached};

#[derive(clap::Subcommand)]
pub enum SandboxCommand {
    /// Start Apache Cassandra on this machine, and print its hosts
    #[command(disable_version_flag = true)]
    Up {
        /// How many nodes to start, on 127.0.0.1, 127.0.0.2 and so on
        #[arg(long, value_name = "N", default_value_t = 1)]
        nodes: usize,
        /// The Cassandra version: 5.0, 4.1, or a release of either
        #[arg(long, value_name = "V", default_value_t = Options::default().version)]
        version: String,
        /// Require a login: cassandra, with the password cassandra
        #[arg(long)]
        auth: bool,
        /// The CQL port
        #[arg(long, value_name = "P", default_value_t = 9042)]
        #[arg(value_parser = clap::value_parser!(u16).range(1..))]
        port: u16,
        /// A line of cassandra.yaml, such as "write_request_timeout: 10s"
        #[arg(long = "setting", value_name = "LINE")]
        settings: Vec<String>,
    },
    /// Stop the nodes and remove their data
    Down,
}

impl SandboxCommand {
    /// Blocks until the nodes are ready, or gone.
    pub fn run(self) -> Result<()> {
        match self {
            Self::Up {
                nodes,
                version,
                auth,
                port,
                settings,
            } => {
                let running = detached::up(nodes, version, auth, port, settings)?;
                super::print(&(running.hosts.join("\n") + "\n"))?;
                if auth {
                    let password = detached::PASSWORD;
                    tracing::info!("Log in as {USERNAME} with the password {password}");
                }
                tracing::info!("The sandbox is up; `rsbulk sandbox down` stops and removes it");
            }
            Self::Down => match detached::down()? {
                0 => tracing::info!("No sandbox is running"),
                _ => tracing::info!("Stopped the sandbox and removed its data"),
            },
        }
        Ok(())
    }
}
