//! The keys file: what each API key and each SPIFFE identity may do. It holds no secret.
//!
//! ```yaml
//! - name: backend
//!   sha256: 9f86d081...    # or `spiffe: spiffe://example.org/backend`
//!   tenant: acme
//!   apps: [travel]
//!   rights: {session: write, memory: read}
//! ```

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use aws_lc_rs::digest::{SHA256, digest};
use ctxstore_policy::yaml::{Field, Fields, Reader};

use super::{Caller, Right, caller::tenant_name, list};
use crate::{Error, Home, Result, check};

const FIELDS: &[&str] = &["name", "sha256", "spiffe", "tenant", "apps", "user", "rights", "expires"];

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Id {
    Sha256([u8; 32]),
    Spiffe(String),
}

impl Id {
    pub fn of_secret(secret: &str) -> Self {
        Self::Sha256(sha256(secret))
    }
}

pub(super) fn sha256(secret: &str) -> [u8; 32] {
    digest(&SHA256, secret.as_bytes()).as_ref().try_into().expect("32 bytes")
}

struct Entry {
    line: usize,
    caller: Arc<Caller>,
    expires: Option<SystemTime>,
}

#[derive(Default)]
pub struct Keys(HashMap<Id, Entry>);

impl Keys {
    /// Each problem names its line.
    pub fn parse(yaml: &str) -> Result<Self, Vec<String>> {
        let mut keys = Self::default();
        list::read(yaml, FIELDS, |reader, fields| {
            if let Some((id, entry)) = entry(reader, fields)
                && let Some(first) = keys.0.insert(id, entry)
            {
                reader.problem(fields.line, format!("this credential already has an entry on line {}", first.line));
            }
        })?;
        Ok(keys)
    }

    /// A new secret, and its entry for the file.
    pub fn generate(caller: &Caller, expires: Option<SystemTime>) -> (String, String) {
        let mut random = [0; 32];
        aws_lc_rs::rand::fill(&mut random).expect("the system has a source of randomness");
        let secret = format!("ctxk_{}", hex::encode(random));
        // JSON is YAML, and quotes whatever needs it.
        let json = |text: &str| serde_json::Value::from(text).to_string();
        let apps = caller.apps.as_ref().map_or(vec![json("*")], |apps| apps.iter().map(|app| json(app)).collect());
        let rights = Home::ALL.map(|home| format!("{}: {}", home.name(), caller.rights[home as usize].name()));
        let mut lines = vec![
            format!("- name: {}", json(&caller.name)),
            format!("  sha256: {}", json(&hex::encode(sha256(&secret)))),
            format!("  tenant: {}", json(&caller.tenant)),
            format!("  apps: [{}]", apps.join(", ")),
            format!("  rights: {{{}}}", rights.join(", ")),
        ];
        lines.extend(caller.user.as_ref().map(|user| format!("  user: {}", json(user))));
        lines.extend(expires.map(|time| format!("  expires: {}", humantime::format_rfc3339_seconds(time))));
        (secret, lines.join("\n") + "\n")
    }

    pub(super) fn caller(&self, id: &Id) -> Result<Arc<Caller>> {
        let entry = self.0.get(id).ok_or(Error::Unauthenticated(match id {
            Id::Sha256(_) => "unknown API key",
            Id::Spiffe(_) => "the client certificate's SPIFFE ID has no entry in the keys file",
        }))?;
        if entry.expires.is_some_and(|time| time <= SystemTime::now()) {
            return Err(Error::Unauthenticated("the credential has expired"));
        }
        Ok(entry.caller.clone())
    }
}

fn entry(reader: &mut Reader, fields: &Fields<'_>) -> Option<(Id, Entry)> {
    let [name, tenant, apps, rights] =
        ["name", "tenant", "apps", "rights"].map(|key| reader.required(fields, key, "a key"));
    let id = match (fields.get("sha256"), fields.get("spiffe")) {
        (field @ Some(_), None) => list::value(reader, field, hash),
        (None, field @ Some(_)) => list::value(reader, field, spiffe_id),
        _ => {
            reader.problem(fields.line, "a key needs either `sha256` or `spiffe`");
            None
        }
    };
    let name = list::value(reader, name, identifier);
    let tenant = list::value(reader, tenant, tenant_name);
    let apps = apps.map(|field| read_apps(reader, field));
    let rights = rights.map(|field| read_rights(reader, field));
    // A bad value leaves these two unset, but its problem fails the whole file. So does a blank one, such as a template
    // leaves, which would otherwise widen the key.
    let user = list::value(reader, fields.get("user"), one_user);
    let expires = list::value(reader, fields.get("expires"), time);
    let caller = Arc::new(Caller { name: name?, tenant: tenant?, apps: apps?, user, rights: rights? });
    Some((id?, Entry { line: fields.line, caller, expires }))
}

fn read_apps(reader: &mut Reader, field: Field<'_>) -> Option<Vec<String>> {
    let items = field.items();
    let apps: Vec<_> = items.iter().filter_map(|&item| list::value(reader, Some(item), identifier)).collect();
    if apps == ["*"] {
        return None;
    }
    if items.is_empty() || apps.iter().any(|app| app.contains('*')) {
        reader.problem(field.line, "`apps` takes names in full, or \"*\" alone for every app");
    }
    Some(apps)
}

fn read_rights(reader: &mut Reader, field: Field<'_>) -> [Right; 3] {
    let levels = Right::ALL.map(|right| (right.name(), right));
    if !field.is_map() {
        return [reader.choice(Some(field), &levels).unwrap_or_default(); 3];
    }
    let fields = reader.fields(Some(field), &Home::ALL.map(Home::name));
    Home::ALL.map(|home| reader.choice(fields.get(home.name()), &levels).unwrap_or_default())
}

fn identifier(text: &str) -> Result<String, &'static str> {
    check::id("", text).map(Into::into).map_err(|_| "must be at most 512 bytes, with no NUL")
}

fn one_user(text: &str) -> Result<String, &'static str> {
    if text == "*" { Err("names one user; leave it out for any user") } else { identifier(text) }
}

fn hash(text: &str) -> Result<Id, &'static str> {
    let bytes = hex::decode(text).ok().and_then(|bytes| bytes.try_into().ok());
    // What a script writes when the variable that should hold the secret is unset.
    if bytes == Some(sha256("")) {
        return Err("is the hash of an empty secret");
    }
    bytes.map(Id::Sha256).ok_or("takes the 64 hex digits of the secret's hash; `ctxstore key api` makes an entry")
}

fn spiffe_id(text: &str) -> Result<Id, &'static str> {
    let plain = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b));
    let valid = text.strip_prefix("spiffe://").is_some_and(|rest| rest.contains('/') && rest.split('/').all(plain));
    if valid { Ok(Id::Spiffe(text.into())) } else { Err("takes one ID in full, such as spiffe://example.org/backend") }
}

/// A date alone lasts to the end of that day, in UTC.
fn time(text: &str) -> Result<SystemTime, &'static str> {
    let day = humantime::parse_rfc3339(&format!("{text}T00:00:00Z")).map(|start| start + Duration::from_secs(86_400));
    day.or_else(|_| humantime::parse_rfc3339_weak(text))
        .map_err(|_| "takes a date such as 2030-01-31, or a time in UTC such as 2030-01-31T12:00:00Z")
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn fuzz_a_damaged_file_gives_keys_or_problems_with_their_lines() {
        let (apps, user) = (Some(vec!["travel".into()]), Some("ada".into()));
        let caller = Caller { name: "web".into(), tenant: "acme".into(), apps, user, rights: [Right::Read; 3] };
        let (secret, entry) = Keys::generate(&caller, Some(SystemTime::now() + Duration::from_secs(86_400)));
        let id = Id::of_secret(&secret);
        assert_eq!(*Keys::parse(&entry).unwrap().caller(&id).unwrap(), caller);

        let junk = ["", ":", "- ", "\n", "\t", "[", "}", "*", "&a ", "'", "é", "\0", "<<: ", "---\n", "9", "|"];
        let mut rng = StdRng::seed_from_u64(1);
        for () in ctxstore_fuzz::rounds(2000) {
            let (mut yaml, at) = (entry.clone(), rng.random_range(0..entry.len() - 8));
            yaml.replace_range(at..at + rng.random_range(0..8), junk.choose(&mut rng).unwrap());
            match Keys::parse(&yaml) {
                Ok(keys) => assert!(!keys.caller(&id).is_ok_and(|found| found.rights.contains(&Right::Write))),
                Err(problems) => assert!(!problems.is_empty() && problems.iter().all(|p| p.starts_with("line "))),
            }
        }
    }
}
