use ctxstore_json::Json;
use ctxstore_redact::{Redactor, Role};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::samples::*;

fn fragments() -> Vec<String> {
    let plain = "card|order|ssn|phone|iban| is | | | |-|.|,|:|+|(|)|@|_|\n|\\n|\\|\"|é|東|İ|\u{2013}|\u{a0}|\0|1|42|4242|\
        536-22-1874|536221874|415-555-0132|+44 20 7946 0958|a@example.com|DE89|GB82WEST12345698765432|sk-|eyJ|\
        AccessKey|[REDACTED:|[REDACTED:email]|]|-----";
    let keys = [pem("PRIVATE KEY", "\n"), armour("BEGIN", "PRIVATE KEY"), armour("END", "PRIVATE KEY"), token(40)];
    plain
        .split('|')
        .chain([CARD, BARE_CARD])
        .map(str::to_owned)
        .chain(keys)
        .chain(secrets().into_iter().step_by(4))
        .collect()
}

#[test]
fn fuzz_redacted_text_is_clean_and_the_same_as_text_or_json() {
    let (mut rng, fragments, redactor) = (StdRng::seed_from_u64(6), fragments(), all_kinds());
    let mut changed = 0;
    for () in ctxstore_fuzz::rounds(10_000) {
        let count = rng.random_range(1..14);
        let text: String = (0..count).map(|_| &*fragments[rng.random_range(0..fragments.len())]).collect();
        let once = redactor.text(&text).unwrap();
        assert_eq!(once.text == text, once.redacted.is_empty(), "{text:?}");
        assert_eq!(redactor.scrub(&once.text), once.text, "{text:?}");
        let mut value = Json::from(&*text);
        let outcome = redactor.json(&mut value, Role::Data).unwrap();
        assert!(value == Json::from(&*text) && (outcome.seal || once.redacted.is_empty()), "{text:?}");
        redactor.json(&mut value, Role::Message).unwrap();
        assert_eq!(value.as_text().unwrap(), once.text, "{text:?}");
        changed += usize::from(!once.redacted.is_empty());
    }
    assert!(changed > 2_000, "only {changed} inputs held anything");
}

#[test]
fn random_ids_hashes_and_blobs_pass() {
    let (mut rng, redactor) = (StdRng::seed_from_u64(7), Redactor::default());
    let base64: String = ('a'..='z').chain('A'..='Z').chain('0'..='9').chain(['+', '/']).collect();
    for _ in 0..2_000 {
        let uuid = [8, 4, 4, 4, 12].map(|length| pick(&mut rng, "0123456789", length)).join("-");
        let (order, time) = (card_like(&mut rng, "4", 16), card_like(&mut rng, "17", 13));
        let (hash, blob) = (pick(&mut rng, "0123456789abcdef", 64), pick(&mut rng, &base64, 200));
        let text = format!("Card charged at {time} for order {order}, trace {uuid}, {hash} {blob} {order}");
        assert_eq!(redactor.scrub(&text), text);
    }
}

#[test]
fn random_cards_of_each_network_are_found() {
    let (mut rng, redactor) = (StdRng::seed_from_u64(8), Redactor::default());
    for (prefix, length) in
        [("4", 16), ("4", 19), ("53", 16), ("23", 16), ("37", 15), ("6011", 16), ("62", 16), ("353", 16)]
    {
        for _ in 0..100 {
            let card = card_like(&mut rng, prefix, length);
            let groups: Vec<_> = card.as_bytes().chunks(4).map(String::from_utf8_lossy).collect();
            assert_eq!(redactor.scrub(&format!("my card: {card}")), "my card: [REDACTED:payment_card]");
            assert_eq!(redactor.scrub(&format!("try {}!", groups.join(" "))), "try [REDACTED:payment_card]!");
        }
    }
}
