//! Reading ahead, and deciding how many batches make a window.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use super::TableWriter;
use super::window::{Entry, MAX_BATCHES};
use crate::row::{Batches, Ledger, RowBatch, Stopped};

/// How long a window that is not full waits for more rows.
const LINGER: Duration = Duration::from_millis(500);
/// Until the rate is known, and whenever it is low.
const FEWEST_ROWS: usize = 64;
/// Such rows count double. They go one to a request, so a smaller window costs them nothing, and
/// the allocator keeps about as much again around blocks of their size.
const HUGE_ROW: usize = 256 << 10;

pub type Held = (RowBatch, OwnedSemaphorePermit);

pub struct Gatherer {
    queue: mpsc::UnboundedReceiver<Result<Held>>,
    ledger: Arc<dyn Ledger>,
    /// The most bytes in a window: half of all, so that the next fills while one is sent.
    memory: usize,
    /// The most work in a window, which is what a killed run leaves unsettled.
    seconds: f64,
    allowed_rate: f64,
    /// When recent windows were begun, and how many rows were written by then.
    marks: VecDeque<(Instant, u64)>,
    /// Why the windows ended early. The rows before it are still written.
    pub failed: Option<anyhow::Error>,
    _reader: JoinSet<()>,
}

impl Gatherer {
    pub fn start(
        batches: Batches,
        memory: usize,
        writer: &TableWriter,
        ledger: Arc<dyn Ledger>,
    ) -> Self {
        let (queue, queued) = mpsc::unbounded_channel();
        let free = Arc::new(Semaphore::new(memory));
        let mut reader = JoinSet::new();
        reader.spawn(async move {
            let mut batches = AssertUnwindSafe(batches).catch_unwind();
            while let Some(batch) = batches.next().await {
                let held = async {
                    let mut batch = batch.map_err(|_| anyhow!("a worker crashed"))??;
                    let bytes = batch.compact() + batch.len() * size_of::<Entry>();
                    let has_huge_rows = bytes > HUGE_ROW * batch.len().max(1);
                    let bytes = if has_huge_rows { 2 * bytes } else { bytes };
                    Ok((
                        batch,
                        Arc::clone(&free)
                            .acquire_many_owned(bytes.min(memory / 2) as u32)
                            .await?,
                    ))
                };
                let held = held.await;
                let is_last = held.is_err();
                if queue.send(held).is_err() || is_last {
                    return;
                }
            }
        });
        Self {
            queue: queued,
            ledger,
            memory: memory / 2,
            seconds: if writer.method.is_repeatable() {
                3.0
            } else {
                0.5
            },
            allowed_rate: writer
                .limits
                .rows_per_second
                .map_or(f64::MAX, |rate| rate as f64),
            marks: VecDeque::new(),
            failed: None,
            _reader: reader,
        }
    }

    /// The rows that take `seconds` at the rate of the last few.
    fn most_rows(&mut self) -> usize {
        let (now, written) = (Instant::now(), self.ledger.meter().written.load(Relaxed));
        self.marks.push_back((now, written));
        while self
            .marks
            .get(1)
            .is_some_and(|(at, _)| (now - *at).as_secs_f64() > self.seconds)
        {
            self.marks.pop_front();
        }
        let (then, before) = self.marks[0];
        let rate = (written - before) as f64 / (now - then).as_secs_f64().max(0.01);
        ((rate.min(self.allowed_rate) * self.seconds) as usize).max(FEWEST_ROWS)
    }

    pub async fn next(&mut self) -> Option<Vec<Held>> {
        let most_rows = self.most_rows();
        let (mut batches, mut rows, mut bytes) = (Vec::new(), 0, 0);
        let mut deadline = None;
        while self.failed.is_none() && rows < most_rows && batches.len() < MAX_BATCHES {
            let queued = async {
                match deadline {
                    Some(deadline) => timeout_at(deadline, self.queue.recv()).await.ok()?,
                    None => self.queue.recv().await,
                }
            };
            match self.ledger.closing().run_until_cancelled(queued).await {
                None => {
                    self.failed = Some(Stopped.into());
                    return None;
                }
                Some(Some(Ok((batch, memory)))) => {
                    (rows, bytes) = (rows + batch.len(), bytes + memory.num_permits());
                    // Another such batch would leave no room for a whole window after this one.
                    let is_full = bytes + memory.num_permits() > self.memory;
                    batches.push((batch, memory));
                    if is_full {
                        break;
                    }
                }
                Some(Some(Err(error))) => self.failed = Some(error),
                Some(None) => break,
            }
            deadline.get_or_insert_with(|| Instant::now() + LINGER);
        }
        (!batches.is_empty()).then_some(batches)
    }
}
