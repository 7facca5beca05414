//! A copy's source cluster, and a step for each table of a keyspace.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use glob::Pattern;
use serde_json::{Value as Json, json};

use super::{keyspace, names};
use crate::cluster::{Connection, Connections};
use crate::plan::blame::{At, blame, refuse};
use crate::plan::{Step, footprint};
use crate::row::did_you_mean;
use crate::spec::{self, Copy, TableName, Verb, fill};
use crate::state::{Effect, Site};

/// One table's share of a step.
#[derive(Clone)]
pub struct Part {
    pub spec: spec::Step,
    /// Its verb as plain data.
    pub written: Json,
}

#[derive(Clone)]
pub struct SourceEnd {
    /// A finished copy needs none, so a failure waits until it is asked for.
    connection: Result<Arc<Connection>, String>,
    /// As it was when the plan was made. Empty without a connection.
    pub site: Site,
    /// How many tables the step was expanded into.
    pub tables: usize,
}

impl Step {
    pub fn source(&self) -> Result<&Arc<Connection>> {
        match &self.source {
            Some(end) => end.connection.as_ref().at(&["from", "cluster"]),
            None => Ok(&self.connection),
        }
    }

    /// Whether the two are tables of one step.
    pub fn is_sibling_of(&self, other: &Self) -> bool {
        self.part.is_some() && self.index == other.index && Arc::ptr_eq(&self.loaded, &other.loaded)
    }
}

fn patterns(texts: &[String], key: &str) -> Result<Vec<Pattern>> {
    texts
        .iter()
        .map(|it| Pattern::new(it).at(&["from", key]))
        .collect()
}

pub(super) fn validate(copy: &Copy) -> Result<()> {
    let Copy { from, to, .. } = copy;
    refuse(
        &["to", "keyspace"],
        to.table.is_some() && to.keyspace.is_some(),
        "`table` names its keyspace already; keep one",
    )?;
    refuse(
        &["to", "replication"],
        !to.replication.is_empty() && !to.create,
        "`replication` needs `create: true`",
    )?;
    refuse(
        &["to", "replication"],
        !to.replication.is_empty() && !to.replication.contains_key("class"),
        "`class` is missing",
    )?;
    let Some(name) = &from.keyspace else {
        let why = "it needs a `keyspace` under `from`";
        refuse(&["from", "include"], !from.include.is_empty(), why)?;
        refuse(&["from", "exclude"], !from.exclude.is_empty(), why)?;
        refuse(&["tables"], !copy.tables.is_empty(), why)?;
        return names(copy).map(drop);
    };
    refuse(
        &["to", "table"],
        to.table.is_some(),
        "a keyspace is copied to a `keyspace`; rename single tables under `tables`",
    )?;
    keyspace(name, "from")?;
    to.keyspace
        .as_ref()
        .map(|it| keyspace(it, "to"))
        .transpose()?;
    patterns(&from.include, "include")
        .and(patterns(&from.exclude, "exclude"))
        .map(drop)
}

fn matching(copy: &Copy, all: &BTreeSet<String>) -> Result<Vec<String>> {
    let (include, exclude) = (
        patterns(&copy.from.include, "include")?,
        patterns(&copy.from.exclude, "exclude")?,
    );
    let fits = |patterns: &[Pattern], name: &str| patterns.iter().any(|it| it.matches(name));
    let is_taken =
        |name: &&String| (include.is_empty() || fits(&include, name)) && !fits(&exclude, name);
    Ok(all.iter().filter(is_taken).cloned().collect())
}

/// Those of the keyspace's tables that the step takes. A name that fits none is a likely typo.
fn chosen(copy: &Copy, all: &BTreeSet<String>) -> Result<Vec<String>> {
    let (include, exclude) = (
        patterns(&copy.from.include, "include")?,
        patterns(&copy.from.exclude, "exclude")?,
    );
    let unknown = |path: &[&str], name: &str| {
        let hint = did_you_mean(name, all.iter().map(String::as_str));
        blame(
            path,
            format!("`{name}` fits no table of the keyspace{hint}"),
        )
    };
    for (key, patterns) in [("include", &include), ("exclude", &exclude)] {
        let is_idle = |it: &&Pattern| !all.iter().any(|name| it.matches(name));
        // A wildcard may be there for tables that only some clusters have.
        let is_mistake =
            |it: &&Pattern| key == "include" || Pattern::escape(it.as_str()) == it.as_str();
        if let Some(idle) = patterns.iter().filter(is_idle).find(is_mistake) {
            return Err(unknown(&["from", key], idle.as_str()));
        }
    }
    if let Some(name) = copy.tables.keys().find(|name| !all.contains(*name)) {
        return Err(unknown(&["tables", name], name));
    }
    let taken = matching(copy, all)?;
    if taken.is_empty() {
        return Err(blame(
            &["from", "keyspace"],
            "the source has no such keyspace, or no table to copy in it",
        ));
    }
    Ok(taken)
}

fn source_keyspace(copy: &Copy) -> Result<String> {
    keyspace(copy.from.keyspace.as_deref().unwrap_or_default(), "from")
}

/// The copy of one table of a keyspace, as plain data.
pub fn for_table(written: &Json, table: &str) -> Result<Json> {
    let mut own = written["tables"].get(table).cloned().unwrap_or(json!({}));
    let mut shared = written.clone();
    let remove = |from: &mut Json, key| from.as_object_mut().and_then(|it| it.shift_remove(key));
    if let Some(to) = remove(&mut own, "to") {
        own["to"] = json!({ "table": to });
        remove(&mut shared["to"], "keyspace");
    }
    remove(&mut shared, "tables");
    let [name, ..] = ["keyspace", "include", "exclude"].map(|key| remove(&mut shared["from"], key));
    let keyspace = keyspace(
        name.as_ref().and_then(Json::as_str).unwrap_or_default(),
        "from",
    )?;
    shared["from"]["table"] = TableName {
        keyspace,
        table: table.to_owned(),
    }
    .to_string()
    .into();
    give_way(&mut shared, &own);
    fill(&mut own, &shared);
    Ok(own)
}

/// A value has one source, so where a table names its own, the step's must not merge with it.
fn give_way(shared: &mut Json, own: &Json) {
    for (key, shared) in shared.as_object_mut().into_iter().flatten() {
        let sources = match (key.as_str(), shared, &own[key]) {
            ("mapping", Json::Object(columns), own) => {
                Vec::from_iter(columns.iter_mut().map(|(name, it)| (it, &own[name])))
            }
            ("ttl" | "timestamp", shared, own) => vec![(shared, own)],
            _ => continue,
        };
        for (shared, own) in sources.into_iter().filter(|(_, own)| !own.is_null()) {
            give_way(shared, own);
            if let Json::Object(shared) = shared {
                shared.retain(|key, _| !["field", "value", "expr", "cql"].contains(&key.as_str()));
            }
        }
    }
}

/// The keyspace's tables and those that the `earlier` steps are going to create.
async fn expected(copy: &Copy, source: &Connection, earlier: &[Step]) -> Result<Vec<String>> {
    let keyspace = source_keyspace(copy)?;
    let (now, nodes) = (source.base_tables(&keyspace).await?, source.node_ids());
    let mut all = now.clone();
    for step in earlier
        .iter()
        .filter(|it| it.connection.node_ids().iter().any(|it| nodes.contains(it)))
    {
        let views = footprint::views(&step.spec().verb)?;
        for touch in footprint::touches(&step.spec().verb)?
            .into_iter()
            .filter(|it| it.keyspace == keyspace)
        {
            match (touch.effect, touch.table) {
                (Effect::Create, Some(table)) if !views.contains(&table) => drop(all.insert(table)),
                // One that exists may have been made again since, and must not be missed.
                (Effect::Drop, Some(table)) if !now.contains(&table) => drop(all.remove(&table)),
                (Effect::Drop, None) => all.clone_from(&now),
                _ => {}
            }
        }
    }
    chosen(copy, &all)
}

/// The tables that earlier runs copied, if they got to them all.
async fn remembered(step: &Step, copy: &Copy) -> Result<Option<Vec<String>>> {
    let (prefix, nodes) = (format!("{}/", step.id()), step.connection.node_ids());
    let mut records = step.store.records().await?;
    records.retain(|it| {
        it.spec == step.loaded.spec.name && it.site.nodes.iter().any(|it| nodes.contains(it))
    });
    let own = || {
        records.iter().filter_map(|it| {
            Some((
                it.step.strip_prefix(&prefix)?,
                it.source.as_ref()?,
                it.ran_at,
            ))
        })
    };
    let names: BTreeSet<_> = own().map(|(name, ..)| name.to_owned()).collect();
    let names = matching(copy, &names)?;
    let latest = own().max_by_key(|(.., ran_at)| *ran_at);
    Ok(latest
        .filter(|(_, source, _)| names.len() >= source.tables)
        .map(|_| names))
}

/// Connects a copy to its source, and makes a step of each table. Other steps stay as they are.
pub async fn expand(
    mut step: Step,
    earlier: &[Step],
    connections: &mut Connections,
) -> Result<Vec<Step>> {
    let loaded = Arc::clone(&step.loaded);
    let whole = &loaded.spec.steps[step.index];
    let Verb::Copy(copy) = whole.verb.subject() else {
        return Ok(vec![step]);
    };
    let cluster = copy.from.cluster.as_deref().unwrap_or_default();
    let connection = connections.attempt(&loaded, cluster).await;
    let mut end = SourceEnd {
        connection,
        site: Site::default(),
        tables: 1,
    };
    if copy.from.keyspace.is_none() {
        step.source = Some(end);
        return Ok(vec![step]);
    }
    let found = match &end.connection {
        Ok(source) => expected(copy, source, earlier).await,
        Err(why) => Err(blame(&["from", "cluster"], why)),
    };
    let is_gone = match &end.connection {
        Ok(source) => !source.has_keyspace(&source_keyspace(copy)?).await?,
        Err(_) => true,
    };
    let tables = match found {
        Err(error) if is_gone => remembered(&step, copy).await?.ok_or(error)?,
        found => found?,
    };
    end.tables = tables.len();
    let part = |table: &String| {
        let written = &loaded.written[step.index];
        let (verb, written) = match &whole.verb {
            Verb::Verify(verify) => crate::plan::verify::for_table(verify, written, table)?,
            _ => {
                let written = for_table(written, table)?;
                (
                    Verb::Copy(serde_json::from_value(written.clone())?),
                    written,
                )
            }
        };
        let spec = spec::Step {
            id: format!("{}/{table}", whole.id),
            verb,
            ..whole.clone()
        };
        let mut own = Step::new(
            &loaded,
            step.index,
            Arc::clone(&step.connection),
            &step.store,
        );
        (own.part, own.source) = (Some(Part { spec, written }), Some(end.clone()));
        Ok(own)
    };
    tables.iter().map(part).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tables_own_source_of_a_value_replaces_the_steps() {
        let written = json!({
            "from": { "keyspace": "k" },
            "ttl": { "field": "a" },
            "timestamp": { "field": "a", "unit": "ms" },
            "mapping": { "value": { "field": "a", "ttl": { "field": "a" } }, "b": { "field": "a" } },
            "tables": { "t": {
                "ttl": { "value": "0" },
                "timestamp": { "expr": "b" },
                "mapping": { "value": { "expr": "b", "ttl": { "value": "1" } } },
            } },
        });
        let expected = json!({
            "from": { "table": "k.t" },
            "ttl": { "value": "0" },
            "timestamp": { "expr": "b", "unit": "ms" },
            "mapping": { "value": { "expr": "b", "ttl": { "value": "1" } }, "b": { "field": "a" } },
        });
        assert_eq!(for_table(&written, "t").unwrap(), expected);
    }
}
