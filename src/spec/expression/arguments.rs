//! Matches a call's arguments to its function's signature.

use super::signatures::{FUNCTIONS, TESTS};
use super::{Control, Function, Term};
use crate::row::{did_you_mean, printable};

/// Filters that take the name of another filter or of a test.
const OVER_ELEMENTS: [&str; 5] = ["map", "select", "reject", "selectattr", "rejectattr"];

#[derive(Default)]
pub struct Arguments {
    pub positional: Vec<Term>,
    pub named: Vec<(String, Term)>,
}

pub fn call_function(name: &str, arguments: Arguments) -> Result<Term, String> {
    match name {
        _ if OVER_ELEMENTS.contains(&name) => over_elements(name, arguments),
        "env" => Err("`env` gives only the key of `hmac`; use a var for other values".into()),
        _ => call(FUNCTIONS, "function or filter", name, arguments),
    }
}

pub fn call_test(name: &str, arguments: Arguments) -> Result<Term, String> {
    call(TESTS, "test", name, arguments)
}

pub fn control(control: Control, arguments: impl Into<Vec<Term>>) -> Term {
    Term::Call(Function::Control(control), arguments.into())
}

pub fn get(owner: Term, key: Term) -> Term {
    Term::Call(Function::List(super::OfList::Get), vec![owner, key])
}

fn call(
    table: &[(&'static str, Function)],
    what: &str,
    name: &str,
    arguments: Arguments,
) -> Result<Term, String> {
    let name_of = |signature: &'static str| signature.split('(').next().unwrap_or(signature);
    let Some((signature, function)) = table.iter().find(|(it, _)| name_of(it) == name) else {
        let names = table.iter().map(|(it, _)| name_of(it)).chain(OVER_ELEMENTS);
        let hint = did_you_mean(name, names);
        return Err(format!("unknown {what} `{}`{hint}", printable(name)));
    };
    let terms = arrange(&signature[name.len() + 1..signature.len() - 1], arguments)
        .map_err(|why| format!("{why}; it is `{}`", signature.replace(['\'', '*'], "")))?;
    Ok(Term::Call(*function, terms))
}

fn arrange(parameters: &str, arguments: Arguments) -> Result<Vec<Term>, String> {
    let (mut positional, mut named) = (arguments.positional.into_iter(), arguments.named);
    let mut terms = Vec::new();
    for parameter in parameters.split_terminator(", ") {
        let name = parameter.trim_matches(['\'', '?', '*']);
        let given = match parameter.starts_with('*') {
            true => Some(control(Control::List, Vec::from_iter(&mut positional))),
            false => positional.next().or_else(|| {
                let index = named.iter().position(|(given, _)| given == name)?;
                Some(named.remove(index).1)
            }),
        };
        terms.push(match given {
            Some(Term::Text(regex)) if name == "regex" => check_regex(regex)?,
            Some(term) if parameter.starts_with('\'') && term.as_text().is_none() => {
                return Err(format!("`{name}` must be a text in quotes"));
            }
            Some(term) => term,
            None if parameter.ends_with('?') => Term::None,
            None => return Err(format!("`{name}` is missing")),
        });
    }
    match (positional.next(), named.first()) {
        (Some(_), _) => Err("there are too many arguments".into()),
        (_, Some((name, _))) => Err(format!("`{name}` is unknown or given twice")),
        _ => Ok(terms),
    }
}

fn check_regex(regex: String) -> Result<Term, String> {
    if regex.contains('\u{8}') {
        return Err(r"in quotes `\b` is a backspace, so write `\\b`".into());
    }
    match regex::Regex::new(&regex) {
        Ok(_) => Ok(Term::Text(regex)),
        Err(error) => {
            let error = error.to_string();
            let why = error.lines().last().unwrap_or_default();
            Err(format!(
                "the regex is invalid ({})",
                why.trim_start_matches("error: ")
            ))
        }
    }
}

/// `xs | map('round', 2)`, `xs | map(attribute='a')`, `xs | selectattr('a', 'gt', 1)`.
fn over_elements(name: &str, arguments: Arguments) -> Result<Term, String> {
    let (mut positional, mut named) = (arguments.positional.into_iter(), arguments.named);
    let list = positional.next().ok_or(format!("`{name}` needs a list"))?;
    let attribute = match named.iter().position(|(name, _)| name == "attribute") {
        Some(index) => Some(named.remove(index).1),
        None if name.ends_with("attr") => Some(
            positional
                .next()
                .ok_or(format!("`{name}` needs an attribute's name"))?,
        ),
        None => None,
    };
    let element = match attribute {
        Some(Term::Text(path)) => (path.split('.')).fold(Term::Element, |owner, key| {
            get(owner, Term::Text(key.into()))
        }),
        Some(key) => get(Term::Element, key),
        None => Term::Element,
    };
    let body = match positional.next() {
        Some(Term::Text(inner)) => {
            let positional = std::iter::once(element).chain(positional).collect();
            let call = if name == "map" {
                call_function
            } else {
                call_test
            };
            call(&inner, Arguments { positional, named })?
        }
        None if named.is_empty() => element,
        _ => {
            return Err(format!(
                "`{name}` takes the name of a filter or test, in quotes"
            ));
        }
    };
    Ok(match name {
        "map" => control(Control::Map, [list, body]),
        "select" | "selectattr" => control(Control::Select, [list, body]),
        _ => control(Control::Select, [list, control(Control::Not, [body])]),
    })
}
