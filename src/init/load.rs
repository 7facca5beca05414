//! Drafts a load: fields are matched to a table's columns, or make those of a new table.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use indexmap::IndexSet;
use serde_json::{Value as Json, json};

use super::Request;
use super::sample::Sample;
use crate::cluster::{Connection, Table};
use crate::row::{FieldRef, closest, ident, on_worker, printable};
use crate::spec::{TableName, may_hold_secret};

pub async fn draft(request: &Request, from: &str, to: &TableName) -> Result<String> {
    let (url, encoding) = (from.to_owned(), request.encoding.clone());
    let sample = on_worker(move || Sample::take(&url, encoding)).await;
    let reworded = |error| anyhow!(format!("{error:#}").replace("`encoding`", "--encoding"));
    let mut sample = sample.map_err(reworded)?;
    let connection = match request.connect().await {
        // A rehearsal needs no cluster.
        Err(error) if request.host.is_none() && request.username.is_none() => {
            tracing::warn!("{error:#}\nThe draft makes the table, in case it is missing");
            None
        }
        connection => Some(connection?),
    };
    let table = match &connection {
        Some(connection) => connection.table(to).await?,
        None => None,
    };
    if let (Some(connection), None) = (&connection, &table)
        && let Err(missing) = connection.existing_table(to).await
    {
        tracing::info!("The draft makes {to}, as {missing}");
    }
    // History goes by the name, and the next file for this table is another migration.
    let file = Path::new(from)
        .file_name()
        .filter(|_| !may_hold_secret(from));
    let file = file.map_or("url".into(), |it| snake_case(&it.to_string_lossy()));
    let mut values = json!({
        "name": format!("{}-from-{file}", to.table),
        "encoding": request.encoding,
        "preserve": sample.take_metadata(),
        "has_faults": sample.has_faults,
        "from": request.url(from)?,
        "to": to.to_string(),
        "delimiter": sample.delimiter,
        "records": sample.records,
        "is_whole": sample.is_whole,
    });
    let made = column_names(&sample);
    let columns = match &table {
        Some(table) => {
            ensure!(request.key.is_none(), "{to} exists; leave out --key");
            matched(&sample, &made, table, &mut values)
        }
        None => {
            values["create"] = create(&sample, &made, to, request.key.as_deref())?;
            values["create"]["replicas"] = replicas(connection.as_ref(), to).await?.into();
            made.into_iter().map(Some).collect()
        }
    };
    let (mut mapping, mut spare) = (Vec::new(), Vec::new());
    for (field, column) in sample.fields.keys().zip(columns) {
        let field = match field {
            FieldRef::Name(name) => json!(name),
            FieldRef::Position(position) => {
                values["by_position"] = true.into();
                json!(position)
            }
        };
        match column {
            Some(column) if field == column => {}
            Some(column) => mapping.push((column, field)),
            None => spare.push(field),
        }
    }
    if !spare.is_empty() {
        tracing::warn!("Some fields have no column in {to}; map or ignore them in the draft");
    }
    (values["mapping"], values["spare"]) = (json!(mapping), json!(spare));
    request.render("load", values)
}

/// `First Name` and `firstName` are both `first_name`.
fn snake_case(name: &str) -> String {
    let mut spaced = String::new();
    for c in name.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(c);
    }
    let words = spaced.split(|c: char| !c.is_alphanumeric());
    let words: Vec<_> = words.filter(|it| !it.is_empty()).collect();
    words.join("_").to_lowercase()
}

/// One for each field, and no two alike.
fn column_names(sample: &Sample) -> IndexSet<String> {
    let mut names = IndexSet::new();
    for (position, (field, values)) in sample.fields.iter().enumerate() {
        let mut name = match field {
            FieldRef::Name(name) => snake_case(name),
            FieldRef::Position(_) => snake_case(values.title.as_deref().unwrap_or_default()),
        };
        if name.is_empty() {
            name = format!("field_{position}");
        }
        while names.contains(&name) {
            name += &format!("_{position}");
        }
        names.insert(name);
    }
    names
}

/// Each field's column. Those left over are noted in `values`, each with a likely field.
fn matched(
    sample: &Sample,
    made: &IndexSet<String>,
    table: &Table,
    values: &mut Json,
) -> Vec<Option<String>> {
    let fields: Vec<_> = sample.fields.keys().map(ToString::to_string).collect();
    let (mut columns, mut unfilled) = (vec![None; fields.len()], Vec::new());
    for column in &table.columns {
        match fields.iter().position(|it| *it == column.name) {
            Some(at) => columns[at] = Some(column.name.clone()),
            None => unfilled.push(&column.name),
        }
    }
    unfilled.retain(|name| {
        let free = made.get_index_of(&snake_case(name));
        let free = free.filter(|at| columns[*at].is_none());
        free.map(|at| columns[at] = Some((*name).clone())).is_none()
    });
    let spare = fields.iter().zip(&columns).filter(|(_, it)| it.is_none());
    let likely = |name| (name, closest(name, spare.clone().map(|(it, _)| &**it)));
    values["unfilled"] = json!(
        unfilled
            .iter()
            .map(|it| likely(it.as_str()))
            .collect::<Vec<_>>()
    );
    columns
}

fn create(
    sample: &Sample,
    names: &IndexSet<String>,
    table: &TableName,
    given_key: Option<&str>,
) -> Result<Json> {
    // The server allows no others, and these need no quoting in YAML.
    let is_name = |it: &str| it.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    ensure!(
        is_name(&table.keyspace) && is_name(&table.table),
        "the names of a keyspace and a table can hold only letters, digits and underscores"
    );
    let listed = || Vec::from_iter(names.iter().take(30).map(String::as_str)).join(", ");
    let place = |name: &str| {
        let unknown = || {
            format!(
                "--key: no field is `{}`; they are {}",
                printable(name),
                listed()
            )
        };
        names.get_index_of(&snake_case(name)).with_context(unknown)
    };
    let key = match given_key {
        None => sample.key().with_context(|| {
            format!(
                "the first fields do not tell the records apart; name the primary key with \
                 --key, from {}",
                listed()
            )
        })?,
        Some(given) => given.split(',').map(place).collect::<Result<_>>()?,
    };
    let is_unique = sample.is_unique(&key);
    let mut key: Vec<_> = key.iter().map(|at| ident(&names[*at])).collect();
    if let Some((partition, _)) = given_key.and_then(|it| it.split_once(')')) {
        let columns = ..partition.split(',').count();
        let together = format!("({})", key[columns].join(", "));
        key.splice(columns, [together.into()]);
    }
    if !is_unique {
        tracing::warn!(
            "Some records lack that key or share it. Of those that share it, only the last is kept"
        );
    } else if given_key.is_none() {
        tracing::warn!("The primary key ({}) is a guess; check it", key.join(", "));
    }
    let columns = names.iter().zip(sample.fields.values());
    let columns = columns.map(|(name, it)| format!("{} {}", ident(name), it.guess.cql()));
    Ok(json!({
        "keyspace": ident(&table.keyspace),
        "columns": columns.collect::<Vec<_>>(),
        "key": key,
        "guessed_key": given_key.is_none(),
        "is_unique": is_unique,
    }))
}

/// For the keyspace, if it must be made.
async fn replicas(connection: Option<&Connection>, table: &TableName) -> Result<Option<usize>> {
    Ok(match connection {
        Some(it) if it.has_keyspace(&table.keyspace).await? => None,
        Some(it) => Some(it.local_nodes().len().clamp(1, 3)),
        None => Some(1),
    })
}
