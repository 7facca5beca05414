//! An input whose bytes can be read in any order.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;

use super::bucket::Object;
use super::checksum::Checksum;
use super::pinned::Stamp;

/// Less than this is fetched in one request, whatever parts of it are needed.
const SMALL: u64 = 1 << 20;

#[derive(Clone)]
pub struct Ranged {
    size: u64,
    origin: Origin,
}

#[derive(Clone)]
enum Origin {
    File(Arc<File>, Stamp),
    Object(Object),
    /// The bytes from this offset on.
    Held(u64, Bytes),
}

impl Ranged {
    /// Reading fails once the file differs from `stamp`.
    pub(super) fn file(file: File, stamp: Stamp) -> io::Result<Self> {
        let size = file.metadata()?.len();
        let origin = Origin::File(Arc::new(file), stamp);
        Ok(Self { size, origin })
    }

    pub(super) fn object(object: Object) -> io::Result<Self> {
        let (size, origin) = (object.size(), Origin::Object(object));
        Self { size, origin }.near(0..size)
    }

    /// Reads all of `content`, and gives its checksum and a copy, if there is room for one.
    pub(super) fn checked_copy(mut content: impl Read) -> io::Result<(Checksum, Option<Self>)> {
        let (mut checksum, mut piece) = (Checksum::default(), Vec::new());
        let mut next = |piece: &mut Vec<u8>| {
            piece.clear();
            let length = (&mut content).take(SMALL).read_to_end(piece)?;
            checksum.add(piece);
            io::Result::Ok(length as u64)
        };
        if let size @ ..SMALL = next(&mut piece)? {
            let origin = Origin::Held(0, piece.into());
            return Ok((checksum, Some(Self { size, origin })));
        }
        let mut file = tempfile::tempfile().ok();
        while !piece.is_empty() {
            file.take_if(|file| file.write_all(&piece).is_err());
            next(&mut piece)?;
        }
        Ok((checksum, file.map(Self::temporary).transpose()?))
    }

    pub(super) fn temporary(file: File) -> io::Result<Self> {
        let stamp = Stamp::of(&file)?;
        Self::file(file, stamp)
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// For many reads that all lie within `span`.
    pub fn near(&self, span: Range<u64>) -> io::Result<Self> {
        let is_small = span.end.saturating_sub(span.start) <= SMALL;
        let origin = match self.origin {
            Origin::Object(_) if is_small => Origin::Held(span.start, self.read(span)?),
            _ => self.origin.clone(),
        };
        Ok(Self { origin, ..*self })
    }

    pub fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        let mut bytes = Vec::new();
        self.stream(range, 8 << 20).read_to_end(&mut bytes)?;
        Ok(bytes.into())
    }

    /// It ends early where the input does. `memory` is what it may hold ahead of its reader.
    pub fn stream(&self, range: Range<u64>, memory: usize) -> Box<dyn Read + Send> {
        let end = range.end.min(self.size);
        let range = range.start.min(end)..end;
        match &self.origin {
            Origin::Object(object) => Box::new(object.stream(range, memory)),
            Origin::Held(start, bytes) => {
                let mut cursor = Cursor::new(bytes.clone());
                cursor.set_position(range.start.wrapping_sub(*start));
                Box::new(cursor.take(range.end.saturating_sub(range.start)))
            }
            Origin::File(file, stamp) => Box::new(BufReader::new(Slice {
                file: Arc::clone(file),
                stamp: *stamp,
                left: range,
            })),
        }
    }
}

struct Slice {
    file: Arc<File>,
    stamp: Stamp,
    left: Range<u64>,
}

impl Read for Slice {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let room = (buffer.len() as u64).min(self.left.end.saturating_sub(self.left.start));
        let length = (self.file).read_at(&mut buffer[..room as usize], self.left.start)?;
        self.left.start += length as u64;
        self.stamp.check(&self.file).map(|()| length)
    }
}
