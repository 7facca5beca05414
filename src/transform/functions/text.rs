//! Functions of text. They count characters, not bytes, and take other values as they print.

use std::borrow::Cow;
use std::ops::Range;

use minijinja::formatting::{FormatStyle, format};

use super::Arguments;
use crate::spec::expression::OfText;
use crate::transform::value::{Styles, Value, check_length};
use crate::transform::{Result, arithmetic, json};

pub fn call<'a>(function: OfText, arguments: Arguments<'a>, styles: &Styles) -> Result<Value<'a>> {
    use OfText::*;
    let [first, second, third, fourth] = arguments;
    let optional = |value: Value<'a>| {
        (!value.is_none())
            .then(|| value.into_text(styles))
            .transpose()
    };
    let text = match (function, first) {
        (ToJson, value) => {
            let mut out = Vec::new();
            json::print(&value, styles, &mut out)?;
            return Ok(Value::Text(
                String::from_utf8_lossy(&out).into_owned().into(),
            ));
        }
        (FromJson, parsed @ (Value::List(_) | Value::Map(_))) => return Ok(parsed),
        (_, value) => value.into_text(styles)?,
    };
    Ok(match function {
        Print | ToJson => Value::Text(text),
        FromJson if text.trim().is_empty() => Value::None,
        FromJson => json::parse(&text)?,
        Concat => (text.into_owned() + &second.into_text(styles)?).into(),
        Format => printf(&text, second.elements()?, styles)?.into(),
        Lower => text.to_lowercase().into(),
        Upper => text.to_uppercase().into(),
        Title => minijinja::filters::title(text).into(),
        Capitalize => {
            let (head, tail) = text.split_at(text.ceil_char_boundary(1));
            (head.to_uppercase() + &tail.to_lowercase()).into()
        }
        Trim | TrimLeft | TrimRight => {
            let chars = optional(second)?;
            let unwanted = |c: char| {
                chars
                    .as_ref()
                    .map_or(c.is_whitespace(), |it| it.contains(c))
            };
            let end = if function == TrimLeft {
                &text
            } else {
                text.trim_end_matches(unwanted)
            };
            let kept = if function == TrimRight {
                end
            } else {
                end.trim_start_matches(unwanted)
            };
            part(&text, end.len() - kept.len()..end.len())
        }
        Replace => {
            let (old, new) = (second.into_text(styles)?, third.into_text(styles)?);
            let count = text
                .matches(&*old)
                .take(fourth.count()?.unwrap_or(usize::MAX))
                .count();
            check_length(count.saturating_mul(new.len()))?;
            if count == 0 {
                Value::Text(text)
            } else {
                text.replacen(&*old, &new, count).into()
            }
        }
        Split => {
            let most = third.count()?.map_or(usize::MAX, |splits| splits + 1);
            match optional(second)?.as_deref() {
                Some("") => return Err("the separator of `split` cannot be empty".into()),
                Some(separator) => parts(&text, text.splitn(most, separator))?,
                None => parts(&text, words(&text, most))?,
            }
        }
        Lines => parts(&text, text.lines())?,
        Substring => {
            let start = match second.integer()?.unwrap_or(0) {
                back @ ..0 => text
                    .chars()
                    .count()
                    .saturating_sub(back.unsigned_abs() as usize),
                start => start as usize,
            };
            let start = offset(&text, start);
            let length = offset(&text[start..], third.count()?.unwrap_or(usize::MAX));
            part(&text, start..start + length)
        }
        PadLeft | PadRight => {
            let fill = optional(third)?.unwrap_or(" ".into());
            if fill.chars().count() != 1 {
                return Err("the fill must be one character".into());
            }
            let lacking = second
                .count()?
                .unwrap_or(0)
                .saturating_sub(text.chars().count());
            check_length(lacking.saturating_mul(fill.len()))?;
            let fill = fill.repeat(lacking);
            (if function == PadLeft {
                fill + &text
            } else {
                text.into_owned() + &fill
            })
            .into()
        }
        StartsWith => Value::Bool(text.starts_with(&*second.into_text(styles)?)),
        EndsWith => Value::Bool(text.ends_with(&*second.into_text(styles)?)),
    })
}

/// Borrows from the record wherever `text` does.
pub fn part<'a>(text: &Cow<'a, str>, bytes: Range<usize>) -> Value<'a> {
    Value::Text(match text {
        Cow::Borrowed(text) => Cow::Borrowed(&text[bytes]),
        Cow::Owned(text) => Cow::Owned(text[bytes].to_owned()),
    })
}

/// `pieces` are slices of `text`.
pub fn parts<'a, 't>(
    text: &'t Cow<'a, str>,
    pieces: impl Iterator<Item = &'t str>,
) -> Result<Value<'a>> {
    let part = |(index, piece): (usize, &str)| {
        check_length(index * size_of::<Value>()).or(Err("the text has too many parts"))?;
        let start = piece.as_ptr().addr() - text.as_ptr().addr();
        Ok(part(text, start..start + piece.len()))
    };
    pieces.enumerate().map(part).collect()
}

/// At most `most` of them; the last has all the rest.
fn words(text: &str, most: usize) -> impl Iterator<Item = &str> {
    (text.split_whitespace().take(most).enumerate()).map(move |(index, word)| {
        match index + 1 == most {
            true => &text[word.as_ptr().addr() - text.as_ptr().addr()..],
            false => word,
        }
    })
}

/// Where character number `index` starts, or the end.
fn offset(text: &str, index: usize) -> usize {
    text.char_indices()
        .nth(index)
        .map_or(text.len(), |(at, _)| at)
}

fn printf(template: &str, values: &[Value], styles: &Styles) -> Result<String> {
    let directives = template.replace("%%", "");
    // The library allocates whatever a width or a precision asks for.
    let settings =
        (directives.split('%').skip(1)).flat_map(|it| it.split(char::is_alphabetic).next());
    let sizes = settings.flat_map(|it| it.split(|c: char| !c.is_ascii_digit()));
    check_length(sizes.flat_map(str::parse).fold(0, usize::saturating_add))?;
    let mut letters =
        (directives.split('%').skip(1)).map(|it| it.chars().find(char::is_ascii_alphabetic));
    let values = values.iter().map(|value| {
        Ok(match value {
            // minijinja has no decimals, so `%s` gets their digits.
            _ if letters.next() == Some(Some('s')) => {
                value.borrowed().into_text(styles)?.as_ref().into()
            }
            Value::Int(it) => minijinja::Value::from(*it),
            Value::Float(it) => (*it).into(),
            Value::Decimal(it) => match it.to_whole() {
                Some(whole) => whole.into(),
                None => arithmetic::float(value)?.into(),
            },
            other => other.borrowed().into_text(styles)?.as_ref().into(),
        })
    });
    let text = format(
        FormatStyle::Printf,
        template,
        &values.collect::<Result<Vec<_>>>()?,
    );
    Ok(text.or(Err(
        "the values do not fit the template of `format`; `%d` and `%f` take numbers",
    ))?)
}
