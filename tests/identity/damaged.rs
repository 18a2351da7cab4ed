//! The table's requests, damaged. Each works or is refused; none breaks the server.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use prost_reflect::{DescriptorPool, DynamicMessage, Value};
use rand::prelude::*;

use super::{
    every_rpc::{PATHS, call, store_with_adas_data},
    table::{Rpc, table},
    *,
};

fn works(method: &str, input: &[u8], answered: &Answered) -> bool {
    let broke = matches!(answered.code(), Code::Internal | Code::Unknown | Code::Unavailable);
    assert!(!broke, "{method} with {}: {:?}", input.escape_ascii(), answered.status);
    answered.status.is_ok()
}

/// A watch may never answer, and the removals would leave the rest nothing to work on.
fn repeatable() -> Vec<Rpc> {
    let left_out = |rpc: &Rpc| ["Watch", "Delete", "Forget", "Release", "Eras"].iter().any(|w| rpc.method.contains(w));
    table().into_iter().filter(|rpc| !left_out(rpc)).collect()
}

#[tokio::test]
async fn fuzz_a_damaged_request_is_never_an_internal_error() {
    let (_store, wire) = store_with_adas_data().await;
    let rpcs = repeatable();
    let numbers = [0, 1, 2, 127, i32::MAX as u64, 1 << 53, i64::MAX as u64, 1 << 63, u64::MAX];
    let texts = ["", "s", "\0", "'", "%_\\", "user:", "{}", "[[", r#"{"a":"\ud800"}"#, "9999999999999999999999", "東"];
    let (mut rng, mut accepted) = (StdRng::seed_from_u64(1), 0);
    for () in ctxstore_fuzz::rounds(1500) {
        let rpc = rpcs.choose(&mut rng).unwrap();
        let mut bytes = rpc.request.to_vec();
        // A field that is added sets or overrides that field, also one level down.
        let mut field = Vec::new();
        match rng.random_range(0..3) {
            0 => {
                prost::encoding::uint64::encode(rng.random_range(1..12), numbers.choose(&mut rng).unwrap(), &mut field)
            }
            1 => prost::encoding::string::encode(
                rng.random_range(1..12),
                &texts.choose(&mut rng).unwrap().to_string(),
                &mut field,
            ),
            _ => *bytes[5..].choose_mut(&mut rng).unwrap() = rng.random(),
        }
        match rng.random() {
            true => bytes.extend(field),
            false => prost::encoding::bytes::encode(rng.random_range(3..17), &field, &mut bytes),
        }
        let length = bytes.len() as u32 - 5;
        bytes[1..5].copy_from_slice(&length.to_be_bytes());

        let answered = wire.call(&PATHS[rpc.method], ADMIN_KEY, bytes.clone().into()).await;
        accepted += usize::from(works(rpc.method, &bytes, &answered));
    }
    assert!(accepted > 200, "{accepted}");
}

/// A token is not signed, so a caller can write any position into it.
#[tokio::test]
async fn fuzz_a_forged_page_token_is_never_an_internal_error() {
    let (_store, wire) = store_with_adas_data().await;
    for rpc in repeatable() {
        call(&wire, &rpc, ADMIN_KEY).await.status.unwrap();
    }
    let (pool, mut lists) = (DescriptorPool::decode(ctxstore_proto::DESCRIPTORS).unwrap(), Vec::new());
    for rpc in table().into_iter().filter(|rpc| rpc.method.starts_with("List")) {
        let method = pool.services().find_map(|service| service.methods().find(|m| m.name() == rpc.method)).unwrap();
        let mut request = DynamicMessage::decode(method.input(), &rpc.request[5..]).unwrap();
        request.set_field_by_name("page_size", Value::I32(1));
        let body = wire.call(&PATHS[rpc.method], ADMIN_KEY, framed(&request)).await.body;
        let reply = DynamicMessage::decode(method.output(), &body[5..]).unwrap();
        let token = BASE64.decode(reply.get_field_by_name("next_page_token").unwrap().as_str().unwrap()).unwrap();
        lists.extend((!token.is_empty()).then_some((rpc.method, request, token)));
    }
    assert!(lists.len() >= 6, "{lists:?}");

    let pieces =
        ["", "-1", "0", "2147483648", "9223372036854775807", "-9223372036854775808", r"\u0000", "null", "true"];
    let (mut rng, mut accepted) = (StdRng::seed_from_u64(2), 0);
    for () in ctxstore_fuzz::rounds(1500) {
        let (method, mut request, mut token) = lists.choose(&mut rng).unwrap().clone();
        // A whole number or word after the query's fingerprint is replaced.
        let at = rng.random_range(6..token.len());
        let start = at - token[6..at].iter().rev().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        let end = at + token[at..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        token.splice(start..end, pieces.choose(&mut rng).unwrap().bytes());
        request.set_field_by_name("page_token", Value::String(BASE64.encode(&token)));
        accepted += usize::from(works(method, &token, &wire.call(&PATHS[method], ADMIN_KEY, framed(&request)).await));
    }
    assert!(accepted > 200, "{accepted}");
}
