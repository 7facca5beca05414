//! Seeded rows, as the text of a file.

use std::io::{self, Write};

use anyhow::Result;
use fastrand::Rng;
use jiff::Timestamp;
use serde_json::json;

use crate::workload::Workload::{self, *};
use crate::workload::{DIMENSIONS, WIDE_COLUMNS, WIDE_TYPES};

const DEVICES: u64 = 10_000;
const START_MILLIS: i64 = 1_700_000_000_000;

pub struct Source {
    rng: Rng,
    words: Vec<String>,
}

impl Source {
    pub fn new() -> Self {
        let mut rng = Rng::with_seed(1);
        let mut word = || (0..rng.usize(3..=9)).map(|_| rng.lowercase()).collect();
        let words = (0..5000).map(|_| word()).collect();
        Self { rng, words }
    }

    pub fn row(&mut self, workload: Workload, row: u64, out: &mut impl Write) -> Result<()> {
        match workload.shape() {
            Users => self.user(workload == Json, out)?,
            Docs => self.document(row, out)?,
            Collections => self.collections(row, out)?,
            Wide => self.wide(row, out)?,
            Blobs => self.blob(row, out)?,
            Vectors => self.vector(row, out)?,
            Quoted => self.quoted(row, out)?,
            Giant => self.event(row, 1, out)?,
            _ => self.event(row, DEVICES, out)?,
        }
        Ok(())
    }

    fn word(&mut self) -> &str {
        &self.words[self.rng.usize(..self.words.len())]
    }

    fn user(&mut self, as_json: bool, out: &mut impl Write) -> Result<()> {
        let id = uuid::Builder::from_random_bytes(self.rng.u128(..).to_be_bytes()).into_uuid();
        let [first, last, city] = [(); 3].map(|()| self.word().to_owned());
        let (name, email) = (
            format!("{first} {last}"),
            format!("{first}.{last}@example.com"),
        );
        let (age, active) = (self.rng.u8(18..90), self.rng.bool());
        let score = f64::from(self.rng.u32(..100_000)) / 100.0;
        let created = Timestamp::from_millisecond(START_MILLIS - self.rng.i64(0..1 << 38))?;
        if as_json {
            let user = json!({
                "id": id.to_string(), "name": name, "email": email, "age": age, "score": score,
                "active": active, "created": format!("{created:.3}"), "city": city,
            });
            Ok(writeln!(out, "{user}")?)
        } else {
            let line = format!("{id},{name},{email},{age},{score},{active},{created:.3},{city}");
            Ok(writeln!(out, "{line}")?)
        }
    }

    fn event(&mut self, row: u64, devices: u64, out: &mut impl Write) -> Result<()> {
        let (round, device) = ((row / devices) as i64, row % devices);
        let at = START_MILLIS + round * 60_000 + self.rng.i64(0..1000);
        let at = Timestamp::from_millisecond(at)?;
        let [temp, humidity] = [400, 1000].map(|limit| f32::from(self.rng.u16(..limit)) / 10.0);
        let status = ["ok", "ok", "warn", "error"][self.rng.usize(..4)];
        Ok(writeln!(
            out,
            "{device},{at:.3},{temp},{humidity},{status}"
        )?)
    }

    fn document(&mut self, row: u64, out: &mut impl Write) -> io::Result<()> {
        let mut body = String::new();
        while body.len() < 1990 {
            body += self.word();
            body += " ";
        }
        writeln!(out, "{row},{}", body.trim_end())
    }

    /// As JSON in quoted fields, which both tools read.
    fn collections(&mut self, row: u64, out: &mut impl Write) -> io::Result<()> {
        let scores: Vec<_> = (0..5).map(|_| self.rng.u16(..1000)).collect();
        let tags: std::collections::BTreeSet<_> = (0..3).map(|_| self.word().to_owned()).collect();
        let entry = |_| (self.word().to_owned(), json!(self.rng.u8(..)));
        let stock: serde_json::Map<_, _> = (0..3).map(entry).collect();
        let street = format!("{} {} street", self.rng.u8(1..), self.word());
        let home = json!({ "street": street, "city": self.word(), "zip": self.rng.u32(..100_000) });
        write!(out, "{row}")?;
        for value in [json!(scores), json!(tags), json!(stock), home] {
            write!(out, ",\"{}\"", value.to_string().replace('"', "\"\""))?;
        }
        writeln!(out)
    }

    fn wide(&mut self, row: u64, out: &mut impl Write) -> io::Result<()> {
        write!(out, "{row}")?;
        for ty in WIDE_TYPES.into_iter().cycle().take(WIDE_COLUMNS - 1) {
            match ty {
                "int" => write!(out, ",{}", self.rng.u32(..1_000_000))?,
                "text" => write!(out, ",{}", self.word())?,
                "double" => write!(out, ",{}", f64::from(self.rng.u32(..100_000)) / 100.0)?,
                _ => write!(out, ",{}", self.rng.bool())?,
            }
        }
        writeln!(out)
    }

    fn blob(&mut self, row: u64, out: &mut impl Write) -> io::Result<()> {
        let mut content = vec![0; 1 << 20];
        self.rng.fill(&mut content);
        writeln!(out, "{row},0x{}", hex::encode(content))
    }

    /// DSBulk needs the space after each comma.
    fn vector(&mut self, row: u64, out: &mut impl Write) -> io::Result<()> {
        let floats: Vec<_> = (0..DIMENSIONS).map(|_| self.rng.f32() - 0.5).collect();
        writeln!(out, "{row},\"{floats:?}\"")
    }

    fn quoted(&mut self, row: u64, out: &mut impl Write) -> io::Result<()> {
        write!(out, "{row}")?;
        for _ in 0..3 {
            write!(out, ",\"")?;
            for between in [", ", "\n", " \"\"", "\"\", ", "\"\"\"\"", "."] {
                write!(out, "{}{between}", self.word())?;
            }
            write!(out, "\"")?;
        }
        writeln!(out)
    }
}
