//! Fills in the drafts. Whatever is inserted becomes one YAML scalar, on one line.

use anyhow::Result;
use minijinja::{Environment, Value};

use crate::spec::{may_hold_secret, verbatim};

const DRAFTS: [(&str, &str); 4] = [
    ("head", include_str!("drafts/head.jinja")),
    ("load", include_str!("drafts/load.jinja")),
    ("unload", include_str!("drafts/unload.jinja")),
    ("copy", include_str!("drafts/copy.jinja")),
];

pub fn render(kind: &str, values: &serde_json::Value) -> Result<String> {
    let mut engine = Environment::new();
    let syntax = minijinja::syntax::SyntaxConfig::builder()
        .trim_blocks(true)
        .keep_trailing_newline(true)
        .build()?;
    engine.set_syntax(syntax);
    engine.add_filter("text", |text: &str| scalar(&verbatim(text)));
    engine.add_filter("key", scalar);
    engine.add_filter("url", |url: &str| match may_hold_secret(url) {
        true => "\"{{ env('DATA_URL') }}\"   # it may hold a secret, so it is not kept here".into(),
        false => scalar(&verbatim(url)),
    });
    for (name, text) in DRAFTS {
        engine.add_template(name, text)?;
    }
    let values = Value::from(minijinja::value::Serde(values));
    Ok(engine.get_template(kind)?.render(values)?)
}

/// Fit for a comment and for a flow list too, where serde_yaml's own spelling would not be.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && (text.chars()).all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        && !["null", "true", "false"].contains(&&*text.to_lowercase());
    if is_plain {
        return text.to_owned();
    }
    let spell = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\t' => "\\t".into(),
        _ if c.is_alphanumeric() || matches!(c, ' '..='~') => c.into(),
        _ => format!("\\U{:08x}", u32::from(c)),
    };
    format!("\"{}\"", text.chars().map(spell).collect::<String>())
}
