//! One stream of bytes to read.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, ensure};
use reqwest::header::HeaderMap;
use sha2::{Digest, Sha256};
use url::Url;

use super::bucket::Object;
use super::decompress::{Reader, decompress};
use super::http::Download;
use super::manifest::ALTERED;
use super::pinned::{Pin, Stamp};
use super::{FolderField, Ranged, Spot, compression_of, strip_compression};
use crate::row::lock;
use crate::spec::Compression;

/// What is fetched of an object ahead of its reader.
const READ_AHEAD: usize = 12 << 20;

#[derive(Clone)]
pub struct Input {
    name: String,
    origin: Origin,
    /// As the spec sets it.
    pub(super) compression: Option<Compression>,
    /// As a manifest gives it.
    pub(super) checksum: Option<String>,
    pub folder_fields: Vec<FolderField>,
    /// The content, where it had to be copied to be read in any order.
    copy: Arc<Mutex<Option<Ranged>>>,
}

#[derive(Clone)]
enum Origin {
    Stdin,
    /// A pipe or device has no size.
    File {
        path: PathBuf,
        size: Option<u64>,
        pin: Arc<OnceLock<Pin>>,
    },
    Http {
        url: Url,
        headers: Arc<HeaderMap>,
        size: Arc<OnceLock<u64>>,
        etag: Arc<OnceLock<Option<String>>>,
    },
    Object {
        object: Object,
        checksum: Arc<OnceLock<String>>,
    },
}

impl Input {
    fn new(name: String, origin: Origin) -> Self {
        Self {
            name,
            origin,
            compression: None,
            checksum: None,
            folder_fields: Vec::new(),
            copy: Arc::default(),
        }
    }

    pub(super) fn stdin() -> Self {
        Self::new("standard input".into(), Origin::Stdin)
    }

    pub(super) fn file(spot: &Spot) -> anyhow::Result<Self> {
        let (name, path) = (spot.to_string(), spot.path.clone());
        let unreadable = || format!("cannot read {name}");
        if let Some(bucket) = &spot.bucket {
            let object = bucket.object(&path).with_context(unreadable)?;
            let object = object.with_context(|| format!("{name} does not exist"))?;
            let checksum = Arc::default();
            return Ok(Self::new(name, Origin::Object { object, checksum }));
        }
        let metadata = path.metadata().with_context(unreadable)?;
        let size = metadata.is_file().then_some(metadata.len());
        // Opening a pipe would wait for its writer.
        if size.is_some() {
            File::open(&path).with_context(unreadable)?;
        }
        let pin = Arc::default();
        Ok(Self::new(name, Origin::File { path, size, pin }))
    }

    pub(super) fn http(url: Url, headers: Arc<HeaderMap>) -> Self {
        let name = url.origin().ascii_serialization() + url.path();
        Self::new(
            name,
            Origin::Http {
                url,
                headers,
                size: Arc::default(),
                etag: Arc::default(),
            },
        )
    }

    /// For messages: as relative as the spec wrote it, and without a URL's user or query.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The last part of the name, without the suffix of its compression.
    pub fn file_name(&self) -> &str {
        strip_compression(self.name.rsplit('/').next().unwrap_or_default())
    }

    /// The bytes as stored. Those of a download are known once it has been opened.
    pub fn size(&self) -> Option<u64> {
        match &self.origin {
            Origin::Stdin => None,
            Origin::File { size, .. } => *size,
            Origin::Http { size, .. } => size.get().copied(),
            Origin::Object { object, .. } => Some(object.size()),
        }
    }

    /// The same, but only where listing the input has shown it.
    pub fn listed_size(&self) -> Option<u64> {
        self.size()
            .filter(|_| !matches!(self.origin, Origin::Http { .. }))
    }

    pub fn rereadable(&self) -> bool {
        !matches!(self.origin, Origin::Stdin | Origin::File { size: None, .. })
    }

    pub fn is_local(&self) -> bool {
        !matches!(self.origin, Origin::Http { .. } | Origin::Object { .. })
    }

    pub fn is_stdin(&self) -> bool {
        matches!(self.origin, Origin::Stdin)
    }

    /// What the content is known by: a file's checksum, or else a strong ETag. Once it has
    /// been asked for, of this input or a clone, reading fails rather than yield another version.
    pub fn identity(&self) -> anyhow::Result<Option<String>> {
        let identity = self.identify();
        identity.with_context(|| format!("cannot read {}", self.name))
    }

    fn identify(&self) -> anyhow::Result<Option<String>> {
        match &self.origin {
            Origin::Stdin | Origin::File { size: None, .. } => Ok(None),
            Origin::File { path, pin, .. } => {
                let found = &once(pin, || Pin::of(path))?.checksum;
                self.is_as_listed(found)?;
                Ok(Some(found.clone()))
            }
            Origin::Object { object, .. } => Ok(Some(format!(
                "object:{}:{}",
                digest(&self.name),
                object.version()
            ))),
            Origin::Http {
                url,
                headers,
                size,
                etag,
            } => {
                // A signed URL is valid for GET alone, so HEAD would not do.
                let etag = once(etag, || Ok(download(url, headers, size)?.etag()))?;
                let path = digest(url.path());
                Ok(etag.as_ref().map(|etag| format!("etag:{path}:{etag}")))
            }
        }
    }

    fn is_as_listed(&self, found: &str) -> anyhow::Result<()> {
        ensure!(
            self.checksum.as_ref().is_none_or(|listed| listed == found),
            "{ALTERED}"
        );
        Ok(())
    }

    /// Reads all of an input that a manifest lists, before any of it is used. The call that fetches
    /// an object for this gets a copy of it.
    fn check_against_manifest(&self) -> anyhow::Result<Option<Ranged>> {
        let mut copy = None;
        match &self.origin {
            _ if self.checksum.is_none() => {}
            Origin::Object { object, checksum } => self.is_as_listed(once(checksum, || {
                let found;
                (found, copy) = Ranged::checked_copy(object.stream(0..object.size(), READ_AHEAD))?;
                Ok(found.text())
            })?)?,
            _ => drop(self.identify()?),
        }
        Ok(copy)
    }

    /// Says that it will soon be opened.
    pub fn expect(&self) {
        if let Origin::Object { object, .. } = &self.origin {
            object.fetch_early();
        }
    }

    /// The content, to be read in any order. A stream or an archive goes to a temporary file.
    pub fn ranged(&self) -> anyhow::Result<Ranged> {
        let ranged = self.in_any_order();
        ranged.with_context(|| format!("cannot read {}", self.name))
    }

    fn in_any_order(&self) -> anyhow::Result<Ranged> {
        let is_plain = compression_of(&self.name, None) == Compression::None;
        match &self.origin {
            Origin::Object { object, .. } if is_plain => {
                let copy = self.check_against_manifest()?;
                return Ok(copy.map_or_else(|| Ranged::object(object.clone()), Ok)?);
            }
            Origin::File {
                path,
                size: Some(_),
                pin,
            } if is_plain => {
                self.check_against_manifest()?;
                let file = File::open(path)?;
                let stamp = pin
                    .get()
                    .map_or_else(|| Stamp::of(&file), |it| Ok(it.stamp))?;
                return Ok(Ranged::file(file, stamp)?);
            }
            _ => {}
        }
        let mut copy = lock(&self.copy);
        if let Some(copy) = &*copy {
            return Ok(copy.clone());
        }
        let mut file = tempfile::tempfile().context("cannot make a temporary file")?;
        io::copy(&mut self.decoded(Arc::default())?, &mut file)?;
        Ok(copy.insert(Ranged::temporary(file)?).clone())
    }

    /// Gives up the temporary file of `ranged`, if that can be made again.
    pub fn release(&self) {
        lock(&self.copy).take_if(|_| self.rereadable());
    }

    /// Yields the bytes decompressed, and adds those stored to `stored_bytes_read` as it goes.
    pub fn open(&self, stored_bytes_read: Arc<AtomicU64>) -> anyhow::Result<Box<dyn Read + Send>> {
        let context = format!("cannot read {}", self.name);
        let inner = self
            .decoded(stored_bytes_read)
            .with_context(|| context.clone())?;
        Ok(Box::new(Explained { inner, context }))
    }

    fn decoded(&self, count: Arc<AtomicU64>) -> anyhow::Result<Reader> {
        let copy = self.check_against_manifest()?;
        let (inner, transfer): (Reader, _) = match &self.origin {
            _ if let Some(copy) = copy => (copy.stream(0..copy.size(), 0), Compression::None),
            Origin::Stdin => (Box::new(io::stdin()), Compression::None),
            Origin::File { path, pin, .. } => match pin.get() {
                Some(pin) => (Box::new(pin.open(path)?), Compression::None),
                None => (Box::new(File::open(path)?), Compression::None),
            },
            Origin::Http {
                url,
                headers,
                size,
                etag,
            } => {
                let download = download(url, headers, size)?;
                ensure!(
                    !matches!(etag.get(), Some(known @ Some(_)) if *known != download.etag()),
                    "the file changed on the server after this run had started"
                );
                let transfer = download.content_encoding()?;
                (Box::new(download), transfer)
            }
            Origin::Object { object, .. } => {
                let stream = object.stream(0..object.size(), READ_AHEAD);
                (Box::new(stream), Compression::None)
            }
        };
        let named = compression_of(&self.name, self.compression);
        let expected = (self.compression.is_some() || named != Compression::None).then_some(named);
        decompress(Box::new(Counted { inner, count }), transfer, expected)
    }
}

/// An ETag tells the versions of one resource apart, and no more.
fn digest(resource: &str) -> String {
    hex::encode(&Sha256::digest(resource)[..8])
}

fn download(url: &Url, headers: &Arc<HeaderMap>, size: &OnceLock<u64>) -> anyhow::Result<Download> {
    let download = Download::start(url.clone(), headers.clone())?;
    if let Some(length) = download.length() {
        size.get_or_init(|| length);
    }
    Ok(download)
}

fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

impl std::fmt::Debug for Input {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

struct Counted {
    inner: Reader,
    count: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        self.count.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}

/// Names the input in errors, none of which can then pass for an ordinary end of file.
struct Explained {
    inner: Reader,
    context: String,
}

impl Read for Explained {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Some decoders take an empty buffer for the end of the data.
        if buffer.is_empty() {
            return Ok(0);
        }
        self.inner.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::Interrupted => error,
            _ => io::Error::other(format!("{}: {error}", self.context)),
        })
    }
}
