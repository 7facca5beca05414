//! Each module uses only what the table in `docs/architecture.md` allows.

use std::fs;
use std::path::Path;

use regex::Regex;

#[test]
fn dependencies_follow_the_table() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let row = Regex::new(r"(?m)^\| `(\w+)/` \|.*\|(.*)\|$").unwrap();
    let table = Vec::from_iter(row.captures_iter(&page).map(|it| it.extract::<2>().1));
    let rank = |module: &str| table.iter().position(|[name, _]| *name == module);
    let path = Regex::new(r"\bcrate::(\w*)").unwrap();

    for entry in walkdir::WalkDir::new(root.join("src")).min_depth(2) {
        let file = entry.unwrap().into_path();
        let name = file.strip_prefix(root.join("src")).unwrap();
        if file.is_dir() || name.to_str().unwrap().contains("tests") {
            continue;
        }
        let own = name.iter().next().unwrap().to_str().unwrap();
        let uses = table[rank(own).expect("the table has each module")][1];
        for found in path.captures_iter(&fs::read_to_string(&file).unwrap()) {
            let used = &found[1];
            let is_listed = ["anything", "all below", &format!("`{used}`")]
                .iter()
                .any(|it| uses.contains(it));
            let is_allowed =
                rank(used) > rank(own) && (is_listed || ["spec", "row"].contains(&used));
            assert!(used == own || is_allowed, "{name:?} uses `{used}`");
        }
    }
}
