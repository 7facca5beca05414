//! The statements that write a table's columns.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt};
use scylla::statement::Consistency;

use super::bind::{Binder, Keys, Operation, Shape};
use super::cells::{CellColumn, CellWise, Elements};
use super::read_back::Probe;
use super::template::cql;
use super::weight::Weigher;
use super::{Bind, Copying, Method, TableWriter, Template, stride};
use crate::cluster::{Column, ColumnKind, Connection, Features, RequestLimits, Table};
use crate::row::{CqlType, Role, Slot, ident};

/// What one column is set to.
#[derive(Clone)]
pub struct Assignment {
    pub column: Column,
    pub term: Template,
    pub metadata: Metadata,
}

/// The slots that hold the metadata of a row or a column.
#[derive(Clone, Copy, Debug, Default)]
pub struct Metadata {
    pub writetime: Option<usize>,
    /// A TTL or an expiry.
    pub lifetime: Option<usize>,
    /// The writetimes were read from a table, so a cell without one must not get "now".
    pub preserved: bool,
    /// It may lack its writetime, as a value that is computed from nulls does.
    pub derived: bool,
}

impl TableWriter {
    /// `assignments` are in the table's column order.
    pub async fn for_table(
        connection: Arc<Connection>,
        table: &Table,
        assignments: &[Assignment],
        row: Metadata,
        slots: &[Slot],
        limits: &RequestLimits,
    ) -> Result<Self> {
        Self::new(connection, table, assignments, row, None, slots, limits).await
    }

    /// A writer of the same rows, each followed by the writetime that its cells get.
    pub async fn with_stamps(&self, table: &Table, stamp: Slot) -> Result<Self> {
        let Binder {
            slots,
            row,
            copying,
            ..
        } = &self.binder;
        let row = Metadata {
            writetime: Some(slots.len()),
            ..*row
        };
        let (connection, slots) = (
            Arc::clone(&self.connection),
            [&slots[..], &[stamp]].concat(),
        );
        Self::new(
            connection,
            table,
            &self.assignments,
            row,
            copying.clone(),
            &slots,
            &self.limits,
        )
        .await
    }

    pub async fn new(
        connection: Arc<Connection>,
        table: &Table,
        assignments: &[Assignment],
        row: Metadata,
        copying: Option<Copying>,
        slots: &[Slot],
        limits: &RequestLimits,
    ) -> Result<Self> {
        let is_supplied =
            |it: &Assignment| row.preserved || row.writetime.or(it.metadata.writetime).is_some();
        let lists = || assignments.iter().filter(|it| it.column.is_open_list());
        let has_own = |it: &Assignment| it.metadata.writetime.or(it.metadata.lifetime).is_some();
        // Such a term is left out of a row whose fields are null, as it would delete the value.
        let binds_in_term = |it: &Assignment| {
            !it.column.is_key() && it.term.plain_slot().is_none() && !it.term.binds.is_empty()
        };
        let features = connection.features(&table.name).await?;
        let stamped = features.timestamps;
        let method = match () {
            () if table.has_counters() => Method::SetCounters,
            () if lists().any(is_supplied) => Method::RewriteLists,
            () if connection.service.is_gateway() => Method::InOrder { stamped },
            () => Method::Repeatable { batched: true },
        };

        let keeps_ttls = match &copying {
            Some(copying) => copying.keeps_ttls,
            None => slots.iter().any(|slot| slot.role == Role::Expiry),
        };
        let with_ttl = keeps_ttls
            || row.lifetime.is_some()
            || assignments.iter().any(|it| it.metadata.lifetime.is_some());
        if method != Method::SetCounters {
            let timestamps = assignments.iter().any(is_supplied);
            features.allow(
                Features {
                    timestamps,
                    ttl: with_ttl,
                },
                &table.name,
            )?;
        }
        let mut builder = Builder {
            table,
            assignments,
            stamped,
            with_ttl,
            templates: Vec::new(),
        };
        let mut probes = Vec::new();
        let shape = if method == Method::SetCounters {
            probes = builder.counter_probes()?;
            Shape::Counters
        } else if method == Method::RewriteLists
            || row.preserved
            || copying.is_some()
            || assignments
                .iter()
                .any(|it| has_own(it) || binds_in_term(it))
        {
            for list in lists().filter(|it| is_supplied(it)) {
                probes.push(builder.probe(&[list], None)?);
            }
            let unreported = copying.as_ref().map_or(&[][..], |it| &it.unreported);
            Shape::CellWise(builder.cell_wise(is_supplied, unreported, keeps_ttls)?)
        } else {
            let (whole, statics) = builder.inserts(|_| true);
            Shape::Whole { whole, statics }
        };

        let mut limits = connection.service.writing(limits)?;
        let is_quorum = matches!(
            limits.consistency,
            Consistency::Quorum | Consistency::EachQuorum | Consistency::All
        );
        if method.is_serial() && !is_quorum {
            // What is written depends on a read, which must see the write before it.
            limits.consistency = Consistency::LocalQuorum;
        }
        let (templates, operations): (Vec<_>, _) = builder.templates.into_iter().unzip();
        // Each collection has statements of its own, so there may be hundreds.
        let prepare = async |Template { cql, binds }| {
            let prepared = connection.prepare(&cql, &limits).await;
            anyhow::Ok((
                prepared.with_context(|| format!("the server refuses `{cql}`"))?,
                binds,
            ))
        };
        let statements = futures::stream::iter(templates).map(prepare).buffered(16);
        let statements = statements.try_collect().await?;
        // Where no key comes twice, rows need not wait for each other, and go by partition.
        let is_distinct =
            method == Method::RewriteLists && copying.as_ref().is_some_and(|it| !it.merges);
        Ok(Self {
            connection,
            table: table.name.clone(),
            assignments: assignments.to_vec(),
            statements,
            operations,
            binder: Binder {
                slots: slots.to_vec(),
                keys: keys(table, assignments),
                row,
                shape,
                probes,
                copying,
            },
            weigher: Weigher::for_table(assignments, slots.len(), with_ttl),
            group_by: group_by(assignments, method.is_serial() && !is_distinct),
            stride: stride(stamped && lists().any(|it| !is_supplied(it)), &limits),
            method,
            limits,
        })
    }
}

fn of_kind(assignments: &[Assignment], kind: ColumnKind) -> impl Iterator<Item = &Assignment> {
    assignments.iter().filter(move |it| it.column.kind == kind)
}

fn keys(table: &Table, assignments: &[Assignment]) -> Keys {
    let slots = |kind| {
        of_kind(assignments, kind)
            .filter_map(|it| it.term.plain_slot())
            .collect()
    };
    let is_unassigned = |column: &&Column| {
        column.is_key() && !assignments.iter().any(|it| it.column.name == column.name)
    };
    Keys {
        partition: slots(ColumnKind::PartitionKey),
        clustering: slots(ColumnKind::Clustering),
        regular: slots(ColumnKind::Regular),
        statics: slots(ColumnKind::Static),
        unassigned: table
            .columns
            .iter()
            .find(is_unassigned)
            .map(|column| column.name.clone()),
    }
}

fn group_by(assignments: &[Assignment], row_by_row: bool) -> Vec<usize> {
    use CqlType::{
        Ascii, BigInt, Blob, Date, Int, SmallInt, Text, Time, Timestamp, Timeuuid, TinyInt, Uuid,
    };
    let slots = |kind| {
        of_kind(assignments, kind)
            .map(|it| it.term.plain_slot())
            .collect::<Option<Vec<_>>>()
    };
    let Some(mut key) = slots(ColumnKind::PartitionKey) else {
        return Vec::new();
    };
    // Rows with other key bytes can still meet: in a static cell, or as the decimals 1.0 and 1.00.
    let bytes_tell_rows_apart = of_kind(assignments, ColumnKind::Static).next().is_none()
        && of_kind(assignments, ColumnKind::Clustering).all(|it| {
            let ty = &it.column.ty;
            matches!(
                ty,
                Ascii
                    | BigInt
                    | Blob
                    | Date
                    | Int
                    | SmallInt
                    | Text
                    | Time
                    | Timestamp
                    | Timeuuid
                    | TinyInt
                    | Uuid
            )
        });
    if row_by_row && bytes_tell_rows_apart {
        key.extend(slots(ColumnKind::Clustering).unwrap_or_default());
    }
    key
}

fn using(ttl: bool, timestamp: bool) -> Template {
    let ttl = ttl.then(|| cql("TTL ").bind(Bind::Ttl));
    let timestamp = timestamp.then(|| cql("TIMESTAMP ").bind(Bind::Timestamp));
    match (&ttl, &timestamp) {
        (None, None) => Template::default(),
        _ => cql(" USING ").join(ttl.into_iter().chain(timestamp), " AND "),
    }
}

struct Builder<'a> {
    table: &'a Table,
    assignments: &'a [Assignment],
    stamped: bool,
    with_ttl: bool,
    templates: Vec<(Template, Operation)>,
}

impl<'a> Builder<'a> {
    fn add(&mut self, template: Template, operation: Operation) -> usize {
        self.templates.push((template, operation));
        self.templates.len() - 1
    }

    /// The key that addresses a cell of this kind: a static one belongs to the partition.
    fn key(&self, kind: ColumnKind) -> impl Iterator<Item = &'a Assignment> + use<'a> {
        let last = if kind == ColumnKind::Static {
            ColumnKind::PartitionKey
        } else {
            ColumnKind::Clustering
        };
        self.assignments
            .iter()
            .filter(move |it| it.column.kind <= last)
    }

    fn can_address(&self, kind: ColumnKind) -> bool {
        kind == ColumnKind::Static
            || self.key(kind).count() == self.table.columns.iter().filter(|it| it.is_key()).count()
    }

    fn using(&self) -> Template {
        using(self.with_ttl, self.stamped)
    }

    fn conditions(&self, kind: ColumnKind) -> Template {
        let equal = |it: &Assignment| cql(&ident(&it.column.name)).text(" = ").then(&it.term);
        cql(" WHERE ").join(self.key(kind).map(equal), " AND ")
    }

    fn insert(&mut self, kind: ColumnKind, values: &[&Assignment]) -> usize {
        let all: Vec<_> = self.key(kind).chain(values.iter().copied()).collect();
        let insert = cql(&format!("INSERT INTO {} (", self.table.name))
            .join(all.iter().map(|it| cql(&ident(&it.column.name))), ", ")
            .text(") VALUES (")
            .join(all.iter().map(|it| it.term.clone()), ", ");
        let has_row = kind != ColumnKind::Static;
        self.add(
            insert.text(")").then(&self.using()),
            Operation::Insert { has_row },
        )
    }

    /// One statement for a row with all its columns, and one for a partition's static columns.
    fn inserts(&mut self, include: impl Fn(&Assignment) -> bool) -> (Option<usize>, Option<usize>) {
        let mut values: Vec<_> = self
            .assignments
            .iter()
            .filter(|it| !it.column.is_key() && include(it))
            .collect();
        let whole = self
            .can_address(ColumnKind::Regular)
            .then(|| self.insert(ColumnKind::Regular, &values));
        values.retain(|it| it.column.kind == ColumnKind::Static);
        (
            whole,
            (!values.is_empty()).then(|| self.insert(ColumnKind::Static, &values)),
        )
    }

    fn update(&mut self, column: &Column, assign: &str, operation: Operation) -> usize {
        let update = cql(&format!("UPDATE {}", self.table.name)).then(&self.using());
        let update = update.text(&format!(" SET {assign} ")).bind(Bind::Operand);
        self.add(update.then(&self.conditions(column.kind)), operation)
    }

    fn cell_wise(
        &mut self,
        is_supplied: impl Fn(&Assignment) -> bool,
        unreported: &[String],
        keeps_ttls: bool,
    ) -> Result<CellWise> {
        let (whole, statics) = self.inserts(|it| it.term.plain_slot().is_some());
        let mut columns = Vec::new();
        for assignment in self.assignments.iter().filter(|it| !it.column.is_key()) {
            let Assignment {
                column,
                term,
                metadata,
            } = assignment;
            let rewritten = column.is_open_list() && is_supplied(assignment);
            let name = ident(&column.name);
            let mut elements = None;
            if let Some(slot) = term.plain_slot().filter(|_| column.multi_cell) {
                let clear = cql(&format!("DELETE {name} FROM {}", self.table.name))
                    .then(&using(false, self.stamped))
                    .then(&self.conditions(column.kind));
                let adds = match &column.ty {
                    CqlType::User(user) => user
                        .fields
                        .iter()
                        .map(|(field, _)| format!("{name}.{} =", ident(field)))
                        .collect(),
                    _ => vec![format!("{name} = {name} +")],
                };
                elements = Some(Elements {
                    clear: self.add(clear, Operation::Clear { slot }),
                    remove: rewritten.then(|| {
                        self.update(column, &format!("{name} = {name} -"), Operation::Other)
                    }),
                    add: adds
                        .iter()
                        .map(|assign| self.update(column, assign, Operation::Add { slot }))
                        .collect(),
                });
            }
            // A term cannot be left unset, so it cannot share the statement of the others.
            let own = term
                .plain_slot()
                .is_none()
                .then(|| self.insert(column.kind, &[assignment]));
            columns.push(CellColumn {
                name: column.name.clone(),
                slot: term.plain_slot(),
                is_static: column.kind == ColumnKind::Static,
                is_unreported: unreported.contains(&column.name),
                metadata: *metadata,
                elements,
                own,
                bound: term.binds.iter().filter_map(|bind| bind.slot()).collect(),
            });
        }
        Ok(CellWise {
            whole,
            statics,
            columns,
            keeps_ttls,
        })
    }

    fn probe(&mut self, columns: &[&Assignment], update: Option<usize>) -> Result<Probe> {
        let mut slots = Vec::new();
        for Assignment { column, term, .. } in columns {
            let Some(slot) = term.plain_slot() else {
                bail!(
                    "{} is read back after it is written, so it cannot come from `cql`; use `expr`",
                    column.name
                );
            };
            slots.push(slot);
        }
        let select =
            cql("SELECT ").join(columns.iter().map(|it| cql(&ident(&it.column.name))), ", ");
        let select = select.text(&format!(" FROM {}", self.table.name));
        let select = select
            .then(&self.conditions(columns[0].column.kind))
            .text(" LIMIT 1");
        Ok(Probe {
            slots,
            select: self.add(select, Operation::Other),
            update,
        })
    }

    /// Static counters are read apart, since a row that does not exist yet would hide them.
    fn counter_probes(&mut self) -> Result<Vec<Probe>> {
        let mut probes = Vec::new();
        for kind in [ColumnKind::Regular, ColumnKind::Static] {
            let counters: Vec<_> = of_kind(self.assignments, kind).collect();
            if counters.is_empty() || !self.can_address(kind) {
                continue;
            }
            let add = |it: &&Assignment| {
                cql(&format!("{0} = {0} + ", ident(&it.column.name))).bind(Bind::Operand)
            };
            let update = cql(&format!("UPDATE {} SET ", self.table.name))
                .join(counters.iter().map(add), ", ");
            let update = self.add(update.then(&self.conditions(kind)), Operation::Other);
            probes.push(self.probe(&counters, Some(update))?);
        }
        if probes.is_empty() {
            bail!(
                "no field goes to a counter of {}, and a counter table has no rows without one",
                self.table.name
            );
        }
        Ok(probes)
    }
}
