//! Who is calling, and the proofs that store code demands before it touches a row.

use std::{marker::PhantomData, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{Error, Home, Result, check};

/// Each level includes the ones before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Right {
    #[default]
    None,
    Read,
    Write,
    Admin,
}

impl Right {
    pub const ALL: [Self; 4] = [Self::None, Self::Read, Self::Write, Self::Admin];

    pub fn name(self) -> &'static str {
        ["none", "read", "write", "admin"][self as usize]
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|right| right.name().eq_ignore_ascii_case(name.trim()))
    }

    /// `write` for all services, or `session=write,memory=read`.
    pub fn parse_each(text: &str) -> Result<[Self; 3], &'static str> {
        const EXPECTED: &str = "expected none, read, write or admin, or a list such as session=write,memory=read";
        if let Some(right) = Self::named(text) {
            return Ok([right; 3]);
        }
        let mut rights = [Self::None; 3];
        for pair in text.split(',') {
            let (home, right) = pair.split_once('=').ok_or(EXPECTED)?;
            rights[home.trim().parse::<Home>()? as usize] = Self::named(right).ok_or(EXPECTED)?;
        }
        Ok(rights)
    }
}

/// A tenant's name is safe as it is in a path, a label and a log line.
pub(super) fn tenant_name(name: &str) -> Result<String, &'static str> {
    let valid = name.len() <= 64
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    valid
        .then(|| name.into())
        .ok_or("must be 1 to 64 letters, digits, `.`, `_` or `-`, and start with a letter or digit")
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Caller {
    /// Names the credential in the audit trail.
    pub name: String,
    pub tenant: String,
    /// `None` means every app of the tenant.
    pub apps: Option<Vec<String>>,
    /// `None` means any user. Empty, which only another service can be, means what the app shares and no user.
    pub user: Option<String>,
    /// Indexed by `Home`.
    pub rights: [Right; 3],
}

pub trait Access: Send + Sync + 'static {
    const RIGHT: Right;
}

/// An access that may write.
pub trait Writes: Access {}

pub enum Read {}
pub enum Write {}
pub enum Admin {}

impl Access for Read {
    const RIGHT: Right = Right::Read;
}
impl Access for Write {
    const RIGHT: Right = Right::Write;
}
impl Access for Admin {
    const RIGHT: Right = Right::Admin;
}
impl Writes for Write {}
impl Writes for Admin {}

/// Proof that one user's data may be used. The user is empty for what the whole app shares.
///
/// Only this crate can make one: from a credential, or for a job that such a scope queued.
pub struct Scope<A> {
    owner: Arc<[String; 3]>,
    access: PhantomData<A>,
}

/// Proof that the data of every user of an app may be used.
pub struct AllUsers<A>(Scope<A>);

/// Proof that the code runs as the service's own upkeep, across tenants.
pub struct Sweep(pub(crate) ());

impl<A> Scope<A> {
    pub(crate) fn new(tenant: &str, app: &str, user: &str) -> Self {
        Self { owner: Arc::new([tenant.into(), app.into(), user.into()]), access: PhantomData }
    }

    pub fn tenant(&self) -> &str {
        &self.owner[0]
    }

    pub fn app(&self) -> &str {
        &self.owner[1]
    }

    pub fn user(&self) -> &str {
        &self.owner[2]
    }

    pub fn as_read(&self) -> Scope<Read> {
        Scope { owner: self.owner.clone(), access: PhantomData }
    }

    /// Whoever may read a user's data may read what that user's app shares.
    pub fn app_wide(&self) -> Scope<Read> {
        Scope::new(self.tenant(), self.app(), "")
    }
}

impl<A: Writes> Scope<A> {
    pub fn as_write(&self) -> Scope<Write> {
        Scope { owner: self.owner.clone(), access: PhantomData }
    }
}

impl<A> Clone for Scope<A> {
    fn clone(&self) -> Self {
        Self { owner: self.owner.clone(), access: PhantomData }
    }
}

impl<A> AllUsers<A> {
    pub fn tenant(&self) -> &str {
        self.0.tenant()
    }

    pub fn app(&self) -> &str {
        self.0.app()
    }

    pub fn user(&self, user: &str) -> Scope<A> {
        Scope::new(self.tenant(), self.app(), user)
    }
}

impl Sweep {
    /// The scope of a row that the upkeep found.
    pub fn scope(&self, tenant: &str, app: &str, user: &str) -> Scope<Write> {
        Scope::new(tenant, app, user)
    }
}

impl Caller {
    pub(crate) fn user<A: Access>(&self, home: Home, app: &str, user: &str) -> Result<Scope<A>> {
        check::id("user", user)?;
        self.require::<A>(home, app)?;
        if self.user.as_deref().is_some_and(|own| own != user) {
            return Err(Error::Denied("this credential is for another user"));
        }
        Ok(Scope::new(&self.tenant, app, user))
    }

    pub(crate) fn app_wide<A: Access>(&self, home: Home, app: &str) -> Result<Scope<A>> {
        self.require::<A>(home, app)?;
        if self.user.as_deref().is_some_and(|user| !user.is_empty()) && A::RIGHT > Right::Read {
            return Err(Error::Denied("a credential for one user cannot change what the whole app shares"));
        }
        Ok(Scope::new(&self.tenant, app, ""))
    }

    pub(crate) fn all_users<A: Access>(&self, home: Home, app: &str) -> Result<AllUsers<A>> {
        self.require::<A>(home, app)?;
        if self.user.is_some() {
            return Err(Error::Denied("this credential is for one user; name that user"));
        }
        Ok(AllUsers(Scope::new(&self.tenant, app, "")))
    }

    fn require<A: Access>(&self, home: Home, app: &str) -> Result<()> {
        check::id("app", app)?;
        if self.apps.as_ref().is_some_and(|apps| !apps.iter().any(|own| own == app)) {
            return Err(Error::Denied("this credential is not for that app"));
        }
        if self.rights[home as usize] < A::RIGHT {
            return Err(Error::Denied(match A::RIGHT {
                Right::Admin => "this credential lacks the admin right on this service",
                Right::Write => "this credential lacks the write right on this service",
                _ => "this credential lacks the read right on this service",
            }));
        }
        Ok(())
    }
}
