//! What became of a run, as `--report` writes it.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use serde::{Serialize, Serializer};

use crate::row::Meter;

const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Done,
    Skipped,
    Failed,
    Interrupted,
    #[default]
    NotRun,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    pub status: Status,
    pub exit_code: u8,
    pub error: Option<String>,
    pub steps: Vec<StepReport>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct StepReport {
    pub id: String,
    pub spec: String,
    pub kind: &'static str,
    pub status: Status,
    pub read: u64,
    pub written: u64,
    pub filtered: u64,
    pub rejected: u64,
    pub unknown: u64,
    pub retries: u64,
    /// Rows that earlier runs read. The other counts include them.
    pub resumed: u64,
    pub seconds: f64,
    pub error: Option<String>,
    pub notes: Vec<String>,
    #[serde(serialize_with = "lossy")]
    pub rejects_files: Vec<PathBuf>,
    #[serde(serialize_with = "lossy")]
    pub unknown_files: Vec<PathBuf>,
    /// Says where each record that was set aside came from, and why.
    pub rejects_log: Option<String>,
    pub hosts: Vec<Tally>,
    pub ranges: Vec<Tally>,
    pub partitions: Vec<Tally>,
    /// By column, the rows of a copy that got a fallback for a writetime or TTL.
    pub fallbacks: Vec<Tally>,
    #[serde(flatten)]
    pub differences: Option<Differences>,
    /// Lists them by key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub differences_file: Option<String>,
    /// With `--shard`: those that the step still needs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unfinished_shards: Vec<usize>,
}

/// Names the first few of the shards that a step still needs.
pub fn unfinished(shards: &[usize]) -> String {
    let named: Vec<_> = shards.iter().take(10).map(usize::to_string).collect();
    match shards.len() - named.len() {
        _ if named.is_empty() => "every shard has finished".to_owned(),
        0 if named.len() == 1 => format!("shard {} has yet to finish", named[0]),
        0 => format!("shards still to finish: {}", named.join(", ")),
        more => format!(
            "shards still to finish: {} and {more} more",
            named.join(", ")
        ),
    }
}

/// The rows that a `verify` has found, including those that it then repaired.
#[derive(Clone, Copy, Debug, Default, Serialize, serde::Deserialize)]
pub struct Differences {
    pub missing: u64,
    pub extra: u64,
    pub different: u64,
    pub repaired: u64,
    /// They changed on both sides between all reads.
    pub unsettled: u64,
}

#[derive(Clone, Debug, Default, Serialize, serde::Deserialize)]
pub struct Tally {
    pub name: String,
    pub rows: u64,
}

/// A path that is not UTF-8 must not cost the whole report.
fn lossy<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(paths.iter().map(|path| path.to_string_lossy()))
}

impl StepReport {
    pub fn take_counts(&mut self, meter: &Meter) {
        self.read = meter.read.load(Relaxed);
        self.written = meter.written.load(Relaxed);
        self.filtered = meter.filtered.load(Relaxed);
        self.rejected = meter.rejected.load(Relaxed);
        self.unknown = meter.unknown.load(Relaxed);
        self.retries = meter.retries.load(Relaxed);
        self.resumed = meter.resumed.load(Relaxed);
    }

    /// The counts that add up to `read`, by name.
    pub(super) fn fates(&self) -> [(&'static str, u64); 4] {
        [
            ("written", self.written),
            ("filtered", self.filtered),
            ("rejected", self.rejected),
            ("unknown", self.unknown),
        ]
    }
}

impl Report {
    /// Replaces a file in one step; a pipe or a device is just written to.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        #[derive(Serialize)]
        struct Versioned<'a> {
            version: u32,
            #[serde(flatten)]
            report: &'a Report,
        }
        let json = serde_json::to_string_pretty(&Versioned {
            version: FORMAT_VERSION,
            report: self,
        })?;
        let path = path.as_ref();
        deliver((json + "\n").as_bytes(), path)
            .with_context(|| format!("cannot write the report to {}", path.display()))
    }
}

fn deliver(json: &[u8], path: &Path) -> io::Result<()> {
    // These may lead to a file that already holds other output.
    match path.to_str() {
        Some("-" | "/dev/stdout") => return io::stdout().write_all(json),
        Some("/dev/stderr") => return io::stderr().write_all(json),
        _ => {}
    }
    if path.starts_with("/dev/fd") || path.metadata().is_ok_and(|it| !it.is_file()) {
        return File::options().append(true).open(path)?.write_all(json);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    file.write_all(json)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_replaces_the_file_behind_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        fs::write(&file, "x".repeat(9999)).unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        Report::default().write(&link).unwrap();
        let json: serde_json::Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        assert_eq!(json["status"], "not_run");
        assert_eq!(json["version"], 1);
        assert!(link.is_symlink());
    }
}
