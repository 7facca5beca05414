//! A plan in words, or as JSON.

use std::fmt;

use bytesize::ByteSize;
use console::style;
use futures::StreamExt;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value as Json;

use super::{Action, Pipeline, Plan, Source, Step, Target, Work};
use crate::format::show_row;
use crate::row::{Reject, RowBatch, Slot, printable};
use crate::sstable::Delivery;

const SAMPLE_ROWS: usize = 3;
const MOST_STATEMENTS: usize = 20;

#[derive(Serialize)]
pub struct Description {
    steps: Vec<StepDescription>,
}

#[derive(Default, Serialize)]
struct StepDescription {
    id: String,
    spec: String,
    kind: &'static str,
    action: Action,
    why: Option<String>,
    /// The step without which it cannot be checked yet.
    waits_for: Option<String>,
    cluster: String,
    from: Option<String>,
    to: Option<String>,
    cql: Vec<String>,
    mapping: IndexMap<String, String>,
    write_path: Option<&'static str>,
    estimated_bytes: Option<u64>,
    estimated_partitions: Option<u64>,
    sample: Vec<Json>,
    notes: Vec<String>,
}

pub async fn describe(plan: &Plan) -> Description {
    let steps = super::together(plan.steps.iter().map(StepDescription::of));
    let steps = steps.collect().await;
    Description { steps }
}

impl StepDescription {
    async fn of(step: &Step) -> Self {
        let mut it = Self {
            id: step.id().to_owned(),
            spec: step.loaded.spec.name.clone(),
            kind: step.kind(),
            action: step.verdict.action,
            why: Some(step.verdict.why.clone()).filter(|why| !why.is_empty()),
            waits_for: step.waits_for.clone(),
            cluster: step.connection.cluster_name.clone(),
            ..Self::default()
        };
        match (&step.work, &step.spec().verb) {
            (Some(Work::Pipeline(pipeline)), _) => {
                it.add(pipeline).await;
                let bytes = it.estimated_bytes.unwrap_or(0);
                it.notes.extend(step.sstable_hint(pipeline, bytes).await);
            }
            (_, crate::spec::Verb::Cql(cql)) if step.verdict.action.works() => {
                it.cql = super::script::statements(cql)
                    .iter()
                    .flatten()
                    .map(|it| it.redacted())
                    .collect();
            }
            _ => {}
        }
        if let Some(preview) = &step.preview {
            (it.from, it.to) = (Some(preview.from.to_string()), Some(preview.to.to_string()));
            (it.cql, it.notes) = (preview.cql.clone(), preview.notes.clone());
            it.mapping = preview.mapping.iter().cloned().collect();
        }
        if !step.keeps_history() {
            it.notes
                .push("it keeps no history, so it runs every time".to_owned());
        }
        it
    }

    async fn add(&mut self, pipeline: &Pipeline) {
        self.mapping = pipeline.mapping.iter().cloned().collect();
        self.notes.clone_from(&pipeline.notes);
        self.notes.extend(
            pipeline
                .cannot_resume()
                .map(|why| format!("it cannot resume: {why}")),
        );
        match &pipeline.source {
            Source::Files(files) => {
                let more = files
                    .inputs
                    .len()
                    .checked_sub(2)
                    .map(|more| format!(" and {} more", more + 1));
                self.from = files
                    .inputs
                    .first()
                    .map(|input| input.name().to_owned() + &more.unwrap_or_default());
                self.estimated_bytes = files.inputs.iter().map(|input| input.size()).sum();
                files.sample.iter().for_each(|batch| {
                    self.add_sample(batch, files.mapper.slots(), pipeline.sensitive)
                });
            }
            Source::Table(reader, mapper) => {
                self.from = Some(reader.table.name.to_string());
                self.cql.push(reader.cql().to_owned());
                (self.estimated_partitions, self.estimated_bytes) = reader.estimate().await.unzip();
                if !matches!(pipeline.target, Target::Tally(_))
                    && let Ok(batch) = reader.sample(SAMPLE_ROWS as i32).await
                {
                    let batch = mapper
                        .iter()
                        .fold(batch, |batch, mapper| mapper.map_batch(batch));
                    let slots = mapper.as_ref().map_or(&reader.slots[..], |it| it.slots());
                    self.add_sample(&batch, slots, pipeline.sensitive);
                }
            }
        }
        match &pipeline.target {
            Target::Table {
                writer,
                sstables: Some(sstables),
                ..
            } => {
                self.to = Some(match &sstables.delivery {
                    Delivery::Folder(folder) => {
                        let places: Vec<_> = folder.places().map(ToString::to_string).collect();
                        places.join(", ")
                    }
                    Delivery::Stream(_) => writer.table.to_string(),
                });
                self.write_path = Some(sstables.description());
            }
            Target::Table { writer, .. } => {
                self.to = Some(writer.table.to_string());
                self.cql.extend(writer.cql());
                self.write_path = Some(writer.method.description());
            }
            Target::Files(end) => self.to = Some(end.settings.url.clone()),
            Target::Tally(_) => {}
            Target::Comparison(comparison) => {
                match &comparison.found.source {
                    Source::Files(files) => self.to = Some(files.settings.url.join(", ")),
                    Source::Table(reader, _) => {
                        self.to = Some(reader.table.name.to_string());
                        self.cql.push(reader.cql().to_owned());
                    }
                }
                self.cql
                    .extend(comparison.writers.all().flat_map(|it| it.cql()));
                self.notes.push(comparison.description().to_owned());
            }
        }
    }

    fn add_sample(&mut self, batch: &RowBatch, slots: &[Slot], sensitive: bool) {
        if !sensitive {
            self.sample = batch
                .rows()
                .take(SAMPLE_ROWS)
                .map(|row| show_row(row, slots))
                .collect();
        }
        for (_, Reject { line, fault, .. }) in batch.rejects.iter().take(SAMPLE_ROWS) {
            let place = if *line > 0 {
                format!("line {line}")
            } else {
                "a row".to_owned()
            };
            let column = fault
                .column
                .as_ref()
                .map(|name| format!("column {name}: "))
                .unwrap_or_default();
            self.notes.push(format!(
                "{place} would be rejected: {column}{}",
                fault.reason
            ));
        }
    }

    fn details(&self) -> Vec<(&'static str, String)> {
        let mut lines = Vec::new();
        let later = self
            .waits_for
            .as_ref()
            .map(|id| format!("when its turn comes, as it depends on step `{id}`"));
        let size = self
            .estimated_bytes
            .map(|bytes| match self.estimated_partitions {
                Some(partitions) => format!("about {} in {partitions} partitions", ByteSize(bytes)),
                None => ByteSize(bytes).to_string(),
            });
        let mut add = |label, texts: &mut dyn Iterator<Item = String>| {
            lines.extend(texts.map(|text| (label, text)))
        };
        add("checked", &mut later.into_iter());
        add("from", &mut self.from.clone().into_iter());
        add("size", &mut size.into_iter());
        add("to", &mut self.to.clone().into_iter());
        let is_plain =
            |(target, source): &(&String, &String)| source.strip_prefix("field ") == Some(target);
        let (plain, mapped): (Vec<_>, Vec<_>) = self.mapping.iter().partition(is_plain);
        let plain: Vec<_> = plain.iter().map(|(name, _)| name.as_str()).collect();
        let plain = (!plain.is_empty()).then(|| format!("by name: {}", plain.join(", ")));
        let mapped = mapped
            .iter()
            .map(|(target, source)| format!("{target} <- {source}"));
        add("mapping", &mut plain.into_iter().chain(mapped));
        add(
            "cql",
            &mut self
                .cql
                .iter()
                .take(MOST_STATEMENTS)
                .flat_map(|cql| cql.lines().map(str::to_owned)),
        );
        add(
            "cql",
            &mut self
                .cql
                .len()
                .checked_sub(MOST_STATEMENTS + 1)
                .map(|more| format!("and {} more", more + 1))
                .into_iter(),
        );
        add(
            "writes",
            &mut self.write_path.map(str::to_owned).into_iter(),
        );
        add(
            "rows",
            &mut self
                .sample
                .iter()
                .map(|row| console::truncate_str(&row.to_string(), 200, "…").into_owned()),
        );
        add("note", &mut self.notes.iter().cloned());
        lines
    }
}

/// Lines are wrapped at the format's width, if it has one.
impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let has_several_specs = self
            .steps
            .iter()
            .any(|step| step.spec != self.steps[0].spec);
        for (index, step) in self.steps.iter().enumerate() {
            let action = match step.action {
                Action::Run => style("run").green(),
                Action::Resume => style("resume").green(),
                Action::RetryRejects => style("retry its rejects").green(),
                Action::Skip | Action::Omit => style("skip").dim(),
                Action::Settle | Action::Refuse => style("unfinished").yellow(),
            };
            let id = if has_several_specs {
                format!("{}:{}", step.spec, step.id)
            } else {
                step.id.clone()
            };
            let why = step
                .why
                .as_ref()
                .map(|why| format!(" ({})", printable(why)))
                .unwrap_or_default();
            let (id, cluster) = (printable(&id), printable(&step.cluster));
            writeln!(
                f,
                "{}. {}: {} on {cluster}: {action}{why}",
                index + 1,
                style(id).bold(),
                step.kind
            )?;
            let mut last = "";
            for (label, text) in step.details() {
                let label = if std::mem::replace(&mut last, label) == label {
                    ""
                } else {
                    label
                };
                let label = format!("   {:<8} ", style(label).dim());
                let text = text.replace('\t', "    ");
                let wrapping = textwrap::Options::new(f.width().unwrap_or(usize::MAX))
                    .word_splitter(textwrap::WordSplitter::NoHyphenation)
                    .initial_indent(&label)
                    .subsequent_indent("              ");
                writeln!(f, "{}", textwrap::fill(&printable(&text), wrapping))?;
            }
        }
        Ok(())
    }
}
