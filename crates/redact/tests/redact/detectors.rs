use std::borrow::Cow;

use ctxstore_redact::{Action, Builtin, Pattern, Redactor, Refused, Rule};

use crate::samples::*;

/// In each case the text between « and » must be replaced, and nothing else.
fn assert_finds<T: AsRef<str>>(kind: &str, cases: impl IntoIterator<Item = T>) {
    let redactor = all_kinds();
    let wrong: Vec<String> = cases
        .into_iter()
        .filter_map(|case| {
            let pieces: Vec<&str> = case.as_ref().split(['«', '»']).collect();
            let kept: Vec<&str> = pieces.iter().step_by(2).copied().collect();
            let actual = redactor.scrub(&pieces.concat()).into_owned();
            (actual != kept.join(&format!("[REDACTED:{kind}]"))).then(|| format!("{} => {actual}", case.as_ref()))
        })
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_card_is_found_by_its_grouping_or_a_word() {
    assert_finds(
        "payment_card",
        [
            "«4242 4242 4242 4242»",
            "use «5555-5555-5555-4444».",
            "«3782 822463 10005» and «3056 930902 5904»",
            "«4242 4242 4242 4242» 12/29 123",
            "room 12 «4242 4242 4242 4242»",
            "«4242 4242 4242 4242» «5555 5555 5555 4444»",
            "«4242\u{a0}4242\u{a0}4242\u{a0}4242» or «4242\u{2011}4242\u{2011}4242\u{2011}4242»",
            "Please pay for my order with «4242 4242 4242 4242»",
            "Confirm the booking. «4242 4242 4242 4242»",
            "The card for this order is «4000056655665556»",
            "My credit card number is «4000056655665556», thanks",
            "card no. «4000056655665556»",
            "«4000056655665556» is my Visa",
            "«4000056655665556», exp 04/29",
            "{\"cardNumber\":\"«378282246310005»\"}",
            "first line\\n«4242 4242 4242 4242»",
            "カード番号は«4000056655665556»です",
            "Meine Kreditkarte: «4000056655665556»",
        ],
    );
}

#[test]
fn numbers_that_only_pass_the_checksum_are_left_alone() {
    assert_finds(
        "none",
        [
            "4000056655665556",
            "Order 4000056655665556 has shipped",
            "order number: 4000-0566-5566-5556",
            "paid by card for order 4000056655665556",
            "gift card 4000056655665556",
            "visa application number 4000056655665556",
            "card_id=4000056655665556",
            "card declined at 1798907685960",
            "card 4242 4242 4242 4241",
            "card rate 0.4000056655665556",
            "card ab4000056655665556cd",
            "ORD-4242-4242-4242-4242",
            "9400 4242 4242 4242 4242 00",
            "4242 4242 4242 4242 1000 2000",
            "tiers of 4000 5000 6000 1000",
            "123e4567-4242-4242-4242-424242424242",
        ],
    );
}

#[test]
fn an_ssn_needs_its_dashes_or_its_name() {
    assert_finds(
        "us_ssn",
        [
            "it is «536-22-1874».",
            "SSN: «536221874»",
            "my social security number is «536 22 1874»",
            "tax id «912-70-1874»",
            "536221874 and 536 22 1874",
            "part no. 536-22-1874",
            "000-22-1874, 666-22-1874, 536-00-1874, 536-22-0000, 936-22-1874",
            "978-536-22-1874-5",
            "SSN on file, routing 536221874",
            "SECURITY_NO_ASK = 536870912",
        ],
    );
}

#[test]
fn api_secrets_are_found_whole() {
    for secret in secrets() {
        assert_finds(
            "api_secret",
            [format!("«{secret}»"), format!("KEY=\"«{secret}»\"."), format!("a\\n«{secret}», b")],
        );
    }
    assert_finds("api_secret", [format!("aws_secret_access_key = «{}/+»\n", token(38))]);
}

#[test]
fn names_and_placeholders_are_not_secrets() {
    assert_finds(
        "none",
        [
            "sk-learn-is-a-library-for-machine-learning-in-python".to_owned(),
            format!("task-{}", token(48)),
            format!("ghp_{}", "x".repeat(36)),
            format!("{}AIza{}", token(9), token(35)),
            "hf_hub_download and npm_config_cache and ASIA".to_owned(),
            format!("?X-Amz-Credential=AKIA{}%2F20270102", token(16).to_uppercase()),
            format!("commit {}", token(40)),
        ],
    );
}

#[test]
fn private_keys_are_found_whole_quoted_or_cut_short() {
    let (begin, end) = (armour("BEGIN", "PRIVATE KEY"), armour("END", "PRIVATE KEY"));
    for label in ["PRIVATE KEY", "RSA PRIVATE KEY", "OPENSSH PRIVATE KEY", "PGP PRIVATE KEY BLOCK"] {
        assert_finds("private_key", ["\n", "\r\n", "\\n", " "].map(|gap| format!("key: «{}» ok", pem(label, gap))));
    }
    assert_finds(
        "private_key",
        [
            format!("«{begin}\n{}\n{}»\nwhy is it rejected?", token(64), token(30)),
            format!("«{begin}\nProc-Type: 4,ENCRYPTED\n\n{}\n{end}»", token(64)),
            format!("The file starts with {begin} and ends with {end}."),
            pem("PUBLIC KEY", "\n"),
            pem("CERTIFICATE", "\n"),
        ],
    );
}

#[test]
fn email_addresses_are_told_from_other_uses_of_the_at_sign() {
    assert_finds(
        "email",
        [
            "Write to «ana.o'neil+trips@mail.example.co.uk».",
            "<«josé@exämple.org»>, '«b@example.com»'",
            "mailto:«a@example.com»?subject=hi",
            "メールは«a@example.jp»です",
            "logo@2x.png react@18.2.0 @handle root@localhost",
            "git@example.com:team/repo.git https://user:word@example.com/",
        ],
    );
}

#[test]
fn phone_numbers_are_told_from_dates_amounts_and_addresses() {
    assert_finds(
        "phone",
        [
            "«+44 20 7946 0958» or «+14155550132»",
            "«(415) 555-0132», «415.555.0132», «+1 (415) 555-0132»",
            "«415-555-0132» «415-555-0133»",
            "call me on «020 7946 0958»",
            "phone: «4155550132»",
            "try «001-415-555-0132x204»",
            "4155550132 at 2027-01-02 18:00 +0100 from 192.168.100.200",
            "call 2027-01-02, at +37.774929512, until +9999-12-31 23:59",
            "order 415-555-0132",
            "clause 252.227-7013",
        ],
    );
}

#[test]
fn an_iban_needs_its_length_and_checksum() {
    assert_finds(
        "iban",
        [
            "to «DE89 3704 0044 0532 0130 00» today",
            "«GB82WEST12345698765432».",
            "iban «de89370400440532013000»",
            "DE89 3704 0044 0532 0130 01",
            "de89370400440532013000 DE89370400440532013000FF",
        ],
    );
}

#[test]
fn by_default_contact_details_pass_and_clean_text_is_not_copied() {
    let screened = Redactor::default().text("a@example.com +44 20 7946 0958 GB82WEST12345698765432").unwrap();
    assert!(matches!(screened.text, Cow::Borrowed(_)) && screened.redacted.is_empty() && !screened.seal);
}

#[test]
fn each_action_does_what_it_says() {
    let text = format!("536-22-1874 and {CARD}, {CARD}");
    let with = |action| Redactor::default().with([Rule::new(Builtin::PaymentCard, action)]);
    assert_eq!(with(Action::Redact).text(&text).unwrap().redacted, ["payment_card", "us_ssn"]);
    assert_eq!(with(Action::Refuse).text(&text), Err(Refused { kind: "payment_card".into() }));
    let kept = text.replace("536-22-1874", "[REDACTED:us_ssn]");
    for (action, seal) in [(Action::Encrypt, true), (Action::Allow, false)] {
        let screened = with(action).text(&text).unwrap();
        assert_eq!((&*screened.text, screened.seal), (&*kept, seal));
    }
    for action in [Action::Redact, Action::Encrypt, Action::Refuse] {
        assert!(!with(action).scrub(&text).contains("4242"));
    }
    assert_eq!(with(Action::Allow).scrub(&text), kept);
}

#[test]
fn an_apps_pattern_redacts_its_value_group_and_never_a_placeholder() {
    let rule = |name, regex| Rule::new(Pattern::new(name, regex).unwrap(), Action::Redact);
    let redactor = Redactor::default().with([rule("pin", r"PIN (?<value>\d{4})"), rule("code", "[A-Z]{6,}")]);
    assert_eq!(
        redactor.scrub(&format!("PIN 1234, QWERTY, {CARD}")),
        "PIN [REDACTED:pin], [REDACTED:code], [REDACTED:payment_card]"
    );
}

#[test]
fn a_made_up_placeholder_hides_nothing() {
    assert_eq!(Redactor::default().scrub("[REDACTED:536-22-1874]"), "[REDACTED:[REDACTED:us_ssn]]");
}
