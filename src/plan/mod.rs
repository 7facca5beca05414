//! From specs, the live schema and the history to what will run. Nothing here writes.
//!
//! ```text
//! spec -> footprint -> history (run, resume or skip) -> work (prepared statements, inputs, mapping)
//! ```

mod blame;
mod choices;
mod columns;
pub mod copy;
mod describe;
mod footprint;
mod history;
mod load;
mod outputs;
mod planner;
mod read;
mod script;
mod shares;
mod sstable;
mod status;
mod verify;
mod work;

use std::sync::Arc;

use futures::{Stream, StreamExt};

use crate::cluster::Connection;
use crate::spec::{self, Loaded};
use crate::state::{Record, Site, Store};
pub use choices::Choices;
pub use describe::{Description, describe};
pub use footprint::{site_of, touches_of_script};
pub use history::{Action, Verdict, identity};
pub use load::{Fate, Files, LOG, LogEntry, Sieve, fingerprint};
pub use planner::Planner;
pub use shares::Shard;
pub use status::status;
pub use verify::{Compared, Comparison, Place, Side};
pub use work::{FileEnd, Pipeline, Source, Target, Work};

pub struct Plan {
    pub steps: Vec<Step>,
    pub choices: Choices,
    /// The records that `--fresh` forgets.
    pub stale: Vec<(Arc<Store>, Record)>,
}

impl Plan {
    pub fn stores(&self) -> Vec<Arc<Store>> {
        stores_of(&self.steps)
    }
}

/// The results, in order. Planning is mostly waiting for answers, so it asks for several at once.
fn together<F: Future>(all: impl IntoIterator<Item = F>) -> impl Stream<Item = F::Output> + Unpin {
    futures::stream::iter(all).buffered(16)
}

/// Each store once.
fn stores_of(steps: &[Step]) -> Vec<Arc<Store>> {
    let mut stores: Vec<Arc<Store>> = Vec::new();
    for step in steps {
        if !stores.iter().any(|store| Arc::ptr_eq(store, &step.store)) {
            stores.push(Arc::clone(&step.store));
        }
    }
    stores
}

pub struct Step {
    pub loaded: Arc<Loaded>,
    pub index: usize,
    /// Set where the step is one table of a keyspace.
    pub part: Option<copy::Part>,
    /// Of a copy, that of the target.
    pub connection: Arc<Connection>,
    pub source: Option<copy::SourceEnd>,
    pub store: Arc<Store>,
    /// As it was when the plan was made.
    pub site: Site,
    places: footprint::Places,
    /// What an earlier run did on the same target.
    pub record: Option<Record>,
    pub verdict: Verdict,
    /// The later steps of the plan whose work this one undoes.
    pub resets: Vec<usize>,
    /// `None` if it will not run, or if it `waits_for` another step.
    pub work: Option<Work>,
    /// Its `work` has served as a check, and will be out of date at its turn.
    is_provisional: bool,
    /// The earlier step that makes its table or its input, without which it cannot be checked.
    pub waits_for: Option<String>,
    /// In place of `work`, for a copy that has its target still to create.
    pub preview: Option<copy::Preview>,
}

impl Step {
    fn new(
        loaded: &Arc<Loaded>,
        index: usize,
        connection: Arc<Connection>,
        store: &Arc<Store>,
    ) -> Self {
        Self {
            loaded: Arc::clone(loaded),
            index,
            part: None,
            connection,
            source: None,
            store: Arc::clone(store),
            site: Site::default(),
            places: footprint::Places::of(&loaded.spec.steps[index].verb, &loaded.base),
            record: None,
            verdict: Verdict::default(),
            resets: Vec::new(),
            work: None,
            is_provisional: false,
            waits_for: None,
            preview: None,
        }
    }

    pub fn spec(&self) -> &spec::Step {
        self.part
            .as_ref()
            .map_or(&self.loaded.spec.steps[self.index], |part| &part.spec)
    }

    /// Its verb as plain data, with only the settings that were written.
    pub fn written(&self) -> &serde_json::Value {
        self.part
            .as_ref()
            .map_or(&self.loaded.written[self.index], |part| &part.written)
    }

    pub fn id(&self) -> &str {
        &self.spec().id
    }

    pub fn kind(&self) -> &'static str {
        self.spec().verb.name()
    }
}
