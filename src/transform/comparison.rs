//! `== != < <= > >= in`, and the tests. Comparing unlike things is an error, not just false.

use std::cmp::Ordering;

use super::Result;
use super::arithmetic::{self, exact, float};
use super::functions::time::instant;
use super::value::{Styles, Value};
use crate::codec;
use crate::row::CqlType;
use crate::spec::expression::{Arithmetic, Comparison, Test};

#[inline]
pub fn apply(comparison: Comparison, a: &Value, b: &Value, styles: &Styles) -> Result<bool> {
    let ordered = |holds: fn(Ordering) -> bool| Ok(order(a, b, styles)?.is_some_and(holds));
    match comparison {
        Comparison::Equal => equal(a, b, styles),
        Comparison::Unequal => equal(a, b, styles).map(|equal| !equal),
        Comparison::Less => ordered(Ordering::is_lt),
        Comparison::AtMost => ordered(Ordering::is_le),
        Comparison::Greater => ordered(Ordering::is_gt),
        Comparison::AtLeast => ordered(Ordering::is_ge),
        Comparison::In => match (a, b) {
            (_, Value::None) | (Value::None, Value::Text(_)) => Ok(false),
            (Value::Text(part), Value::Text(text)) => Ok(text.contains(&**part)),
            (_, Value::Text(_)) => a.unexpected("text to look for in text"),
            (_, Value::Map(entries)) => Ok(look_up(entries, a, styles)?.is_some()),
            _ => Ok(position(b.elements()?.iter(), a, styles)?.is_some()),
        },
    }
}

pub fn look_up<'m, 'a>(
    entries: &'m [(Value<'a>, Value<'a>)],
    key: &Value,
    styles: &Styles,
) -> Result<Option<&'m Value<'a>>> {
    let found = position(entries.iter().map(|(key, _)| key), key, styles)?;
    Ok(found.map(|index| &entries[index].1))
}

/// A list may mix kinds, so it is an error only if nothing in it can be compared with `wanted`.
pub fn position<'v, 'a: 'v>(
    candidates: impl Iterator<Item = &'v Value<'a>>,
    wanted: &Value,
    styles: &Styles,
) -> Result<Option<usize>> {
    let (mut comparable, mut error) = (false, None);
    for (index, candidate) in candidates.enumerate() {
        match equal(wanted, candidate, styles) {
            Ok(true) => return Ok(Some(index)),
            Ok(false) => comparable |= !candidate.is_none(),
            Err(unlike) => error = Some(unlike),
        }
    }
    error.filter(|_| !comparable).map_or(Ok(None), Err)
}

#[inline]
pub fn equal(a: &Value, b: &Value, styles: &Styles) -> Result<bool> {
    match (a, b) {
        (Value::Text(a), Value::Text(b)) => Ok(a == b),
        (Value::None, other) | (other, Value::None) => Ok(other.is_none()),
        (Value::Map(a), Value::Map(b)) => {
            (a.iter().zip(&**b)).try_fold(a.len() == b.len(), |same, ((key, value), beside)| {
                // Equal maps mostly have one order, which saves a search for each key.
                let other = || match equal(key, &beside.0, styles) {
                    Ok(true) => Ok(Some(&beside.1)),
                    _ => look_up(b, key, styles),
                };
                Ok(same && other()?.map_or(Ok(false), |other| equal(value, other, styles))?)
            })
        }
        (Value::List(a), Value::List(b)) => (a.iter().zip(&**b))
            .try_fold(a.len() == b.len(), |same, (a, b)| {
                Ok(same && equal(a, b, styles)?)
            }),
        _ => Ok(order(a, b, styles)? == Some(Ordering::Equal)),
    }
}

/// `None` if either is none or NaN.
pub fn order(a: &Value, b: &Value, styles: &Styles) -> Result<Option<Ordering>> {
    Ok(Some(match (a, b) {
        (Value::None, _) | (_, Value::None) => return Ok(None),
        (Value::Int(a), Value::Int(b)) => a.cmp(b),
        (Value::Text(a), Value::Text(b)) => a.cmp(b),
        (Value::Bool(a), Value::Bool(b)) => a.cmp(b),
        _ if a.is_number() && b.is_number() => match (a, b) {
            (Value::Float(_), _) | (_, Value::Float(_)) => {
                return Ok(float(a)?.partial_cmp(&float(b)?));
            }
            _ => exact(a)?.compare(&*exact(b)?)?,
        },
        (Value::List(a), Value::List(b)) => {
            let orders = a.iter().zip(&**b).map(|(a, b)| order(a, b, styles));
            let mut decided = orders.filter(|order| *order != Ok(Some(Ordering::Equal)));
            return decided.next().unwrap_or(Ok(Some(a.len().cmp(&b.len()))));
        }
        _ if a.is_number() || b.is_number() => return unlike(a, b),
        (Value::Instant(_), _) | (_, Value::Instant(_)) => {
            instant(a, styles)?.cmp(&instant(b, styles)?)
        }
        (Value::Opaque(a), Value::Opaque(b)) if a.0 == b.0 => codec::compare(&a.0, &a.1, &b.1),
        (Value::Opaque(a), Value::Opaque(b)) if is_uuid(&a.0) && is_uuid(&b.0) => {
            codec::compare(&CqlType::Uuid, &a.1, &b.1)
        }
        (Value::Opaque(a), Value::Text(b)) => {
            let mut wire = Vec::new();
            styles.file.parse_text(&a.0, b, &mut wire)?;
            codec::compare(&a.0, &a.1, &wire)
        }
        (Value::Text(_), Value::Opaque(_)) => {
            return Ok(order(b, a, styles)?.map(Ordering::reverse));
        }
        _ => return unlike(a, b),
    }))
}

fn is_uuid(ty: &CqlType) -> bool {
    matches!(ty, CqlType::Uuid | CqlType::Timeuuid)
}

#[cold]
fn unlike<T>(a: &Value, b: &Value) -> Result<T> {
    let mend = match (a, b) {
        (Value::Text(_), other) | (other, Value::Text(_)) if other.is_number() => {
            "; convert the text with `| number`"
        }
        (Value::Text(_), Value::Bool(_)) | (Value::Bool(_), Value::Text(_)) => {
            "; convert the text with `| bool`"
        }
        _ => "",
    };
    Err(format!("cannot compare {} with {}{mend}", a.kind(), b.kind()).into())
}

pub fn test(test: Test, value: &Value, argument: &Value, styles: &Styles) -> Result<bool> {
    let leaves = |divisor: &Value, rest: i64| {
        equal(
            &arithmetic::apply(Arithmetic::Remainder, value, divisor)?,
            &Value::Int(rest),
            styles,
        )
    };
    Ok(match test {
        Test::None => value.is_none(),
        Test::Defined => !value.is_none(),
        Test::Boolean => matches!(value, Value::Bool(_)),
        Test::True => matches!(value, Value::Bool(true)),
        Test::False => matches!(value, Value::Bool(false)),
        Test::Number => value.is_number(),
        Test::Integer => {
            matches!(value, Value::Int(_) | Value::Decimal(_)) && leaves(&Value::Int(1), 0)?
        }
        Test::String => matches!(value, Value::Text(_)),
        Test::Sequence => matches!(value, Value::List(_)),
        Test::Mapping => matches!(value, Value::Map(_)),
        Test::Odd => leaves(&Value::Int(2), 1)?,
        Test::Even => leaves(&Value::Int(2), 0)?,
        Test::DivisibleBy => leaves(argument, 0)?,
    })
}
