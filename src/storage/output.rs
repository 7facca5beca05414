//! Files that appear whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use tempfile::TempPath;

use super::bucket::Upload;
use super::{Spot, checksum, names};

const SUFFIX: &str = ".tmp";
pub const MEND: &str = "choose another name, or set `overwrite: true`";

/// What is on disk there now, provided that it may be written.
pub fn existing(spot: &Spot, overwrite: bool) -> anyhow::Result<Option<fs::Metadata>> {
    let (path, unwritable) = (&spot.path, || format!("cannot write {spot}"));
    if !spot.is_local() {
        let size = spot.size().with_context(unwritable)?;
        ensure!(overwrite || size.is_none(), "{spot} already exists; {MEND}");
        return Ok(None);
    }
    let metadata = match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => path.symlink_metadata().ok(),
        metadata => Some(metadata.with_context(unwritable)?),
    };
    if let Some(metadata) = &metadata {
        ensure!(!metadata.is_dir(), "{spot} is a folder");
        ensure!(
            overwrite || is_stream(metadata),
            "{spot} already exists; {MEND}"
        );
    }
    Ok(metadata)
}

fn is_stream(metadata: &fs::Metadata) -> bool {
    use std::os::unix::fs::FileTypeExt;
    metadata.file_type().is_fifo() || metadata.file_type().is_char_device()
}

/// A file takes its name at `commit`, and is removed if it is dropped before.
pub struct Output {
    name: String,
    sink: Sink,
}

enum Sink {
    /// Standard output, a pipe or a device.
    Stream(BufWriter<Box<dyn Write + Send>>),
    Staged {
        file: BufWriter<File>,
        temporary: TempPath,
        path: PathBuf,
        overwrite: bool,
    },
    Object {
        upload: Upload,
        spot: Spot,
        overwrite: bool,
    },
}

impl Output {
    pub fn stdout() -> Self {
        let sink = Sink::Stream(BufWriter::new(Box::new(io::stdout())));
        Self {
            name: "standard output".into(),
            sink,
        }
    }

    /// Makes the folders above `spot` too.
    pub fn create(spot: &Spot, overwrite: bool) -> anyhow::Result<Self> {
        Self::open(spot, overwrite, false)
    }

    /// For one of many files in a folder, which `sweep` clears once for them all.
    pub fn in_swept_folder(spot: &Spot, overwrite: bool) -> anyhow::Result<Self> {
        Self::open(spot, overwrite, true)
    }

    fn open(spot: &Spot, overwrite: bool, is_swept: bool) -> anyhow::Result<Self> {
        let (name, path, existing) = (spot.to_string(), &spot.path, existing(spot, overwrite)?);
        let sink = match existing {
            _ if let Some(bucket) = &spot.bucket => {
                bucket.upload(path).map(|upload| Sink::Object {
                    upload,
                    spot: spot.clone(),
                    overwrite,
                })
            }
            Some(metadata) if is_stream(&metadata) => (File::options().write(true).open(path))
                .map(|file| Sink::Stream(BufWriter::new(Box::new(file)))),
            _ => stage(
                path,
                existing.filter(fs::Metadata::is_file),
                overwrite,
                is_swept,
            ),
        };
        let sink = sink.with_context(|| format!("cannot write {name}"))?;
        Ok(Self { name, sink })
    }

    /// Removes what killed runs have left of files in `folder`.
    pub fn sweep(folder: &Spot) {
        if folder.is_local() {
            remove_dead_attempts(&folder.path, names::HIDDEN);
        }
    }

    /// Once this returns, the file is on disk under its name.
    pub fn commit(mut self) -> anyhow::Result<()> {
        self.flush()?;
        let context = || format!("cannot write {}", self.name);
        let (file, temporary, path, overwrite) = match self.sink {
            Sink::Stream(_) => return Ok(()),
            Sink::Object {
                mut upload,
                spot,
                overwrite,
            } => {
                upload.drain().with_context(context)?;
                existing(&spot, overwrite)?;
                return upload.finish().with_context(context);
            }
            Sink::Staged {
                file,
                temporary,
                path,
                overwrite,
            } => (file, temporary, path, overwrite),
        };
        file.get_ref().sync_all().with_context(context)?;
        let renamed = if overwrite {
            temporary.persist(&path)
        } else {
            temporary.persist_noclobber(&path)
        };
        match renamed.map_err(|failure| failure.error) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                bail!("{} already exists; {MEND}", self.name)
            }
            renamed => renamed.with_context(context)?,
        }
        // Not every file system can sync a folder.
        if let Some(Ok(folder)) = path.parent().map(File::open) {
            folder.sync_all().ok();
        }
        Ok(())
    }

    /// Errors name the output and keep their kind, so that a closed pipe can be told apart.
    fn with<T>(&mut self, act: impl FnOnce(&mut dyn Write) -> io::Result<T>) -> io::Result<T> {
        let result = match &mut self.sink {
            Sink::Stream(stream) => act(stream),
            Sink::Staged { file, .. } => act(file),
            Sink::Object { upload, .. } => act(upload),
        };
        result.map_err(|error| {
            let message = match error.kind() {
                ErrorKind::BrokenPipe => {
                    format!("{} was closed before every row was written", self.name)
                }
                _ => format!("cannot write {}: {error}", self.name),
            };
            io::Error::new(error.kind(), message)
        })
    }
}

fn stage(
    path: &Path,
    replaced: Option<fs::Metadata>,
    overwrite: bool,
    is_swept: bool,
) -> io::Result<Sink> {
    // A link keeps pointing at the file, and a private file stays private.
    let (path, permissions) = match replaced {
        Some(metadata) => (path.canonicalize()?, metadata.permissions()),
        None => (std::path::absolute(path)?, Permissions::from_mode(0o666)),
    };
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let prefix = format!("{}{}-", names::HIDDEN, checksum::short(name));
    if !is_swept {
        remove_dead_attempts(folder, &prefix);
    }
    let (file, temporary) = tempfile::Builder::new()
        .prefix(&prefix)
        .suffix(SUFFIX)
        .permissions(permissions)
        .tempfile_in(folder)?
        .into_parts();
    file.try_lock().ok();
    Ok(Sink::Staged {
        file: BufWriter::new(file),
        temporary,
        path,
        overwrite,
    })
}

/// A living attempt holds a lock on its file. What cannot be removed does no harm.
fn remove_dead_attempts(folder: &Path, prefix: &str) {
    let names = Spot::on_disk(folder.to_owned()).names().unwrap_or_default();
    for name in names
        .iter()
        .filter(|name| name.starts_with(prefix) && name.ends_with(SUFFIX))
    {
        let path = folder.join(name);
        if path.is_file() && File::open(&path).is_ok_and(|file| file.try_lock().is_ok()) {
            fs::remove_file(path).ok();
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.with(|sink| sink.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.with(|sink| sink.flush())
    }
}
