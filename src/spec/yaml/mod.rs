//! YAML as a tree that keeps each scalar's text and each node's place.

mod passes;
mod syntax;

use std::sync::Arc;

use indexmap::IndexMap;

use super::mistake::Mistake;
use super::source::Source;
pub use passes::locate;
use passes::{Raw, RawKind};
use syntax::QUOTE_TEMPLATE;

pub const MAX_DEPTH: usize = 64;
/// What a document may grow to, counting a byte for each byte of text and `NODE_COST` for a node.
pub const MAX_EXPANSION: usize = 64 << 20;
pub const NODE_COST: usize = 64;

/// A node's rank in the document, with aliases followed.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place(usize);

#[derive(Clone)]
pub struct Node {
    pub place: Place,
    pub kind: Kind,
}

#[derive(Clone)]
pub enum Kind {
    Scalar(String, Scalar),
    List(Vec<Node>),
    Map(IndexMap<String, Entry>),
    /// Already reported as a mistake.
    Broken,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Null,
    /// An unquoted number or boolean.
    Bare,
    /// Text as written, which may hold a template.
    Written,
    /// Text that is never rendered (again).
    Final,
}

#[derive(Clone)]
pub struct Entry {
    pub key: Place,
    pub value: Node,
}

impl Node {
    pub fn entry(&self, key: &str) -> Option<&Entry> {
        match &self.kind {
            Kind::Map(entries) => entries.get(key),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Scalar(_, Scalar::Null))
    }

    /// The place of the last key or index of `path` that exists.
    pub fn place_of(&self, path: &[&str]) -> Place {
        let (mut node, mut place) = (self, self.place);
        for key in path {
            let child = match &node.kind {
                Kind::List(items) => match key.parse::<usize>() {
                    Ok(index) => items.get(index).map(|item| (item, item.place)),
                    // The list is the short form of this key.
                    Err(_) => continue,
                },
                _ => node.entry(key).map(|entry| (&entry.value, entry.key)),
            };
            let Some(child) = child else { break };
            (node, place) = child;
        }
        place
    }
}

/// Fails on a syntax error, and adds lesser mistakes to `mistakes`.
pub fn parse(source: &Arc<Source>, mistakes: &mut Vec<Mistake>) -> Result<Node, Mistake> {
    let text = source.text.as_str();
    if let Some((offset, message)) = syntax::beyond_the_parser(text) {
        return Err(Mistake::at_offset(source, offset, message));
    }
    let raw = passes::read(text).map_err(|error| syntax::explain(source, &error))?;
    Ok(raw.into_node(&mut |place, message| mistakes.push(Mistake::at(source, place, message))))
}

impl Raw {
    fn into_node(self, report: &mut impl FnMut(Place, &str)) -> Node {
        let kind = match self.kind {
            RawKind::Scalar(text, scalar) => Kind::Scalar(text, scalar),
            RawKind::List(items) => {
                Kind::List(items.into_iter().map(|i| i.into_node(report)).collect())
            }
            RawKind::Map(pairs) => map(self.place, pairs, report),
        };
        Node {
            place: self.place,
            kind,
        }
    }
}

fn map(place: Place, pairs: Vec<(Raw, Raw)>, report: &mut impl FnMut(Place, &str)) -> Kind {
    let mut entries = IndexMap::new();
    let mut merged = Vec::new();
    for (key, value) in pairs {
        let RawKind::Scalar(name, _) = key.kind else {
            report(place, QUOTE_TEMPLATE);
            return Kind::Broken;
        };
        let (key, value) = (key.place, value.into_node(report));
        match value.kind {
            Kind::List(maps) if name == "<<" => merged.extend(maps),
            _ if name == "<<" => merged.push(value),
            _ if entries.contains_key(&name) => report(key, "this key is repeated; keep one"),
            _ => drop(entries.insert(name, Entry { key, value })),
        }
    }
    for node in merged {
        let Kind::Map(others) = node.kind else {
            report(node.place, "`<<` takes a map or a list of maps");
            continue;
        };
        for (name, entry) in others {
            entries.entry(name).or_insert(entry);
        }
    }
    Kind::Map(entries)
}
