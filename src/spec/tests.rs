use std::fs;
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn load_files(
    files: &[(&str, &[u8])],
    pairs: &[&str],
    purpose: Purpose,
) -> Result<Vec<Loaded>, String> {
    let dir = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        fs::write(dir.path().join(name), bytes).unwrap();
    }
    let pairs: Vec<_> = pairs.iter().map(|pair| pair.to_string()).collect();
    let vars = Vars::new(&[], &pairs).unwrap();
    load(&[dir.path().to_owned()], &vars, purpose).map_err(|mistakes| mistakes.to_string())
}

fn attempt(yaml: &str, pairs: &[&str]) -> Result<Loaded, String> {
    load_files(&[("m.yaml", yaml.as_bytes())], pairs, Purpose::Run).map(|mut all| all.remove(0))
}

fn good(yaml: &str, pairs: &[&str]) -> Spec {
    attempt(yaml, pairs)
        .unwrap_or_else(|said| panic!("{said}"))
        .spec
}

fn bad(yaml: &str) -> String {
    attempt(yaml, &[])
        .err()
        .unwrap_or_else(|| panic!("accepted: {yaml}"))
}

fn step(verb: &str) -> String {
    format!("version: 1\nsteps:\n  - id: s\n    {verb}\n")
}

fn as_load(step: &Step) -> &Load {
    match &step.verb {
        Verb::Load(load) => load,
        other => panic!("{other:?}"),
    }
}

fn statements(spec: &Spec) -> Vec<String> {
    let texts = spec.steps.iter().flat_map(|step| match &step.verb {
        Verb::Cql(cql) => cql.statements.to_vec(),
        other => panic!("{other:?}"),
    });
    texts.collect()
}

#[test]
fn a_template_that_would_overflow_the_stack_is_a_mistake() {
    for (start, link, end) in [
        ("{{ 1", "+1", " }}"),
        ("{{ ", "not ", "1 }}"),
        ("{% if 1 %}", "{% elif 1 %}", "{% endif %}"),
    ] {
        let template = format!("{start}{}{end}", link.repeat(10_000));
        let said = bad(&step(&format!("count: {{ from: '{template}' }}")));
        assert!(said.contains("at most 100 `elif`s"));
    }
}

const FULL: &str = r#"version: 1
vars: { keyspace: shop, rate: 500, hosts: [a, "b:9043"] }
clusters:
  main:
    hosts: "{{ hosts }}"
    username: loader
    password: 007
defaults:
  executor: { max_rows_per_second: "{{ rate * 2 }}", consistency: local_one }
  max_errors: 1%
steps:
  - id: staff
    load:
      from: { url: "staff.csv", null_values: ["NULL", 1.10], header: TRUE, limit: }
      to: "{{ keyspace }}.staff"
      mapping: { id: 0, code: "0", agent: 007, hex: { value: 0xCAFE }, n: { expr: "a ~ '{%'" } }
      ttl: 30d
      executor: { consistency: ALL }
"#;

#[test]
fn a_spec_is_normalised() {
    let spec = good(FULL, &[]);
    assert_eq!(spec.name, "m");
    let cluster = &spec.clusters["main"];
    assert_eq!(*cluster.hosts, ["a", "b:9043"]);
    assert!(matches!(&cluster.password, Some(Secret::Inline(text)) if text == "007"));
    let load = as_load(&spec.steps[0]);
    assert_eq!(*load.from.syntax.null_values, ["NULL", "1.10"]);
    assert_eq!(
        (load.from.syntax.header, load.from.limit),
        (Some(true), None)
    );
    assert_eq!(load.to.table.as_deref(), Some("shop.staff"));
    assert_eq!(load.to.cluster.as_deref(), Some("main"));
    let mapping = &load.transform.mapping;
    assert!(matches!(mapping["id"].field, Some(FieldKey::Position(0))));
    assert!(matches!(&mapping["code"].field, Some(FieldKey::Name(name)) if name == "0"));
    assert!(matches!(&mapping["agent"].field, Some(FieldKey::Name(name)) if name == "007"));
    assert_eq!(mapping["hex"].value.as_deref(), Some("0xCAFE"));
    assert_eq!(mapping["n"].expr.as_deref(), Some("a ~ '{%'"));
    assert_eq!(
        load.ttl.as_ref().unwrap().value.unwrap().0.as_secs(),
        30 * 86400
    );
    assert_eq!(
        load.limits.executor.max_rows_per_second.unwrap().get(),
        1000
    );
    assert_eq!(load.limits.executor.consistency, Some(Consistency::All));
    assert_eq!(load.limits.max_errors, Some(Allowance::Percent(1.0)));
    let plain = good(&step("count: { from: k.t }"), &[]);
    assert_eq!(*plain.clusters["default"].hosts, ["127.0.0.1:9042"]);
}

#[test]
fn how_the_file_was_saved_does_not_matter() {
    let crlf = format!("\u{feff}{}", FULL.replace('\n', "\r\n"));
    let utf16: Vec<_> = crlf.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [crlf.as_bytes(), &utf16] {
        let loaded = load_files(&[("m.yaml", bytes)], &[], Purpose::Run).unwrap();
        assert_eq!(
            format!("{:?}", loaded[0].spec),
            format!("{:?}", good(FULL, &[]))
        );
    }
    let latin = load_files(&[("m.yaml", b"name: caf\xe9")], &[], Purpose::Run);
    assert!(latin.err().unwrap().contains("save it as UTF-8"));
}

#[test]
fn every_mistake_is_reported_once_with_its_line() {
    let said = bad(r#"version: 2
name: café
steps:
  - id: a
    for_each: [x, y]
    load:
      from: { url: é.csv, delimeter: ";", format: cvs }
      to: { tabel: k.t, cluster: other }
      filter: "a =="
      filter: b
  - id: a/x
    count: { from: t, expect: many }
"#);
    let expected = [
        ("only `version: 1`", "1:1"),
        ("unknown key `delimeter`", "7:27"),
        ("unknown value", "7:51"),
        ("did you mean `table`?", "8:13"),
        ("no cluster of this name", "8:25"),
        ("invalid expression", "9:15"),
        ("repeated", "10:7"),
        ("two steps have the id `a/x`", "11:5"),
        ("needs its keyspace", "12:20"),
        ("whole number", "12:31"),
    ];
    let parts: Vec<_> = said.split("\n\n").collect();
    assert_eq!(parts.len(), expected.len(), "{said}");
    for (part, (words, at)) in parts.iter().zip(expected) {
        assert!(
            part.contains(words) && part.contains(&format!("m.yaml:{at}\n")),
            "{part}"
        );
    }
}

#[test]
fn each_rule_has_its_message() {
    let from = |line: &str| {
        format!(
            "load:\n      to: k.t\n      from:\n        url: a\n        {line}\n        skip: 1"
        )
    };
    let load = |rest: &str| format!("load: {{ from: a, to: k.t, {rest} }}");
    for (verb, words) in [
        (from("delimiter: |"), "needs quotes"),
        (from("comment: #"), "in quotes"),
        (from("null_values: [NULL]"), "in quotes"),
        (from("null_values: NULL"), "in quotes"),
        (from("pattern: *.csv"), "in quotes"),
        (from("pattern: !x y"), "in quotes"),
        (from("header:\u{a0}true"), "no-break space"),
        ("count: { from: k.t }\n```".into(), "code fence"),
        (from("url_list: b"), "exclude each other"),
        (
            "load: { from: { url: a, delimiter: | }, to: k.t }".into(),
            "in quotes",
        ),
        ("count:\n      from: {{ t }}".into(), "needs quotes"),
        ("count:\n      from: {{ k }}.t".into(), "needs quotes"),
        ("count: { from: '{{ k }}.t' }".into(), "`k` is undefined"),
        (
            "count: { from: '{{ item }}' }".into(),
            "only in a step with `for_each`",
        ),
        (
            "count: { from: { query: q, where: w } }".into(),
            "cannot go with `query`",
        ),
        (
            "count: { from: { table: k.t, query: q } }".into(),
            "exclude each other",
        ),
        ("count: { expect: 1 }".into(), "`from` is missing"),
        (
            "count: { from: k.t }\n    cql: { statements: x }".into(),
            "exclude each other",
        ),
        (
            "for_each: [1]".into(),
            "needs `cql`, `load`, `unload`, `copy`, `count` or `verify`",
        ),
        (
            "for_each: a\n    count: { from: k.t }".into(),
            "expected a list",
        ),
        (
            "cql: { statements: [] }".into(),
            "needs `file` or `statements`",
        ),
        ("cql: { file: nowhere.cql }".into(), "cannot read"),
        ("cql: { statements: 'a {{ [1] }}' }".into(), "`join`"),
        (load("mapping: { a: 1 }"), "needs `header`"),
        (
            load("mapping: { a: { value: x, cql: y } }"),
            "exclude each other",
        ),
        (load("mapping: { a: }"), "needs `field`"),
        (load("ttl: 1d, preserve: TTL"), "exclude each other"),
        (load("timestamp: { unit: s }"), "needs `value`"),
        (load("ttl: soon"), "length of time"),
        (load("filter: 'a }} b'"), "invalid expression"),
        (load("executor: { timeout: 0 }"), "above zero"),
        (load("executor: { batch_rows: 65536 }"), "from 1 to 65535"),
        (
            load("") + "\nclusters: { a: { read_only: true } }",
            "`read_only`",
        ),
        (load("") + "\nclusters: { a: , b: }", "`cluster` is missing"),
        (
            load("") + "\nclusters: { a: { password: p } }",
            "needs `username`",
        ),
        (
            load("") + "\nclusters: { a: { tls: { cert: c } } }",
            "needs `key`",
        ),
        (
            load("") + "\nclusters: { a: { tls: { ca: a, truststore: b } } }",
            "exclude each other",
        ),
        (
            load("") + "\nclusters: { a: { bundle: b, tls: { ca: a } } }",
            "the bundle already says",
        ),
        (
            load("") + "\nclusters: { a: { addresses: { node: b } } }",
            "must be the IP address",
        ),
        (
            load("") + "\nclusters: { a: { connect_timeout: 0 } }",
            "above zero",
        ),
        (
            load("") + "\nclusters: { a: { hosts: [] } }",
            "host is missing",
        ),
        (load("") + "\nvars: { a: }", "--var a="),
        (
            load("") + "\nvars: { a: &x 1, b: &x 2, c: &y 3, d: *x }",
            "defined twice",
        ),
        (load("") + "\n---\nversion: 1", "several documents"),
    ] {
        let said = bad(&step(&verb));
        assert!(
            said.contains(words) && !said.contains("\n\nerror"),
            "{verb}\n{said}"
        );
    }
    assert!(bad("").contains("`version` is missing"));
}

#[test]
fn a_slip_gets_its_likely_meaning() {
    for (setting, hint) in [
        ("delimiter: ';'", "under `from`"),
        ("filter: a = 1", "`==`"),
    ] {
        let said = bad(&step(&format!(
            "load: {{ from: a.csv, to: k.t, {setting} }}"
        )));
        assert!(said.contains(hint), "{said}");
    }
    let yaml = "{ version: 1, vars: { key: [] }, steps: [{ id: s, cql: 'USE {{ key[0] }}' }] }";
    assert_eq!(statements(&good(yaml, &["key=id"])), ["USE id"]);
}

#[test]
fn for_each_repeats_a_step() {
    let spec = good(
        r#"version: 1
vars: { more: [{ name: a, t: 1.10 }, { t: "{{ '{{ x }}' }}" }] }
steps:
  - { id: s, for_each: [007, b, "http://h/?sig=1"], cql: { statements: "{{ item }}" } }
  - { id: t, for_each: "{{ more }}", cql: { statements: "{{ item.t }}" } }
"#,
        &[],
    );
    let ids: Vec<_> = spec.steps.iter().map(|step| &step.id).collect();
    assert_eq!(ids, ["s/007", "s/b", "s/2", "t/a", "t/1"]);
    assert_eq!(
        statements(&spec),
        ["007", "b", "http://h/?sig=1", "1.10", "{{ x }}"]
    );
}

#[test]
fn anchors_and_merges_work() {
    let spec = good(
        r#"version: 1
steps:
  - { id: a, load: &base { from: a.csv, to: k.t, ttl: 5 } }
  - { id: b, load: { to: k.u, <<: *base } }
"#,
        &[],
    );
    let load = as_load(&spec.steps[1]);
    assert_eq!(
        (&*load.from.url[0], load.to.table.as_deref()),
        ("a.csv", Some("k.u"))
    );
}

#[test]
fn vars_from_outside_win_and_are_never_rendered() {
    let yaml = step(
        r#"cql: { statements: "{{ a }} {{ b | ident }} {{ c | literal }} {{ 'y' if d else 'n' }} {{ d }} {{ e | join }} {{ env('RSBULK_UNSET', 'f') }}" }"#,
    ) + "vars: { a: , b: '{{ c }}', d: true, e: [] }";
    let pairs = ["a={{ x }}", "c=It's", "d=false", "e=[1, 02]"];
    assert_eq!(
        statements(&good(&yaml, &pairs)),
        [r#"{{ x }} "It's" 'It''s' n false 102 f"#]
    );

    let yaml = step("count: { from: '{{ keyspace }}.t' }") + "vars: { keyspace: k }";
    let said = attempt(&yaml, &["keyspce=x"]).err().unwrap();
    assert!(said.contains("did you mean `keyspace`?"), "{said}");
    let other = step("count: { from: k.t }");
    let files = [("b.yaml", yaml.as_bytes()), ("a.yml", other.as_bytes())];
    let both = load_files(&files, &["keyspace=x"], Purpose::Run).unwrap();
    assert_eq!([&both[0].spec.name, &both[1].spec.name], ["a", "b"]);
}

#[test]
fn var_files_yield_to_pairs_and_are_never_shown() {
    let dir = tempfile::tempdir().unwrap();
    let [spec, file] = ["m.yaml", "vars"].map(|name| [dir.path().join(name)]);
    fs::write(&spec[0], step("cql: { statements: '{{ a }} {{ b }}' }")).unwrap();
    fs::write(&file[0], "a: 1.10\nb: 2\nunused: 3").unwrap();
    let vars = Vars::new(&file, &["b=x=y".into()]).unwrap();
    assert_eq!(
        statements(&load(&spec, &vars, Purpose::Run).unwrap()[0].spec),
        ["1.10 x=y"]
    );
    fs::write(&file[0], "a: canary: b").unwrap();
    let said = format!("{:?}", Vars::new(&file, &[]).err().unwrap());
    assert!(
        said.contains("vars:1") && !said.contains("canary"),
        "{said}"
    );
}

#[test]
fn a_cql_file_is_a_template() {
    let yaml = step("cql: { file: s.cql }");
    let with = |script: &str| {
        load_files(
            &[("m.yaml", yaml.as_bytes()), ("s.cql", script.as_bytes())],
            &[],
            Purpose::Run,
        )
    };
    assert_eq!(
        statements(&with("\u{feff}a;\r\n{{ 1 + 1 }};\r\n").unwrap()[0].spec),
        ["a;\n2;\n"]
    );
    assert!(
        with("a;\nb {{ nope }};")
            .err()
            .unwrap()
            .contains("s.cql:2:6")
    );
}

#[test]
fn validation_needs_no_secrets() {
    let check =
        |yaml: &str, purpose| load_files(&[("m.yaml", yaml.as_bytes())], &[], purpose).err();
    let yaml = step(
        r#"cql: { statements: "ALTER ROLE r WITH PASSWORD = {{ env('RSBULK_UNSET') | literal }}" }"#,
    ) + "vars: { p: \"{{ env('RSBULK_UNSET') }}\" }\nclusters: { a: { username: u, password: '{{ p }}' } }";
    assert_eq!(check(&yaml, Purpose::Validate), None);
    assert!(
        check(&yaml, Purpose::Run)
            .unwrap()
            .contains("RSBULK_UNSET is not set")
    );
    let said = check(&(yaml + "\nname: '{{ p }}'"), Purpose::Validate).unwrap();
    assert!(said.contains("RSBULK_UNSET is not set"), "{said}");
}

#[test]
fn no_mistake_shows_a_secret() {
    let cluster =
        |lines: &str| format!("version: 1\nclusters:\n  a:\n    username: u\n    {lines}\n");
    let from = |lines: &str| {
        step(&format!(
            "load:\n      to: k.t\n      from:\n        {lines}"
        ))
    };
    for yaml in [
        cluster("password: canary: x"),
        cluster("password: \"canary"),
        cluster("password: 'a'canary'"),
        cluster("password: @canary"),
        cluster("password: *canary"),
        cluster("password: !canary x"),
        cluster("password: !!int canary"),
        cluster("password: {canary}"),
        cluster("password: {canary: x}"),
        cluster("password: [canary]"),
        cluster("password: a{{canary}}"),
        cluster("password: a{% canary %}"),
        cluster("password:canary"),
        cluster("passwordcanary: x"),
        cluster("password canary\n    hosts: a"),
        cluster("password:\n      - canary"),
        cluster("password: \"a\n  b\" canary"),
        cluster("password: canary\n    password: canary"),
        cluster("pasword: canary"),
        cluster("contrasena: canary"),
        "clusters: { a: { hots: a, password: x,canary } }".into(),
        "clusters: { a: { password:canary } }".into(),
        "vars:\n  a: b\n  c: canary: d".into(),
        "vars:\n  a: b\n  a: canary".into(),
        "vars: {\na: b,\na: canary }".into(),
        "vars: { a: canary }\ndefaults:\n  max_errors: '{{ a }}'\nname: '{{ a | int }}'".into(),
        from("{ url: 'https://u:canary@h/a', skip: x }"),
        from("{ skip: x, url: 'https://h/a?s=canary' }"),
        from("url: https://h/{{ nope }}?canary"),
        from("headers:\n          A: b\n          X-Thing: [canary]"),
        from("headers:\n          A: b\n         X-Thing: canary"),
        from("header: { X-Thing: canary }"),
        step("cql: { statements: \"ALTER ROLE {{ r }} WITH PASSWORD = 'canary'\" }"),
        step("cql: { statements: \"ALTER ROLE r WITH PASSWORD = 'a{{canary}}'\" }"),
    ] {
        let said = bad(&yaml);
        assert!(!said.contains("cana"), "{yaml}\n{said}");
    }
}

#[test]
fn the_planner_can_point_at_a_line() {
    let loaded = attempt(FULL, &[]).unwrap();
    let said = |path| loaded.mistake(0, path, "no such column").to_string();
    assert!(said(&["mapping", "code"]).contains("m.yaml:16:25"));
    assert!(said(&["to", "table"]).contains("m.yaml:15:7"));
    assert!(said(&["nothing"]).contains("m.yaml:13:5"));
    assert!(
        loaded
            .cluster_mistake("main", &["hosts"], "down")
            .to_string()
            .contains("m.yaml:5:5")
    );
}

#[test]
fn input_past_a_limit_is_refused_quickly() {
    let doubling = |line: fn(usize) -> String| (1..60).map(line).collect::<String>();
    let aliases = doubling(|n| format!("  a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    let templates = doubling(|n| format!("  a{n}: '{{{{ a{0} }}}}{{{{ a{0} }}}}'\n", n - 1));
    for (yaml, words) in [
        ("[".repeat(1 << 20), "limit of 64 levels"),
        ("- ".repeat(1000), "limit of 64 levels"),
        ("#".repeat(9 << 20), "limit of 8 MiB"),
        (format!("vars:\n  a0: &a0 x\n{aliases}"), "limit"),
        (format!("vars:\n  a0: x\n{templates}"), "limit"),
        (
            step("for_each: '{{ range(20000) }}'\n    cql: { statements: x }"),
            "more than 10000 steps",
        ),
        ((0..5000).map(|n| format!("k{n}: 1\n")).collect(), "more"),
    ] {
        let start = Instant::now();
        let said = bad(&yaml);
        assert!(said.contains(words), "{said}");
        assert!(start.elapsed() < Duration::from_secs(30));
    }
}

#[test]
fn table_names_are_spelled_as_in_cql() {
    let name: TableName = r#" Shop . "My""T.x" "#.parse().unwrap();
    assert_eq!((&*name.keyspace, &*name.table), ("shop", "My\"T.x"));
    for text in [
        "", "t", "a.", ".b", "a.b.c", "a.\"b", "a.\"\"", "a.b; x", "a b",
    ] {
        assert!(text.parse::<TableName>().is_err(), "{text}");
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn table_names_round_trip(keyspace in "[a-zA-Z\". é_0]{1,6}", table in "\\PC{1,6}") {
        let name = TableName { keyspace, table };
        prop_assert_eq!(name.to_string().parse::<TableName>().unwrap(), name);
    }

    #[test]
    fn unquoted_scalars_keep_their_text(text in "[-+]?[0-9][0-9a-fxo._eE]{0,24}") {
        let yaml = step(&format!("cql: {{ statements: [{text}, '{{{{ v }}}}', '{{{{ w }}}}'] }}\nvars: {{ v: {text} }}"));
        prop_assert_eq!(statements(&good(&yaml, &[&format!("w={text}")])), [&*text; 3]);
    }

    #[test]
    fn a_damaged_spec_never_panics_or_leaks(
        edits in prop::collection::vec((0..FULL.len(), "[-\\[\\]{}:,'\"#&*!|%é \t\n]{0,2}", 0..3_usize), 1..3)
    ) {
        let mut yaml = FULL.replace("password: 007", "password: §§§§");
        for (at, text, length) in edits {
            yaml.replace_range(yaml.floor_char_boundary(at)..yaml.floor_char_boundary(at + length), &text);
        }
        if let Err(said) = attempt(&yaml, &[]) {
            prop_assert!(said.starts_with("error") && !said.contains('§'), "{}", said);
        }
    }
}

#[test]
fn bare_cql_is_short_for_statements() {
    assert_eq!(statements(&good(&step("cql: USE a"), &[])), ["USE a"]);
    let list = step("cql: [USE a, \"USE {{ 'b' }}\"]");
    assert_eq!(statements(&good(&list, &[])), ["USE a", "USE b"]);
    let loaded = attempt(&step("cql:\n      - USE a\n      - USE b"), &[]).unwrap();
    let said = loaded.mistake(0, &["statements", "1"], "no").to_string();
    assert!(said.contains("m.yaml:6"), "{said}");
}

#[test]
fn a_bare_name_with_the_extension_of_any_format_is_a_file() {
    for name in ["users.csv", "users.parquet", "users.avro"] {
        let spec = good(&step(&format!("verify: {{ from: {name}, to: k.t }}")), &[]);
        assert_eq!(spec.steps[0].verb.subject().name(), "load", "{name}");
    }
}

#[test]
fn a_length_of_time_cannot_overflow_a_clock() {
    let timeout = format!("executor: {{ timeout: {} }}", u64::MAX);
    let said = bad(&step(&format!("count: {{ from: k.t, {timeout} }}")));
    assert!(said.contains("1,000 years"), "{said}");
}
