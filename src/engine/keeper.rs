//! Keeping the records that a step sets aside, and the log that says why.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::kept_file::KeptFile;
use super::kept_rows;
use crate::format::{RejectsWriter, Shape, show_row};
use crate::plan::{Files, LOG, LogEntry, Pipeline, Source, Step};
use crate::report::StepReport;
use crate::row::{Cursor, Reject, Row, Slot};
use crate::spec::{Compression, Format};
use crate::state::{Folder, Kept, Store};
use crate::storage::{Input, archive_end, compression_of, extension};

/// How many of the log's entries the closing report repeats.
const SHOWN: usize = 3;

pub struct Keeper {
    store: Arc<Store>,
    kept: Kept,
    origin: Origin,
    sensitive: bool,
    /// Of the inputs that may still have records under way.
    pub shapes: BTreeMap<usize, Arc<Shape>>,
    log: Option<KeptFile>,
    /// The files of one input, by name.
    open: (usize, HashMap<String, RejectsWriter<KeptFile>>),
    unmeasured: bool,
    unsynced: bool,
    failure: Option<io::Error>,
    first: Vec<String>,
}

enum Origin {
    Nothing,
    Files(Arc<Files>),
    Table(String, Vec<Slot>),
}

pub fn list_files(folder: &Folder, kept: &Kept, report: &mut StepReport) {
    let here = std::env::current_dir().unwrap_or_default();
    let folder = folder
        .path
        .strip_prefix(here)
        .unwrap_or(&folder.path)
        .join(&kept.folder);
    for name in kept.lengths.keys().map(|it| kept_rows::kept_in(it)) {
        match name.rsplit('/').next().and_then(|it| it.split('-').next()) {
            Some("rejected") => report.rejects_files.push(folder.join(name)),
            Some("unknown") => report.unknown_files.push(folder.join(name)),
            _ => report.rejects_log = Some(folder.join(name).to_string_lossy().into_owned()),
        }
    }
}

impl Keeper {
    /// Takes back whatever an earlier run kept after its checkpoint.
    pub fn open(step: &Step, pipeline: Option<&Pipeline>, kept: Kept) -> Result<Self> {
        let folder = step.store.folder.path.join(&kept.folder);
        for entry in WalkDir::new(&folder)
            .into_iter()
            .filter(|_| folder.exists())
        {
            let entry = entry?;
            let own = kept_rows::kept_in(&entry.file_name().to_string_lossy());
            let is_ours = entry.file_type().is_file()
                && (own == LOG || own.starts_with("rejected-") || own.starts_with("unknown-"));
            let name = entry.path().strip_prefix(&folder)?.to_string_lossy();
            let is_copy = kept.lengths.contains_key(&kept_rows::list_name(&name));
            match kept.lengths.get(&*name) {
                Some(length) => File::options()
                    .write(true)
                    .open(entry.path())?
                    .set_len(*length)?,
                None if is_ours && !is_copy => fs::remove_file(entry.path())?,
                None => {}
            }
        }
        let origin = match pipeline.map(|it| &it.source) {
            Some(Source::Files(files)) => Origin::Files(Arc::clone(files)),
            Some(Source::Table(reader, _)) => {
                Origin::Table(reader.table.name.to_string(), reader.slots.clone())
            }
            None => Origin::Nothing,
        };
        Ok(Self {
            store: Arc::clone(&step.store),
            kept,
            origin,
            sensitive: pipeline.is_some_and(|it| it.sensitive)
                || step
                    .store
                    .clerk
                    .as_ref()
                    .is_some_and(|it| !it.keeps_records()),
            shapes: BTreeMap::new(),
            log: None,
            open: Default::default(),
            unmeasured: false,
            unsynced: false,
            failure: None,
            first: Vec::new(),
        })
    }

    /// All that it has kept, up to the last `sync`.
    pub fn kept(&self) -> &Kept {
        &self.kept
    }

    fn folder(&self) -> PathBuf {
        self.store.folder.path.join(&self.kept.folder)
    }

    fn trouble(&self) -> String {
        format!(
            "cannot keep the rejected records in {}",
            self.folder().display()
        )
    }

    pub fn keep(&mut self, reject: Reject) -> Result<()> {
        if self.log.is_none() {
            let path = self.store.folder.make(&self.kept.folder)?.join(LOG);
            self.log =
                Some(KeptFile::append(&path, Compression::None).with_context(|| self.trouble())?);
        }
        let (fault, unknown) = (reject.fault.clone(), reject.unknown);
        let detail = reject
            .detail
            .as_ref()
            .filter(|_| !self.sensitive)
            .map(|detail| format!(": {detail}"));
        let reason = fault.reason + &detail.unwrap_or_default();
        let mut entry = LogEntry {
            version: LogEntry::VERSION,
            line: reject.line,
            column: fault.column,
            reason,
            unknown,
            stamp: reject.stamp,
            ..LogEntry::default()
        };
        let mut unit = "line";
        match (&self.origin, &reject.cursor) {
            (Origin::Files(files), Cursor::File(span)) => {
                let files = Arc::clone(files);
                unit = files.unit(span.start.input);
                let (input, record) = (
                    span.start.input,
                    span.start.record + u64::from(reject.number),
                );
                (entry.file, entry.input, entry.record) =
                    (files.inputs[input].name().to_owned(), input, record);
                // A record that is rejected again keeps its first place and timestamp.
                if let Some(first) = files
                    .retried
                    .get(input)
                    .and_then(|entries| entries.get(&record))
                {
                    entry = LogEntry {
                        column: entry.column,
                        reason: entry.reason,
                        unknown,
                        ..first.clone()
                    };
                }
                let name = file_name(&entry, &files.inputs[input], compression(&files, input));
                entry.kept_in = (!self.sensitive).then_some(name);
                if let Some(name) = &entry.kept_in {
                    self.keep_record(&files, input, name, &reject.record)
                        .with_context(|| self.trouble())?;
                }
            }
            (Origin::Table(name, slots), _) => {
                entry.file.clone_from(name);
                entry.row = (!self.sensitive).then(|| show_row(Row(&reject.record), slots));
            }
            _ => {}
        }
        if let Some(clerk) = &self.store.clerk {
            clerk.keep(&reject, &entry.file, entry.row.as_ref())?;
        }
        (self.unmeasured, self.unsynced) = (true, true);
        if self.first.len() < SHOWN {
            let line = Some(entry.line)
                .filter(|line| *line > 0)
                .map(|line| format!(", {unit} {line}"));
            let column = entry.column.as_ref().map(|name| format!(", column {name}"));
            self.first.push(format!(
                "{}{}{}: {}",
                entry.file,
                line.unwrap_or_default(),
                column.unwrap_or_default(),
                entry.reason
            ));
        }
        let json = serde_json::to_string(&entry)? + "\n";
        self.log
            .iter_mut()
            .try_for_each(|log| log.write_all(json.as_bytes()))
            .with_context(|| self.trouble())
    }

    fn keep_record(
        &mut self,
        files: &Files,
        input: usize,
        name: &str,
        record: &[u8],
    ) -> Result<()> {
        let list = (files.format(input) == Format::Parquet).then(|| kept_rows::list_name(name));
        let name = list.as_deref().unwrap_or(name);
        if self.open.0 != input {
            self.sync()?;
            self.open = (input, HashMap::new());
            self.shapes = self.shapes.split_off(&input);
        }
        if !self.open.1.contains_key(name) {
            let shape = self.shapes.get(&input).context("the input is not open")?;
            if let Some((folders, _)) = name.rsplit_once('/') {
                self.store
                    .folder
                    .make(&format!("{}/{folders}", self.kept.folder))?;
            }
            let mut file = KeptFile::append(&self.folder().join(name), compression(files, input))?;
            if list.is_some() && file.length == 0 {
                file.write_all(&(input as u64).to_be_bytes())?;
            }
            let writer = match self.kept.lengths.contains_key(name) {
                true => RejectsWriter::resume(shape, file),
                false => RejectsWriter::new(shape, file)?,
            };
            self.open.1.insert(name.to_owned(), writer);
        }
        Ok(self
            .open
            .1
            .get_mut(name)
            .map_or(Ok(()), |writer| writer.push(record))?)
    }

    fn flush(&mut self, sync: bool) -> io::Result<()> {
        let records = self
            .open
            .1
            .iter_mut()
            .map(|(name, writer)| (name.as_str(), writer.get_mut()));
        for (name, file) in self.log.iter_mut().map(|log| (LOG, log)).chain(records) {
            file.flush()?;
            self.kept.lengths.insert(name.to_owned(), file.length);
            if sync {
                file.file.sync_all()?;
            }
        }
        if sync {
            File::open(self.folder())?.sync_all()
        } else {
            Ok(())
        }
    }

    /// Notes the files' lengths in `kept`. If that fails, the next `sync` says why.
    pub fn measure(&mut self, kept: &mut Kept) -> bool {
        if std::mem::take(&mut self.unmeasured) {
            match self.flush(false) {
                Ok(()) => kept.clone_from(&self.kept),
                Err(error) => self.failure = Some(error),
            }
        }
        self.failure.is_none()
    }

    pub fn sync(&mut self) -> Result<()> {
        let synced = if std::mem::take(&mut self.unsynced) {
            self.flush(true)
        } else {
            Ok(())
        };
        self.failure
            .take()
            .map_or(synced, Err)
            .with_context(|| self.trouble())
    }

    pub fn finish(&mut self, report: &mut StepReport) -> Result<()> {
        self.sync()?;
        let mut outcome = Ok(());
        for name in self.kept.lengths.keys() {
            let (path, kept_in) = (self.folder().join(name), kept_rows::kept_in(name));
            let ended = match &self.origin {
                Origin::Files(files) if kept_in != *name => {
                    kept_rows::copy(&path, &files.inputs, &self.folder().join(kept_in))
                }
                _ => (File::options().append(true).open(path))
                    .and_then(|mut file| file.write_all(archive_end(compression_of(name, None))))
                    .map_err(Into::into),
            };
            outcome = outcome.and(ended);
        }
        list_files(&self.store.folder, &self.kept, report);
        report.notes.append(&mut self.first);
        outcome.with_context(|| self.trouble())
    }
}

/// A step that names its compression expects it of these files too.
fn compression(files: &Files, input: usize) -> Compression {
    let named = files.settings.syntax.compression;
    named
        .filter(|_| !files.format(input).is_binary())
        .unwrap_or(Compression::None)
}

/// Ends as the input's name does, which may decide the format, and lies in folders that give the
/// same fields.
fn file_name(entry: &LogEntry, input: &Input, compression: Compression) -> String {
    let folders = input
        .folder_fields
        .iter()
        .map(|it| format!("{}/", it.folder));
    let (folders, input_name): (String, _) = (folders.collect(), input.file_name());
    let prefix = format!("rejected-{}-", entry.input + 1);
    let name = input_name
        .strip_prefix(&prefix)
        .filter(|_| entry.kept_in.is_some())
        .unwrap_or(input_name);
    let plain: String = name
        .chars()
        .map(|c| {
            if c.is_ascii_alphanumeric() || "._-".contains(c) {
                c
            } else {
                '_'
            }
        })
        .collect();
    let kind = if entry.unknown { "unknown" } else { "rejected" };
    format!(
        "{folders}{kind}-{}-{}{}",
        entry.input + 1,
        &plain[plain.len().saturating_sub(100)..],
        extension(compression)
    )
}
