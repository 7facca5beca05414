//! The table sink: takes window after window, and keeps their requests under way.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use super::batching::{Caps, Requests};
use super::gather::Gatherer;
use super::send::Sender;
use super::settle::{UnderWay, joined};
use super::window::Window;
use super::{Method, TableWriter};
use crate::cluster::throttle::Throttle;
use crate::cluster::{Ring, Service};
use crate::row::{Batches, Ledger, Sink, first_cause, on_worker};

/// A Cassandra node counts as one shard.
const IN_FLIGHT_PER_SHARD: usize = 128;
/// Well under the server's write timeout of two seconds.
const SLOW_WRITE: Duration = Duration::from_millis(500);
const BATCH_ROWS: usize = 256;
const BATCH_WEIGHT: usize = 128 << 10;
/// The server's default, for a role that may not see its settings.
const WARNING_WEIGHT: usize = 5 << 10;

impl Sink for Arc<TableWriter> {
    fn drain(
        self: Box<Self>,
        batches: Batches,
        ledger: Arc<dyn Ledger>,
    ) -> BoxFuture<'static, Result<()>> {
        write_all(*self, batches, ledger).boxed()
    }
}

async fn write_all(
    writer: Arc<TableWriter>,
    batches: Batches,
    ledger: Arc<dyn Ledger>,
) -> Result<()> {
    let TableWriter {
        connection, limits, ..
    } = &*writer;
    // A request under way holds its rows twice more: bound, and in the driver's frame.
    let request_memory = limits.row_memory() / 24;
    let window_memory = limits.row_memory() - 2 * request_memory;
    let mut gatherer = Gatherer::start(batches, window_memory, &writer, Arc::clone(&ledger));

    let ring = Arc::new(Ring::of(connection, &writer.table));
    let nodes = connection.local_nodes();
    let shards = nodes
        .iter()
        .map(|it| it.sharder().map_or(1, |it| it.nr_shards.get().into()));
    let ceiling = (IN_FLIGHT_PER_SHARD * shards.sum::<usize>()).clamp(1, 1024);
    let ceiling = limits.max_in_flight.unwrap_or(ceiling).min(16_384);
    let warning = connection.setting("batch_size_warn_threshold").await;
    let warning = warning.and_then(|size| size.parse::<bytesize::ByteSize>().ok());
    let mixed_weight = match connection.service {
        // Only a request for one partition can go straight to its shard and tablet.
        Service::Scylla => 0,
        _ => warning.map_or(WARNING_WEIGHT, |size| size.0 as usize),
    };
    let sender = Arc::new(Sender {
        throttle: Throttle::new(limits, ceiling, SLOW_WRITE, Arc::clone(&ledger)).stretching(),
        crowding: Default::default(),
        profile: limits.profile(),
        mixed_weight: mixed_weight.into(),
        began_empty: writer.begins_empty().await,
        writer: Arc::clone(&writer),
        ledger: Arc::clone(&ledger),
    });
    let room = Arc::new(Semaphore::new(request_memory.max(ceiling)));

    let mut settled: Option<JoinHandle<Result<()>>> = None;
    while let Some(batches) = gatherer.next().await {
        let (sender_now, ring) = (Arc::clone(&sender), Arc::clone(&ring));
        let window = on_worker(move || {
            let window = Window::new(batches, &sender_now.writer, &ring);
            if let Some(last) = window.batches.last() {
                sender_now.ledger.sending(last, window.stamps_end)?;
            }
            Ok(Arc::new(window))
        });
        let window = match window.await {
            Ok(window) => window,
            Err(error) => {
                gatherer.failed = Some(error);
                break;
            }
        };
        let mut under_way = UnderWay::default();
        let mut requests = Requests::new(&window.entries);
        let mut complete = true;
        while let Some(range) = requests.next(sender.caps()) {
            // Each request takes at least its share, which also bounds their number.
            let weight: usize = window.entries[range.clone()]
                .iter()
                .map(|it| it.weight as usize)
                .sum();
            let share = weight
                .min(request_memory)
                .max(request_memory / sender.throttle.ceiling())
                .max(1);
            let turn = Arc::clone(&room).acquire_many_owned(share as u32);
            let Some(Ok(permit)) = ledger.stop().run_until_cancelled(turn).await else {
                complete = false;
                break;
            };
            under_way.start(&sender, &window, range, permit);
        }
        let settle =
            tokio::spawn(under_way.settle(window, settled.take(), complete, Arc::clone(&ledger)));
        // Where a key takes one write at a time, the next window must not overtake this one.
        settled = Some(match writer.method.is_serial() {
            true => tokio::spawn(std::future::ready(joined(settle.await))),
            false => settle,
        });
    }
    let written = match settled {
        Some(settled) => joined(settled.await),
        None => Ok(()),
    };
    first_cause(written, gatherer.failed.map_or(Ok(()), Err))
}

impl Sender {
    /// What one task takes.
    fn caps(&self) -> Caps {
        let writer = &*self.writer;
        match writer.method {
            Method::Repeatable { batched: true } if !writer.group_by.is_empty() => {
                self.batch_caps()
            }
            Method::RewriteLists if writer.has_distinct_rows() && !writer.has_static_list() => {
                self.batch_caps()
            }
            Method::Repeatable { .. } => Caps {
                rows: 1,
                weight: 0,
                mixed_weight: 0,
            },
            // All rows of a key go to one task, which sends them in order.
            _ => Caps {
                rows: usize::MAX,
                weight: usize::MAX,
                mixed_weight: 0,
            },
        }
    }

    pub fn batch_caps(&self) -> Caps {
        let limits = &self.writer.limits;
        let scaled = |most: usize| ((most as f64 * self.throttle.batch_scale()) as usize).max(1);
        let rows = match self.writer.connection.service.is_gateway() {
            true => 1,
            false => limits.batch_rows.unwrap_or(BATCH_ROWS),
        };
        Caps {
            rows: scaled(rows).min(limits.burst_rows()),
            weight: scaled(BATCH_WEIGHT).min(limits.burst_bytes()),
            mixed_weight: self.mixed_weight.load(Relaxed),
        }
    }
}
