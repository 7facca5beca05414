//! Reading a side, or some of its tokens, into the order of the key.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt, stream};

use super::Verifier;
use super::fold::{Pick, folded};
use super::sort::{Sorted, Sorter};
use super::walk::Walk;
use crate::cluster::Partitioner;
use crate::engine::sources;
use crate::plan::{Files, Source};
use crate::row::{Batches, Cursor, FilePlace, Ledger, Stopped, TokenRange, TokenSet, on_worker};

pub const EXPECTED: Pick = |it| &it.expected;
pub const FOUND: Pick = |it| &it.found;

/// Reading a partition by itself costs about as much as scanning this many rows.
const ROWS_PER_LOOKUP: u64 = 50;
const FEW_LOOKUPS: u64 = 1000;
const MOST_LOOKUPS: u64 = 100_000;

/// Tokens that are to be read, and about how many rows they hold.
#[derive(Clone, Default)]
pub struct Scope {
    pub tokens: TokenSet,
    pub rows: u64,
}

pub fn all_but(tokens: &TokenSet) -> TokenSet {
    let mut rest = TokenSet::default();
    let gaps = tokens.gaps_in(Partitioner::Murmur3.all_tokens());
    gaps.into_iter().for_each(|gap| rest.insert(gap));
    rest
}

fn only(token: i64) -> TokenRange {
    TokenRange {
        start: i128::from(token) - 1,
        end: token.into(),
    }
}

pub fn holds(tokens: &TokenSet, token: i64) -> bool {
    let ranges = tokens.ranges();
    let range = ranges.get(ranges.partition_point(|it| it.end < token.into()));
    range.is_some_and(|it| it.start < token.into())
}

impl Scope {
    /// The tokens of `keys`, unless it is cheaper to scan everything around them.
    pub async fn narrowed(&self, keys: &Sorted) -> Result<TokenSet> {
        let most = (self.rows / ROWS_PER_LOOKUP).clamp(FEW_LOOKUPS, MOST_LOOKUPS);
        let (keys, whole) = (keys.entries(), self.tokens.clone());
        on_worker(move || {
            let mut tokens = TokenSet::default();
            for key in keys {
                tokens.insert(only(key?.token));
                if tokens.ranges().len() as u64 > most {
                    return Ok(whole);
                }
            }
            Ok(tokens)
        })
        .await
    }
}

impl Verifier {
    /// The side's rows as they are now. It may hold more than those of `tokens`.
    pub(super) async fn read(&self, pick: Pick, tokens: &TokenSet) -> Result<Walk> {
        let side = pick(&self.comparison);
        let sorted = match &side.source {
            Source::Files(files) => {
                let sample = all_but(&self.comparison.skipped);
                let sort = async || anyhow::Ok(self.sort(pick, records(files), &sample).await?.0);
                self.files.get_or_try_init(sort).await?.clone()
            }
            Source::Table(reader, mapper) => {
                let skipped = side.by_token.then(|| all_but(tokens));
                let rows =
                    Arc::clone(reader).scan(&skipped.unwrap_or_default(), self.books.clone());
                let rows = sources::mapped(rows, mapper.as_ref(), self.comparison.screen.clone());
                self.sort(pick, rows, tokens).await?.0
            }
        };
        Ok(self.walk(folded(&sorted, &self.comparison, pick)))
    }

    /// Sorts the rows of `tokens`, and counts the others.
    pub(super) async fn sort(
        &self,
        pick: Pick,
        mut batches: Batches,
        tokens: &TokenSet,
    ) -> Result<(Sorted, u64)> {
        let sorter = Sorter::new(&self.comparison, &self.store, self.comparison.memory / 8);
        let (tokens, mut others) = (Arc::new(tokens.clone()), 0);
        let (side, stop) = (pick(&self.comparison), self.books.stop());
        while let Some(batch) = stop
            .run_until_cancelled(batches.try_next())
            .await
            .ok_or(Stopped)??
        {
            if let Some((_, reject)) = batch.rejects.first() {
                self.saw_rejects.store(true, Relaxed);
                if let (Source::Files(files), Cursor::File(span)) = (&side.source, &batch.cursor)
                    && std::ptr::eq(side, &self.comparison.found)
                {
                    let (name, line) = (files.inputs[span.start.input].name(), reject.line);
                    bail!(
                        "{name}, line {line} is not as it was unloaded: {}",
                        reject.fault.reason
                    );
                }
            }
            let (comparison, sorter, tokens) = (
                Arc::clone(&self.comparison),
                sorter.clone(),
                Arc::clone(&tokens),
            );
            others += on_worker(move || {
                let side = pick(&comparison);
                let all = comparison.entries(side, &batch).into_iter();
                let (wanted, others): (Vec<_>, _) = all.partition(|it| holds(&tokens, it.token));
                sorter.extend(wanted)?;
                // Each row has made one entry for its static cells, and perhaps another.
                let is_row = |it: &&_| !side.spreads_statics || comparison.lacks_row(it);
                Ok(others.iter().filter(is_row).count() as u64)
            })
            .await?;
        }
        Ok((sorter.finish().await?, others))
    }
}

/// Files that are read beside the step's source, so that their records are not its accounts' matter.
fn records(files: &Arc<Files>) -> Batches {
    let of_input = |(files, input): (Arc<Files>, usize)| {
        let place = FilePlace {
            input,
            ..FilePlace::default()
        };
        stream::try_unfold((files, None, place), move |(files, reader, place)| {
            on_worker(move || {
                let mut reader = reader.map_or_else(|| files.open(input, Arc::default()), Ok)?;
                let chunk = reader.cut(files.largest_chunk);
                let Some(chunk) = chunk.with_context(|| files.inputs[input].name().to_owned())?
                else {
                    files.inputs[input].release();
                    return Ok(None);
                };
                let after = Files::after(place, &chunk);
                let batch = files.convert(chunk, place, FilePlace::default());
                Ok(Some((batch, (files, Some(reader), after))))
            })
        })
    };
    let inputs = std::iter::repeat(Arc::clone(files)).zip(0..files.inputs.len());
    stream::iter(inputs).flat_map(of_input).boxed()
}
