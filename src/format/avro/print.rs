//! Prints plain rows as Avro records, and makes their schema.

use std::collections::HashSet;

use anyhow::Result;
use serde_json::{Value as Json, json};

use super::container::Header;
use super::schema::REAL_NAME;
use crate::format::binary::Kind;
use crate::format::binary::varint::{push, push_bytes};
use crate::row::{Cell, Row};
use crate::spec::Compression;

pub struct Printer {
    pub header: Header,
    fields: Vec<(String, Kind)>,
}

impl Printer {
    pub fn new(fields: &[(String, Kind)], compression: Compression) -> Result<Self> {
        let schema = Naming::default().record(fields, true).to_string();
        Ok(Self {
            header: Header::new(schema, compression)?,
            fields: fields.to_vec(),
        })
    }

    pub fn print(&self, plain: Row<'_>, out: &mut Vec<u8>) {
        record(&self.fields, plain, out);
    }
}

fn record(fields: &[(String, Kind)], row: Row<'_>, out: &mut Vec<u8>) {
    for ((_, kind), cell) in fields.iter().zip(row.cells()) {
        optional(kind, cell, out);
    }
}

#[inline]
fn optional(kind: &Kind, cell: Cell<'_>, out: &mut Vec<u8>) {
    push(cell.value().is_some().into(), out);
    cell.value().inspect(|it| value(kind, it, out));
}

fn value(kind: &Kind, bytes: &[u8], out: &mut Vec<u8>) {
    match kind {
        Kind::Text | Kind::Bytes => push_bytes(bytes, out),
        Kind::Boolean => out.push((bytes != [0]).into()),
        Kind::Float | Kind::Double => out.extend(bytes.iter().rev()),
        Kind::Uuid => {
            let (uuid, mut text) = (uuid::Uuid::from_slice(bytes).unwrap_or_default(), [0; 36]);
            push_bytes(uuid.hyphenated().encode_lower(&mut text).as_bytes(), out);
        }
        Kind::Record(fields) => record(fields, Row(bytes), out),
        Kind::List(..) | Kind::Map(_) => {
            let count = Cell::from(bytes.get(..4)).as_i32().unwrap_or(0);
            if count > 0 {
                push(count.into(), out);
            }
            // A pair as a record has the same bytes as an entry of a map.
            for (index, cell) in Cell::Value(bytes).elements().enumerate() {
                match (kind, cell.value()) {
                    (Kind::List(element, true), _) => optional(element, cell, out),
                    (Kind::List(element, _), Some(part)) => value(element, part, out),
                    (Kind::Map(both), Some(part)) => value(&both[index % 2], part, out),
                    _ => {}
                }
            }
            out.push(0);
        }
        _ => push(kind.number(bytes), out),
    }
}

/// Each record type needs a name of its own.
#[derive(Default)]
struct Naming(usize);

impl Naming {
    fn record(&mut self, fields: &[(String, Kind)], are_optional: bool) -> Json {
        let name = match self.0 {
            0 => "row".to_owned(),
            number => format!("part{number}"),
        };
        self.0 += 1;
        let mut taken: HashSet<String> = fields.iter().map(|it| it.0.clone()).collect();
        let field = |(name, kind): &(String, Kind)| {
            let mut field = match are_optional {
                true => json!({ "name": name, "type": ["null", self.of(kind)], "default": null }),
                false => json!({ "name": name, "type": self.of(kind) }),
            };
            let mut legal = legal_name(name);
            if legal != *name {
                while !taken.insert(legal.clone()) {
                    legal.push('_');
                }
                (field["name"], field[REAL_NAME]) = (legal.into(), json!(name));
            }
            field
        };
        let fields: Vec<Json> = fields.iter().map(field).collect();
        json!({ "type": "record", "name": name, "fields": fields })
    }

    fn of(&mut self, kind: &Kind) -> Json {
        let logical = |ty, name| json!({ "type": ty, "logicalType": name });
        let array = |items: Json| json!({ "type": "array", "items": items });
        match kind {
            Kind::Boolean => json!("boolean"),
            Kind::Integer(8) => json!("long"),
            Kind::Integer(_) => json!("int"),
            Kind::Float => json!("float"),
            Kind::Double => json!("double"),
            Kind::Text => json!("string"),
            Kind::Bytes => json!("bytes"),
            Kind::Uuid => logical("string", "uuid"),
            Kind::Date => logical("int", "date"),
            Kind::Time => logical("long", "time-nanos"),
            Kind::Millis => logical("long", "timestamp-millis"),
            Kind::Micros => logical("long", "timestamp-micros"),
            Kind::List(element, true) => array(json!(["null", self.of(element)])),
            Kind::List(element, false) => array(self.of(element)),
            Kind::Map(both) => match (**both).clone() {
                [Kind::Text, value] => json!({ "type": "map", "values": self.of(&value) }),
                [key, value] => {
                    array(self.record(&[("key".into(), key), ("value".into(), value)], false))
                }
            },
            Kind::Record(fields) => self.record(fields, true),
        }
    }
}

/// `writetime(Unit Price)` becomes `writetime_Unit_Price`.
fn legal_name(name: &str) -> String {
    let name = name.strip_suffix(')').unwrap_or(name);
    let legal = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    match legal.bytes().next() {
        None | Some(b'0'..=b'9') => format!("_{legal}"),
        Some(_) => legal,
    }
}
