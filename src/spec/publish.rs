//! The settings as a JSON Schema for editors and as tables for the manual.

use indexmap::IndexMap;
use serde_json::{Map, Value as Json, json};

use super::mistake::either;
use super::shape::{Holds, Record, SPEC, Shape};

/// The named records that `record` reaches, each before those inside it.
fn gather<'a>(record: &'a Record, found: &mut IndexMap<&'a str, &'a Record>) {
    if !record.name.is_empty() {
        found.insert(&record.name, record);
    }
    let mut shapes: Vec<_> = record.fields.values().rev().map(|it| &it.shape).collect();
    while let Some(shape) = shapes.pop() {
        match shape {
            Shape::List { item: inner, .. } | Shape::Map(inner) => shapes.push(inner),
            Shape::Either(options) => shapes.extend(options.iter().rev()),
            Shape::Record(inner) => gather(inner, found),
            _ => {}
        }
    }
}

fn records() -> impl Iterator<Item = &'static Record> {
    let mut found = IndexMap::new();
    gather(&SPEC, &mut found);
    found.into_values()
}

/// Describes a spec as it is written: with short forms, templates and unquoted numbers.
pub fn json_schema() -> Json {
    let mut definitions: Map<_, _> = records()
        .map(|r| (r.name.clone(), record_schema(r)))
        .collect();
    definitions.insert(
        "Template".into(),
        json!({ "type": "string", "pattern": "\\{[{%]" }),
    );
    let mut root =
        json!({ "$schema": "http://json-schema.org/draft-07/schema#", "title": "rsbulk spec" });
    if let (Json::Object(root), Some(Json::Object(spec))) =
        (&mut root, definitions.shift_remove("Spec"))
    {
        root.extend(spec);
    }
    root["definitions"] = definitions.into();
    root
}

fn record_schema(record: &Record) -> Json {
    let property = |(key, field): (&String, &super::shape::Field)| {
        let mut options = options(&field.shape);
        if !field.required {
            options.push(json!({ "type": "null" }));
        }
        (
            key.clone(),
            json!({ "description": field.about, "anyOf": options }),
        )
    };
    let required = record.fields.iter().filter(|(_, field)| field.required);
    let mut schema = json!({
        "type": "object",
        "properties": record.fields.iter().map(property).collect::<Json>(),
        "required": required.map(|(key, _)| key.as_str()).collect::<Json>(),
        "additionalProperties": false,
    });
    if !record.exactly_one.is_empty() {
        let set = |key: &String| json!({ "required": [key], "properties": { key: { "not": { "type": "null" } } } });
        schema["oneOf"] = record.exactly_one.iter().map(set).collect();
    }
    schema
}

/// The ways to write a value of this shape.
fn options(shape: &Shape) -> Vec<Json> {
    let any_of = |shape| json!({ "anyOf": options(shape) });
    let mut all = match shape {
        Shape::Any => return vec![json!({})],
        Shape::Text(_) => return vec![json!({ "type": ["string", "number", "boolean"] })],
        Shape::Bool => vec![json!({ "type": "boolean" })],
        Shape::Integer { min, max } if *max == u64::MAX.into() => {
            vec![json!({ "type": "integer", "minimum": min })]
        }
        Shape::Integer { min, max } => {
            vec![json!({ "type": "integer", "minimum": min, "maximum": max })]
        }
        Shape::Word(words) => {
            let any_case = |c: char| match c.is_ascii_alphabetic() {
                true => format!("[{}{}]", c.to_ascii_lowercase(), c.to_ascii_uppercase()),
                false => c.to_string(),
            };
            let patterns: Vec<String> = words
                .keys()
                .map(|w| w.chars().map(any_case).collect())
                .collect();
            vec![
                json!({ "enum": words.keys().collect::<Vec<_>>() }),
                json!({ "type": "string", "pattern": format!("^({})$", patterns.join("|")) }),
            ]
        }
        Shape::List { item, bare } => {
            let list = json!({ "type": "array", "items": any_of(item) });
            [list]
                .into_iter()
                .chain(bare.then(|| options(item)).into_iter().flatten())
                .collect()
        }
        Shape::Map(value) => {
            vec![json!({ "type": "object", "additionalProperties": any_of(value) })]
        }
        Shape::Record(record) if record.name.is_empty() => vec![record_schema(record)],
        Shape::Record(record) => {
            let short = record
                .short
                .iter()
                .flat_map(|key| options(&record.fields[key].shape));
            [json!({ "$ref": format!("#/definitions/{}", record.name) })]
                .into_iter()
                .chain(short)
                .collect()
        }
        Shape::Either(shapes) => shapes.iter().flat_map(options).collect(),
    };
    let template = json!({ "$ref": "#/definitions/Template" });
    all.retain(|option| *option != template);
    all.push(template);
    all
}

/// Markdown tables of every setting.
pub fn reference() -> String {
    let cell = |text: &str| text.replace('|', "\\|");
    let mut sections = Vec::new();
    for record in records() {
        let mut lines = vec![format!("### {}\n", record.name)];
        if !record.about.is_empty() {
            lines.push(format!("{}\n", record.about));
        }
        lines.push("| Key | Value | Meaning |\n|---|---|---|".into());
        for (key, field) in &record.fields {
            let mut about = field.about.clone();
            if field.required {
                about.push_str(" Required.");
            }
            if let Shape::Word(words) = &field.shape {
                let described = words.iter().filter(|(_, about)| !about.is_empty());
                about.extend(described.map(|(word, about)| format!("<br>`{word}`: {about}")));
            }
            lines.push(format!(
                "| `{key}` | {} | {} |",
                kind(&field.shape),
                cell(&about)
            ));
        }
        sections.push(lines.join("\n") + "\n");
    }
    sections.join("\n")
}

fn kind(shape: &Shape) -> String {
    match shape {
        Shape::Any => "anything".into(),
        Shape::Bool => "boolean".into(),
        Shape::Integer { .. } => "integer".into(),
        Shape::Text(Holds::Text | Holds::Secret) => "text".into(),
        Shape::Text(Holds::Expression) => "expression".into(),
        Shape::Text(Holds::Table) => "table name".into(),
        Shape::Text(Holds::Span) => "length of time".into(),
        Shape::Text(Holds::Size) => "size".into(),
        Shape::Text(Holds::Allowance) => "allowance".into(),
        Shape::Word(words) => either(words.keys()),
        Shape::List { item, bare: true } => format!("one or a list: {}", kind(item)),
        Shape::List { item, .. } => format!("list of {}", kind(item)),
        Shape::Map(value) => format!("map of {}", kind(value)),
        Shape::Record(record) => format!("[{}](#{})", record.name, record.name.to_lowercase()),
        Shape::Either(_) if shape.holds(Holds::Secret) => "secret".into(),
        Shape::Either(shapes) => shapes.iter().map(kind).collect::<Vec<_>>().join(" or "),
    }
}
