//! `verify` between two tables, with differences planted through CQL.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::runs::*;
use crate::support::{Action, Failure, Outcome, Proxy, Scene, server};
use crate::verify::{SOON, findings, totals};

/// Creates the tables `t` and `u` alike.
pub fn twins(definition: &str) -> Scene<'static> {
    let scene = Scene::new();
    scene.cql(&format!("CREATE TABLE $ks.t {definition}"));
    scene.cql(&format!("CREATE TABLE $ks.u {definition}"));
    scene
}

fn on_both(scene: &Scene, cql: &str) {
    for table in ["$ks.t", "$ks.u"] {
        scene.cql(&cql.replace("$both", table));
    }
}

pub fn compare(more: &str) -> String {
    format!("steps: [{{id: v, verify: {{from: $ks.t, to: $ks.u, {SOON}, {more}}}}}]")
}

/// The table `t` of [`with_rows`], and a copy `u` of it.
fn copied(rows: u32) -> Scene<'static> {
    let scene = with_rows(rows);
    let copy = "steps: [{id: copy, copy: {from: $ks.t, to: {table: $ks.u, create: true}}}]";
    scene.apply(copy).exits(0);
    scene
}

#[test]
fn each_kind_of_difference_is_found_and_look_alikes_are_not() {
    let scene = twins(
        "(p text, q int, c decimal, v double, n decimal, t text, s set<int>, f frozen<list<int>>, \
         PRIMARY KEY ((p, q), c)) WITH CLUSTERING ORDER BY (c DESC)",
    );
    for c in 0..11 {
        let row = format!(
            "INSERT INTO $both (p, q, c, v, n, s, f) VALUES ('a', {}, {c}, NaN, 1.0, {{1}}, [])",
            c % 2
        );
        on_both(&scene, &(row + " USING TIMESTAMP 1000 AND TTL 9000"));
    }
    on_both(&scene, "INSERT INTO $both (p, q, c) VALUES ('', 0, 0)");
    // It may be gone on either side at any moment.
    scene.cql("INSERT INTO $ks.t (p, q, c, t) VALUES ('fading', 0, 0, 'x') USING TTL 8");
    assert_eq!(totals(&scene.apply(&compare("")).exits(0)), [0; 4]);

    let set = |table: &str, c: u32, using: &str, change: &str| {
        scene.cql(&format!(
            "UPDATE $ks.{table} USING {using} SET {change} WHERE p = 'a' AND q = {} AND c = {c}",
            c % 2
        ));
    };
    set("t", 0, "TIMESTAMP 2000", "v = 0.0");
    set("u", 0, "TIMESTAMP 2000", "v = -0.0");
    set("u", 1, "TIMESTAMP 2000", "n = 1.00");
    set("u", 2, "TIMESTAMP 2000", "t = ''");
    set("u", 3, "TIMESTAMP 2000 AND TTL 9000", "n = 1.0");
    set("u", 4, "TIMESTAMP 1000 AND TTL 9900", "n = 1.0");
    set("u", 5, "TIMESTAMP 1000", "s = s + {2}");
    set("u", 6, "TIMESTAMP 2000", "f = null");
    scene.cql("DELETE FROM $ks.u WHERE p = 'a' AND q = 1 AND c = 7");
    scene.cql("DELETE FROM $ks.t WHERE p = 'a' AND q = 0 AND c = 8");
    scene.cql("DELETE FROM $ks.u WHERE p = '' AND q = 0");
    let mut expected = vec![
        "different a,0,0 v:value",
        "different a,0,2 t:value",
        "different a,0,4 n:expiry",
        "different a,0,6 f:value",
        "different a,1,1 n:value",
        "different a,1,3 n:writetime",
        "different a,1,5 s:value",
        "extra a,0,8",
        "missing ,0,0",
        "missing a,1,7",
    ];
    // Pages of two rows end inside the partitions.
    let outcome = scene.apply(&compare("executor: {page_size: 2}")).exits(1);
    assert_eq!(findings(&scene, &outcome), expected);
    assert_eq!(totals(&outcome), [2, 1, 7, 0]);

    scene.cql("DELETE FROM $ks.t WHERE p = 'fading' AND q = 0");
    expected.retain(|it| {
        !["expiry", "writetime", "extra"]
            .iter()
            .any(|word| it.contains(word))
    });
    let outcome = scene
        .apply(&compare("preserve: [], extra: ignore"))
        .exits(1);
    assert_eq!(findings(&scene, &outcome), expected);
}

#[test]
fn a_repair_restores_cells_exactly_and_never_outbids_the_target() {
    let scene =
        twins("(p int, c int, v text, w text, l list<int>, s text STATIC, PRIMARY KEY (p, c))");
    let insert = |table: &str, p: u32, v: &str, stamp: u32| {
        scene.cql(&format!(
            "INSERT INTO $ks.{table} (p, c, v, l, s) VALUES ({p}, 0, '{v}', [1, 1], 's') USING TIMESTAMP {stamp}"
        ));
    };
    (0..6).for_each(|p| insert("t", p, "right", 2000));
    insert("u", 1, "older", 1000);
    insert("u", 2, "right", 2000);
    scene.cql("UPDATE $ks.u USING TIMESTAMP 3000 SET v = 'newer' WHERE p = 2 AND c = 0");
    scene.cql("DELETE FROM $ks.u USING TIMESTAMP 3000 WHERE p = 3");
    insert("u", 4, "right", 2000);
    scene.cql("UPDATE $ks.u SET w = 'surplus' WHERE p = 4 AND c = 0");
    scene.cql("UPDATE $ks.u USING TIMESTAMP 2000 SET s = 's' WHERE p = 5");
    insert("u", 6, "extra", 2000);
    scene.cql("UPDATE $ks.t USING TIMESTAMP 2000 SET s = 'alone' WHERE p = 7");

    let short = |outcome: &Outcome| {
        let ends = |it: &String| {
            let words: Vec<_> = it.split(' ').filter(|it| !it.contains(':')).collect();
            words.join(" ")
        };
        findings(&scene, outcome)
            .iter()
            .map(ends)
            .collect::<Vec<_>>()
    };
    let outcome = scene
        .apply(&compare("repair: true"))
        .exits(1)
        .says("3 not repaired");
    assert_eq!(
        short(&outcome),
        [
            "different 1,0 repaired",
            "different 2,0",
            "different 4,0",
            "extra 6,0",
            "missing 0,0 repaired",
            "missing 3,0",
            "missing 5,0 repaired",
            "missing 7,null repaired"
        ]
    );
    let select = |table| {
        format!(
            "SELECT p, v, WRITETIME(v), l, s, WRITETIME(s) FROM $ks.{table} WHERE p IN (0, 1, 5, 7)"
        )
    };
    assert_eq!(scene.rows(&select("u")), scene.rows(&select("t")));
    assert_eq!(
        scene.rows("SELECT v FROM $ks.u WHERE p IN (2, 3, 6)"),
        ["extra", "newer"]
    );

    let outcome = scene
        .apply(&compare("repair: true, extra: delete"))
        .exits(1);
    assert_eq!(
        short(&outcome),
        [
            "different 2,0",
            "different 4,0 repaired",
            "extra 6,0 repaired",
            "missing 3,0"
        ]
    );
    assert_eq!(
        scene.rows("SELECT p, v, w FROM $ks.u WHERE p IN (4, 6)"),
        ["4|right|null"]
    );
}

#[test]
fn counters_are_compared_and_set() {
    let scene = twins("(k int PRIMARY KEY, n counter)");
    on_both(&scene, "UPDATE $both SET n = n + 5 WHERE k IN (1, 2)");
    scene.cql("UPDATE $ks.t SET n = n + 2 WHERE k IN (2, 3)");
    scene.cql("UPDATE $ks.u SET n = n + 1 WHERE k = 4");
    let outcome = scene
        .apply(&compare("repair: true, extra: delete"))
        .exits(0);
    assert_eq!(totals(&outcome), [1, 1, 1, 3]);
    assert_eq!(scene.rows("SELECT * FROM $ks.u"), ["1|5", "2|7", "3|2"]);
}

#[test]
fn a_copy_that_changes_the_key_and_merges_rows_is_checked_by_sorting() {
    let scene = Scene::new();
    scene.cql("CREATE TABLE $ks.t (id int PRIMARY KEY, city text, name text, note text)");
    scene.cql("CREATE TABLE $ks.u (city text PRIMARY KEY, name text, note text, seen timestamp)");
    for (id, city, stamp) in [
        (1, "oslo", 30),
        (2, "oslo", 10),
        (3, "rome", 10),
        (4, "lima", 10),
        (5, "none", 10),
    ] {
        scene.cql(&format!("INSERT INTO $ks.t (id, city, name) VALUES ({id}, '{city}', 'n{id}') USING TIMESTAMP {stamp}"));
    }
    scene.cql("UPDATE $ks.t USING TIMESTAMP 20 SET note = 'of 2' WHERE id = 2");
    let spec = format!(
        "steps:
- id: a
  copy: {{from: $ks.t, to: $ks.u, merge_rows: true, ignore: id, filter: city != 'none',
    mapping: {{name: {{expr: name | upper}}, seen: {{expr: now()}}}}}}
- {{id: b, verify: {{step: a, repair: true, {SOON}}}}}"
    );
    assert_eq!(totals(&scene.apply(&spec).exits(0)), [0; 4]);
    let plan = scene.rsbulk(&["plan", "migration.yaml"]).exits(0).stdout;
    assert!(
        plan.contains("sorted by key") && plan.contains("seen is not compared"),
        "{plan}"
    );

    scene.cql("UPDATE $ks.t USING TIMESTAMP 40 SET name = 'later' WHERE id = 2");
    scene.cql("UPDATE $ks.t USING TIMESTAMP 40 SET city = 'kyiv' WHERE id = 4");
    let outcome = again(&scene, &[]).exits(1);
    assert_eq!(
        findings(&scene, &outcome),
        [
            "different oslo name:value repaired",
            "extra lima",
            "missing kyiv repaired"
        ]
    );
    assert_eq!(
        scene.rows("SELECT name, note FROM $ks.u WHERE city = 'oslo'"),
        ["LATER|of 2"]
    );
}

#[test]
fn every_table_of_a_keyspace_is_checked_although_one_differs() {
    let (scene, target) = (twins("(k int PRIMARY KEY, v text)"), Scene::new());
    on_both(&scene, "INSERT INTO $both (k, v) VALUES (1, 'a')");
    on_both(&scene, "INSERT INTO $both (k, v) VALUES (2, 'a')");
    let spec = format!(
        "steps:
- {{id: a, copy: {{from: {{keyspace: $ks}}, to: {{keyspace: {}, create: true}}, tables: {{u: {{mapping: {{v: {{value: b}}}}, ignore: v}}}}}}}}
- {{id: b, verify: {{step: a, {SOON}}}}}",
        target.ks
    );
    let outcome = scene.apply(&spec).exits(0);
    assert_eq!(
        (&outcome.step(2)["id"], &outcome.step(3)["id"]),
        (&json!("b/t"), &json!("b/u"))
    );
    target.cql("DELETE FROM $ks.t WHERE k = 1");
    let outcome = again(&scene, &[]).exits(1);
    assert_eq!(statuses(&outcome), ["skipped", "skipped", "failed", "done"]);
    assert_eq!(outcome.step(2)["missing"], 1);
}

#[test]
fn equal_tables_are_only_scanned_also_through_timeouts_and_a_sample_reads_a_part() {
    let scene = copied(10_000);
    let mut random = fastrand::Rng::with_seed(3);
    let proxy = Proxy::start(server(), move |request| {
        match request.is_read() && random.u8(..12) == 0 {
            true => Action::Reply(Failure::ReadTimeout),
            false => Action::Pass,
        }
    });
    scene.through(&proxy);
    let outcome = scene
        .apply(&compare("repair: true, executor: {page_size: 120}"))
        .exits(0);
    assert_eq!(
        (totals(&outcome), count_of(&outcome, "read")),
        ([0; 4], 10_000)
    );
    assert!(count_of(&outcome, "retries") > 0);
    let seen = proxy.seen();
    assert!(
        seen.len() < 1000 && seen.iter().all(|it| it.text.contains("WHERE token(")),
        "{}",
        seen.len()
    );

    scene.cql("TRUNCATE $ks.u");
    let outcome = scene.apply(&compare("sample: 20%")).exits(1);
    let read = count_of(&outcome, "read");
    assert!((1_000..3_000).contains(&read), "{read}");
    assert_eq!(totals(&outcome), [read, 0, 0, 0]);
}

#[test]
fn writes_on_their_way_to_both_sides_raise_no_false_alarm() {
    let scene = copied(500);
    // A hot row must not hide what is wrong in its cold column.
    on_both(&scene, "ALTER TABLE $both ADD cold int");
    scene.cql("UPDATE $ks.t SET cold = 1 WHERE p = 0 AND c = 0");
    let (done, ks) = (&AtomicBool::new(false), &scene.ks);
    let outcome = std::thread::scope(|threads| {
        for writer in 0..4 {
            threads.spawn(move || {
                // Each side stamps the write itself, and the second gets it late.
                for n in (1..).take_while(|_| !done.load(Relaxed)) {
                    let cql = match writer {
                        0 => format!("UPDATE $both SET v = 'hot{n}' WHERE p = 0 AND c = 0"),
                        1 => format!("INSERT INTO $both (p, c, v) VALUES ({n}, -1, 'new')"),
                        2 => format!("DELETE FROM $both WHERE p = {} AND c = {n}", n % 10),
                        _ => format!("UPDATE $both SET v = 'w{n}' WHERE p = {} AND c = -2", n % 7),
                    };
                    server().run(&cql.replace("$both", &format!("{ks}.t")), &[]);
                    std::thread::sleep(Duration::from_millis(100));
                    server().run(&cql.replace("$both", &format!("{ks}.u")), &[]);
                }
            });
        }
        let outcome = scene.apply("steps: [{id: v, verify: {from: $ks.t, to: $ks.u, live: true}}]");
        done.store(true, Relaxed);
        outcome
    });
    let mut found = findings(&scene, &outcome);
    found.retain(|it| !it.starts_with("unsettled"));
    assert_eq!(found, ["different 0,0 cold:value"]);
    assert_eq!(totals(&outcome.exits(1)), [0, 0, 1, 0]);
}

#[test]
fn twenty_kills_change_neither_the_findings_nor_the_repairs() {
    const ROWS: u32 = 12_000;
    let scene = copied(ROWS);
    let (mut random, mut expected) = (fastrand::Rng::with_seed(6), Vec::new());
    for c in (0..ROWS).step_by(97) {
        let p = c % ROWS.div_ceil(50);
        let (cql, finding) = match random.u8(..4) {
            0 => (
                "UPDATE $ks.t SET v = 'new'",
                "different $key v:value repaired",
            ),
            1 => ("UPDATE $ks.u SET v = 'new'", "different $key v:value"),
            2 => ("DELETE FROM $ks.t", "extra $key repaired"),
            _ => ("DELETE FROM $ks.u", "missing $key"),
        };
        scene.cql(&format!("{cql} WHERE p = {p} AND c = {c}"));
        expected.push(finding.replace("$key", &format!("{p},{c}")));
    }
    expected.sort();
    let spec = |rate: u32| {
        compare(&format!(
            "repair: true, extra: delete, executor: {{max_rows_per_second: {rate}}}"
        ))
    };
    scene.spec(&spec(1500));
    let mut run = start_until(&scene, 0, 0);
    for _ in 0..20 {
        std::thread::sleep(Duration::from_millis(random.u64(..1200)));
        // Only a run that has not ended is resumed.
        assert_eq!(stop(run, Signal::KILL).code, -9);
        let saved = status(&scene)["steps"][0]["written"].as_u64().unwrap();
        scene.spec(&spec(if saved < u64::from(ROWS) / 2 {
            1500
        } else {
            100
        }));
        run = start(&scene);
    }
    stop(run, Signal::KILL);
    let outcome = scene.apply(&spec(1_000_000)).exits(1);
    assert_eq!(findings(&scene, &outcome), expected);
    let count = |word: &str| expected.iter().filter(|it| it.contains(word)).count() as u64;
    assert_eq!(
        totals(&outcome),
        ["missing", "extra", "different", "repaired"].map(count)
    );
    assert_eq!(count_of(&outcome, "read"), scene.count("t"));
    assert!(count_of(&outcome, "resumed") > 0);
}

#[test]
fn a_rehearsal_repairs_only_its_own_node() {
    let scene = twins("(k int PRIMARY KEY, v text)");
    scene.cql("INSERT INTO $ks.t (k, v) VALUES (1, 'missing')");
    scene.cql("INSERT INTO $ks.u (k, v) VALUES (2, 'extra')");
    let proxy = Proxy::start(server(), |_| Action::Pass);
    scene.through(&proxy);
    scene.spec(&format!(
        "steps:
- {{id: out, unload: {{from: $ks.t, to: out/}}}}
- {{id: files, verify: {{step: out}}}}
- {{id: tables, verify: {{from: $ks.t, to: $ks.u, repair: true, extra: delete, {SOON}}}}}"
    ));
    assert_eq!(
        totals(&again(&scene, &["--sandbox"]).exits(0)),
        [1, 1, 0, 2]
    );
    assert!(proxy.seen().iter().all(|it| it.is_read()));
    assert_eq!(scene.rows("SELECT * FROM $ks.u"), ["2|extra"]);
    assert!(!scene.path("out").exists());
}

#[test]
fn a_large_partition_of_rejects_is_logged_whole_by_a_copy_and_its_verify() {
    let scene = twins("(p int, c int, v text, PRIMARY KEY (p, c))");
    let rows = (0..600).map(|c| format!("1,{c},{}\n", "x".repeat(1000)));
    scene.write("in.csv", format!("p,c,v\n{}", rows.collect::<String>()));
    let outcome = scene.apply(&format!(
        "defaults: {{allow_rejects: 500, executor: {{page_size: 50}}}}
steps:
  - {{id: fill, load: {{from: in.csv, to: $ks.t}}}}
  - {{id: c, copy: {{from: $ks.t, to: $ks.u, filter: '1 / (c // 500) > 0'}}}}
  - {{id: v, verify: {{step: c, {SOON}}}}}"
    ));
    let outcome = outcome.exits(0);
    for step in [1, 2].map(|it| outcome.step(it)) {
        assert_eq!([&step["written"], &step["rejected"]], [100, 500]);
        let log = scene.read(step["rejects_log"].as_str().unwrap());
        assert_eq!(log.matches("division by zero").count(), 500);
    }
}
