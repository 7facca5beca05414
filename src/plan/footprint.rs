//! What a step touches, as far as its text shows.

use std::path::{Path, PathBuf};

use anyhow::Result;
use futures::TryStreamExt;
use glob::Pattern;

use super::{Step, copy, load, read, script, together};
use crate::cluster::Connection;
use crate::cql::{Action, ObjectKind, Statement};
use crate::spec::{TableName, Verb};
use crate::state::{Effect, Origin, Site, Touch};
use crate::storage::{Destination, Spot, place_of};

fn touch(name: TableName, effect: Effect) -> Touch {
    Touch {
        keyspace: name.keyspace,
        table: Some(name.table),
        effect,
        id: None,
    }
}

pub fn touches(verb: &Verb) -> Result<Vec<Touch>> {
    let write = match verb.sstable_folder() {
        Some(_) => Effect::Read,
        None => Effect::Write,
    };
    Ok(match verb {
        Verb::Cql(cql) => touches_of_script(&script::statements(cql)?),
        Verb::Load(load) => match &load.to.query {
            Some(query) => touches_of_script(&[load::modification(query)?.statement]),
            None => vec![touch(load::table_name(&load.to)?, write)],
        },
        Verb::Unload(unload) => vec![touch(read::table_name(&unload.from)?, Effect::Read)],
        Verb::Count(count) => vec![touch(read::table_name(&count.from)?, Effect::Read)],
        Verb::Copy(copy) => {
            let to = copy::names(copy)?.1;
            let made = copy.to.create.then(|| touch(to.clone(), Effect::Create));
            [touch(to, write)].into_iter().chain(made).collect()
        }
        // Not even a repair undoes what a later step has done.
        Verb::Verify(verify) => (touches(&verify.compares)?.into_iter())
            .filter(|it| it.table.is_some() && it.effect.concerns_rows())
            .map(|it| Touch {
                effect: Effect::Read,
                ..it
            })
            .collect(),
    })
}

/// The names of the views that it creates.
pub fn views(verb: &Verb) -> Result<Vec<String>> {
    let Verb::Cql(cql) = verb else {
        return Ok(Vec::new());
    };
    let statements = script::statements(cql)?;
    let views = statements.iter().filter(|it| it.is(1, "materialized"));
    Ok(views
        .filter_map(|it| Some(it.objects().first()?.name.clone()))
        .collect())
}

pub fn touches_of_script(statements: &[Statement]) -> Vec<Touch> {
    let (mut touches, mut in_use) = (Vec::new(), None);
    for statement in statements {
        let has = |verb| statement.find(0..statement.len(), &[verb]).is_some();
        for object in statement.objects() {
            let effect = match (object.action, object.kind) {
                (Action::Use, ObjectKind::Keyspace) => {
                    in_use = object.keyspace;
                    continue;
                }
                (_, ObjectKind::Other) => Effect::Define,
                (Action::Create, _) => Effect::Create,
                (Action::Change, _) if statement.is(0, "drop") => Effect::Drop,
                (Action::Change, _) => Effect::Alter,
                (Action::Use, _) if has("truncate") => Effect::Truncate,
                (Action::Use, _) if has("delete") => Effect::Delete,
                (Action::Use, _) if has("select") => Effect::Read,
                (Action::Use, _) => Effect::Write,
            };
            let table = (object.kind == ObjectKind::Table).then_some(object.name);
            let touch = object.keyspace.or(in_use.clone()).map(|keyspace| Touch {
                keyspace,
                table,
                effect,
                id: None,
            });
            touches.extend(touch.filter(|touch| !touches.contains(touch)));
        }
    }
    touches
}

/// Looks up what the touched things are now.
pub async fn site_of(connection: &Connection, touches: Vec<Touch>) -> Result<Site> {
    let touches = together(touches.into_iter().map(|it| look_up(connection, it)));
    let touches = touches.try_collect().await?;
    Ok(Site {
        cluster: connection.cluster_name.clone(),
        nodes: connection.node_ids(),
        touches,
    })
}

async fn look_up(connection: &Connection, touch: Touch) -> Result<Touch> {
    let keyspace = touch.keyspace.clone();
    let id = match touch.table.clone() {
        Some(table) => {
            let found = connection.table_id(&TableName { keyspace, table }).await?;
            found.map(|(id, _)| id)
        }
        None => connection.has_keyspace(&keyspace).await?.then(String::new),
    };
    Ok(Touch { id, ..touch })
}

/// The files that a step's text names. For a `verify`, they are those of the step that it checks.
pub struct Places {
    /// Each also as a glob.
    loaded: Vec<(PathBuf, Option<Pattern>)>,
    unloaded: Option<PathBuf>,
}

impl Places {
    pub fn of(verb: &Verb, base: &Path) -> Self {
        let urls = match verb.subject() {
            Verb::Load(load) => Vec::from_iter(load.from.url.iter().chain(&load.from.url_list)),
            _ => Vec::new(),
        };
        let place = |url: &String| {
            let path = place_of(url, base)?;
            let glob = Pattern::new(&path.to_string_lossy()).ok();
            Some((path, glob))
        };
        Self {
            loaded: urls.into_iter().filter_map(place).collect(),
            unloaded: spot_of(verb.subject(), base).map(|it| it.place()),
        }
    }
}

fn spot_of(verb: &Verb, base: &Path) -> Option<Spot> {
    // SSTables go to a folder for each table, which no step reads.
    let (Verb::Unload(unload), None) = (verb, verb.sstable_folder()) else {
        return None;
    };
    match Destination::new(&unload.to, base).ok()? {
        Destination::File(spot) | Destination::Folder(spot) => Some(spot),
        Destination::Stdout => None,
    }
}

impl Step {
    /// Its own site, and then that of its source.
    pub(super) fn sites(&self) -> impl Iterator<Item = &Site> {
        [&self.site]
            .into_iter()
            .chain(self.source.as_ref().map(|it| &it.site))
    }

    /// What a copy reads, as it is now. `None` if its source cannot be reached.
    pub async fn origin(&self) -> Result<Option<Origin>> {
        let (Verb::Copy(copy), Some(end), Ok(source)) =
            (self.spec().verb.subject(), &self.source, self.source())
        else {
            return Ok(None);
        };
        let site = site_of(source, vec![touch(copy::names(copy)?.0, Effect::Read)]).await?;
        Ok(Some(Origin {
            site,
            tables: end.tables,
        }))
    }

    /// The file or folder that it unloads to.
    pub(super) fn output(&self) -> Option<&Path> {
        self.places
            .unloaded
            .as_deref()
            .filter(|_| self.kind() == "unload")
    }

    pub(super) fn output_spot(&self) -> Option<Spot> {
        spot_of(&self.spec().verb, &self.loaded.base)
    }

    /// Whether it may read what `earlier` unloads.
    pub(super) fn reads_output_of(&self, earlier: &Self) -> bool {
        let Some(output) = earlier.output() else {
            return false;
        };
        let Places { loaded, unloaded } = &self.places;
        let reaches = |(path, glob): &(PathBuf, Option<Pattern>)| {
            path.starts_with(output)
                || output.starts_with(path)
                || glob.as_ref().is_some_and(|it| it.matches_path(output))
        };
        loaded.iter().any(reaches)
            || (self.kind() == "verify" && unloaded.as_deref() == Some(output))
    }

    /// Whether `earlier` must have run before this step can be checked against the schema.
    pub(super) fn needs_schema_from(&self, earlier: &Self) -> bool {
        let changes = |touch: &&Touch| match touch.effect {
            Effect::Create => touch.id.is_none(),
            Effect::Alter => touch.table.is_some(),
            effect => matches!(effect, Effect::Drop | Effect::Define),
        };
        self.sites().any(|site| {
            let mut changed = earlier.site.touches.iter().filter(changes);
            changed.any(|it| site.touches.iter().any(|own| it.covers(own)))
                && site.shares_cluster(&earlier.site)
        })
    }
}
