//! The right to read the audit trail, which unlike any other may reach across a tenant's apps.

use crate::{
    Admin, Call, Error, Home, Result, Scope,
    auth::{Caller, Right},
    peers::{Peer, Peers},
};

/// Proof that the records of a user, an app or a tenant may be read.
pub struct Oversight {
    tenant: String,
    app: Option<String>,
    user: Option<String>,
}

impl Oversight {
    pub fn tenant(&self) -> &str {
        &self.tenant
    }

    /// `None` means every app.
    pub fn app(&self) -> Option<&str> {
        self.app.as_deref()
    }

    /// `None` means every user.
    pub fn user(&self) -> Option<&str> {
        self.user.as_deref()
    }
}

impl From<&Scope<Admin>> for Oversight {
    fn from(scope: &Scope<Admin>) -> Self {
        Self { tenant: scope.tenant().into(), app: Some(scope.app().into()), user: Some(scope.user().into()) }
    }
}

impl Call {
    /// An empty `user` asks for every user of the app, and an empty `app` too for the whole tenant.
    pub fn oversee(&self, home: Home, app: &str, user: &str) -> Result<Oversight> {
        if !user.is_empty() {
            return Ok((&self.user_in::<Admin>(home, app, user)?).into());
        }
        let (_, caller) = self.aim(app, "")?;
        if !app.is_empty() {
            caller.all_users::<Admin>(home, app)?;
        } else if caller.apps.is_some() || caller.user.is_some() || caller.rights[home as usize] < Right::Admin {
            return Err(Error::Denied("this credential is no administrator of the whole tenant; name an app"));
        }
        Ok(Oversight { tenant: caller.tenant.clone(), app: (!app.is_empty()).then(|| app.into()), user: None })
    }
}

impl Peers {
    pub fn to_oversee(&self, home: Home, oversight: &Oversight, call: &Call) -> Result<Peer> {
        let caller = Caller {
            name: format!("service:{}", call.record().home.name()),
            tenant: oversight.tenant.clone(),
            apps: oversight.app.clone().map(|app| vec![app]),
            user: oversight.user.clone(),
            rights: Home::ALL.map(|other| if other == home { Right::Admin } else { Right::None }),
        };
        self.acting_as(home, caller, call)
    }
}
