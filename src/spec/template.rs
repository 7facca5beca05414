//! Strict minijinja templates over the spec's vars.

use std::collections::{BTreeSet, HashMap};
use std::io;

use minijinja::machinery::{Token, tokenize};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value};

use super::discretion::secret_from;
use super::mistake::Mistake;
use super::yaml::{Entry, Kind, MAX_DEPTH, MAX_EXPANSION, NODE_COST, Node, Place, Scalar};
use crate::row::{closest, ident, literal};

const FUEL: u64 = 10_000_000;
/// minijinja limits how deep brackets nest, but recurses along these chains too.
const MAX_OPERATORS: usize = 1000;
const MAX_ELIFS: usize = 100;
const UNSET: &str = "the environment variable";

#[derive(Clone)]
pub enum Failure {
    /// It follows from a mistake that has been reported.
    Reported,
    /// `env()` named a variable that is not set.
    Unset(Mistake),
    /// With its offset in the template.
    Wrong(Mistake, usize),
}

pub struct Templates {
    engine: Environment<'static>,
    vars: BTreeSet<String>,
    failed_vars: HashMap<String, Failure>,
    /// The names that any template so far has looked up.
    pub used: BTreeSet<String>,
    pub item: Option<Value>,
    /// What is left of `MAX_EXPANSION`.
    budget: usize,
}

pub fn is_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

/// `text` as a generated spec must spell it, so that it does not pass for a template.
pub fn verbatim(text: &str) -> String {
    match is_template(text) {
        true => text.replace('{', "{{ '{' }}"),
        false => text.to_owned(),
    }
}

/// Whether a URL has a user or a query, which may be a signature.
pub fn may_hold_secret(url: &str) -> bool {
    url.contains("://") && url.contains(['@', '?']) && !url.starts_with("file:")
}

impl Templates {
    pub fn new() -> Self {
        let mut engine = Environment::new();
        let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build();
        engine.set_syntax(syntax.expect("the delimiters are the default ones"));
        engine.set_undefined_behavior(UndefinedBehavior::Strict);
        engine.set_auto_escape_callback(|_| AutoEscape::None);
        engine.set_fuel(Some(FUEL));
        // Makes errors name what is undefined, in release builds too.
        engine.set_debug(true);
        engine.set_formatter(|out, _, value| match value.is_undefined() {
            // Only an inline `if` without `else` gets this far.
            true => Ok(()),
            false => Ok(out.write_str(&text(value)?)?),
        });
        engine.add_filter("ident", |v: &Value| {
            text(v).map(|name| ident(&name).into_owned())
        });
        engine.add_filter("literal", |v: &Value| text(v).map(|text| literal(&text)));
        engine.add_function("env", |name: &str, default: &[Value]| {
            let set = std::env::var(name).ok().map(Value::from);
            (set.or(default.first().cloned()))
                .ok_or_else(|| invalid(format!("{UNSET} {name} is not set")))
        });
        Self {
            engine,
            vars: BTreeSet::new(),
            failed_vars: HashMap::new(),
            used: BTreeSet::new(),
            item: None,
            budget: MAX_EXPANSION,
        }
    }

    pub fn define(&mut self, name: &str, value: Result<Value, Failure>) {
        self.vars.insert(name.to_owned());
        match value {
            Ok(value) => self.engine.add_global(name.to_owned(), value),
            Err(failure) => drop(self.failed_vars.insert(name.to_owned(), failure)),
        }
    }

    /// Counts `cost` against the limit on expansion. Only the first failure has a message.
    pub fn spend(&mut self, cost: usize) -> Result<(), Failure> {
        let before = self.budget;
        self.budget = before.saturating_sub(cost);
        match (before, self.budget) {
            (0, _) => Err(Failure::Reported),
            (_, 0) => Err(wrong("the spec expands past the limit on its size")),
            _ => Ok(()),
        }
    }

    /// Like `render`, but a lone `{{ expression }}` keeps the type of its value.
    pub fn evaluate(&mut self, template: &str, place: Place) -> Result<Node, Failure> {
        self.note_names(template)?;
        let lone = (template.trim().strip_prefix("{{"))
            .and_then(|rest| rest.strip_suffix("}}"))
            .filter(|inner| !inner.contains("}}") && !inner.starts_with(['-', '+']))
            .and_then(|inner| {
                self.engine
                    .compile_expression(inner)
                    .ok()?
                    .eval(self.context())
                    .ok()
            })
            .filter(|value| match value.kind() {
                ValueKind::Seq | ValueKind::Iterable | ValueKind::Map | ValueKind::None => true,
                ValueKind::Bool | ValueKind::Number => template == template.trim(),
                _ => false,
            });
        match lone {
            Some(value) => self.node(&value, place, 0),
            None => {
                let kind = Kind::Scalar(self.render(template)?, Scalar::Final);
                Ok(Node { place, kind })
            }
        }
    }

    pub fn render(&mut self, template: &str) -> Result<String, Failure> {
        self.note_names(template)?;
        let mut out = Capped(Vec::new(), self.budget);
        let fuel = self
            .engine
            .template_from_str(template)
            .and_then(|compiled| {
                let captured = compiled.render_captured_to(self.context(), &mut out)?;
                Ok(captured
                    .state()
                    .fuel_levels()
                    .map_or(0, |(burnt, _)| burnt as usize))
            });
        let cost = match &fuel {
            Ok(fuel) => fuel + out.0.len(),
            Err(e) if matches!(e.kind(), ErrorKind::OutOfFuel | ErrorKind::WriteFailure) => {
                usize::MAX
            }
            Err(_) => 0,
        };
        self.spend(cost)?;
        fuel.map_err(|error| self.explain(&error, template))?;
        Ok(String::from_utf8_lossy(&out.0).into_owned())
    }

    fn context(&self) -> Value {
        Value::from_pairs(self.item.clone().map(|item| ("item", item)))
    }

    fn note_names(&mut self, template: &str) -> Result<(), Failure> {
        self.spend(template.len())?;
        check_depth(template)?;
        let names = (self.engine.template_from_str(template))
            .map_err(|error| self.explain(&error, template))?
            .undeclared_variables(false);
        let failed = names
            .iter()
            .filter(|name| self.failed_vars.contains_key(*name))
            .min();
        let failure = failed.map(|name| self.failed_vars[name].clone());
        self.used.extend(names);
        if self.vars.contains("env") && template.contains("env(") {
            return Err(wrong(
                "the var `env` hides the function `env()`; rename the var",
            ));
        }
        failure.map_or(Ok(()), Err)
    }

    fn node(&mut self, value: &Value, place: Place, depth: usize) -> Result<Node, Failure> {
        self.spend(NODE_COST + value.as_str().map_or(0, str::len))?;
        let failed = |error: Error| wrong(error.detail().unwrap_or("the value is undefined"));
        let kind = match value.kind() {
            _ if depth > MAX_DEPTH => return Err(wrong("the value is nested too deeply")),
            ValueKind::Seq | ValueKind::Iterable => {
                let items = value.try_iter().map_err(failed)?;
                let items = items.map(|item| self.node(&item, place, depth + 1));
                Kind::List(items.collect::<Result<_, _>>()?)
            }
            ValueKind::Map => {
                let entries = value.try_iter().map_err(failed)?.map(|key| {
                    let value =
                        self.node(&value.get_item(&key).map_err(failed)?, place, depth + 1)?;
                    Ok((text(&key).map_err(failed)?, Entry { key: place, value }))
                });
                Kind::Map(entries.collect::<Result<_, _>>()?)
            }
            ValueKind::None => Kind::Scalar("null".into(), Scalar::Null),
            ValueKind::String => Kind::Scalar(value.to_string(), Scalar::Final),
            _ => Kind::Scalar(text(value).map_err(failed)?, Scalar::Bare),
        };
        Ok(Node { place, kind })
    }

    fn explain(&self, error: &Error, template: &str) -> Failure {
        let detail = error
            .detail()
            .map_or_else(|| error.kind().to_string(), str::to_owned);
        if detail.starts_with(UNSET) {
            return Failure::Unset(Mistake::general(detail));
        }
        let offset = error.range().map_or(0, |range| range.start);
        let name = detail
            .split('`')
            .nth(1)
            .filter(|_| error.kind() == ErrorKind::UndefinedError);
        // Braces in a password look like a template too, but are hardly followed by a space.
        let mistake = match name {
            Some(name) if template.contains(&format!("{{{{ {name}")) => {
                Mistake::general(format!("`{name}` is undefined"))
            }
            _ if secret_from(&template[..template.floor_char_boundary(offset)]).is_some() => {
                Mistake::general("the template fails")
            }
            _ => Mistake::general("the template fails").quoting(format!(": {detail}")),
        };
        let meant =
            name.and_then(|name| closest(name, self.vars.iter().take(1000).map(|var| &**var)));
        let mistake = match (name, meant) {
            (Some("item"), _) => mistake.help("`item` is set only in a step with `for_each`"),
            (Some(name), _) if name.contains(['.', '[']) => mistake,
            (_, Some(meant)) => mistake.help(format!("did you mean `{meant}`?")),
            (Some(_), _) => mistake.help("declare it under `vars`, or pass it with --var"),
            _ if error.kind() == ErrorKind::SyntaxError => {
                mistake.help("to keep braces as text, put them between {% raw %} and {% endraw %}")
            }
            _ => mistake,
        };
        Failure::Wrong(mistake, offset)
    }
}

fn check_depth(template: &str) -> Result<(), Failure> {
    let (mut operators, mut elifs) = (0, 0);
    for (token, _) in tokenize(template, false, Default::default()).map_while(Result::ok) {
        match token {
            Token::VariableStart | Token::BlockStart => operators = 0,
            Token::Ident("elif") => elifs += 1,
            Token::Str(_) | Token::String(_) | Token::Int(_) | Token::Comma | Token::Colon => {}
            _ => operators += 1,
        }
        if operators > MAX_OPERATORS || elifs > MAX_ELIFS {
            return Err(wrong(&format!(
                "a template may have at most {MAX_ELIFS} `elif`s, and {MAX_OPERATORS} names and operators in a tag"
            )));
        }
    }
    Ok(())
}

fn wrong(message: &str) -> Failure {
    Failure::Wrong(Mistake::general(message), 0)
}

fn invalid(detail: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, detail.into())
}

/// Spells a scalar as YAML and CQL do. The engine would print `True`, `None` and Python's lists.
fn text(value: &Value) -> Result<String, Error> {
    match value.kind() {
        ValueKind::String | ValueKind::Number => Ok(value.to_string()),
        ValueKind::Bool => Ok(value.is_true().to_string()),
        ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
        ValueKind::None => Err(invalid("a null cannot be part of a text")),
        _ => Err(invalid(
            "a list or map needs `join` or `tojson` to be part of a text",
        )),
    }
}

/// A buffer and the most that it may hold.
struct Capped(Vec<u8>, usize);

impl io::Write for Capped {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > self.1 {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
