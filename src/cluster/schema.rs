//! A table's live definition.

use std::sync::Arc;

use anyhow::{Result, bail};
use scylla::frame::response::result::{CollectionType, ColumnType, NativeType};
use scylla::response::query_result::ColumnSpecs;

use super::Connection;
use super::connect::when_admitted;
use crate::row::{CqlType, Slot, UserType, closest, ident};
use crate::spec::TableName;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ColumnKind {
    PartitionKey,
    Clustering,
    Regular,
    Static,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub ty: CqlType,
    pub kind: ColumnKind,
    /// A collection or user type that is not frozen: each element is a cell of its own.
    pub multi_cell: bool,
}

impl Column {
    pub fn is_key(&self) -> bool {
        self.kind <= ColumnKind::Clustering
    }

    /// Such a list gains its elements again each time it is written at one timestamp.
    pub fn is_open_list(&self) -> bool {
        self.multi_cell && matches!(self.ty, CqlType::List(_))
    }
}

#[derive(Clone, Debug)]
pub struct Table {
    pub name: TableName,
    /// The key in its order, then the others by name.
    pub columns: Vec<Column>,
    pub is_view: bool,
}

impl Table {
    pub fn partition_key(&self) -> Vec<&str> {
        let key = self
            .columns
            .iter()
            .filter(|column| column.kind == ColumnKind::PartitionKey);
        key.map(|column| column.name.as_str()).collect()
    }

    pub fn has_counters(&self) -> bool {
        self.columns
            .iter()
            .any(|column| column.ty == CqlType::Counter)
    }

    /// Finds a column by its exact name, or else as CQL would read `name`.
    pub fn column(&self, name: &str) -> Result<&Column> {
        let as_cql = crate::cql::Statement::parse(name)
            .ok()
            .filter(|it| it.len() == 1);
        let named = |name: &str| self.columns.iter().find(|column| column.name == name);
        match named(name).or_else(|| named(&as_cql?.name(0)?)) {
            Some(column) => Ok(column),
            None => {
                let names: Vec<&str> = self.columns.iter().map(|it| it.name.as_str()).collect();
                bail!(
                    "{} has no column `{name}`{}",
                    self.name,
                    suggestion(name, &names)
                )
            }
        }
    }
}

fn suggestion(typed: &str, names: &[&str]) -> String {
    match closest(typed, names.iter().copied()) {
        Some(name) => format!("; did you mean `{}`?", ident(name)),
        None if names.is_empty() || names.len() > 20 => String::new(),
        None => format!("; it has {}", names.join(", ")),
    }
}

impl Connection {
    /// `None` if there is no such table or view.
    pub async fn table(&self, name: &TableName) -> Result<Option<Table>> {
        let key = (&name.keyspace, &name.table);
        let columns = "SELECT column_name, kind, position, type FROM system_schema.columns \
            WHERE keyspace_name = ? AND table_name = ?";
        let views =
            "SELECT view_name FROM system_schema.views WHERE keyspace_name = ? AND view_name = ?";
        let (rows, views) = tokio::try_join!(
            self.lookup::<(String, String, i32, String)>(columns, key),
            async {
                match self.has_views() {
                    true => self.lookup::<(String,)>(views, key).await,
                    false => Ok(Vec::new()),
                }
            }
        )?;
        let mut defined: Vec<_> = rows
            .into_iter()
            .map(|(name, kind, position, ty)| {
                let kind = match kind.as_str() {
                    "partition_key" => ColumnKind::PartitionKey,
                    "clustering" => ColumnKind::Clustering,
                    "static" => ColumnKind::Static,
                    _ => ColumnKind::Regular,
                };
                (kind, position, name, ty.starts_with("frozen<"))
            })
            .collect();
        if defined.is_empty() {
            return Ok(None);
        }
        defined.sort();

        // The server spells types out in full only for a prepared statement.
        let all = when_admitted(|| self.session.prepare(format!("SELECT * FROM {name}"))).await?;
        let slots = slots_of(all.get_current_result_set_col_specs().get())?;
        // A compact table has columns in its schema that CQL does not show.
        let columns = defined.into_iter().filter_map(|(kind, _, name, frozen)| {
            let ty = slots.iter().find(|slot| slot.name == name)?.ty.clone();
            let divisible = matches!(
                ty,
                CqlType::List(_) | CqlType::Set(_) | CqlType::Map(..) | CqlType::User(_)
            );
            Some(Column {
                name,
                ty,
                kind,
                multi_cell: divisible && !frozen,
            })
        });
        Ok(Some(Table {
            name: name.clone(),
            columns: columns.collect(),
            is_view: !views.is_empty(),
        }))
    }

    /// As [`Self::table`], but a missing table is an error that suggests another.
    pub async fn existing_table(&self, name: &TableName) -> Result<Table> {
        if let Some(table) = self.table(name).await? {
            return Ok(table);
        }
        let TableName { keyspace, table } = name;
        if !self.has_keyspace(keyspace).await? {
            let all = "SELECT keyspace_name FROM system_schema.keyspaces";
            let all = self.lookup::<(String,)>(all, ()).await?;
            let names = all.iter().map(|(name,)| name.as_str());
            let names: Vec<&str> = names.filter(|name| !name.starts_with("system")).collect();
            bail!(
                "the cluster has no keyspace `{keyspace}`{}",
                suggestion(keyspace, &names)
            );
        }
        let tables = "SELECT table_name FROM system_schema.tables WHERE keyspace_name = ?";
        let tables = self.lookup::<(String,)>(tables, (keyspace,)).await?;
        let names: Vec<&str> = tables.iter().map(|(name,)| name.as_str()).collect();
        bail!(
            "keyspace {keyspace} has no table `{table}`{}",
            suggestion(table, &names)
        )
    }

    /// The names of the aggregates that users have defined.
    pub async fn aggregates(&self) -> Result<Vec<String>> {
        if !self.has_views() {
            return Ok(Vec::new());
        }
        let rows = self
            .lookup("SELECT aggregate_name FROM system_schema.aggregates", ())
            .await?;
        Ok(rows.into_iter().map(|(name,)| name).collect())
    }
}

/// The markers or the result columns of a prepared statement.
pub fn slots_of(specs: ColumnSpecs<'_, '_>) -> Result<Vec<Slot>> {
    specs
        .iter()
        .map(|spec| Ok(Slot::value(spec.name(), cql_type(spec.typ())?)))
        .collect()
}

fn cql_type(ty: &ColumnType<'_>) -> Result<CqlType> {
    let boxed = |ty| cql_type(ty).map(Box::new);
    Ok(match ty {
        ColumnType::Native(NativeType::Ascii) => CqlType::Ascii,
        ColumnType::Native(NativeType::BigInt) => CqlType::BigInt,
        ColumnType::Native(NativeType::Blob) => CqlType::Blob,
        ColumnType::Native(NativeType::Boolean) => CqlType::Boolean,
        ColumnType::Native(NativeType::Counter) => CqlType::Counter,
        ColumnType::Native(NativeType::Date) => CqlType::Date,
        ColumnType::Native(NativeType::Decimal) => CqlType::Decimal,
        ColumnType::Native(NativeType::Double) => CqlType::Double,
        ColumnType::Native(NativeType::Duration) => CqlType::Duration,
        ColumnType::Native(NativeType::Float) => CqlType::Float,
        ColumnType::Native(NativeType::Inet) => CqlType::Inet,
        ColumnType::Native(NativeType::Int) => CqlType::Int,
        ColumnType::Native(NativeType::SmallInt) => CqlType::SmallInt,
        ColumnType::Native(NativeType::Text) => CqlType::Text,
        ColumnType::Native(NativeType::Time) => CqlType::Time,
        ColumnType::Native(NativeType::Timestamp) => CqlType::Timestamp,
        ColumnType::Native(NativeType::Timeuuid) => CqlType::Timeuuid,
        ColumnType::Native(NativeType::TinyInt) => CqlType::TinyInt,
        ColumnType::Native(NativeType::Uuid) => CqlType::Uuid,
        ColumnType::Native(NativeType::Varint) => CqlType::Varint,
        ColumnType::Collection {
            typ: CollectionType::List(element),
            ..
        } => CqlType::List(boxed(element)?),
        ColumnType::Collection {
            typ: CollectionType::Set(element),
            ..
        } => CqlType::Set(boxed(element)?),
        ColumnType::Collection {
            typ: CollectionType::Map(key, value),
            ..
        } => CqlType::Map(boxed(key)?, boxed(value)?),
        ColumnType::Vector { typ, dimensions } => {
            CqlType::Vector(boxed(typ)?, usize::from(*dimensions))
        }
        ColumnType::Tuple(parts) => {
            CqlType::Tuple(parts.iter().map(cql_type).collect::<Result<_>>()?)
        }
        ColumnType::UserDefinedType { definition, .. } => {
            let fields = definition.field_types.iter();
            let fields = fields.map(|(name, ty)| Ok((name.to_string(), cql_type(ty)?)));
            let name = definition.name.to_string();
            CqlType::User(Arc::new(UserType {
                name,
                fields: fields.collect::<Result<_>>()?,
            }))
        }
        other => bail!("the type {other:?} is not supported"),
    })
}
