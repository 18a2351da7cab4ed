//! Tokens are signed here by hand, so that the server's library is not checked against itself.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
    time::{Instant, SystemTime},
};

use aws_lc_rs::{
    hmac,
    rand::SystemRandom,
    rsa,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RSA_PKCS1_SHA256},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};

use super::*;

enum Key {
    Ec(&'static str, EcdsaKeyPair),
    Ed(Ed25519KeyPair),
    Rsa(rsa::KeyPair),
    Secret(Vec<u8>),
}

impl Key {
    fn ec(id: &'static str) -> Self {
        Self::Ec(id, EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap())
    }

    fn jwk(&self) -> Value {
        match self {
            Self::Ec(id, key) => {
                let (x, y) = key.public_key().as_ref()[1..].split_at(32);
                json!({"kty": "EC", "crv": "P-256", "kid": id, "x": BASE64.encode(x), "y": BASE64.encode(y)})
            }
            Self::Ed(key) => json!({"kty": "OKP", "crv": "Ed25519", "kid": "ed", "x": BASE64.encode(key.public_key())}),
            Self::Rsa(key) => {
                let modulus = BASE64.encode(&key.public_key().as_ref()[9..265]);
                json!({"kty": "RSA", "kid": "rsa", "use": "sig", "alg": "RS256", "n": modulus, "e": "AQAB"})
            }
            Self::Secret(secret) => json!({"kty": "oct", "kid": "rsa", "k": BASE64.encode(secret)}),
        }
    }

    fn sign(&self, claims: &Value) -> String {
        let (alg, kid) = match self {
            Self::Ec(id, _) => ("ES256", *id),
            Self::Ed(_) => ("EdDSA", "ed"),
            Self::Rsa(_) => ("RS256", "rsa"),
            Self::Secret(_) => ("HS256", "rsa"),
        };
        let (text, random) = (unsigned(&json!({"alg": alg, "kid": kid}), claims), SystemRandom::new());
        let signature = match self {
            Self::Ec(_, key) => key.sign(&random, text.as_bytes()).unwrap().as_ref().to_vec(),
            Self::Ed(key) => key.sign(text.as_bytes()).as_ref().to_vec(),
            Self::Rsa(key) => {
                let mut signature = vec![0; 256];
                key.sign(&RSA_PKCS1_SHA256, &random, text.as_bytes(), &mut signature).unwrap();
                signature
            }
            Self::Secret(key) => hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes()).as_ref().to_vec(),
        };
        format!("{text}.{}", BASE64.encode(signature))
    }
}

fn unsigned(header: &Value, claims: &Value) -> String {
    [header, claims].map(|part| BASE64.encode(part.to_string())).join(".")
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

/// An identity provider. It fails while it has no keys.
struct Provider {
    url: String,
    /// The keys, and how often they have been asked for.
    state: Arc<Mutex<(Vec<Value>, u64)>>,
}

impl Provider {
    async fn start(keys: &[&Key]) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let provider = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        provider.publish(keys);
        let (url, state) = (provider.url.clone(), provider.state.clone());
        let service = service_fn(move |request: hyper::Request<_>| {
            let (keys, asked) = &mut *state.lock().unwrap();
            *asked += u64::from(request.uri().path() == "/keys");
            let body = match request.uri().path() {
                "/.well-known/openid-configuration" => json!({"issuer": url, "jwks_uri": format!("{url}/keys")}),
                _ => json!({"keys": keys}),
            };
            let response = hyper::Response::builder().status(if keys.is_empty() { 503 } else { 200 });
            std::future::ready(Ok::<_, Infallible>(response.body(body.to_string()).unwrap()))
        });
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service.clone()));
            }
        });
        provider
    }

    fn publish(&self, keys: &[&Key]) {
        self.state.lock().unwrap().0 = keys.iter().map(|key| key.jwk()).collect();
    }

    fn asked(&self) -> u64 {
        self.state.lock().unwrap().1
    }

    async fn store(&self, more: &[(&str, &str)]) -> Store {
        let settings = [
            ("CTXSTORE_JWT_ISSUER", &*self.url),
            ("CTXSTORE_JWT_AUDIENCE", "ctxstore"),
            ("CTXSTORE_JWT_TENANT", "acme"),
            ("CTXSTORE_JWT_APPS", "app"),
        ];
        Store::with("session", &[&settings, more].concat()).await
    }

    /// A good token's claims with some changed. Null takes one out.
    fn claims(&self, changes: Value) -> Value {
        let mut claims = json!({"iss": self.url, "aud": "ctxstore", "sub": "ada", "exp": now() + 3600});
        let map = claims.as_object_mut().unwrap();
        map.extend(changes.as_object().unwrap().clone());
        map.retain(|_, value| !value.is_null());
        claims
    }
}

#[tokio::test]
async fn a_token_needs_its_issuers_signature_the_audience_and_time_left() {
    let rsa = Key::Rsa(rsa::KeyPair::generate(rsa::KeySize::Rsa2048).unwrap());
    let (ec, ed, secret) = (Key::ec("ec"), Key::Ed(Ed25519KeyPair::generate().unwrap()), Key::Secret(vec![7; 32]));
    let provider = Provider::start(&[&secret, &rsa, &ec, &ed]).await;
    let store = provider.store(&[]).await;
    let call = async |token: String, user| create(store.process.sessions(&token), user).await;

    let good = provider.claims(json!({}));
    call(rsa.sign(&good), "ada").await.unwrap();
    call(ed.sign(&good), "ada").await.unwrap();
    call(ec.sign(&provider.claims(json!({"aud": ["other", "ctxstore"]}))), "ada").await.unwrap();
    call(ADMIN_KEY.into(), "bob").await.unwrap();
    denied(call(ec.sign(&good), "bob").await);
    for (changes, why) in [
        (json!({"iss": "https://other.example"}), "another issuer"),
        (json!({"aud": "other"}), "another audience"),
        (json!({"exp": now() - 1}), "expired"),
        (json!({"nbf": now() + 3000}), "not valid yet"),
        (json!({"exp": null}), "needs the claims"),
        (json!({"aud": null}), "needs the claims"),
        (json!({"iss": null}), "needs the claims"),
        (json!({"sub": null}), "names its user"),
    ] {
        unknown(call(ec.sign(&provider.claims(changes)), "ada").await, why);
    }

    let as_bob = unsigned(&json!({"alg": "ES256", "kid": "ec"}), &provider.claims(json!({"sub": "bob"})));
    unknown(call(format!("{as_bob}.{}", ec.sign(&good).rsplit_once('.').unwrap().1), "bob").await, "not signed");
    for token in [Key::ec("ec").sign(&good), secret.sign(&good), unsigned(&json!({"alg": "none"}), &good) + "."] {
        unknown(call(token, "ada").await, "signed");
    }

    let open = watch(store.process.sessions(&ec.sign(&provider.claims(json!({"exp": now() + 6}))))).await;
    unknown(end_of(open).await, "expired");
}

#[tokio::test]
async fn claims_give_the_tenant_and_the_roles() {
    let key = Key::ec("a");
    let provider = Provider::start(&[&key]).await;
    let url = format!("{}/keys", provider.url);
    let store = provider
        .store(&[
            ("CTXSTORE_JWT_JWKS_URL", &url),
            ("CTXSTORE_JWT_TENANT", ""),
            ("CTXSTORE_JWT_TENANT_CLAIM", "org"),
            ("CTXSTORE_JWT_ROLES_CLAIM", "scope"),
        ])
        .await;
    let client = |claims| store.process.sessions(&key.sign(&provider.claims(claims)));
    denied(create(client(json!({"org": "acme"})), "ada").await);
    denied(create(client(json!({"org": "acme", "scope": "ctxstore:read ctxstore:memory:write"})), "ada").await);
    unknown(create(client(json!({"scope": "ctxstore:write"})), "ada").await, "tenant");
    create(client(json!({"org": "other", "scope": "ctxstore:session:write ctxstore:all-users"})), "bob").await.unwrap();
    for (key, expected) in [(ADMIN_KEY, 0), ("stranger", 1)] {
        let all = ListSessionsRequest { app: "app".into(), ..Default::default() };
        assert_eq!(store.process.sessions(key).list_sessions(all).await.unwrap().get_ref().sessions.len(), expected);
    }
}

#[tokio::test]
async fn a_new_key_is_fetched_on_demand_but_unknown_keys_do_not_flood_the_provider() {
    let (old, new, start) = (Key::ec("old"), Key::ec("new"), Instant::now());
    let provider = Provider::start(&[&old]).await;
    let store = provider.store(&[]).await;
    let call = async |key: &Key| create(store.process.sessions(&key.sign(&provider.claims(json!({})))), "ada").await;
    for _ in 0..30 {
        unknown(call(&new).await, "not signed");
    }
    provider.publish(&[&old, &new]);
    eventually("the new key works", || async { call(&new).await.ok() }).await;
    call(&old).await.unwrap();
    assert!(provider.asked() <= 1 + start.elapsed().as_secs() / 5);
}

#[tokio::test]
async fn keys_outlast_the_providers_outage_and_end_when_it_withdraws_them() {
    let key = Key::ec("old");
    let provider = Provider::start(&[]).await;
    let store = provider.store(&[("CTXSTORE_JWT_REFRESH_INTERVAL", "1s")]).await;
    let client = || store.process.sessions(&key.sign(&provider.claims(json!({}))));
    refused(create(client(), "ada").await, Code::Unavailable, "IDENTITY_PROVIDER_UNAVAILABLE");

    provider.publish(&[&key]);
    eventually("the key works", || async { create(client(), "ada").await.ok() }).await;
    let open = watch(client()).await;
    provider.publish(&[]);
    let failures = || store.process.output().matches("cannot fetch the identity provider's keys").count();
    let before = failures();
    eventually("a fetch fails", || async { (failures() > before).then_some(()) }).await;
    create(client(), "ada").await.unwrap();

    provider.publish(&[&Key::ec("new")]);
    unknown(end_of(open).await, "not signed");
}
