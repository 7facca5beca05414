//! What each setting accepts, distilled from the schema that the types derive. Reading a spec, the
//! published schema and the reference all follow from this.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde_json::Value as Json;

use super::Spec;

pub static SPEC: LazyLock<Record> = LazyLock::new(|| {
    let root = schemars::schema_for!(Spec).to_value();
    Record::new("Spec", &root, &root["$defs"])
});

pub enum Shape {
    Any,
    Bool,
    Integer {
        min: i128,
        max: i128,
    },
    Text(Holds),
    /// Each word with its description.
    Word(IndexMap<String, String>),
    /// With `bare`, one entry needs no brackets.
    List {
        item: Box<Shape>,
        bare: bool,
    },
    Map(Box<Shape>),
    Record(Record),
    Either(Vec<Shape>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    Text,
    Secret,
    Expression,
    Table,
    Span,
    Size,
    Allowance,
}

pub struct Record {
    /// Empty for a record that is no type of its own.
    pub name: String,
    pub about: String,
    pub fields: IndexMap<String, Field>,
    pub short: Option<String>,
    pub exactly_one: Vec<String>,
}

pub struct Field {
    pub about: String,
    pub required: bool,
    pub shape: Shape,
}

fn list(json: &Json) -> impl Iterator<Item = &Json> {
    json.as_array().into_iter().flatten()
}

fn texts(json: &Json) -> impl Iterator<Item = String> {
    list(json).filter_map(Json::as_str).map(str::to_owned)
}

fn about(schema: &Json) -> String {
    schema["description"]
        .as_str()
        .unwrap_or_default()
        .replace('\n', " ")
}

impl Shape {
    fn new(name: &str, schema: &Json, defs: &Json) -> Self {
        let inner = |schema| Self::new("", schema, defs);
        if let Some((_, name)) = schema["$ref"].as_str().and_then(|to| to.rsplit_once('/')) {
            return Self::new(name, &defs[name], defs);
        }
        if schema["anyOf"].is_array() {
            let options = list(&schema["anyOf"]).filter(|option| option["type"] != "null");
            let mut options: Vec<_> = options.map(inner).collect();
            if let Some(Self::List { bare, .. }) = options.first_mut() {
                *bare = true;
                options.truncate(1);
            }
            return match options.len() {
                1 => options.remove(0),
                _ => Self::Either(options),
            };
        }
        let words: IndexMap<_, _> = (list(&schema["oneOf"]).chain([schema]))
            .flat_map(|option| {
                let word = option["const"]
                    .as_str()
                    .map(|word| (word.into(), about(option)));
                texts(&option["enum"])
                    .map(|word| (word, String::new()))
                    .chain(word)
            })
            .collect();
        if !words.is_empty() {
            return Self::Word(words);
        }
        let format = schema["format"].as_str().unwrap_or_default();
        match schema["type"].as_str().or(schema["type"][0].as_str()) {
            Some("boolean") => Self::Bool,
            Some("integer") => Self::Integer {
                min: schema["minimum"].as_i64().unwrap_or(i64::MIN).into(),
                max: match format {
                    "uint32" => u32::MAX.into(),
                    _ => schema["maximum"].as_u64().unwrap_or(u64::MAX).into(),
                },
            },
            Some("string") => Self::Text(match format {
                "password" => Holds::Secret,
                "expression" => Holds::Expression,
                "table" => Holds::Table,
                "span" => Holds::Span,
                "size" => Holds::Size,
                "allowance" => Holds::Allowance,
                _ => Holds::Text,
            }),
            Some("array") => Self::List {
                item: Box::new(inner(&schema["items"])),
                bare: false,
            },
            Some("object") if schema["properties"].is_object() => {
                Self::Record(Record::new(name, schema, defs))
            }
            Some("object") => Self::Map(Box::new(inner(&schema["additionalProperties"]))),
            _ => Self::Any,
        }
    }

    pub fn has_key(&self, key: &str) -> bool {
        match self {
            Self::Record(record) => record.fields.contains_key(key),
            Self::Either(shapes) => shapes.iter().any(|it| it.has_key(key)),
            _ => false,
        }
    }

    pub fn holds(&self, what: Holds) -> bool {
        match self {
            Self::Text(holds) => *holds == what,
            Self::Either(options) => options.iter().any(|option| option.holds(what)),
            _ => false,
        }
    }
}

impl Record {
    fn new(name: &str, schema: &Json, defs: &Json) -> Self {
        let mut record = Self {
            name: name.to_owned(),
            about: about(schema),
            fields: IndexMap::new(),
            short: schema["short"].as_str().map(str::to_owned),
            exactly_one: texts(&schema["exactlyOne"]).collect(),
        };
        for (key, property) in schema["properties"].as_object().into_iter().flatten() {
            let field = Field {
                about: about(property),
                required: texts(&schema["required"]).any(|required| required == *key),
                shape: Shape::new("", property, defs),
            };
            record.fields.insert(key.clone(), field);
        }
        // A flattened enum: each variant is a record of one field.
        for variant in list(&schema["oneOf"]) {
            for (key, mut field) in Self::new("", variant, defs).fields {
                (field.about, field.required) = (about(variant), false);
                record.exactly_one.push(key.clone());
                record.fields.insert(key, field);
            }
        }
        record
    }
}
