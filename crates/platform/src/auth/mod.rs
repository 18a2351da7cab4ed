//! From a credential to a `Caller`.

mod caller;

use std::{collections::HashMap, sync::Arc};

use aws_lc_rs::digest::{SHA256, digest};
pub use caller::{Access, Admin, AllUsers, Caller, Read, Right, Scope, Sweep, Write, Writes};
use serde::Deserialize;

use crate::{Error, Result, Settings};

pub enum Authenticator {
    /// Everyone is the administrator of the tenant `dev`. Only for loopback.
    Open(Arc<Caller>),
    /// By the key's SHA-256 in hex.
    Keys(HashMap<String, Arc<Caller>>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Key {
    name: String,
    sha256: String,
    tenant: String,
    apps: Vec<String>,
    user: Option<String>,
    rights: HashMap<String, Right>,
}

impl Authenticator {
    /// `None` if no way to authenticate is set.
    pub fn read(settings: &mut Settings) -> Option<Self> {
        let text = settings.text("CTXSTORE_API_KEYS")?;
        let keys: Vec<Key> = serde_json::from_str(&text).map_err(|e| settings.problem("CTXSTORE_API_KEYS", e)).ok()?;
        let entry = |key: Key| {
            let rights = crate::Home::ALL.map(|home| key.rights.get(home.name()).copied().unwrap_or_default());
            let apps = Some(key.apps).filter(|apps| apps != &["*"]);
            (key.sha256, Arc::new(Caller { name: key.name, tenant: key.tenant, apps, user: key.user, rights }))
        };
        Some(Self::Keys(keys.into_iter().map(entry).collect()))
    }

    pub fn open() -> Self {
        let rights = [Right::Admin; 3];
        Self::Open(Arc::new(Caller { name: "dev".into(), tenant: "dev".into(), apps: None, user: None, rights }))
    }

    pub(crate) async fn authenticate(&self, request: &http::request::Parts) -> Result<Arc<Caller>> {
        // Only code in this process can set an extension.
        if let Some(caller) = request.extensions.get::<Arc<Caller>>() {
            return Ok(caller.clone());
        }
        match self {
            Self::Open(caller) => Ok(caller.clone()),
            Self::Keys(keys) => {
                let header = request.headers.get("authorization").and_then(|value| value.to_str().ok());
                let key = header.and_then(|value| value.strip_prefix("Bearer "));
                let key = key.ok_or(Error::Unauthenticated("send the header `authorization: Bearer <credential>`"))?;
                let found = keys.get(&hex::encode(digest(&SHA256, key.as_bytes())));
                found.cloned().ok_or(Error::Unauthenticated("unknown API key"))
            }
        }
    }
}
