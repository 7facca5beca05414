//! What a copy needs of its two clusters, and its settings for nodes of one replica.

use serde_json::Value as Json;

use super::needs::Needs;
use crate::plan::copy::{keyspace, names};
use crate::spec::Copy;

/// What does not parse is for the planner to report.
pub fn need_source(copy: &Copy, needs: &mut Needs) {
    match &copy.from.keyspace {
        Some(name) => keyspace(name, "from")
            .into_iter()
            .for_each(|it| needs.whole_keyspace(&it)),
        None => names(copy)
            .into_iter()
            .for_each(|(from, _)| needs.table(from)),
    }
}

pub fn need_target(copy: &Copy, needs: &mut Needs) {
    let mut tables: Vec<_> = copy
        .tables
        .values()
        .filter_map(|it| it.to.as_ref()?.parse().ok())
        .collect();
    match &copy.from.keyspace {
        None => tables.extend(names(copy).map(|(_, to)| to)),
        Some(_) if copy.to.create => {}
        Some(from) => {
            let name = keyspace(copy.to.keyspace.as_ref().unwrap_or(from), "to");
            name.into_iter().for_each(|it| needs.whole_keyspace(&it));
        }
    }
    for table in tables {
        if copy.to.create {
            needs.created(table);
        } else {
            needs.table(table);
        }
    }
}

/// The tables of a keyspace get their settings from `written`, so both must change.
pub fn adapt(copy: &mut Copy, written: &mut Json) {
    // The sandbox has only a sample, and perhaps another partitioner.
    (copy.from.rows.tokens, copy.to.replication) = Default::default();
    let adapt_table = |settings: &mut Json| {
        remove(settings, "from", "tokens");
        relax(settings);
    };
    remove(written, "to", "replication");
    adapt_table(written);
    if let Some(Json::Object(tables)) = written.get_mut("tables") {
        tables.values_mut().for_each(adapt_table);
    }
}

/// Takes out a consistency level that one replica cannot meet.
pub fn relax(written: &mut Json) {
    if matches!(
        written["executor"]["consistency"].as_str(),
        Some("TWO" | "THREE")
    ) {
        remove(written, "executor", "consistency");
    }
}

fn remove(owner: &mut Json, parent: &str, key: &str) {
    if let Some(Json::Object(settings)) = owner.get_mut(parent) {
        settings.shift_remove(key);
    }
}
