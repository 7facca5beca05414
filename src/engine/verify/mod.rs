//! The sink of a `verify`.
//!
//! ```text
//! source ---> scan: range by range, or sorted ---> suspects ---> review (read again) ---> findings
//! other side ---^                                                   '--> mend --> read again --^
//! ```

mod entry;
mod findings;
mod fold;
mod gather;
mod judge;
mod mend;
mod review;
mod scan;
mod sort;
mod values;
mod walk;

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::Engine;
use super::account::Account;
use super::books::Books;
use crate::plan::{Comparison, Step};
use crate::report::{Differences, StepReport};
use crate::row::{Batches, Cursor, Ledger, RowBatch, Sink, TokenSet, lock, now_micros, on_worker};
use crate::spec::{Extra, Verb, Verify};
use crate::state::Store;
use findings::Findings;
use gather::Scope;
use sort::Sorted;
use values::Tolerance;

/// The differences that are being repaired.
const MENDING: &str = "mending";

pub struct Verifier {
    comparison: Arc<Comparison>,
    books: Arc<Books>,
    store: Arc<Store>,
    /// Inside the state's folder.
    folder: String,
    mends: bool,
    /// When the checked step began, or else this one. It is the writetime of repairs that bring
    /// none, so that they lose to all that was written since.
    began: i64,
    saved: Mutex<Saved>,
    /// The side that is files, which need not be read twice.
    files: OnceCell<Sorted>,
    saw_rejects: AtomicBool,
    notes: Mutex<Vec<String>>,
}

/// The sink's part of the checkpoint.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Saved {
    findings: Findings,
    /// A comparison by sorting has read everything.
    sorted: bool,
    /// Saved before a repair is sent, since afterwards no read could tell what it has mended.
    mending: Option<Mending>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Mending {
    /// As text, since the checkpoint's JSON has no such numbers.
    tokens: String,
    rows: u64,
    seen_at: i64,
}

impl Verifier {
    pub(super) fn new(
        engine: &Engine<'_>,
        step: &Step,
        comparison: &Arc<Comparison>,
        books: &Arc<Books>,
    ) -> Result<Arc<Self>> {
        let from = books.journal.checkpoint();
        let saved: Option<Saved> =
            serde_json::from_value(from.sink).context("the saved comparison is damaged")?;
        let mut steps = engine.plan.steps.iter().zip(&engine.records);
        let checked = steps
            .find(|(it, _)| step.checks(it))
            .and_then(|(_, record)| record.as_ref());
        let mends = !engine.plan.choices.dry_run && comparison.writers.all().next().is_some();
        let has_step = matches!(&step.spec().verb, Verb::Verify(it) if it.step.is_some());
        let needs_stamp =
            mends && comparison.writers.repair.is_some() && comparison.writers.restamps;
        ensure!(
            !(needs_stamp && has_step && checked.is_none()),
            "the step that it checks has not run here, so a repair could beat newer writes; run that step first"
        );
        let verifier = Self {
            comparison: Arc::clone(comparison),
            books: Arc::clone(books),
            store: Arc::clone(&step.store),
            folder: from.kept.folder,
            mends,
            began: checked.map_or_else(now_micros, |it| it.progress.began_at),
            saved: Mutex::new(saved.unwrap_or_default()),
            files: OnceCell::new(),
            saw_rejects: (from.counts.rejected > 0).into(),
            notes: Mutex::default(),
        };
        verifier.cut_back(verifier.saved().findings)?;
        // The source passes over what is done.
        for range in comparison
            .skipped
            .ranges()
            .iter()
            .filter(|_| comparison.in_step)
        {
            books.committed(&RowBatch::new(Cursor::Tokens(*range), 0), true);
        }
        books.note_safe()?;
        Ok(Arc::new(verifier))
    }

    pub fn report(&self, report: &mut StepReport) {
        let Findings { totals, length } = self.saved().findings;
        let (path, here) = (
            self.path(findings::FILE),
            std::env::current_dir().unwrap_or_default(),
        );
        let path = path.strip_prefix(here).unwrap_or(&path).to_string_lossy();
        report.differences = Some(totals);
        report.differences_file = (length > 0).then(|| path.into_owned());
        report.notes.append(&mut lock(&self.notes));
        if totals.unsettled > 0 {
            report.notes.push(format!(
                "{} rows changed on both sides between all reads, so they could not be compared",
                totals.unsettled
            ));
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.store.folder.path.join(&self.folder).join(name)
    }

    fn note(&self, note: String) {
        let mut notes = lock(&self.notes);
        if !notes.contains(&note) {
            notes.push(note);
        }
    }

    fn tolerance(&self) -> Tolerance {
        Tolerance {
            now: now_micros(),
            began: self.began,
            live_since: if self.comparison.live {
                i64::MIN
            } else {
                self.began
            },
        }
    }

    fn saved(&self) -> Saved {
        lock(&self.saved).clone()
    }

    async fn save(&self) -> Result<()> {
        let (saved, books) = (serde_json::to_value(self.saved())?, Arc::clone(&self.books));
        on_worker(move || books.save(saved)).await
    }

    /// Each of `accounts` stands for the rows of its cursor, which need not be read again.
    async fn commit(&self, accounts: Vec<(Cursor, Account)>) -> Result<()> {
        let books = Arc::clone(&self.books);
        let book = move |(cursor, account): (_, Account)| account.book(&*books, cursor, true);
        on_worker(move || accounts.into_iter().try_for_each(book)).await
    }

    /// Sees the suspects of `accounts` through to the file of differences.
    async fn settle(
        self: &Arc<Self>,
        suspects: Sorted,
        scope: Scope,
        accounts: Vec<(Cursor, Account)>,
    ) -> Result<()> {
        let (own, mut saved, seen_at) = (Arc::clone(self), self.saved(), now_micros());
        let differences = self.confirm(suspects, &scope, false).await?;
        saved.sorted = !self.comparison.in_step;
        let saved = on_worker(move || {
            if differences.is_empty() || !own.mends {
                saved.findings = own.record(saved.findings, &differences, None)?;
                return Ok(saved);
            }
            let path = own.store.folder.make(&own.folder)?.join(MENDING);
            let file = File::options()
                .write(true)
                .create(true)
                .truncate(true)
                .mode(0o600)
                .open(&path);
            file.and_then(|file| differences.write(&file).and_then(|()| file.sync_all()))
                .with_context(|| format!("cannot write {}", path.display()))?;
            saved.mending = Some(Mending {
                tokens: serde_json::to_string(&scope.tokens)?,
                rows: scope.rows,
                seen_at,
            });
            Ok(saved)
        })
        .await?;
        self.commit(accounts).await?;
        *lock(&self.saved) = saved;
        self.save().await?;
        self.finish_mending().await
    }

    async fn finish_mending(self: &Arc<Self>) -> Result<()> {
        let (own, mut saved, path) = (Arc::clone(self), self.saved(), self.path(MENDING));
        let Some(Mending {
            tokens,
            rows,
            seen_at,
        }) = saved.mending.take()
        else {
            return Ok(());
        };
        let file = File::open(&path).with_context(|| {
            format!(
                "the differences that it was repairing are no longer in {}; add --rerun",
                path.display()
            )
        })?;
        let differences = Sorted::of_file(&self.comparison, file);
        let tokens: TokenSet = serde_json::from_str(&tokens)?;
        let scope = Scope { tokens, rows };
        self.mend(&differences, &scope, seen_at).await?;
        let unmended = self.confirm(differences.clone(), &scope, true).await?;
        saved.findings =
            on_worker(move || own.record(saved.findings, &differences, Some(&unmended))).await?;
        *lock(&self.saved) = saved;
        self.save().await?;
        Ok(fs::remove_file(path)?)
    }
}

/// The files that a checkpoint's `sink` counts on, and their lengths.
pub fn kept_files(sink: &serde_json::Value, length_of: impl Fn(&str) -> u64) -> Vec<(String, u64)> {
    let saved = Saved::deserialize(sink).unwrap_or_default();
    let mending = saved.mending.map(|_| (MENDING, length_of(MENDING)));
    let files = [(findings::FILE, saved.findings.length)]
        .into_iter()
        .chain(mending);
    files
        .filter(|it| it.1 > 0)
        .map(|(name, length)| (name.to_owned(), length))
        .collect()
}

/// What a checkpoint's `sink` has found.
pub fn found(sink: &serde_json::Value) -> Differences {
    Saved::deserialize(sink).unwrap_or_default().findings.totals
}

/// What is still wrong, if anything is.
pub fn shortfall(verify: &Verify, found: Differences) -> Option<String> {
    let Differences {
        missing,
        extra,
        different,
        repaired,
        ..
    } = found;
    let left = (missing + extra + different)
        .checked_sub(repaired)
        .filter(|left| *left > 0)?;
    if verify.absent {
        return Some(format!(
            "rows with the listed keys are still there: {extra}"
        ));
    }
    let mut why =
        format!("the two sides differ: {missing} missing, {extra} extra, {different} different");
    let stays_extra = if verify.extra == Some(Extra::Delete) {
        0
    } else {
        extra
    };
    if verify.repair && left > stays_extra {
        why += &format!(
            "; {} not repaired, as where the target has a newer write or delete",
            left - stays_extra
        );
    }
    if stays_extra > 0 && !matches!(verify.compares, Verb::Unload(_)) {
        why += "; `extra: ignore` accepts extra rows, and `extra: delete` deletes them";
    }
    Some(why)
}

impl Sink for Arc<Verifier> {
    fn drain(
        self: Box<Self>,
        batches: Batches,
        _: Arc<dyn Ledger>,
    ) -> BoxFuture<'static, Result<()>> {
        async move {
            self.finish_mending().await?;
            match (self.comparison.in_step, self.saved().sorted) {
                (true, _) => self.by_range(batches).await,
                (false, false) => self.by_sorting(batches).await,
                (false, true) => Ok(()),
            }
        }
        .boxed()
    }
}
