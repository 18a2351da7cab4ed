use ctxstore_json::Json;
use ctxstore_redact::{Action, Builtin, Outcome, Pattern, Redactor, Role, Rule};

use crate::samples::*;

fn screen(redactor: &Redactor, text: &str, role: Role) -> (String, Outcome) {
    let mut value = Json::parse(text).unwrap();
    let outcome = redactor.json(&mut value, role).unwrap();
    (value.to_string(), outcome)
}

fn scrub(redactor: &Redactor, text: &str) -> String {
    let mut value = Json::parse(text).unwrap();
    redactor.scrub_json(&mut value);
    value.to_string()
}

#[test]
fn a_tool_keeps_its_real_card_number_but_it_is_sealed_and_scrubbed() {
    for text in [
        format!(r#"{{"card_number":"{BARE_CARD}"}}"#),
        format!(r#"{{"card":{{"number":{BARE_CARD}}}}}"#),
        format!(r#"{{"cards":[{BARE_CARD}.0]}}"#),
        format!(r#"{{"name":"Card number","value":"{BARE_CARD}"}}"#),
        format!(r#"{{"note":"\u0034{}"}}"#, &CARD[1..]),
        format!(r#"{{"{CARD}":true}}"#),
    ] {
        let sealed = Outcome { redacted: vec![], seal: true };
        assert_eq!(screen(&Redactor::default(), &text, Role::Data), (text.clone(), sealed));
        let scrubbed = scrub(&Redactor::default(), &text);
        assert!(scrubbed.contains("[REDACTED:payment_card]") && !scrubbed.contains(['4', '5']), "{scrubbed}");
    }
}

#[test]
fn a_possible_card_in_data_is_sealed_but_never_refused_or_changed() {
    let redactor = Redactor::new([Rule::new(Builtin::PaymentCard, Action::Refuse)]);
    let text = format!(r#"{{"number":"{BARE_CARD}"}}"#);
    assert!(screen(&redactor, &text, Role::Data).1.seal);
    assert_eq!(scrub(&redactor, &text), text);
}

#[test]
fn ids_are_neither_sealed_nor_changed() {
    let text = format!(r#"{{"orderId":{BARE_CARD},"card":{{"id":"{BARE_CARD}","created":1798907685960}}}}"#);
    for role in [Role::Data, Role::Message] {
        assert_eq!(screen(&Redactor::default(), &text, role), (text.clone(), Outcome::default()));
    }
}

#[test]
fn an_address_is_redacted_from_text_and_sealed_in_arguments_and_state() {
    let redactor = Redactor::default().with([Rule::new(Builtin::Email, Action::Redact)]);
    assert_eq!(redactor.text("I am a@example.com").unwrap().text, "I am [REDACTED:email]");
    assert!(screen(&redactor, r#"{"to":["a@example.com"]}"#, Role::Data).1.seal);
    assert!(redactor.json_under("user:contact", &mut "a@example.com".into(), Role::Data).unwrap().seal);
}

#[test]
fn a_state_key_says_what_its_value_is() {
    let seals = |key, value: &str| Redactor::default().json_under(key, &mut value.into(), Role::Data).unwrap().seal;
    assert!(seals("user:ssn", "536221874") && !seals("user:visits", "536221874"));
    assert!(seals("SecretAccessKey", &token(40)) && !seals("etag", &token(40)));
}

#[test]
fn redaction_keeps_escapes_numbers_and_order_around_it() {
    let text = format!(r#"{{"z":1.0,"a":"\ud800\u0000\/ {CARD} \u00e9","n":[12345678901234567890,null]}}"#);
    let (stored, outcome) = screen(&Redactor::default(), &text, Role::Message);
    assert_eq!(stored, text.replace(CARD, "[REDACTED:payment_card]"));
    assert_eq!(outcome, Outcome { redacted: vec!["payment_card".into()], seal: false });
}

#[test]
fn an_app_can_have_data_redacted_too() {
    let rule = Rule { detector: Builtin::Email.into(), message: Action::Redact, data: Action::Redact };
    assert_eq!(screen(&Redactor::new([rule]), r#"["a@example.com"]"#, Role::Data).0, r#"["[REDACTED:email]"]"#);
}

#[test]
fn stored_keys_never_change_and_scrubbed_keys_stay_apart() {
    let text = r#"{"a@example.com":1,"b":2,"c@example.com":3}"#;
    assert_eq!(screen(&all_kinds(), text, Role::Message), (text.into(), Outcome { redacted: vec![], seal: true }));
    assert_eq!(scrub(&all_kinds(), text), r#"{"[REDACTED:email]#1":1,"b":2,"[REDACTED:email]#3":3}"#);
}

#[test]
fn signatures_and_inline_bytes_are_never_altered() {
    let redactor = Redactor::new([Rule::new(Pattern::new("pin", r"\d{4}").unwrap(), Action::Redact)]);
    let text = r#"{"thoughtSignature":"ab1234==","inline_data":{"data":"+/1234"},"data":"x1234"}"#;
    assert_eq!(screen(&redactor, text, Role::Message).0, text.replace("x1234", "x[REDACTED:pin]"));
}
