//! Input files, and the number of rows in output files.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rsbulk::spec::Compression;
use rsbulk::storage::{MANIFEST, Member, archive_end, archive_start, extension, pack, unpack};

use crate::name;
use crate::rows::Source;
use crate::workload::Workload::{self, *};

pub const FOLDER: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/peers");
const ROWS_IN_SMALL_FILE: u64 = 50;

/// The workload's input, a file or a folder, generated on first use.
pub fn input(workload: Workload, rows: u64) -> Result<PathBuf> {
    let format = match workload {
        Json => ".jsonl",
        Files => "",
        _ => ".csv",
    };
    let suffix = extension(workload.compression());
    let file_name = format!("{}-{rows}{format}{suffix}", name(workload));
    let path = Path::new(FOLDER).join(&file_name);
    if path.exists() {
        return Ok(path);
    }
    eprintln!("Generating {file_name}");
    fs::create_dir_all(FOLDER)?;
    let (folder, source) = (tempfile::tempdir_in(FOLDER)?, &mut Source::new());
    let made = folder.path().join(&file_name);
    if workload == Files {
        fs::create_dir(&made)?;
        for first in (0..rows).step_by(ROWS_IN_SMALL_FILE as usize) {
            let own = first..rows.min(first + ROWS_IN_SMALL_FILE);
            generate(workload, source, own, &made.join(format!("{first:09}.csv")))?;
        }
    } else {
        generate(workload, source, 0..rows, &made)?;
    }
    fs::rename(made, &path)?;
    // Or the disk would still be busy with it during a run.
    rustix::fs::sync();
    Ok(path)
}

fn generate(workload: Workload, source: &mut Source, rows: Range<u64>, path: &Path) -> Result<()> {
    let (mut file, mut text) = (File::create(path)?, Vec::new());
    // DSBulk stops after an archive's first member.
    let mut member = Member::new(workload.compression(), Vec::new());
    file.write_all(&archive_start(workload.compression())?)?;
    if workload != Json {
        writeln!(text, "{}", workload.header())?;
    }
    for row in rows.clone() {
        source.row(workload, row, &mut text)?;
        if text.len() >= 1 << 20 || row + 1 == rows.end {
            file.write_all(&match &mut member {
                Some(member) => member.push(&text)?.into(),
                None => pack(workload.compression(), &text)?,
            })?;
            text.clear();
        }
    }
    if let Some(member) = member {
        file.write_all(&member.finish(&[])?)?;
    }
    Ok(file.write_all(archive_end(workload.compression()))?)
}

/// The rows in a folder of unloaded files.
pub fn rows_in(folder: &Path, workload: Workload) -> Result<u64> {
    let mut rows = 0;
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.ends_with(MANIFEST) {
            continue;
        }
        let file: Box<dyn Read> = match workload.compression() {
            Compression::None => Box::new(File::open(path)?),
            compression => unpack(compression, fs::read(path)?)?,
        };
        if workload == Json {
            for line in BufReader::new(file).lines() {
                rows += u64::from(!line?.trim().is_empty());
            }
        } else {
            let (mut file, mut record) = (csv::Reader::from_reader(file), csv::ByteRecord::new());
            while file.read_byte_record(&mut record)? {
                rows += 1;
            }
        }
    }
    Ok(rows)
}
