//! Turns the steps as written into the steps that run.

use std::collections::HashSet;
use std::path::Path;

use minijinja::Value;
use minijinja::value::ValueKind;
use serde_json::Value as Json;

use super::checks;
use super::conform::Reader;
use super::discretion::in_url;
use super::shape::{Record, SPEC, Shape};
use super::source::Source;
use super::template::Failure;
use super::vars::rendered;
use super::yaml::{Kind, Node, Place};

const MAX_STEPS: usize = 10_000;

pub struct Expanded {
    pub step: Json,
    /// Its index among the steps as written, and its verb.
    pub origin: (usize, String),
}

/// `spec` is the rest of the spec, already read.
pub fn expand(reader: &mut Reader, steps: &Node, spec: &Json, base: &Path) -> Vec<Expanded> {
    let nodes = match &steps.kind {
        Kind::List(nodes) if !nodes.is_empty() => nodes.as_slice(),
        Kind::Broken => &[],
        _ => {
            reader.report(
                steps.place,
                "expected a list of steps, each starting with `- id:`",
            );
            &[]
        }
    };
    let record = step_record();
    let (mut expanded, mut ids) = (Vec::new(), HashSet::new());
    for (index, node) in nodes.iter().enumerate() {
        let Kind::Map(entries) = &node.kind else {
            reader.report(node.place, "expected a step: an `id` and a verb");
            continue;
        };
        'items: for (position, item) in items(reader, node).into_iter().enumerate() {
            if expanded.len() >= MAX_STEPS {
                reader.report(
                    node.place,
                    format!("the spec has more than {MAX_STEPS} steps"),
                );
                return expanded;
            }
            reader.templates.item.clone_from(&item);
            let mut step = reader.record(node.place, entries, record, &["for_each"]);
            step.shift_remove("for_each");
            if let Some(Json::String(id)) = step.get_mut("id") {
                let place = node.place_of(&["id"]);
                if id.trim().is_empty() || id.contains(char::is_control) {
                    reader.report(place, "an id is one line of text, and cannot be empty");
                }
                if let Some(item) = &item {
                    *id = format!("{id}/{}", label(item).unwrap_or(position.to_string()));
                }
                if !ids.insert(id.clone()) {
                    reader.report(place, format!("two steps have the id `{id}`"));
                }
            }
            let mut origin = (index, String::new());
            for verb in &record.exactly_one {
                let Some(body) = step.get_mut(verb).filter(|body| body.is_object()) else {
                    continue;
                };
                let report = &mut |path: &[&str], mistake| {
                    reader.add(node.place_of(&[&[verb.as_str()], path].concat()), mistake);
                };
                if verb == "verify" {
                    let bodies = super::verify::resolve(body, &expanded, spec, report);
                    for (end, body) in bodies {
                        let mut step = Json::Object(step.clone());
                        let id = step["id"].as_str().unwrap_or_default().to_owned() + &end;
                        if !end.is_empty() && !ids.insert(id.clone()) {
                            reader.report(node.place, format!("two steps have the id `{id}`"));
                        }
                        (step["id"], step[verb]) = (id.into(), body);
                        let origin = (index, verb.clone());
                        expanded.push(Expanded { step, origin });
                    }
                    continue 'items;
                }
                fill(body, &spec["defaults"]);
                checks::step(verb, body, spec, report);
                if let ("cql", Some(file)) = (verb.as_str(), body["file"].as_str()) {
                    let place = node.place_of(&["cql", "file"]);
                    body["statements"] = vec![script(reader, place, &base.join(file))].into();
                }
                origin.1.clone_from(verb);
            }
            let step = Json::Object(step);
            expanded.push(Expanded { step, origin });
        }
        reader.templates.item = None;
    }
    expanded
}

fn step_record() -> &'static Record {
    match &SPEC.fields["steps"].shape {
        Shape::List { item, .. } if let Shape::Record(record) = &**item => record,
        _ => unreachable!("`steps` is a list of records"),
    }
}

/// The value of `item` for each repetition of a step.
fn items(reader: &mut Reader, step: &Node) -> Vec<Option<Value>> {
    let Some(entry) = step
        .entry("for_each")
        .filter(|entry| !entry.value.is_null())
    else {
        return vec![None];
    };
    match rendered(&entry.value, &mut reader.templates) {
        Ok(list) if list.kind() == ValueKind::Seq => {
            return list.try_iter().into_iter().flatten().map(Some).collect();
        }
        Ok(_) => reader.report(entry.value.place, "expected a list"),
        Err(failure) => reader.fail(entry.value.place, failure),
    }
    Vec::new()
}

/// What tells an item apart in a step's id, which is printed and stored.
fn label(item: &Value) -> Option<String> {
    let named = ["name", "id"].map(|key| item.get_attr(key).unwrap_or_default());
    let label = [item]
        .into_iter()
        .chain(&named)
        .find_map(|value| match value.kind() {
            ValueKind::String | ValueKind::Number => Some(value.to_string()),
            ValueKind::Bool => Some(value.is_true().to_string()),
            _ => None,
        });
    label.filter(|text| {
        !text.is_empty() && !text.contains(char::is_control) && in_url(text).is_none()
    })
}

/// Maps merge; lists and scalars replace.
pub fn fill(value: &mut Json, defaults: &Json) {
    let (Json::Object(own), Json::Object(defaults)) = (value, defaults) else {
        return;
    };
    for (key, default) in defaults {
        fill(own.entry(key).or_insert_with(|| default.clone()), default);
    }
}

/// Reads and renders a file of CQL.
fn script(reader: &mut Reader, place: Place, path: &Path) -> Option<String> {
    let source = Source::read(path)
        .map_err(|e| reader.report(place, format!("{e:#}")))
        .ok()?;
    match reader.templates.render(&source.text) {
        Ok(text) => return Some(text),
        Err(failure) if reader.excuses(&failure, &source.text, false) => {
            return Some(source.text.clone());
        }
        Err(Failure::Wrong(mistake, offset)) => {
            reader
                .mistakes
                .push(mistake.placed_at_offset(&source, offset));
        }
        Err(failure) => reader.fail(place, failure),
    }
    None
}
