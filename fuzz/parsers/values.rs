//! Codecs and expressions. Whatever is printed must read back as the same value.

use std::sync::Arc;

use rsbulk::codec::{Layout, Style, compare, natural_type, parse_micros};
use rsbulk::row::CqlType::{self, *};
use rsbulk::row::{Cell, Field, Role, RowWriter, Slot, Typed, UserType};
use rsbulk::spec::{Dialect, ValueFormats};
use rsbulk::transform::{Expression, Feed, Mapper, Output};
use serde_json::json;

use crate::Choices;

/// Spelled `a` to `s`.
static SCALARS: [CqlType; 19] = [
    Ascii, BigInt, Blob, Boolean, Date, Decimal, Double, Duration, Float, Inet, Int, SmallInt,
    Text, Time, Timestamp, Timeuuid, TinyInt, Uuid, Varint,
];

/// A letter for each type, followed by those of its parts: `MmLk` is `map<text, list<int>>`.
fn take_type(input: &mut &[u8], depth: usize) -> Option<CqlType> {
    let letter = *input.split_off_first().filter(|_| depth < 4)?;
    let mut part = || take_type(input, depth + 1);
    Some(match letter {
        b'L' => List(part()?.into()),
        b'S' => Set(part()?.into()),
        b'V' => Vector(part()?.into(), 2),
        b'M' => Map(part()?.into(), part()?.into()),
        b'T' => Tuple(vec![part()?, part()?]),
        b'U' => User(Arc::new(UserType {
            name: "u".into(),
            fields: vec![("a".into(), part()?), ("B c".into(), part()?)],
        })),
        _ => SCALARS.get(usize::from(letter.checked_sub(b'a')?))?.clone(),
    })
}

struct Column {
    ty: CqlType,
    style: Style,
    is_json: bool,
    /// The settings allow a value to change.
    is_lossy: bool,
}

impl Column {
    /// With `has_pattern`, the rest of the first line is the type's pattern.
    fn take(input: &[u8], has_pattern: bool) -> Option<(Self, &[u8])> {
        let (mut choices, mut rest) = Choices::take(input)?;
        let (ty, is_json) = (take_type(&mut rest, 0)?, choices.flag());
        let dialect = choices.pick(&[Dialect::Rfc4180, Dialect::Dsbulk, Dialect::Cqlsh]);
        let mut settings = json!({
            "locale": choices.maybe(&["en_US", "de_DE", "fr_FR", "en_IN", "ja_JP", "ps_AF"]),
            "time_zone": choices.maybe(&["America/New_York", "+05:30"]),
            "unit": choices.maybe(&["days", "s", "ns"]),
            "epoch": choices.maybe(&["2000-01-01"]),
            "blob_format": choices.maybe(&["hex", "base64"]),
            "boolean_words": choices.maybe(&["oui:non"]).as_slice(),
            "rounding": choices.maybe(&["half_even", "floor"]),
            "truncate_time": choices.flag(),
            "clamp": choices.flag(),
        });
        if has_pattern {
            let line = rest.split_off(..=rest.iter().position(|it| *it == b'\n')?)?;
            let pattern = str::from_utf8(line).ok()?.trim_end_matches('\n');
            _ = Layout::new(pattern).and_then(|it| it.print(0, Style::standard()));
            settings[match ty {
                Date => "date_format",
                Time => "time_format",
                Timestamp | Timeuuid => "timestamp_format",
                _ => "number_format",
            }] = pattern.into();
        }
        let settings: ValueFormats = serde_json::from_value(settings).unwrap();
        let column = Self {
            ty,
            style: Style::new(&settings, dialect).ok()?,
            is_json,
            is_lossy: has_pattern && (settings.truncate_time || settings.rounding.is_some()),
        };
        Some((column, rest))
    }

    fn parse(&self, text: &str, is_json: bool) -> Option<Vec<u8>> {
        let parse = if is_json {
            Style::parse_json
        } else {
            Style::parse_text
        };
        let mut wire = Vec::new();
        parse(&self.style, &self.ty, text, &mut wire)
            .ok()?
            .then_some(wire)
    }

    /// What is read back, if `wire` can be printed.
    fn trip(&self, wire: &[u8]) -> Option<Vec<u8>> {
        let print = if self.is_json {
            Style::print_json
        } else {
            Style::print_text
        };
        let mut text = Vec::new();
        print(&self.style, &self.ty, wire, &mut text).ok()?;
        let text = String::from_utf8(text).unwrap();
        if self.is_json {
            serde_json::from_str::<&serde_json::value::RawValue>(&text).unwrap();
        }
        let back = self.parse(&text, self.is_json);
        assert!(
            back.is_some() || self.is_lossy,
            "{}: {text:?} is not read",
            self.ty
        );
        back
    }

    /// `wire` is as rsbulk would write it.
    fn check(&self, wire: &[u8]) -> Option<()> {
        let back = self.trip(wire)?;
        // A pattern decides how many zeros a decimal ends with.
        let is_same =
            back == wire || (self.ty == Decimal && compare(&Decimal, &back, wire).is_eq());
        assert!(
            is_same || self.is_lossy,
            "{}: {wire:x?} became {back:x?}",
            self.ty
        );
        Some(())
    }
}

fn from_text(input: &[u8], has_pattern: bool) -> Option<()> {
    let (column, text) = Column::take(input, has_pattern)?;
    let text = str::from_utf8(text).ok()?;
    _ = parse_micros(text, &column.style);
    column.check(&column.parse(text, column.is_json)?)
}

pub fn text(input: &[u8]) -> Option<()> {
    from_text(input, false)
}

pub fn pattern(input: &[u8]) -> Option<()> {
    from_text(input, true)
}

pub fn wire(input: &[u8]) -> Option<()> {
    let (column, wire) = Column::take(input, false)?;
    let (ty, (a, b)) = (&column.ty, wire.split_at(wire.len() / 2));
    assert_eq!(compare(ty, a, b), compare(ty, b, a).reverse());
    let back = column.trip(wire)?;
    // These are ordered by bytes that may be out of order, or padded.
    let name = ty.to_string();
    if !["set", "map", "duration", "u"]
        .iter()
        .any(|it| name.split(['<', '>', ',', ' ']).any(|word| word == *it))
    {
        assert!(
            compare(ty, wire, &back).is_eq(),
            "{ty}: {wire:x?} became {back:x?}"
        );
    }
    column.check(&back)
}

/// Tries a typed file's value in many columns, and answers its text in its own type.
pub fn typed(typed: Typed) -> String {
    let (style, own) = (Style::standard(), natural_type(typed.head()));
    let nested = ["Lm", "SLk", "Vi", "Mmi", "Mkm", "Tkm", "Ukm"];
    let nested = nested
        .iter()
        .flat_map(|it| take_type(&mut it.as_bytes(), 0));
    let types: Vec<_> = match typed.head().inside() {
        Some(_) => nested.collect(),
        None => SCALARS.to_vec(),
    };
    for ty in types {
        _ = style.convert(&ty, typed, &mut Vec::new());
    }
    let mut wire = Vec::new();
    _ = style.convert(&own, typed, &mut wire);
    format!("{wire:x?}")
}

/// A type, an expression on the rest of the line, and then the value of every field.
pub fn expression(input: &[u8]) -> Option<()> {
    let (
        Column {
            ty, style, is_json, ..
        },
        text,
    ) = Column::take(input, false)?;
    let (source, value) = str::from_utf8(text).ok()?.split_once('\n')?;
    let expression = Expression::compile(source).ok()?;
    expression.text_mistake();
    let role = if ty == Text { Role::Json } else { Role::Value };
    let output = Output {
        slot: Slot {
            name: "c".into(),
            ty,
            role,
        },
        feed: Feed::Expr(expression),
        null: Cell::Null,
        missing: Cell::Unset,
        unit: None,
    };
    let mapper = Mapper::new(vec![output], None, &style, None).ok()?;
    let field = match serde_json::from_str::<&serde_json::value::RawValue>(value) {
        Ok(json) if is_json && json.get() != "null" => Field::Json(json.get()),
        _ => Field::Text(value),
    };
    let fields = vec![field; mapper.fields().len()];
    mapper
        .map(&fields, &mut RowWriter(&mut Vec::new()))
        .ok()
        .map(drop)
}
