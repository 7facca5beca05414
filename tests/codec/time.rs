//! Spellings of timestamps, dates and times.

use rsbulk::codec::Style;
use rsbulk::row::CqlType::*;
use rsbulk::spec::Dialect::{Cqlsh, Rfc4180};

use crate::column::{column, settings};

const INSTANT: &str = "2019-07-21T14:05:09.250Z";

#[test]
fn timestamps_with_one_meaning_need_no_settings() {
    for text in [
        "2019-07-21 14:05:09.25",
        "2019-07-21 14:05:09.250000+0000",
        "2019-07-21T19:35:09.25+05:30",
        "2019-07-21 10:05:09.25 -0400",
        "2019-07-21 23:05:09.25 Asia/Tokyo",
        "20190721T140509.25Z",
        "7/21/2019 2:05:09.25 PM",
        "21 Jul 2019 14:05:09.25 GMT",
        "1563717909250",
    ] {
        column(Timestamp).reads(text, INSTANT);
    }
}

#[test]
fn timestamps_cover_all_64_bits() {
    column(Timestamp)
        .encodes("+292278994-08-17T07:12:55.807Z", "7fffffffffffffff")
        .encodes("-292275055-05-16T16:47:04.192Z", "8000000000000000")
        .refuses(&["+292278994-08-17T07:12:55.808Z"], "range");
}

#[test]
fn doubt_names_the_setting_that_decides() {
    column(Timestamp)
        .refuses(&["06/07/2019"], "`timestamp_format`")
        .refuses(&["1563717909", "20190721140509"], "`unit`")
        .refuses(&["2019-07-21 14:05 CST"], "`time_zone`")
        .refuses(&["2019-07-21 14:05:09.2501"], "`truncate_time`");
    column(Date)
        .refuses(&["06/07/2019"], "`date_format`")
        .refuses(&["2019-07-21 14:05"], "`truncate_time`");
    column(Timestamp)
        .with("unit: s")
        .reads("1563717909.25", INSTANT);
    column(Timestamp)
        .with("truncate_time: true")
        .reads("2019-07-21 14:05:09.2509", INSTANT);
}

#[test]
fn impossible_days_and_times_are_refused() {
    column(Date)
        .encodes("1970-01-02", "80000001")
        .refuses(&["2100-02-29", "2019-06-31"], "no such day");
    column(Time)
        .encodes("00:00:01", "000000003b9aca00")
        .refuses(&["24:00:00", "23:59:60"], "no such time");
    column(Date)
        .with("date_format: EEE dd.MM.yyyy")
        .refuses(&["Mon 21.07.2019", "Sun 31.06.2019"], "`date_format`");
}

#[test]
fn a_zone_applies_where_the_text_has_none() {
    column(Timestamp)
        .with("time_zone: America/Chicago")
        .reads("2019-07-21 09:05:09.25", INSTANT)
        .writes(INSTANT, INSTANT)
        .reads("2019-11-03 01:30", "2019-11-03T06:30:00.000Z")
        .reads("2019-11-03 01:30 CST", "2019-11-03T07:30:00.000Z")
        .refuses(&["2019-03-10 02:30"], "skipped");
}

#[test]
fn patterns_are_java_or_strftime() {
    for (pattern, text) in [
        ("dd/MM/yyyy HH:mm:ss.SSS", "21/07/2019 14:05:09.250"),
        ("%d/%m/%Y %T%.3f", "21/07/2019 14:05:09.250"),
        ("yyyyMMddHHmmssSSSX", "20190721140509250Z"),
        (
            "MMMM d, yy 'at' h:mm:ss.SS a",
            "July 21, 19 at 2:05:09.25 PM",
        ),
        ("UNITS_SINCE_EPOCH", "1563717909250"),
    ] {
        column(Timestamp)
            .with(&format!("timestamp_format: {pattern:?}"))
            .writes(INSTANT, text);
    }
    column(Date)
        .with("date_format: [d MMMM yyyy, MM/dd/yy], locale: fr_FR")
        .writes("2019-08-01", "1 août 2019")
        .reads("06/07/99", "1999-06-07")
        .reads("2019-07-21", "2019-07-21");
    column(Timestamp)
        .dialect(Cqlsh)
        .writes(INSTANT, "2019-07-21 14:05:09.250+0000");
}

#[test]
fn cqlsh_s_numbers_are_not_written_where_they_would_count_from_another_epoch() {
    let cqlsh = |ty| column(ty).dialect(Cqlsh).with("epoch: '2000-01-01'");
    cqlsh(Date).writes("+10000-01-01", "+10000-01-01");
    cqlsh(Timestamp).writes("+10000-01-01T00:00:00.000Z", "+10000-01-01T00:00:00.000Z");
}

#[test]
fn a_pattern_that_would_change_a_value_does_not_print_it() {
    column(Date)
        .with("date_format: dd/MM/yy")
        .cannot_write("1919-07-21", "longer year");
    column(Timestamp)
        .with("timestamp_format: '%F %T', time_zone: America/Chicago")
        .cannot_write(INSTANT, "`truncate_time`")
        .cannot_write("2019-11-03T07:30:00Z", "offset");
}

#[test]
fn mistaken_settings_are_explained() {
    for (yaml, hint) in [
        ("date_format: yyyy-mm-dd", "months"),
        ("date_format: YYYY-MM-DD", "the year is yyyy"),
        ("time_format: 'hh:mm'", "AM or PM"),
        ("timestamp_format: '%s'", "UNITS_SINCE_EPOCH"),
        ("time_zone: Mars/Olympus", "unknown zone"),
        ("locale: klingon", "unknown locale"),
    ] {
        let error = Style::new(&settings(yaml), Rfc4180)
            .unwrap_err()
            .to_string();
        assert!(
            error.contains(hint) && yaml.starts_with(error.split(':').next().unwrap()),
            "{error}"
        );
    }
}
