//! Copies of the real cluster's keyspaces, types, tables and indexes.

use std::collections::HashSet;

use anyhow::{Context, Result};
use indexmap::IndexSet;

use super::needs::{Name, Needs, names};
use crate::cluster::{Connection, Failure};
use crate::cql::{Action, ObjectKind, Statement};
use crate::row::ident;

/// The statements that create what is missing, in an order that works. It only reads.
pub async fn definitions(real: &Connection, needs: &Needs) -> Result<Vec<Statement>> {
    let keyspaces: IndexSet<_> = needs.missing.iter().map(|name| &name.keyspace).collect();
    let mut definitions = Vec::new();
    for keyspace in keyspaces {
        // What the real cluster lacks too is for the planner to report.
        if !real.has_keyspace(keyspace).await? {
            continue;
        }
        let described = real
            .describe(&format!("KEYSPACE {}", ident(keyspace)))
            .await?;
        let statements = described.iter().map(|text| crate::cql::split(text));
        let statements = statements
            .flatten()
            .flatten()
            .map(|(_, statement)| statement);
        definitions.extend(select(statements.collect(), keyspace, needs));
    }
    Ok(definitions)
}

/// Those that are missing, all that they build on, and the indexes of their tables.
fn select(mut described: Vec<Statement>, keyspace: &str, needs: &Needs) -> Vec<Statement> {
    let mut wanted: HashSet<Name> = needs.missing.iter().cloned().collect();
    wanted.insert(Name::of_keyspace(keyspace));
    // A definition comes after those it builds on.
    for statement in described.iter().rev() {
        let names = names(statement, Some(keyspace));
        let with_keyspace = |own: &Name| {
            own.kind == ObjectKind::Table
                && needs.whole.contains(keyspace)
                && !needs.settled.contains(own)
        };
        if names
            .first()
            .is_some_and(|(_, own)| wanted.contains(own) || with_keyspace(own))
        {
            wanted.extend(names.into_iter().map(|(_, name)| name));
        }
    }
    described.retain(|statement| match &names(statement, Some(keyspace))[..] {
        [(_, own), ..] if wanted.contains(own) => true,
        [(Action::Create, index), (Action::Change, table)] if table.kind == ObjectKind::Table => {
            wanted.contains(table) && !needs.settled.contains(index)
        }
        _ => false,
    });
    described
}

pub async fn create(node: &Connection, definitions: &[Statement]) -> Result<()> {
    for statement in definitions {
        let created = node.session.query_unpaged(portable(statement), ()).await;
        match created.map_err(Failure::from) {
            Ok(_) => tracing::debug!("Cloned: {}", statement.abridged()),
            // Another product's kind of index, which the steps may well do without.
            Err(failure) if statement.is_any(1, &["index", "custom"]) => {
                tracing::warn!(
                    "The sandbox does without `{}`: {failure}",
                    statement.abridged()
                );
            }
            Err(failure) => {
                return Err(failure)
                    .context(format!("the sandbox refused `{}`", statement.abridged()));
            }
        }
    }
    Ok(())
}

/// Keeps only the options that change what a query sees; the rest differ between products.
fn portable(statement: &Statement) -> String {
    if statement.is(1, "keyspace") {
        let name = statement.spelling(2);
        return format!(
            "CREATE KEYSPACE {name} WITH replication = {{'class': 'SimpleStrategy', 'replication_factor': 1}}"
        );
    }
    let with = statement.find(0..statement.len(), &["with"]);
    let Some(with) = with.filter(|_| statement.is_any(1, &["table", "materialized"])) else {
        return statement.text.clone();
    };
    let (mut text, mut joint) = (statement.text[..statement.offset(with)].to_owned(), "WITH");
    let mut start = with + 1;
    while start < statement.len() {
        let end = statement
            .find(start..statement.len(), &["and"])
            .unwrap_or(statement.len());
        if statement.is_any(start, &["clustering", "compact", "default_time_to_live"]) {
            text += &format!(
                " {joint} {}",
                &statement.text[statement.offset(start)..statement.offset(end)]
            );
            joint = "AND";
        }
        start = end + 1;
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_products_options_are_left_out() {
        let table = "CREATE TABLE k.t (a int, b int, PRIMARY KEY (a, b)) WITH CLUSTERING ORDER BY (b DESC) \
            AND tombstone_gc = {'mode': 'repair'} AND comment = 'x AND y' AND default_time_to_live = 5";
        let words: Vec<_> = portable(&Statement::parse(table).unwrap())
            .split_whitespace()
            .map(String::from)
            .collect();
        assert_eq!(
            words.join(" "),
            "CREATE TABLE k.t (a int, b int, PRIMARY KEY (a, b)) WITH CLUSTERING ORDER BY (b DESC) \
            AND default_time_to_live = 5"
        );
    }
}
