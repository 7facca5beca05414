//! A step that is ready to run.

use std::sync::Arc;

use anyhow::Result;

use super::{Choices, Comparison, Files, Step, copy, load, read, script, sstable, verify};
use crate::cluster::scan::TableReader;
use crate::cluster::write::TableWriter;
use crate::cql::Statement;
use crate::row::{CqlType, Slot};
use crate::spec::{Count, FileTarget, Verb};
use crate::sstable::SstableWriter;
use crate::storage::Destination;
use crate::transform::Mapper;

pub enum Work {
    Script(Vec<Statement>),
    Pipeline(Box<Pipeline>),
}

pub struct Pipeline {
    pub source: Source,
    pub target: Target,
    /// No value of a row may be printed or kept.
    pub sensitive: bool,
    /// Each column or field that is written, and where its value comes from.
    pub mapping: Vec<(String, String)>,
    /// What the user should know, such as what cannot be kept.
    pub notes: Vec<String>,
}

#[derive(Clone)]
pub enum Source {
    Files(Arc<Files>),
    /// Without a mapper, rows pass as they are.
    Table(Arc<TableReader>, Option<Arc<Mapper>>),
}

pub enum Target {
    Table {
        writer: Arc<TableWriter>,
        /// Takes the rows in the writer's place.
        sstables: Option<Arc<SstableWriter>>,
        /// The statement deletes no rows, and sets no TTL of its own.
        leaves_rows: bool,
        default_ttl: i32,
    },
    Files(Box<FileEnd>),
    Tally(Box<Count>),
    Comparison(Arc<Comparison>),
}

#[derive(Clone)]
pub struct FileEnd {
    pub destination: Destination,
    pub settings: FileTarget,
    pub slots: Vec<Slot>,
    /// The table's definition, for the manifest.
    pub schema: Option<String>,
    /// Of the table's partition key.
    pub key_types: Vec<CqlType>,
    /// What the step has for rows.
    pub memory: usize,
}

impl Pipeline {
    pub fn sstables(&self) -> Option<&Arc<SstableWriter>> {
        match &self.target {
            Target::Table { sstables, .. } => sstables.as_ref(),
            _ => None,
        }
    }

    /// Why a run that is stopped must start this step again, if it must.
    pub fn cannot_resume(&self) -> Option<&'static str> {
        match (&self.source, &self.target) {
            (Source::Files(files), _) if files.inputs.iter().any(|input| !input.rereadable()) => {
                Some("standard input or a pipe cannot be read again")
            }
            (_, Target::Files(end)) if end.destination == Destination::Stdout => {
                Some("it writes to standard output")
            }
            (_, Target::Files(end)) if matches!(end.destination, Destination::File(_)) => {
                Some("it writes a single file")
            }
            (Source::Table(reader, _), _) if reader.unsplit.is_some() => {
                Some("its query is read in one piece")
            }
            (Source::Table(..), _)
                if self
                    .sstables()
                    .is_some_and(|it| it.is_folder() && it.has_dated_lists()) =>
            {
                Some("a list that changed meanwhile would mix with its earlier SSTable")
            }
            _ => None,
        }
    }
}

impl Step {
    /// `None` if it must be prepared at its turn.
    pub fn ready_work(&self) -> Option<&Work> {
        self.work.as_ref().filter(|_| !self.is_provisional)
    }

    /// Checks the step against the schema and the files as they are now.
    pub async fn prepare(&self, choices: &Choices) -> Result<Work> {
        let verb = &self.spec().verb;
        let mut pipeline = match verb {
            Verb::Cql(cql) => {
                return script::plan(cql, &self.connection, true)
                    .await
                    .map(Work::Script);
            }
            Verb::Load(load) => load::plan(self, load, choices).await?,
            Verb::Unload(unload) if verb.writes_sstables() => {
                sstable::plan_unload(self, unload).await?
            }
            Verb::Unload(unload) => {
                read::plan_unload(unload, &self.connection, &self.loaded.base).await?
            }
            Verb::Copy(copy) => copy::plan(copy, self.source()?, &self.connection).await?,
            Verb::Count(count) => read::plan_count(count, &self.connection).await?,
            Verb::Verify(verify) => Box::pin(verify::plan(self, verify, choices)).await?,
        };
        sstable::attach(self, &mut pipeline).await?;
        Ok(Work::Pipeline(Box::new(pipeline)))
    }
}
