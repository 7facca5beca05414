//! How fast requests go out: concurrency that adapts, rate limits, and the retry budget.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::limits::DEFAULT_RETRIES;
use super::{Failure, Reason, RequestLimits};
use crate::row::{Ledger, Stopped, lock, now_micros};

/// With nothing but failures for this long, the cluster is taken to be gone.
const PATIENCE: Duration = Duration::from_secs(90);
/// Replicas that are missed this soon after the first reply were missing before the step began.
const OPENING: Duration = Duration::from_secs(1);
/// They are waited for this long only, since the likely cause is a mistake that will not pass.
const OPENING_PATIENCE: Duration = Duration::from_secs(2);
/// Ceilings suit round trips up to this long. On a longer one, most requests are on the wire.
const SHORT_TRIP: Duration = Duration::from_millis(4);
const MOST_STRETCH: f64 = 8.0;
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

/// What a request counts for against the rate limits.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub rows: usize,
    pub bytes: usize,
}

pub struct Throttle {
    limits: RequestLimits,
    ceiling: usize,
    stretches: bool,
    /// Replies slower than this mean that requests are queueing in the server.
    slow: Duration,
    gate: Semaphore,
    state: Mutex<State>,
    ledger: Arc<dyn Ledger>,
}

struct State {
    limit: f64,
    /// Permits in existence. It follows `limit` as they come back.
    permits: usize,
    fastest: Duration,
    /// Replies to requests sent before this say nothing about the present limit.
    last_cut: Option<Instant>,
    /// The share of the usual batch size that the cluster can take now.
    batch_scale: f64,
    successes: u64,
    failures_in_a_row: u32,
    failing_since: Option<Instant>,
    first_reply: Option<Instant>,
    /// Replicas have been missing from the start.
    is_hopeless: bool,
    /// When the row rate and the byte rate allow the next request.
    next_turn: [Instant; 2],
}

/// One request's use of its retries.
#[derive(Clone, Default)]
pub struct Tries {
    counted: u32,
    made: u32,
    successes_seen: u64,
    lacks_replicas_since: Option<Instant>,
}

impl Throttle {
    pub fn new(
        limits: &RequestLimits,
        ceiling: usize,
        slow: Duration,
        ledger: Arc<dyn Ledger>,
    ) -> Self {
        let permits = ceiling.min(8);
        let state = State {
            limit: permits as f64,
            permits,
            fastest: Duration::MAX,
            last_cut: None,
            batch_scale: 1.0,
            successes: 0,
            failures_in_a_row: 0,
            failing_since: None,
            first_reply: None,
            is_hopeless: false,
            next_turn: [Instant::now(); 2],
        };
        let gate = Semaphore::new(permits);
        Self {
            limits: limits.clone(),
            ceiling,
            stretches: false,
            slow,
            gate,
            state: Mutex::new(state),
            ledger,
        }
    }

    /// Lets the ceiling grow with the distance to the cluster, unless the user has set it.
    pub fn stretching(self) -> Self {
        Self {
            stretches: self.limits.max_in_flight.is_none(),
            ..self
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// The most requests in flight.
    pub fn ceiling(&self) -> usize {
        (self.ceiling as f64 * self.stretch()) as usize
    }

    /// By how much the distance to the cluster raises that.
    pub fn stretch(&self) -> f64 {
        self.stretch_at(&self.state())
    }

    fn stretch_at(&self, state: &State) -> f64 {
        match self.stretches && state.successes > 0 {
            true => (state.fastest.div_duration_f64(SHORT_TRIP)).clamp(1.0, MOST_STRETCH),
            false => 1.0,
        }
    }

    pub fn batch_scale(&self) -> f64 {
        self.state().batch_scale
    }

    /// Makes one attempt when its turn comes. Once it is under way, it runs to its end.
    pub async fn attempt<T, E: Into<Failure>>(
        &self,
        cost: Cost,
        request: impl Future<Output = Result<T, E>>,
    ) -> Result<Result<T, Failure>, Stopped> {
        let turn = async {
            let permit = self.gate.acquire().await.ok()?;
            // Paced after the gate, or paced requests would bunch up behind it.
            self.pace(cost).await.ok()?;
            Some(permit)
        };
        let permit = self
            .ledger
            .stop()
            .run_until_cancelled(turn)
            .await
            .flatten()
            // Asked again, since this process may have been frozen while it waited.
            .filter(|_| !self.ledger.stop().is_cancelled())
            .ok_or(Stopped)?;
        let sent = Instant::now();
        let outcome = request.await.map_err(E::into);

        let mut state = self.state();
        self.learn(&mut state, sent, outcome.as_ref().err());
        let target = state.limit as usize;
        if state.permits > target {
            permit.forget();
            state.permits -= 1;
        } else if state.permits < target {
            self.gate.add_permits(target - state.permits);
            state.permits = target;
        }
        Ok(outcome)
    }

    /// Grows the limit by one per reply until the first cut, and by one per round after it.
    fn learn(&self, state: &mut State, sent: Instant, failure: Option<&Failure>) {
        let latency = sent.elapsed();
        state.first_reply.get_or_insert(sent + latency);
        let cut = match failure {
            Some(failure) if failure.is_transient() => {
                state.failures_in_a_row += 1;
                state.failing_since.get_or_insert(sent);
                Some(0.5)
            }
            Some(_) => return,
            None => {
                state.successes += 1;
                (state.failures_in_a_row, state.failing_since) = (0, None);
                state.fastest = state.fastest.min(latency);
                state.batch_scale = (state.batch_scale * 1.02).min(1.0);
                (latency > self.slow.max(state.fastest * 4)).then_some(0.8)
            }
        };
        match cut {
            None => {
                state.limit += if state.last_cut.is_none() {
                    1.0
                } else {
                    1.0 / state.limit
                }
            }
            Some(factor) if state.last_cut.is_none_or(|cut| sent >= cut) => {
                state.last_cut = Some(Instant::now());
                state.limit *= factor;
                if failure.is_some_and(|it| it.reason != Reason::Unreachable) {
                    state.batch_scale = (state.batch_scale * 0.7).max(0.02);
                }
                tracing::trace!("down to {:.0} requests in flight", state.limit.max(1.0));
            }
            Some(_) => {}
        }
        state.limit = state
            .limit
            .clamp(1.0, self.ceiling as f64 * self.stretch_at(state));
    }

    fn durations(&self, cost: Cost) -> [Option<Duration>; 2] {
        let sharers = self.ledger.sharers() as f64;
        let at = |amount: usize, rate: u64| {
            Duration::from_secs_f64(amount as f64 * sharers / rate as f64)
        };
        [
            self.limits.rows_per_second.map(|rate| at(cost.rows, rate)),
            self.limits
                .bytes_per_second
                .map(|rate| at(cost.bytes, rate)),
        ]
    }

    /// Books `cost` against the rates, and says when the request may go.
    fn reserve(&self, cost: Cost) -> Option<Instant> {
        let durations = self.durations(cost);
        durations[0].or(durations[1])?;
        let mut state = self.state();
        let turn = state.next_turn[0]
            .max(state.next_turn[1])
            .max(Instant::now());
        state.next_turn = durations.map(|duration| turn + duration.unwrap_or_default());
        Some(turn)
    }

    /// Waits until the rate limits allow `cost`.
    pub async fn pace(&self, cost: Cost) -> Result<(), Stopped> {
        match self.reserve(cost) {
            Some(turn) => self.pause(turn - Instant::now()).await,
            None => Ok(()),
        }
    }

    /// Corrects the books, for a read whose cost was known only from its reply.
    pub fn correct(&self, booked: Cost, actual: Cost) {
        let changes = self
            .durations(booked)
            .into_iter()
            .zip(self.durations(actual));
        for (turn, change) in self.state().next_turn.iter_mut().zip(changes) {
            if let (Some(booked), Some(actual)) = change {
                *turn = (*turn + actual).checked_sub(booked).unwrap_or(*turn);
            }
        }
    }

    /// Whether the cluster has stopped answering altogether.
    pub fn is_stalled(&self) -> bool {
        let state = self.state();
        let is_long = |since: Instant| since.elapsed() > PATIENCE;
        state.is_hopeless
            || (state.failures_in_a_row > self.limits.retries
                && state.failing_since.is_some_and(is_long))
    }

    /// Whether the failure says only that the server has no room for the request just now.
    pub fn is_overload(&self, failure: &Failure) -> bool {
        match failure.reason {
            Reason::Overloaded => !failure.may_have_applied,
            Reason::TimedOut => self.limits.rations_by_timeouts,
            _ => false,
        }
    }

    /// Whoever has raised `retries` wants to wait.
    fn note_missing_replicas(&self, tries: &mut Tries) {
        let since = *tries.lacks_replicas_since.get_or_insert_with(Instant::now);
        let mut state = self.state();
        state.is_hopeless |= state
            .first_reply
            .is_some_and(|first| since < first + OPENING)
            && since.elapsed() > OPENING_PATIENCE
            && self.limits.retries <= DEFAULT_RETRIES;
    }

    /// Waits before the next attempt, or answers `false` if there is to be none.
    pub async fn back_off(&self, tries: &mut Tries, failure: &Failure) -> Result<bool, Stopped> {
        let successes = self.state().successes;
        // Overload is free for as long as other requests get through.
        if !self.is_overload(failure) || successes == tries.successes_seen {
            tries.counted += 1;
        }
        if failure.lacks_replicas {
            self.note_missing_replicas(tries);
        }
        tries.successes_seen = successes;
        if tries.counted > self.limits.retries || self.is_stalled() {
            return Ok(false);
        }
        let steps = tries.counted.saturating_sub(1).max(tries.made.min(3));
        let longest = (FIRST_BACKOFF * (1 << steps.min(10))).min(LONGEST_BACKOFF);
        tries.made += 1;
        self.note_retry(failure);
        let asked = failure.retry_after.unwrap_or_default().min(PATIENCE / 3);
        self.pause(longest.mul_f64(0.5 + fastrand::f64() / 2.0).max(asked))
            .await?;
        Ok(true)
    }

    pub fn note_retry(&self, failure: &Failure) {
        self.ledger.meter().retries.fetch_add(1, Relaxed);
        tracing::debug!("trying again after: {:?}", failure.reason);
    }

    pub async fn pause(&self, length: Duration) -> Result<(), Stopped> {
        self.ledger
            .stop()
            .run_until_cancelled(sleep(length))
            .await
            .ok_or(Stopped)
    }

    /// Waits until `stamp` is past. A write stamped ahead would survive a delete that follows it.
    pub async fn await_clock(&self, stamp: i64) -> Result<(), Stopped> {
        match stamp - now_micros() {
            ahead @ 0.. => self.pause(Duration::from_micros(ahead as u64 + 1)).await,
            _ => Ok(()),
        }
    }

    /// Sends a request that is safe to repeat, until it succeeds or there is no hope.
    pub async fn repeat<T, E: Into<Failure>, F: Future<Output = Result<T, E>>>(
        &self,
        cost: Cost,
        mut request: impl FnMut() -> F,
    ) -> Result<Result<T, Failure>, Stopped> {
        let mut tries = Tries::default();
        loop {
            match self.attempt(cost, request()).await? {
                Err(failure)
                    if failure.is_transient() && self.back_off(&mut tries, &failure).await? => {}
                outcome => return Ok(outcome),
            }
        }
    }
}
