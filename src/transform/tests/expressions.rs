use super::*;

const RECORD: &[(&str, Field)] = &[
    ("name", Field::Text(" Zoë van Dijk ")),
    ("n", Field::Text("42")),
    ("price", Field::Text("19.90")),
    ("empty", Field::Text("")),
    ("nothing", Field::Null),
    ("secret", Field::Text("canary")),
    ("flag", Field::Text("false")),
    ("unit price", Field::Text("7")),
    ("0", Field::Text("first")),
    ("first_day", Field::Text("2020-03-01T08:00:00Z")),
    ("last_day", Field::Text("2020-03-11 21:00:00.5+01:00")),
    ("payload", Field::Text(r#"{"a": {"b": [1.10, "x\n"]}}"#)),
    (
        "doc",
        Field::Json(r#"{"big": 9007199254740993, "on": true, "items": [{"q": 2}, {"q": 10}]}"#),
    ),
];

fn on_record(lines: &str) {
    check(lines, |source| {
        evaluate(source, &Style::default(), None, RECORD)
    });
}

#[test]
fn numbers_are_exact() {
    on_record(
        "0.1 + 0.2 => 0.3
        (price | number) * 3 => 59.70
        (n | int) / 8 => 5.25
        2 / 3 | round(2) => 0.66666666666666666666666666666666667
        (2 / 3) | round(2) => 0.67
        10.00 / 4 => 2.50
        doc.big + 1 => 9007199254740994
        9223372036854775807 + 1 => 9223372036854775808
        [-7 // 2, -7 % 2, 7 // -2, 7 % -2, 7.5 % 2] => [-4,1,-4,-1,1.5]
        [2 ** 70, 2 ** -2, 4 ** 0.5] => [1180591620717411303424,0.25,2.0]
        [2.5 | round, (-2.5) | round, 1250 | round(-2), 2 | round(2)] => [3,-3,1300,2.00]
        [(-2.7) | int, (-2.7) | floor, (-2.7) | ceil, (-2.7) | abs, price | int] => [-2,-3,-2,2.7,19]
        (price | float) / 2 => 9.95
        2.675 | float | round(2) => 2.68
        '-Infinity' | float | abs => \"Infinity\"
        'NaN' | float | int => ! finite
        1 / 0 => ! division by zero
        (1e308 | float) * 10 => ! too large
        ('1e999999999' | number) + 1 => ! 10,000 digits
        9 ** 999999999999 => ! 10,000 digits
        1 | round(-9223372036854775807) => ! 10,000 digits
        secret | int => ! number
        '0x' | int => ! zero-length
        n * 2 => ! | number
        n + n => ! | number",
    );
}

#[test]
fn none_flows_through_functions_but_not_into_text() {
    on_record(
        "[nothing | int, absent | float, empty | int, nothing | upper, nothing + 1] => [null,null,null,null,null]
        [nothing.a.b, doc.absent, doc.items[7], epoch_seconds(empty)] => [null,null,null,null]
        [nothing == 1, nothing != 1, nothing < 1, nothing >= 1, nothing is none] => [false,true,false,false,true]
        [nothing | default('x'), empty | default('x'), empty | default('x', true)] => [\"x\",\"\",\"x\"]
        coalesce(nothing, absent, n, fail('unused')) => \"42\"
        [n | null_if('-', '42'), 1 | null_if('-'), empty or 'x', 1 if nothing] => [null,1,\"x\",null]
        secret ~ nothing => ! default('')
        '%s' | format(nothing) => ! default('')",
    );
}

#[test]
fn unlike_values_are_not_compared() {
    on_record(
        "n > 5 => ! | number
        n in [41, 42] => ! | number
        flag == false => ! | bool
        1 if flag else 0 => ! | bool
        [flag | bool, 1 < (n | int) <= 42, 1.0 == 1, 'Zo' in name, 'on' in doc] => [false,true,true,true,true]
        [n not in ['1', 2], [1, 2] == [1, 2.0], {'a': 1} == {'a': 2}] => [true,true,false]
        [3 is odd, 9 is divisibleby(3), doc.on is true, n is number, n is matching('^\\d+$')] => [true,true,true,false,true]
        secret if n == '1' else fail('n must be 1') => ! n must be 1",
    );
}

#[test]
fn text_is_cut_by_characters() {
    on_record(
        r#"name | trim | upper ~ '!' ~ 1.50 ~ true => "ZOË VAN DIJK!1.50true"
        [row['unit price'], row[0], row.n] => ["7","first","42"]
        [name | trim_left | title, name | trim_right(' kj'), 'éCOLE' | capitalize] => ["Zoë Van Dijk "," Zoë van Di","École"]
        [name[1:4], name[-3], name[3:0:-1], name | length] => ["Zoë","j","ëoZ",14]
        [name | substring(3, 3), name | substring(-3), n | substring(9)] => ["ë v","jk ",""]
        [n | pad_left(5, '0'), n | pad_right(3), n | pad_left(1)] => ["00042","42 ","42"]
        [name | split, 'a;;b' | split(';'), 'a b  c' | split(maxsplit=1)] => [["Zoë","van","Dijk"],["a","","b"],["a","b  c"]]
        ['aaa' | replace('a', 'b', 2), n | starts_with('4'), n is endingwith('4')] => ["bba",true,false]
        '%05d %.1f %s' | format(n | int, price | number, n) => "00042 19.9 42"
        '%d%% %6s %s' | format(1, price | number, true) => "1%  19.90 true"
        '%d' | format(secret) => ! do not fit
        '%999999999999999d' | format(n | int) => ! 64 MiB
        '%.999999999999999f' | format(n | int) => ! 64 MiB
        [{'a': 1, 'b': 2} == {'b': 2, 'a': 1}, {'a': 1, 'b': 2} == {'b': 1, 'a': 2}] => [true,false]
        name | regex_replace('(\w+) (\w+)', '$2_$1 $$') => " van_Zoë $ Dijk "
        [price | regex_extract('\.(\d+)'), price | regex_extract('(?<c>x)', 'c')] => ["90",null]
        [price | regex_findall('\d+'), 'a, b;c' | regex_split('[,;] ?')] => [["19","90"],["a","b","c"]]
        n | regex_replace('(4)', '$2') => ! no such group
        n | regex_replace('(4)', '\1') => ! `$1`
        n | pad_left(9999999999999) => ! 64 MiB
        n | pad_left(9999) | list | map('pad_left', 999999) => ! too much work"#,
    );
}

#[test]
fn json_and_lists_are_taken_apart() {
    on_record(
        r#"(payload | from_json).a.b => [1.10,"x\n"]
        payload.a => ! from_json
        secret | from_json => ! not valid JSON
        '{"a": 1, "a": 2}' | from_json => ! twice
        doc.items | tojson => "[{\"q\":2},{\"q\":10}]"
        doc.items | map(attribute='q') | sum => 12
        doc.items | selectattr('q', 'gt', 5) | first => {"q":10}
        ' 3, 10,,3' | split(',') | map('int') | reject('none') | sort(reverse=true) => [10,3,3]
        [[3, 1, 3.0, 2] | unique, [2, none, 1.5] | min, ['a', 'b'] | max] => [[3,1,2],1.5,"b"]
        'a=1;b=2' | split(';') | map('split', '=') | dict => {"a":"1","b":"2"}
        [doc | keys | join('-'), ([1] + [2]) | reverse | zip(['x', 'y'])] => ["big-on-items",[[2,"x"],[1,"y"]]]
        [1, secret] | sort => ! cannot compare"#,
    );
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let why = evaluate(
        "a | from_json",
        &Style::default(),
        None,
        &[("a", Field::Text(&deep))],
    );
    assert!(why.unwrap_err().contains("at most 128 deep"));
}

#[test]
fn times_are_read_counted_and_printed() {
    on_record(
        r#"((epoch_seconds(last_day) - epoch_seconds(first_day)) / 86400) | abs | round | int => 11
        [epoch_seconds(last_day), epoch_millis(last_day), epoch_micros('1969-12-31')] => [1583956800,1583956800500,-86400000000]
        [from_epoch('1.5'), from_epoch(7, 'us')] => ["1970-01-01T00:00:01.500Z","1970-01-01T00:00:00.000007Z"]
        parse_time('03/04/2020 12:00', 'dd/MM/yyyy HH:mm', 'Asia/Tokyo') => "2020-04-03T03:00:00.000Z"
        [first_day | format_time('%Y-%m'), first_day | format_time('HH', 'Asia/Tokyo')] => ["2020-03","17"]
        [date(last_day, 'Asia/Tokyo'), time_of_day(last_day)] => ["2020-03-12","20:00:00.500"]
        add_time(first_day, -1.5, 'days') => "2020-02-28T20:00:00.000Z"
        [parse_time(first_day) < '2020-03-02', now() > first_day, date(first_day) == '2020-03-01'] => [true,true,true]
        epoch_seconds('03/04/2020') => ! day or the month
        epoch_seconds(secret) => ! timestamp
        from_epoch(n, 'years') => ! unknown unit
        from_epoch(1e30) => ! out of range
        date(first_day, 'Mars/Base') => ! Mars/Base"#,
    );
    check(
        r#"epoch_seconds('03.04.2020 02:00') => 1585872000
        epoch_seconds('03.04.2020') => 1585864800
        date('2020-04-02T23:00:00Z') => "03.04.2020"
        '2020-03-01' | format_time('d MMMM') => "1 März"
        ('1.234,5' | number) + 0.25 => 1234.75"#,
        |source| evaluate(source, &german(), None, &[]),
    );
}

#[test]
fn hashes_and_uuids_match_their_standards() {
    // Cargo sets this variable to `rsbulk`; the digests are those of `openssl` and Python's `uuid`.
    on_record(
        r#"hmac(n, env('CARGO_PKG_NAME')) => "9fe59f67750f232c95d1238fe6ec467ecffa17e313c07b40959d8eabd16d2b6f"
        [42] | map('hmac', env('CARGO_PKG_NAME')) | first == hmac(n, key=env('CARGO_PKG_NAME')) => true
        hmac(n, env('RSBULK_TEST_NEVER_SET')) => ! RSBULK_TEST_NEVER_SET is empty or not set
        sha256('abc')[:16] => "ba7816bf8f01cfea"
        uuid5('python.org', 'dns') => "886313e1-3b8a-5372-9b90-0c9aee199e5d"
        [uuid4() != uuid4(), 0 <= random() < 1, uuid5([n, 'a']) == uuid5([42, 'a'])] => [true,true,true]
        [timeuuid(first_day, n) == timeuuid(first_day, 42), timeuuid(first_day, n) == timeuuid(first_day, 43)] => [true,false]
        [timeuuid(first_day) == timeuuid(first_day), parse_time(timeuuid(last_day))] => [false,"2020-03-11T20:00:00.500Z"]"#,
    );
}

#[test]
fn mistakes_are_found_before_any_row() {
    check(
        r"a | uper => ! did you mean `upper`?
        epoch_second(a) => ! did you mean `epoch_seconds`?
        a is nun => ! unknown test
        a | map('nope') => ! unknown function or filter `nope`
        a | replace('x') => ! `new` is missing; it is `replace(text, old, new, count?)`
        a | lower(1) => ! too many
        a | round(digits=1) => ! `digits` is unknown
        a | regex_match('(') => ! unclosed group
        a | regex_match('\bx') => ! backspace
        a | regex_match(b) => ! in quotes
        a.upper() => ! no methods
        hmac(a, 'canary') => ! env('NAME')
        env('HOME') => ! only the key
        row[a] => ! in quotes
        a == null => ! `none`
        a }} b => ! without
        a == => ! unexpected
        a | lower ~ row['b c'] ~ row[2] ~ a => a, b c, 2",
        |source| {
            Ok(Expression::compile(source)?
                .fields()
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(", "))
        },
    );
    for part in ["(", "-", "not ", "a + ", "[", "a if a else ", "1 < ("] {
        for times in [140, 450, 1_000_000] {
            let closing = match part.chars().last() {
                Some('(') => ")]",
                Some('[') => "]]",
                _ => "+",
            };
            let source = part.repeat(times) + "a" + &closing.repeat(times);
            assert!(Expression::compile(&source).is_err());
        }
    }
    assert!(
        Expression::compile(&("a + ".repeat(450) + "a"))
            .unwrap_err()
            .contains("nest")
    );
    assert_eq!(
        evaluate(&("n ~ ".repeat(98) + "n"), &Style::default(), None, RECORD)
            .unwrap()
            .len(),
        200
    );
    assert!(Expression::compile(&format!("a in [{}]", "'x', ".repeat(5000))).is_ok());
}

#[test]
fn volatile_expressions_and_misused_text_are_told() {
    let compile = |source: &str| Expression::compile(source).unwrap();
    check(
        "date(now()) => true
        a or uuid4() => true
        random() => true
        timeuuid(a) => true
        timeuuid(a, b) ~ uuid5(now) => false",
        |source| Ok(compile(source).is_volatile().to_string()),
    );
    check(
        "age > 18 => ! write `(age | number)`
        -1 == row['a b'] => ! (row['a b'] | number)
        row[0] in [1, 2] => ! (row[0] | number)
        (a | int) + b => ! (b | number)
        a == true => ! | bool
        a < b => ! 10 comes before 9
        a >= '100' => ! 10 comes before 9
        a.b => ! from_json
        (a | int) > 18 and b == '1' and c >= '2020-01-01' and d[0] in ['x'] and e == f => fine",
        |source| {
            compile(source)
                .text_mistake()
                .map_or(Ok("fine".into()), Err)
        },
    );
}
