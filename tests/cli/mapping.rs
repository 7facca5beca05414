//! Which field goes to which column, and what nulls, statics and counters become.

use crate::step::{counts, kept, load, run, unload, with_table};

const ALL: &str = "SELECT * FROM $ks.t";

#[test]
fn a_mapping_adds_to_and_overrides_names() {
    let scene = with_table("id int PRIMARY KEY, a text, b text, c text, d date, e int");
    let mapping =
        "mapping: { id: no, b: a, c: { value: '007' }, d: { cql: 'toDate((timestamp) :at)' } }";
    load(&scene, "no,a,at,e\n1,x,2024-02-29T23:00:00Z,5\n", mapping).exits(0);
    assert_eq!(scene.rows(ALL), ["1|x|x|007|2024-02-29|5"]);

    load(&scene, "id,a,b\n2,x,y\n", "mapping: { a: b, b: a }").exits(0);
    let only = "mapping: { id: id, a: a }, match_by_name: false, ignore: b";
    load(&scene, "id,a,b\n3,x,y\n", only).exits(0);
    let rows = scene.rows("SELECT id, a, b FROM $ks.t WHERE id IN (2, 3)");
    assert_eq!(rows, ["2|y|x", "3|x|null"]);
}

#[test]
fn a_field_that_goes_nowhere_stops_the_load_unless_it_is_ignored() {
    let scene = with_table("id int PRIMARY KEY, name text");
    let csv = "id,nmae,extra\n1,x,y\n";
    load(&scene, csv, "").exits(3).says("nmae").says("ignore");
    load(&scene, csv, "mapping: { name: nmae }")
        .exits(3)
        .says("extra");
    // Its column is fed from elsewhere, so this field goes nowhere either.
    load(&scene, "id,name\n1,x\n", "mapping: { name: { value: y } }")
        .exits(3)
        .says("name");
    assert_eq!(scene.count("t"), 0);
    load(&scene, csv, "ignore: '*'").exits(0);
    assert_eq!(scene.rows(ALL), ["1|null"]);
    load(&scene, csv, "mapping: { name: nmae }, ignore: [extra]").exits(0);
    assert_eq!(scene.rows(ALL), ["1|x"]);

    scene.write("in.jsonl", "{\"id\": 2}\n{\"id\": 3, \"extra\": 1}\n");
    let outcome = run(&scene, "load: { from: in.jsonl, to: $ks.t }").exits(1);
    assert_eq!(counts(&outcome), [1, 0, 1, 0]);
    let typo = "load: { from: in.jsonl, to: $ks.t, filter: extar == 1, ignore: '*' }";
    run(&scene, typo).exits(3).says("did you mean `extra`?");
    let typo = "load: { from: in.jsonl, to: $ks.t, filter: idd == 2, ignore: extra";
    run(&scene, &format!("{typo} }}"))
        .exits(3)
        .says("did you mean `id`?");
    run(&scene, &format!("{typo}, missing_fields: allow }}")).exits(0);
}

#[test]
fn mistakes_in_a_mapping_are_found_before_any_write() {
    let scene = with_table("id int PRIMARY KEY, amount int");
    for (settings, words) in [
        ("mapping: { amuont: amount }", "did you mean `amount`"),
        ("mapping: { amount: total }, ignore: amount", "total"),
        (
            "mapping: { amount: { value: many } }, ignore: amount",
            "amount",
        ),
        (
            "mapping: { amount: { cql: 'no_such(:amount)' } }",
            "no_such",
        ),
        (
            "mapping: { amount: amount }, match_by_name: false, ignore: id",
            "id",
        ),
        ("mapping: { amount: 1 }", "header"),
        ("mapping: { id: { field: id, ttl: 1d } }", "key"),
        ("ignore: id", "id"),
    ] {
        load(&scene, "id,amount\n1,2\n", settings)
            .exits(3)
            .says(words);
    }
    load(&scene, "amount\n2\n", "").exits(3).says("id");
    assert_eq!(scene.count("t"), 0);
}

#[test]
fn fields_are_taken_by_position() {
    let scene = with_table("id int PRIMARY KEY, a text, b text");
    scene.write("in.csv", "x,skip,1\n");
    let headerless = "load: { from: { url: in.csv, header: false }, to: $ks.t,";
    let mapping = "mapping: { id: 2, a: 0, b: { expr: 'row[0] | upper' } }";
    run(&scene, &format!("{headerless} {mapping} }}"))
        .exits(3)
        .says("ignore");
    run(&scene, &format!("{headerless} {mapping}, ignore: [1] }}")).exits(0);
    scene.write("in.csv", "first,b\n2,y\n");
    run(
        &scene,
        "load: { from: { url: in.csv, header: true }, to: $ks.t, mapping: { id: 0 } }",
    )
    .exits(0);
    assert_eq!(scene.rows(ALL), ["1|x|X", "2|null|y"]);
}

#[test]
fn quoted_and_reserved_names_are_mapped() {
    let scene = with_table(r#""Id" int PRIMARY KEY, "order" text, "unit ""price""" int"#);
    let mapping = r#"mapping: { 'unit "price"': { expr: "row['a b'] | int" }, order: Order By }"#;
    load(&scene, "Id,Order By,a b\n1,x,2\n", mapping).exits(0);
    assert_eq!(scene.rows(ALL), ["1|x|2"]);
    assert_eq!(
        unload(&scene, "$ks.t", ""),
        [r#"Id,order,"unit ""price""""#, "1,x,2"]
    );
}

#[test]
fn a_null_deletes_only_when_asked_and_an_absent_field_never() {
    let scene = with_table("id int PRIMARY KEY, a text, b int, c set<int>");
    load(&scene, "id,a,b,c\n1,x,2,[3]\n2,x,2,[3]\n", "").exits(0);
    load(&scene, "id,a,b,c\n1,,,\n", "").exits(0);
    assert_eq!(scene.rows(ALL), ["1|x|2|{3}", "2|x|2|{3}"]);

    scene.write("in.csv", "id,a,c\n1,\"\",\n");
    scene.write("in.jsonl", "{\"id\": 2, \"b\": null}\n");
    let delete = "to: { table: $ks.t, nulls: delete }";
    run(&scene, &format!("load: {{ from: in.csv, {delete} }}")).exits(0);
    let upper = "mapping: { a: { expr: 'a | upper' } }";
    run(
        &scene,
        &format!("load: {{ from: in.jsonl, {delete}, {upper} }}"),
    )
    .exits(0);
    assert_eq!(scene.rows(ALL), ["1||2|null", "2|x|null|{3}"]);
}

#[test]
fn empty_null_and_the_word_null_stay_apart_through_a_mapping() {
    let scene = with_table(
        "site text, aisle text, slot text, memo text, PRIMARY KEY ((site, aisle), slot)",
    );
    scene.write(
        "in.csv",
        "site,aisle,slot,note\nn,\"\",a,\"\"\nn,k,\"\",NULL\nn,k,b,\"NULL\"\nn,,c,x\n",
    );
    let from = "from: { url: in.csv, null_values: ['NULL'] }";
    let outcome = run(
        &scene,
        &format!("load: {{ {from}, to: $ks.t, mapping: {{ memo: {{ expr: note | trim }} }} }}"),
    );
    assert_eq!(counts(&outcome.exits(1).says("aisle")), [3, 0, 1, 0]);
    assert_eq!(scene.rows(ALL), ["n|k|b|NULL", "n|k||null", "n||a|"]);
}

#[test]
fn sensitive_values_are_neither_printed_nor_kept() {
    let scene = with_table("id int PRIMARY KEY, pin int, card text, mask text");
    let csv = "id,pin,card\n1,canary-1,canary-2\nbad,1,canary-3\n3,1,\"canary-4\"x\n4,1,canary-5,more\n5,1,canary-6\n";
    let settings = "sensitive: [pin, card], mapping: { mask: { expr: 'card | upper | lower' } }";
    let applied = load(&scene, csv, settings).exits(1);
    assert_eq!(counts(&applied), [1, 0, 4, 0]);
    assert!(kept(&scene).contains("pin"));
    let mut printed = vec![applied];
    for command in ["plan", "plan --json", "apply --dry-run"] {
        let args: Vec<_> = command
            .split(' ')
            .chain(["migration.yaml", "-vvv"])
            .collect();
        printed.push(scene.rsbulk(&args));
    }
    let failing = "mapping: { n: { expr: card | int } }, sensitive: card";
    printed.push(
        run(
            &scene,
            &format!("unload: {{ from: $ks.t, to: out.csv, {failing} }}"),
        )
        .exits(1),
    );
    scene.write("in.csv", "id,card\n5,wrong\n");
    let query = "UPDATE $ks.t SET pin = 2 WHERE id = :id IF card = :card";
    printed.push(
        run(
            &scene,
            &format!("load: {{ from: in.csv, to: {{ query: '{query}' }}, sensitive: card }}"),
        )
        .exits(1),
    );
    let all = format!("{printed:?}{}", kept(&scene));
    assert!(!all.contains("canary"), "{all}");
    assert_eq!(scene.rows(ALL), ["5|canary-6|canary-6|1"]);
}

#[test]
fn a_partition_of_only_statics_gets_no_row() {
    let columns = "shelf int, pos int, room text static, item text, PRIMARY KEY (shelf, pos)";
    let scene = with_table(columns);
    let outcome = load(
        &scene,
        "shelf,pos,room,item\n1,,attic,\n2,1,hall,lamp\n3,,shed,rake\n4,,,\n",
        "",
    );
    assert_eq!(counts(&outcome.exits(1).says("pos")), [2, 0, 2, 0]);
    assert_eq!(scene.rows(ALL), ["1|null|attic|null", "2|1|hall|lamp"]);
    run(&scene, "count: { from: $ks.t, expect: 2 }").exits(0);
    for (index, file) in ["a.csv", "a.json", "kept.csv"].iter().enumerate() {
        let preserve = if index == 2 {
            "preserve: [writetime, ttl]"
        } else {
            ""
        };
        scene.cql(&format!("CREATE TABLE $ks.t{index} ({columns})"));
        run(
            &scene,
            &format!("unload: {{ from: $ks.t, to: {file}, {preserve} }}"),
        )
        .exits(0);
        run(
            &scene,
            &format!("load: {{ from: {file}, to: $ks.t{index}, {preserve} }}"),
        )
        .exits(0);
        assert_eq!(scene.raw(&format!("{ALL}{index}")), scene.raw(ALL));
    }
    load(&scene, "shelf,room\n5,cellar\n", "").exits(0);
    assert_eq!(
        scene.rows(&format!("{ALL} WHERE shelf = 5")),
        ["5|null|cellar|null"]
    );
}

#[test]
fn a_load_sets_counters_however_often_it_runs() {
    let scene = with_table("page text PRIMARY KEY, ups counter, downs counter");
    scene.cql("UPDATE $ks.t SET ups = ups + 4 WHERE page = 'home'");
    for _ in 0..2 {
        let csv = "page,n,downs\nhome,1,1\nfaq,5,\nhome,12,-3\nnew,0,\n";
        load(&scene, csv, "mapping: { ups: n }").exits(0);
        assert_eq!(scene.rows(ALL), ["faq|null|5", "home|-3|12", "new|null|0"]);
    }
    load(&scene, "page,ups\nhome,1\n", "ttl: 1d")
        .exits(3)
        .says("counter");
    load(&scene, "page,ups\nhome,1\n", "timestamp: 2020-01-01")
        .exits(3)
        .says("counter");
}

#[test]
fn an_unload_renames_adds_and_drops_fields() {
    let scene = with_table("id int PRIMARY KEY, a text, b int");
    load(&scene, "id,a,b\n1,x,10\n2,y,\n", "").exits(0);
    let lines = |settings| unload(&scene, "$ks.t", settings);
    assert_eq!(lines("ignore: a"), ["id,b", "1,10", "2,"]);
    assert_eq!(
        lines("mapping: { name: a, from: { value: old } }"),
        ["id,name,b,from", "1,x,10,old", "2,y,,old"]
    );
    let only = "mapping: { no: id, twice: { expr: b * 2 } }, match_by_name: false, ignore: '*'";
    assert_eq!(lines(only), ["no,twice", "1,20", "2,"]);
    assert_eq!(
        lines("mapping: { a: { expr: a | upper } }, filter: b == 10"),
        ["id,a,b", "1,X,10"]
    );
    run(
        &scene,
        "unload: { from: $ks.t, to: '-', mapping: { n: bb } }",
    )
    .exits(3)
    .says("`bb`");
}

#[test]
fn a_null_in_a_cql_term_deletes_only_when_asked() {
    let scene = with_table("id int PRIMARY KEY, day date, pair tuple<int, int>");
    let mapping = "mapping: { day: { cql: 'toDate((timestamp) :at)' }, pair: { cql: '(:a, :b)' } }";
    load(
        &scene,
        "id,at,a,b\n1,2020-01-01,1,2\n1,,3,\n1,,,\n2,,,\n",
        mapping,
    )
    .exits(0);
    assert_eq!(scene.rows(ALL), ["1|2020-01-01|(3,null)", "2|null|null"]);
    scene.write("in.jsonl", r#"{"id": 1, "at": null}"#);
    let to = "to: { table: $ks.t, nulls: delete }";
    run(
        &scene,
        &format!("load: {{ from: in.jsonl, {to}, {mapping} }}"),
    )
    .exits(0);
    assert_eq!(scene.rows(ALL), ["1|null|(3,null)", "2|null|null"]);
}
