//! Steps and their verbs.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Copy, FileSource, FileTarget, Format, Limits, OneOrMany, Preserve, TableSource, TableTarget,
    Timestamp, Transform, Ttl, Verify, WriteMethod, Writing,
};

/// An `id` and one verb.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Step {
    /// The step's name, unique in the spec.
    pub id: String,
    /// Repeats the step once per entry, with `item` set for templates. Each is named `id/item`.
    pub for_each: Option<Vec<serde_json::Value>>,
    /// When a step that has finished runs again. A `count` or `verify` always does. Default: `once`.
    #[serde(default)]
    pub run: Run,
    #[serde(flatten)]
    pub verb: Verb,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Run {
    /// Never. A change to the step or to its input is refused.
    #[default]
    Once,
    /// Whenever the step or the content of its input has changed.
    OnChange,
    /// In every run, unless that run finishes an earlier one.
    Always,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    /// Runs CQL statements, and waits for the nodes to agree on the schema.
    Cql(Box<Cql>),
    /// Writes the records of files into a table.
    Load(Box<Load>),
    /// Writes the rows of a table into files.
    Unload(Box<Unload>),
    /// Writes the rows of a table, or of each table of a keyspace, into another.
    Copy(Box<Copy>),
    /// Counts the rows of a table.
    Count(Box<Count>),
    /// Compares the rows that a step should have made with those that are there.
    Verify(Box<Verify>),
}

impl Verb {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Cql(_) => "cql",
            Self::Load(_) => "load",
            Self::Unload(_) => "unload",
            Self::Copy(_) => "copy",
            Self::Count(_) => "count",
            Self::Verify(_) => "verify",
        }
    }

    pub fn limits(&self) -> &Limits {
        match self {
            Self::Cql(cql) => &cql.limits,
            Self::Load(load) => &load.limits,
            Self::Unload(unload) => &unload.limits,
            Self::Copy(copy) => &copy.limits,
            Self::Count(count) => &count.limits,
            Self::Verify(verify) => &verify.limits,
        }
    }

    /// The verb whose ends it reads: for a `verify` the one that it checks, and else itself.
    pub fn subject(&self) -> &Self {
        match self {
            Self::Verify(verify) => &verify.compares,
            _ => self,
        }
    }

    pub fn writing(&self) -> Option<&Writing> {
        match self {
            Self::Load(load) => Some(&load.to.writing),
            Self::Copy(copy) => Some(&copy.to.writing),
            _ => None,
        }
    }

    /// The `url` of the folder that it writes SSTables to.
    pub fn sstable_folder(&self) -> Option<&str> {
        match self {
            Self::Unload(it) if it.to.syntax.format == Some(Format::Sstable) => Some(&it.to.url),
            _ => self.writing()?.url.as_deref(),
        }
    }

    pub fn writes_sstables(&self) -> bool {
        self.sstable_folder().is_some()
            || (self.writing()).is_some_and(|it| it.method == Some(WriteMethod::Sstable))
    }

    /// Whether a step of this kind only looks, and so runs every time.
    pub fn is_check(kind: &str) -> bool {
        matches!(kind, "count" | "verify")
    }

    /// The cluster that it works on.
    pub fn cluster(&self) -> &str {
        let name = match self {
            Self::Cql(cql) => &cql.cluster,
            Self::Load(load) => &load.to.cluster,
            Self::Unload(unload) => &unload.from.cluster,
            Self::Copy(copy) => &copy.to.cluster,
            Self::Count(count) => &count.from.cluster,
            Self::Verify(verify) => return verify.compares.cluster(),
        };
        name.as_deref().unwrap_or_default()
    }
}

/// Statements to run. A bare string or list is short for `statements`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(extend("short" = "statements", "exactlyOne" = ["file", "statements"]))]
pub struct Cql {
    /// The cluster's name. Needed only where the spec has several.
    pub cluster: Option<String>,
    /// A file of statements that end in `;`, relative to the spec. It is a template too.
    pub file: Option<PathBuf>,
    /// The statements, in place of `file`.
    #[serde(default)]
    pub statements: OneOrMany<String>,
    #[serde(flatten)]
    pub limits: Limits,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Load {
    /// The files to read.
    pub from: FileSource,
    /// The table to write.
    pub to: TableTarget,
    #[serde(flatten)]
    pub transform: Transform,
    /// What becomes of a record that lacks a field outside the key. Default: it is loaded, but a
    /// CSV header must have each field that `mapping` or `query` names.
    pub missing_fields: Option<MissingFields>,
    /// How long the written values live. Default: the table's `default_time_to_live`.
    pub ttl: Option<Ttl>,
    /// The writetime of the values. Default: now, rising so that the later row for a key wins.
    pub timestamp: Option<Timestamp>,
    /// Restores each cell's metadata from the fields that an unload with `preserve` wrote.
    #[serde(default)]
    pub preserve: OneOrMany<Preserve>,
    #[serde(flatten)]
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MissingFields {
    /// It is loaded, and the column stays as it is.
    Allow,
    /// It is rejected. With matching by name, every column needs a field.
    Reject,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Unload {
    /// The table to read.
    pub from: TableSource,
    /// The file or folder to write.
    pub to: FileTarget,
    #[serde(flatten)]
    pub transform: Transform,
    /// Adds the fields `writetime(column)` and `expiry(column)` after each column outside the key.
    #[serde(default)]
    pub preserve: OneOrMany<Preserve>,
    #[serde(flatten)]
    pub limits: Limits,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Count {
    /// The table to count.
    pub from: TableSource,
    /// Fail the step unless it counts exactly this many rows.
    pub expect: Option<u64>,
    /// Also report the rows per replica, per token range, or of the largest partitions.
    #[serde(default)]
    pub by: OneOrMany<Breakdown>,
    /// How many of the largest partitions to report. Default: 10.
    pub partitions: Option<u16>,
    #[serde(flatten)]
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Breakdown {
    Hosts,
    Ranges,
    Partitions,
}
