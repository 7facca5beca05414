//! SSTables in `keyspace/table/` folders as `nodetool import` and sstableloader want them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::net::SocketAddr;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::Placement;
use super::file::Sstable;
use crate::row::{TokenRange, lock};
use crate::spec::TableName;
use crate::storage::{Claim, MANIFEST, MEND, Output, Spot};

const DATA: &str = "Data.db";
/// Says how many SSTables the step has written to a place, and for which tokens.
const PROGRESS: &str = ".rsbulk-progress";
const VERSION: u32 = 1;

/// What to do with the SSTables that are in the folder already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Found {
    Refuse,
    Remove,
    /// They are this step's own, and it goes on after them.
    Keep,
}

pub struct Folder {
    /// By the node that they are for, if any.
    places: BTreeMap<Option<SocketAddr>, (Spot, Vec<TokenRange>)>,
    found: Found,
    table: TableName,
    /// Each place's last number, and its lock.
    open: Mutex<BTreeMap<Option<SocketAddr>, (u64, Claim)>>,
}

/// The number and the component in a name such as `nb-1-big-Data.db`.
fn parse(name: &str) -> Option<(u64, &str)> {
    let (number, component) = name.strip_prefix("nb-")?.split_once("-big-")?;
    Some((number.parse().ok()?, component))
}

impl Folder {
    pub fn new(root: &Spot, table: &TableName, nodes: Option<&Placement>, found: Found) -> Self {
        let all: Vec<_> = nodes.iter().flat_map(|it| it.nodes()).collect();
        let inside = |name: String| root.join(name).join(&table.keyspace).join(&table.table);
        let place = |&(node, ranges): &(SocketAddr, &[TokenRange])| {
            let name = match all.iter().any(|it| it.0 != node && it.0.ip() == node.ip()) {
                true => format!("{}_{}", node.ip(), node.port()),
                false => node.ip().to_string(),
            };
            (Some(node), (inside(name), ranges.to_vec()))
        };
        Self {
            places: match nodes {
                Some(_) => all.iter().map(place).collect(),
                None => [(None, (inside(String::new()), Vec::new()))].into(),
            },
            found,
            table: table.clone(),
            open: Mutex::default(),
        }
    }

    pub fn places(&self) -> impl Iterator<Item = &Spot> {
        self.places.values().map(|it| &it.0)
    }

    /// Fails if writing here would be refused. It changes nothing.
    pub fn check_free(&self) -> Result<()> {
        let mend = match self.found {
            Found::Keep => return Ok(()),
            Found::Refuse => MEND,
            Found::Remove => "choose another name, since it holds more than SSTables",
        };
        let is_removable =
            |name: &str| self.found == Found::Remove && (name == MANIFEST || parse(name).is_some());
        self.places()
            .try_for_each(|it| it.check_empty(&it.names_before_writing()?, is_removable, mend))
    }

    /// Locks the places, and clears out what is not to stay. `has_written` is about earlier runs.
    pub(super) fn open(&self, has_written: bool) -> Result<()> {
        self.check_free()?;
        let mut open = lock(&self.open);
        for (node, (place, ranges)) in &self.places {
            let context = || place.cannot_write_into();
            let guard = place.claim(true)?;
            Output::sweep(place);
            let names = place.names_before_writing()?;
            let whole: BTreeSet<_> = (names.iter().filter_map(|it| parse(it)))
                .filter(|it| it.1 == DATA && self.found == Found::Keep)
                .map(|it| it.0)
                .collect();
            let last = whole.last().copied().unwrap_or(0);
            let saved = place.join(PROGRESS).read(u64::MAX).with_context(context)?;
            let is_saved = |count| saved.as_deref() == Some(progress(count, ranges).as_bytes());
            // A kill may come between an SSTable and its count.
            let is_whole =
                last == whole.len() as u64 && (is_saved(last) || last > 0 && is_saved(last - 1));
            ensure!(
                is_whole || !has_written,
                "{place} has lost SSTables, or the ring has changed, since the step began; add \
                 --rerun to start again"
            );
            let is_stale = |name: &&String| {
                *name == MANIFEST || parse(name).is_some_and(|it| !whole.contains(&it.0))
            };
            place
                .remove(names.iter().filter(is_stale))
                .with_context(context)?;
            save(&place.join(PROGRESS), progress(last, ranges).as_bytes())?;
            open.insert(*node, (last, guard));
        }
        Ok(())
    }

    /// The data comes last, so a file that has it is whole.
    pub(super) fn write(&self, node: Option<SocketAddr>, file: &Sstable) -> Result<()> {
        let (place, ranges) = &self.places[&node];
        // Held throughout, so that the numbers of whole files have no gaps.
        let mut open = lock(&self.open);
        let (last, _) = open.get_mut(&node).context("the folder is not open")?;
        let names = file.components.iter().map(|it| it.0).chain(["TOC.txt"]);
        let contents = (
            "TOC.txt",
            names
                .flat_map(|it| [it, "\n"])
                .collect::<String>()
                .into_bytes(),
        );
        for (name, bytes) in [&contents].into_iter().chain(file.components.iter().rev()) {
            save(&place.join(format!("nb-{}-big-{name}", *last + 1)), bytes)?;
        }
        *last += 1;
        save(&place.join(PROGRESS), progress(*last, ranges).as_bytes())
    }

    /// Marks the places as complete.
    pub(super) fn finish(&self) -> Result<()> {
        for (node, (count, _)) in std::mem::take(&mut *lock(&self.open)) {
            let place = &self.places[&node].0;
            let manifest = json!({
                "rsbulk_sstables": VERSION,
                "table": self.table.to_string(),
                "sstables": count,
            });
            save(&place.join(MANIFEST), format!("{manifest:#}\n").as_bytes())?;
        }
        Ok(())
    }
}

fn progress(sstables: u64, ranges: &[TokenRange]) -> String {
    json!({ "version": VERSION, "sstables": sstables, "tokens": ranges }).to_string()
}

fn save(file: &Spot, bytes: &[u8]) -> Result<()> {
    let mut output = Output::in_swept_folder(file, file.file_name() == PROGRESS)?;
    output.write_all(bytes)?;
    output.commit()
}
