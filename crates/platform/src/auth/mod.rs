//! From a credential to a `Caller`.
//!
//! A bearer token decides if there is one, and the client certificate otherwise. A bad token never falls back on the
//! certificate.

mod caller;
mod claims;
mod jwks;
mod jwt;
mod keys;
mod list;
mod peer;
pub(crate) mod quota;
pub(crate) mod spiffe;

use std::{sync::Arc, time::Duration};

pub use caller::{Access, Admin, AllUsers, Caller, Read, Right, Scope, Sweep, Write, Writes};
use http::{HeaderValue, header::AUTHORIZATION};
pub use keys::Keys;
pub(crate) use peer::PeerKeys;

use self::{
    jwt::Jwt,
    keys::Id,
    spiffe::{Bundle, ClientChain},
};
use crate::{
    Error, Result, Settings,
    watched::{Watched, blame},
};

const KEYS: &str = "CTXSTORE_API_KEYS";
/// How often an open stream's credential is checked again.
const RECHECK: Duration = Duration::from_secs(1);

pub struct Authenticator(Mode);

enum Mode {
    Open(Arc<Caller>),
    Checked { keys: Watched<Keys>, jwt: Option<Arc<Jwt>>, bundle: Option<Watched<Bundle>> },
}

/// What a request shows to say who sent it.
#[derive(Clone)]
pub(crate) enum Credential {
    Missing,
    Header(HeaderValue),
    Certificate(Arc<ClientChain>),
    /// Another service, in this process or with a token that has been verified.
    Service(Arc<Caller>),
}

impl Credential {
    pub fn of(request: &http::request::Parts, chain: Option<&Arc<ClientChain>>, peers: &PeerKeys) -> Result<Self> {
        // Only code in this process can set an extension.
        if let Some(caller) = request.extensions.get::<Arc<Caller>>() {
            return Ok(Self::Service(caller.clone()));
        }
        let Some(header) = request.headers.get(AUTHORIZATION) else {
            return Ok(chain.cloned().map_or(Self::Missing, Self::Certificate));
        };
        Ok(match bearer(header).filter(|token| token.starts_with(peer::PREFIX)) {
            Some(token) => Self::Service(Arc::new(peers.verify(token, request.uri.path())?)),
            None => Self::Header(header.clone()),
        })
    }

    pub fn is_service(&self) -> bool {
        matches!(self, Self::Service(_))
    }
}

fn bearer(header: &HeaderValue) -> Option<&str> {
    let (scheme, token) = str::from_utf8(header.as_bytes()).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

impl Authenticator {
    /// Whether the operator has set up any way to authenticate, rightly or not.
    pub fn is_set(settings: &Settings) -> bool {
        settings.is_set(KEYS) || Jwt::is_set(settings) || settings.is_set(spiffe::BUNDLE)
    }

    /// `None` means that `settings` has noted a problem.
    pub fn read(settings: &mut Settings) -> Option<Self> {
        if !Self::is_set(settings) {
            let problem = "not set, and `serve` does not run without authentication; make a key with \
                           `ctxstore key api`, or set CTXSTORE_JWT_ISSUER";
            settings.problem("CTXSTORE_API_KEYS_FILE", problem);
        }
        if settings.is_set(spiffe::BUNDLE) && !settings.is_set(KEYS) {
            settings.problem("CTXSTORE_API_KEYS_FILE", "not set; it must list the SPIFFE IDs that may call");
        }
        let keys = Watched::read(settings, [KEYS], |[text]| blame(KEYS, Keys::parse(text)));
        let jwt = Jwt::is_set(settings).then(|| Jwt::read(settings));
        let bundle = (settings.is_set(spiffe::BUNDLE))
            .then(|| Watched::read(settings, [spiffe::BUNDLE], |[text]| Bundle::parse(text)));
        Some(Self(Mode::Checked { keys: keys?, jwt: jwt.flatten(), bundle: bundle.flatten() }))
    }

    /// Everyone is the administrator of the tenant `dev`. Only for loopback.
    pub fn open() -> Self {
        let rights = [Right::Admin; 3];
        Self(Mode::Open(Arc::new(Caller { name: "dev".into(), tenant: "dev".into(), apps: None, user: None, rights })))
    }

    pub(crate) async fn authenticate(&self, credential: &Credential) -> Result<Arc<Caller>> {
        const HOW: &str =
            "send the header `authorization: Bearer <credential>`, which clients take from CTXSTORE_TOKEN";
        match (&self.0, credential) {
            (_, Credential::Service(caller)) | (Mode::Open(caller), _) => Ok(caller.clone()),
            (Mode::Checked { keys, jwt, .. }, Credential::Header(header)) => {
                let token = bearer(header).ok_or(Error::Unauthenticated(HOW))?;
                match jwt {
                    Some(jwt) if token.bytes().filter(|&byte| byte == b'.').count() == 2 => jwt.caller(token).await,
                    _ => keys.get().caller(&Id::of_secret(token)),
                }
            }
            (Mode::Checked { keys, bundle: Some(bundle), .. }, Credential::Certificate(chain)) => {
                keys.get().caller(&Id::Spiffe(chain.identity(&bundle.get())?))
            }
            _ => Err(Error::Unauthenticated(HOW)),
        }
    }

    /// Waits until `credential` no longer makes its holder `caller`, and says why.
    ///
    /// A service's call never lapses by itself: it ends with the call or job that made it.
    pub(crate) async fn lapse(&self, credential: &Credential, caller: &Caller) -> Error {
        loop {
            tokio::time::sleep(RECHECK).await;
            match self.authenticate(credential).await {
                Ok(now) if *now == *caller => {}
                Ok(_) => return Error::Unauthenticated("the credential's rights have changed; call again"),
                Err(error) => return error,
            }
        }
    }
}
