//! From a credential to a `Caller`.

mod caller;
mod keys;
mod list;
mod peer;

use std::sync::Arc;

pub use caller::{Access, Admin, AllUsers, Caller, Read, Right, Scope, Sweep, Write, Writes};
pub use keys::Keys;
pub(crate) use peer::PeerKeys;

use crate::{Error, Result, Settings};

pub enum Authenticator {
    /// Everyone is the administrator of the tenant `dev`. Only for loopback.
    Open(Arc<Caller>),
    Keys(Keys),
}

impl Authenticator {
    /// `None` if no way to authenticate is set.
    pub fn read(settings: &mut Settings) -> Option<Self> {
        let keys = Keys::parse(&settings.text("CTXSTORE_API_KEYS")?);
        keys.map_err(|problems| settings.problem("CTXSTORE_API_KEYS", problems.join("; "))).ok().map(Self::Keys)
    }

    pub fn open() -> Self {
        let rights = [Right::Admin; 3];
        Self::Open(Arc::new(Caller { name: "dev".into(), tenant: "dev".into(), apps: None, user: None, rights }))
    }

    pub(crate) async fn authenticate(&self, request: &http::request::Parts, peers: &PeerKeys) -> Result<Arc<Caller>> {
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
                if key.starts_with(peer::PREFIX) {
                    return peers.verify(key, request.uri.path()).map(Arc::new);
                }
                keys.caller(&keys::Id::of_secret(key))
            }
        }
    }
}
