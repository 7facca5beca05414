//! Where bytes live, and their compression. Everything here blocks, so it is called off the async
//! threads. Errors name the file, and never the secret parts of a URL.

mod bucket;
mod checksum;
mod compress;
mod decompress;
mod destination;
mod folder;
mod hive;
mod http;
mod input;
mod list;
mod location;
mod manifest;
mod names;
mod output;
mod parts;
mod pinned;
mod ranged;
mod search;
mod spot;
mod suffix;

pub use compress::{Member, archive_end, archive_start, pack};
pub use decompress::unpack;
pub use destination::Destination;
pub use hive::FolderField;
pub use input::Input;
pub use list::list;
pub use location::{local_path, place_of, shown};
pub use manifest::Part;
pub use names::Naming;
pub use output::{MEND, Output};
pub use parts::{PartFolder, Progress};
pub use ranged::Ranged;
pub use spot::{Claim, Spot};
pub use suffix::{compression_of, extension, format_by_content, format_by_name, strip_compression};

/// The file that describes an unloaded folder.
pub const MANIFEST: &str = "manifest.json";

#[cfg(test)]
mod tests;
