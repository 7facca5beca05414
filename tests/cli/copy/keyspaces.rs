//! Whole keyspaces, `create`, and the history of a copy.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use super::{assert_identical, copy_with, run, step, twins};
use crate::runs::again;
use crate::support::{Action, Failure, Proxy, Scene};

#[test]
fn a_keyspace_is_created_and_copied_table_by_table() {
    let (source, target) = (Scene::new(), Scene::new());
    target.cql("DROP KEYSPACE $ks");
    run(
        &source,
        &[
            "CREATE TYPE $ks.point (x int)",
            "CREATE TYPE $ks.\"Line\" (points list<frozen<point>>)",
            "CREATE TABLE $ks.\"Shapes\" (k int, c int, v text, l frozen<\"Line\">, PRIMARY KEY (k, c)) \
             WITH CLUSTERING ORDER BY (c DESC) AND comment = 'on $ks.point and more' AND gc_grace_seconds = 77",
            "CREATE INDEX ON $ks.\"Shapes\" (v)",
            "CREATE MATERIALIZED VIEW $ks.by_v AS SELECT k, c, v FROM $ks.\"Shapes\" \
             WHERE v IS NOT NULL AND k IS NOT NULL AND c IS NOT NULL PRIMARY KEY (v, k, c)",
            "CREATE TABLE $ks.users (k int PRIMARY KEY, name text)",
            "CREATE INDEX named ON $ks.users (name)",
            "CREATE TABLE $ks.tmp_1 (k int PRIMARY KEY)",
            "INSERT INTO $ks.\"Shapes\" (k, c, v, l) VALUES (1, 2, 'x', {points: [{x: 1}]})",
            "INSERT INTO $ks.users (k, name) VALUES (1, 'Ada')",
        ],
    );
    let to = &target.ks;
    source.spec(&format!(
        "
        steps:
          - id: all
            copy:
              from: {{ keyspace: $ks, exclude: 'tmp_*' }}
              to: {{ keyspace: {to}, create: true, replication: {{ class: SimpleStrategy, replication_factor: 1 }} }}
              tables:
                users: {{ to: {to}.people, mapping: {{ name: {{ expr: 'name | upper' }} }} }}
          - {{ id: after, count: {{ from: {to}.people, expect: 1 }} }}
        "
    ));
    let plan = source.rsbulk(&["plan", "migration.yaml"]).exits(0).stdout;
    assert!(
        plan.contains(&format!("CREATE KEYSPACE IF NOT EXISTS {to}")),
        "{plan}"
    );
    again(&source, &["--dry-run"]).exits(0);
    let keyspace =
        "SELECT replication['class'] FROM system_schema.keyspaces WHERE keyspace_name = '$ks'";
    assert!(target.rows(keyspace).is_empty());

    assert_eq!(
        again(&source, &["--only", "all/users"])
            .exits(0)
            .each("status"),
        "not_run done not_run"
    );
    let outcome = again(&source, &[]).exits(0);
    assert_eq!(outcome.each("id"), "all/Shapes all/users after");
    assert_eq!(outcome.each("status"), "done skipped done");
    assert_identical(&source, "$ks.\"Shapes\"", &target, "$ks.\"Shapes\"");
    assert_eq!(target.rows("SELECT name FROM $ks.people"), ["ADA"]);
    assert!(target.rows(keyspace)[0].ends_with("SimpleStrategy"));
    let schema = |what: &str, of: &str| {
        target.rows(&format!(
            "SELECT {what} FROM system_schema.{of} WHERE keyspace_name = '$ks'"
        ))
    };
    let shapes = format!("Shapes|77|on {}.point and more", source.ks);
    assert_eq!(
        schema("table_name, gc_grace_seconds, comment", "tables"),
        [&shapes, "people|864000|"]
    );
    assert_eq!(
        schema("index_name", "indexes"),
        ["Shapes_v_idx", "people_named"]
    );
    assert_eq!(
        schema("view_name, base_table_name", "views"),
        ["by_v|Shapes"]
    );

    source.cql("DROP KEYSPACE $ks");
    assert_eq!(
        again(&source, &[]).exits(0).each("status"),
        "skipped skipped done"
    );
}

#[test]
fn the_other_tables_go_on_when_one_fails() {
    let (source, target) = (Scene::new(), Scene::new());
    let tables = ["a", "b"].map(|it| {
        format!(
            "'CREATE TABLE $ks.{it} (k int PRIMARY KEY)', 'INSERT INTO $ks.{it} (k) VALUES (1)'"
        )
    });
    let (refused, mut is_due) = (format!("{}.a", target.ks), true);
    let proxy = Proxy::start(source.server, move |it| {
        match it.is_write() && it.text.contains(&refused) && std::mem::take(&mut is_due) {
            true => Action::Reply(Failure::WriteTimeout),
            false => Action::Pass,
        }
    });
    source.through(&proxy);
    let outcome = source.apply(&format!(
        "
        steps:
          - {{ id: tables, cql: {{ statements: [{}] }} }}
          - {{ id: all, copy: {{ from: {{ keyspace: $ks }}, to: {{ keyspace: {}, create: true }}, executor: {{ retries: 0 }} }} }}
          - {{ id: after, count: {{ from: $ks.a }} }}
        ",
        tables.join(", "),
        target.ks
    ));
    assert_eq!(outcome.exits(3).each("status"), "done failed done not_run");
    assert_eq!(
        again(&source, &[]).exits(0).each("status"),
        "skipped done skipped done"
    );
    assert_eq!((target.count("a"), target.count("b")), (1, 1));
}

#[test]
fn another_source_table_is_a_change_and_a_dropped_or_emptied_target_is_noticed() {
    let scene = twins("(k int PRIMARY KEY)", &["INSERT INTO $ks.a (k) VALUES (1)"]);
    let from = |table| {
        step(&format!(
            "from: $ks.{table}, to: {{ table: $ks.c, create: true }}"
        ))
    };
    assert_eq!(scene.apply(&from("a")).exits(0).each("status"), "done");
    assert_eq!(scene.apply(&from("a")).exits(0).each("status"), "skipped");
    scene
        .apply(&from("b"))
        .exits(3)
        .says("changed since: the source table");
    scene.cql("DROP TABLE $ks.c");
    assert_eq!(scene.apply(&from("a")).exits(0).each("written"), "1");
    scene.cql("TRUNCATE $ks.c");
    scene.apply(&from("a")).exits(3).says("is empty now");
    let unknown = "from: $ks.a, to: { keyspace: x, create: true, replication: { class: NetworkTopologyStrategy, moon: 3 } }";
    copy_with(&scene, unknown)
        .exits(3)
        .says("replicas in `moon`");
}

#[test]
fn planning_asks_once_for_each_kind_of_collection() {
    let sets: String = (0..20).map(|it| format!(", s{it} set<int>")).collect();
    let scene = twins(&format!("(k int PRIMARY KEY{sets})"), &[]);
    let probes = Arc::new(Mutex::new(HashSet::new()));
    let seen = Arc::clone(&probes);
    let proxy = Proxy::start(scene.server, move |request| {
        if request.text.starts_with("SELECT WRITETIME(") {
            seen.lock().unwrap().insert(request.text.clone());
        }
        Action::Pass
    });
    scene.through(&proxy);
    scene.spec(&step("from: $ks.a, to: $ks.b, fallback: row"));
    scene.rsbulk(&["plan", "migration.yaml"]).exits(0);
    assert_eq!(probes.lock().unwrap().len(), 1);
}
