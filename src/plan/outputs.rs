//! The cells that a mapping makes, each with the setting that asked for it.

use anyhow::Result;

use super::blame::{At, blame, refuse};
use crate::codec::Style;
use crate::row::{Cell, CqlType, FieldRef, Role, Slot};
use crate::spec::{EpochUnit, FieldKey, FileSyntax, Mapped, Timestamp, Transform, Ttl};
use crate::transform::{Expression, Feed, Mapper, Output};

#[derive(Default)]
pub struct Outputs {
    outputs: Vec<Output>,
    /// The path of each one's setting; empty for a column that is matched by name.
    paths: Vec<Vec<String>>,
    /// For the plan: each target, and where its value comes from.
    pub described: Vec<(String, String)>,
}

/// Where a value comes from.
#[derive(Clone)]
pub struct Supply {
    pub feed: Feed,
    /// The setting that names it. Empty where a field is taken because of its name.
    pub path: Vec<String>,
    text: String,
}

pub fn field_ref(key: &FieldKey) -> FieldRef {
    match key {
        FieldKey::Position(position) => FieldRef::Position(*position),
        FieldKey::Name(name) => FieldRef::Name(name.clone()),
    }
}

pub fn style(syntax: &FileSyntax, end: &str) -> Result<Style> {
    let is_idle = syntax.trim_side.is_some() && !syntax.trim;
    refuse(&[end, "trim_side"], is_idle, "it needs `trim: true`")?;
    crate::format::check(syntax, end == "to")
        .and_then(|()| Style::new(&syntax.values, syntax.dialect.unwrap_or_default()))
        .map_err(|bad| blame(&[end, bad.key], bad))
}

pub fn filter(transform: &Transform) -> Result<Option<Expression>> {
    transform
        .filter
        .as_deref()
        .map(Expression::compile)
        .transpose()
        .at(&["filter"])
}

/// Compiles the expressions.
pub fn validate(transform: &Transform) -> Result<()> {
    filter(transform)?;
    let mut mapping = transform.mapping.iter();
    mapping.try_for_each(|(key, mapped)| Supply::mapped(mapped, key).map(drop))
}

impl Supply {
    pub fn field(field: FieldRef, path: &[&str]) -> Self {
        let path = path.iter().map(|&key| key.to_owned()).collect();
        Self {
            text: format!("field {field}"),
            feed: Feed::Field(field),
            path,
        }
    }

    pub fn by_name(name: &str) -> Self {
        Self::field(FieldRef::Name(name.to_owned()), &[])
    }

    /// The metadata of a derived cell, from the fields that hold that of its inputs.
    pub fn combining(role: Role, fields: Vec<FieldRef>) -> Self {
        Self {
            feed: Feed::Expr(Expression::combining(role, fields)),
            path: Vec::new(),
            text: "those of its inputs".to_owned(),
        }
    }

    fn one_of(
        field: &Option<FieldKey>,
        value: Option<String>,
        expr: &Option<String>,
        path: &[&str],
    ) -> Result<Self> {
        let (feed, text) = match (field, expr) {
            (Some(field), _) => return Ok(Self::field(field_ref(field), path)),
            (_, Some(expr)) => (
                Feed::Expr(Expression::compile(expr).at(path)?),
                "an expression",
            ),
            // The text may have come from the environment, so it is not shown.
            _ => (Feed::Constant(value.unwrap_or_default()), "a constant"),
        };
        Ok(Self {
            feed,
            text: text.to_owned(),
            path: path.iter().map(|&key| key.to_owned()).collect(),
        })
    }

    pub fn mapped(mapped: &Mapped, key: &str) -> Result<Self> {
        Self::one_of(
            &mapped.field,
            mapped.value.clone(),
            &mapped.expr,
            &["mapping", key],
        )
    }

    pub fn fields(&self) -> &[FieldRef] {
        fields_of(&self.feed)
    }

    pub fn is_volatile(&self) -> bool {
        matches!(&self.feed, Feed::Expr(expression) if expression.is_volatile())
    }
}

fn fields_of(feed: &Feed) -> &[FieldRef] {
    match feed {
        Feed::Field(field) => std::slice::from_ref(field),
        Feed::Expr(expression) => expression.fields(),
        Feed::Constant(_) => &[],
    }
}

impl Outputs {
    /// Adds a cell that is `null` for a null and `missing` for an absent field, and returns its slot.
    pub fn add(
        &mut self,
        slot: Slot,
        supply: Supply,
        null: Cell<'static>,
        missing: Cell<'static>,
    ) -> usize {
        self.described.push((slot.name.clone(), supply.text));
        self.outputs.push(Output {
            slot,
            feed: supply.feed,
            null,
            missing,
            unit: None,
        });
        self.paths.push(supply.path);
        self.outputs.len() - 1
    }

    pub fn metadata(&mut self, name: String, ty: CqlType, role: Role, supply: Supply) -> usize {
        self.add(Slot { name, ty, role }, supply, Cell::Null, Cell::Unset)
    }

    pub fn ttl(&mut self, name: String, ttl: &Ttl, path: &[&str]) -> Result<usize> {
        if ttl.value.is_some_and(|span| span.0.subsec_nanos() != 0) {
            return Err(blame(path, "a TTL is a whole number of seconds"));
        }
        let seconds = ttl.value.map(|span| span.0.as_secs().to_string());
        Ok(self.metadata(
            name,
            CqlType::Int,
            Role::Ttl,
            Supply::one_of(&ttl.field, seconds, &ttl.expr, path)?,
        ))
    }

    pub fn timestamp(
        &mut self,
        name: String,
        timestamp: &Timestamp,
        path: &[&str],
    ) -> Result<usize> {
        let supply = Supply::one_of(
            &timestamp.field,
            timestamp.value.clone(),
            &timestamp.expr,
            path,
        )?;
        Ok(self.writetime(name, supply, timestamp.unit))
    }

    pub fn writetime(&mut self, name: String, supply: Supply, unit: Option<EpochUnit>) -> usize {
        let slot = self.add(
            Slot {
                name,
                ty: CqlType::BigInt,
                role: Role::Writetime,
            },
            supply,
            Cell::Null,
            Cell::Null,
        );
        self.outputs[slot].unit = unit;
        slot
    }

    pub fn slots(&self) -> Vec<Slot> {
        self.outputs
            .iter()
            .map(|output| output.slot.clone())
            .collect()
    }

    /// The setting that names `field`, if one does.
    pub fn setting_for(&self, field: &FieldRef) -> Option<String> {
        let mut all = self.outputs.iter().zip(&self.paths);
        all.find(|(output, path)| !path.is_empty() && fields_of(&output.feed).contains(field))
            .map(|(_, path)| path.join("."))
    }

    fn fault(&self, index: usize, message: &str) -> anyhow::Error {
        let path = self.paths.get(index).map_or(vec!["filter"], |path| {
            path.iter().map(String::as_str).collect()
        });
        blame(&path, message)
    }

    /// Refuses expressions that would be silently wrong where every field is text.
    pub fn check_for_text(&self, filter: Option<&Expression>) -> Result<()> {
        let expressions = self.outputs.iter().map(|output| match &output.feed {
            Feed::Expr(expression) => Some(expression),
            _ => None,
        });
        let mut mistakes = expressions
            .chain([filter])
            .enumerate()
            .filter_map(|(index, it)| Some((index, it?.text_mistake()?)));
        mistakes
            .next()
            .map_or(Ok(()), |(index, message)| Err(self.fault(index, &message)))
    }

    pub fn mapper(
        &self,
        filter: Option<Expression>,
        style: &Style,
        wire: Option<&[Slot]>,
    ) -> Result<Mapper> {
        let copy = |it: &Output| Output {
            slot: it.slot.clone(),
            feed: it.feed.clone(),
            ..*it
        };
        Mapper::new(self.outputs.iter().map(copy).collect(), filter, style, wire)
            .map_err(|bad| self.fault(bad.index, &bad.message))
    }
}
