//! DSBulk's mapping language. The file's side is on the left, for loading and unloading alike.

mod syntax;
#[cfg(test)]
mod tests;

use std::fmt;

use anyhow::{Result, bail, ensure};

use crate::row::{did_you_mean, ident};
use crate::spec::Preserve;
use syntax::Entry;

/// In any case, these mean Cassandra's own functions. Other names keep their case.
const NATIVE: &str = "now uuid token currentdate currenttime currenttimestamp currenttimeuuid \
    todate totimestamp tounixtimestamp dateof unixtimestampof mintimeuuid maxtimeuuid tojson \
    fromjson count min max sum avg";

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Name(String),
    Index(usize),
    /// A function's keyspace, name and arguments.
    Call(Option<String>, String, Vec<Term>),
    /// Its type, which an argument may lack, and its CQL.
    Constant(Option<String>, String),
    /// Of these columns, or without any of the whole row.
    Metadata(Preserve, Vec<String>),
}

#[derive(Debug, Default, PartialEq)]
pub struct Mapping {
    /// The file's side, and the table's.
    pub pairs: Vec<(Term, Term)>,
    /// With a wildcard: the columns that it leaves out.
    pub inferred: Option<Vec<String>>,
    /// Whether the fields have no names.
    by_position: bool,
}

impl Mapping {
    pub fn parse(text: &str, by_position: bool) -> Result<Self> {
        let entries = syntax::parse(text)?;
        let alone = entries.iter().filter(|it| matches!(it, Entry::Alone(_)));
        ensure!(
            [0, entries.len()].contains(&alone.count()),
            "either every entry is `field = column`, or none is"
        );
        let mut mapping = Self {
            by_position,
            ..Self::default()
        };
        for (index, entry) in entries.into_iter().enumerate() {
            match entry {
                Entry::Inferred(excluded) => {
                    ensure!(
                        mapping.inferred.replace(excluded).is_none(),
                        "it has two wildcards"
                    )
                }
                Entry::Pair(field, term) => mapping.pairs.push((field, term)),
                // `__ttl` is also the name of its field.
                Entry::Alone(Term::Metadata(kept, of))
                    if !by_position && of.is_empty() && !text.contains('*') =>
                {
                    let name = if kept == Preserve::Ttl {
                        "__ttl"
                    } else {
                        "__timestamp"
                    };
                    mapping
                        .pairs
                        .push((Term::Name(name.into()), Term::Metadata(kept, of)))
                }
                Entry::Alone(term) => mapping.pairs.push((mapping.namesake(index, &term), term)),
            }
        }
        let fields = || mapping.pairs.iter().map(|(field, _)| field);
        let named = fields().find(|it| matches!(it, Term::Name(_)));
        match named {
            Some(name) if by_position => {
                bail!("without a header no field is named `{name}`; give its position, as in 0=id")
            }
            Some(_) if fields().any(|it| matches!(it, Term::Index(_))) => {
                bail!("it has fields both by name and by position; choose one way")
            }
            _ => Ok(mapping),
        }
    }

    fn namesake(&self, index: usize, term: &Term) -> Term {
        match self.by_position {
            true => Term::Index(index),
            false => Term::Name(term.to_string()),
        }
    }

    /// Whether it is just `*=*`.
    pub fn is_plain(&self) -> bool {
        self.pairs.is_empty() && self.inferred.as_ref().is_some_and(Vec::is_empty)
    }

    /// Replaces the wildcard by an entry for each of `all` that no other entry displaces.
    pub fn infer(&mut self, all: &[Term]) -> Result<()> {
        let excluded = self.inferred.take().unwrap_or_default();
        let names: Vec<String> = all.iter().map(Term::to_string).collect();
        if let Some(name) = excluded.iter().find(|it| !names.contains(it)) {
            let hint = did_you_mean(name, names.iter().map(String::as_str));
            bail!("there is no column `{name}` to leave out{hint}");
        }
        for (index, term) in all.iter().enumerate() {
            let field = self.namesake(index, term);
            let is_free =
                |(own_field, own): &(Term, Term)| *own_field != field && !own.covers(term);
            let is_due = match term {
                Term::Metadata(_, of) => self.maps(&of[0]),
                _ => !excluded.contains(&names[index]),
            };
            if is_due && self.pairs.iter().all(is_free) {
                self.pairs.push((field, term.clone()));
            }
        }
        Ok(())
    }

    fn maps(&self, column: &str) -> bool {
        let mut terms = self.pairs.iter().map(|(_, term)| term);
        terms.any(|term| matches!(term, Term::Name(name) if name == column))
    }

    /// Whether it has a function, a constant, a writetime or a TTL.
    pub fn computes(&self) -> bool {
        let mut terms = self.pairs.iter().flat_map(|(field, term)| [field, term]);
        terms.any(|term| !matches!(term, Term::Name(_) | Term::Index(_)))
    }
}

impl Term {
    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Metadata(own, all), Self::Metadata(kept, of)) => {
                own == kept && all.contains(&of[0])
            }
            _ => self == other,
        }
    }

    /// As CQL, in which `column` spells each name.
    pub fn cql(&self, column: &mut impl FnMut(&str) -> Result<String>) -> Result<String> {
        Ok(match self {
            Self::Name(name) => column(name)?,
            Self::Call(keyspace, name, arguments) => {
                let lower = name.to_lowercase();
                let is_native = NATIVE.split_whitespace().any(|it| it == lower)
                    || lower.starts_with("blobas")
                    || lower.ends_with("asblob");
                let is_native = is_native && keyspace.as_ref().is_none_or(|it| it == "system");
                let name = if is_native {
                    lower
                } else {
                    ident(name).into_owned()
                };
                let keyspace = keyspace.as_ref().map(|it| format!("{}.", ident(it)));
                let arguments = arguments.iter().map(|it| it.cql(column));
                let arguments = arguments.collect::<Result<Vec<_>>>()?.join(", ");
                format!("{}{name}({arguments})", keyspace.unwrap_or_default())
            }
            Self::Metadata(kept, of) if of.len() == 1 => {
                format!("{}({})", word(*kept), column(&of[0])?)
            }
            Self::Metadata(..) => bail!("here `{self}` must name exactly one column"),
            Self::Index(_) | Self::Constant(..) => self.to_string(),
        })
    }
}

fn word(kept: Preserve) -> &'static str {
    match kept {
        Preserve::Writetime => "writetime",
        Preserve::Ttl => "ttl",
    }
}

/// The name of the field that goes with it.
impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Index(index) => write!(f, "{index}"),
            Self::Call(keyspace, name, arguments) => {
                keyspace.iter().try_for_each(|it| write!(f, "{it}."))?;
                let arguments: Vec<_> = arguments.iter().map(Self::to_string).collect();
                write!(f, "{name}({})", arguments.join(", "))
            }
            Self::Constant(Some(ty), literal) => write!(f, "({ty}){literal}"),
            Self::Constant(None, literal) => f.write_str(literal),
            Self::Metadata(kept, of) if of.is_empty() => write!(f, "{}(*)", word(*kept)),
            Self::Metadata(kept, of) => write!(f, "{}({})", word(*kept), of.join(", ")),
        }
    }
}
