//! What is unloaded loads back the same, and interrupted steps end exact.

use std::fs;

use rustix::process::Signal;

use super::{BINARY, read, write};
use crate::runs::{ROWS_TABLE, again, assert_loaded, assert_records, start_until, stop, with_rows};
use crate::support::Scene;

#[test]
fn writetimes_and_expiries_survive_and_verify_agrees() {
    let scene = Scene::new();
    scene.cql("CREATE TYPE $ks.place (city text, zip int)");
    for table in ["t", "parquet", "avro"] {
        scene.cql(&format!(
            "CREATE TABLE $ks.{table} (k int, c int, s text STATIC, v decimal, l list<text>,
             m map<int, text>, u place, PRIMARY KEY (k, c))"
        ));
    }
    for (using, set) in [
        ("TIMESTAMP 1000001", "v = 1.10, l = ['a', 'a'], s = ''"),
        ("TIMESTAMP 2000002 AND TTL 90000", "m[1] = 'x', u.zip = 7"),
        ("TIMESTAMP 3000003", "m[2] = 'y'"),
    ] {
        scene.cql(&format!(
            "UPDATE $ks.t USING {using} SET {set} WHERE k = 1 AND c = 1"
        ));
    }
    scene.cql("INSERT INTO $ks.t (k, s) VALUES (2, 'alone')");
    for format in BINARY {
        scene
            .apply(&format!(
                "
                steps:
                  - id: out-{format}
                    unload:
                      from: $ks.t
                      to: {{ url: {format}/, format: {format} }}
                      preserve: [writetime, ttl]
                      mapping: {{ twice: {{ expr: k * 2 }} }}
                  - {{ id: files-{format}, verify: {{ step: out-{format} }} }}
                  - id: in-{format}
                    load: {{ from: {format}/, to: $ks.{format}, preserve: [writetime, ttl], ignore: twice }}
                  - {{ id: tables-{format}, verify: {{ from: $ks.t, to: {{ table: $ks.{format} }} }} }}
                "
            ))
            .exits(0);
        let rows = |table: &str| {
            let ages = "writetime(s), writetime(v), writetime(m), writetime(u)";
            scene.raw(&format!(
                "SELECT k, c, s, v, l, m, u, {ages} FROM $ks.{table}"
            ))
        };
        assert_eq!(rows(format), rows("t"));
        let left = scene.rows(&format!(
            "SELECT ttl(m[1]), ttl(m[2]) FROM $ks.{format} WHERE k = 1"
        ));
        let ttl = left[0].strip_suffix("|null").map(str::parse);
        assert!(matches!(ttl, Some(Ok(89_000..=90_000))), "{left:?}");
    }
}

#[test]
fn a_load_that_is_killed_goes_on_and_the_later_row_wins() {
    let scene = Scene::new();
    write(&scene, "many");
    scene.cql(ROWS_TABLE);
    for format in BINARY {
        let spec = |rate: u32| {
            let load = format!(
                "from: in.{format}, to: $ks.t, executor: {{ max_rows_per_second: {rate} }}"
            );
            scene.spec(&format!("steps: [{{ id: {format}, load: {{ {load} }} }}]"));
        };
        spec(1500);
        stop(start_until(&scene, 0, 700), Signal::KILL);
        spec(1_000_000);
        let outcome = again(&scene, &[]).exits(0);
        assert!(outcome.step(0)["resumed"].as_u64().unwrap() > 700);
        assert_eq!(outcome.each("written"), "25000");
        assert_loaded(&scene, 20_000);
        scene.cql("TRUNCATE $ks.t");

        let from = format!("{{ url: in.{format}, skip: 8999, limit: 3 }}");
        scene
            .apply(&format!(
                "steps: [{{ id: few-{format}, load: {{ from: {from}, to: $ks.t }} }}]"
            ))
            .exits(0);
        assert_eq!(
            scene.rows("SELECT v FROM $ks.t"),
            ["v3999", "v4000", "v4001"]
        );
        scene.cql("TRUNCATE $ks.t");
    }
}

#[test]
fn an_unload_that_is_killed_goes_on_with_whole_parts() {
    let scene = with_rows(6000);
    let spec = |rate: u32| {
        scene.spec(&format!(
            "steps: [{{ id: out, unload: {{ from: $ks.t, to: {{ url: out/, format: parquet, max_file_rows: 700 }},
               executor: {{ max_rows_per_second: {rate}, splits: 60 }} }} }}]"
        ))
    };
    spec(200);
    stop(start_until(&scene, 0, 0), Signal::KILL);
    spec(1_000_000);
    assert!(
        again(&scene, &[]).exits(0).step(0)["resumed"]
            .as_u64()
            .unwrap()
            > 0
    );
    let names = fs::read_dir(scene.path("out")).unwrap();
    let names = names.map(|it| format!("out/{}", it.unwrap().file_name().display()));
    let parts: Vec<_> = names.filter(|it| !it.ends_with("manifest.json")).collect();
    let found = read(
        &scene,
        &parts.iter().map(String::as_str).collect::<Vec<_>>(),
    );
    let files = found
        .iter()
        .step_by(2)
        .map(|it| it["rows"].as_array().unwrap());
    let rows = files.inspect(|it| assert!(it.len() <= 700)).flatten();
    let record =
        |it: &serde_json::Value| format!("{},{},{}", it["p"], it["c"], it["v"].as_str().unwrap());
    assert_records(rows.map(record).collect(), 6000);
}

#[test]
fn both_formats_pass_through_pipes_and_hold_an_empty_table() {
    let scene = with_rows(300);
    for format in BINARY {
        scene.cql(&ROWS_TABLE.replace("$ks.t", &format!("$ks.{format}")));
        let empty =
            format!("{{ id: none-{format}, unload: {{ from: $ks.{format}, to: none.{format} }} }}");
        let back =
            format!("{{ id: back-{format}, load: {{ from: none.{format}, to: $ks.{format} }} }}");
        assert_eq!(
            scene
                .apply(&format!("steps: [{empty}, {back}]"))
                .exits(0)
                .each("read"),
            "0 0"
        );
        assert_eq!(
            read(&scene, &[&format!("none.{format}")])[0]["rows"],
            serde_json::json!([])
        );

        let end = format!("{{ url: '-', format: {format} }}");
        scene.spec(&format!(
            "steps: [{{ id: out, unload: {{ from: $ks.t, to: {end} }} }}]"
        ));
        let piped = scene
            .command(&["apply", "migration.yaml"])
            .output()
            .unwrap()
            .stdout;
        scene.spec(&format!(
            "steps: [{{ id: in, load: {{ from: {end}, to: $ks.{format} }} }}]"
        ));
        scene
            .rsbulk_with_stdin(&["apply", "migration.yaml"], piped)
            .exits(0);
        assert_records(
            scene
                .rows(&format!("SELECT p, c, v FROM $ks.{format}"))
                .iter()
                .map(|it| it.replace('|', ","))
                .collect(),
            300,
        );
    }
}

#[test]
fn a_tuple_that_ends_early_is_filled_unless_it_is_the_key() {
    let scene = Scene::new();
    scene.cql("CREATE TABLE $ks.t (k tuple<int, int> PRIMARY KEY, v tuple<int, text>)");
    scene.cql("INSERT INTO $ks.t (k, v) VALUES ((1, 1), (5))");
    scene.cql("INSERT INTO $ks.t (k) VALUES ((2))");
    let outcome = scene.apply("steps: [{ id: out, unload: { from: $ks.t, to: t.avro } }]");
    outcome.exits(1).says("would be another key");
    let expected = serde_json::json!([{ "k": { "_1": 1, "_2": 1 }, "v": { "_1": 5, "_2": null } }]);
    assert_eq!(read(&scene, &["t.avro"])[0]["rows"], expected);
}
