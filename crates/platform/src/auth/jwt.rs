//! JWTs, checked against the keys that their issuer publishes.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use arc_swap::ArcSwapOption;
use jsonwebtoken::{Header, Validation, errors::ErrorKind, get_current_timestamp};
use parking_lot::Mutex;
use serde_json::Value;

use super::{
    Caller,
    claims::Mapping,
    jwks::{Location, Provider, PublicKey, secure_url},
    keys::sha256,
};
use crate::{Error, Result, Settings};

const ISSUER: &str = "CTXSTORE_JWT_ISSUER";
const AUDIENCE: &str = "CTXSTORE_JWT_AUDIENCE";
const JWKS_URL: &str = "CTXSTORE_JWT_JWKS_URL";
/// However many tokens name unknown keys, the provider is asked no more often than this.
const REFETCH_PAUSE: Duration = Duration::from_secs(5);
const MAX_REMEMBERED: usize = 20_000;
const EXPIRED: Error = Error::Unauthenticated("the token has expired");

pub(super) struct Jwt {
    /// The issuer, audience and required claims.
    rules: Validation,
    mapping: Mapping,
    provider: Provider,
    /// `None` until a fetch has worked.
    current: ArcSwapOption<KeySet>,
    /// When the last fetch ended. Held during one, so that calls share it.
    fetched: Arc<tokio::sync::Mutex<Option<Instant>>>,
}

/// A caller, and when its token expires.
type Verified = (Arc<Caller>, u64);

struct KeySet {
    keys: Vec<PublicKey>,
    /// By the hash of a token that these keys verified. A signature costs half an append.
    verified: Mutex<HashMap<[u8; 32], Verified>>,
}

impl Jwt {
    pub fn is_set(settings: &Settings) -> bool {
        [ISSUER, AUDIENCE, JWKS_URL].iter().any(|name| settings.is_set(name))
    }

    /// Starts to follow the provider's keys. `None` means that `settings` has noted a problem.
    pub fn read(settings: &mut Settings) -> Option<Arc<Self>> {
        let issuer: Option<String> = settings.required(ISSUER, "give the `iss` of the tokens");
        let audience: Option<String> = settings.required(AUDIENCE, "give the `aud` of tokens meant for ctxstore");
        let mapping = Mapping::read(settings);
        let refresh = settings.duration("CTXSTORE_JWT_REFRESH_INTERVAL", Duration::from_secs(300));
        let (name, location) = match settings.optional::<String>(JWKS_URL) {
            Some(url) => (JWKS_URL, secure_url(&url).map(Location::Keys)),
            None => {
                let url = format!("{}/.well-known/openid-configuration", issuer.as_ref()?.trim_end_matches('/'));
                (ISSUER, secure_url(&url).map(Location::Discovery))
            }
        };
        let provider = location.and_then(Provider::new).map_err(|error| settings.problem(name, error)).ok()?;

        let mut rules = Validation { validate_nbf: true, ..Validation::default() };
        rules.set_required_spec_claims(&["exp", "iss", "aud"]);
        rules.set_issuer(&[issuer?]);
        rules.set_audience(&audience?.split(',').map(str::trim).collect::<Vec<_>>());
        let (current, fetched) = Default::default();
        let jwt = Arc::new(Self { rules, mapping: mapping?, provider, current, fetched });

        let follower = Arc::downgrade(&jwt);
        tokio::spawn(async move {
            while let Some(jwt) = follower.upgrade() {
                jwt.fetch(Duration::ZERO).await;
                tokio::time::sleep(refresh.max(Duration::from_secs(1))).await;
            }
        });
        Some(jwt)
    }

    pub async fn caller(self: &Arc<Self>, token: &str) -> Result<Arc<Caller>> {
        let hash = sha256(token);
        let known = self.current.load().as_ref().and_then(|set| set.verified.lock().get(&hash).cloned());
        let (caller, expires) = match known {
            Some(known) => known,
            None => Box::pin(self.verify(token, hash)).await?,
        };
        // The library's minute of leeway is for `nbf` alone: a token ends when it says that it does.
        if get_current_timestamp() < expires { Ok(caller) } else { Err(EXPIRED) }
    }

    async fn verify(self: &Arc<Self>, token: &str, hash: [u8; 32]) -> Result<Verified> {
        let header = jsonwebtoken::decode_header(token);
        let header = header.map_err(|_| Error::Unauthenticated("the token is not a signed JWT"))?;
        if self.current.load().as_ref().is_none_or(|set| set.named(&header).next().is_none()) {
            self.fetch(REFETCH_PAUSE).await;
        }
        let set = self.current.load_full();
        let set =
            set.ok_or_else(|| Error::unavailable("IDENTITY_PROVIDER_UNAVAILABLE", "no keys have been fetched"))?;

        let claims = self.claims(&set, &header, token)?;
        let found = (Arc::new(self.mapping.caller(&claims)?), claims["exp"].as_f64().unwrap_or_default() as u64);
        let mut verified = set.verified.lock();
        if verified.len() >= MAX_REMEMBERED {
            verified.clear();
        }
        verified.insert(hash, found.clone());
        Ok(found)
    }

    fn claims(&self, set: &KeySet, header: &Header, token: &str) -> Result<Value> {
        let rules = Validation { algorithms: vec![header.alg], ..self.rules.clone() };
        let mut why = "the token is not signed with a key and algorithm that the issuer publishes";
        for key in set.named(header).filter(|key| key.algorithms.contains(&header.alg)) {
            why = match jsonwebtoken::decode(token, &key.key, &rules).map_err(|error| error.into_kind()) {
                Ok(data) => return Ok(data.claims),
                Err(ErrorKind::ExpiredSignature) => return Err(EXPIRED),
                Err(ErrorKind::InvalidSignature) => continue,
                Err(ErrorKind::ImmatureSignature) => "the token is not valid yet",
                Err(ErrorKind::InvalidIssuer) => "the token is from another issuer",
                Err(ErrorKind::InvalidAudience) => "the token is for another audience",
                Err(ErrorKind::MissingRequiredClaim(_)) => "the token needs the claims `iss`, `aud` and `exp`",
                Err(_) => "the token is malformed",
            };
        }
        Err(Error::Unauthenticated(why))
    }

    /// Fetches the keys, unless a fetch ended within `pause`. If it fails, the old keys stay.
    async fn fetch(self: &Arc<Self>, pause: Duration) {
        let mut fetched = self.fetched.clone().lock_owned().await;
        if fetched.is_some_and(|time| time.elapsed() < pause) {
            return;
        }
        // A task of its own, or callers could start one fetch after another by cancelling their calls.
        let jwt = self.clone();
        let task = tokio::spawn(async move {
            match jwt.provider.keys().await {
                Ok(keys) => jwt.current.store(Some(Arc::new(KeySet { keys, verified: Mutex::default() }))),
                Err(error) => tracing::warn!(error = format!("{error:#}"), "cannot fetch the identity provider's keys"),
            }
            *fetched = Some(Instant::now());
        });
        let _ = task.await;
    }
}

impl KeySet {
    fn named<'a>(&'a self, header: &'a Header) -> impl Iterator<Item = &'a PublicKey> {
        self.keys.iter().filter(|key| header.kid.is_none() || key.id == header.kid)
    }
}
