//! Where an artifact lives within its user's data, and the `artifact://` URIs that say so.

use ctxstore_platform::{Error, Result, Scope, check};
use serde::{Deserialize, Serialize};

const USER_PREFIX: &str = "user:";
pub const MAX_NAME_BYTES: usize = 1024;

#[derive(Clone)]
pub struct Address {
    /// Empty for `user:` names.
    pub session: String,
    pub name: String,
}

impl Address {
    pub fn new(session: &str, name: &str) -> Result<Self> {
        let bare = name.strip_prefix(USER_PREFIX);
        if check::name("name", bare.unwrap_or(name), MAX_NAME_BYTES)?.is_empty() {
            return Err(Error::invalid("name", "must not be empty"));
        }
        Ok(match bare {
            None if !session.is_empty() => Self { session: check::id("session", session)?.into(), name: name.into() },
            _ => Self { session: String::new(), name: format!("{USER_PREFIX}{}", bare.unwrap_or(name)) },
        })
    }

    pub fn uri<A>(&self, scope: &Scope<A>, version: i64) -> String {
        uri(scope, &self.session, &self.name, version)
    }
}

fn root<A>(scope: &Scope<A>, session: &str) -> String {
    let infix = if session.is_empty() { "" } else { "/sessions/" };
    format!("artifact://apps/{}/users/{}{infix}{session}/artifacts/", scope.app(), scope.user())
}

fn uri<A>(scope: &Scope<A>, session: &str, name: &str, version: i64) -> String {
    format!("{}{name}/versions/{version}", root(scope, session))
}

/// A pointer to another version. It has no room for an app or a user, so it cannot lead out of its scope.
#[derive(Clone, Serialize, Deserialize)]
pub struct Reference {
    pub session: String,
    pub name: String,
    pub version: i64,
}

impl Reference {
    /// `None` for a URI of another scheme. `session` is the caller's.
    pub fn parse<A>(scope: &Scope<A>, session: &str, uri: &str) -> Result<Option<Self>> {
        if !uri.starts_with("artifact://") {
            return Ok(None);
        }
        let found =
            [session, ""].into_iter().find_map(|session| Some((session, uri.strip_prefix(&root(scope, session))?)));
        let (session, rest) = found.ok_or_else(|| {
            Error::invalid(
                "uri",
                "a reference must be a canonical URI of this app and user, and of this session or none",
            )
        })?;
        let reference = rest.rsplit_once("/versions/").and_then(|(name, digits)| {
            let version = digits.parse().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))?;
            Address::new(session, name).is_ok().then(|| Self { session: session.into(), name: name.into(), version })
        });
        reference.map(Some).ok_or_else(|| Error::invalid("uri", "a reference must end in NAME/versions/NUMBER"))
    }

    /// In a fork, a reference to its own session means the fork.
    pub fn held_by(mut self, holder: &Address) -> Self {
        if !self.session.is_empty() && !holder.session.is_empty() {
            self.session.clone_from(&holder.session);
        }
        self
    }

    /// The target, for a caller in `session`.
    pub fn target(&self, session: &str) -> Result<Address> {
        if !self.session.is_empty() && self.session != session {
            return Err(Error::invalid("session", "this artifact refers to one of another session"));
        }
        Address::new(&self.session, &self.name)
    }

    pub fn uri<A>(&self, scope: &Scope<A>) -> String {
        uri(scope, &self.session, &self.name, self.version)
    }
}
