//! The tables and sizes that are measured.

use clap::ValueEnum;
use rsbulk::spec::Compression;

use crate::Operation;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Workload {
    /// One row per partition, in random order
    Users,
    /// 10,000 devices that report in turn, 200 times
    Events,
    /// 2 KB of text per row
    Docs,
    /// The events, 2,000 times
    Events10x,
    /// A list, a set, a map and a user-defined type in each row
    Collections,
    /// 200 columns
    Wide,
    /// 1 MiB per row
    Blobs,
    /// 1,536 floats per row
    Vectors,
    /// Text full of quotes, commas and line ends
    Quoted,
    /// Events of a single device
    Giant,
    /// Users in files of 50 rows
    Files,
    /// Users as JSON Lines
    Json,
    /// The events from a web server
    Http,
    /// The events, compressed, like the next six
    Gzip,
    Zstd,
    Bzip2,
    Xz,
    Lz4,
    Snappy,
    Brotli,
}

use Workload::*;

pub const ADDRESS_TYPE: &str = "address (street text, city text, zip int)";
pub const DIMENSIONS: usize = 1536;
/// The types that the wide table's columns have in turn.
pub const WIDE_TYPES: [&str; 4] = ["int", "text", "double", "boolean"];
pub const WIDE_COLUMNS: usize = 200;

impl Workload {
    pub fn full_rows(self) -> f64 {
        match self {
            Blobs => 400.0,
            Vectors => 2e4,
            Wide => 1e5,
            Docs => 2e5,
            Collections | Quoted | Files => 5e5,
            Json => 1e6,
            Events10x => 2e7,
            _ => 2e6,
        }
    }

    /// The workload that has the same table and the same kind of rows, in one plain file.
    pub fn shape(self) -> Self {
        match self {
            Json | Files => Users,
            Events10x | Http | Gzip | Zstd | Bzip2 | Xz | Lz4 | Snappy | Brotli => Events,
            own => own,
        }
    }

    pub fn has(self, operation: Operation) -> bool {
        match operation {
            Operation::Load => true,
            Operation::Unload => !matches!(self, Files | Http),
            _ => self.shape() == self || self == Events10x,
        }
    }

    pub fn compression(self) -> Compression {
        match self {
            Gzip => Compression::Gzip,
            Zstd => Compression::Zstd,
            Bzip2 => Compression::Bzip2,
            Xz => Compression::Xz,
            Lz4 => Compression::Lz4,
            Snappy => Compression::Snappy,
            Brotli => Compression::Brotli,
            _ => Compression::None,
        }
    }

    /// The columns and their types, in the order of the file's fields.
    pub fn columns(self) -> Vec<(String, String)> {
        let listed = match self.shape() {
            Users => {
                "id uuid; name text; email text; age int; score double; active boolean; \
                 created timestamp; city text"
            }
            Docs => "id bigint; body text",
            Collections => {
                "id bigint; scores list<int>; tags set<text>; stock map<text, int>; \
                 home frozen<address>"
            }
            Wide => {
                let types = (1..WIDE_COLUMNS).zip(WIDE_TYPES.iter().cycle());
                let others: String = types.map(|(at, of)| format!("; c{at} {of}")).collect();
                &format!("id bigint{others}")
            }
            Blobs => "id bigint; content blob",
            Vectors => &format!("id bigint; embedding vector<float, {DIMENSIONS}>"),
            Quoted => "id bigint; title text; quote text; note text",
            _ => "device int; at timestamp; temp float; humidity float; status text",
        };
        let columns = listed.split("; ").filter_map(|it| it.split_once(' '));
        columns.map(|(name, of)| (name.into(), of.into())).collect()
    }

    pub fn partition_key(self) -> String {
        self.columns().swap_remove(0).0
    }

    pub fn header(self) -> String {
        let names: Vec<_> = self.columns().into_iter().map(|(name, _)| name).collect();
        names.join(",")
    }

    /// What follows the name in CREATE TABLE.
    pub fn definition(self) -> String {
        let columns = self.columns().into_iter();
        let columns: String = columns.map(|(name, of)| format!("{name} {of}, ")).collect();
        let key = match self.shape() {
            Events | Giant => "device, at",
            _ => "id",
        };
        format!("({columns}PRIMARY KEY ({key}))")
    }
}
