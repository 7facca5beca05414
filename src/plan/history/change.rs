//! What has changed in a step, or in its input, since it ran.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use crate::cql::Statement;
use crate::plan::{Step, copy, load, script};
use crate::row::on_worker;
use crate::spec::Verb;
use crate::state::{Checkpoint, Record, Site, Touch};
use crate::storage::Input;

/// Tuning, secrets, and what the target or the content of the input already stands for.
const NO_MEANING: &[&str] = &[
    "executor",
    "max_errors",
    "allow_rejects",
    "expect",
    "sensitive",
    "from.cluster",
    "from.table",
    "from.url",
    "from.url_list",
    "from.recursive",
    "from.pattern",
    "from.headers",
    "from.store",
    "from.max_record_size",
    "to.cluster",
    "to.table",
    "to.url",
    "to.store",
    "to.overwrite",
    "to.keyspace",
    "to.create",
    "to.replication",
    "live",
    "accept_inexact",
];

impl Step {
    /// A digest of each setting or statement that decides the result. `salt` is the record's key.
    pub fn meaning(&self, salt: &str) -> Result<BTreeMap<String, String>> {
        let mut texts = BTreeMap::from([("the verb".to_owned(), self.kind().to_owned())]);
        match &self.spec().verb {
            Verb::Cql(cql) => {
                let statements = script::statements(cql)?;
                texts.extend(
                    statements
                        .iter()
                        .enumerate()
                        .map(|(at, it)| (Self::statement_key(at), it.canonical())),
                );
            }
            _ => flatten("", self.written(), &mut texts),
        }
        let digest = |text: String| hex::encode(&Sha256::digest(format!("{salt}{text}"))[..12]);
        Ok(texts
            .into_iter()
            .map(|(key, text)| (key, digest(text)))
            .collect())
    }

    /// How a load's input differs from the one that `record` knows.
    pub async fn changed_input(&self, record: &Record) -> Result<Option<String>> {
        let Verb::Load(load) = &self.spec().verb else {
            return Ok(None);
        };
        let (before, reached_end) = (record.progress.clone(), record.reached_end());
        let inputs = load::list(load, &self.loaded.base).await?;
        on_worker(move || input(&before, reached_end, &inputs)).await
    }

    pub fn statement_key(index: usize) -> String {
        format!("statement {}", index + 1)
    }
}

fn flatten(path: &str, value: &Json, texts: &mut BTreeMap<String, String>) {
    let is_cql = [".query", ".where", ".cql"]
        .iter()
        .any(|key| path.ends_with(key));
    let text = match value {
        _ if NO_MEANING.contains(&path) => return,
        // Of the step that a `verify` checks, the ends count too.
        _ if path.starts_with("compares.")
            && [".executor", ".headers", ".store"]
                .iter()
                .any(|it| path.ends_with(it)) =>
        {
            return;
        }
        Json::Object(entries) => {
            for (key, value) in entries {
                flatten(
                    format!("{path}.{key}").trim_start_matches('.'),
                    value,
                    texts,
                );
            }
            return;
        }
        Json::String(text) if is_cql => {
            Statement::parse(text).map_or(text.clone(), |it| it.canonical())
        }
        Json::String(text) if path == "filter" || path.ends_with(".expr") => text.trim().to_owned(),
        other => other.to_string(),
    };
    texts.insert(format!("`{path}`"), text);
}

/// The settings that were added, removed or changed.
pub fn settings(before: &BTreeMap<String, String>, now: &BTreeMap<String, String>) -> Vec<String> {
    let keys: BTreeSet<&String> = before.keys().chain(now.keys()).collect();
    keys.into_iter()
        .filter(|key| before.get(*key) != now.get(*key))
        .cloned()
        .collect()
}

/// How the table that a copy reads differs from the one that it read, as far as can be seen.
pub fn source(step: &Step, record: &Record) -> Result<Option<String>> {
    let (Verb::Copy(copy), Some(now), Some(then)) =
        (step.spec().verb.subject(), &step.source, &record.source)
    else {
        return Ok(None);
    };
    let (now, then, name) = (&now.site, &then.site, copy::names(copy)?.0);
    let is_it = |it: &Touch| it.keyspace == name.keyspace && it.table.as_ref() == Some(&name.table);
    Ok(if !then.touches.iter().any(is_it) {
        Some("the source table".to_owned())
    } else if now.nodes.is_empty() || now.shares_cluster(then) || now.resembles(then) {
        None
    } else {
        Some("the source cluster".to_owned())
    })
}

/// Whether the source of a copy has been dropped and made anew since it was read.
pub fn source_is_replaced(step: &Step, record: &Record) -> bool {
    let id = |site: &Site| site.touches.first()?.id.clone();
    let (now, then) = (step.source.as_ref(), record.source.as_ref());
    now.zip(then).is_some_and(|(now, then)| {
        now.site.shares_cluster(&then.site)
            && now.site.overlaps(&then.site)
            && id(&now.site).is_some_and(|now| Some(now) != id(&then.site))
    })
}

/// The first difference among the inputs. Those that were not reached yet are free to change.
fn input(before: &Checkpoint, reached_end: bool, now: &[Input]) -> Result<Option<String>> {
    let (had, has) = (before.inputs.count(), now.len());
    if has < had || (reached_end && has > had) {
        return Ok(Some(format!(
            "the number of input files (from {had} to {has})"
        )));
    }
    let name = |index: usize| now[index].name().to_owned();
    let changed = before.inputs.changed(|index| identity(&now[index]), name)?;
    Ok(changed.map(|which| format!("the content of {which}")))
}

/// What the content is known by. A download without an ETag is fetched for the purpose.
pub fn identity(input: &Input) -> Result<String> {
    let folders = input
        .folder_fields
        .iter()
        .map(|it| format!("/{}", it.folder));
    Ok(content_identity(input)? + &folders.collect::<String>())
}

fn content_identity(input: &Input) -> Result<String> {
    if let Some(identity) = input.identity()? {
        return Ok(identity);
    }
    let (mut content, mut hash, mut buffer) =
        (input.open(Arc::default())?, Sha256::new(), vec![0; 1 << 16]);
    loop {
        match content.read(&mut buffer)? {
            0 => return Ok(hex::encode(&hash.finalize()[..16])),
            length => hash.update(&buffer[..length]),
        }
    }
}
