//! The header of a file, and the blocks after it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, BufRead, Read, Write};

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::format::binary::{Calendar, REJECTS, SPARK, varint};
use crate::format::names::shown;
use crate::spec::Compression;
use crate::storage::{pack, unpack};

const MAGIC: &[u8; 4] = b"Obj\x01";
const MAX_HEADER_MIB: u64 = 16;
const MAX_BLOCK_MIB: u64 = 256;
pub const DAMAGED: &str = "the Avro data is cut short or damaged";
/// Avro's `deflate` is gzip without its frame.
const CODECS: [(&str, Compression); 6] = [
    ("null", Compression::None),
    ("deflate", Compression::Gzip),
    ("snappy", Compression::Snappy),
    ("zstandard", Compression::Zstd),
    ("bzip2", Compression::Bzip2),
    ("xz", Compression::Xz),
];

#[derive(Clone, Debug)]
pub struct Header {
    pub schema: Vec<u8>,
    codec: Compression,
    /// Ends the header and every block.
    marker: [u8; 16],
    pub is_rejects: bool,
    /// Spark's metadata, which rejects need too.
    notes: BTreeMap<Vec<u8>, Vec<u8>>,
}

pub struct Block {
    pub records: usize,
    pub stored: Vec<u8>,
}

fn number(input: &mut impl Read) -> Result<i64> {
    let (mut byte, mut failure) = ([0], None);
    let next = || match input.read_exact(&mut byte) {
        Ok(()) => Some(byte[0]),
        Err(error) => {
            failure = Some(error).filter(|it| it.kind() != io::ErrorKind::UnexpectedEof);
            None
        }
    };
    varint::read(next).ok_or_else(|| failure.map_or(anyhow!(DAMAGED), Into::into))
}

fn exactly(length: i64, input: &mut impl Read) -> Result<Vec<u8>> {
    let length = u64::try_from(length).context(DAMAGED)?;
    let mut bytes = Vec::with_capacity(length.min(1 << 20) as usize);
    input.take(length).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 == length, DAMAGED);
    Ok(bytes)
}

fn too_large() -> anyhow::Error {
    anyhow!(
        "a block is larger than the limit of {MAX_BLOCK_MIB} MiB; write the file with smaller ones"
    )
}

impl Header {
    pub fn new(schema: String, codec: Compression) -> Result<Self> {
        ensure!(
            CODECS.iter().any(|it| it.1 == codec),
            "Avro's `compression` is none, gzip, snappy, zstd, bzip2 or xz"
        );
        Ok(Self {
            schema: schema.into(),
            codec,
            marker: uuid::Uuid::new_v4().into_bytes(),
            is_rejects: false,
            notes: BTreeMap::new(),
        })
    }

    /// For a file of some of the same records.
    pub fn for_rejects(&self) -> Self {
        Self {
            codec: Compression::None,
            is_rejects: true,
            ..self.clone()
        }
    }

    pub fn read(input: &mut impl Read) -> Result<Self> {
        let (input, mut start) = (&mut input.take(MAX_HEADER_MIB << 20), Vec::new());
        input.take(4).read_to_end(&mut start)?;
        ensure!(!start.is_empty(), "it is empty, which no Avro file is");
        ensure!(
            start == MAGIC,
            "it does not start as an Avro container file does; check `format`"
        );
        let mut metadata = BTreeMap::new();
        while let count = number(input)?
            && count != 0
        {
            if count < 0 {
                number(input)?;
            }
            for _ in 0..count.unsigned_abs() {
                let key = exactly(number(input)?, input)?;
                metadata.insert(key, exactly(number(input)?, input)?);
            }
        }
        let mut get = |key: &str| metadata.remove(key.as_bytes());
        let name = get("avro.codec").unwrap_or("null".into());
        let Some(&(_, codec)) = CODECS.iter().find(|it| it.0.as_bytes() == name) else {
            bail!(
                "its codec, {}, is not one of Avro's",
                shown(&String::from_utf8_lossy(&name))
            );
        };
        Ok(Self {
            schema: get("avro.schema").context("its header has no schema")?,
            codec,
            marker: exactly(16, input)?.try_into().or(Err(anyhow!(DAMAGED)))?,
            is_rejects: get(REJECTS).is_some(),
            notes: (metadata.into_iter())
                .filter(|it| it.0.starts_with(SPARK.as_bytes()))
                .collect(),
        })
    }

    pub fn calendar(&self) -> Calendar {
        let note = |key: &str| Some(&self.notes.get(format!("{SPARK}{key}").as_bytes())?[..]);
        Calendar::of(note, false)
    }

    pub fn bytes(&self) -> Vec<u8> {
        let codec = CODECS
            .iter()
            .find(|it| it.1 == self.codec)
            .unwrap_or(&CODECS[0]);
        let mut entries = vec![
            ("avro.schema".as_bytes(), &self.schema[..]),
            ("avro.codec".as_bytes(), codec.0.as_bytes()),
        ];
        entries.extend(self.is_rejects.then_some((REJECTS.as_bytes(), &b"1"[..])));
        entries.extend(self.notes.iter().map(|(key, note)| (&key[..], &note[..])));
        let mut out = MAGIC.to_vec();
        varint::push(entries.len() as i64, &mut out);
        for (key, value) in entries {
            varint::push_bytes(key, &mut out);
            varint::push_bytes(value, &mut out);
        }
        out.push(0);
        out.extend(self.marker);
        out
    }

    pub fn read_block(&self, input: &mut impl BufRead) -> Result<Option<Block>> {
        if input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let records = usize::try_from(number(input)?).ok().context(DAMAGED)?;
        let size = number(input)?;
        ensure!(size <= (MAX_BLOCK_MIB << 20) as i64, too_large());
        let stored = exactly(size, input)?;
        ensure!(exactly(16, input)? == self.marker, DAMAGED);
        Ok(Some(Block { records, stored }))
    }

    /// The bytes of a block's records.
    pub fn unpack(&self, stored: Vec<u8>) -> Result<Vec<u8>> {
        let (limit, mut bytes) = (MAX_BLOCK_MIB << 20, Vec::new());
        let packed: Box<dyn Read> = match self.codec {
            Compression::None => return Ok(stored),
            Compression::Snappy => {
                let (packed, checksum) = stored.split_last_chunk().context(DAMAGED)?;
                let length = snap::raw::decompress_len(packed).context(DAMAGED)?;
                ensure!(length as u64 <= limit, too_large());
                let bytes = snap::raw::Decoder::new()
                    .decompress_vec(packed)
                    .context(DAMAGED)?;
                ensure!(crc32fast::hash(&bytes).to_be_bytes() == *checksum, DAMAGED);
                return Ok(bytes);
            }
            Compression::Gzip => Box::new(flate2::bufread::DeflateDecoder::new(&stored[..])),
            codec => unpack(codec, stored)?,
        };
        packed
            .take(limit + 1)
            .read_to_end(&mut bytes)
            .context(DAMAGED)?;
        ensure!(bytes.len() as u64 <= limit, too_large());
        Ok(bytes)
    }

    pub fn block(&self, bytes: &[u8], records: u64) -> io::Result<Vec<u8>> {
        let stored: Cow<[u8]> = match self.codec {
            Compression::Snappy => {
                let mut packed = snap::raw::Encoder::new().compress_vec(bytes)?;
                packed.extend(crc32fast::hash(bytes).to_be_bytes());
                packed.into()
            }
            Compression::Gzip => {
                let level = flate2::Compression::new(2);
                let mut encoder = flate2::write::DeflateEncoder::new(Vec::new(), level);
                encoder.write_all(bytes)?;
                encoder.finish()?.into()
            }
            codec => pack(codec, bytes)?,
        };
        let mut out = Vec::with_capacity(stored.len() + 36);
        varint::push(records as i64, &mut out);
        varint::push_bytes(&stored, &mut out);
        out.extend(self.marker);
        Ok(out)
    }
}
