//! From a file to slabs, and from a record to its wanted fields.

use std::io::{BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::container::{Block, DAMAGED, Header};
use super::decode::Decoder;
use super::schema::Schema;
use crate::format::binary::{Ahead, Emit, MAX_DEPTH, SLAB, Slab, Start, match_fields};
use crate::format::shape::Grammar;
use crate::format::{Chunk, Opened};
use crate::row::{Datum, Wanted, cores};

/// How one file is read.
#[derive(Debug)]
pub struct Layout {
    pub header: Header,
    schema: Schema,
    /// For each field of the file.
    is_used: Vec<bool>,
}

impl Layout {
    /// Appends the values of the fields that are used.
    #[inline]
    pub fn decode<'a>(&'a self, record: &'a [u8], data: &mut Vec<Datum<'a>>) -> Option<()> {
        let mut decoder = Decoder::new(&self.schema, record, data);
        (self.schema.fields.iter().zip(&self.is_used)).try_for_each(
            |(field, is_used)| match is_used {
                true => decoder.read(*field),
                false => decoder.pass(*field),
            },
        )
    }

    /// Adds a block's records to `slab`, but for the first `skip`.
    fn measure(&self, block: Block, skip: usize, slab: &mut Records) -> Result<()> {
        let (bytes, mut nothing) = (self.header.unpack(block.stored)?, Vec::new());
        ensure!(block.records <= bytes.len(), DAMAGED);
        let mut decoder = Decoder::new(&self.schema, &bytes, &mut nothing);
        let mut start = 0;
        for record in 0..block.records {
            (self
                .schema
                .fields
                .iter()
                .try_for_each(|it| decoder.pass(*it)))
            .with_context(|| format!("{DAMAGED}, or nests more than {MAX_DEPTH} deep"))?;
            let end = bytes.len() - decoder.rest.len();
            match record < skip {
                true => start = end,
                false => slab.ends.push(slab.bytes.len() + end - start),
            }
        }
        ensure!(decoder.rest.is_empty(), DAMAGED);
        match (slab.bytes.is_empty(), start) {
            (true, 0) => slab.bytes = bytes,
            _ => slab.bytes.extend_from_slice(&bytes[start..]),
        }
        Ok(())
    }

    fn decode_blocks(&self, blocks: Vec<(Block, usize)>, emit: Emit) -> Result<()> {
        let mut slab = Records::default();
        for (block, skip) in blocks {
            let whole = slab.ends.len();
            let measured = self.measure(block, skip, &mut slab);
            // The blocks before a damaged one are good.
            if measured.is_err() {
                slab.ends.truncate(whole);
            }
            if measured.is_err() || slab.bytes.len() >= SLAB {
                emit(Box::new(std::mem::take(&mut slab)))?;
            }
            measured?;
        }
        emit(Box::new(slab))
    }
}

#[derive(Default)]
struct Records {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Slab for Records {
    fn records(&self) -> usize {
        self.ends.len()
    }

    /// Numbers are far shorter than their text.
    fn size(&self) -> usize {
        self.bytes.len() + 8 * self.ends.len()
    }

    fn fill(&self, records: Range<usize>, chunk: &mut Chunk) {
        let first = records.start.checked_sub(1).map_or(0, |it| self.ends[it]);
        let mut start = 0;
        let span = |end: &usize| std::mem::replace(&mut start, end - first)..end - first;
        chunk.records = self.ends[records].iter().map(span).collect();
        chunk.bytes = self.bytes[first..first + start].to_vec();
    }
}

/// From a stream, each block is passed on as it comes.
pub fn open(bytes: Box<dyn Read + Send>, is_stream: bool, wanted: &Wanted) -> Result<Opened> {
    let mut input = BufReader::with_capacity(64 << 10, bytes);
    let header = Header::read(&mut input)?;
    let schema = Schema::parse(&header.schema)?;
    let columns = match_fields(&schema.names, wanted)?;
    let calendar = header.calendar();
    let layout = Arc::new(Layout {
        is_used: columns.used(),
        header,
        schema,
    });
    let (grammar, is_rejects) = (Grammar::Avro(Arc::clone(&layout)), layout.header.is_rejects);
    let start: Start = Box::new(move |mut to_skip| {
        let (header, mut failure) = (layout.header.clone(), None);
        let gather = move || {
            let (mut blocks, mut size) = (Vec::new(), 0);
            while failure.is_none() && size < if is_stream { 1 } else { SLAB } {
                match header.read_block(&mut input) {
                    Ok(Some(block)) if to_skip >= block.records as u64 && block.records > 0 => {
                        to_skip -= block.records as u64
                    }
                    Ok(Some(block)) => {
                        size += block.stored.len() + 64;
                        let skip = to_skip.min(block.records as u64);
                        to_skip -= skip;
                        blocks.push((block, skip as usize));
                    }
                    Ok(None) => break,
                    Err(error) => failure = Some(error),
                }
            }
            match blocks.is_empty() {
                true => failure.take().map(Err),
                false => Some(Ok(blocks)),
            }
        };
        let work = move |blocks, emit: Emit| layout.decode_blocks(blocks, emit);
        Ahead::start(std::iter::from_fn(gather), cores().min(8), work)
    });
    Ok(Opened {
        grammar,
        columns,
        start,
        is_rejects,
        calendar,
    })
}
