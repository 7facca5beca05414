//! The folders of a bucket, listed level by level so that none is listed without need.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use object_store::ObjectMeta;
use object_store::path::Path as Key;

use super::{Bucket, Client, head, key};
use crate::row::lock;

/// What a search for inputs has found. Outputs change, so nothing is remembered of them.
#[derive(Default)]
pub struct Seen {
    objects: HashMap<Key, Option<ObjectMeta>>,
    /// The folders whose objects are all among `objects`, with the names in each.
    folders: HashMap<Key, Vec<String>>,
}

impl Seen {
    /// `None` if it is not known whether there is one.
    pub fn object(&self, key: &Key) -> Option<Option<ObjectMeta>> {
        let is_listed = key
            .parent()
            .is_some_and(|it| self.folders.contains_key(&it));
        (self.objects.get(key).cloned()).or(is_listed.then_some(None))
    }
}

/// A name, and the object that has it; none for a folder.
type Entry = (String, Option<ObjectMeta>);

async fn list(client: Client, folder: Key) -> object_store::Result<Vec<Entry>> {
    let listed = client.list_with_delimiter(Some(&folder)).await?;
    let inside = |key: &Key| {
        let name = key.filename().filter(|_| *key != folder);
        name.map(str::to_owned)
    };
    let folders: HashSet<String> = listed.common_prefixes.iter().filter_map(inside).collect();
    let objects = (listed.objects.into_iter()).filter_map(|it| Some((inside(&it.location)?, it)));
    // Consoles and Hadoop mark a folder with an empty object.
    let is_mark = |name: &String| folders.contains(name) || name.ends_with("_$folder$");
    let objects = objects.filter(|(name, it)| it.size > 0 || !is_mark(name));
    let mut entries: Vec<Entry> = objects.map(|(name, it)| (name, Some(it))).collect();
    entries.extend(folders.into_iter().map(|name| (name, None)));
    Ok(entries)
}

impl Bucket {
    pub fn names(&self, folder: &Path) -> io::Result<Vec<String>> {
        if let Some(names) = lock(&self.seen).folders.get(&key(folder)?) {
            return Ok(names.clone());
        }
        let entries = self.each(vec![key(folder)?], list)?;
        Ok(entries.into_iter().flatten().map(|it| it.0).collect())
    }

    pub fn sizes(&self, folder: &Path) -> io::Result<HashMap<String, u64>> {
        let entries = self.each(vec![key(folder)?], list)?.into_iter().flatten();
        Ok(entries.filter_map(|it| Some((it.0, it.1?.size))).collect())
    }

    /// Everything below `folder`, in name order and each with whether it is a folder.
    pub fn walk(
        &self,
        folder: &Path,
        enters: impl Fn(&Path) -> bool,
    ) -> io::Result<Vec<(PathBuf, bool)>> {
        let (mut found, mut level) = (Vec::new(), vec![PathBuf::new()]);
        while !level.is_empty() {
            let keys = level.iter().map(|it| key(&folder.join(it)));
            let keys: Vec<Key> = keys.collect::<io::Result<_>>()?;
            let listed = self.each(keys.clone(), list)?;
            let mut seen = lock(&self.seen);
            let names = |entries: &Vec<Entry>| entries.iter().map(|it| it.0.clone()).collect();
            seen.folders
                .extend(keys.into_iter().zip(listed.iter().map(names)));
            for (inside, entries) in std::mem::take(&mut level).iter().zip(listed) {
                for (name, object) in entries {
                    let path = inside.join(name);
                    found.push((path.clone(), object.is_none()));
                    match object {
                        Some(it) => drop(seen.objects.insert(it.location.clone(), Some(it))),
                        None => level.extend(enters(&path).then_some(path)),
                    }
                }
            }
        }
        found.sort();
        Ok(found)
    }

    /// Asks for many objects at once, ahead of `object`.
    pub fn look_up(&self, paths: &[PathBuf]) -> io::Result<()> {
        let keys = paths.iter().map(|it| key(it)).collect::<io::Result<_>>()?;
        let look = |client, key| async move { head(&client, &key).await.map(|it| (key, it)) };
        let found = self.each(keys, look)?;
        lock(&self.seen).objects.extend(found);
        Ok(())
    }
}
