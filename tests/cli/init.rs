//! `rsbulk init`, whose drafts must run as they are.

use crate::step::{run, with_table};
use crate::support::tools::in_project;
use crate::support::{Outcome, Scene};

#[track_caller]
fn init(scene: &Scene, args: &[&str]) -> Outcome {
    let _ = std::fs::remove_file(scene.path("migration.yaml"));
    let mut command = scene.command(&[&["init", "--host", &scene.server.hosts[0]], args].concat());
    if let Some((username, password)) = &scene.server.login {
        command.args(["--username", username]);
        command.env("CASSANDRA_PASSWORD", password);
    }
    Outcome::of(&mut command)
}

#[track_caller]
fn apply(scene: &Scene) -> Outcome {
    let mut command = scene.command(&["apply", "migration.yaml"]);
    let password = scene.server.login.iter().map(|it| &it.1);
    for variable in ["CASSANDRA_PASSWORD", "TARGET_PASSWORD"] {
        command.envs(password.clone().map(|it| (variable, it)));
    }
    Outcome::of(&mut command)
}

fn types(scene: &Scene, table: &str) -> Vec<String> {
    scene.rows(&format!(
        "SELECT column_name, kind, type FROM system_schema.columns \
         WHERE keyspace_name = '$ks' AND table_name = '{table}'"
    ))
}

#[test]
fn a_spreadsheet_gets_a_keyspace_and_a_table_that_lose_nothing() {
    let scene = Scene::new();
    scene.cql("DROP KEYSPACE $ks");
    scene.write(
        "my staff.csv",
        "\u{feff}Team;Badge No.;zip;startDate;pay;select;seen;;{{ x }};Team\r\n\
         a;1;01234;2020-02-29;10.50;true;2020-01-01T10:00:00Z;x;1;p\r\n\
         a;2;99999;2021-01-01;3;false;2020-01-02;y;n/a;q\r\n",
    );
    init(&scene, &["--from", "my staff.csv", "--to", "$ks.staff"])
        .exits(0)
        .says("(team, badge_no) is a guess");
    apply(&scene).exits(0);
    assert_eq!(
        types(&scene, "staff"),
        [
            "badge_no|clustering|bigint",
            "field_7|regular|text",
            "pay|regular|decimal",
            "seen|regular|timestamp",
            "select|regular|boolean",
            "start_date|regular|date",
            "team_9|regular|text",
            "team|partition_key|text",
            "x|regular|text",
            "zip|regular|text",
        ]
    );
    assert_eq!(
        scene.rows("SELECT badge_no, zip, pay, field_7, x, team_9 FROM $ks.staff"),
        ["1|01234|10.50|x|1|p", "2|99999|3|y|n/a|q"]
    );
}

#[test]
fn json_and_typed_files_keep_their_types() {
    let scene = Scene::new();
    scene.write(
        "in.jsonl",
        "{\"n\": \"7\", \"id\": 1, \"tags\": [], \"more\": {\"a\": 1}}\n\
         {\"id\": 2, \"tags\": [1, 2.5], \"n\": null, \"late\": \"10.0.0.1\"}\n",
    );
    init(&scene, &["--from", "in.jsonl", "--to", "$ks.j"]).exits(0);
    apply(&scene).exits(0);
    assert_eq!(
        scene.rows("SELECT id, n, tags, more, late FROM $ks.j"),
        ["1|7|[]|{\"a\": 1}|null", "2|null|[1,2.5]|null|10.0.0.1"]
    );

    scene.cql("CREATE TABLE $ks.t (k uuid PRIMARY KEY, m map<text, double>, b blob)");
    scene.cql("INSERT INTO $ks.t (k, m, b) VALUES (uuid(), {'a': 0.1}, 0x00ff)");
    for format in ["parquet", "avro"] {
        let (file, table) = (format!("t.{format}"), format!("$ks.from_{format}"));
        run(&scene, &format!("unload: {{ from: $ks.t, to: {file} }}")).exits(0);
        init(&scene, &["--from", &file, "--to", &table]).exits(0);
        apply(&scene).exits(0);
        let select = |table: &str| scene.raw(&format!("SELECT k, m, b FROM {table}"));
        assert_eq!(select(&table), select("$ks.t"));
    }
}

#[test]
fn a_field_without_a_column_is_left_to_the_user() {
    let scene = with_table("id int PRIMARY KEY, first_name text, email text");
    scene.write("in.csv", "id,firstName,emial\n1,Ada,a@example.com\n");
    init(&scene, &["--from", "in.csv", "--to", "$ks.t"])
        .exits(0)
        .says("have no column");
    apply(&scene).exits(3).says("emial");
    assert_eq!(scene.count("t"), 0);
    let mended = (scene.read("migration.yaml")).replace("#   email: emial", "  email: emial");
    scene.write("migration.yaml", mended);
    apply(&scene).exits(0);
    assert_eq!(scene.rows("SELECT * FROM $ks.t"), ["1|a@example.com|Ada"]);
}

#[test]
fn the_key_and_the_encoding_can_be_given() {
    let scene = Scene::new();
    scene.write("in.csv", b"a,b,c,,\n1,2,Jos\xe9,,\n");
    let args = ["--from", "in.csv", "--to", "$ks.t", "--key", "(b, a), c"];
    init(&scene, &args).exits(3).says("set --encoding");
    init(
        &scene,
        &[&args[..], &["--encoding", "windows-1252"]].concat(),
    )
    .exits(0);
    apply(&scene).exits(0);
    assert_eq!(
        scene.rows("SELECT * FROM $ks.t WHERE a = 1 AND b = 2"),
        ["2|1|José"]
    );
    assert_eq!(types(&scene, "t")[0], "a|partition_key|bigint");
}

#[test]
fn a_file_with_writetimes_keeps_them_beside_other_rows() {
    let scene = with_table("id int PRIMARY KEY, v text");
    scene.cql("INSERT INTO $ks.t (id, v) VALUES (1, 'a') USING TIMESTAMP 5");
    run(
        &scene,
        "unload: { from: $ks.t, to: t.csv, preserve: [writetime, ttl] }",
    )
    .exits(0);
    scene.cql("CREATE TABLE $ks.u (id int PRIMARY KEY, v text)");
    scene.cql("INSERT INTO $ks.u (id, v) VALUES (2, 'b') USING TIMESTAMP 6");
    init(&scene, &["--from", "t.csv", "--to", "$ks.u"]).exits(0);
    apply(&scene).exits(0);
    assert_eq!(
        scene.rows("SELECT v, writetime(v) FROM $ks.u"),
        ["a|5", "b|6"]
    );
}

#[test]
fn a_table_is_unloaded_or_copied() {
    let scene = with_table("id int PRIMARY KEY, \"a\u{2028}: b\" text");
    scene.cql("INSERT INTO $ks.t (id) VALUES (1)");
    init(&scene, &["--from", "$ks.t", "--to", "out.jsonl"]).exits(0);
    apply(&scene).exits(0);
    assert!(scene.read("out.jsonl").starts_with("{\"id\":1"));
    let host = &scene.server.hosts[0];
    init(
        &scene,
        &["--from", "$ks.t", "--to", "$ks.u", "--to-host", host],
    )
    .exits(0);
    apply(&scene).exits(0);
    assert_eq!(scene.rows("SELECT id FROM $ks.u"), ["1"]);
    init(&scene, &["--from", "$ks.tt"]).exits(3).says("tt");
}

#[test]
fn what_cannot_be_drafted_is_explained_and_nothing_is_overwritten() {
    let scene = Scene::new();
    scene.write("twice.csv", "a,b\n1,2\n1,2\n");
    scene.write("bare.csv", "1,Ada\n2,Grace\n");
    for (args, says) in [
        ("--from twice.csv --to $ks.t", "--key"),
        ("--from twice.csv --to $ks.t --key c", "they are a, b"),
        ("--from bare.csv --to $ks.t", "looks like a row"),
        ("--from gone.csv --to $ks.t", "gone.csv"),
        ("--from twice.csv --to t", "keyspace.table"),
        ("--from twice.csv", "--to"),
        ("--from system.local --to local.xlsx", "no keyspace `local`"),
        ("--from backup", "did you mean `back-up`"),
    ] {
        let args: Vec<_> = args.split(' ').collect();
        init(&scene, &args).exits(3).says(says);
        assert!(!scene.path("migration.yaml").exists());
    }
    scene.write("migration.yaml", "mine");
    scene.rsbulk(&["init", "--from", "restore"]).exits(3);
    assert_eq!(scene.read("migration.yaml"), "mine");
}

#[test]
fn every_recipe_is_offered() {
    for entry in std::fs::read_dir(in_project("specs")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let outcome = Outcome::of(&mut Outcome::command(&[
            "init", "--recipe", name, "-o", "-",
        ]));
        assert_eq!(
            outcome.exits(0).stdout,
            std::fs::read_to_string(path).unwrap()
        );
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = Outcome::of(&mut Outcome::command(&["completions", "bash"])).stdout;
    let ask = "COMP_WORDS=(rsbulk apply --sand) COMP_CWORD=2; _rsbulk rsbulk --sand apply; \
               echo $COMPREPLY";
    let mut bash = std::process::Command::new("bash");
    let answer = bash.arg("-c").arg(script + ask).output().unwrap();
    assert_eq!(answer.stdout, b"--sandbox\n");
}
