//! Fetching one page of one range, and narrowing the request when the server cannot answer it.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::Result;
use scylla::policies::load_balancing::{NodeIdentifier, SingleTargetLoadBalancingPolicy};
use scylla::response::PagingState;

use super::TableReader;
use crate::cluster::throttle::{Cost, Throttle, Tries};
use crate::cluster::values::{Bound, first_row};
use crate::cluster::{Failure, Reason, Ring};
use crate::row::{Cell, Row, RowBatch, TokenRange, on_worker};

const FIRST_PAGE_ROWS: usize = 8;
const MOST_PAGE_ROWS: usize = 20_000;
/// How often a range is halved before its timeouts count as retries.
const MOST_HALVINGS: u32 = 8;

/// The unread remainder of a token range.
#[derive(Clone)]
pub struct Piece {
    /// The tokens that are not yet yielded in full.
    pub range: TokenRange,
    /// The tokens that are asked for. They stay the same from page to page.
    pub bounds: TokenRange,
    pub paging: PagingState,
    /// The partition key of the last row read, in wire form.
    pub last_key: Option<Vec<u8>>,
    /// The rows read of the last partition, which wait for the rest of it.
    pub held: Vec<Vec<u8>>,
    page_cap: usize,
    halvings: u32,
    /// Whether the server is still asked to count it.
    pub counting: bool,
    pub spent: Duration,
}

pub enum Fetched {
    Page {
        batch: RowBatch,
        piece: Box<Piece>,
        is_last: bool,
    },
    Narrowed(Vec<Piece>),
    Unread(TokenRange, Failure),
}

pub struct Fetcher {
    pub reader: Arc<TableReader>,
    pub ring: Ring,
    pub throttle: Throttle,
    pub page_bytes: usize,
    pub page_rows: AtomicUsize,
}

impl Fetcher {
    pub fn new(reader: Arc<TableReader>, throttle: Throttle, page_bytes: usize) -> Self {
        let page_bytes = page_bytes.min(reader.limits.burst_bytes());
        Self {
            ring: reader.ring(),
            reader,
            throttle,
            page_bytes,
            page_rows: FIRST_PAGE_ROWS.into(),
        }
    }

    pub fn piece(&self, range: TokenRange) -> Piece {
        let limits = &self.reader.limits;
        Piece {
            range,
            bounds: range,
            held: Vec::new(),
            paging: PagingState::start(),
            last_key: None,
            page_cap: limits
                .page_size
                .unwrap_or(MOST_PAGE_ROWS)
                .min(limits.burst_rows())
                .min(i32::MAX as usize),
            halvings: 0,
            // The server counts at its own pace, which no rate limit reaches.
            counting: self.reader.count.is_some()
                && limits.rows_per_second.or(limits.bytes_per_second).is_none(),
            spent: Duration::ZERO,
        }
    }

    pub async fn fetch(self: Arc<Self>, mut piece: Piece) -> Result<Fetched> {
        let reader = &self.reader;
        let bounds = reader.bind(piece.bounds);
        let mut tries = Tries::default();
        loop {
            let count = reader.count.as_ref().filter(|_| piece.counting);
            let mut statement = count.unwrap_or(&reader.rows).clone();
            // For a count this is how many rows the server holds at a time.
            let page_rows = if piece.counting {
                piece.page_cap.min(5000)
            } else {
                piece.page_cap.min(self.page_rows.load(Relaxed))
            };
            statement.set_page_size(page_rows as i32);
            let replica = self
                .ring
                .live_replica(piece.range.end)
                .filter(|_| reader.unsplit.is_none());
            let pin = |node| SingleTargetLoadBalancingPolicy::new(NodeIdentifier::Node(node), None);
            statement.set_load_balancing_policy(replica.map(pin));

            let booked = Cost {
                rows: page_rows,
                bytes: self.page_bytes,
            };
            let request = async {
                let sent = Instant::now();
                let page = reader.connection.session.execute_single_page(
                    &statement,
                    Bound(Row(&bounds)),
                    piece.paging.clone(),
                );
                page.await.map(|page| (page, sent.elapsed()))
            };
            let failure = match self.throttle.attempt(booked, request).await? {
                Ok(((result, paging), took)) => {
                    let result = result.into_rows_result()?;
                    self.throttle.correct(
                        booked,
                        Cost {
                            rows: result.rows_num(),
                            bytes: result.rows_bytes_size(),
                        },
                    );
                    let paging = match paging.into_paging_control_flow() {
                        ControlFlow::Continue(paging) => Some(paging),
                        ControlFlow::Break(()) => None,
                    };
                    piece.spent += took;
                    return on_worker(move || self.unpack(&result, piece, paging)).await;
                }
                Err(failure) => failure,
            };

            let is_too_much =
                failure.reason == Reason::TimedOut && !self.throttle.is_overload(&failure);
            if is_too_much && !self.throttle.is_stalled() {
                // Halving would not help with one giant partition, and each try takes seconds.
                if std::mem::take(&mut piece.counting) {
                    self.throttle.note_retry(&failure);
                    return Ok(Fetched::Narrowed(vec![piece]));
                }
                let could_shrink = page_rows > 1;
                if could_shrink {
                    piece.page_cap = page_rows.div_ceil(4);
                }
                if let Some(halves) = self.halve(&piece).await? {
                    self.throttle.note_retry(&failure);
                    return Ok(Fetched::Narrowed(halves));
                }
                // Narrowing is progress, so it uses up no retry.
                if could_shrink {
                    self.throttle.note_retry(&failure);
                    continue;
                }
            }
            let is_worth_it = failure.is_transient() || failure.reason == Reason::ServerError;
            if !(is_worth_it && self.throttle.back_off(&mut tries, &failure).await?) {
                return Ok(Fetched::Unread(piece.range, failure));
            }
        }
    }

    /// Halves what is unread. A paging state is good only for the partition in which it was made.
    async fn halve(&self, piece: &Piece) -> Result<Option<Vec<Piece>>> {
        if self.reader.unsplit.is_some() || piece.halvings >= MOST_HALVINGS {
            return Ok(None);
        }
        let mut pieces = Vec::new();
        let mut unread = piece.range;
        if piece.paging.as_bytes_slice().is_some() {
            let Some(token) = self.last_token(piece).await? else {
                return Ok(None);
            };
            unread.start = token;
            let range = TokenRange {
                start: piece.range.start,
                end: token,
            };
            pieces.push(Piece {
                range,
                bounds: range,
                halvings: MOST_HALVINGS,
                ..piece.clone()
            });
        }
        let half = |range| Piece {
            page_cap: piece.page_cap,
            halvings: piece.halvings + 1,
            counting: false,
            ..self.piece(range)
        };
        if unread.start < unread.end {
            pieces.extend(unread.split(2).into_iter().map(half));
        }
        Ok(Some(pieces))
    }

    async fn last_token(&self, piece: &Piece) -> Result<Option<i128>> {
        let Some(key) = &piece.last_key else {
            return Ok(None);
        };
        if let Some(token) = self.reader.token_of(key) {
            return Ok(Some(token));
        }
        let lookup = async {
            let statement = self.reader.prepare_token_lookup().await?;
            Ok::<_, Failure>(
                self.reader
                    .connection
                    .session
                    .execute_unpaged(&statement, Bound(Row(key)))
                    .await?,
            )
        };
        let Ok(result) = self.throttle.attempt(Cost::default(), lookup).await? else {
            return Ok(None);
        };
        let row = first_row(&result.into_rows_result()?)?;
        let token = Row(&row).cells().next().and_then(Cell::value);
        Ok(token.and_then(|bytes| {
            num_bigint::BigInt::from_signed_bytes_be(bytes)
                .try_into()
                .ok()
        }))
    }
}
