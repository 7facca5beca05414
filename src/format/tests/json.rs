use super::*;

fn docs(name: &'static str) -> Step {
    step(name, &["id", "body"], json!({}))
}

#[test]
fn every_layout_gives_the_same_rows() {
    let lines = "{\"id\":1.10,\"body\":\"}{\\\"\"}\r\n\n  {\"BODY\":null,\"\\u0069d\":[2]}\n{}";
    let files = [
        lines,
        "\u{feff}[{\"id\":1.10,\"body\":\"}{\\\"\"},{\"body\":null,\"id\":[2]},{}]",
        "[\n  {\n \"id\": 1.10,\n \"body\": \"}{\\\"\"\n  }\n,{\"id\":[2],\"body\":null},]\n[{}]",
        "{\"id\":1.10,\"body\":\"}{\\\"\"}{\"id\":[2],\n\"body\":null} {}\n",
    ];
    let rows = json!([["1.10", "\"}{\\\"\""], ["[2]", null], [false, false]]);
    for file in files {
        assert_eq!(docs("a.JSON").rows(file), rows, "{file}");
    }
    assert_eq!(docs("a.ndjson").rows(lines), rows);
    assert_eq!(docs("a.jsonl").rows(files[1]), rows);
    says(
        &docs("a.jsonl").error("{\n  \"id\": 1\n}\n"),
        &["format: json"],
    );
    says(&docs("a.json").error("// note\n[{}]"), &["comments"]);
}

#[test]
fn a_bad_line_costs_only_itself() {
    let bad = [
        "{",
        "{\"id\":",
        "{\"id\":1,",
        "{\"id\":\"a",
        "{\"id\":{\"a\":1}",
        "{\"id\":1}}",
        "[1]",
        "oops",
        "{\"id\":1,\"id\":2}",
        "{\"id\":1,\"ID\":2}",
        "{\"id\":1,\"colour\":2}",
        "{\"id\":01}",
    ];
    for step in [docs("a.json"), docs("a.jsonl")] {
        for bad in bad {
            let file = format!("{{\"id\":1}}\n{bad}\n{{\"id\":3}}\n{bad}");
            assert_eq!(
                step.rows(&file),
                json!([["1", false], 2, ["3", false], 4]),
                "{bad}"
            );
            let mut seen = step.read(&file);
            seen.retain(|seen| seen.fields.is_err());
            assert_eq!(step.read(step.keep(&file, &seen)).len(), 2, "{bad}");
        }
    }
}

#[test]
fn a_bad_object_over_several_lines_is_one_reject() {
    let file = "{\n  \"id\": \"a,\n  \"body\": [\n    {\"id\": 9}\n  ]\n}\n{\n  \"id\": 2\n}\n";
    assert_eq!(docs("a.json").rows(file), json!([1, ["2", false]]));
}

#[test]
fn an_array_goes_on_past_a_bad_element_but_not_past_doubt() {
    let step = docs("a.json");
    let file = "[{\"id\":1,},\n7,\n{\"id\":3}]";
    assert_eq!(step.rows(file), json!([1, 2, ["3", false]]));
    assert_eq!(
        step.keep(file, &step.read(file)[..2]),
        b"[{\"id\":1,}]\n[7]\n"
    );
    says(
        &step.error("[{\"id\":1},\n{\"id\":2}"),
        &["line 2", "cut short"],
    );
    says(&step.error("[{\"id\":1},"), &["cut short"]);
    says(
        &step.error("[{\"id\":1}\n{\"id\":2}]"),
        &["line 1", "comma"],
    );
    says(&step.error("[{\"id\":1}]\nmore"), &["line 2"]);
}

#[test]
fn an_unwanted_key_is_named_unless_it_is_ignored() {
    let file = "{\"id\":1,\"bodyy\":\"secret\"}";
    let fault = docs("a.jsonl").read(file).remove(0).fields.unwrap_err();
    assert_eq!(fault.column.as_deref(), Some("bodyy"));
    says(&fault.reason, &["did you mean `body`", "`ignore`"]);
    assert_eq!(
        docs("a.jsonl").ignoring(&["bodyy"]).rows(file),
        json!([["1", false]])
    );
}

#[test]
fn null_markers_match_strings() {
    let step = step(
        "a.jsonl",
        &["id", "body"],
        json!({"null_values": ["N/A", "1"]}),
    );
    assert_eq!(step.rows(r#"{"id":1,"body":"N\/A"}"#), json!([["1", null]]));
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| format!("{{\"id\":{}{}}}\n", "[".repeat(depth), "]".repeat(depth));
    for step in [docs("a.json"), docs("a.jsonl")] {
        assert!(step.read(nested(127))[0].fields.is_ok());
        says(&step.reason(nested(128)), &["128 levels"]);
        says(&step.reason(nested(100_000)), &["128 levels"]);
    }
}

#[test]
fn a_number_that_json_lacks_is_named() {
    for number in ["NaN", "Infinity", "-Infinity"] {
        let file = format!("{{\n \"id\": {number}\n}}");
        says(&docs("a.json").reason(file), &["put it in quotes"]);
    }
}

#[test]
fn a_rejected_form_feed_does_not_let_the_next_reject_decide_the_layout() {
    let (step, file) = (
        step("a.json", &["a"], json!({})),
        "x\n\x0c\n[\n{\"a\": 1}\n",
    );
    let kept = &step.read(file)[1..];
    assert_eq!(step.read(step.keep(file, kept)).len(), 3);
}
