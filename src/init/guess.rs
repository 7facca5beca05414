//! Which CQL type holds a field's values with nothing lost.

use serde_json::value::RawValue;

use crate::codec::{Style, natural_type};
use crate::row::CqlType::{self, *};
use crate::row::{Datum, Field, Typed};

/// Values nested deeper are taken for text.
const DEEPEST: usize = 4;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Guess {
    #[default]
    Nothing,
    Scalar(CqlType),
    List(Box<Guess>),
    Map(Box<Guess>, Box<Guess>),
}

impl Guess {
    pub fn of(field: Field) -> Self {
        match field {
            Field::Text(text) => Self::of_bare(text.trim()),
            Field::Json(json) => Self::of_json(json, DEEPEST),
            Field::Typed(typed) => Self::of_typed(typed),
            _ => Self::Nothing,
        }
    }

    /// `007` and `+33` are no numbers, as they are none in JSON.
    fn of_bare(text: &str) -> Self {
        Self::Scalar(match text {
            "" => return Self::Nothing,
            "true" | "false" | "TRUE" | "FALSE" | "True" | "False" => Boolean,
            _ if text.parse::<serde_json::Number>().is_err() => return Self::of_string(text),
            _ if text.parse::<i64>().is_ok() => BigInt,
            _ => Decimal,
        })
    }

    fn of_string(text: &str) -> Self {
        let style = Style::standard();
        let reads_back = |ty: &CqlType| {
            let (mut wire, mut printed) = (Vec::new(), Vec::new());
            let back = style.parse_text(ty, text, &mut wire).is_ok_and(|it| it)
                && style.print_text(ty, &wire, &mut printed).is_ok();
            back && match ty {
                // Any spelling will do, once it starts with the year.
                Timestamp => text.get(4..5) == Some("-") && text.contains(':'),
                _ => printed.eq_ignore_ascii_case(text.as_bytes()),
            }
        };
        let types = [Uuid, Date, Timestamp, Time, Inet];
        Self::Scalar(types.into_iter().find(reads_back).unwrap_or(Text))
    }

    fn of_json(json: &str, depth: usize) -> Self {
        match json.as_bytes().first() {
            Some(b'n') => Self::Nothing,
            Some(b'"') => {
                Self::of_string(&serde_json::from_str::<String>(json).unwrap_or_default())
            }
            Some(b'[') if depth > 0 => {
                let items: Vec<&RawValue> = serde_json::from_str(json).unwrap_or_default();
                Self::list(items.iter().map(|it| Self::of_json(it.get(), depth - 1)))
            }
            _ => Self::of_bare(json),
        }
    }

    fn of_typed(typed: Typed) -> Self {
        let parts = || typed.parts().map(Self::of_typed);
        match typed.head() {
            Datum::Null => Self::Nothing,
            Datum::List(_) => Self::list(parts()),
            Datum::Map(_) => Self::Map(
                Box::new(parts().step_by(2).fold(Self::Nothing, Self::or)),
                Box::new(parts().skip(1).step_by(2).fold(Self::Nothing, Self::or)),
            ),
            // A timestamp holds no microseconds.
            Datum::Instant(at) if at.nanos % 1_000_000 != 0 => Self::Scalar(Text),
            scalar => Self::Scalar(natural_type(scalar)),
        }
    }

    /// A collection holds no null.
    fn list(mut items: impl Iterator<Item = Self>) -> Self {
        let or = |all: Self, item| (item != Self::Nothing).then(|| all.or(item));
        let element = items.try_fold(Self::Nothing, or);
        element.map_or(Self::Scalar(Text), |it| Self::List(Box::new(it)))
    }

    /// What holds the values of both.
    pub fn or(self, other: Self) -> Self {
        let both = |a: Box<Self>, b: Box<Self>| Box::new(a.or(*b));
        match (self, other) {
            (Self::Nothing, it) | (it, Self::Nothing) => it,
            (Self::List(a), Self::List(b)) => Self::List(both(a, b)),
            (Self::Map(a, x), Self::Map(b, y)) => Self::Map(both(a, b), both(x, y)),
            (Self::Scalar(a), Self::Scalar(b)) => Self::Scalar(match (a, b) {
                (a, b) if a == b => a,
                (BigInt | Decimal, BigInt | Decimal) => Decimal,
                (Date | Timestamp, Date | Timestamp) => Timestamp,
                _ => Text,
            }),
            _ => Self::Scalar(Text),
        }
    }

    /// Collections are frozen, which keeps an empty one apart from null.
    pub fn cql(&self) -> String {
        match self {
            Self::Nothing => Text.to_string(),
            Self::Scalar(ty) => ty.to_string(),
            Self::List(element) => format!("frozen<list<{}>>", element.cql()),
            Self::Map(key, value) => format!("frozen<map<{}, {}>>", key.cql(), value.cql()),
        }
    }

    pub fn suits_a_key(&self) -> bool {
        matches!(self, Self::Scalar(ty) if *ty != Duration)
    }
}
