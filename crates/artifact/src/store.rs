//! Publishing, finding and removing versions.

use std::sync::Arc;

use aws_lc_rs::digest::{Context, SHA256};
use bytes::Bytes;
use ctxstore_platform::{
    Db, Error, Platform, Read, Result, Scope, Sweep, Write, Writes,
    db::{Param, Tx},
};
use ctxstore_proto::artifact::Kind;

use crate::{
    address::Address,
    blobs::{Blobs, Cipher, Content, Written, interrupted},
    draft::Draft,
    version::Version,
};

/// How many rows one step of a sweep, a cascade or an erasure removes.
pub const BATCH: i64 = 1000;
/// The id of the artifact with the owner $1, the session $2 and the name $3.
pub const ARTIFACT_ID: &str = "(SELECT id FROM ctx_artifact.artifacts WHERE owner = $1 AND session = $2 AND name = $3)";
const MAX_HOPS: usize = 5;

#[derive(Clone)]
pub struct Store {
    pub platform: Arc<Platform>,
    pub db: Db,
    pub blobs: Arc<Blobs>,
}

pub struct Saved {
    pub version: Version,
    pub redacted: Vec<String>,
    /// An earlier call made the version, and this one stored nothing.
    pub repeated: bool,
}

/// A hash that tells any two lists of parts apart.
pub fn fingerprint<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut hash = Context::new(&SHA256);
    for part in parts {
        hash.update(&(part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    hash.finish().as_ref().into()
}

/// The key that a user's rows are found by.
pub fn owner<A>(scope: &Scope<A>) -> Vec<u8> {
    fingerprint([scope.tenant(), scope.app(), scope.user()].map(str::as_bytes))
}

pub fn request_conflict() -> Error {
    Error::Exists { reason: "REQUEST_CONFLICT", message: "this request_id was used for a different call" }
}

impl Store {
    /// One round trip and one commit.
    pub async fn publish(&self, scope: &Scope<Write>, draft: Draft, written: Written) -> Result<Saved> {
        const SQL: &str = "SELECT * FROM ctx_artifact.publish($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13,
            $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24)";
        let Draft { mut version, imported, ttl, screened, .. } = draft;
        let Version { address, mime_type, sha256, .. } = &version;
        let details = serde_json::to_string(&version.details).map_err(Error::internal)?;
        let said = ["save", &address.session, &address.name, version.kind.as_str_name(), mime_type, &details];
        let request = fingerprint(said.map(str::as_bytes).into_iter().chain([sha256.as_slice()]));
        #[rustfmt::skip]
        let params: &[&dyn Param] = &[
            &scope.tenant(), &scope.app(), &scope.user(), &owner(scope), &address.session, &address.name,
            &draft.request_id, &request,
            &written.id, &written.body.as_deref(), &written.cipher.as_ref().map(|key| key.wrap(&self.platform, scope)),
            &i32::from(version.kind), &i32::from(version.retention), &(version.size as i64), sha256, mime_type,
            &self.platform.store(scope, details, screened.seal || version.sensitive),
            &version.category, &version.sensitive,
            &ttl.map(|ttl| ttl.duration.as_secs_f64()), &ttl.is_some_and(|ttl| ttl.since_last_use),
            &draft.max_versions.map(i64::from),
            &imported.then_some(version.number), &imported.then_some(version.create_time),
        ];
        let row = self.db.query_one(SQL, params).await?;
        let repeated = match row.get("outcome") {
            "conflict" => return Err(request_conflict()),
            "lapsed" => return Err(interrupted()),
            outcome => outcome == "repeated",
        };
        if repeated {
            self.db.confirm_earlier_commits().await?;
        } else {
            written.published();
        }
        (version.number, version.create_time) = (row.get("number"), row.get("created"));
        version.expire_time = ttl.map(|ttl| version.create_time + ttl.duration);
        Ok(Saved { version, redacted: screened.redacted, repeated })
    }

    pub async fn describe(&self, scope: &Scope<Read>, address: Address, number: Option<i64>) -> Result<Version> {
        let sql = format!(
            "SELECT * FROM ctx_artifact.live WHERE artifact = {ARTIFACT_ID} AND version BETWEEN $4 AND $5
             ORDER BY version DESC LIMIT 1"
        );
        let (first, last) = (number.unwrap_or(0), number.unwrap_or(i64::MAX));
        let row = self.db.query_opt(&sql, &[&owner(scope), &address.session, &address.name, &first, &last]).await?;
        Version::from_row(&self.platform, scope, address, &row.ok_or(Error::NotFound("artifact"))?)
    }

    /// A version as it was saved. `is_use` restarts a lifetime that counts from the last use.
    pub async fn open(
        &self,
        scope: &Scope<Read>,
        address: Address,
        number: Option<i64>,
        is_use: bool,
    ) -> Result<Option<(Version, Content)>> {
        const SQL: &str = "SELECT * FROM ctx_artifact.open($1, $2, $3, $4, $5)";
        let row = self.db.query_opt(SQL, &[&owner(scope), &address.session, &address.name, &number, &is_use]).await?;
        let Some(row) = row else { return Ok(None) };
        let key: Option<Vec<u8>> = row.get("key");
        let cipher = key.map(|key| Cipher::unwrap(&self.platform, scope, key)).transpose()?;
        let content = match (row.get("blob"), row.get::<_, Option<&[u8]>>("body"), cipher) {
            (_, Some(body), Some(cipher)) => Content::Inline(cipher.open(0, body)?.into()),
            (Some(id), None, cipher) => Content::Objects { id, cipher: cipher.map(Arc::new) },
            (_, body, _) => Content::Inline(Bytes::copy_from_slice(body.unwrap_or_default())),
        };
        Ok(Some((Version::from_row(&self.platform, scope, address, &row)?, content)))
    }

    /// What a load gives a caller in `session`: references are followed, and a tombstone is not found.
    pub async fn resolve(
        &self,
        scope: &Scope<Read>,
        session: &str,
        mut address: Address,
        mut number: Option<i64>,
    ) -> Result<(Version, Content)> {
        for _ in 0..=MAX_HOPS {
            let found = self.open(scope, address, number, true).await?;
            let (version, content) =
                found.filter(|(version, _)| version.kind != Kind::Tombstone).ok_or(Error::NotFound("artifact"))?;
            let Some(reference) = &version.details.reference else { return Ok((version, content)) };
            (address, number) = (reference.target(session)?, Some(reference.version));
        }
        Err(Error::too_large("name", format_args!("{MAX_HOPS} references in a row")))
    }

    /// A transaction during which nothing else adds or removes a version of this user's.
    pub async fn lock(&self, scope: &Scope<impl Writes>) -> Result<Tx> {
        const SQL: &str = "SELECT pg_advisory_xact_lock(ctx_artifact.user_lock($1, $2, $3))";
        let tx = self.db.begin().await?;
        tx.execute(SQL, &[&scope.tenant(), &scope.app(), &scope.user()]).await?;
        Ok(tx)
    }

    /// As `lock`, for a caller's write, which an erasure shuts out.
    pub async fn write_alone(&self, scope: &Scope<Write>) -> Result<Tx> {
        let tx = self.lock(scope).await?;
        tx.execute("SELECT ctx_artifact.admit($1, $2, $3)", &[&scope.tenant(), &scope.app(), &scope.user()]).await?;
        Ok(tx)
    }

    /// Returns how many versions it removed that had not expired.
    pub async fn delete(&self, scope: &Scope<Write>, address: &Address, number: Option<i64>) -> Result<i64> {
        let sql = format!(
            "WITH gone AS (DELETE FROM ctx_artifact.versions
               WHERE artifact = {ARTIFACT_ID} AND ($4 IS NULL OR version = $4) RETURNING expire_time)
             SELECT count(*) FROM gone WHERE expire_time IS NULL OR expire_time > now()"
        );
        let tx = self.write_alone(scope).await?;
        let removed = tx.query_one(&sql, &[&owner(scope), &address.session, &address.name, &number]).await?.get(0);
        tx.commit().await?;
        Ok(removed)
    }

    /// Removes a batch of expired versions, and one of old request ids.
    pub async fn sweep(self, sweep: Sweep) -> Result<bool> {
        const DUE: &str = "SELECT tenant, app, user_id, array_agg(artifact), array_agg(version)
            FROM (SELECT artifact, version FROM ctx_artifact.versions
                  WHERE expire_time <= now() ORDER BY expire_time LIMIT $1) due
            JOIN ctx_artifact.artifacts ON id = artifact GROUP BY 1, 2, 3 ORDER BY random()";
        const EXPIRE: &str = "DELETE FROM ctx_artifact.versions
            WHERE (artifact, version) IN (SELECT * FROM unnest($1, $2)) AND expire_time <= now()";
        const FORGET: &str = "DELETE FROM ctx_artifact.requests WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM ctx_artifact.requests WHERE create_time < now() - interval '1 day'
            LIMIT $1 FOR UPDATE SKIP LOCKED))";
        let mut due = 0;
        for row in self.db.query(DUE, &[&BATCH]).await? {
            let (artifacts, versions): (Vec<i64>, Vec<i64>) = (row.get(3), row.get(4));
            due += versions.len() as i64;
            let tx = self.lock(&sweep.scope(row.get(0), row.get(1), row.get(2))).await?;
            tx.execute(EXPIRE, &[&artifacts, &versions]).await?;
            tx.commit().await?;
        }
        let forgotten = self.db.execute(FORGET, &[&BATCH]).await? as i64;
        Ok(due == BATCH || forgotten == BATCH)
    }
}
