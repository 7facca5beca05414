use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::row::{ident, literal};

fn parse(text: &str) -> Statement {
    Statement::parse(text).unwrap()
}

fn rebuilt(text: &str, ttl: bool) -> String {
    let spell = |part| match part {
        Part::Text(text) => text,
        Part::Marker(Marker {
            name,
            may_be_unset: true,
            ..
        }) => format!("<{}?>", name.unwrap()),
        Part::Marker(Marker { name, .. }) => format!("<{}>", name.unwrap()),
        Part::Ttl => "<TTL>".to_owned(),
        Part::Timestamp => "<TS>".to_owned(),
    };
    Modification::new(parse(text))
        .unwrap()
        .parts(ttl, true)
        .into_iter()
        .map(spell)
        .collect()
}

#[test]
fn scripts_split_only_between_statements() {
    let script = "USE a; -- one; two\n/* ; */ INSERT INTO t (v) VALUES ('a;''b');;\n\
        BEGIN BATCH DELETE FROM t WHERE k = $$;$$; APPLY BATCH;\nSELECT \";\" FROM t // end";
    let statements: Vec<_> = split(script)
        .unwrap()
        .into_iter()
        .map(|(n, it)| (n, it.text))
        .collect();
    let expected = [
        (1, "USE a"),
        (2, "INSERT INTO t (v) VALUES ('a;''b')"),
        (3, "BEGIN BATCH DELETE FROM t WHERE k = $$;$$; APPLY BATCH"),
        (4, "SELECT \";\" FROM t"),
    ];
    assert_eq!(
        statements,
        expected.map(|(line, text)| (line, text.to_owned()))
    );
    assert!(
        split("a;\n'b")
            .err()
            .unwrap()
            .to_string()
            .contains("line 2")
    );
}

#[test]
fn the_using_clause_goes_where_each_verb_takes_it() {
    for (text, expected) in [
        (
            "INSERT INTO k.t (a, b) VALUES (:a, {x:1, y: :\"B c\"}); -- done",
            "INSERT INTO k.t (a, b) VALUES (<a?>, {x:1, y: <B c>}) USING TTL <TTL> AND TIMESTAMP <TS>",
        ),
        (
            "UPDATE k.t SET v = f(:v) WHERE a = :a",
            "UPDATE k.t USING TTL <TTL> AND TIMESTAMP <TS> SET v = f(<v>) WHERE a = <a>",
        ),
        (
            "DELETE v FROM k.t WHERE a = :a",
            "DELETE v FROM k.t USING TIMESTAMP <TS> WHERE a = <a>",
        ),
    ] {
        assert_eq!(rebuilt(text, true), expected);
    }
    assert_eq!(
        rebuilt(
            "BEGIN BATCH INSERT INTO k.t (a) VALUES (:a) USING TTL :t; DELETE FROM k.u WHERE a = 1 APPLY BATCH",
            false
        ),
        "BEGIN BATCH INSERT INTO k.t (a) VALUES (<a?>) USING TIMESTAMP <TS> AND TTL <t?>; \
         DELETE FROM k.u USING TIMESTAMP <TS> WHERE a = 1 APPLY BATCH"
    );
}

#[test]
fn a_column_called_timestamp_is_no_using_option() {
    let update = "UPDATE k.t USING TTL 5 SET v = 1 WHERE a = 1 AND timestamp = 2";
    let update = Modification::new(parse(update)).unwrap();
    assert!(update.sets("ttl") && !update.sets("timestamp"));
}

#[test]
fn a_select_is_split_only_where_the_rows_stay_the_same() {
    let splits = |text| {
        Select::new(parse(text))
            .unwrap()
            .obstacle(&["id"], &["mine".into()])
            .is_none()
    };
    assert!(splits(
        "SELECT id, writetime(v) FROM k.t WHERE v = 'id' PER PARTITION LIMIT 1"
    ));
    assert!(splits("SELECT DISTINCT id FROM k.t"));
    assert!(!splits("SELECT * FROM k.t LIMIT 5"));
    assert!(!splits("SELECT * FROM k.t WHERE \"id\" IN (1, 2)"));
    assert!(!splits("SELECT * FROM k.t WHERE v = 1 OR v = 2"));
    assert!(splits("SELECT * FROM k.t WHERE (v = 1 OR v = 2)"));
    assert!(!splits("SELECT COUNT(*) FROM k.t"));
    assert!(!splits("SELECT k.mine(v) FROM k.t"));
    let select = Select::new(parse("SELECT * FROM k.t WHERE v = 1 ALLOW FILTERING")).unwrap();
    assert_eq!(
        select.by_range(&["Id"]),
        "SELECT * FROM k.t WHERE token(\"Id\") > ? AND token(\"Id\") <= ? AND v = 1 ALLOW FILTERING"
    );
}

#[test]
fn passwords_are_not_shown() {
    for text in [
        "CREATE ROLE r WITH PASSWORD = 'canary'",
        "CRATE USER r PASWORD 'canary'",
    ] {
        assert!(!parse(text).redacted().contains("canary"));
    }
    let table = "CREATE TABLE k.t (password text PRIMARY KEY) WITH comment = 'x'";
    assert_eq!(parse(table).redacted(), table);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn quoted_text_stays_one_token(name in "(?s).{1,12}", text in "[a'\";$/*\\-\n]{0,12}") {
        let statement = parse(&format!("{} = {};", ident(&name), literal(&text)));
        prop_assert_eq!(statement.len(), 3);
        prop_assert_eq!(statement.name(0), Some(name));
    }

    #[test]
    fn any_text_is_analysed_without_a_panic(
        text in "((insert|update|delete|begin|select|from|into|using|create|keyspace|replication|apply|k\\.t|:a|:\"|[(){}?;:'é=+]) ?){0,14}"
    ) {
        for (_, statement) in split(&text).into_iter().flatten() {
            prop_assert!(text.contains(&statement.text));
            let _ = (statement.objects(), statement.redacted(), statement.with_one_replica());
            let _ = Select::new(statement.clone()).map(|it| (it.obstacle(&["a"], &[]), it.by_range(&["a"])));
            let _ = Modification::new(statement).map(|it| (it.parts(true, true), it.sets("ttl")));
        }
    }
}
