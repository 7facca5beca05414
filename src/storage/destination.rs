//! Where an unload goes.

use std::path::Path;

use anyhow::{Context, bail, ensure};

use super::location::Location;
use super::output::{MEND, existing};
use super::{Spot, names};
use crate::spec::{FileTarget, Format};

/// A part gets its name by a copy, and S3 copies 5 GiB at most.
const LARGEST_IN_STORE: u64 = 4 << 30;

#[derive(Clone, Debug, PartialEq)]
pub enum Destination {
    Stdout,
    File(Spot),
    Folder(Spot),
}

impl Destination {
    pub fn new(target: &FileTarget, base: &Path) -> anyhow::Result<Self> {
        let url = target.url.as_str();
        let destination = match Location::parse(url)? {
            _ if matches!(url, "-" | "/dev/stdout" | "/dev/fd/1") => Self::Stdout,
            Location::Path(_) | Location::Store(_) => {
                let spot = Spot::of(url, &target.store, base)?;
                let size = target.max_file_size.map_or(0, |size| size.0);
                ensure!(
                    spot.is_local() || size <= LARGEST_IN_STORE,
                    "in a store, `max_file_size` may be 4GiB at most"
                );
                let is_file = match spot.path.metadata().ok().filter(|_| spot.is_local()) {
                    _ if url.ends_with('/') || target.syntax.format == Some(Format::Sstable) => {
                        false
                    }
                    Some(metadata) => !metadata.is_dir(),
                    None => spot.path.extension().is_some(),
                };
                if is_file {
                    Self::File(spot)
                } else {
                    Self::Folder(spot)
                }
            }
            _ => bail!("the output must be a file, a folder, or `-` for standard output"),
        };
        ensure!(
            matches!(destination, Self::Folder(_))
                || (target.max_file_rows.is_none() && target.max_file_size.is_none()),
            "`max_file_rows` and `max_file_size` need a folder; end the `url` with `/`"
        );
        Ok(destination)
    }

    /// Fails if writing here would be refused. It changes nothing.
    pub fn check_free(&self, overwrite: bool) -> anyhow::Result<()> {
        match self {
            Self::Stdout => Ok(()),
            Self::File(file) => existing(file, overwrite).map(drop),
            Self::Folder(folder) => {
                let names = folder.names_before_writing()?;
                let abandoned = names.iter().any(|name| names::is_abandoned_mark(name));
                let may_stay = |name: &str| overwrite || (abandoned && names::is_part(name));
                folder.check_empty(&names, may_stay, MEND)
            }
        }
    }
}

impl Spot {
    pub fn cannot_write_into(&self) -> String {
        format!("cannot write into {self}")
    }

    /// Those in a folder that is to be written.
    pub fn names_before_writing(&self) -> anyhow::Result<Vec<String>> {
        self.names().with_context(|| self.cannot_write_into())
    }

    /// Fails if one of the folder's `names` is in the way.
    pub fn check_empty(
        &self,
        names: &[String],
        may_stay: impl Fn(&str) -> bool,
        mend: &str,
    ) -> anyhow::Result<()> {
        // Hidden files, such as those that a killed run left, are never read as data.
        ensure!(
            names.iter().all(|it| it.starts_with('.') || may_stay(it)),
            "the folder {self} is not empty; {mend}"
        );
        Ok(())
    }
}
