//! The specs in `specs/`, by name.

macro_rules! recipes {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../specs/", $name, ".yaml")))),*] };
}

pub const RECIPES: [(&str, &str); 8] = recipes![
    "back-up",
    "catch-up",
    "copy-keyspace",
    "copy-table",
    "delete-keys",
    "import-avro",
    "refresh-staging",
    "restore"
];
