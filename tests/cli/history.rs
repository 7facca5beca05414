//! What runs, what is skipped and what is refused when a spec is applied again.

use crate::runs::{again, assert_loaded, csv, status, statuses, with_input};
use crate::support::{Action, Proxy, Scene, server};

const LOAD: &str = "{id: load, load: {from: in.csv, to: $ks.t}}";
const CREATE: &str = "{id: create, cql: {statements: 'CREATE TABLE $ks.t (p int, c int, v text, PRIMARY KEY (p, c))'}}";

fn steps(steps: &[&str]) -> String {
    format!("steps: [{}]", steps.join(", "))
}

fn cql(id: &str, statement: &str) -> String {
    format!("{{id: {id}, cql: {{statements: \"{statement}\"}}}}")
}

#[test]
fn a_finished_step_is_skipped_and_a_count_runs_again() {
    let scene = Scene::new();
    scene.write("in.csv", csv(10));
    let spec = steps(&[
        CREATE,
        LOAD,
        "{id: n, count: {from: $ks.t}}",
        "{id: out, unload: {from: $ks.t, to: out/}}",
    ]);
    assert_eq!(statuses(&scene.apply(&spec).exits(0)), ["done"; 4]);
    let stamps = scene.rows("SELECT WRITETIME(v) FROM $ks.t");
    assert_eq!(
        statuses(&again(&scene, &[]).exits(0)),
        ["skipped", "skipped", "done", "skipped"]
    );
    assert_eq!(scene.rows("SELECT WRITETIME(v) FROM $ks.t"), stamps);
    assert_eq!(status(&scene)["steps"][1]["state"], "done");

    std::fs::remove_dir_all(scene.path("out")).unwrap();
    assert_eq!(statuses(&again(&scene, &[]).exits(0))[3], "done");
    assert!(scene.path("out/manifest.json").exists());
}

#[test]
fn layout_tuning_hosts_paths_and_file_times_are_no_change() {
    let scene = with_input(10);
    scene
        .apply(&steps(&[
            LOAD,
            &cql("one", "INSERT INTO $ks.t (p, c) VALUES (-1, -1)"),
        ]))
        .exits(0);
    let proxy = Proxy::start(server(), |_| Action::Pass);
    scene.through(&proxy);
    scene.write("moved.csv", csv(10));
    scene.spec(
        "
        defaults: { executor: { max_rows_per_second: 5 } }
        steps:
          - id: load  # a comment
            load: { to: { table: $ks.T }, from: { url: moved.csv }, max_errors: 7 }
          - id: one
            cql:
              statements: |
                insert into $ks.t (p,c) -- the sentinel
                  values (-1,-1);
        ",
    );
    std::fs::rename(scene.path("migration.yaml"), scene.path("other.yaml")).unwrap();
    let outcome = scene
        .rsbulk(&["apply", "other.yaml", "--report", "report.json"])
        .exits(0);
    assert_eq!(statuses(&outcome), ["skipped"; 2]);
    assert!(!proxy.seen().iter().any(|request| request.is_write()));
}

#[test]
fn a_changed_step_or_input_is_refused_until_it_is_rerun() {
    let scene = with_input(10);
    scene.apply(&steps(&[LOAD])).exits(0);
    let filtered = "{id: load, load: {from: in.csv, to: $ks.t, filter: \"v != 'v1'\"}}";
    scene
        .apply(&steps(&[filtered]))
        .exits(3)
        .says("`filter`")
        .says("--rerun load");

    // The same size and time, and other content.
    let modified = scene.path("in.csv").metadata().unwrap().modified().unwrap();
    scene.write("in.csv", csv(10).replace("v3", "w3"));
    std::fs::File::open(scene.path("in.csv"))
        .unwrap()
        .set_modified(modified)
        .unwrap();
    scene
        .apply(&steps(&[LOAD]))
        .exits(3)
        .says("the content of in.csv");
    assert_eq!(status(&scene)["steps"][0]["state"], "changed");
    assert_loaded(&scene, 10);
    again(&scene, &["--rerun", "load"]).exits(0);
    assert_eq!(
        scene.rows("SELECT v FROM $ks.t WHERE p = 0 AND c = 3"),
        ["w3"]
    );
    again(&scene, &["--rerun", "laod"])
        .exits(3)
        .says("did you mean `load`");
}

#[test]
fn a_feed_runs_on_change() {
    let scene = with_input(10);
    let spec = steps(&[
        "{id: feed, run: on_change, load: {from: in.csv, to: $ks.t}}",
        &cql("more", "ALTER TABLE $ks.t ADD w int"),
    ]);
    scene.apply(&spec).exits(0);
    assert_eq!(statuses(&again(&scene, &[]).exits(0)), ["skipped"; 2]);
    scene.write("in.csv", csv(20));
    assert_eq!(statuses(&again(&scene, &[]).exits(0)), ["done", "skipped"]);
    assert_loaded(&scene, 20);
}

#[test]
fn each_target_has_its_own_history() {
    let (scene, other) = (with_input(10), with_input(0));
    scene.spec("steps: [{id: load, load: {from: in.csv, to: '{{ keyspace }}.t'}}]");
    for expected in ["done", "skipped"] {
        for target in [&scene, &other] {
            let outcome = again(&scene, &["--var", &format!("keyspace={}", target.ks)]).exits(0);
            assert_eq!(statuses(&outcome), [expected]);
            assert_loaded(target, 10);
        }
    }
}

#[test]
fn a_table_that_was_dropped_is_made_and_loaded_again() {
    let scene = Scene::new();
    scene.write("in.csv", csv(10));
    scene.apply(&steps(&[CREATE, LOAD])).exits(0);
    scene.cql("DROP TABLE $ks.t");
    assert_eq!(statuses(&again(&scene, &[]).exits(0)), ["done", "done"]);
    scene.cql("DROP TABLE $ks.t");
    scene.cql(crate::runs::ROWS_TABLE);
    assert_eq!(statuses(&again(&scene, &[]).exits(0)), ["skipped", "done"]);
    assert_loaded(&scene, 10);
}

#[test]
fn an_emptied_table_is_not_hidden() {
    let scene = with_input(10);
    scene.apply(&steps(&[LOAD])).exits(0);
    scene.cql("TRUNCATE $ks.t");
    again(&scene, &[])
        .exits(3)
        .says("is empty now")
        .says("--rerun load");
    assert_eq!(statuses(&again(&scene, &["--fresh"]).exits(0)), ["done"]);
    assert_loaded(&scene, 10);
}

#[test]
fn later_steps_and_ttls_may_empty_a_table() {
    for later in [
        "TRUNCATE $ks.t",
        "DELETE FROM $ks.t WHERE p = 0",
        "DROP TABLE $ks.t",
    ] {
        let scene = Scene::new();
        scene.write("in.csv", csv(10));
        scene
            .apply(&steps(&[CREATE, LOAD, &cql("later", later)]))
            .exits(0);
        assert_eq!(
            statuses(&again(&scene, &[]).exits(0)),
            ["skipped"; 3],
            "{later}"
        );
    }
    let scene = with_input(10);
    scene
        .apply("steps: [{id: load, load: {from: in.csv, to: $ks.t, ttl: 1s}}]")
        .exits(0);
    crate::support::eventually("the rows expire", || scene.count("t") == 0);
    assert_eq!(statuses(&again(&scene, &[]).exits(0)), ["skipped"]);
}

#[test]
fn running_a_step_again_resets_the_later_steps_on_its_tables() {
    let scene = with_input(10);
    scene.cql("CREATE TABLE $ks.other (p int, c int, v text, PRIMARY KEY (p, c))");
    let other = "{id: other, load: {from: in.csv, to: $ks.other}}";
    scene
        .apply(&steps(&[&cql("clear", "TRUNCATE $ks.t"), LOAD, other]))
        .exits(0);
    assert_eq!(
        statuses(&again(&scene, &["--rerun", "clear"]).exits(0)),
        ["done", "done", "skipped"]
    );
    assert_loaded(&scene, 10);

    again(&scene, &["--rerun", "clear", "--only", "clear"]).exits(0);
    assert_eq!(scene.count("t"), 0);
    assert_eq!(
        statuses(&again(&scene, &[]).exits(0)),
        ["skipped", "done", "skipped"]
    );
    assert_loaded(&scene, 10);
}

#[test]
fn an_unfinished_run_repeats_no_finished_step() {
    let scene = with_input(10);
    let clear = "{id: clear, run: always, cql: {statements: 'TRUNCATE $ks.t'}}";
    let spec = |expect: u32| {
        steps(&[
            clear,
            LOAD,
            &format!("{{id: n, count: {{from: $ks.t, expect: {expect}}}}}"),
        ])
    };
    scene.apply(&spec(11)).exits(1);
    assert_eq!(
        statuses(&scene.apply(&spec(10)).exits(0)),
        ["skipped", "skipped", "done"]
    );
    assert_eq!(statuses(&again(&scene, &[]).exits(0)), ["done"; 3]);
    assert_loaded(&scene, 10);
}

#[test]
fn a_script_goes_on_from_the_statement_that_failed() {
    let scene = Scene::new();
    let script = |last: &str| {
        let add = "UPDATE n SET v = v + 1 WHERE k = 1";
        steps(&[&cql(
            "s",
            &format!("USE $ks; CREATE TABLE n (k int PRIMARY KEY, v counter); {add}; {last}"),
        )])
    };
    scene
        .apply(&script("UPDATE n SET nope = nope + 1 WHERE k = 1"))
        .exits(3)
        .says("statement 4 failed");
    scene
        .apply(&script("UPDATE n SET v = v + 10 WHERE k = 1").replace("+ 1 ", "+ 2 "))
        .exits(3)
        .says("statement 3");
    scene
        .apply(&script("UPDATE n SET v = v + 10 WHERE k = 1"))
        .exits(0);
    assert_eq!(scene.rows("SELECT v FROM $ks.n"), ["11"]);
}

#[test]
fn a_folder_of_specs_applies_only_what_is_new() {
    let scene = Scene::new();
    scene.write("m/in.csv", csv(10));
    let add = |name: &str, list: &[&str]| {
        scene.spec(&steps(list));
        scene.write(
            &format!("m/{name}.yaml"),
            scene.read("migration.yaml").replace("name: test\n", ""),
        );
        scene
            .rsbulk(&["apply", "m", "--report", "report.json"])
            .exits(0)
    };
    add("001", &[CREATE, LOAD]);
    let dropped = add("002", &[&cql("narrow", "ALTER TABLE $ks.t DROP v")]);
    assert_eq!(statuses(&dropped), ["skipped", "skipped", "done"]);
    let third = add("003", &["{id: n, count: {from: $ks.t, expect: 10}}"]);
    assert_eq!(statuses(&third), ["skipped", "skipped", "skipped", "done"]);
}

#[test]
fn state_that_cannot_be_read_stops_the_run() {
    let scene = with_input(10);
    scene.apply(&steps(&[LOAD])).exits(0);
    let path = std::fs::read_dir(scene.path(".rsbulk/history"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let record = std::fs::read_to_string(&path).unwrap();
    std::fs::write(&path, record.replace("\"version\":1", "\"version\":99")).unwrap();
    again(&scene, &[]).exits(3).says("a newer rsbulk");
    std::fs::write(&path, &record[..40]).unwrap();
    again(&scene, &[]).exits(3).says("damaged");
}

#[test]
fn a_change_to_any_of_many_files_is_noticed() {
    let scene = with_input(0);
    let write =
        |n: u32, v: &str| scene.write(&format!("in/{n:04}.csv"), format!("p,c,v\n{n},0,{v}\n"));
    (0..1500).for_each(|n| write(n, "a"));
    let load = "{id: load, load: {from: in, to: $ks.t}}";
    scene.apply(&steps(&[load])).exits(0);
    assert_eq!(statuses(&again(&scene, &[]).exits(0)), ["skipped"]);
    write(1001, "b");
    again(&scene, &[]).exits(3).says("the content of");
}
