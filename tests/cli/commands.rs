//! `validate`, `plan`, `apply` and `schema`: their flags, checks and exit codes.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::runs;
use crate::support::{Decoy, Options, Outcome, Scene, Server, three_nodes};

const LOAD: &str = "steps: [{ id: fill, load: { from: in.csv, to: $ks.t } }]";

/// An empty table `t`, and two rows for it in in.csv.
fn with_table(server: &Server) -> Scene<'_> {
    let scene = Scene::on(server);
    scene.cql("CREATE TABLE $ks.t (id int PRIMARY KEY, name text)");
    scene.write("in.csv", "id,name\n1,Ada\n2,Bo\n");
    scene
}

fn scene() -> Scene<'static> {
    with_table(crate::support::server())
}

fn apply(scene: &Scene, flags: &[&str]) -> Outcome {
    scene.rsbulk(
        &[
            &["apply", "migration.yaml", "--report", "report.json"],
            flags,
        ]
        .concat(),
    )
}

/// Adds settings to the cluster of migration.yaml.
fn set_cluster(scene: &Scene, settings: Value) {
    let mut cluster: Value = serde_json::from_str(&scene.cluster()).unwrap();
    cluster
        .as_object_mut()
        .unwrap()
        .extend(settings.as_object().unwrap().clone());
    let spec = scene.read("migration.yaml");
    scene.write(
        "migration.yaml",
        spec.replace(&scene.cluster(), &cluster.to_string()),
    );
}

#[test]
fn schema_prints_the_published_file() {
    let printed = Outcome::of(&mut Outcome::command(&["schema"])).exits(0);
    assert_eq!(
        printed.stdout,
        include_str!("../../schemas/spec.schema.json")
    );
}

#[test]
fn bad_flags_exit_with_3_and_help_with_0() {
    let run = |args: &[&str]| Outcome::of(&mut Outcome::command(args));
    run(&["apply"]).exits(3);
    run(&["apply", "x.yaml", "--dryrun"])
        .exits(3)
        .says("--dry-run");
    run(&["validate", "no-such.yaml"])
        .exits(3)
        .says("no-such.yaml");
    assert!(
        run(&["apply", "--help"])
            .exits(0)
            .stdout
            .contains("--sandbox")
    );
    assert!(
        run(&["--version"])
            .exits(0)
            .stdout
            .contains(env!("CARGO_PKG_VERSION"))
    );
}

#[test]
fn validate_needs_no_cluster_and_no_secret() {
    let (scene, cluster) = (scene(), Decoy::start());
    scene.spec(LOAD);
    set_cluster(
        &scene,
        json!({ "hosts": [cluster.host], "username": "me", "password": { "env": "NOT_SET" } }),
    );
    scene.rsbulk(&["validate", "migration.yaml"]).exits(0);
    assert_eq!(cluster.calls(), 0);
}

#[test]
fn every_mistake_is_shown_with_its_line_by_every_command() {
    let scene = scene();
    scene.spec(
        "
        steps:
          - { id: a, count: { from: $ks.t, expcet: 1 } }
          - { id: b, count: { from: '{{ nowhere }}.t' } }
        ",
    );
    for command in ["validate", "plan", "apply"] {
        let outcome = scene.rsbulk(&[command, "migration.yaml", "-q"]).exits(3);
        let outcome = outcome
            .says("migration.yaml:5")
            .says("did you mean `expect`?");
        outcome.says("migration.yaml:6").says("nowhere");
    }
    let report = apply(&scene, &[]).exits(3).report;
    assert_eq!(
        (&report["status"], &report["exit_code"]),
        (&json!("failed"), &json!(3))
    );
}

#[test]
fn plan_shows_what_would_run_and_changes_nothing() {
    let scene = scene();
    scene.spec(
        "
        steps:
          - { id: more, cql: { statements: 'CREATE TABLE $ks.more (id int PRIMARY KEY)' } }
          - { id: fill, load: { from: in.csv, to: $ks.t } }
          - { id: export, unload: { from: $ks.t, to: out/ } }
        ",
    );
    let text = scene.rsbulk(&["plan", "migration.yaml"]).exits(0).stdout;
    let json = scene
        .rsbulk(&["plan", "migration.yaml", "--json"])
        .exits(0)
        .stdout;
    for shown in ["CREATE TABLE", "INSERT INTO", "SELECT", "Ada"] {
        assert!(
            text.contains(shown) && json.contains(shown),
            "{shown}:\n{text}\n{json}"
        );
    }
    assert!(text.contains("by name: id, "), "{text}");
    let json: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json["steps"][1]["id"], "fill");
    assert_eq!(scene.count("t"), 0);
    let tables = "SELECT table_name FROM system_schema.tables WHERE keyspace_name = '$ks'";
    assert_eq!(scene.rows(tables), ["t"]);
    assert!(!scene.path("out").exists() && !scene.path(".rsbulk").exists());
}

#[test]
fn the_planner_finds_a_later_steps_fault_before_the_first_write() {
    let scene = scene();
    scene.write("keyless.csv", "name\nAda\n");
    scene.write("extra.csv", "id,nmae\n1,Ada\n");
    scene.write("words.csv", "id,name\none,Ada\ntwo,Bo\nsix,Cy\n");
    let cases = [
        ("load: { from: absent.csv, to: $ks.t }", "absent.csv"),
        (
            "load: { from: in.csv, to: $ks.absent }",
            "no table `absent`",
        ),
        ("load: { from: in.csv, to: no_$ks.t }", "no keyspace"),
        ("load: { from: keyless.csv, to: $ks.t }", "`id`"),
        ("load: { from: extra.csv, to: $ks.t }", "nmae"),
        (
            "load: { from: in.csv, to: $ks.t, mapping: { nmae: name } }",
            "did you mean `name`",
        ),
        ("load: { from: words.csv, to: $ks.t }", "line 2, column id"),
        (
            "load: { from: in.csv, to: { query: 'INSERT INTO $ks.t (id, nope) VALUES (:id, :name)' } }",
            "nope",
        ),
        (
            "unload: { from: { table: $ks.t, columns: [nmae] }, to: out.csv }",
            "did you mean `name`",
        ),
        ("unload: { from: $ks.t, to: keyless.csv }", "overwrite"),
        (
            "count: { from: { table: $ks.t, where: 'nope = 1' } }",
            "nope",
        ),
        (
            "cql: { statements: 'CREATE TABEL $ks.u (id int PRIMARY KEY)' }",
            "TABEL",
        ),
    ];
    for (verb, cause) in cases {
        scene.spec(&format!(
            "steps:\n- {{ id: fill, load: {{ from: in.csv, to: $ks.t }} }}\n- {{ id: bad, {verb} }}"
        ));
        scene
            .rsbulk(&["plan", "migration.yaml"])
            .exits(3)
            .says(cause);
        let outcome = apply(&scene, &[]);
        assert_eq!(scene.count("t"), 0, "{verb}");
        outcome.exits(3).says(cause).says("migration.yaml:6");
    }
}

#[test]
fn a_step_that_needs_an_earlier_one_is_checked_in_its_turn() {
    let scene = with_table(three_nodes());
    scene.spec(
        "
        steps:
          - { id: table, cql: { statements: 'CREATE TABLE $ks.u (id int PRIMARY KEY, name text)' } }
          - { id: fill, load: { from: in.csv, to: $ks.u, executor: { consistency: ALL, retries: 0 } } }
          - { id: export, unload: { from: $ks.u, to: out/ } }
          - { id: back, load: { from: out/, to: $ks.t } }
          - { id: wrong, load: { from: in.csv, to: $ks.u, mapping: { nope: name } } }
        ",
    );
    let plan = scene.rsbulk(&["plan", "migration.yaml"]).exits(0).stdout;
    assert_eq!(plan.matches("turn").count(), 4, "{plan}");
    let outcome = apply(&scene, &[]).exits(3).says("nope");
    assert_eq!(outcome.each("status"), "done done done done failed");
    assert_eq!(scene.rows("SELECT * FROM $ks.t"), ["1|Ada", "2|Bo"]);
}

#[test]
fn vars_come_from_the_spec_a_file_and_flags_in_rising_order() {
    let scene = scene();
    scene.write("vars.yaml", "b: file\nc: file\n");
    scene.spec(
        r#"
        vars: { a: spec, b: spec, c: spec }
        steps:
          - id: put
            for_each: [1, 2]
            cql:
              statements: "INSERT INTO $ks.t (id, name) VALUES ({{ item }}, {{ [a, b, c] | join(' ') | literal }})"
        "#,
    );
    apply(&scene, &["--var", "d=typo"]).exits(3).says("--var d");
    let outcome = apply(&scene, &["--var", "c=it's", "--var-file", "vars.yaml"]).exits(0);
    assert_eq!(outcome.each("id"), "put/1 put/2");
    assert_eq!(scene.rows("SELECT name FROM $ks.t"), ["spec file it's"; 2]);
}

#[test]
fn a_folder_runs_its_specs_in_name_order_with_paths_relative_to_them() {
    let scene = scene();
    scene.write("specs/in.csv", "id\n7\n");
    for (name, steps) in [
        (
            "2",
            "steps: [{ id: check, count: { from: $ks.t, expect: 1 } }]",
        ),
        ("1", LOAD),
    ] {
        scene.spec(steps);
        let spec = scene.read("migration.yaml").replace("name: test\n", "");
        scene.write(&format!("specs/{name}.yaml"), spec);
    }
    let outcome = scene
        .rsbulk(&["apply", "specs", "--report", "report.json"])
        .exits(0);
    assert_eq!(outcome.each("id"), "fill check");
}

#[test]
fn a_dry_run_converts_and_keeps_rejects_but_writes_nothing() {
    let scene = scene();
    scene.write("in.csv", "id,name\n1,Ada\ntwo,Bo\n");
    scene.spec(
        "
        steps:
          - { id: put, cql: { statements: 'INSERT INTO $ks.t (id) VALUES (9)' } }
          - { id: export, unload: { from: $ks.t, to: out.csv } }
          - { id: fill, load: { from: in.csv, to: $ks.t } }
        ",
    );
    let dry = apply(&scene, &["--dry-run"]).exits(1);
    let rejects = dry.step(2)["rejects_files"][0].as_str().unwrap();
    assert_eq!(scene.read(rejects), "id,name\ntwo,Bo\n");
    assert_eq!(scene.count("t"), 0);
    assert!(!scene.path("out.csv").exists());
    apply(&scene, &[]).exits(1);
    assert_eq!(scene.rows("SELECT id FROM $ks.t"), ["1", "9"]);
}

#[test]
fn only_runs_the_named_step_with_its_repetitions() {
    let scene = scene();
    scene.spec(
        "
        steps:
          - { id: broken, load: { from: absent.csv, to: $ks.t } }
          - { id: put, for_each: [3, 4], cql: { statements: 'INSERT INTO $ks.t (id) VALUES ({{ item }})' } }
        ",
    );
    apply(&scene, &["--only", "putt"]).exits(3).says("`put");
    apply(&scene, &["--only", "put/4"]).exits(0);
    assert_eq!(scene.rows("SELECT id FROM $ks.t"), ["4"]);
    apply(&scene, &["--only", "put"]).exits(0);
    assert_eq!(scene.rows("SELECT id FROM $ks.t"), ["3", "4"]);
}

#[test]
fn each_ending_has_its_exit_code_and_a_report_that_adds_up() {
    let cases = [
        ("allow_rejects: 2", 2, 0, "done done"),
        ("allow_rejects: 2", 3, 1, "done failed"),
        ("allow_rejects: 1", 2, 1, "failed not_run"),
        ("max_errors: 1", 2, 2, "failed not_run"),
    ];
    for (limit, expect, code, statuses) in cases {
        let scene = scene();
        scene.write("in.csv", "id,name\n1,a\n2,b\n3,skip\nx,c\ny,d\n");
        let outcome = scene.apply(&format!(
            "
            steps:
              - {{ id: fill, load: {{ from: in.csv, to: $ks.t, filter: \"name != 'skip'\", {limit} }} }}
              - {{ id: check, count: {{ from: $ks.t, expect: {expect} }} }}
            "
        ));
        let outcome = outcome.exits(code);
        assert_eq!(outcome.each("status"), statuses);
        assert_eq!(outcome.report["exit_code"], code);
        let count = |name| outcome.step(0)[name].as_u64().unwrap();
        assert_eq!(
            count("read"),
            ["written", "filtered", "rejected", "unknown"]
                .map(count)
                .iter()
                .sum::<u64>()
        );
        assert_eq!((count("written"), count("rejected")), (scene.count("t"), 2));
    }
}

#[test]
fn the_report_can_go_to_stdout() {
    let scene = scene();
    scene.spec("steps: [{id: a, load: {from: in.csv, to: $ks.t}}, {id: n, count: {from: $ks.t}}]");
    let outcome =
        Outcome::of(&mut scene.command(&["apply", "migration.yaml", "--report", "/dev/stdout"]));
    let report: Value = serde_json::from_str(&outcome.exits(0).stdout).unwrap();
    assert_eq!(report["steps"][0]["written"], 2);
}

#[test]
fn a_read_only_cluster_is_only_read() {
    let scene = scene();
    scene.cql("INSERT INTO $ks.t (id) VALUES (9)");
    for (verb, code) in [
        ("load: { from: in.csv, to: $ks.t }", 3),
        (
            "load: { from: in.csv, to: { query: 'UPDATE $ks.t SET name = :name WHERE id = :id' } }",
            3,
        ),
        ("cql: { statements: 'TRUNCATE $ks.t' }", 3),
        (
            "unload: { from: { query: 'DELETE FROM $ks.t WHERE id = 9' }, to: '-' }",
            3,
        ),
        ("count: { from: $ks.t, expect: 1 }", 0),
    ] {
        scene.spec(&format!("steps: [{{ id: a, {verb} }}]"));
        set_cluster(&scene, json!({ "read_only": true }));
        apply(&scene, &[]).exits(code);
        assert_eq!(scene.rows("SELECT id FROM $ks.t"), ["9"], "{verb}");
    }
}

#[test]
fn the_wrong_cluster_is_refused() {
    let (scene, decoy) = (scene(), Decoy::start());
    let name = &scene.rows("SELECT cluster_name FROM system.local")[0];
    for (settings, cause) in [
        (json!({ "expect_name": "elsewhere" }), name.as_str()),
        (
            json!({ "datacenter": "nowhere" }),
            "no datacenter `nowhere`",
        ),
        (json!({ "hosts": [decoy.host] }), &decoy.host),
    ] {
        scene.spec(LOAD);
        set_cluster(&scene, settings);
        apply(&scene, &[]).exits(3).says(cause);
    }
    assert_eq!(scene.count("t"), 0);
    scene.spec(LOAD);
    set_cluster(&scene, json!({ "expect_name": name }));
    apply(&scene, &[]).exits(0);
}

#[test]
fn a_password_comes_from_the_spec_a_file_or_the_environment_and_is_never_shown() {
    let password = "canary-7f3a";
    let server = Server::start(Options {
        password: Some(password.into()),
        ..Options::default()
    });
    let scene = with_table(&server);
    scene.write("secret", format!("{password}\n"));
    for (settings, code, said) in [
        (
            json!({ "username": null, "password": null }),
            3,
            "wants a login",
        ),
        (
            json!({ "password": "canary-wrong" }),
            3,
            "login was refused",
        ),
        (json!({ "password": { "env": "NOT_SET" } }), 3, "NOT_SET"),
        (json!({ "password": password }), 0, "done"),
        (json!({ "password": { "file": "secret" } }), 0, "done"),
        (json!({ "password": { "env": "PASSWORD" } }), 0, "done"),
    ] {
        scene.spec("steps: [{ id: a, count: { from: $ks.t, expect: 0 } }]");
        set_cluster(&scene, settings);
        let outcome = Outcome::of(
            scene
                .command(&["apply", "migration.yaml", "-vvv"])
                .env("PASSWORD", password),
        );
        let outcome = outcome.exits(code).says(said);
        assert!(!outcome.stderr.contains("canary"), "{}", outcome.stderr);
    }
    an_unload_resumes_with_a_changed_password(&server);
}

/// Shares its caller's server, since one with logins is slow to start.
fn an_unload_resumes_with_a_changed_password(server: &Server) {
    const ROWS: u32 = 6000;
    let scene = Scene::on(server);
    scene.cql(runs::ROWS_TABLE);
    scene.write("in.csv", runs::csv(ROWS));
    let fill = "steps: [{ id: fill, load: { from: in.csv, to: $ks.t } }]";
    scene.apply(fill).exits(0);
    scene.cql("CREATE ROLE mover WITH LOGIN = true AND PASSWORD = 'canary-one'");
    scene.cql("GRANT SELECT ON TABLE $ks.t TO mover");
    let unload_as = |password: &str, limits: &str| {
        scene.spec(&format!(
            "steps: [{{ id: out, unload: {{ from: $ks.t, to: out/, executor: {{ {limits} }} }} }}]"
        ));
        set_cluster(&scene, json!({ "username": "mover", "password": password }));
    };

    unload_as("canary-one", "max_rows_per_second: 500");
    let first = runs::stop(runs::start_until(&scene, 0, 0), Signal::INT).exits(130);
    scene.cql("ALTER ROLE mover WITH PASSWORD = 'canary-two'");
    // The server caches a role's password for two seconds.
    std::thread::sleep(std::time::Duration::from_secs(3));
    unload_as("canary-two", "");
    let second = apply(&scene, &["-vvv"]).exits(0);
    assert!(runs::count_of(&second, "resumed") > 0);
    runs::assert_records(runs::unloaded(&scene, "out"), ROWS);

    let files = walkdir::WalkDir::new(scene.path("")).into_iter().flatten();
    let kept = files
        .filter(|it| it.file_name() != "migration.yaml")
        .filter_map(|it| std::fs::read_to_string(it.path()).ok());
    for text in kept.chain([first.stderr, second.stdout, second.stderr]) {
        assert!(!text.contains("canary"), "{text}");
    }
}
