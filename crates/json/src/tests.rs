use ctxstore_proto::common::{Value, value::Kind};
use rand::prelude::*;

use crate::*;

fn rewrite(text: &str) -> String {
    Json::parse(text).unwrap().to_string()
}

fn string(text: &str) -> Str<'_> {
    Json::parse(text).unwrap().as_str().unwrap().clone()
}

#[test]
fn key_order_numbers_and_escapes_survive() {
    let text = r#"{"z":1.0,"a":[1,-0,1E+2,1e999,123456789012345678901234567890],"\u0000":"\ud800\/é","e":[{},[]]}"#;
    assert_eq!(rewrite(text), text);
    assert_eq!(Json::parse(text).unwrap().written_len(), text.len());
    assert_eq!(rewrite("\u{feff} {\r\n\t\"a b\" : [ 1 , 2 ] }\n"), r#"{"a b":[1,2]}"#);
}

#[test]
fn a_repeated_key_keeps_its_first_place_and_last_value() {
    assert_eq!(rewrite(r#"{"a":1,"b":2,"a":3,"a":4}"#), r#"{"a":4,"b":2}"#);
    assert_eq!(rewrite(r#"{"a":1,"\u0061":2}"#), r#"{"a":2}"#);
    assert_eq!(rewrite(r#"{"\ud800":1,"\ud801":2,"\uD800":3}"#), r#"{"\ud800":3,"\ud801":2}"#);
    let many: Vec<_> = (0..100_000).map(|n| format!(r#""k{}":{n}"#, n % 50_000)).collect();
    let many = members(&format!("{{{}}}", many.join(","))).unwrap();
    assert_eq!((many.len(), &many[7]), (50_000, &("k7".into(), "50007".into())));
}

#[test]
fn equality_ignores_order_and_escaping_but_not_spelling() {
    let equal = |a, b| Json::parse(a).unwrap() == Json::parse(b).unwrap();
    assert!(equal(r#"{"a":"😀","b":[1]}"#, r#"{"b":[1],"\u0061":"\ud83d\ude00"}"#));
    assert!(!equal("1", "1.0"));
    assert!(!equal(r#""\ud800""#, r#""\ufffd""#));
    assert!(!equal(r#"{"a":1,"b":2}"#, r#"{"b":1,"a":2}"#));
}

#[test]
fn errors_name_the_cause_and_offset_but_no_content() {
    for (text, message) in [
        ("", "invalid JSON: the text ends too early at byte 0"),
        (r#"{"secret" 1}"#, "invalid JSON: expected ':' at byte 10"),
        ("{'secret':1}", "invalid JSON: expected a key in double quotes at byte 1"),
        ("[1,]", "invalid JSON: expected a value at byte 3"),
        ("01", "invalid JSON: expected the end of the text at byte 1"),
        ("[NaN]", "JSON has no NaN or infinity at byte 1"),
        ("\"secret\n\"", "invalid JSON: a string has an unescaped control character at byte 7"),
        (r#""\u12g4""#, "invalid JSON: a string has a malformed escape at byte 1"),
    ] {
        assert_eq!(Json::parse(text).unwrap_err().to_string(), message);
    }
    assert_eq!(members("[]").unwrap_err().cause, Cause::NotAnObject);
    assert_eq!(members(r#"{"\udc00":1}"#).unwrap_err().cause, Cause::SurrogateKey);
}

#[test]
fn limits_are_exact_and_refuse_before_the_rest_is_read() {
    assert!(Json::parse(&("[".repeat(MAX_DEPTH) + &"]".repeat(MAX_DEPTH))).is_ok());
    let deep = Json::parse(&"[".repeat(1_000_000)).unwrap_err();
    assert_eq!(deep, Error { cause: Cause::TooDeep, offset: Some(MAX_DEPTH) });
    let wide = Json::parse(&format!("[{}0]", "0,".repeat(24 << 20))).unwrap_err();
    assert_eq!(wide, Error { cause: Cause::TooManyNodes, offset: Some(2 * MAX_NODES - 1) });
    assert_eq!(size_of::<Json>(), 32);

    let mut shared = Limits { nodes: 5, ..Limits::default() };
    assert!(Json::parse_within(r#"{"a":1}"#, &mut shared).is_ok());
    assert_eq!(Json::parse_within("[1,2]", &mut shared).unwrap_err().cause, Cause::TooManyNodes);
}

#[test]
fn replacing_leaves_the_rest_as_it_was_written() {
    let mut text = string(r#""\ud800 a\u0062c \u00e9\/ \ud83d\ude00 end""#);
    assert_eq!(text.decode(), "\u{fffd} abc é/ 😀 end");
    text.replace([(4..7, "[\"x\"]"), (17..20, "")]);
    assert_eq!(text.raw(), r#"\ud800 [\"x\"] \u00e9\/ \ud83d\ude00 "#);
}

#[test]
fn a_value_uses_a_plain_field_only_where_it_is_exact() {
    let json = |text: &'static str| (text, Kind::Json(text.into()));
    for (text, kind) in [
        (r#""a\u0000""#, Kind::Text("a\0".into())),
        ("-9223372036854775808", Kind::Integer(i64::MIN)),
        ("1.0", Kind::Number(1.0)),
        ("1e300", Kind::Number(1e300)),
        ("true", Kind::Boolean(true)),
        json("9223372036854775808"),
        json("1.50"),
        json("-0"),
        json("null"),
        json(r#""\ud800""#),
        json(r#"{"b":1,"a":2}"#),
    ] {
        let wire = Value { kind: Some(kind) };
        assert_eq!(value::from_json(text), wire);
        assert_eq!(value::to_json(&wire).unwrap(), text);
    }
    assert_eq!(value::to_json(&Value { kind: None }).unwrap_err().cause, Cause::Unset);
    assert_eq!(value::to_json(&Value { kind: Some(Kind::Number(f64::NAN)) }).unwrap_err().cause, Cause::NotFinite);
}

#[test]
fn fuzz_random_strings_are_quoted_decoded_and_edited_as_plain_strings_are() {
    let mut rng = StdRng::seed_from_u64(1);
    let letters: Vec<char> = "abcdef !#[]\"\\/\0\n\u{1f}\u{7f}\u{a2}Ü東😀".chars().collect();
    for () in ctxstore_fuzz::rounds(3000) {
        let mut text: String = (0..rng.random_range(0..40)).map(|_| letters.choose(&mut rng).unwrap()).collect();
        assert_eq!(serde_json::from_str::<String>(&quote(&text)).unwrap(), text);
        let written = serde_json::to_string(&text).unwrap().replace('😀', r"\ud83d\ude00").replace('Ü', r"\u00DC");
        let mut parsed = string(&written);
        assert_eq!(parsed.decode(), text);

        let mut cuts = [(); 4].map(|()| text.floor_char_boundary(rng.random_range(0..=text.len())));
        cuts.sort_unstable();
        parsed.replace([(cuts[0]..cuts[1], "\n"), (cuts[2]..cuts[3], "é")]);
        text.replace_range(cuts[2]..cuts[3], "é");
        text.replace_range(cuts[0]..cuts[1], "\n");
        assert!(parsed == *text);
    }
}

#[test]
fn fuzz_mutated_text_is_judged_and_read_as_serde_json_does() {
    let mut rng = StdRng::seed_from_u64(2);
    let letters: Vec<char> = "{}[]\",:\\0129.eE+-abtu \né".chars().collect();
    let mut accepted = 0;
    for () in ctxstore_fuzz::rounds(20_000) {
        let mut text: Vec<char> = r#"{"a":[1,-0.5e1,true,null,{"b":"x\n\u00e9"}],"b":{},"ab":false}"#.chars().collect();
        for _ in 0..rng.random_range(1..4) {
            let at = rng.random_range(0..text.len());
            let (cut, added) = (rng.random_range(0..2), rng.random_range(0..2));
            text.splice(at..at + cut, letters.sample(&mut rng, added).copied());
        }
        let text = String::from_iter(text);
        let ours = Json::parse(&text);
        // Skipping a value checks its syntax alone, so this allows the huge numbers that serde's tree does not.
        assert_eq!(ours.is_ok(), serde_json::from_str::<&serde_json::value::RawValue>(&text).is_ok(), "{text}");
        if let Ok(theirs) = serde_json::from_str::<serde_json::Value>(&text) {
            assert_eq!(serde_json::from_str::<serde_json::Value>(&ours.unwrap().to_string()).unwrap(), theirs);
            accepted += 1;
        }
    }
    assert!(accepted > 2000);
}
