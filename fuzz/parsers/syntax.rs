//! What users write: CQL, DSBulk's settings, specs and key stores.

use rsbulk::cluster::tls::jks;
use rsbulk::cql::{self, Kind, Modification, Part, Select, Statement};
use rsbulk::dsbulk::{Arguments, Mapping, Resource, Verb, query};
use rsbulk::spec::{self, Purpose, Vars};

use crate::as_file;

fn markers(text: &str) -> usize {
    let tokens = Statement::parse(text).unwrap().tokens;
    tokens.iter().filter(|it| it.kind == Kind::Marker).count()
}

pub fn cql(input: &[u8]) -> Option<()> {
    for (_, cql) in cql::split(str::from_utf8(input).ok()?).ok()? {
        _ = (
            cql.objects(),
            cql.is_repeatable(),
            cql.canonical(),
            cql.abridged(),
        );
        _ = (
            cql.with_one_replica(),
            cql.term_parts(),
            cql.writetimes().count(),
        );
        for verb in Verb::ALL {
            _ = query::translate(&cql.text, Some("k"), verb);
        }
        if let Ok(select) = Select::new(cql.clone()) {
            _ = (select.obstacle(&["a"], &[]), select.keeps_names());
            assert!(markers(&select.by_range(&["a"])) >= 2);
        }
        if let Ok(write) = Modification::new(cql) {
            _ = (write.sets("ttl"), write.edits_list("a"), write.touches("a"));
            let parts = write.parts(true, true);
            let bound = parts.iter().filter(|it| !matches!(it, Part::Text(_)));
            assert!(
                markers(&String::from_iter(parts.iter().map(Part::positional))) >= bound.count()
            );
        }
    }
    Some(())
}

pub fn mapping(input: &[u8]) -> Option<()> {
    let text = str::from_utf8(input).ok()?;
    for mapping in [false, true]
        .iter()
        .flat_map(|it| Mapping::parse(text, *it))
    {
        for term in mapping.pairs.iter().flat_map(|(a, b)| [a, b]) {
            _ = (term.to_string(), term.cql(&mut |name| Ok(name.to_owned())));
        }
    }
    Some(())
}

fn parse_arguments(words: &[String]) -> Option<()> {
    match Arguments::parse(words) {
        Ok(arguments) => arguments.settings.notices().for_each(drop),
        Err(error) => drop(rsbulk::dsbulk::reword(&format!("{error:#}"))),
    }
    Some(())
}

/// A word on each line. As in the next two, an input that could name a file to read is passed over.
pub fn arguments(input: &[u8]) -> Option<()> {
    let words = Vec::from_iter(str::from_utf8(input).ok()?.split('\n').map(String::from));
    words.iter().all(|it| it != "-f").then_some(())?;
    parse_arguments(&words)
}

pub fn hocon(input: &[u8]) -> Option<()> {
    str::from_utf8(input)
        .ok()
        .filter(|it| !it.contains("include"))?;
    parse_arguments(&["-f".into(), as_file(input).display().to_string()])
}

pub fn spec(input: &[u8]) -> Option<()> {
    let text = String::from_utf8_lossy(input).to_lowercase();
    let mut words = text.split(|it: char| !it.is_alphabetic() && it != '_');
    words.all(|it| it != "file").then_some(())?;
    let loaded = spec::load(&[as_file(input)], &Vars::default(), Purpose::Validate);
    loaded.map_err(|it| it.to_string()).ok().map(drop)
}

pub fn checkpoint(input: &[u8]) -> Option<()> {
    let resource: Resource = str::from_utf8(input).ok()?.parse().ok()?;
    assert_eq!(resource.to_string().parse(), Ok(resource));
    Some(())
}

pub fn jks(input: &[u8]) -> Option<()> {
    _ = jks::entries(input, Some("password"));
    for key in jks::entries(input, None).ok()?.iter().flat_map(|it| it.key) {
        _ = jks::unseal(key, "password");
    }
    Some(())
}
