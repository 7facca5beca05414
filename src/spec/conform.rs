//! Reads YAML nodes by their shapes: renders templates, types scalars, spells out short forms and
//! gathers every mistake.
//!
//! The result is JSON for serde. In it a key that is absent was not set, and a null stands for a
//! value that has been reported, so that later checks do not report it again.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Map, Value as Json};

use super::discretion::secret_from;
use super::mistake::{Mistake, either};
use super::shape::{Holds, Record, Shape};
use super::source::Source;
use super::template::{Failure, Templates, is_template};
use super::yaml::{Entry, Kind, NODE_COST, Node, Place, Scalar};
use super::{Purpose, scalar};

const QUOTE_NULL: &str =
    "YAML reads this as no value; put the text in quotes, as in \"NULL\" or \"#\"";

pub struct Reader {
    pub source: Arc<Source>,
    pub purpose: Purpose,
    pub templates: Templates,
    pub mistakes: Vec<Mistake>,
}

impl Reader {
    pub fn report(&mut self, place: Place, message: impl Into<String>) {
        self.add(place, Mistake::general(message));
    }

    pub fn add(&mut self, place: Place, mistake: Mistake) {
        self.mistakes.push(mistake.placed(&self.source, place));
    }

    pub fn fail(&mut self, place: Place, failure: Failure) {
        if let Failure::Unset(mistake) | Failure::Wrong(mistake, _) = failure {
            self.add(place, mistake);
        }
    }

    /// Whether `template` may go unrendered, because validation needs no secrets.
    pub fn excuses(&self, failure: &Failure, template: &str, secret: bool) -> bool {
        self.purpose == Purpose::Validate
            && matches!(failure, Failure::Unset(_))
            && (secret || secret_from(template).is_some())
    }

    /// `None` if the node is a null.
    pub fn read(&mut self, node: &Node, shape: &Shape) -> Option<Json> {
        let text = match &node.kind {
            Kind::Scalar(text, _) => text.as_str(),
            _ => "",
        };
        if let Err(failure) = self.templates.spend(NODE_COST + text.len()) {
            self.fail(node.place, failure);
            return Some(Json::Null);
        }
        let rendered = match node.kind {
            Kind::Scalar(_, Scalar::Null) => return None,
            Kind::Scalar(_, Scalar::Written) if shape.holds(Holds::Expression) => {
                text.contains("{{")
            }
            Kind::Scalar(_, Scalar::Written) => is_template(text),
            _ => false,
        };
        if !rendered {
            return Some(self.conform(node, shape));
        }
        match self.templates.evaluate(text, node.place) {
            Ok(node) => self.read(&node, shape),
            Err(failure) if self.excuses(&failure, text, shape.holds(Holds::Secret)) => {
                // The template stands in for its value, wherever any text would do.
                let (before, stand_in) = (self.mistakes.len(), self.conform(node, shape));
                if self.mistakes.len() > before {
                    self.mistakes.truncate(before);
                    self.fail(node.place, failure);
                }
                Some(stand_in)
            }
            Err(failure) => {
                self.fail(node.place, failure);
                Some(Json::Null)
            }
        }
    }

    /// The node itself has been rendered, its children have not.
    fn conform(&mut self, node: &Node, shape: &Shape) -> Json {
        let mistake = match (shape, &node.kind) {
            (_, Kind::Broken) => return Json::Null,
            (Shape::Either(options), _) => return self.conform(node, choose(options, node)),
            (Shape::Record(record), Kind::Map(entries)) => {
                return self.record(node.place, entries, record, &[]).into();
            }
            (
                Shape::Record(Record {
                    short: Some(key),
                    fields,
                    ..
                }),
                _,
            ) => {
                let value = self.conform(node, &fields[key].shape);
                return Map::from_iter([(key.clone(), value)]).into();
            }
            (Shape::Map(shape), Kind::Map(entries)) => {
                let entry = |(key, entry): (&String, &Entry)| {
                    (key.clone(), self.needed(&entry.value, shape))
                };
                return entries.iter().map(entry).collect();
            }
            (Shape::List { item, .. }, Kind::List(items)) => {
                return items.iter().map(|node| self.needed(node, item)).collect();
            }
            (Shape::List { item, bare: true }, _) => return vec![self.conform(node, item)].into(),
            (_, Kind::Scalar(text, _)) => match scalar::read(text, shape) {
                Ok(value) => return value,
                Err(mistake) => mistake,
            },
            (Shape::Text(_), _) => scalar::expected(shape)
                .help("put it in quotes if it starts with a bracket or holds `: `"),
            _ => scalar::expected(shape),
        };
        self.add(node.place, mistake);
        Json::Null
    }

    /// Reads an entry of a list or map, which cannot be absent.
    fn needed(&mut self, node: &Node, shape: &Shape) -> Json {
        self.read(node, shape).unwrap_or_else(|| match shape {
            Shape::Record(record) => self
                .record(node.place, &IndexMap::new(), record, &[])
                .into(),
            _ => {
                self.report(node.place, QUOTE_NULL);
                Json::Null
            }
        })
    }

    /// The caller reads the keys in `except` itself.
    pub fn record(
        &mut self,
        place: Place,
        entries: &IndexMap<String, Entry>,
        record: &Record,
        except: &[&str],
    ) -> Map<String, Json> {
        let mut object = Map::new();
        let mut misspelled = Vec::new();
        let known = || record.fields.keys().map(String::as_str);
        for (key, entry) in entries {
            let value = match record.fields.get(key) {
                _ if except.contains(&key.as_str()) => Some(Json::Null),
                Some(_) if lost_to_yaml(key, &entry.value) => {
                    self.report(
                        entry.key,
                        match entry.value.is_null() {
                            true => QUOTE_NULL,
                            false => "this is empty; a `|` or `>` needs quotes, as in \"|\"",
                        },
                    );
                    Some(Json::Null)
                }
                Some(field) => self.read(&entry.value, &field.shape),
                None => {
                    if let Err(failure) = self.templates.spend(NODE_COST * 8 + key.len()) {
                        self.fail(entry.key, failure);
                        return object;
                    }
                    let mut mistake = Mistake::general("unknown key").without_value();
                    // A key without a value may be the tail of a value with a comma in it.
                    if !entry.value.is_null() {
                        mistake = mistake.quoting(format!(" `{key}`"));
                    }
                    let holds = |name: &&str| {
                        entries.contains_key(*name) && record.fields[*name].shape.has_key(key)
                    };
                    let holders: Vec<_> = known().filter(holds).collect();
                    let mistake = match holders.join("` or `") {
                        holders if holders.is_empty() => mistake.suggest(key, known()),
                        holders => mistake.help(format!("it belongs under `{holders}`")),
                    };
                    self.add(entry.key, mistake);
                    misspelled.extend(crate::row::closest(
                        &key[..key.floor_char_boundary(100)],
                        known(),
                    ));
                    None
                }
            };
            object.extend(value.map(|value| (key.clone(), value)));
        }

        let is_set = |key: &&String| {
            object
                .get(*key)
                .is_some_and(|v| *v != Json::Array(Vec::new()))
        };
        let chosen: Vec<_> = record.exactly_one.iter().filter(is_set).collect();
        if let [first, second, ..] = chosen[..] {
            let message = format!("`{first}` and `{second}` exclude each other; keep one");
            self.report(entries[first].key.max(entries[second].key), message);
        }
        let meant = record
            .exactly_one
            .iter()
            .any(|key| misspelled.contains(&key.as_str()));
        if chosen.is_empty() && !record.exactly_one.is_empty() && !meant {
            self.report(place, format!("this needs {}", either(&record.exactly_one)));
        }
        for key in misspelled {
            object.entry(key).or_insert(Json::Null);
        }
        for (key, field) in &record.fields {
            if field.required && !object.contains_key(key) {
                self.report(place, format!("`{key}` is missing"));
            }
        }
        object
    }
}

/// Whether YAML has probably swallowed a character or word that was meant as text.
fn lost_to_yaml(key: &str, node: &Node) -> bool {
    match (key, &node.kind) {
        ("delimiter" | "quote" | "escape" | "comment", Kind::Scalar(text, Scalar::Null)) => {
            !text.eq_ignore_ascii_case("null")
        }
        ("null_values" | "null_replacement" | "value", _) => node.is_null(),
        ("delimiter", Kind::Scalar(text, _)) => text.is_empty(),
        _ => false,
    }
}

/// The option that `node` is meant as: failing all others, the last.
fn choose<'a>(options: &'a [Shape], node: &Node) -> &'a Shape {
    let fits = |option: &&Shape| match (option, &node.kind) {
        (Shape::Integer { .. }, Kind::Scalar(text, Scalar::Bare)) => text
            .parse::<i64>()
            .is_ok_and(|number| number.to_string() == *text),
        (Shape::Record(record), Kind::Map(entries)) => {
            record.fields.keys().any(|key| entries.contains_key(key))
        }
        // Files, where a table may stand too.
        (Shape::Record(record), kind) if record.short.as_deref() == Some("url") => match kind {
            Kind::Scalar(text, _) => looks_like_path(text),
            _ => true,
        },
        _ => false,
    };
    let is_map = matches!(node.kind, Kind::Map(_));
    (options.iter().find(fits))
        .or(options
            .iter()
            .find(|option| is_map && matches!(option, Shape::Record(_))))
        .unwrap_or(&options[options.len() - 1])
}

fn looks_like_path(text: &str) -> bool {
    const FORMATS: &str = "csv tsv txt json jsonl ndjson parquet avro";
    let is_format = |end: &str| FORMATS.split(' ').any(|it| it == end);
    text.parse::<super::TableName>()
        .map_or(text.contains(['/', '.', '-']), |name| {
            is_format(&name.table)
        })
}
