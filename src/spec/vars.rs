//! Values for templates: those given from outside, and those that a spec declares.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, bail};
use indexmap::IndexMap;
use minijinja::Value;

use super::Purpose;
use super::conform::Reader;
use super::mistake::{Mistake, Mistakes};
use super::source::Source;
use super::template::{Failure, Templates, is_template};
use super::yaml::{self, Kind, Node, Scalar};

/// What `--var` and `--var-file` gave. None of it is ever rendered.
#[derive(Default)]
pub struct Vars {
    from_files: IndexMap<String, Value>,
    pub(super) pairs: IndexMap<String, String>,
}

impl Vars {
    /// A later file wins over an earlier one, and `name=value` pairs win over files.
    pub fn new(var_files: &[PathBuf], pairs: &[String]) -> anyhow::Result<Self> {
        let mut vars = Self::default();
        for path in var_files {
            let source = Source::read(path)?;
            let Kind::Map(entries) = parse(&source)?.kind else {
                bail!("{} must hold lines of `name: value`", source.name);
            };
            for (name, entry) in entries.into_iter().filter(|(_, e)| !e.value.is_null()) {
                vars.from_files.insert(name, untyped(&entry.value));
            }
        }
        for pair in pairs {
            let (name, value) = (pair.split_once('='))
                .filter(|(name, _)| !name.trim().is_empty())
                .context("--var takes `name=value`")?;
            vars.pairs.insert(name.trim().to_owned(), value.to_owned());
        }
        Ok(vars)
    }

    /// Defines these and then the rest of `declared`, each of which may use those before it.
    pub(super) fn define(&self, declared: Option<&Node>, reader: &mut Reader) {
        let files = self.from_files.iter();
        for (name, value) in files.filter(|(name, _)| !self.pairs.contains_key(*name)) {
            reader.templates.define(name, Ok(value.clone()));
        }
        for (name, text) in &self.pairs {
            let default = declared.and_then(|vars| vars.entry(name));
            let value = match default.map(|entry| &entry.value.kind) {
                Some(Kind::List(_) | Kind::Map(_)) => {
                    let (name, text) = (format!("--var {name}"), text.clone());
                    let parsed = parse(&Arc::new(Source { name, text }));
                    let is_list = matches!(default.map(|it| &it.value.kind), Some(Kind::List(_)));
                    let value = |node: Node| match node.kind {
                        // One entry needs no brackets.
                        Kind::Scalar(..) if is_list && !node.is_null() => {
                            vec![untyped(&node)].into()
                        }
                        _ => untyped(&node),
                    };
                    parsed.map(value).map_err(|mistakes| {
                        reader.mistakes.extend(mistakes.0);
                        Failure::Reported
                    })
                }
                _ => Ok(bare(text)),
            };
            reader.templates.define(name, value);
        }
        let entries = match declared {
            Some(Node {
                kind: Kind::Map(entries),
                ..
            }) => entries,
            Some(node) if !node.is_null() => return reader.report(node.place, "expected a map"),
            _ => return,
        };
        for (name, entry) in entries {
            reader.templates.used.insert(name.clone());
            if self.pairs.contains_key(name) || self.from_files.contains_key(name) {
                continue;
            }
            let value = if entry.value.is_null() {
                let mistake = Mistake::general(format!("the var `{name}` needs a value"));
                Err(Failure::Unset(
                    mistake.help(format!("pass it with --var {name}=...")),
                ))
            } else {
                rendered(&entry.value, &mut reader.templates)
            };
            let value = value.map_err(|failure| match failure {
                // It is a mistake only once it is used for something other than a secret.
                Failure::Unset(_) if reader.purpose == Purpose::Validate => failure,
                _ => {
                    reader.fail(entry.key, failure);
                    Failure::Reported
                }
            });
            reader.templates.define(name, value);
        }
    }
}

/// Parses YAML of which any line may be a secret.
fn parse(source: &Arc<Source>) -> Result<Node, Mistakes> {
    let mut mistakes = Vec::new();
    match yaml::parse(source, &mut mistakes) {
        Ok(node) if mistakes.is_empty() => return Ok(node),
        Ok(_) => {}
        Err(mistake) => mistakes.push(mistake),
    }
    Err(Mistakes(
        mistakes.into_iter().map(Mistake::concealed).collect(),
    ))
}

/// Booleans and plain integers get their type. Whatever else looks like a number keeps its text.
fn bare(text: &str) -> Value {
    match (text, text.parse::<i64>()) {
        ("true" | "True" | "TRUE", _) => true.into(),
        ("false" | "False" | "FALSE", _) => false.into(),
        (_, Ok(number)) if number.to_string() == text => number.into(),
        _ => text.into(),
    }
}

pub fn untyped(node: &Node) -> Value {
    match &node.kind {
        Kind::Scalar(_, Scalar::Null) | Kind::Broken => ().into(),
        Kind::Scalar(text, Scalar::Bare) => bare(text),
        Kind::Scalar(text, _) => text.into(),
        Kind::List(items) => items.iter().map(untyped).collect(),
        Kind::Map(entries) => {
            Value::from_pairs(entries.iter().map(|(k, e)| (k, untyped(&e.value))))
        }
    }
}

/// `untyped`, with the templates in `node` rendered.
pub fn rendered(node: &Node, templates: &mut Templates) -> Result<Value, Failure> {
    match &node.kind {
        Kind::Broken => Err(Failure::Reported),
        Kind::Scalar(text, Scalar::Written) if is_template(text) => templates
            .evaluate(text, node.place)
            .map(|node| untyped(&node)),
        Kind::Scalar(..) => Ok(untyped(node)),
        Kind::List(items) => items.iter().map(|item| rendered(item, templates)).collect(),
        Kind::Map(entries) => (entries.iter())
            .map(|(key, entry)| Ok((key, rendered(&entry.value, templates)?)))
            .collect::<Result<Vec<_>, _>>()
            .map(Value::from_pairs),
    }
}
