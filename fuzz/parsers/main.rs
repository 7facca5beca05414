//! Feeds libFuzzer's inputs to the parser that `PARSER` names. Nothing here opens a connection.
#![no_main]

mod files;
mod syntax;
mod values;

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs, panic, process, thread};

static PARSER: LazyLock<fn(&[u8]) -> Option<()>> =
    LazyLock::new(|| match env::var("PARSER").unwrap_or_default().as_str() {
        "csv" => files::csv,
        "json" => files::json,
        "avro" => files::avro,
        "avro-schema" => files::avro_schema,
        "parquet" => files::parquet,
        "text" => values::text,
        "wire" => values::wire,
        "pattern" => values::pattern,
        "expression" => values::expression,
        "cql" => syntax::cql,
        "mapping" => syntax::mapping,
        "arguments" => syntax::arguments,
        "hocon" => syntax::hocon,
        "checkpoint" => syntax::checkpoint,
        "spec" => syntax::spec,
        "jks" => syntax::jks,
        other => panic!("no parser is named {other:?}"),
    });

libfuzzer_sys::fuzz_target!(init: forgive_caught_panics(), |input: &[u8]| {
    PARSER(input);
});

/// The threads that decode ahead turn a library's panic into an error.
fn forgive_caught_panics() {
    let (main, report) = (thread::current().id(), panic::take_hook());
    panic::set_hook(Box::new(move |info| {
        let file = info.location().map_or("", |it| it.file());
        if thread::current().id() == main || file.contains("src/format/") {
            report(info);
            process::abort();
        }
    }));
}

/// For the parsers that take a path.
fn as_file(content: &[u8]) -> PathBuf {
    let path = env::var_os("SCRATCH").expect("SCRATCH names a file to overwrite");
    // Some file systems flush a file that is truncated and written again.
    _ = fs::remove_file(&path);
    fs::write(&path, content).unwrap();
    path.into()
}

/// Each call takes one choice out of an input's leading bytes.
struct Choices(usize);

impl Choices {
    fn take(input: &[u8]) -> Option<(Self, &[u8])> {
        let (head, rest) = input.split_first_chunk()?;
        // So that the seeds' `0000` chooses the defaults.
        Some((
            Self((u32::from_le_bytes(*head) ^ 0x3030_3030) as usize),
            rest,
        ))
    }

    fn pick<T: Copy>(&mut self, among: &[T]) -> T {
        let choice = among[self.0 % among.len()];
        self.0 /= among.len();
        choice
    }

    fn flag(&mut self) -> bool {
        self.pick(&[false, true])
    }

    fn maybe<'a>(&mut self, among: &[&'a str]) -> Option<&'a str> {
        let choice = self.pick(among);
        self.flag().then_some(choice)
    }
}
