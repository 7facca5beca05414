//! Sending rows, and deciding what to do when that fails.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result};
use scylla::client::execution_profile::ExecutionProfileHandle;
use scylla::response::query_result::QueryResult;

use super::batching::Requests;
use super::bind::Writes;
use super::cells::Known;
use super::crowding::Crowding;
use super::dispatch::MOST_STATEMENTS;
use super::window::{Entry, Window};
use super::{Method, TableWriter};
use crate::cluster::throttle::{Cost, Throttle, Tries};
use crate::cluster::values::first_row;
use crate::cluster::{Failure, Reason};
use crate::row::{Cell, Fault, Ledger, Row, Stopped};

/// A server error may be a passing fault or a bad value. After this many more it is the value.
pub const SERVER_ERROR_RETRIES: u32 = 2;

/// A row that was not written, or not for certain.
pub struct SetAside {
    pub entry: Entry,
    /// `None` for a row that has expired.
    pub fault: Option<Fault>,
    pub detail: Option<String>,
    pub unknown: bool,
}

pub const NOT_MET: &str = "the condition was not met";

pub struct Sender {
    pub writer: Arc<TableWriter>,
    pub throttle: Throttle,
    pub crowding: Crowding,
    pub ledger: Arc<dyn Ledger>,
    pub profile: ExecutionProfileHandle,
    /// The weight up to which the server takes a batch of several partitions without a warning.
    pub mixed_weight: AtomicUsize,
    pub began_empty: bool,
}

/// One task's rows, and those of them that it has set aside.
pub struct Job<'a> {
    pub sender: &'a Sender,
    pub window: &'a Window,
    pub set_aside: Vec<SetAside>,
    pub last_written: Option<Entry>,
    /// Whether one of its requests has failed.
    pub has_failed: bool,
}

impl Job<'_> {
    pub async fn run(&mut self, range: Range<usize>) -> Result<()> {
        let entries = &self.window.entries[range];
        let sender = self.sender;
        let _turn = sender
            .crowding
            .turn(entries, sender.throttle.stretch())
            .await;
        let limits = &self.sender.writer.limits;
        match self.sender.writer.method {
            Method::Repeatable { .. } => self.until_written(entries).await?,
            Method::InOrder { .. } => {
                for entry in entries.chunks(1) {
                    self.until_written(entry).await?;
                }
            }
            Method::RewriteLists if self.sender.writer.has_distinct_rows() => {
                let mut requests = Requests::new(entries);
                while let Some(range) = requests.next(self.sender.batch_caps()) {
                    self.write_lists(&entries[range]).await?;
                }
            }
            Method::Increment => {
                let together = limits.batch_rows.unwrap_or(64).min(MOST_STATEMENTS);
                let together = together.min(limits.burst_rows());
                let writer = &self.sender.writer;
                let alone = writer.group_by.is_empty() || writer.connection.service.is_gateway();
                for entries in entries.chunks(if alone { 1 } else { together }) {
                    self.at_most_once(entries).await?;
                }
            }
            ref method => {
                for entry in entries {
                    match method {
                        Method::SetCounters => self.set_counters(entry).await?,
                        Method::RewriteLists => self.rewrite_lists(entry, false).await?,
                        _ => self.at_most_once(std::slice::from_ref(entry)).await?,
                    }
                }
            }
        }
        Ok(())
    }

    /// Repeats the request, and halves one that is refused until only the bad rows are left.
    async fn until_written(&mut self, entries: &[Entry]) -> Result<()> {
        let Sender {
            writer, throttle, ..
        } = self.sender;
        let mut pending = vec![(entries, Tries::default(), 0, 0)];
        while let Some((entries, mut tries, attempt, server_errors)) = pending.pop() {
            // A list that is sent again must outbid whatever its last attempt left.
            let again = attempt + u32::from(writer.stride > 1);
            let failure = match self.send(entries, attempt).await? {
                Ok(sent) => {
                    self.count(entries, &sent);
                    continue;
                }
                Err(failure) => failure,
            };
            match failure.reason {
                Reason::ServerError
                    if server_errors < SERVER_ERROR_RETRIES && again < writer.stride =>
                {
                    throttle.note_retry(&failure);
                    throttle.pause(Duration::from_millis(200)).await?;
                    pending.push((entries, tries, again, server_errors + 1));
                }
                Reason::Invalid | Reason::ServerError if entries.len() > 1 => {
                    let attempt = if failure.may_have_applied {
                        again.min(writer.stride - 1)
                    } else {
                        attempt
                    };
                    let (first, second) = entries.split_at(entries.len() / 2);
                    pending.extend(
                        [second, first].map(|half| (half, tries.clone(), attempt, server_errors)),
                    );
                }
                Reason::Invalid | Reason::ServerError => self.refuse(&entries[0], failure),
                _ => {
                    let was_not_started =
                        failure.reason == Reason::Overloaded && !failure.may_have_applied;
                    let attempt = if was_not_started { attempt } else { again };
                    if !(failure.is_transient()
                        && attempt < writer.stride
                        && throttle.back_off(&mut tries, &failure).await?)
                    {
                        return self.give_up(entries.len(), failure);
                    }
                    pending.push((entries, tries, attempt, server_errors));
                }
            }
        }
        Ok(())
    }

    /// Sends the request again only where the server says that it has applied none of it.
    async fn at_most_once(&mut self, entries: &[Entry]) -> Result<()> {
        let mut pending: Vec<&[Entry]> = vec![entries];
        let mut tries = Tries::default();
        while let Some(entries) = pending.pop() {
            let failure = match self.send(entries, 0).await? {
                Ok(Sent {
                    reply: Some(reply), ..
                }) if self.was_not_applied(&reply)? => {
                    self.reject(&entries[0], Fault::of_row(NOT_MET), None);
                    continue;
                }
                Ok(sent) => {
                    self.count(entries, &sent);
                    continue;
                }
                Err(failure) => failure,
            };
            // Where the partition is not known there may be several, and some may have been written.
            let in_part =
                failure.reason == Reason::Unreachable && self.sender.writer.group_by.is_empty();
            if failure.may_have_applied || in_part {
                let fault = Fault::of_row(
                    "the write may or may not have been applied, and is not safe to repeat",
                );
                self.set_aside.extend(entries.iter().map(|&entry| SetAside {
                    entry,
                    fault: Some(fault.clone()),
                    detail: Some(failure.message.clone()),
                    unknown: true,
                }));
                entries.iter().for_each(|_| self.sender.ledger.refused());
            } else if failure.reason == Reason::Invalid {
                match entries {
                    [entry] => self.refuse(entry, failure),
                    _ => pending.extend(entries.chunks(1).rev()),
                }
            } else if failure.is_transient()
                && self.sender.throttle.back_off(&mut tries, &failure).await?
            {
                pending.push(entries);
            } else {
                return self.give_up(0, failure);
            }
        }
        Ok(())
    }

    fn was_not_applied(&self, reply: &QueryResult) -> Result<bool> {
        if self.sender.writer.method != (Method::Once { conditional: true }) {
            return Ok(false);
        }
        let row = first_row(&reply.clone().into_rows_result()?)?;
        Ok(Row(&row).cells().next() == Some(Cell::Value(&[0])))
    }

    /// One attempt to write these rows.
    pub async fn send(
        &self,
        entries: &[Entry],
        attempt: u32,
    ) -> Result<Result<Sent, Failure>, Stopped> {
        let (
            window,
            Sender {
                writer, throttle, ..
            },
        ) = (self.window, self.sender);
        let stamp = |entry: &Entry| window.stamp(entry) + i64::from(attempt);
        if let Some(newest) = entries.iter().map(stamp).max() {
            throttle.await_clock(newest).await?;
        }
        let bytes = entries.iter().map(|entry| window.row(entry).0.len()).sum();
        // Bound when its turn comes, so that expiries are fresh and waiting takes no memory.
        let request = async {
            // The rows lie all over the window. Touched in one tight loop, they are fetched together.
            let rows = entries.iter().map(|entry| window.row(entry).0);
            std::hint::black_box(rows.fold(0, |sum, row| {
                sum ^ row.first().unwrap_or(&0) ^ row.last().unwrap_or(&0)
            }));
            let mut writes = Writes::with_capacity(entries.len(), bytes + 24 * entries.len());
            let (mut cells, mut expired) = (Vec::new(), Vec::new());
            let mut last = self.last_written.as_ref();
            for entry in entries {
                cells.clear();
                cells.extend(window.row(entry).cells());
                let before = writes.len();
                let known = Known {
                    began_empty: self.sender.began_empty,
                    is_repeat: self.has_failed,
                    has_statics: (last.replace(entry))
                        .is_some_and(|last| writer.shares_statics(&cells, window.row(last))),
                };
                writer.bind(&cells, stamp(entry), known, &mut writes);
                expired.extend((writes.len() == before).then_some(*entry));
            }
            Ok::<_, Failure>(Sent {
                reply: self.sender.execute(&writes).await?,
                expired,
            })
        };
        throttle
            .attempt(
                Cost {
                    rows: entries.len(),
                    bytes,
                },
                request,
            )
            .await
    }

    pub fn count(&mut self, entries: &[Entry], sent: &Sent) {
        self.last_written = entries.last().copied();
        let meter = self.sender.ledger.meter();
        meter
            .written
            .fetch_add((entries.len() - sent.expired.len()) as u64, Relaxed);
        let expired = |&entry| SetAside {
            entry,
            fault: None,
            detail: None,
            unknown: false,
        };
        self.set_aside.extend(sent.expired.iter().map(expired));
    }

    pub fn refuse(&mut self, entry: &Entry, failure: Failure) {
        self.reject(
            entry,
            Fault::of_row("the server refused the row"),
            Some(failure.message),
        );
    }

    pub fn reject(&mut self, entry: &Entry, fault: Fault, detail: Option<String>) {
        self.set_aside.push(SetAside {
            entry: *entry,
            fault: Some(fault),
            detail,
            unknown: false,
        });
        self.sender.ledger.refused();
    }

    /// Fails the step. The rows `in_doubt` are safe to load again, so they are only counted.
    pub fn give_up(&self, in_doubt: usize, failure: Failure) -> Result<()> {
        if failure.is_transient() {
            self.sender
                .ledger
                .meter()
                .unknown
                .fetch_add(in_doubt as u64, Relaxed);
        }
        let attempts = if failure.is_transient() {
            ", and no retries are left"
        } else {
            ""
        };
        let TableWriter {
            connection, table, ..
        } = &*self.sender.writer;
        Err(connection.explain(failure, &table.keyspace))
            .with_context(|| format!("a write to {table} failed{attempts}"))
    }
}

#[derive(Default)]
pub struct Sent {
    reply: Option<QueryResult>,
    /// Rows with nothing left to write.
    expired: Vec<Entry>,
}
