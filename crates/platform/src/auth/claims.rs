//! What a verified JWT may do. Unless the operator says otherwise, its holder is the one user that `sub` names.

use serde_json::Value;

use super::{Caller, Right, caller::tenant_name};
use crate::{Error, Home, Result, Settings, check};

pub(super) struct Mapping {
    tenant: Source<String>,
    apps: Source<Vec<String>>,
    user_claim: String,
    roles_claim: Option<String>,
    /// What every token gets, before its roles.
    rights: [Right; 3],
}

enum Source<T> {
    Fixed(T),
    Claim(String),
}

impl<T> Source<T> {
    fn read(settings: &mut Settings, name: &str, parse: fn(&str) -> Result<T, &'static str>) -> Option<Self> {
        match (settings.optional::<String>(name), settings.optional(&format!("{name}_CLAIM"))) {
            (Some(text), None) => parse(&text).map(Self::Fixed).map_err(|e| settings.problem(name, e)).ok(),
            (None, Some(claim)) => Some(Self::Claim(claim)),
            _ => {
                settings.problem(name, format_args!("set either this, for every token, or {name}_CLAIM"));
                None
            }
        }
    }
}

impl Mapping {
    pub fn read(settings: &mut Settings) -> Option<Self> {
        let tenant = Source::read(settings, "CTXSTORE_JWT_TENANT", tenant_name);
        let split = |text: &str| Ok(text.split(',').map(|app| app.trim().to_owned()).collect());
        let apps = Source::read(settings, "CTXSTORE_JWT_APPS", split);
        let roles_claim: Option<String> = settings.optional("CTXSTORE_JWT_ROLES_CLAIM");
        let rights =
            settings.or("CTXSTORE_JWT_RIGHTS", if roles_claim.is_some() { "none" } else { "write" }.to_owned());
        let rights = Right::parse_each(&rights).map_err(|problem| settings.problem("CTXSTORE_JWT_RIGHTS", problem));
        let user_claim = settings.or("CTXSTORE_JWT_USER_CLAIM", "sub".to_owned());
        Some(Self { tenant: tenant?, apps: apps?, user_claim, roles_claim, rights: rights.ok()? })
    }

    pub fn caller(&self, claims: &Value) -> Result<Caller> {
        let tenant = match &self.tenant {
            Source::Fixed(tenant) => tenant.clone(),
            Source::Claim(name) => (id(claim(claims, name)).and_then(|tenant| tenant_name(&tenant).ok()))
                .ok_or(Error::Unauthenticated("the token's tenant claim is missing, or is no valid tenant name"))?,
        };
        let apps = match &self.apps {
            Source::Fixed(apps) => Some(apps.clone()).filter(|apps| apps != &["*"]),
            // A token cannot widen itself: here `*` is a name like any other.
            Source::Claim(name) => Some(items(claim(claims, name)).iter().filter_map(id).collect()),
        };

        let (mut rights, mut any_user) = (self.rights, false);
        let roles = self.roles_claim.iter().flat_map(|name| items(claim(claims, name)));
        for role in roles.filter_map(Value::as_str).flat_map(str::split_whitespace) {
            let (homes, level) = match role.split([':', '.']).collect::<Vec<_>>()[..] {
                ["ctxstore", level] => (Home::ALL.into(), level),
                ["ctxstore", home, level] => (Vec::from_iter(home.parse::<Home>()), level),
                _ => continue,
            };
            any_user |= level == "all-users" && homes.len() == Home::ALL.len();
            for home in homes {
                rights[home as usize] = rights[home as usize].max(Right::named(level).unwrap_or_default());
            }
        }

        let user = if any_user { None } else { Some(self.user(claims)?) };
        // One user's token is named by that user alone, so that erasing the user leaves no other name behind.
        let subject = user.clone().or_else(|| id(&claims["sub"])).unwrap_or_default();
        Ok(Caller { name: format!("jwt:{subject}"), tenant, apps, user, rights })
    }

    fn user(&self, claims: &Value) -> Result<String> {
        // Many providers let anyone type any address.
        let verified = &claims["email_verified"];
        if self.user_claim == "email" && verified != true && verified != "true" {
            return Err(Error::Unauthenticated("the token's e-mail address is not verified"));
        }
        id(claim(claims, &self.user_claim))
            .ok_or(Error::Unauthenticated("the token lacks the claim that names its user"))
    }
}

/// A claim's name may hold dots, as a URL does, or be a path such as `realm_access.roles`.
fn claim<'a>(claims: &'a Value, name: &str) -> &'a Value {
    claims.get(name).unwrap_or_else(|| name.split('.').fold(claims, |value, key| &value[key]))
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn id(value: &Value) -> Option<String> {
    let text = value.as_str().map(str::to_owned).or_else(|| value.as_u64().map(|number| number.to_string()))?;
    check::id("", &text).is_ok().then_some(text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Right::*, *};

    fn caller(settings: &[(&str, &str)], claims: Value) -> Result<Caller> {
        let settings = settings.iter().map(|(name, value)| (format!("CTXSTORE_JWT_{name}"), value.to_string()));
        Mapping::read(&mut Settings::new(settings)).unwrap().caller(&claims)
    }

    #[test]
    fn by_default_a_token_is_one_user_whatever_else_it_claims() {
        let settings = [("TENANT", "acme"), ("APPS", "a, b")];
        let claims = json!({"sub": "ada", "tenant": "other", "scope": "ctxstore:admin ctxstore:all-users"});
        let Caller { tenant, apps, user, rights, .. } = caller(&settings, claims).unwrap();
        assert_eq!(
            (&*tenant, apps.unwrap().join("+"), user.unwrap(), rights),
            ("acme", "a+b".into(), "ada".into(), [Write; 3])
        );
        for claims in [json!({}), json!({"sub": ""}), json!({"sub": ["ada"]}), json!({"sub": "a\0"})] {
            assert!(caller(&settings, claims).is_err());
        }
    }

    #[test]
    fn claims_are_found_where_providers_put_them() {
        let settings =
            [("TENANT_CLAIM", "https://example.org/org"), ("APPS_CLAIM", "azp"), ("ROLES_CLAIM", "realm_access.roles")];
        let with = |org: Value, roles: Value| {
            caller(
                &settings,
                json!({"sub": 7, "https://example.org/org": org, "azp": "*", "realm_access": {"roles": roles}}),
            )
        };
        let found = with(json!("org_1"), json!(["admin", "ctxstore:read", "ctxstore.memory.write"])).unwrap();
        assert_eq!(
            (found.rights, found.user.unwrap(), found.apps),
            ([Read, Write, Read], "7".into(), Some(vec!["*".into()]))
        );
        let found = with(json!(12), json!("openid ctxstore:all-users")).unwrap();
        assert_eq!((found.rights, found.user, &*found.tenant), ([None; 3], Option::None, "12"));
        assert!(with(json!("a"), json!("ctxstore:memory:all-users")).unwrap().user.is_some());
        assert!(with(json!("../a"), json!([])).is_err() && with(json!(null), json!([])).is_err());
    }

    #[test]
    fn an_email_address_names_a_user_only_if_it_is_verified() {
        let settings = [("TENANT", "acme"), ("APPS", "*"), ("USER_CLAIM", "email")];
        assert!(caller(&settings, json!({"email": "a@example.org", "email_verified": true})).is_ok());
        assert!(caller(&settings, json!({"email": "a@example.org", "email_verified": false})).is_err());
        assert!(caller(&settings, json!({"email": "a@example.org"})).is_err());
    }
}
