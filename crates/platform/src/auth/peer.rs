//! The token that one service shows another: `ctxpeer.<claims>.<HMAC>`, good for one RPC name and a short time.

use std::time::{Duration, SystemTime};

use aws_lc_rs::hmac;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use ctxstore_redact::Keyring;
use serde::{Deserialize, Serialize};

use super::Caller;
use crate::{Error, Result};

pub(super) const PREFIX: &str = "ctxpeer.";
/// A token is made for each call, so this only has to cover the difference between two machines' clocks.
const LIFETIME: Duration = Duration::from_secs(60);

/// One key from each of the deployment's keys, so that services agree while those are being rotated.
pub(crate) struct PeerKeys(Vec<hmac::Key>);

#[derive(Serialize, Deserialize)]
struct Claims<C, R> {
    caller: C,
    rpc: R,
    expires: SystemTime,
}

impl PeerKeys {
    pub fn new(keyring: &Keyring) -> Self {
        Self(keyring.derive("peer token").iter().map(|key| hmac::Key::new(hmac::HMAC_SHA256, key)).collect())
    }

    pub fn sign(&self, caller: &Caller, rpc: &str, now: SystemTime) -> String {
        let claims = serde_json::to_vec(&Claims { caller, rpc, expires: now + LIFETIME }).expect("plain data");
        format!("{PREFIX}{}.{}", BASE64.encode(&claims), BASE64.encode(hmac::sign(&self.0[0], &claims)))
    }

    pub fn verify(&self, token: &str, rpc: &str) -> Result<Caller> {
        let signed = || {
            let (claims, tag) = token.strip_prefix(PREFIX)?.split_once('.')?;
            let (claims, tag) = (BASE64.decode(claims).ok()?, BASE64.decode(tag).ok()?);
            self.0.iter().find(|key| hmac::verify(key, &claims, &tag).is_ok())?;
            serde_json::from_slice::<Claims<Caller, String>>(&claims).ok()
        };
        let claims = signed().ok_or(Error::Unauthenticated(
            "the service token's signature is wrong; all services need the same CTXSTORE_ENCRYPTION_KEYS",
        ))?;
        if claims.expires < SystemTime::now() {
            return Err(Error::Unauthenticated("the service token has expired; check the machines' clocks"));
        }
        if claims.rpc != rpc {
            return Err(Error::Unauthenticated("the service token is for another RPC"));
        }
        Ok(claims.caller)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::auth::Right;

    fn keys(lines: &[&str]) -> PeerKeys {
        PeerKeys::new(&Keyring::parse(&lines.join("\n")).unwrap())
    }

    #[test]
    fn a_token_is_good_for_one_rpc_one_deployment_and_a_short_time() {
        let (old, new, now) = (Keyring::generate_key(), Keyring::generate_key(), SystemTime::now());
        let (user, rights) = (Some("ada".into()), [Right::None, Right::Read, Right::None]);
        let caller = Caller { name: "service:session".into(), tenant: "acme".into(), apps: None, user, rights };
        let token = keys(&[&old]).sign(&caller, "/a", now);

        assert_eq!(keys(&[&new, &old]).verify(&token, "/a").unwrap(), caller);
        assert!(keys(&[&new]).verify(&token, "/a").is_err());
        assert!(keys(&[&old]).verify(&token, "/b").is_err());
        assert!(keys(&[&old]).verify(&keys(&[&old]).sign(&caller, "/a", now - 2 * LIFETIME), "/a").is_err());

        let wider = keys(&[&new]).sign(&Caller { user: None, ..caller }, "/a", now);
        let spliced = format!("{}.{}", wider.rsplit_once('.').unwrap().0, token.rsplit_once('.').unwrap().1);
        assert!(keys(&[&old]).verify(&spliced, "/a").is_err());
    }
}
