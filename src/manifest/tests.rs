//! Expected values are what kubectl 1.34 makes of the same text.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{Error, parse, parse_one};

fn one(text: &str) -> Value {
    parse_one(text.as_bytes()).unwrap()
}

fn kinds(bytes: &[u8]) -> Vec<Value> {
    parse(bytes).unwrap().iter().map(|object| object["kind"].clone()).collect()
}

fn over_limit(text: &str) -> String {
    match parse_one(text.as_bytes()) {
        Err(Error::OverLimit(message)) => message,
        other => panic!("expected a limit, got {:?}", other.map(drop)),
    }
}

#[test]
fn scalars_follow_yaml_1_1() {
    assert_eq!(
        one("[y, yes, on, OFF, n, yEs, 'yes', ~, Null]"),
        json!([true, true, true, false, false, "yEs", "yes", null, null])
    );
    assert_eq!(one("[0644, 0o17, 0x1F, -0b11, 1_000, 089, +1, 0]"), json!([420, 15, 31, -3, 1000, 89, 1, 0]));
    assert_eq!(one("[1e3, 1.0, 1., .5, .5_0, 1e21, -0.0]"), json!([1000, 1, 1, 0.5, 0.5, 1e21, 0]));
    for text in
        ["1:30", "2001-01-01", "1e400", "._5", "_1", "<<", "=", "1.2.3", "-inf", "0x", "100m", "++1", "0é"]
    {
        assert_eq!(one(&format!("v: {text}")), json!({"v": text}));
    }
    assert_eq!(
        one("[!!str 1, !!int '3', !!binary aGk=, !foo 12, ! 12, !!bool 'yes']"),
        json!(["1", 3, "hi", "12", "12", true])
    );
    assert_eq!(one("a:\nb: !!str\nc: |\n  x\r\n  y"), json!({"a": null, "b": "", "c": "x\ny\n"}));
    assert_eq!(one(r#"{"a": 1.0, "b": 1e3, "c": "\ud83d\ude00\/"}"#), json!({"a": 1, "b": 1000, "c": "😀/"}));
}

#[test]
fn syntax_follows_yaml_1_1() {
    assert_eq!(one("é: [apply, -f, -, -]"), json!({"é": ["apply", "-f", "-", "-"]}));
    assert_eq!(one("[echo, it's:, '[-]', b:]"), json!(["echo", "it's:", "[-]", "b:"]));
    assert_eq!(one(r##"a: "é\\'\'"#c"##), json!({"a": r"é\''"}));
    assert_eq!(one("a: |#c\r\r\n  x\r\r\n  [-]\r\r\nb: |+\n  x\n  "), json!({"a": "x\n[-]\n", "b": "x\n\n"}));
    assert_eq!(one("a: x\u{85} z"), json!({"a": "x z"}));
    assert!(parse_one(format!("[{}-]", "-,".repeat(1 << 19)).as_bytes()).is_err());
}

#[test]
fn keys_become_strings_and_the_last_duplicate_wins() {
    assert_eq!(
        one(
            "{9000: a, on: b, 1.5: c, 0x10: d, 1e6: e, 3.14159265358979: f, 0.00001: g, k: {p: 1}, k: {q: 2}}"
        ),
        json!({"9000": "a", "true": "b", "1.5": "c", "16": "d", "1e+06": "e", "3.1415927": "f", "1e-05": "g", "k": {"q": 2}})
    );
}

#[test]
fn merges_apply_in_the_order_written() {
    let value = one(
        "b: &b {p: 1, q: 1}\nc: &c {p: 2, r: 2}\nv: {p: 0, <<: *b, q: 5}\nw: {<<: [*b, *c]}\nx: {'<<': *b}",
    );
    assert_eq!(value["v"], json!({"p": 1, "q": 5}));
    assert_eq!(value["w"], json!({"p": 1, "q": 1, "r": 2}));
    assert_eq!(value["x"], json!({"<<": {"p": 1, "q": 1}}));
}

#[test]
fn encodings_and_line_ends_do_not_matter() {
    let text = "\u{feff}---\r\n# none\r\n--- # é\r\nkind: É\r\n...\r\n---\r\n---\r\n\u{feff}kind: B\r\n---";
    let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.as_bytes(), &little, &big] {
        assert_eq!(kinds(bytes), ["É", "B"]);
    }
    assert_eq!(kinds(b"# caf\xe9\nkind: A"), ["A"]);
    assert!(kinds(b"").is_empty());
}

#[test]
fn json_may_be_concatenated_or_mixed_with_yaml() {
    assert_eq!(kinds(br#"{"kind":"A"}{"kind":"B"} null {"kind":"C"}"#), ["A", "B", "C"]);
    assert_eq!(kinds(b"{\"kind\":\"A\"} # note\n---\n{kind: B}\n---\nkind: C"), ["A", "B", "C"]);
}

#[test]
fn lists_are_flattened() {
    assert_eq!(kinds(b"kind: List\nitems: [{kind: A}, {kind: List, items: [{kind: B}]}]"), ["A", "B"]);
    assert_eq!(kinds(b"kind: List\nitems:\n---\nkind: AllowList\nspec: {}"), ["AllowList"]);
    assert_eq!(
        parse(b"apiVersion: v1\nkind: PodList\nitems: [{metadata: {name: a}}]").unwrap(),
        [json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}})]
    );
}

#[test]
fn errors_give_the_place_and_never_the_text() {
    for (text, expected) in [
        ("---\nkind: A\n---\n# c\nkind: B\n  hunter2: x", "document 2, line 6: invalid YAML"),
        ("kind: A\nv: *hunter2", "document 1, line 2: invalid YAML"),
        ("kind: A\nv: @hunter2", "document 1, line 2: invalid YAML"),
        ("kind: A\nv: !!int hunter2", "document 1, line 2: the value is not a !!int"),
        ("kind: A\nv: !hunter2!x y", "document 1, line 2: invalid YAML"),
        ("kind: A\nv: {{ hunter2 }}", "document 1, line 2: a key cannot be a mapping"),
        ("kind: A\nv: &hunter2 [*hunter2]", "document 1, line 2: an anchor cannot contain"),
        ("kind: A\nv: .inf", "document 1, line 2: JSON has no infinity"),
        ("kind: A\n~: hunter2", "document 1, line 2: a key cannot be null"),
        ("kind: A\n<<: hunter2", "document 1, line 2: << needs a mapping"),
        ("kind: A\nv: hunter2\0\nw: 1", "document 1, line 2: control characters"),
        ("kind: A\n--- hunter2", "document 2, line 2: only a comment"),
        ("kind: A\n...\nkind: hunter2", "document 1, line 3: expected ---"),
        ("kind: A\n---\nhunter2", "document 2, line 3: expected an object"),
        ("\nname: hunter2", "document 1, line 2: the object has no kind"),
        ("kind: List\nitems: [{kind: A}, hunter2]", "document 1, line 1: items[1]: expected an object"),
        ("{\"kind\":\"A\"}\n{\"kind\":\n\"B\" \"hunter2\"}", "document 2, line 3: invalid JSON"),
    ] {
        let message = parse(text.as_bytes()).unwrap_err().to_string();
        assert!(message.starts_with(expected), "{text:?} gave {message}");
        assert!(!message.contains("hunter2") && !message.contains('@'), "{message}");
    }
}

#[test]
fn parse_one_wants_exactly_one() {
    assert_eq!(one("- op: remove\n  path: /a"), json!([{"op": "remove", "path": "/a"}]));
    assert!(parse_one(b"# nothing").is_err());
    assert!(parse_one(b"{} {}").is_err());
}

#[test]
fn nesting_stops_at_100() {
    let nested = |depth: usize, inner: &str| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
    one(&nested(100, "1"));
    one(&format!("a: {}", nested(99, "x")));
    let by_alias = format!("a: &a {}\nb: {}", nested(60, "x"), nested(60, "*a"));
    for text in [
        nested(101, "1"),
        format!("a: {}", nested(100, "x")),
        format!("a: {}", "[".repeat(1 << 20)),
        "- ".repeat(1 << 20),
        by_alias,
    ] {
        assert!(over_limit(&text).contains("limit of 100 levels"));
    }
}

#[test]
fn aliases_are_bounded() {
    let mut laughs = String::from("a0: &a0 [ha]\n");
    for level in 1..30 {
        laughs += &format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1);
    }
    let long_string = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(100));
    for text in [laughs, long_string] {
        assert!(over_limit(&text).contains("aliases expand past the limit of 32 MiB"));
    }
}

#[test]
fn a_flood_of_small_nodes_is_refused() {
    let long_kinds =
        format!(r#"{{"kind":"{}List","items":[{}{{}}]}}"#, "A".repeat(1 << 20), "{},".repeat(300));
    assert!(matches!(parse(long_kinds.as_bytes()), Err(Error::OverLimit(_))));
    assert!(over_limit(&format!("[{}0]", "{},".repeat(5 << 20))).contains("limit of 200 MiB"));
    assert!(over_limit(&"---\n".repeat(4 << 20)).contains("limit of 200 MiB"));
}

#[test]
fn a_full_request_of_large_crds_fits() {
    let property = |n| format!(r#""field{n}":{{"type":"string","description":"{}"}}"#, "word ".repeat(14));
    let properties: Vec<String> = (0..148).map(property).collect();
    let crd = format!(r#"{{"kind":"CustomResourceDefinition","properties":{{{}}}}}"#, properties.join(","));
    let bundle = crd.repeat(1000);
    assert!(bundle.len() > 16 << 20);
    assert_eq!(parse(bundle.as_bytes()).unwrap().len(), 1000);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

    #[test]
    fn any_text_gives_objects_or_a_place(text in r#"(kind: A|---|\.\.\.|<<|&a|\*a|!!int|[-:,?#|>'"\\\[\]{}0xé_.]|[ \n]){0,24}"#) {
        match parse(text.as_bytes()) {
            Ok(objects) => prop_assert!(objects.iter().all(|object| object["kind"].is_string())),
            Err(error) => prop_assert!(error.to_string().starts_with("document ")),
        }
    }
}
