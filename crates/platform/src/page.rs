//! Page tokens. A token holds a position and is tied to its query. It grants no access, so it needs no signature.

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result};

const MAX_TOKEN_BYTES: usize = 16 << 10;

/// What a reply's items may weigh, so that it stays under gRPC's default limit of 4 MiB.
pub const BUDGET_BYTES: usize = (4 << 20) - (128 << 10);

/// `query` is whatever must stay the same from page to page, such as a tuple of the filters.
pub fn token(query: &impl Serialize, position: &impl Serialize) -> String {
    let mut bytes = fingerprint(query).to_vec();
    serde_json::to_writer(&mut bytes, position).expect("positions are plain data");
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

/// The position in `token`, or `None` for the first page. Treat it as user input.
pub fn position<T: DeserializeOwned>(query: &impl Serialize, token: &str) -> Result<Option<T>> {
    if token.is_empty() {
        return Ok(None);
    }
    let decode = || {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(Some(token).filter(|t| t.len() <= MAX_TOKEN_BYTES)?).ok()?;
        serde_json::from_slice(bytes.strip_prefix(&fingerprint(query))?).ok()
    };
    decode().map(Some).ok_or_else(|| Error::invalid("page_token", "is not from an earlier page of this same query"))
}

fn fingerprint(query: &impl Serialize) -> [u8; 6] {
    let hash = digest(&SHA256, &serde_json::to_vec(query).expect("queries are plain data"));
    *hash.as_ref().first_chunk().expect("a hash is longer than that")
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn a_token_fits_only_its_own_query() {
        let token = token(&("app", true), &(7, "x"));
        assert_eq!(position(&("app", true), &token).unwrap(), Some((7, "x".to_owned())));
        assert!(position::<(i64, String)>(&("app", false), &token).is_err());
    }

    #[test]
    fn fuzz_a_damaged_token_is_refused_or_is_another_position() {
        let mut rng = StdRng::seed_from_u64(1);
        let good = token(&"q", &(123_456, "name"));
        let mut refused = 0;
        for () in ctxstore_fuzz::rounds(5_000) {
            let mut bytes = good.clone().into_bytes();
            let at = rng.random_range(0..bytes.len());
            bytes[at] = rng.random_range(0..128);
            bytes.truncate(rng.random_range(at + 1..=bytes.len()));
            match position::<(i64, String)>(&"q", str::from_utf8(&bytes).unwrap()) {
                Ok(position) => assert!(position.is_some()),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 4_000);
    }
}
