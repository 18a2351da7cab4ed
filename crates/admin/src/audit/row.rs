//! A row of the `audit` table.

use std::{collections::BTreeSet, time::SystemTime};

use aws_lc_rs::digest::{SHA256, digest};
use ctxstore_platform::{Error, Home, Result, db::Conn};
use ctxstore_proto::admin as pb;
use prost::Message;

use super::form;

/// What the records of one row share.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Key {
    pub second: i64,
    pub tenant: String,
    pub app: String,
    pub user: String,
    /// The app and user of a one-user credential that was used on anything but its own user. Its name may be theirs,
    /// so their erasure must find the row. The app is empty if the call was for none of the credential's.
    pub credential: Option<(String, String)>,
}

impl Key {
    pub fn at(record: &pb::AuditRecord) -> Self {
        Self { second: form::end_micros(record) / 1_000_000, ..Self::default() }
    }
}

/// Something that rows are found by, beside their user.
#[derive(Clone, Copy)]
pub enum Link {
    Session,
    Invocation,
    Credential,
}

impl Link {
    pub fn of(self, tenant: &str, app: &str, id: &str) -> i64 {
        let text = [["session", "invocation", "credential"][self as usize], tenant, app, id].join("\0");
        i64::from_be_bytes(*digest(&SHA256, text.as_bytes()).as_ref().first_chunk().expect("a hash is longer"))
    }
}

#[derive(Default)]
pub struct Row {
    pub count: usize,
    pub records: Vec<u8>,
    pub first_start: Option<SystemTime>,
    links: BTreeSet<i64>,
    /// Most records repeat the session and invocation of the one before, which saves hashing them.
    last: [String; 2],
}

impl Row {
    pub fn push(&mut self, key: &Key, record: &pb::AuditRecord) {
        let invocations = form::steps(record).map(|step| (Link::Invocation, &step.invocation));
        for (link, id) in invocations.chain([(Link::Session, &record.session)]) {
            if !id.is_empty() && *id != self.last[link as usize] {
                self.links.insert(link.of(&key.tenant, &key.app, id));
                self.last[link as usize].clone_from(id);
            }
        }
        let start = form::start(record);
        self.first_start = Some(self.first_start.map_or(start, |first| first.min(start)));
        self.count += 1;
        record.encode_length_delimited(&mut self.records).expect("a vector grows");
    }
}

pub fn decode(mut records: &[u8]) -> impl Iterator<Item = Result<pb::AuditRecord>> {
    std::iter::from_fn(move || {
        (!records.is_empty()).then(|| pb::AuditRecord::decode_length_delimited(&mut records).map_err(Error::internal))
    })
}

pub async fn insert(conn: &Conn, home: Home, rows: impl Iterator<Item = (&Key, &Row)>) -> Result<()> {
    let (mut seconds, mut tenants, mut apps, mut users, mut links, mut records) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (key, row) in rows {
        seconds.push(key.second);
        tenants.push(key.tenant.as_str());
        apps.push(key.app.as_str());
        users.push(key.user.as_str());
        records.push(row.records.as_slice());
        let credential = key.credential.as_ref().map(|(app, user)| Link::Credential.of(&key.tenant, app, user));
        // As text, since `unnest` would flatten an array of arrays.
        let all: Vec<_> = row.links.iter().chain(&credential).map(i64::to_string).collect();
        links.push(format!("{{{}}}", all.join(",")));
    }
    let sql = format!(
        "INSERT INTO {}.audit (second, tenant, app, user_id, links, records)
         SELECT s, t, a, u, l::bigint[], r FROM unnest($1, $2, $3, $4, $5, $6) AS batch (s, t, a, u, l, r)",
        home.schema()
    );
    conn.execute(&sql, &[&seconds, &tenants, &apps, &users, &links, &records]).await.map(drop)
}
