//! Makes a row of cells from a record's fields.

use super::column::{Column, Source};
use super::portion::{Portion, portions};
use super::program::{Input, Program, unknown};
use super::reshape::Reshaper;
use super::target::Target;
use super::value::Styles;
use super::{Expression, Result};
use crate::codec::Style;
use crate::row::{Cell, Fault, Field, FieldRef, Origin, Position, Role, RowBatch, RowWriter, Slot};
use crate::spec::EpochUnit;

#[derive(Clone, Debug)]
pub enum Feed {
    Field(FieldRef),
    /// Spelled as in a CSV field.
    Constant(String),
    Expr(Expression),
}

#[derive(Clone, Debug)]
pub struct Output {
    pub slot: Slot,
    pub feed: Feed,
    /// What a null becomes.
    pub null: Cell<'static>,
    /// What a field becomes that the record does not have.
    pub missing: Cell<'static>,
    /// What a number counts in a writetime.
    pub unit: Option<EpochUnit>,
}

#[derive(Debug)]
pub struct BadOutput {
    /// Of the output; one past the last for the filter.
    pub index: usize,
    pub message: String,
}

pub struct Mapper {
    fields: Vec<FieldRef>,
    /// For a table source, the cell that each of `fields` is.
    cells: Vec<usize>,
    slots: Vec<Slot>,
    columns: Vec<Column>,
    filter: Option<Program>,
    styles: Styles,
    reshaper: Option<Reshaper>,
}

impl Mapper {
    /// `wire` is the layout of the source's rows, if it is a table.
    pub fn new(
        outputs: Vec<Output>,
        filter: Option<Expression>,
        style: &Style,
        wire: Option<&[Slot]>,
    ) -> Result<Self, BadOutput> {
        let mut mapper = Self {
            fields: Vec::new(),
            cells: Vec::new(),
            slots: Vec::new(),
            columns: Vec::new(),
            filter: None,
            reshaper: None,
            styles: Styles::new(style.clone()),
        };
        let bad = |index| {
            move |why: crate::codec::ValueError| BadOutput {
                index,
                message: why.to_string(),
            }
        };
        for (index, output) in outputs.into_iter().enumerate() {
            let column = mapper.column(&output, wire).map_err(bad(index))?;
            mapper.columns.push(column);
            mapper.slots.push(output.slot);
        }
        if let Some(filter) = filter {
            mapper.filter = Some(
                mapper
                    .program(&filter, wire)
                    .map_err(bad(mapper.slots.len()))?
                    .0,
            );
        }
        Ok(mapper)
    }

    fn column(&mut self, output: &Output, wire: Option<&[Slot]>) -> Result<Column> {
        let (slot, mut cell) = (&output.slot, Vec::new());
        let target = Target::new(slot, output.unit, &self.styles);
        let source = match &output.feed {
            Feed::Field(field) => {
                let input = self.input(field, wire)?;
                let same = wire
                    .map(|wire| &wire[self.cells[input.index]])
                    .is_some_and(|from| {
                        from.ty == slot.ty && (slot.role == Role::Value || slot.role == from.role)
                    });
                Source::Field(input, same)
            }
            Feed::Constant(text) => {
                Source::Constant(target.text(text, &self.styles, &mut cell)?.then_some(cell))
            }
            Feed::Expr(expression) => match self.program(expression, wire)? {
                (Program::Constant(value), _) => Source::Constant(
                    target
                        .value(&value, &self.styles, &mut cell)?
                        .then_some(cell),
                ),
                (program, inputs) => Source::Program(program, inputs),
            },
        };
        Ok(Column {
            source,
            target,
            null: output.null,
            missing: output.missing,
        })
    }

    fn program(
        &mut self,
        expression: &Expression,
        wire: Option<&[Slot]>,
    ) -> Result<(Program, Vec<Input>)> {
        let inputs = expression
            .fields()
            .iter()
            .map(|field| self.input(field, wire));
        let inputs: Vec<Input> = inputs.collect::<Result<_>>()?;
        Ok((Program::new(expression, &inputs, &self.styles)?, inputs))
    }

    fn input(&mut self, field: &FieldRef, wire: Option<&[Slot]>) -> Result<Input> {
        let index = self
            .fields
            .iter()
            .position(|it| it == field)
            .unwrap_or(self.fields.len());
        if index == self.fields.len() {
            self.cells
                .extend(wire.map(|wire| cell_of(field, wire)).transpose()?);
            self.fields.push(field.clone());
        }
        Ok(Input {
            index,
            ty: wire.map(|wire| wire[self.cells[index]].ty.clone()),
        })
    }

    /// Has a table's rows reshaped before they are mapped.
    pub fn after(self, reshaper: Option<Reshaper>) -> Self {
        Self { reshaper, ..self }
    }

    /// Each field that is needed, in the order in which `map` takes them.
    pub fn fields(&self) -> &[FieldRef] {
        &self.fields
    }

    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    /// Answers `false` if the filter drops the record. After a fault, `out` has part of a row.
    #[inline]
    pub fn map(&self, fields: &[Field<'_>], out: &mut RowWriter<'_>) -> Result<bool, Fault> {
        if let Some(filter) = &self.filter {
            let kept = filter.holds(fields, &self.styles);
            if !kept.map_err(|why| Fault::of_row(format_args!("the filter fails: {why}")))? {
                return Ok(false);
            }
        }
        for (column, slot) in self.columns.iter().zip(&self.slots) {
            (column.write(fields, &self.styles, out))
                .map_err(|why| Fault::of_column(&slot.name, why))?;
        }
        Ok(true)
    }

    /// Cuts a table's batch so that mapping one portion takes little memory.
    pub fn portions(&self, batch: RowBatch) -> impl Iterator<Item = Portion> + Send + use<> {
        let explosion = self
            .reshaper
            .as_ref()
            .and_then(|it| it.stages.explode.as_ref());
        portions(batch, explosion)
    }

    /// Maps a table's rows, which become the origin of the new ones.
    pub fn map_batch(&self, rows: impl Into<Portion>) -> RowBatch {
        let Portion {
            mut batch,
            elements,
        } = rows.into();
        if let Some(reshaper) = &self.reshaper {
            batch = reshaper.apply(&batch, &elements);
        }
        let bytes = batch
            .len()
            .checked_sub(1)
            .map_or(0, |last| batch.span(last).end);
        let mut mapped = RowBatch::new(batch.cursor.clone(), bytes);
        (mapped.filtered, mapped.counted) = (batch.filtered, batch.counted);
        let mut earlier = std::mem::take(&mut batch.rejects).into_iter().peekable();
        let (mut positions, mut cells, mut fields) = (Vec::new(), Vec::new(), Vec::new());
        for (index, row) in batch.rows().enumerate() {
            while let Some((_, reject)) = earlier.next_if(|(before, _)| *before <= index) {
                mapped.rejects.push((mapped.len(), reject));
            }
            cells.clear();
            cells.extend(row.cells());
            fields.clear();
            fields.extend(self.cells.iter().map(|&cell| match cells.get(cell) {
                Some(Cell::Value(bytes)) => Field::Wire(bytes),
                Some(Cell::Null) => Field::Null,
                Some(Cell::Unset) | None => Field::Missing,
            }));
            match mapped.push_with(|out| self.map(&fields, out)) {
                Ok(true) => positions.push(match &batch.origin {
                    Some(origin) => origin.positions[index].clone(),
                    None => {
                        let span = batch.span(index);
                        Position {
                            line: 0,
                            record: index as u32,
                            bytes: span.start as u32..span.end as u32,
                        }
                    }
                }),
                Ok(false) => mapped.filtered += 1,
                Err(fault) => mapped
                    .rejects
                    .push((mapped.len(), batch.reject(index, fault))),
            }
        }
        let rows = mapped.len();
        mapped
            .rejects
            .extend(earlier.map(|(_, reject)| (rows, reject)));
        let bytes = batch
            .origin
            .take()
            .map_or_else(|| batch.into_cells(), |origin| origin.bytes);
        mapped.origin = Some(Origin { bytes, positions });
        mapped
    }
}

fn cell_of(field: &FieldRef, wire: &[Slot]) -> Result<usize> {
    let names = || wire.iter().map(|slot| &*slot.name);
    match field {
        FieldRef::Position(position) if *position < wire.len() => Ok(*position),
        FieldRef::Position(position) => Err(format!(
            "the source has {} columns, so none at position {position}",
            wire.len()
        )
        .into()),
        FieldRef::Name(name) => (names().position(|it| it == name))
            .ok_or_else(|| format!("the source has no column {}", unknown(name, names())).into()),
    }
}
