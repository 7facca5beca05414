//! History and checkpoints, and the lock that gives them to one runner at a time.

mod folder;
mod inputs;
mod lease;
mod record;
mod shares;
mod site;
mod stash;
mod table;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use crate::cluster::Connections;
use crate::row::{Reject, lock};
use crate::spec::Loaded;
pub use folder::{Folder, slug};
pub use inputs::Inputs;
use lease::Lease;
pub use record::{Checkpoint, Counts, Kept, Origin, Record, Stage};
pub use shares::{Round, Share, Stash};
pub use site::{Effect, Site, Touch};
pub use stash::Lengths;
use table::StateTable;

/// Keeps one step's progress and rejects in a form of its own, and no history. Its methods block.
pub trait Clerk: Send + Sync {
    /// What the step is to go on from.
    fn earlier(&self) -> Option<Record>;

    fn save(&self, record: &Record) -> Result<()>;

    /// `row` shows a reject that was read from `table`.
    fn keep(&self, reject: &Reject, table: &str, row: Option<&serde_json::Value>) -> Result<()>;

    /// Whether the content of rejected records may be kept.
    fn keeps_records(&self) -> bool;
}

/// Where one or more specs keep their state.
pub struct Store {
    pub folder: Folder,
    table: Option<(Arc<StateTable>, Lease)>,
    pub clerk: Option<Arc<dyn Clerk>>,
    /// Cancelled when another runner may have taken over.
    pub lost: CancellationToken,
    /// What `lock` was last given.
    locked: Mutex<(Vec<String>, Patience)>,
}

/// Whom a runner waits for, where another has its lock.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Patience {
    #[default]
    None,
    /// For a shard, which holds a spec only while it plans, runs CQL or merges.
    ForShards,
    /// For a share. One that was given up for dead may be alive, and is then left to finish.
    ForAnyone,
}

const SHARD: &str = "a shard";

impl Patience {
    fn waits_for(self, holder: &str) -> bool {
        self == Self::ForAnyone || (self == Self::ForShards && holder.starts_with(SHARD))
    }
}

impl Store {
    /// A store for each spec, shared by those that name the same place. Nothing is created yet.
    pub async fn of_each(
        specs: &[Arc<Loaded>],
        connections: &mut Connections,
        clerk: Option<Arc<dyn Clerk>>,
    ) -> Result<Vec<Arc<Self>>> {
        let mut stores: Vec<Arc<Self>> = Vec::new();
        for loaded in specs {
            let state = &loaded.spec.state;
            let folder = Folder::new(
                &loaded
                    .base
                    .join(state.dir.as_deref().unwrap_or(".rsbulk".as_ref())),
            )?;
            let table = match (&state.cluster, &state.keyspace) {
                (Some(cluster), Some(keyspace)) => Some(Arc::new(StateTable::new(
                    connections.get(loaded, cluster).await?,
                    keyspace,
                )?)),
                _ => None,
            };
            let is_same = |store: &&Arc<Self>| {
                store.folder.path == folder.path
                    && store.table.as_ref().map(|it| &it.0) == table.as_ref()
            };
            let known = stores.iter().find(is_same).cloned();
            stores.push(known.unwrap_or_else(|| Self::new(folder, table, clerk.clone())));
        }
        Ok(stores)
    }

    fn new(
        folder: Folder,
        table: Option<Arc<StateTable>>,
        clerk: Option<Arc<dyn Clerk>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            clerk,
            folder,
            table: table.map(|table| (Arc::clone(&table), Lease::new(table))),
            lost: CancellationToken::new(),
            locked: Mutex::default(),
        })
    }

    /// The same place, with locks of its own.
    pub fn for_share(&self) -> Result<Arc<Self>> {
        let table = self.table.as_ref().map(|it| Arc::clone(&it.0));
        Ok(Self::new(Folder::new(&self.folder.path)?, table, None))
    }

    /// Makes this process the only runner of these specs, until it ends or calls `release`.
    pub async fn lock(&self, specs: &BTreeSet<&str>, patience: Patience) -> Result<()> {
        *lock(&self.locked) = (specs.iter().map(|it| it.to_string()).collect(), patience);
        let runner = match patience {
            Patience::None => runner(),
            _ => format!("{SHARD}: {}", runner()),
        };
        match &self.table {
            _ if specs.is_empty() => Ok(()),
            Some((_, lease)) => {
                lease
                    .take(specs, &runner, patience, self.lost.clone())
                    .await
            }
            None => self.folder.lock(specs, &runner, patience).await,
        }
    }

    pub async fn lock_again(&self) -> Result<()> {
        let (specs, patience) = lock(&self.locked).clone();
        self.lock(&specs.iter().map(String::as_str).collect(), patience)
            .await
    }

    /// Leaves it to the first shard to create the table, if that comes soon. Two nodes that create
    /// one table at once may never agree on it.
    pub async fn await_creation(&self, shard: usize) -> Result<()> {
        for _ in 0..if shard == 0 { 0 } else { 20 + shard } {
            match &self.table {
                Some((table, _)) if !table.exists().await? => {
                    tokio::time::sleep(std::time::Duration::from_millis(200)).await
                }
                _ => break,
            }
        }
        Ok(())
    }

    /// Unlike `lost`, it is right at once in a process that has been frozen.
    pub fn is_lost(&self) -> bool {
        if self.table.as_ref().is_some_and(|it| it.1.has_run_out()) {
            self.lost.cancel();
        }
        self.lost.is_cancelled()
    }

    pub async fn release(&self) {
        self.folder.unlock();
        if let Some((_, lease)) = &self.table {
            lease.release().await;
        }
    }

    /// Who is running the spec now.
    pub async fn holder(&self, spec: &str) -> Result<Option<String>> {
        match &self.table {
            Some((table, _)) => table.holder(spec).await,
            None => self.folder.holder(spec),
        }
    }

    /// Those of every spec that keeps its state here.
    pub async fn records(&self) -> Result<Vec<Record>> {
        if let Some(clerk) = &self.clerk {
            return Ok(Vec::from_iter(clerk.earlier()));
        }
        let mut records = match &self.table {
            Some((table, _)) => table.records(None).await?,
            None => self.folder.records(None)?,
        };
        records.retain(|it| it.share.is_none());
        Ok(records)
    }

    /// Those of one spec, or of one share.
    pub async fn records_of(&self, name: &str) -> Result<Vec<Record>> {
        match &self.table {
            Some((table, _)) => table.records(Some(name)).await,
            None => self.folder.records(Some(name)),
        }
    }

    /// Replaces the record atomically and durably.
    pub async fn save(&self, record: &Record) -> Result<()> {
        if let Some(clerk) = &self.clerk {
            return clerk.save(record);
        }
        match &self.table {
            Some((_, lease)) => {
                lease
                    .write(record, Some(serde_json::to_string(record)?), &self.lost)
                    .await
            }
            None => self.folder.save(record),
        }
    }

    /// Its round has ended, so nobody needs its lock.
    pub async fn forget_share(&self, record: &Record) -> Result<()> {
        match &self.table {
            Some((table, _)) => table.drop_spec(&record.spec).await,
            None => self
                .folder
                .forget(record)
                .map(|()| self.folder.drop_lock(&record.spec)),
        }
    }

    pub async fn forget(&self, record: &Record) -> Result<()> {
        match &self.table {
            Some((_, lease)) => lease.write(record, None, &self.lost).await,
            None => self.folder.forget(record),
        }
    }
}

fn runner() -> String {
    let host = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned();
    let since = humantime::format_rfc3339_millis(std::time::SystemTime::now());
    format!("process {} on {host}, since {since}", std::process::id())
}
