//! Planning a `cql` step.

use std::collections::HashSet;

use anyhow::Result;
use futures::TryStreamExt;

use super::blame::{At, blame};
use super::together;
use crate::cluster::{Connection, Reason, RequestLimits};
use crate::cql::{self, Kind, Statement};
use crate::spec::Cql;

/// Whatever is prepared takes room in the server's cache from the application's statements.
const MOST_PREPARED: usize = 200;

fn key(cql: &Cql) -> &'static str {
    if cql.file.is_some() {
        "file"
    } else {
        "statements"
    }
}

/// A statement, after the index of its entry in `statements` and its line there.
type Placed = (usize, usize, Statement);

fn placed(cql: &Cql) -> Result<Vec<Placed>> {
    let mut all = Vec::new();
    for (entry, text) in cql.statements.iter().enumerate() {
        let statements = cql::split(text).at(&[key(cql), &entry.to_string()])?;
        all.extend(
            statements
                .into_iter()
                .map(|(line, statement)| (entry, line, statement)),
        );
    }
    Ok(all)
}

pub fn statements(cql: &Cql) -> Result<Vec<Statement>> {
    Ok(placed(cql)?
        .into_iter()
        .map(|(.., statement)| statement)
        .collect())
}

fn fault(cql: &Cql, (entry, line, statement): &Placed, why: &str) -> anyhow::Error {
    let place = cql
        .file
        .as_ref()
        .map(|file| format!("{}, line {line}: ", file.display()));
    blame(
        &[key(cql), &entry.to_string()],
        format!(
            "{}`{}`: {why}",
            place.unwrap_or_default(),
            statement.abridged()
        ),
    )
}

pub fn validate(cql: &Cql, read_only: bool) -> Result<()> {
    let all = placed(cql)?;
    if all.is_empty() {
        return Err(blame(&[key(cql)], "there is no statement to run"));
    }
    let is_path = |text: &str| text.ends_with(".cql") && !text.contains(char::is_whitespace);
    if let Some(path) = all.iter().find(|(.., statement)| is_path(&statement.text)) {
        return Err(fault(
            cql,
            path,
            "this is no statement; name a file under `file`",
        ));
    }
    match all
        .iter()
        .find(|(.., statement)| read_only && !statement.only_reads())
    {
        Some(write) => Err(fault(
            cql,
            write,
            "the cluster is `read_only`, and this would change it",
        )),
        None => Ok(()),
    }
}

/// Has the server parse one statement of each shape. With `schema_is_final`, it also checks the
/// names in those that come before the script's own first change.
pub async fn plan(
    cql: &Cql,
    connection: &Connection,
    mut schema_is_final: bool,
) -> Result<Vec<Statement>> {
    let limits = RequestLimits::new(&cql.limits.executor);
    let (all, mut shapes, mut chosen) = (placed(cql)?, HashSet::new(), Vec::new());
    for placed @ (.., statement) in &all {
        schema_is_final &= !(statement.changes_schema() || statement.is_use());
        let is_name = |at: &usize| {
            statement.tokens[*at].kind != Kind::Text
                && !statement.spelling(*at).starts_with(char::is_numeric)
        };
        let shape: Vec<_> = (0..statement.len())
            .filter(is_name)
            .map(|at| statement.spelling(at))
            .collect();
        // The server stores what it prepares.
        if statement.has_password() || shapes.len() == MOST_PREPARED || !shapes.insert(shape) {
            continue;
        }
        let is_data = statement.is_any(0, &["insert", "update", "delete", "begin", "select"]);
        chosen.push(check(
            cql,
            placed,
            schema_is_final && is_data,
            connection,
            &limits,
        ));
    }
    together(chosen).try_collect::<()>().await?;
    Ok(all.into_iter().map(|(.., statement)| statement).collect())
}

async fn check(
    cql: &Cql,
    placed: &Placed,
    checks_names: bool,
    connection: &Connection,
    limits: &RequestLimits,
) -> Result<()> {
    match connection.prepare(&placed.2.text, limits).await {
        Err(failure)
            if failure.reason == Reason::Syntax || (checks_names && !failure.is_transient()) =>
        {
            Err(fault(cql, placed, &failure.message))
        }
        _ => Ok(()),
    }
}
