//! Writing rows by CQL.
//!
//! ```text
//! batches -> window (sorted by replica and partition, stamped) -> requests -> bound statements
//! ```

mod ages;
mod batching;
mod bind;
mod cells;
mod copying;
mod crowding;
mod dispatch;
mod gather;
mod key_length;
mod read_back;
mod send;
mod settle;
mod sink;
mod table;
mod template;
mod weight;
mod window;

use std::sync::Arc;

use anyhow::Result;
use scylla::statement::prepared::PreparedStatement;

use super::{Connection, Features, RequestLimits, Table};
use crate::row::Slot;
use crate::spec::TableName;
pub use ages::FALLBACK_WRITETIME;
use bind::Binder;
pub use bind::{Operation, Output, Write};
pub use cells::{Known, Scratch};
pub use copying::Copying;
pub use read_back::SETTLE;
pub use table::{Assignment, Metadata};
pub use template::{Bind, Template};
use weight::Weigher;
pub use window::take_stamps;

/// How rows must be sent for the result to be exact.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Method {
    /// Repeating a write changes nothing. Rows go in batches unless the statement is one itself.
    Repeatable { batched: bool },
    /// Repeating a write changes nothing, but the order of arrival may decide between two.
    InOrder { stamped: bool },
    /// Lists at supplied timestamps: earlier copies are removed, one write per key at a time.
    RewriteLists,
    /// Read, then add the difference, one write per key at a time.
    SetCounters,
    /// A user's increment, sent at most once. Those of one partition go together.
    Increment,
    /// Any other write that is sent at most once, one per key at a time.
    Once { conditional: bool },
}

impl Method {
    pub fn description(&self) -> &'static str {
        match self {
            Self::Repeatable { batched: true } => {
                "unlogged batches, grouped by partition and replica"
            }
            Self::Repeatable { batched: false } => "one request for each row",
            Self::InOrder { .. } => "one request for each row, one per key at a time",
            Self::RewriteLists => "one write per key at a time, which replaces its lists",
            Self::SetCounters => "counters are read, then set by adding the difference",
            Self::Increment | Self::Once { .. } => "each write at most once, one per key at a time",
        }
    }

    pub fn is_repeatable(&self) -> bool {
        !matches!(self, Self::Increment | Self::Once { .. })
    }

    pub fn is_serial(&self) -> bool {
        !matches!(self, Self::Repeatable { .. })
    }
}

/// Prepared statements, and all that is known before the first row about how to use them.
pub struct TableWriter {
    connection: Arc<Connection>,
    pub table: TableName,
    limits: RequestLimits,
    pub method: Method,
    /// Empty for a user's query.
    pub assignments: Vec<Assignment>,
    statements: Vec<(PreparedStatement, Vec<Bind>)>,
    /// What each statement does. Empty for a user's query.
    operations: Vec<Operation>,
    binder: Binder,
    weigher: Weigher,
    /// The slots whose bytes group rows: the partition key, or more of the key where rows go one
    /// at a time. Empty where only the server knows a row's partition.
    group_by: Vec<usize>,
    /// How many timestamps each row owns. A list that is sent again needs a higher one.
    stride: u32,
}

/// A user's statement, with what the planner found out about it.
pub struct Query {
    pub template: Template,
    pub method: Method,
    pub metadata: Metadata,
    /// The slots that are bound to key columns. A null in a range would fail on the replicas.
    pub keys: Vec<usize>,
    pub assigns_list: bool,
    /// Whether the statement's partition key markers name the only partition that it writes.
    pub one_partition: bool,
}

impl TableWriter {
    pub async fn for_query(
        connection: Arc<Connection>,
        table: &Table,
        query: Query,
        slots: &[Slot],
        limits: &RequestLimits,
    ) -> Result<Self> {
        let Query {
            template,
            method,
            metadata,
            keys,
            assigns_list,
            one_partition,
        } = query;
        let limits = &connection.service.writing(limits)?;
        let stamped = template.binds.contains(&Bind::Timestamp);
        let wanted = Features {
            timestamps: stamped,
            ttl: template.binds.contains(&Bind::Ttl),
        };
        let features = connection.features(&table.name).await?;
        features.allow(wanted, &table.name)?;
        let method = match method {
            Method::Repeatable { .. } if connection.service.is_gateway() => {
                Method::InOrder { stamped }
            }
            method => method,
        };
        let prepared = connection.prepare(&template.cql, limits).await?;
        let mut key = prepared.get_variable_pk_indexes().to_vec();
        key.sort_by_key(|part| part.sequence);
        let key = key
            .iter()
            .map(|part| template.binds[usize::from(part.index)].slot());
        let group_by = key
            .collect::<Option<Vec<_>>>()
            .filter(|_| one_partition)
            .unwrap_or_default();
        Ok(Self {
            connection,
            table: table.name.clone(),
            limits: limits.clone(),
            method,
            assignments: Vec::new(),
            binder: Binder::for_query(slots, group_by.clone(), keys, metadata),
            weigher: Weigher::for_query(table, slots, &template),
            statements: vec![(prepared, template.binds)],
            operations: Vec::new(),
            group_by,
            stride: stride(assigns_list, limits),
        })
    }

    /// The cells of the rows that it takes, and which of them hold the metadata of a whole row.
    pub fn layout(&self) -> (&[Slot], Metadata) {
        (&self.binder.slots, self.binder.row)
    }

    pub fn limits(&self) -> &RequestLimits {
        &self.limits
    }

    #[inline]
    pub fn operation(&self, statement: usize) -> Operation {
        self.operations[statement]
    }

    /// The slot that a user's query binds to `column`.
    pub fn slot_bound_to(&self, column: &str) -> Option<usize> {
        let (prepared, binds) = self.statements.first()?;
        let markers = prepared.get_variable_col_specs();
        binds[markers.iter().position(|it| it.name() == column)?].slot()
    }

    /// The text of the statements that may be sent.
    pub fn cql(&self) -> Vec<String> {
        self.statements
            .iter()
            .map(|(prepared, _)| prepared.get_statement().to_owned())
            .collect()
    }
}

fn stride(assigns_list: bool, limits: &RequestLimits) -> u32 {
    if assigns_list {
        limits.retries.min(1000) + 1 + send::SERVER_ERROR_RETRIES
    } else {
        1
    }
}
