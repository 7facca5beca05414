//! Users' text, made fit for a query, a terminal or a suggestion.

use std::borrow::Cow;

/// Words that Cassandra or ScyllaDB refuse as bare names.
const RESERVED: &str = "add allow alter and apply asc authorize batch begin between by cast \
    columnfamily create default delete desc describe drop entries execute false from full grant if \
    in index infinity insert into is keyspace limit materialized mbean mbeans modify nan \
    norecursive not null of on or order primary rename replace revoke schema select set table to \
    token true truncate unlogged unset update use using view where with";

/// Spells `name` as a CQL identifier, in quotes only where it needs them.
pub fn ident(name: &str) -> Cow<'_, str> {
    let mut bytes = name.bytes();
    let first = bytes.next();
    let simple = first.is_some_and(|b| b.is_ascii_lowercase())
        && bytes.all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'_');
    // `p`, `p1d` and `pt2h` are read as ISO durations.
    let like_duration =
        first == Some(b'p') && name.bytes().all(|b| b"pymwdths0123456789".contains(&b));
    if simple && !like_duration && !RESERVED.split_whitespace().any(|word| word == name) {
        Cow::Borrowed(name)
    } else {
        Cow::Owned(format!("\"{}\"", name.replace('"', "\"\"")))
    }
}

/// Spells `text` as a CQL string literal.
pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// Escapes the characters that would let `text` steer a terminal or forge a line.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if steers(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    Cow::Owned(shown)
}

/// The candidate that `typed` is most likely a misspelling of.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    candidates
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// The end of a message that suggests the closest candidate, or nothing.
pub fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let meant = closest(typed, candidates);
    meant.map_or_default(|meant| format!("; did you mean `{meant}`?"))
}
