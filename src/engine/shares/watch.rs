//! Has Spark run the shares, and shows them as one step.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use indexmap::IndexSet;

use super::{POLL, kept_lengths, merge, share_records, unfinished};
use crate::engine::journal::Journal;
use crate::engine::keeper::Keeper;
use crate::engine::{Engine, TooManyErrors};
use crate::plan::{Pipeline, Step};
use crate::report::StepReport;
use crate::row::{Meter, Stopped};
use crate::spark::Spark;
use crate::state::{Counts, Record};

const WHOLE: f64 = 1e6;
/// Of the notes of all shares together.
const MOST_NOTES: usize = 10;

/// Of all shares, as far as they have told.
pub fn totals(whole: &Record, shares: &[Option<Record>]) -> Counts {
    let mut totals = Counts::default();
    for (index, record) in shares.iter().enumerate() {
        totals += match record
            .as_ref()
            .and_then(|it| Some((&it.progress, it.share.as_ref()?)))
        {
            Some((_, share)) if share.counts.read > 0 => share.counts,
            Some((progress, _)) => progress.counts,
            None if index == 0 => whole.progress.counts,
            None => continue,
        };
    }
    totals
}

fn show(meter: &Meter, whole: &Record, shares: &[Option<Record>]) {
    let told = || shares.iter().flatten().flat_map(|it| &it.share);
    meter.set(totals(whole, shares).fates());
    meter
        .retries
        .store(told().map(|it| it.retries).sum(), Relaxed);
    meter
        .done
        .store(told().map(|it| (it.fraction * WHOLE) as u64).sum(), Relaxed);
    meter
        .total
        .store(shares.len() as u64 * WHOLE as u64, Relaxed);
}

impl Engine<'_> {
    pub(super) async fn on_spark(
        &self,
        spark: &Spark,
        step: &Step,
        pipeline: &Pipeline,
        journal: &Journal,
        report: &mut StepReport,
    ) -> Result<()> {
        let whole = journal.record();
        let round = whole.round.as_ref().context("it is not divided")?;
        let (meter, shares) = (
            Arc::new(Meter::default()),
            share_records(&step.store, round).await?,
        );
        let left = unfinished(&shares);
        let tasks = left.len().min(spark.slots());
        if tasks == 0 {
            return Ok(());
        }
        journal.set_sharers(tasks).await?;
        show(&meter, &whole, &shares);
        meter.resumed.store(meter.read.load(Relaxed), Relaxed);
        let progress =
            self.console
                .progress(&step.loaded.spec.name, step.spec(), Arc::clone(&meter));
        let follow = async {
            while step
                .store
                .lost
                .run_until_cancelled(tokio::time::sleep(POLL))
                .await
                .is_some()
            {
                // The tasks do not depend on this.
                if let Ok(shares) = share_records(&step.store, round).await {
                    show(&meter, &whole, &shares);
                    journal
                        .set_sharers(unfinished(&shares).len().clamp(1, tasks))
                        .await
                        .ok();
                }
            }
        };
        let ran = tokio::select! {
            ran = spark.run(&step.loaded, step.id(), &left, tasks) => ran,
            () = self.interrupt.cancelled() => Err(Stopped.into()),
            () = follow => Err(Stopped.into()),
        };
        drop(progress);
        if ran.is_err() {
            spark.stop().await;
        }

        let shares = share_records(&step.store, round).await?;
        show(&meter, &whole, &shares);
        let is_complete = unfinished(&shares).is_empty();
        let shares: Vec<_> = shares.into_iter().flatten().collect();
        let told = || shares.iter().flat_map(|it| &it.share);
        let notes: IndexSet<_> = told().flat_map(|it| it.notes.iter().cloned()).collect();
        report.notes.extend(notes.into_iter().take(MOST_NOTES));
        report.take_counts(&meter);
        if is_complete {
            return Ok(());
        }
        // A copy to look at. The shares keep their own.
        let aside = |it: &Record| match it.share.as_ref().and_then(|it| it.aside.as_ref()) {
            Some(aside) => aside.lengths.clone(),
            None => kept_lengths(&step.store, it),
        };
        let kept = merge::gather(step, shares.iter().map(|it| (it, aside(it)))).await?;
        Keeper::open(step, Some(pipeline), kept)?.finish(report)?;
        match told().any(|it| it.too_many_errors) {
            true => Err(TooManyErrors.into()),
            false => ran.and(Err(anyhow::anyhow!(
                "Spark has ended its stage before every shard finished"
            ))),
        }
    }
}
