//! What is remembered of one step on one target. It holds digests, never a setting or a row.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Inputs, Round, Share, Site, Stash};
use crate::row::{FilePlace, TokenSet};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    /// Random. It names the record in its store.
    pub key: String,
    pub spec: String,
    pub step: String,
    pub kind: String,
    pub site: Site,
    /// What a copy read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Origin>,
    /// An unload's output, as the spec names it.
    pub output: Option<String>,
    /// A digest of each setting or statement that decides the result.
    pub meaning: BTreeMap<String, String>,
    pub stage: Stage,
    /// When it was last begun, in microseconds. It orders the records of a store.
    pub ran_at: i64,
    /// An earlier step has undone its work.
    pub reset: bool,
    /// The run in which it finished has not finished.
    pub run_open: bool,
    pub repeatable: bool,
    /// It writes rows that stay, so an empty table means that they were lost.
    pub leaves_rows: bool,
    pub progress: Checkpoint,
    /// An unfinished `--retry-rejects`.
    pub retry: Option<Checkpoint>,
    /// The `--run-id` of the shards that finished that run. For them it stays open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closed_by: Option<String>,
    /// Why a check failed, for the shards that did not end it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shortfall: Option<String>,
    /// What is left of it is divided among shards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub round: Option<Round>,
    /// It is the record of one of those shards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub share: Option<Share>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stash: Option<Stash>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub site: Site,
    /// How many tables were to be copied with it, itself included.
    pub tables: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Under way, or killed.
    Running,
    Interrupted,
    Failed,
    /// It ran to the end, but set records aside that nobody has accepted.
    Ended,
    Done,
}

/// Work that is safe, and where to go on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checkpoint {
    /// When the first of its runs began, in microseconds.
    pub began_at: i64,
    pub counts: Counts,
    pub inputs: Inputs,
    pub place: FilePlace,
    /// No record from here on has been sent.
    pub sent: FilePlace,
    /// Above every timestamp that was given to a row.
    pub stamps_end: i64,
    pub tokens: TokenSet,
    /// How many statements are done, and whether the next one may be too.
    pub statements: usize,
    pub in_doubt: bool,
    /// The sink's own part.
    pub sink: serde_json::Value,
    pub kept: Kept,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub read: u64,
    pub filtered: u64,
    pub rejected: u64,
    pub unknown: u64,
}

/// The files that hold the records which were set aside.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Kept {
    /// Relative to the state's folder.
    pub folder: String,
    pub lengths: BTreeMap<String, u64>,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.read += more.read;
        self.filtered += more.filtered;
        self.rejected += more.rejected;
        self.unknown += more.unknown;
    }
}

impl Counts {
    /// As a `Meter` takes them.
    pub fn fates(self) -> [u64; 5] {
        [
            self.read,
            self.written(),
            self.filtered,
            self.rejected,
            self.unknown,
        ]
    }

    pub fn written(self) -> u64 {
        self.read
            .saturating_sub(self.filtered + self.rejected + self.unknown)
    }
}

impl Record {
    pub const VERSION: u32 = 1;

    pub(super) fn parse(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let damaged = "it is damaged; restore it, or delete it to have its step run again";
        let Versioned { version } = serde_json::from_slice(json).context(damaged)?;
        ensure!(
            version <= Self::VERSION,
            "a newer rsbulk wrote it, in format {version}; upgrade rsbulk"
        );
        serde_json::from_slice(json).context(damaged)
    }

    /// Whether it went through all of its source.
    pub fn reached_end(&self) -> bool {
        matches!(self.stage, Stage::Ended | Stage::Done)
    }
}
