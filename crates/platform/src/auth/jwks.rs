//! Fetches an identity provider's public keys. The address comes from the settings, never from a token.

use std::time::Duration;

use anyhow::{Context, ensure};
use jsonwebtoken::{
    Algorithm, AlgorithmFamily, DecodingKey,
    jwk::{Jwk, PublicKeyUse},
};
use serde_json::Value;
use url::{Host, Url};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 1 << 20;

pub(super) struct PublicKey {
    pub id: Option<String>,
    /// The key's type decides these, so a token cannot have it used in another way.
    pub algorithms: Vec<Algorithm>,
    pub key: DecodingKey,
}

pub(super) enum Location {
    Keys(Url),
    /// OpenID Connect's document, which names the keys' URL.
    Discovery(Url),
}

pub(super) struct Provider {
    location: Location,
    client: reqwest::Client,
}

/// Whoever could change the keys in transit could sign any token.
pub(super) fn secure_url(text: &str) -> anyhow::Result<Url> {
    let url = Url::parse(text).context("is not a URL")?;
    let local = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        None => false,
    };
    ensure!(url.scheme() == "https" || (url.scheme() == "http" && local), "must be an https URL");
    Ok(url)
}

impl Provider {
    pub fn new(location: Location) -> anyhow::Result<Self> {
        let client = reqwest::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none()).build()?;
        Ok(Self { location, client })
    }

    pub async fn keys(&self) -> anyhow::Result<Vec<PublicKey>> {
        let url = match &self.location {
            Location::Keys(url) => url.clone(),
            Location::Discovery(url) => {
                let document = self.get(url).await?;
                secure_url(document["jwks_uri"].as_str().unwrap_or_default()).context("the provider's `jwks_uri`")?
            }
        };
        let document = self.get(&url).await?;
        let keys = document["keys"].as_array().with_context(|| format!("{url} has no list of `keys`"))?;
        Ok(keys.iter().filter_map(signing_key).collect())
    }

    async fn get(&self, url: &Url) -> anyhow::Result<Value> {
        let (mut response, mut body) = (self.client.get(url.clone()).send().await?, Vec::new());
        ensure!(response.status().is_success(), "{url} answered {}", response.status());
        while let Some(chunk) = response.chunk().await? {
            body.extend_from_slice(&chunk);
            ensure!(body.len() <= MAX_BYTES, "{url} answered with more than 1 MiB");
        }
        serde_json::from_slice(&body).with_context(|| format!("{url} did not answer with JSON"))
    }
}

/// Sets hold encryption keys and unknown types too. A symmetric key in a public set is no secret.
fn signing_key(json: &Value) -> Option<PublicKey> {
    let jwk: Jwk = serde_json::from_value(json.clone()).ok()?;
    let key = DecodingKey::from_jwk(&jwk).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
    let mut algorithms = key.family().algorithms().to_vec();
    if let Some(stated) = json["alg"].as_str() {
        algorithms.retain(|&algorithm| stated.parse().ok() == Some(algorithm));
    }
    let signs = jwk.common.public_key_use.is_none_or(|purpose| purpose == PublicKeyUse::Signature);
    signs.then_some(PublicKey { id: jwk.common.key_id, algorithms, key })
}
