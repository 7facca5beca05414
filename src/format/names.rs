//! Matches a header's names, or an object's keys, to the wanted fields.

use std::collections::HashMap;

use crate::row::{FieldRef, Ignored, Wanted, closest, printable};

#[derive(Debug)]
pub struct Names {
    pub wanted: Wanted,
    /// The wanted entries and their names, by folded name.
    alike: HashMap<String, Vec<(usize, String)>>,
    /// The names under `ignore`, by folded name.
    ignored: HashMap<String, Vec<String>>,
}

/// The wanted entries that one field of the file can serve.
#[derive(Debug, Default)]
pub struct Claim {
    pub exact: Vec<usize>,
    pub loose: Vec<usize>,
    pub ignored: bool,
}

/// What is wrong with the field at an index.
#[derive(Clone, Copy, Debug)]
pub enum Mismatch {
    Repeated(usize),
    Unwanted(usize),
}

impl Names {
    pub fn new(wanted: &Wanted) -> Self {
        let mut alike: HashMap<_, Vec<_>> = HashMap::new();
        for (entry, field) in wanted.fields.iter().enumerate() {
            if let FieldRef::Name(name) = &field.field {
                let named = (entry, name.clone());
                alike.entry(fold(name)).or_default().push(named);
            }
        }
        let mut ignored: HashMap<_, Vec<_>> = HashMap::new();
        if let Ignored::These(fields) = &wanted.ignored {
            for name in fields.iter().filter_map(name_of) {
                ignored.entry(fold(name)).or_default().push(name.to_owned());
            }
        }
        Self {
            wanted: wanted.clone(),
            alike,
            ignored,
        }
    }

    pub fn claim(&self, name: &str) -> Claim {
        let folded = fold(name);
        let alike = self.alike.get(&folded).map_or(&[][..], Vec::as_slice);
        let (exact, mut loose): (Vec<_>, Vec<_>) = alike.iter().partition(|(_, n)| n == name);
        let ignored = self.ignored.get(&folded).map_or(&[][..], Vec::as_slice);
        let needed = |entry: usize| self.wanted.fields[entry].needed_for.is_some();
        if exact.iter().any(|(entry, _)| needed(*entry)) {
            // A filter on `Country` must not take that field away from the column `country`.
            loose.retain(|(entry, _)| !needed(*entry));
        } else if !exact.is_empty() || ignored.iter().any(|it| it == name) {
            loose.clear();
        }
        if loose.iter().any(|(_, other)| *other != loose[0].1) {
            loose.clear();
        }
        Claim {
            exact: exact.iter().map(|(entry, _)| *entry).collect(),
            loose: loose.iter().map(|(entry, _)| *entry).collect(),
            ignored: self.ignores_all() || !ignored.is_empty(),
        }
    }

    /// Sets, for each wanted entry, which of `count` fields serves it.
    pub fn assign<'c>(
        &self,
        count: usize,
        claim: impl Fn(usize) -> &'c Claim,
        sources: &mut Vec<Option<usize>>,
        mut report: impl FnMut(Mismatch),
    ) {
        sources.clear();
        sources.resize(self.wanted.fields.len(), None);
        for index in 0..count {
            let mut repeated = false;
            for &entry in &claim(index).exact {
                repeated |= sources[entry].replace(index).is_some();
            }
            if repeated {
                report(Mismatch::Repeated(index));
            }
        }
        for index in 0..count {
            let (mut used, mut repeated) = (!claim(index).exact.is_empty(), false);
            for &entry in &claim(index).loose {
                match sources[entry] {
                    Some(other) => repeated |= !claim(other).exact.contains(&entry),
                    None => (sources[entry], used) = (Some(index), true),
                }
            }
            if repeated {
                report(Mismatch::Repeated(index));
            } else if !used && !claim(index).ignored {
                report(Mismatch::Unwanted(index));
            }
        }
    }

    /// Whether `name` is one that the step speaks of.
    pub fn knows(&self, name: &str) -> bool {
        let folded = fold(name);
        self.alike.contains_key(&folded) || self.ignored.contains_key(&folded)
    }

    pub fn ignores_all(&self) -> bool {
        matches!(self.wanted.ignored, Ignored::All)
    }

    pub fn ignored(&self) -> &[FieldRef] {
        match &self.wanted.ignored {
            Ignored::All => &[],
            Ignored::These(fields) => fields,
        }
    }

    pub fn wanted_names(&self) -> impl Iterator<Item = &str> {
        self.wanted.fields.iter().filter_map(|f| name_of(&f.field))
    }
}

fn name_of(field: &FieldRef) -> Option<&str> {
    match field {
        FieldRef::Name(name) => Some(name),
        FieldRef::Position(_) => None,
    }
}

fn fold(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '-'], "_")
}

/// A name from a file, made short and safe to show.
pub fn shown(name: &str) -> String {
    match name.char_indices().nth(64) {
        Some((end, _)) => format!("{}...", printable(&name[..end])),
        None => printable(name).into_owned(),
    }
}

/// ` (did you mean ...?)`, or nothing.
pub fn suggestion<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    closest(&shown(name), candidates)
        .map(|near| format!(" (did you mean `{}`?)", shown(near)))
        .unwrap_or_default()
}
