//! A drafted spec as YAML.

use anyhow::Result;
use serde_json::{Value as Json, json};

use crate::spec::{may_hold_secret, verbatim};

/// Tags a secret: what is printed in its place, and its value.
const SECRET: &str = "\0secret";

pub fn secret(variable: &str, value: String) -> Json {
    json!({ SECRET: [{ "env": variable }, value] })
}

pub fn url(variable: &str, url: String) -> Json {
    match may_hold_secret(&url) {
        true => json!({ SECRET: [format!("{{{{ env('{variable}') }}}}"), url] }),
        false => url.into(),
    }
}

pub fn render(spec: &Json, with_secrets: bool) -> Result<String> {
    Ok(serde_yaml::to_string(&plain(spec, with_secrets))?)
}

fn plain(value: &Json, with_secrets: bool) -> Json {
    match value {
        Json::String(text) => verbatim(text).into(),
        Json::Array(items) => items.iter().map(|it| plain(it, with_secrets)).collect(),
        Json::Object(members) => match members.get(SECRET) {
            Some(pair) if with_secrets => plain(&pair[1], true),
            Some(pair) => pair[0].clone(),
            None => {
                let members = members
                    .iter()
                    .map(|(key, it)| (key.clone(), plain(it, with_secrets)));
                // `tls: {}` turns TLS on.
                let says_something = |(key, it): &(String, Json)| {
                    !it.is_null() && *it != json!([]) && (*it != json!({}) || key == "tls")
                };
                members.filter(says_something).collect()
            }
        },
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::{Secret, generated};

    #[test]
    fn any_text_reaches_the_spec_as_it_is() {
        let mut random = fastrand::Rng::with_seed(4);
        let pieces =
            "{{|}}|{%|{#|{|'|\"|\\|\n|\r|\t|\0| |#|: |-|~|null|no|007|1e3|é|\u{85}|\u{feff}";
        let pieces: Vec<_> = pieces.split('|').collect();
        for _ in 0..500 {
            let text = (0..random.usize(1..5)).map(|_| pieces[random.usize(..pieces.len())]);
            let text: String = text.collect();
            let spec = json!({
                "version": 1,
                "clusters": { "main": { "username": "u", "password": secret("P", text.clone()) } },
                "steps": [{ "id": "count", "count": { "from": "a.b" } }],
            });
            let loaded = generated(render(&spec, true).unwrap()).unwrap();
            let password = &loaded.spec.clusters["main"].password;
            assert!(
                matches!(password, Some(Secret::Inline(it)) if *it == text),
                "{text:?}"
            );
        }
    }
}
