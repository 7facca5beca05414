//! Drafts a commented spec from a file, from a table or from a recipe. It only ever reads.

mod draft;
mod guess;
mod load;
mod recipes;
mod sample;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value as Json, json};

use crate::cluster::Connection;
use crate::row::{closest, ident, printable};
use crate::spec::{Cluster, OneOrMany, Secret, TableName, Tls};
use crate::storage::{format_by_name, local_path, strip_compression};
pub use recipes::RECIPES;

const DEFAULT_HOST: &str = "127.0.0.1:9042";
const PASSWORD_VARIABLE: &str = "CASSANDRA_PASSWORD";

#[derive(clap::Args)]
pub struct Request {
    /// A file, folder, glob or URL to load; a keyspace.table to unload or copy; or a recipe
    #[arg(long, value_name = "SOURCE", required_unless_present = "recipe")]
    from: Option<String>,
    /// The keyspace.table to write, or the file or folder to unload to
    #[arg(long, value_name = "TARGET")]
    to: Option<String>,
    /// Start from a ready-made spec
    #[arg(long, value_name = "NAME", conflicts_with = "from")]
    #[arg(value_parser = RECIPES.map(|(name, _)| name))]
    recipe: Option<String>,
    /// A node of the cluster, as HOST or HOST:PORT. Default: 127.0.0.1:9042
    #[arg(long)]
    host: Option<String>,
    /// For a copy to another cluster, a node of that one
    #[arg(long, value_name = "HOST", requires = "to")]
    to_host: Option<String>,
    /// The role to log in as. Its password is read from CASSANDRA_PASSWORD, or asked for
    #[arg(long, value_name = "ROLE")]
    username: Option<String>,
    /// Connect by TLS, and trust the authorities in this PEM file
    #[arg(long, value_name = "FILE")]
    ca: Option<String>,
    /// The primary key of a new table, as in CQL: `id`, `site,at` or `(site,day),at`. Default: a guess
    #[arg(long, value_name = "COLUMNS")]
    key: Option<String>,
    /// The file's character encoding, such as windows-1252. Default: UTF-8
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The spec to write, or - for standard output
    #[arg(short, long, value_name = "FILE", default_value = "migration.yaml")]
    pub output: PathBuf,
}

impl Request {
    pub async fn draft(&self) -> Result<String> {
        let from = (self.from.as_deref().or(self.recipe.as_deref())).unwrap_or_default();
        let recipe = RECIPES.iter().find(|(name, _)| *name == from);
        if let Some((_, text)) = recipe.filter(|_| self.recipe.is_some() || self.to.is_none()) {
            let settings = [&self.to, &self.host, &self.username, &self.ca, &self.key];
            ensure!(
                settings.iter().all(|it| it.is_none()),
                "a recipe takes its hosts and tables from its `vars`: leave out the other flags, \
                 and set those in the file or with `apply --var`"
            );
            return Ok((*text).to_owned());
        }
        let to = self.to.as_deref();
        match (table_name(from), to.and_then(table_name)) {
            (Some(from), Some(to)) => self.copy(&from, &to).await,
            _ if self.to_host.is_some() => bail!("--to-host is for a copy between two tables"),
            (Some(from), None) => self.unload(&from).await,
            (None, Some(to)) => load::draft(self, from, &to).await,
            (None, None) if let Some(to) = to => bail!(
                "neither `{}` nor `{}` names a table. Write keyspace.table, in letters, digits \
                 and underscores; for a whole keyspace, use --recipe copy-keyspace",
                printable(from),
                printable(to)
            ),
            (None, None) => match closest(from, RECIPES.map(|(name, _)| name)) {
                Some(name) if !Path::new(from).exists() => {
                    bail!("there is no such recipe; did you mean `{name}`?")
                }
                _ => bail!("add --to keyspace.table, to say where the file's rows go"),
            },
        }
    }

    async fn unload(&self, from: &TableName) -> Result<String> {
        let folder = format!("{}/", from.table);
        let values = json!({
            "name": format!("unload-{}", from.table),
            "from": from.to_string(),
            "to": self.url(self.to.as_ref().unwrap_or(&folder))?,
            "source": self.source(&self.connect().await?, from).await?,
        });
        self.render("unload", values)
    }

    async fn copy(&self, from: &TableName, to: &TableName) -> Result<String> {
        ensure!(
            from != to || self.to_host.is_some(),
            "--from and --to are the same table; add --to-host to copy it to another cluster"
        );
        let connection = self.connect().await?;
        // Else `users.xlsx` would make a keyspace.
        ensure!(
            self.to_host.is_some() || connection.has_keyspace(&to.keyspace).await?,
            "the cluster has no keyspace `{}`; create it, or for a file end the name with .csv, \
             .json, .jsonl, .parquet or .avro",
            to.keyspace
        );
        let values = json!({
            "name": format!("copy-{}", from.table),
            "from": from.to_string(),
            "to": to.to_string(),
            "to_host": self.to_host,
            "source": self.source(&connection, from).await?,
        });
        self.render("copy", values)
    }

    /// What a draft says about the table that it reads.
    async fn source(&self, connection: &Connection, name: &TableName) -> Result<Json> {
        ensure!(
            self.key.is_none() && self.encoding.is_none(),
            "--key and --encoding are for loading a file"
        );
        let table = connection.existing_table(name).await?;
        let columns: Vec<_> = table.columns.iter().map(|it| ident(&it.name)).collect();
        Ok(json!({ "columns": columns, "has_counters": table.has_counters() }))
    }

    fn host(&self) -> &str {
        self.host.as_deref().unwrap_or(DEFAULT_HOST)
    }

    async fn connect(&self) -> Result<Connection> {
        let password = Secret::Env {
            env: PASSWORD_VARIABLE.into(),
        };
        let cluster = Cluster {
            hosts: OneOrMany::Many(vec![self.host().into()]),
            username: self.username.clone(),
            password: (self.username.as_ref())
                .and(std::env::var_os(PASSWORD_VARIABLE).and(Some(password))),
            tls: self.ca.as_ref().map(|ca| Tls {
                ca: Some(ca.into()),
                ..Tls::default()
            }),
            ..Cluster::default()
        };
        let connection = Connection::open(&cluster, Path::new(".")).await;
        connection.context("cannot look at the cluster; check --host, --username and --ca")
    }

    /// A path as the spec must spell it, since a spec's paths start from its own folder.
    fn url(&self, typed: &str) -> Result<String> {
        let is_here = (self.output.parent()).is_none_or(|it| it.components().eq([]) || it == ".");
        if is_here || local_path(typed, Path::new(".")).is_none() || typed.starts_with("file:") {
            return Ok(typed.to_owned());
        }
        let (path, spec) = (
            std::path::absolute(typed)?,
            std::path::absolute(&self.output)?,
        );
        let inside = spec.parent().and_then(|it| path.strip_prefix(it).ok());
        let inside = inside.filter(|it| !it.as_os_str().is_empty() && !typed.ends_with('/'));
        Ok(inside.unwrap_or(&path).to_string_lossy().into_owned())
    }

    fn render(&self, kind: &str, mut values: Json) -> Result<String> {
        values["host"] = self.host().into();
        values["username"] = self.username.clone().into();
        values["password"] = PASSWORD_VARIABLE.into();
        values["ca"] = self.ca.as_ref().map(|it| self.url(it)).transpose()?.into();
        draft::render(kind, &values)
    }
}

/// `users.csv` could name a table too, but does not.
fn table_name(typed: &str) -> Option<TableName> {
    let is_file = Path::new(typed).exists()
        || strip_compression(typed) != typed
        || format_by_name(typed).is_some();
    typed.parse().ok().filter(|_| !is_file)
}
