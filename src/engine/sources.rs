//! The two sources as streams of batches, which start where the checkpoint ends.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, anyhow, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;

use super::books::Books;
use crate::cluster::scan::TableReader;
use crate::cluster::write::TableWriter;
use crate::format::Chunk;
use crate::plan::{Files, identity};
use crate::row::{Batches, Cursor, FilePlace, RowBatch, cores, lock, on_worker};
use crate::transform::{Mapper, Portion};

const SMALLEST_CHUNK: usize = 2 << 10;
/// How many inputs are told that their turn is near.
const EXPECTED: usize = 16;
/// Progress is counted in parts of this.
const WHOLE: u64 = 1 << 20;

enum Cut {
    Records(Box<Chunk>, FilePlace),
    /// The end of the input whose last record ends here.
    InputEnd(FilePlace),
    /// Said outright, so that a cutter which dies cannot pass for one that has finished.
    End,
}

/// `stored` counts the inputs' bytes, as they are stored, that have been read.
pub fn files(
    files: &Arc<Files>,
    books: &Arc<Books>,
    in_doubt: FilePlace,
    stored: Arc<AtomicU64>,
) -> Batches {
    let (sender, cuts) = mpsc::channel(2);
    let (own, books) = (Arc::clone(files), Arc::clone(books));
    // Not a worker of the runtime, which would wait for it while it waits for a pipe.
    std::thread::spawn(move || {
        let last = cut(&own, &books, &stored, &sender);
        sender.blocking_send(last.map(|()| Cut::End))
    });
    let next = |mut cuts: mpsc::Receiver<Result<Cut>>| async {
        match cuts
            .recv()
            .await
            .ok_or_else(|| anyhow!("a worker crashed"))??
        {
            Cut::End => Ok(None),
            cut => anyhow::Ok(Some((cut, cuts))),
        }
    };
    let files = Arc::clone(files);
    let convert = move |cut: Result<Cut>| {
        let files = Arc::clone(&files);
        on_worker(move || match cut? {
            Cut::Records(chunk, start) => Ok(files.convert(*chunk, start, in_doubt)),
            Cut::InputEnd(end) => Ok(RowBatch::new(
                Cursor::File(
                    end..FilePlace {
                        input: end.input + 1,
                        record: 0,
                        offset: 0,
                    },
                ),
                0,
            )),
            Cut::End => Err(anyhow!("the input went on after its end")),
        })
    };
    stream::try_unfold(cuts, next)
        .map(convert)
        .buffered(cores() + 1)
        .boxed()
}

fn cut(
    files: &Files,
    books: &Books,
    stored: &Arc<AtomicU64>,
    cuts: &mpsc::Sender<Result<Cut>>,
) -> Result<()> {
    let send = |cut| cuts.blocking_send(Ok(cut)).map_err(|_| crate::row::Stopped);
    let (from, mut bytes_cut) = (books.journal.note(|checkpoint| checkpoint.place), 0);
    for (index, input) in files.inputs.iter().enumerate() {
        if !books.journal.owns(index) {
            continue;
        }
        if index < from.input {
            stored.fetch_add(input.size().unwrap_or(0), Relaxed);
            continue;
        }
        if books.journal.is_kept() && input.rereadable() {
            let now = identity(input)?;
            ensure!(
                (books.journal).note(|it| it.inputs.admit(index, now, it.place.input)),
                "{} has changed since the step began to read it",
                input.name()
            );
        }
        let next = (index + 1..files.inputs.len()).filter(|it| books.journal.owns(*it));
        next.take(EXPECTED).for_each(|it| files.inputs[it].expect());
        let mut reader = files.open(index, Arc::clone(stored))?;
        lock(&books.accounts)
            .keeper
            .shapes
            .insert(index, Arc::clone(reader.shape()));
        let mut place = from.max(FilePlace {
            input: index,
            record: 0,
            offset: 0,
        });
        let name = || input.name().to_owned();
        reader.resume(place.offset).with_context(name)?;
        // Small at first: nothing is known yet of how fast the cluster takes rows.
        let size = |bytes_cut: usize| (bytes_cut / 8).max(SMALLEST_CHUNK).min(files.largest_chunk);
        while let Some(chunk) = reader.cut(size(bytes_cut)).with_context(name)? {
            bytes_cut += chunk.size();
            let after = Files::after(place, &chunk);
            send(Cut::Records(
                Box::new(chunk),
                std::mem::replace(&mut place, after),
            ))?;
        }
        input.release();
        send(Cut::InputEnd(place))?;
    }
    Ok(())
}

pub fn table(
    reader: &Arc<TableReader>,
    mapper: Option<&Arc<Mapper>>,
    writer: Option<Arc<TableWriter>>,
    books: &Arc<Books>,
) -> Batches {
    let done = books.journal.note(|checkpoint| checkpoint.tokens.clone());
    let foreign = books
        .journal
        .sharing
        .as_ref()
        .map_or(0, |it| it.foreign_width);
    let all = (reader.connection.partitioner.all_tokens().width() - foreign) as f64;
    let (meter, mut width) = (
        Arc::clone(&books.meter),
        reader.left_out(&done).width() - foreign,
    );
    meter
        .total
        .store(if reader.unsplit.is_none() { WHOLE } else { 0 }, Relaxed);
    let batches = Arc::clone(reader)
        .scan(&done, books.clone())
        .inspect_ok(move |batch| {
            if let Cursor::Tokens(range) = batch.cursor {
                width += range.width();
                meter
                    .done
                    .store((width as f64 / all * WHOLE as f64) as u64, Relaxed);
            }
        });
    mapped(batches.boxed(), mapper, writer)
}

/// The rows that `writer` could not take become rejects.
pub fn mapped(
    batches: Batches,
    mapper: Option<&Arc<Mapper>>,
    writer: Option<Arc<TableWriter>>,
) -> Batches {
    let Some(mapper) = mapper.cloned() else {
        return batches;
    };
    let own = Arc::clone(&mapper);
    let portions = batches.map_ok(move |it| stream::iter(own.portions(it).map(Ok)));
    let map = move |batch: Result<Portion>| {
        let (mapper, writer) = (Arc::clone(&mapper), writer.clone());
        on_worker(move || {
            Ok(writer
                .iter()
                .fold(mapper.map_batch(batch?), |batch, it| it.screen(batch)))
        })
    };
    portions.try_flatten().map(map).buffered(cores()).boxed()
}
