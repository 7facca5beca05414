//! The HOCON file of `-f`.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hocon_rs::parser::HoconParser;
use hocon_rs::parser::read::StrRead;
use hocon_rs::raw::field::ObjectField;
use hocon_rs::raw::include::{Inclusion, Location};
use hocon_rs::raw::raw_object::RawObject;
use hocon_rs::raw::raw_value::RawValue;
use regex::{Captures, Regex};
use serde_json::{Number, Value as Json};

const MAX_BYTES: u64 = 1 << 20;
const MAX_FILES: usize = 32;
/// The library follows a key's parts by recursion.
const MAX_KEY_PARTS: usize = 64;

#[derive(Default)]
struct Reader {
    files: usize,
    /// Every part of every key.
    keys: HashSet<String>,
}

/// Each value with its whole path, in name order.
pub fn read(path: &Path) -> Result<Vec<(String, Json)>> {
    let mut reader = Reader::default();
    let mut raw = reader.parse(path)?;
    reader.drop_unset(&mut raw);
    let root = hocon_rs::Config::from(raw).resolve();
    let mut entries = Vec::new();
    flatten(
        String::new(),
        root.map_err(|it| mistake(path, it))?,
        &mut entries,
    );
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}

fn mistake(path: &Path, error: hocon_rs::Error) -> anyhow::Error {
    use hocon_rs::Error::{RecursionDepthExceeded, SubstitutionNotFound};
    match error {
        SubstitutionNotFound(_) | RecursionDepthExceeded { .. } => {
            anyhow!("cannot read {}: {error}", path.display())
        }
        // The others may quote a password.
        _ => anyhow!(
            "{} is not valid HOCON; check its brackets, quote values that hold `:`, `=`, `#` or \
             `,`, and write a backslash as \\\\",
            path.display()
        ),
    }
}

impl Reader {
    fn parse(&mut self, path: &Path) -> Result<RawObject> {
        let (name, mut text) = (path.display(), String::new());
        self.files += 1;
        ensure!(
            self.files <= MAX_FILES,
            "{name} is past the limit of {MAX_FILES} included files"
        );
        let read = File::open(path).and_then(|it| it.take(MAX_BYTES + 1).read_to_string(&mut text));
        let size = read.with_context(|| format!("cannot read {name}"))?;
        ensure!(
            size as u64 <= MAX_BYTES,
            "{name} is larger than the limit of 1 MiB"
        );
        let raw = HoconParser::new(StrRead::new(&for_the_library(
            text.trim_start_matches('\u{feff}'),
        )))
        .parse();
        let mut raw = raw.map_err(|it| mistake(path, it))?;
        self.complete(&mut raw, path)?;
        Ok(raw)
    }

    /// Notes the keys, and reads the included files.
    fn complete(&mut self, object: &mut RawObject, path: &Path) -> Result<()> {
        for field in &mut object.0 {
            match field {
                ObjectField::KeyValue { key, value, .. } => {
                    ensure!(
                        key.as_path().len() <= MAX_KEY_PARTS,
                        "{} has a key of more than {MAX_KEY_PARTS} parts",
                        path.display()
                    );
                    self.keys
                        .extend(key.as_path().into_iter().map(String::from));
                    if let RawValue::Object(inner) = value {
                        self.complete(inner, path)?;
                    }
                }
                ObjectField::Inclusion { inclusion, .. } => self.include(inclusion, path)?,
                ObjectField::NewlineComment(_) => {}
            }
        }
        Ok(())
    }

    fn include(&mut self, inclusion: &mut Inclusion, from: &Path) -> Result<()> {
        let path = match inclusion.location {
            None => from.with_file_name(&**inclusion.path),
            Some(Location::File) => inclusion.path.as_str().into(),
            Some(_) => bail!("{}: only files can be included", from.display()),
        };
        // The extension may be left out, and the file may be absent.
        let found = [path.clone(), path.with_added_extension("conf")]
            .into_iter()
            .find(|it| it.is_file());
        if let Some(path) = found.or(inclusion.required.then_some(path)) {
            inclusion.val = Some(Box::new(self.parse(&path)?));
        }
        Ok(())
    }

    /// `key = ${?UNSET}` must leave the key's earlier value, which the library would drop.
    fn drop_unset(&self, object: &mut RawObject) {
        object.0.retain_mut(|field| {
            match field {
                ObjectField::KeyValue {
                    value: RawValue::Substitution(it),
                    ..
                } if it.optional => {
                    let path = it.path.as_path();
                    return path.iter().all(|key| self.keys.contains(*key))
                        || std::env::var_os(path.join(".")).is_some();
                }
                ObjectField::KeyValue {
                    value: RawValue::Object(inner),
                    ..
                } => self.drop_unset(inner),
                ObjectField::Inclusion { inclusion, .. } => inclusion
                    .val
                    .iter_mut()
                    .for_each(|inner| self.drop_unset(inner)),
                _ => {}
            }
            true
        });
    }
}

/// The library takes a backslash in a comment for an escape, and fails on `# C:\data`. It also
/// keeps only the value of a number, where `1.10` may be a password. So comments go, and a number
/// that would be spelled anew gets quotes.
fn for_the_library(text: &str) -> String {
    let piece = r#"(?s:""".*?"{3,})|"(?:[^"\\\n]|\\.)*"|((?:#|//).*)|[\w.-]+"#;
    let piece = Regex::new(piece).expect("the pattern is valid");
    let replaced = piece.replace_all(text, |piece: &Captures| match &piece[0] {
        _ if piece.get(1).is_some() => String::new(),
        word if word.parse().is_ok_and(|it: Number| it.to_string() != word) => {
            format!("\"{word}\"")
        }
        other => other.to_owned(),
    });
    replaced.into_owned()
}

fn flatten(path: String, value: Json, entries: &mut Vec<(String, Json)>) {
    let Json::Object(members) = value else {
        return entries.push((path, value));
    };
    for (key, value) in members {
        let dot = if path.is_empty() { "" } else { "." };
        flatten(format!("{path}{dot}{key}"), value, entries);
    }
}

#[cfg(test)]
mod tests {
    use crate::dsbulk::Arguments;

    fn parse(text: &str) -> anyhow::Result<Arguments> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        Arguments::parse(&["-f".into(), file.path().to_str().unwrap().into()])
    }

    #[test]
    fn what_looks_like_a_number_keeps_its_text() {
        let long = "123456789012345678901234567890";
        for text in [
            "1.10",
            "007",
            "1e3",
            "-0",
            "12",
            long,
            "1.50 s",
            "/v/1.10/a",
            "a1.10",
        ] {
            let file = format!(
                "a = {text} # 1.0\ndsbulk {{ schema.table: ${{a}}, codec.nullStrings = [{text}] }}"
            );
            let settings = parse(&file).unwrap().settings;
            assert_eq!(settings.text("schema.table"), text);
            assert_eq!(settings.list("codec.nullStrings"), [text]);
        }
    }

    #[test]
    fn a_list_inside_a_map_is_a_mistake() {
        let file = "dsbulk.connector { name = json, json.generatorFeatures.A = [1] }";
        assert!(parse(file).is_err());
    }
}
