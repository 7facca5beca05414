//! Parquet and Avro: damage, nesting and layouts that our own writers never make.

use std::sync::Arc;

use ::parquet::column::writer::ColumnWriter;
use ::parquet::file::writer::SerializedFileWriter;
use ::parquet::schema::parser::parse_message_type;

use super::*;
use crate::format::binary::varint;
use crate::row::Cell;

fn load(name: &str, bytes: &[u8], ty: &CqlType) -> anyhow::Result<Vec<String>> {
    load_field(name, bytes, "v", ty)
}

/// Each record's `field` as `ty`, or the reason for its reject.
fn load_field(name: &str, bytes: &[u8], field: &str, ty: &CqlType) -> anyhow::Result<Vec<String>> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join(name), bytes)?;
    let Step { source, wanted, .. } = step("", &[field], json!({ "url": name })).ignoring(&["*"]);
    let input = crate::storage::list(&source, folder.path())?.remove(0);
    let mut reader = Reader::open(&input, &source, &wanted, Arc::default())?;
    let (style, mut rows) = (crate::codec::Style::standard(), Vec::new());
    while let Some(chunk) = reader.cut(100)? {
        chunk.records(|record| {
            let (mut wire, mut text) = (Vec::new(), Vec::new());
            rows.push(match record.fields {
                Ok([Field::Typed(it)]) => (style.convert(ty, *it, &mut wire))
                    .and_then(|_| style.print_json(ty, &wire, &mut text))
                    .map_or_else(|why| why.to_string(), |()| String::from_utf8(text).unwrap()),
                Ok(other) => format!("{other:?}"),
                Err(fault) => fault.reason,
            });
        });
    }
    Ok(rows)
}

fn list(of: CqlType) -> CqlType {
    CqlType::List(of.into())
}

/// One block of one record.
fn avro(ty: Value, record: &[u8]) -> Vec<u8> {
    let schema = json!({ "type": "record", "name": "r", "fields": [{ "name": "v", "type": ty }] });
    let header = avro::Header::new(schema.to_string(), crate::spec::Compression::None).unwrap();
    [header.bytes(), header.block(record, 1).unwrap()].concat()
}

#[test]
fn avro_that_would_never_end_is_refused() {
    let fails = |file: Vec<u8>| format!("{:#}", load("a.avro", &file, &CqlType::Int).unwrap_err());
    let endless = [0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f, 0];
    assert!(fails(avro(json!({ "type": "array", "items": "null" }), &endless)).contains("damaged"));
    assert!(fails(avro(json!("r"), &[0])).contains("128 deep"));
    let chain = [vec![2; 100_000], vec![0]].concat();
    assert!(fails(avro(json!(["null", "r"]), &chain)).contains("128 deep"));
    assert!(fails(avro(json!("Missing"), &[0])).contains("`Missing` is not defined"));
}

#[test]
fn avro_s_rarer_spellings_are_read() {
    let one = |ty, record: &[u8], column| {
        load("a.avro", &avro(ty, record), &column)
            .unwrap()
            .remove(0)
    };
    let fixed =
        |size, name| json!({ "type": "fixed", "name": "f", "size": size, "logicalType": name });
    let ints = json!({ "type": "array", "items": "int" });
    assert_eq!(
        one(ints, &[3, 4, 2, 4, 2, 6, 0], list(CqlType::Int)),
        "[1,2,3]"
    );
    let interval = [1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0];
    assert_eq!(
        one(fixed(12, "duration"), &interval, CqlType::Duration),
        r#""1mo2d3ms""#
    );
    assert!(one(fixed(16, "uuid"), &[0x44; 16], CqlType::Timeuuid).contains("version 1"));
    let decimal = json!({ "type": "bytes", "logicalType": "big-decimal" });
    assert_eq!(one(decimal, &[6, 2, 0x9c, 4], CqlType::Decimal), "-1.00");
    assert!(one(json!("string"), &[2, 0xff], CqlType::Text).contains("not valid UTF-8"));
}

#[test]
fn the_older_layouts_of_parquet_lists_are_read() {
    let single = CqlType::Tuple(vec![CqlType::Int]);
    for (field, element, expected) in [
        ("repeated int32 v;", CqlType::Int, "[1,2]"),
        (
            "required group v (LIST) { repeated int32 array; }",
            CqlType::Int,
            "[1,2]",
        ),
        (
            "required group v (LIST) { repeated group bag { required int32 e; } }",
            CqlType::Int,
            "[1,2]",
        ),
        (
            "required group v (LIST) { repeated group array { required int32 e; } }",
            single.clone(),
            "[[1],[2]]",
        ),
        (
            "required group v (LIST) { repeated group v_tuple { required int32 e; } }",
            single,
            "[[1],[2]]",
        ),
        (
            "required group v (MAP) { repeated group keys { required int32 key; } }",
            CqlType::Int,
            "[1,2]",
        ),
    ] {
        let schema = parse_message_type(&format!("message m {{ {field} }}")).unwrap();
        let mut file =
            SerializedFileWriter::new(Vec::new(), schema.into(), Arc::default()).unwrap();
        let mut group = file.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        if let ColumnWriter::Int32ColumnWriter(it) = column.untyped() {
            it.write_batch(&[1, 2], Some(&[1, 1, 0]), Some(&[0, 1, 0]))
                .unwrap();
        }
        column.close().and_then(|()| group.close()).unwrap();
        let rows = load("a.parquet", &file.into_inner().unwrap(), &list(element));
        assert_eq!(rows.unwrap(), [expected, "[]"], "{field}");
    }
}

#[test]
fn a_parquet_schema_that_nests_too_deep_is_refused() {
    let file = |depth: usize| {
        let mut footer = b"\x15\x02\x19\xfc".to_vec();
        // Thrift's lengths have no sign, so this is 2 * `depth`.
        varint::push(depth as i64, &mut footer);
        footer.extend(b"\x35\x00\x18\x01v\x15\x02\x00".repeat(2 * depth - 1));
        footer.extend(b"\x15\x02\x25\x00\x18\x01v\x00\x16\x00\x19\x0c\x00");
        [
            b"PAR1",
            &footer[..],
            &(footer.len() as u32).to_le_bytes(),
            b"PAR1",
        ]
        .concat()
    };
    assert!(
        load("a.parquet", &file(64), &CqlType::Int)
            .unwrap()
            .is_empty()
    );
    for depth in [128, 100_000] {
        let error = load("a.parquet", &file(depth), &CqlType::Int).unwrap_err();
        says(&format!("{error:#}"), &["nests more than 128 deep"]);
    }
}

#[test]
fn a_dictionary_that_claims_billions_of_values_is_damage() {
    let schema = parse_message_type("message m { required binary v; }").unwrap();
    let mut file = SerializedFileWriter::new(Vec::new(), schema.into(), Arc::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    if let ColumnWriter::ByteArrayColumnWriter(it) = column.untyped() {
        it.write_batch(&["a".into()], None, None).unwrap();
    }
    column.close().and_then(|()| group.close()).unwrap();
    let mut file = file.into_inner().unwrap();
    let at = memchr::memmem::find(&file, b"\x4c\x15\x02").unwrap() + 2;
    file.splice(at..=at, *b"\xfe\xff\xff\xff\x0f");
    let error = load("a.parquet", &file, &CqlType::Blob).unwrap_err();
    says(&format!("{error:#}"), &["a dictionary is damaged"]);
}

#[test]
fn spark_s_legacy_calendar_gives_the_days_that_spark_shows() {
    let file = include_bytes!("../../../tests/cli/lakes/spark/julian.parquet");
    let one = |field, of| {
        load_field("a.parquet", file, field, &list(of))
            .unwrap()
            .remove(0)
    };
    assert_eq!(
        one("v", CqlType::Date),
        r#"["0001-01-01","1000-03-01","1582-10-04","1582-10-15"]"#
    );
    assert_eq!(
        one("at", CqlType::Timestamp),
        r#"["0001-01-01T05:30:00.007Z","1899-12-31T23:00:00.000Z"]"#
    );
}

#[test]
fn avro_and_its_rejects_keep_spark_s_calendar() {
    let one = |version: &str, kind: [&str; 2], count: i64, ty: CqlType| {
        let mut record = Vec::new();
        varint::push(count, &mut record);
        let plain = avro(json!({ "type": kind[0], "logicalType": kind[1] }), &record);
        let mut file = b"Obj\x01\x02".to_vec();
        varint::push_bytes(b"org.apache.spark.version", &mut file);
        varint::push_bytes(version.as_bytes(), &mut file);
        file.extend(&plain[4..]);
        let step = step("a.avro", &["v"], json!({}));
        let rows = load("a.avro", &file, &ty).unwrap();
        assert_eq!(
            load("a.avro", &step.keep(&file, &step.read(&file)), &ty).unwrap(),
            rows
        );
        rows.concat()
    };
    let date = |version, day| one(version, ["int", "date"], day, CqlType::Date);
    assert_eq!(date("2.4.8", -719_164), r#""0001-01-01""#);
    assert_eq!(date("3.0.0", -719_162), r#""0001-01-01""#);
    // 1500-02-29
    says(&date("2.4.8", -171_596), &["Julian"]);
    let at = |millis| {
        one(
            "2.4.8",
            ["long", "timestamp-millis"],
            millis,
            CqlType::Timestamp,
        )
    };
    assert_eq!(at(-2_208_988_800_000), r#""1900-01-01T00:00:00.000Z""#);
    says(&at(-2_208_988_800_001), &["CORRECTED"]);
}

#[test]
fn damage_is_an_error_or_another_value_but_never_a_hang_or_a_crash() {
    let ty = CqlType::Map(CqlType::Text.into(), list(CqlType::Timestamp).into());
    let mut random = fastrand::Rng::with_seed(8);
    for name in ["a.parquet", "a.avro"] {
        let syntax = serde_json::from_value(json!({ "compression": "none" })).unwrap();
        let encoder = Encoder::new(name, &syntax, &[Slot::value("v", ty.clone())]).unwrap();
        let mut printed = Vec::new();
        for n in 0..20 {
            let (mut value, mut row) = (Vec::new(), Vec::new());
            let json = format!(r#"{{"a": [], "k{n}": ["2020-01-01", "19{n:02}-01-01"]}}"#);
            crate::codec::Style::standard()
                .parse_json(&ty, &json, &mut value)
                .unwrap();
            RowWriter(&mut row).push(Cell::Value(&value));
            encoder.print(Row(&row), &mut printed).unwrap();
        }
        let whole = encoder.file(&printed, 20).unwrap();
        assert_eq!(load(name, &whole, &ty).unwrap().len(), 20);
        for _ in 0..1500 {
            let mut file = whole.clone();
            let at = random.usize(..file.len());
            match random.u8(..8) {
                0 => file.truncate(at),
                _ => file[at] = random.u8(..),
            }
            let rows = load(name, &file, &ty).map(|it| it.len());
            // An Avro file may end after its header.
            assert!(
                matches!(rows, Err(_) | Ok(20)) || file.len() < whole.len(),
                "{name}, byte {at}: {rows:?}"
            );
        }
    }
}
