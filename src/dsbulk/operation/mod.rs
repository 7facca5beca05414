//! An operation's folder: its log, its bad files and its checkpoint.

mod bad_files;
mod checkpoint;
mod counts;
mod name;
mod replay;
mod resource;
mod scan;

pub use resource::Resource;

use std::fs::{DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result, bail, ensure};

use super::{Settings, Verb, reword};
use crate::plan::{Plan, Source, Work};
use crate::report::{Report, Status};
use crate::row::{Reject, lock};
use crate::spec::Loaded;
use crate::state::{Clerk, Record};
use crate::storage::local_path;
use bad_files::BadFiles;
use checkpoint::Checkpoint;
use replay::{Replay, Strategy};

pub struct Operation {
    pub folder: PathBuf,
    verb: Verb,
    modes: Vec<&'static str>,
    keeps_sources: bool,
    checkpoints: Option<Mutex<checkpoint::Writer>>,
    /// What `--log.checkpoint.file` holds.
    earlier: Option<Checkpoint>,
    strategy: Strategy,
    /// A load's, once it is planned.
    replay: OnceLock<Arc<Replay>>,
    bad_files: Mutex<BadFiles>,
}

impl Operation {
    /// Makes the folder, and has `loaded` keep its state there.
    pub fn begin(verb: Verb, settings: &Settings, loaded: &mut Loaded) -> Result<Arc<Self>> {
        let path = |name: &str| {
            local_path(&settings.text(name), Path::new("."))
                .ok_or_else(|| settings.expected(name, "a path"))
        };
        let strategies = ["resume", "retry", "retryAll"];
        let strategy = match settings.choice("log.checkpoint.replayStrategy", &strategies)? {
            "resume" => Strategy::Resume,
            "retry" => Strategy::Retry,
            _ => Strategy::RetryAll,
        };
        let mut earlier = match settings.filled("log.checkpoint.file")? {
            Some(_) => Some(Checkpoint::read(&path("log.checkpoint.file")?)?),
            None => None,
        };
        if let Some(earlier) = earlier.as_mut() {
            let kind = earlier.record.as_ref().map_or(verb.name(), |it| &it.kind);
            ensure!(
                kind == verb.name(),
                "the checkpoint is of the command `{kind}`"
            );
            if verb != Verb::Load {
                scan::prepare(earlier, &loaded.spec.steps[0].verb)?;
            }
        }
        let keeps_sources = settings.flag("log.sources")?;
        let checkpoints = settings.flag("log.checkpoint.enabled")?;
        let logs = path("log.directory")?;
        let folder = logs.join(name::execution_id(verb, settings)?);
        let make = || {
            std::fs::create_dir_all(&logs)?;
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&folder)?;
            let is_empty = folder.read_dir()?.next().is_none();
            if is_empty {
                std::fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
            }
            std::io::Result::Ok(is_empty)
        };
        let shown = folder.display();
        let is_empty = make().with_context(|| format!("cannot make {shown}; set -logDir"))?;
        ensure!(
            is_empty,
            "{shown} is not empty; choose another --engine.executionId"
        );
        loaded.spec.state.dir = Some(folder.clone());
        Ok(Arc::new(Self {
            verb,
            modes: super::translate::modes(settings)?,
            keeps_sources,
            checkpoints: checkpoints.then(|| Mutex::new(checkpoint::Writer::new(&folder))),
            earlier,
            strategy,
            replay: OnceLock::new(),
            bad_files: Mutex::new(BadFiles::new(&folder, keeps_sources)),
            folder,
        }))
    }

    /// Whether failed records are loaded again at their first timestamps.
    pub fn restamps(&self) -> bool {
        let mut resources = self.earlier.iter().flat_map(|it| &it.resources);
        self.strategy != Strategy::Resume && resources.any(|it| !it.stamps.is_empty())
    }

    /// Leaves in the plan only what the checkpoint has not done. It reads files, so it blocks.
    pub fn fit(&self, plan: &mut Plan) -> Result<()> {
        let step = &mut plan.steps[0];
        if let Some(earlier) = &self.earlier {
            earlier.check_target(&step.site)?;
            ensure!(
                step.keeps_history(),
                "what passes through a pipe cannot be resumed"
            );
        }
        if self.verb != Verb::Load {
            return scan::check(step, &self.modes);
        }
        let Some(Work::Pipeline(pipeline)) = &mut step.work else {
            bail!("the load has no plan");
        };
        if let Source::Files(files) = &mut pipeline.source {
            let files = Arc::get_mut(files).context("the load has begun")?;
            let replay = Arc::new(Replay::new(files, self.earlier.as_ref(), self.strategy)?);
            files.sieve = Some(Arc::clone(self.replay.get_or_init(|| replay)) as _);
        }
        Ok(())
    }

    /// Puts the report in DSBulk's terms, and returns what a count prints.
    pub fn end(&self, plan: &Plan, report: &mut Report) -> Result<String> {
        let step = &mut report.steps[0];
        let files = lock(&self.bad_files).finish()?;
        if !files.is_empty() {
            tracing::warn!("{} has {}", self.folder.display(), files.join(", "));
        }
        step.rejects_log = None;
        let failed = self.replay.get().map_or(0, |it| it.failures_passed_over());
        if failed > 0 && report.status == Status::Done {
            step.error = Some(format!(
                "of the records before the checkpoint, {failed} had failed"
            ));
            (step.status, report.status, report.exit_code) = (Status::Failed, Status::Failed, 1);
        }
        for text in step.error.iter_mut().chain(&mut step.notes) {
            *text = reword(text);
        }
        let checkpoint = self.folder.join(checkpoint::NAME);
        if report.status != Status::Done && checkpoint.exists() {
            tracing::warn!(
                "to go on from here, add --log.checkpoint.file {}",
                checkpoint.display()
            );
        }
        Ok(
            match self.verb == Verb::Count && report.status == Status::Done {
                true => counts::print(step, &self.modes, &plan.steps[0].connection),
                false => String::new(),
            },
        )
    }
}

impl Clerk for Operation {
    fn earlier(&self) -> Option<Record> {
        let record = self.earlier.as_ref()?.record.clone();
        // A load goes by the positions of its records, as DSBulk's checkpoints do.
        record.filter(|_| self.verb != Verb::Load)
    }

    fn save(&self, record: &Record) -> Result<()> {
        let Some(writer) = &self.checkpoints else {
            return Ok(());
        };
        let resources = match self.replay.get() {
            Some(replay) => replay.resources(record),
            None => scan::resources(record),
        };
        // No checkpoint may speak of a failure whose record could still be lost.
        lock(&self.bad_files).sync()?;
        lock(writer).write(resources, record)
    }

    fn keep(&self, reject: &Reject, table: &str, row: Option<&serde_json::Value>) -> Result<()> {
        let mut bad_files = lock(&self.bad_files);
        match self.replay.get() {
            Some(replay) => {
                let (url, position) = replay.rejected(reject);
                bad_files.record(reject, url, position)
            }
            None => bad_files.row(reject, table, row),
        }
    }

    fn keeps_records(&self) -> bool {
        self.keeps_sources
    }
}
