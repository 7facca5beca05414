//! Keeps the requests for one partition few.
//!
//! A node applies them one at a time, and does the work again for each that loses the race. With
//! many at once it also holds on to rows that it has flushed, until its heap is full.

use tokio::sync::{Semaphore, SemaphorePermit};

use super::window::Entry;

/// Of one partition, under way at a time: four full batches.
const ROWS: usize = 1024;
/// Partitions share these by their tokens.
const GATES: usize = 1024;

pub struct Crowding(Vec<Semaphore>);

impl Default for Crowding {
    fn default() -> Self {
        Self((0..GATES).map(|_| Semaphore::new(ROWS)).collect())
    }
}

impl Crowding {
    /// Waits until a request of one partition may go. `stretch` times as many rows may be under way.
    pub async fn turn(&self, entries: &[Entry], stretch: f64) -> Option<SemaphorePermit<'_>> {
        let token = entries.first()?.token;
        let gate = (entries.last()?.token == token).then_some(&self.0[token as usize % GATES])?;
        let rows = (entries.len() as f64 / stretch) as usize;
        gate.acquire_many(rows.min(ROWS) as u32).await.ok()
    }
}
