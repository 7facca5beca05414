use std::sync::Arc;

use super::*;
use crate::row::CqlType::*;
use crate::row::{Cursor, Fault, RowBatch, TokenRange, UserType};
use crate::spec::EpochUnit;

fn list(element: CqlType) -> CqlType {
    List(element.into())
}

fn shown(ty: &CqlType, cell: Option<Vec<u8>>) -> String {
    let mut out = Vec::new();
    cell.inspect(|cell| Style::default().print_text(ty, cell, &mut out).unwrap());
    String::from_utf8(out).unwrap()
}

#[test]
fn a_result_converts_to_its_column_without_loss() {
    let types = [
        Int,
        BigInt,
        Double,
        Float,
        Decimal,
        Text,
        Timestamp,
        Date,
        Uuid,
        Boolean,
        list(Double),
        Map(Double.into(), Date.into()),
    ];
    check(
        r#"int: 6 / 3 => 2
        int: 2.0 | float => 2
        int: 7 / 2 => ! whole number
        int: 2 ** 31 => ! out of range
        bigint: (2 ** 60) | float => 1152921504606846976
        bigint: from_epoch(1) => ! epoch_millis
        double: 1.500 => 1.5
        double: '1,5' => 1.5
        double: 'NaN' | float => NaN
        float: -('Infinity' | float) => -Infinity
        float: 1e60 | float => ! too large
        decimal: 1.500 * 2 => 3.000
        text: 1.50 => 1.50
        text: from_epoch(60) => 01.01.1970 01:01
        text: [1, 'a'] => [1,"a"]
        timestamp: from_epoch(1, 'ms') => 1970-01-01T00:00:00.001Z
        timestamp: from_epoch(1, 'us') => ! truncate_time
        timestamp: date('02.01.1970') => 1970-01-01T23:00:00.000Z
        date: parse_time('02.01.1970') => 1970-01-02
        date: from_epoch(0) => ! time of day
        uuid: uuid5('python.org', 'dns') => 886313e1-3b8a-5372-9b90-0c9aee199e5d
        boolean: 1 < 2 => true
        list<double>: [1.500, 2] => [1.5,2.0]
        map<double, date>: {1.500: date('03.04.2020')} => {"1.5":"2020-04-03"}"#,
        |line| {
            let (name, source) = line.split_once(": ").unwrap();
            let ty = types.iter().find(|ty| ty.to_string() == name).unwrap();
            Ok(shown(
                ty,
                cell(
                    output(ty.clone(), Role::Value, expr(source)),
                    &german(),
                    None,
                    &[],
                )?,
            ))
        },
    );
}

#[test]
fn null_missing_and_constant_are_told_apart() {
    let outputs = [
        field("a"),
        field("b"),
        field("c"),
        expr("a | int"),
        expr("b | int"),
        Feed::Constant("7".into()),
    ];
    let outputs = outputs.map(|feed| output(Int, Role::Value, feed)).to_vec();
    let filter = Expression::compile("c != 'skip'").ok();
    let mapper = Mapper::new(outputs.clone(), filter.clone(), &Style::default(), None).unwrap();
    assert_eq!(mapper.fields().len(), 3);
    let map =
        |c, row: &mut Vec<u8>| mapper.map(&[Field::Null, Field::Missing, c], &mut RowWriter(row));
    let mut row = Vec::new();
    assert_eq!(map(Field::Text("skip"), &mut row), Ok(false));
    assert_eq!(map(Field::Text(" "), &mut row), Ok(true));
    let (null, unset) = (Cell::Null, Cell::Unset);
    assert_eq!(
        Vec::from_iter(Row(&row).cells()),
        [null, unset, null, null, unset, Cell::Value(&[0, 0, 0, 7])]
    );
    assert_eq!(
        map(Field::Text("x"), &mut row)
            .unwrap_err()
            .column
            .as_deref(),
        Some("c")
    );
    assert!(
        map(Field::Json("1"), &mut row)
            .unwrap_err()
            .reason
            .starts_with("the filter fails")
    );

    let bad = [
        outputs[0].clone(),
        output(Int, Role::Value, Feed::Constant("x".into())),
    ];
    assert_eq!(
        Mapper::new(bad.into(), filter, &Style::default(), None)
            .err()
            .unwrap()
            .index,
        1
    );
}

#[test]
fn metadata_is_read_with_its_unit_and_range() {
    let read = |ty: CqlType, role, unit, source: &str| {
        let (feed, value) = match source.split_once(' ').unwrap() {
            ("text", text) => (field("a"), Field::Text(text)),
            ("json", json) => (field("a"), Field::Json(json)),
            (_, source) => (expr(source), Field::Null),
        };
        let output = Output {
            unit,
            ..output(ty.clone(), role, feed)
        };
        Ok(shown(&ty, cell(output, &german(), None, &[("a", value)])?))
    };
    check(
        r#"text 01.01.1970 01:01 => 60000000
        json "1970-01-01T00:00:00.000007Z" => 7
        expr from_epoch(7, 'us') => 7
        text 1700000000000 => ! `unit`
        json 1700000000 => ! `unit`"#,
        |source| read(BigInt, Role::Writetime, None, source),
    );
    check(
        "text 1,5 => [1500000]
        json 1.500 => [1500000]
        text [1, 2] => [1000000,2000000]
        expr [1.5] => [1500000]",
        |source| read(list(BigInt), Role::Writetime, Some(EpochUnit::S), source),
    );
    check(
        r#"text 3600 => 3600
        json "60" => 60
        expr 30 * 86400 => 2592000
        text -1 => ! from 0 to
        text 0x => ! from 0 to
        json 630720001 => ! from 0 to
        json 1.5 => ! seconds"#,
        |source| read(Int, Role::Ttl, None, source),
    );
}

#[test]
fn a_tables_values_keep_their_types() {
    let spot = User(Arc::new(UserType {
        name: "spot".into(),
        fields: vec![("x".into(), Int), ("label".into(), Text)],
    }));
    let columns = [
        ("amount", Decimal, "7.50"),
        (
            "huge",
            Varint,
            "1234567890123456789012345678901234567890123",
        ),
        ("ratio", Float, "0.1"),
        ("hollow", Int, "0x"),
        ("at", Timestamp, "2020-04-03T10:00:00Z"),
        ("day", Date, "2020-04-03"),
        ("id", Timeuuid, "13814000-1dd2-11b2-8080-808080808080"),
        ("data", Blob, "0xcafe"),
        (
            "counts",
            Map(Date.into(), Int.into()),
            r#"{"2020-04-03": 5}"#,
        ),
        ("spots", list(spot), r#"[{"x": 1}]"#),
    ];
    let slots = columns
        .each_ref()
        .map(|(name, ty, _)| Slot::value(*name, ty.clone()));
    let cells = columns.each_ref().map(|(_, ty, text)| wire(ty, text));
    let record: Vec<_> = slots
        .iter()
        .zip(&cells)
        .map(|(slot, cell)| (&*slot.name, Field::Wire(cell)))
        .collect();
    check(
        r#"[amount * 2, huge + 1, ratio, ratio == 0.1] => [15.00,1234567890123456789012345678901234567890124,0.1,true]
        [at, day ~ '', id, data, data | length] => ["03.04.2020 12:00","03.04.2020","13814000-1dd2-11b2-8080-808080808080","0xcafe",2]
        [at > day, date(at) == day, at < '2021-01-01', epoch_seconds(id), counts[day]] => [true,true,true,0,5]
        [spots, spots[0].x + 1, hollow] => [[{"x":1,"label":null}],2,"0x"]
        spots[0].lable => ! did you mean `label`?
        amout => ! did you mean `amount`?
        row[10] => ! 10 columns
        hollow + 1 => ! zero-length int
        at - 1 => ! add_time"#,
        |source| evaluate(source, &german(), Some(&slots), &record),
    );
    let into = |ty: CqlType, name| {
        cell(
            output(ty, Role::Value, field(name)),
            &german(),
            Some(&slots),
            &record,
        )
    };
    assert_eq!(
        into(Double, "amount"),
        Ok(Some(7.5_f64.to_be_bytes().into()))
    );
    assert_eq!(into(Uuid, "id"), Ok(Some(cells[6].clone())));
    assert_eq!(into(Int, "hollow"), Ok(Some(vec![])));
    assert!(into(BigInt, "huge").is_err());
}

#[test]
fn a_batch_accounts_for_every_row() {
    let cursor = Cursor::Tokens(TokenRange { start: 0, end: 1 });
    let mut batch = RowBatch::new(cursor.clone(), 0);
    for n in [5_i32, -1, 0, 2] {
        let push = |row: &mut RowWriter| {
            row.push(Cell::Value(&n.to_be_bytes()));
            Ok::<_, ()>(true)
        };
        batch.push_with(push).unwrap();
    }
    batch
        .rejects
        .push((4, batch.reject(0, Fault::of_row("earlier"))));
    let (outputs, filter) = (
        vec![output(Int, Role::Value, expr("10 / n"))],
        Expression::compile("n >= 0").ok(),
    );
    let mapper = Mapper::new(
        outputs,
        filter,
        &Style::default(),
        Some(&[Slot::value("n", Int)]),
    )
    .unwrap();
    let mapped = mapper.map_batch(batch);
    assert_eq!(Vec::from_iter(mapped.rows().map(|row| row.0[7])), [2, 5]);
    assert_eq!(
        (mapped.filtered, mapped.records(), &mapped.cursor),
        (1, 5, &cursor)
    );
    let rejects = mapped
        .rejects
        .iter()
        .map(|(before, it)| (*before, it.record[7], &*it.fault.reason));
    assert_eq!(
        Vec::from_iter(rejects),
        [(1, 0, "division by zero"), (2, 5, "earlier")]
    );
    assert_eq!(
        mapped.reject(1, Fault::of_row("")).record,
        [0, 0, 0, 4, 0, 0, 0, 2]
    );
}

#[test]
fn exploded_rows_come_in_small_portions_that_add_up_to_the_whole() {
    use crate::transform::portion::portions;
    use crate::transform::reshape::{Explosion, Reshape, Reshaper};

    let explode = Some(Explosion {
        column: 1,
        is_map: false,
        metadata: Vec::new(),
        unused: vec![1],
    });
    let stages = Reshape {
        explode,
        ..Reshape::default()
    };
    let reshaper = Reshaper {
        stages,
        is_list: vec![false, true],
        clustering: None,
    };
    let range = TokenRange { start: 0, end: 9 };
    let mut batch = RowBatch::new(Cursor::Tokens(range), 0);
    for count in [3_i32, 0, 60, 60, 1000, 0, 2] {
        let (mut list, mut row) = (count.to_be_bytes().to_vec(), Vec::new());
        (0..count).for_each(|it| RowWriter(&mut list).push(Cell::Value(&it.to_be_bytes())));
        RowWriter(&mut row).push(Cell::Value(&[7; 10_000]));
        RowWriter(&mut row).push(Cell::Value(&list));
        batch.push(Row(&row));
    }
    let whole = reshaper.apply(&batch, &(0..usize::MAX));
    let parts = portions(batch, reshaper.stages.explode.as_ref());
    let parts: Vec<_> = parts
        .map(|it| reshaper.apply(&it.batch, &it.elements))
        .collect();
    let (last, others) = parts.split_last().unwrap();
    assert_eq!(last.cursor, Cursor::Tokens(range));
    assert!(others.iter().all(|it| it.cursor == Cursor::Within(range)));
    assert!(parts.iter().all(|it| it.len() <= 105));
    assert_eq!(parts.iter().map(|it| it.filtered).sum::<u64>(), 2);
    let rows = parts.iter().flat_map(RowBatch::rows);
    assert!(rows.map(|it| it.0).eq(whole.rows().map(|it| it.0)));
}
