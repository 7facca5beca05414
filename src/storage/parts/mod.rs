//! A folder of numbered parts, which can be carried on from any `Progress` that it has given.
//!
//! A part has a hidden name until a saved `Progress` lists it as closed. A hidden mark stands for
//! the manifest until the end. An earlier, complete unload stays as it is until then too.

mod open;

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::manifest::Manifest;
use super::{Claim, Destination, MANIFEST, Naming, Part, Spot, names};
use open::OpenPart;

const TAKEN_OVER: &str = "files of this unload have been removed; is another writing there?";

const PARTS_OF_A_SHARE: usize = 1_000_000;

/// What is safely on disk.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Progress {
    /// Tells this unload's hidden files from those of others.
    unload: String,
    closed: Vec<Part>,
    open: Option<Part>,
    /// For the parts that may not have their names yet, the attempt that wrote each.
    #[serde(default)]
    attempts: BTreeMap<String, String>,
}

impl Progress {
    /// For a shard that adds parts of its own to the same unload.
    pub fn without_parts(&self) -> Self {
        Self {
            unload: self.unload.clone(),
            closed: Vec::new(),
            open: None,
            attempts: BTreeMap::new(),
        }
    }

    /// Takes in the parts of a shard that has finished.
    pub fn join(&mut self, other: Self) {
        self.closed.extend(other.closed);
        self.attempts.extend(other.attempts);
    }
}

pub struct PartFolder {
    spot: Spot,
    claim: Claim,
    /// Whether the manifest of a complete unload is there.
    vouched: bool,
    naming: Naming,
    resumable: bool,
    unload: String,
    /// Set where other shards write here too. Then nothing is removed, and no manifest written.
    share: Option<usize>,
    /// Random, so that a run which was given up for dead writes to no file of this one.
    attempt: String,
    attempts: BTreeMap<String, String>,
    closed: Vec<Part>,
    /// How many of them have their names.
    named: usize,
    open: Option<OpenPart>,
}

impl PartFolder {
    /// Unless it is `resumable`, dropping it unfinished removes what it wrote.
    pub fn create(spot: &Spot, naming: Naming, overwrite: bool, resumable: bool) -> Result<Self> {
        let unload = uuid::Uuid::new_v4().simple().to_string()[..12].to_owned();
        let folder = Self::lock(spot, naming, resumable, unload, None)?;
        Destination::Folder(spot.clone()).check_free(overwrite)?;
        folder.start().with_context(|| folder.cannot_write())?;
        Ok(folder)
    }

    pub fn resume(
        spot: &Spot,
        naming: Naming,
        progress: Progress,
        share: Option<usize>,
    ) -> Result<Self> {
        let mut folder = Self::lock(spot, naming, true, progress.unload, share)?;
        (folder.closed, folder.attempts) = (progress.closed, progress.attempts);
        let intact = folder.reopen(progress.open);
        ensure!(
            intact.with_context(|| folder.cannot_write())?,
            "the folder {spot} no longer holds what this step had written; start the step again \
             with `--rerun`"
        );
        folder.start().with_context(|| folder.cannot_write())?;
        folder.name_saved_parts()?;
        Ok(folder)
    }

    fn lock(
        spot: &Spot,
        naming: Naming,
        resumable: bool,
        unload: String,
        share: Option<usize>,
    ) -> Result<Self> {
        let (claim, manifest) = (spot.claim(share.is_none())?, spot.join(MANIFEST).size());
        Ok(Self {
            spot: spot.clone(),
            claim,
            vouched: (manifest.with_context(|| spot.cannot_write_into())?).is_some(),
            naming,
            resumable,
            unload,
            share,
            attempt: format!("{:08x}-", fastrand::u32(..)),
            attempts: BTreeMap::new(),
            closed: Vec::new(),
            named: 0,
            open: None,
        })
    }

    /// Answers whether the saved parts are all there.
    fn reopen(&mut self, open: Option<Part>) -> Result<bool> {
        let finished = || {
            Manifest::read(&self.spot).is_ok_and(|it| it.is_some_and(|it| it.files == self.closed))
        };
        let was_left = !self.naming.has_manifest && open.is_none();
        let sizes = self.spot.sizes()?;
        let is_there = |part: &Part| {
            sizes
                .get(&self.staged(&part.name))
                .or(sizes.get(&part.name))
                == Some(&part.bytes)
        };
        if !(sizes.contains_key(&self.mark()) || was_left || finished())
            || !self.closed.iter().all(is_there)
        {
            return Ok(false);
        }
        let Some(part) = open else { return Ok(true) };
        self.open = OpenPart::reopen(&self.spot.join(self.staged(&part.name)), part)?;
        Ok(self.open.is_some())
    }

    fn start(&self) -> io::Result<()> {
        if self.share.is_some() {
            return Ok(());
        }
        self.spot.join(self.mark()).put(&[])?;
        self.remove_stale()
    }

    /// Removes what dead attempts left, and parts that no manifest vouches for.
    fn remove_stale(&self) -> io::Result<()> {
        let mut own = HashSet::from([self.mark()]);
        for Part { name, .. } in self.closed.iter().chain(self.open_part()) {
            own.extend([self.staged(name), name.clone()]);
        }
        let mut stale = self.spot.names()?;
        stale.retain(|name| !own.contains(name));
        let is_part =
            |name: &&String| names::is_staged(name) || (self.naming.covers(name) && !self.vouched);
        self.spot.remove(stale.iter().filter(is_part))?;
        // Marks go last, since they tell whose the parts are.
        self.spot
            .remove(stale.iter().filter(|name| names::is_mark(name)))
    }

    /// Whether a part can be saved while it is open.
    pub fn can_append(&self) -> bool {
        self.spot.is_local() && self.share.is_none()
    }

    /// The part that is being written, if any.
    pub fn open_part(&self) -> Option<&Part> {
        self.open.as_ref().map(|open| &open.part)
    }

    /// Whether it must get a part even if there are no rows.
    pub fn lacks_parts(&self) -> bool {
        self.closed.is_empty() && self.share.is_none()
    }

    pub fn closed_parts(&self) -> usize {
        self.closed.len()
    }

    /// Adds to the open part, or to a new one, `bytes` that hold `rows` in `uncompressed_bytes`.
    pub fn write(&mut self, bytes: &[u8], rows: u64, uncompressed_bytes: u64) -> Result<()> {
        let open = match self.open.take() {
            Some(open) => open,
            None => {
                let first = self.share.map_or(0, |it| (it + 1) * PARTS_OF_A_SHARE);
                let name = self.naming.part(first + self.closed.len() + 1);
                ensure!(
                    self.share.is_none() || self.closed.len() < PARTS_OF_A_SHARE,
                    "a shard can write a million files at most"
                );
                self.attempts.insert(name.clone(), self.attempt.clone());
                OpenPart::create(&self.spot.join(self.staged(&name)), name)
                    .with_context(|| self.cannot_write())?
            }
        };
        let open = self.open.insert(open);
        open.part.rows += rows;
        open.part.uncompressed_bytes += uncompressed_bytes;
        open.write(bytes).with_context(|| self.cannot_write())
    }

    pub fn close_part(&mut self) -> Result<()> {
        let part = self.open.take().map(OpenPart::close).transpose();
        self.closed
            .extend(part.with_context(|| self.cannot_write())?);
        Ok(())
    }

    pub fn sync(&mut self) -> Result<Progress> {
        let open = self.open.as_mut().map(OpenPart::sync).transpose();
        self.claim.sync();
        Ok(Progress {
            unload: self.unload.clone(),
            closed: self.closed.clone(),
            attempts: self.attempts.clone(),
            open: open.with_context(|| self.cannot_write())?,
        })
    }

    /// To be called once the latest `Progress` is saved.
    pub fn name_saved_parts(&mut self) -> Result<()> {
        if self.vouched {
            return Ok(());
        }
        self.name_parts().with_context(|| self.cannot_write())
    }

    fn name_parts(&mut self) -> io::Result<()> {
        if self.named == self.closed.len() {
            return Ok(());
        }
        let there: HashSet<String> = self.spot.names()?.into_iter().collect();
        let unnamed = self.closed[self.named..].iter();
        let pairs = unnamed.map(|part| (self.staged(&part.name), part.name.clone()));
        // A run that was killed may have come this far.
        let (due, done): (Vec<_>, Vec<_>) = pairs.partition(|it| there.contains(&it.0));
        if !there.contains(&self.mark()) || done.iter().any(|it| !there.contains(&it.1)) {
            return Err(io::Error::other(TAKEN_OVER));
        }
        self.spot.rename(due)?;
        // They are forgotten with the next save, by when their names must last.
        self.claim.sync();
        for part in &self.closed[self.named..] {
            self.attempts.remove(&part.name);
        }
        self.named = self.closed.len();
        Ok(())
    }

    /// Every part must be closed and, if the folder is resumable, saved.
    pub fn finish(mut self, schema: Option<String>) -> Result<()> {
        if self.share.is_some() {
            return Ok(());
        }
        self.publish(schema).with_context(|| self.cannot_write())
    }

    fn publish(&mut self, schema: Option<String>) -> io::Result<()> {
        let manifest = Manifest::new(self.closed.clone(), schema);
        let mark = self.spot.join(self.mark());
        // A store has no locks, but each unload removes the marks of others.
        mark.size()?.ok_or_else(|| io::Error::other(TAKEN_OVER))?;
        mark.put((serde_json::to_string_pretty(&manifest)? + "\n").as_bytes())?;
        if std::mem::take(&mut self.vouched) {
            self.spot.remove([MANIFEST])?;
            self.claim.sync();
            self.remove_stale()?;
        }
        self.name_parts()?;
        self.claim.sync();
        match self.naming.has_manifest {
            true => self.spot.rename([(self.mark(), MANIFEST.to_owned())])?,
            false => self.spot.remove([self.mark()])?,
        }
        self.claim.sync();
        Ok(())
    }

    /// Whether the parts so far can stand alone: no manifest is to vouch for the whole.
    pub fn can_be_left(&self) -> bool {
        self.resumable && !self.naming.has_manifest && !self.vouched && self.share.is_none()
    }

    /// Ends a folder that `can_be_left`, once every part is closed and saved.
    pub fn leave(&mut self) -> Result<()> {
        self.publish(None).with_context(|| self.cannot_write())
    }

    pub fn scratch(&self) -> Result<File> {
        self.spot.scratch().with_context(|| self.cannot_write())
    }

    pub fn cannot_write(&self) -> String {
        self.spot.cannot_write_into()
    }

    fn mark(&self) -> String {
        names::mark(&self.unload, self.resumable)
    }

    fn staged(&self, part: &str) -> String {
        let attempt = self.attempts.get(part).map_or("", String::as_str);
        names::staged(&self.unload, &format!("{attempt}{part}"))
    }
}

impl Drop for PartFolder {
    fn drop(&mut self) {
        if !self.resumable && matches!(self.spot.join(self.mark()).size(), Ok(Some(_))) {
            (self.closed, self.open) = (Vec::new(), None);
            (self
                .remove_stale()
                .and_then(|()| self.spot.remove([self.mark()])))
            .ok();
        }
    }
}
