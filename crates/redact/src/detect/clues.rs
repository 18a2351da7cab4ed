//! Reads the words around a number to learn what it is. The nearest telling word decides, so in
//! "paid by card for order 4000056655665556" the number is an order.

use std::ops::Range;

use super::Text;
use crate::rule::Builtin;

const BYTES_BEFORE: usize = 80;
const BYTES_AFTER: usize = 32;
/// Stands for the end of a clause, which counts as one word of distance.
const BREAK: &str = "|";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clue {
    /// A word names the kind that was asked about.
    Named,
    /// The number's own label says that it is something else.
    Labelled,
    /// A word further off suggests something else.
    Other,
    None,
}

enum Meaning {
    /// Names a kind from up to this many words away.
    Names(Builtin, usize),
    Other,
    /// Links a label to its value, and adds no distance.
    Filler,
}

pub fn about(kind: Builtin, text: &Text<'_>, span: &Range<usize>) -> Clue {
    let before = &text.text[..span.start];
    let mut window = String::new();
    if before.len() < BYTES_BEFORE {
        push_words(&mut window, tail(text.keys.parent));
        push_words(&mut window, tail(text.keys.key));
    }
    push_words(&mut window, tail(before));
    let mut words: Vec<&str> = window.split_ascii_whitespace().collect();
    let (mut distance, mut stated) = (0, false);
    while let Some(word) = words.pop() {
        stated |= matches!(word, "is" | "was" | ":");
        // In "the card for this order is …", the order is not what the sentence is about.
        let aside = stated && matches!(words[..], [.., "for" | "on" | "of", "the" | "this" | "that" | "my" | "your"]);
        match meaning(words.last().unwrap_or(&""), word) {
            Some(Meaning::Filler) => {}
            Some(Meaning::Names(named, reach)) if named == kind && distance <= reach => return Clue::Named,
            Some(Meaning::Other) if aside => {}
            Some(Meaning::Names(..) | Meaning::Other) if distance == 0 => return Clue::Labelled,
            Some(Meaning::Other) => return Clue::Other,
            Some(Meaning::Names(..)) | None => distance += 1,
        }
    }
    if named_after(kind, &text.text[span.end..]) { Clue::Named } else { Clue::None }
}

/// "… is my card", "… (Visa)", "… exp 04/29". A word that labels the next value is no clue to this one.
fn named_after(kind: Builtin, after: &str) -> bool {
    let after = &after[..after.floor_char_boundary(BYTES_AFTER)];
    let mut window = String::new();
    push_words(&mut window, after.split(['\n', '.', ';', '"']).next().unwrap_or_default());
    let mut words = window.split_ascii_whitespace().filter(|&word| word != BREAK).peekable();
    if kind == Builtin::PaymentCard && matches!(words.peek(), Some(&("exp" | "expiry" | "cvv" | "cvc"))) {
        return true;
    }
    if !after.starts_with(" is ") && !after.starts_with(" (") {
        return false;
    }
    let mut previous = "";
    let mut named = false;
    for word in words.take(5) {
        match meaning(std::mem::replace(&mut previous, word), word) {
            Some(Meaning::Names(found, reach)) => named |= found == kind && reach > 1,
            Some(Meaning::Other) => return false,
            _ => {}
        }
    }
    named
}

fn tail(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(BYTES_BEFORE))..]
}

/// Appends the words of prose, `snake_case` or `camelCase`, in lower case with spaces between.
fn push_words(out: &mut String, text: &str) {
    out.push(' ');
    let mut previous = ' ';
    for letter in text.split_inclusive(ends_token).flat_map(without_noise) {
        let escape = previous == '\\' && matches!(letter, 'n' | 'r' | 't');
        if (letter.is_uppercase() && previous.is_lowercase()) || is_unspaced(letter) != is_unspaced(previous) {
            out.push(' ');
        }
        if letter.is_alphabetic() && !escape {
            out.extend(letter.to_lowercase());
        } else {
            let introduces = || [" no", " nr", " ref", ":"].iter().any(|end| out.trim_end().ends_with(end));
            let mark = match letter {
                ':' => ":",
                ',' | ';' | '!' | '?' | '.' | '\n' if !introduces() => BREAK,
                _ => "",
            };
            out.extend([" ", mark, " "]);
        }
        previous = letter;
    }
}

fn ends_token(letter: char) -> bool {
    !letter.is_ascii_alphanumeric() && !matches!(letter, '+' | '/')
}

/// A hash or base64 spells short words such as "cc" by chance, so it counts as one word with no meaning.
fn without_noise(piece: &str) -> impl Iterator<Item = char> {
    let token = piece.trim_end_matches(ends_token);
    let is_noise = token.len() >= 16
        && token.bytes().any(|byte| byte.is_ascii_digit())
        && token.bytes().any(|byte| byte.is_ascii_alphabetic());
    if is_noise { "x" } else { token }.chars().chain(piece[token.len()..].chars())
}

/// Chinese, Japanese and Korean, where a number or an address follows a word with no space.
pub fn is_unspaced(letter: char) -> bool {
    letter >= '\u{2e80}'
}

fn meaning(previous: &str, word: &str) -> Option<Meaning> {
    use Builtin::{Iban, PaymentCard, Phone, UsSsn};
    use Meaning::{Filler, Names, Other};
    Some(match (previous, word) {
        ("gift" | "loyalty" | "library" | "sim" | "member" | "membership" | "id" | "rewards" | "transit", "card") => {
            Other
        }
        ("american", "express") | ("payment", "method") => Names(PaymentCard, 6),
        ("social", "security") | ("tax" | "taxpayer", "id") => Names(UsSsn, 1),
        ("security", "number") => Names(UsSsn, 3),
        ("my" | "your" | "his" | "her", "number") => Names(Phone, 0),
        (_, "card" | "cards" | "creditcard" | "cardnumber" | "cardno" | "ccnum" | "ccnumber" | "visa")
        | (_, "mastercard" | "amex" | "jcb" | "unionpay" | "diners" | "tarjeta" | "carte" | "carta" | "cartão")
        | (_, "karte" | "kreditkarte" | "kartennummer" | "kreditkartennummer" | "карта" | "карты" | "карту") => {
            Names(PaymentCard, 6)
        }
        (_, "cc" | "pan" | "credit" | "debit" | "discover" | "pay" | "charge" | "bill") => Names(PaymentCard, 1),
        (_, "ssn" | "ssns" | "itin") => Names(UsSsn, 3),
        (_, "social" | "ss" | "tin") => Names(UsSsn, 0),
        (_, "phone" | "telephone" | "tel" | "mobile" | "cellphone" | "fax" | "whatsapp" | "msisdn")
        | (_, "phonenumber" | "telefon" | "teléfono" | "téléphone" | "телефон") => Names(Phone, 2),
        ("call" | "text" | "reach" | "ring" | "contact", "me" | "us" | "him" | "her" | "them") => Names(Phone, 2),
        (_, "call" | "cell" | "dial") => Names(Phone, 0),
        (_, "iban") => Names(Iban, 4),
        (_, "id" | "ids" | "uuid" | "order" | "orders" | "invoice" | "tracking" | "ticket" | "booking" | "receipt")
        | (_, "reference" | "ref" | "confirmation" | "reservation" | "transaction" | "txn" | "serial" | "sku")
        | (_, "part" | "item" | "model" | "product" | "case" | "claim" | "policy" | "application" | "shipment")
        | (_, "parcel" | "voucher" | "coupon" | "license" | "licence" | "imei" | "isbn" | "ean" | "barcode")
        | (_, "timestamp" | "ts" | "time" | "created" | "updated" | "hash" | "checksum" | "seed" | "nonce" | "trace")
        | (_, "version" | "build" | "amount" | "total" | "balance" | "routing" | "zip" | "passport" | "token")
        | (_, "loyalty" | "membership" | "fingerprint") => Other,
        (_, "number" | "numbers" | "no" | "nr" | "num" | "code" | "is" | "was" | "s" | "value" | ":") => Filler,
        _ if word.starts_with(is_unspaced) => {
            let has = |names: &[&str]| names.iter().any(|name| word.contains(name));
            if has(&["注文", "订单", "주문"]) {
                Other
            } else if has(&["カード", "卡", "카드"]) {
                Names(PaymentCard, 6)
            } else if has(&["電話", "电话", "手机", "전화"]) {
                Names(Phone, 2)
            } else {
                return None;
            }
        }
        _ => return None,
    })
}
