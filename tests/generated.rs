//! Files that follow from the spec's types. `UPDATE=1 cargo test --test generated` rewrites them.

use std::fs;
use std::path::{Path, PathBuf};

use rsbulk::spec;

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn assert_current(name: &str, expected: &str) {
    if std::env::var_os("UPDATE").is_some() {
        fs::write(path(name), expected).unwrap();
    }
    assert!(
        fs::read_to_string(path(name)).unwrap() == expected,
        "{name} is out of date; run `UPDATE=1 cargo test --test generated`"
    );
}

#[test]
fn the_schema_is_current() {
    assert_current(
        "schemas/spec.schema.json",
        &format!("{:#}\n", spec::json_schema()),
    );
}

#[test]
fn the_reference_is_current() {
    const MARK: &str = "<!-- The rest is generated from src/spec/types. -->\n";
    let page = fs::read_to_string(path("docs/spec.md")).unwrap();
    let (top, _) = page.split_once(MARK).unwrap();
    assert_current(
        "docs/spec.md",
        &format!("{top}{MARK}\n{}", spec::reference()),
    );
}

#[test]
fn every_reference_in_the_schema_resolves() {
    let schema = rsbulk::spec::json_schema();
    for rest in schema.to_string().split("\"$ref\":\"#").skip(1) {
        let pointer = rest.split('"').next().unwrap();
        assert!(schema.pointer(pointer).is_some(), "{pointer}");
    }
}
