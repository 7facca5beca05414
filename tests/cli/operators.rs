//! Logs, metrics and secrets.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::Value;

use crate::support::{Decoy, Outcome, Scene, await_line, eventually};

fn scene(input: &str, from: &str) -> Scene<'static> {
    let scene = Scene::new();
    scene.cql("CREATE TABLE $ks.t (id int PRIMARY KEY)");
    scene.write("in.csv", input);
    scene.spec(&format!(
        "steps: [{{ id: fill, load: {{ from: {from}, to: $ks.t }} }}]"
    ));
    scene
}

fn apply(scene: &Scene, flags: &[&str]) -> Outcome {
    scene.rsbulk(&[&["apply", "migration.yaml"], flags].concat())
}

/// The files under the state folder, with their content.
fn state(scene: &Scene) -> Vec<(PathBuf, String)> {
    let entries = walkdir::WalkDir::new(scene.path(".rsbulk"))
        .into_iter()
        .flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    let read = |path: PathBuf| {
        (
            path.clone(),
            String::from_utf8_lossy(&std::fs::read(path).unwrap()).into(),
        )
    };
    files.map(|entry| read(entry.into_path())).collect()
}

#[test]
fn a_quiet_run_says_nothing_but_keeps_a_private_log() {
    let scene = scene("id\n1\n2\n", "in.csv");
    let outcome = apply(&scene, &["-q"]).exits(0);
    assert_eq!(outcome.stdout + &outcome.stderr, "");
    let is_log = |(path, _): &(PathBuf, _)| path.extension().is_some_and(|it| it == "log");
    let (path, log) = state(&scene).into_iter().find(is_log).unwrap();
    let words = log.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        words.contains("fill load done 2 2") && words.contains("Exit code 0"),
        "{log}"
    );
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn a_quiet_run_still_names_its_trouble() {
    let scene = scene("id\n1\nx\n", "in.csv");
    apply(&scene, &["-q"])
        .exits(1)
        .says("error: fill")
        .says("rejected records are in");
}

#[test]
fn verbose_adds_details() {
    let [plain, verbose] =
        [&[][..], &["-v"]].map(|flags| apply(&scene("id\n1\n", "in.csv"), flags).exits(0));
    assert!(!plain.stderr.contains("debug: "), "{}", plain.stderr);
    verbose.says("debug: ");
}

#[test]
fn json_logs_are_one_object_a_line_whatever_happens() {
    for (from, code, last) in [("in.csv", 1, "rejected"), ("absent.csv", 3, "absent.csv")] {
        let outcome = apply(&scene("id\n1\nx\n", from), &["--log-format", "json", "-v"]);
        let outcome = outcome.exits(code).says(last);
        for line in outcome.stderr.lines() {
            let event: Value = serde_json::from_str(line).expect(line);
            assert!(
                ["time", "level", "message"]
                    .iter()
                    .all(|key| event[key].is_string()),
                "{line}"
            );
        }
    }
}

#[test]
fn data_cannot_steer_the_terminal() {
    let scene = scene("id\n1\n\"\u{1b}[2J\nerror: forged\"\n", "in.csv");
    let stderr = apply(&scene, &["-vvv"]).exits(1).stderr;
    assert!(
        !stderr.contains('\u{1b}') && !stderr.contains("\nerror: forged"),
        "{stderr}"
    );
}

#[test]
fn a_terminal_gets_colours_unless_no_color_is_set() {
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
    for no_color in [false, true] {
        let screen = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        grantpt(&screen).and_then(|()| unlockpt(&screen)).unwrap();
        let name = ptsname(&screen, Vec::new()).unwrap().into_string().unwrap();
        let terminal = std::fs::File::options().write(true).open(name).unwrap();
        let mut command = Outcome::command(&["sandbox", "up", "--nodes", "0"]);
        let cache = tempfile::tempdir().unwrap();
        command
            .env_clear()
            .env("TERM", "xterm")
            .env("RSBULK_CACHE_DIR", cache.path());
        command
            .envs(no_color.then_some(("NO_COLOR", "1")))
            .stderr(terminal);
        Outcome::of(&mut command).exits(3);
        let mut shown = [0; 200];
        let length = rustix::io::read(&screen, &mut shown).unwrap();
        assert_eq!(shown[..length].contains(&0x1b), !no_color);
    }
}

#[test]
fn a_closed_stderr_does_not_stop_the_run() {
    let scene = scene("id\n1\n2\n", "in.csv");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Outcome::of(
        scene
            .command(&["apply", "migration.yaml", "-vvv"])
            .stderr(writer),
    )
    .exits(0);
    assert_eq!(scene.count("t"), 2);
}

#[test]
fn a_running_step_shows_in_metrics_on_loopback_and_in_periodic_lines() {
    let scene = scene("", "'-'");
    let mut command = scene.command(&["apply", "migration.yaml", "--metrics", "0"]);
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    input.write_all(b"id\n100\n200\n300\n").unwrap();
    let line = await_line(&mut child, "http://");
    let url = line.rsplit(' ').next().unwrap();
    assert!(url.starts_with("http://127.0.0.1:"), "{url}");
    let client = reqwest::blocking::Client::builder()
        .no_proxy()
        .build()
        .unwrap();
    eventually("the rows are counted", || {
        let metrics = client.get(url).send().unwrap().text().unwrap();
        metrics.contains("rsbulk_rows_written_total{spec=\"test\",step=\"fill\",kind=\"load\"} 3\n")
    });
    await_line(&mut child, "fill: 3 rows");
    drop(input);
    Outcome::wait(child).exits(0);
}

#[test]
fn secrets_reach_no_output_and_no_state() {
    let web = Decoy::http(|request| match request {
        _ if request.contains("/moved.csv") => (
            "302 Found\r\nLocation: /gone.csv?sig=canary".into(),
            "".into(),
        ),
        _ if request.contains("/rows.csv?sig=canary") => ("200 OK".into(), "id\n1\nx\n".into()),
        _ => ("403 Forbidden".into(), request.into()),
    });
    let dead = Decoy::start();
    let load = |host: &str, name: &str, extra: &str| {
        let from = format!(
            "url: 'http://me:canary@{host}/{name}?sig=canary', headers: {{ X-Key: canary }}"
        );
        format!("load: {{ from: {{ {from} {extra} }}, to: $ks.t }}")
    };
    let cases = [
        (load(&web.host, "rows.csv", ""), 1),
        (load(&web.host, "gone.csv", ""), 3),
        (load(&web.host, "moved.csv", ""), 3),
        (load(&dead.host, "rows.csv", ""), 3),
        (load(&web.host, "rows.csv", ", delimeter: x"), 3),
        (load(&web.host, "rows.csv", ", ["), 3),
        (
            load(&web.host, "rows.csv", "").replace("$ks.t", "$ks.absent"),
            3,
        ),
        (
            "cql: { statements: \"CREATE ROLE $ks WITH PASSWORD = 'canary' AND LOGNI = true\" }"
                .into(),
            3,
        ),
    ];
    for (verb, code) in cases {
        let scene = scene("", "in.csv");
        scene.spec(&format!("steps: [{{ id: a, {verb} }}]"));
        let mut texts = Vec::new();
        for command in [
            &["validate"][..],
            &["plan"],
            &["plan", "--json"],
            &["apply", "--report", "r.json"],
            &["status"],
        ] {
            let outcome = scene.rsbulk(&[command, &["migration.yaml", "-vvv"]].concat());
            let outcome = if command[0] == "apply" {
                outcome.exits(code)
            } else {
                outcome
            };
            texts.extend([outcome.stdout, outcome.stderr, outcome.report.to_string()]);
        }
        texts.extend(
            state(&scene)
                .into_iter()
                .map(|(path, text)| format!("{}: {text}", path.display())),
        );
        for text in texts {
            assert!(!text.contains("canary"), "{verb}:\n{text}");
        }
    }
}
