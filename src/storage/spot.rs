//! A file or a folder, on disk or in a store.

use std::collections::HashMap;
use std::fmt;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::bucket::{Address, Bucket};
use super::location::{Location, resolve, shown, stand_in};
use crate::spec::StoreAccess;

#[derive(Clone)]
pub struct Spot {
    /// For messages: as the spec would spell it.
    pub(super) name: PathBuf,
    pub(super) path: PathBuf,
    pub(super) bucket: Option<Arc<Bucket>>,
}

/// The lock on a folder, where there is such a thing.
pub struct Claim(Option<File>);

impl Claim {
    /// Makes the folder's names last. Not every file system can.
    pub fn sync(&self) {
        self.0.as_ref().map(File::sync_all);
    }
}

fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

impl Spot {
    /// A place to write to. Nothing is looked at yet.
    pub fn of(url: &str, access: &StoreAccess, base: &Path) -> Result<Self> {
        match Location::parse(url)? {
            Location::Path(path) => Ok(Self::on_disk(resolve(&path, base)?)),
            Location::Store(address) => {
                let bucket = Bucket::new(&address, access, base);
                Ok(Self::in_store(&address, bucket))
            }
            _ => bail!("expected a path, or an `s3:`, `gs:`, `az:` or `hdfs:` URL"),
        }
    }

    pub fn on_disk(path: PathBuf) -> Self {
        Self {
            name: path.clone(),
            path,
            bucket: None,
        }
    }

    pub(super) fn in_store(address: &Address, bucket: Arc<Bucket>) -> Self {
        Self {
            name: format!("{}/{}", address.root, address.key).into(),
            path: Path::new("/").join(&address.key),
            bucket: Some(bucket),
        }
    }

    pub fn join(&self, inside: impl AsRef<Path>) -> Self {
        Self {
            name: self.name.join(&inside),
            path: self.path.join(&inside),
            bucket: self.bucket.clone(),
        }
    }

    pub fn is_local(&self) -> bool {
        self.bucket.is_none()
    }

    /// What [`super::place_of`] gives for its URL.
    pub fn place(&self) -> PathBuf {
        match &self.bucket {
            Some(bucket) => stand_in(&bucket.root, &self.path),
            None => self.path.clone(),
        }
    }

    pub fn file_name(&self) -> String {
        let name = self.path.file_name().unwrap_or_default();
        name.to_string_lossy().into_owned()
    }

    /// Those in a folder, of which a missing one has none.
    pub fn names(&self) -> io::Result<Vec<String>> {
        if let Some(bucket) = &self.bucket {
            return bucket.names(&self.path);
        }
        (if_found(self.path.read_dir())?.into_iter().flatten())
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    /// Of the files in a folder, by name.
    pub(super) fn sizes(&self) -> io::Result<HashMap<String, u64>> {
        if let Some(bucket) = &self.bucket {
            return bucket.sizes(&self.path);
        }
        let size = |name: String| Some((self.join(&name).size().transpose()?).map(|it| (name, it)));
        self.names()?.into_iter().filter_map(size).collect()
    }

    /// `None` if there is no such file.
    pub fn size(&self) -> io::Result<Option<u64>> {
        Ok(match &self.bucket {
            Some(bucket) => bucket.object(&self.path)?.map(|it| it.size()),
            None => if_found(self.path.metadata())?.map(|it| it.len()),
        })
    }

    /// Whether there is certainly no such file or folder.
    pub fn is_gone(&self) -> bool {
        matches!(self.size(), Ok(None)) && self.names().is_ok_and(|it| it.is_empty())
    }

    /// The first `limit` bytes. `None` if there is no such file.
    pub fn read(&self, limit: u64) -> io::Result<Option<Vec<u8>>> {
        let file: Option<Box<dyn Read>> = match &self.bucket {
            Some(bucket) => (bucket.object(&self.path)?)
                .map(|it| Box::new(it.stream(0..it.size(), 8 << 20)) as _),
            None => if_found(File::open(&self.path))?.map(|it| Box::new(it) as _),
        };
        let mut bytes = Vec::new();
        let read = file.map(|it| it.take(limit).read_to_end(&mut bytes));
        Ok(read.transpose()?.map(|_| bytes))
    }

    /// Once this returns, the content lasts.
    pub(super) fn put(&self, content: &[u8]) -> io::Result<()> {
        if let Some(bucket) = &self.bucket {
            let mut upload = bucket.upload(&self.path)?;
            upload.write_all(content)?;
            return upload.finish();
        }
        let mut file = File::create(&self.path)?;
        file.write_all(content)?;
        match content {
            [] => Ok(()),
            _ => file.sync_all(),
        }
    }

    /// Removes files from this folder.
    pub fn remove(&self, names: impl IntoIterator<Item: AsRef<Path>>) -> io::Result<()> {
        let paths: Vec<_> = names.into_iter().map(|it| self.path.join(it)).collect();
        match &self.bucket {
            Some(bucket) => bucket.remove(&paths),
            None => paths.iter().try_for_each(fs::remove_file),
        }
    }

    /// Renames files in this folder.
    pub(super) fn rename(
        &self,
        pairs: impl IntoIterator<Item = (String, String)>,
    ) -> io::Result<()> {
        let whole = |(from, to)| (self.path.join(from), self.path.join(to));
        let pairs: Vec<_> = pairs.into_iter().map(whole).collect();
        match &self.bucket {
            Some(bucket) => bucket.rename(&pairs),
            None => pairs.iter().try_for_each(|(from, to)| fs::rename(from, to)),
        }
    }

    /// Makes the folder. If it is to be `exclusive`, other runs are kept out of it.
    pub fn claim(&self, exclusive: bool) -> Result<Claim> {
        if !self.is_local() {
            return Ok(Claim(None));
        }
        let handle = fs::create_dir_all(&self.path).and_then(|()| File::open(&self.path));
        let handle = handle.with_context(|| self.cannot_write_into())?;
        // Any other error means a file system without locks.
        if exclusive && let Err(TryLockError::WouldBlock) = handle.try_lock() {
            bail!("another run is writing into {self}");
        }
        Ok(Claim(Some(handle)))
    }

    /// A file without a name, on the same disk as this folder if that is on one.
    pub(super) fn scratch(&self) -> io::Result<File> {
        match self.bucket {
            Some(_) => tempfile::tempfile(),
            None => tempfile::tempfile_in(&self.path),
        }
    }
}

impl PartialEq for Spot {
    fn eq(&self, other: &Self) -> bool {
        self.place() == other.place()
    }
}

impl fmt::Display for Spot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match shown(&self.name).as_str() {
            "" => f.write_str("."),
            name => f.write_str(name),
        }
    }
}

impl fmt::Debug for Spot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
