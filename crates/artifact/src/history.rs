//! Carries a session's artifacts along on a rewind or a fork. New versions share their blobs with the old.

use std::{
    collections::{BTreeMap, HashMap},
    time::SystemTime,
};

use ctxstore_platform::{Result, Scope, Write, check};
use ctxstore_proto::artifact::{self as pb, Kind};

use crate::{
    store::{Store, fingerprint, owner, request_conflict},
    version::OCTET_STREAM,
};

/// The artifacts of the owner $1 and the session $2, each with the highest version that $3 and $4 allow it.
const BOUNDED: &str = "SELECT a.id, a.name, a.next_version, coalesce(b.highest, a.next_version) AS highest
    FROM ctx_artifact.artifacts a LEFT JOIN unnest($3, $4) b (name, highest) USING (name)
    WHERE a.owner = $1 AND a.session = $2";
/// Whether the version `v` of such an artifact `a` existed at the point, whose time is $5.
const EXISTED: &str = "v.artifact = a.id AND v.version <= a.highest AND ($5 IS NULL OR v.create_time <= $5)";
/// What a copy takes from its original.
const COPIED: &str =
    "kind, retention, blob, size, sha256, mime_type, details, category, sensitive, expire_time, idle_seconds";
const SHARE_BLOBS: &str = "UPDATE ctx_artifact.blobs SET refs = refs + uses
    FROM (SELECT blob, count(*) AS uses FROM copies GROUP BY blob) used WHERE id = blob";

pub struct Point {
    names: Vec<String>,
    highest: Vec<i64>,
    time: Option<SystemTime>,
}

impl Point {
    pub fn new(point: pb::Point) -> Result<Self> {
        let time = point.time.map(|time| check::time("point.time", time)).transpose()?;
        let mut bounds: BTreeMap<_, _> = point.before.into_iter().filter(|_| time.is_none()).collect();
        for (name, first) in point.after {
            let highest = bounds.entry(name).or_insert(i64::MAX);
            *highest = first.saturating_sub(1).min(*highest);
        }
        // An event may record any text, but no artifact has such a name.
        let (names, highest) = bounds.into_iter().filter(|(name, _)| !name.contains('\0')).unzip();
        Ok(Self { names, highest, time })
    }
}

impl Store {
    /// Returns the new versions by name.
    pub async fn restore(
        &self,
        scope: &Scope<Write>,
        session: &str,
        point: &Point,
        rewind_time: Option<SystemTime>,
        request_id: &str,
    ) -> Result<HashMap<String, i64>> {
        const EARLIER: &str = "SELECT fingerprint = $3 FROM ctx_artifact.requests WHERE owner = $1 AND id = $2";
        const REPLAY: &str = "SELECT a.name, made.version
            FROM ctx_artifact.requests r, unnest(r.artifacts, r.versions) made (id, version)
            JOIN ctx_artifact.artifacts a USING (id) WHERE r.owner = $1 AND r.id = $2";
        const REMEMBER: &str = "INSERT INTO ctx_artifact.requests VALUES ($1, $2, $3, $4, $5, now())";
        // A tombstone lasts as long as anything that it hides.
        let restore = format!(
            "WITH compared AS (
               SELECT a.*, latest.version AS latest, latest.kind AS latest_kind, latest.create_time AS saved,
                 (SELECT max(v.version) FROM ctx_artifact.live v WHERE {EXISTED}) AS wanted
               FROM ({BOUNDED}) a,
                 LATERAL (SELECT * FROM ctx_artifact.live WHERE artifact = a.id ORDER BY version DESC LIMIT 1) latest
             ), changed AS (
               SELECT * FROM compared WHERE coalesce(wanted <> latest, latest_kind <> $6) AND ($7 IS NULL OR saved <= $7)
             ), copies AS (
               INSERT INTO ctx_artifact.versions (artifact, version, create_time, {COPIED})
               SELECT id, next_version, coalesce($7, clock_timestamp()), {COPIED}
               FROM changed JOIN ctx_artifact.versions ON artifact = id AND version = wanted RETURNING blob
             ), tombstones AS (
               INSERT INTO ctx_artifact.versions (artifact, version, create_time, {COPIED})
               SELECT id, next_version, coalesce($7, clock_timestamp()), $6, CASE WHEN min(retention) = max(retention)
                   THEN min(retention) ELSE 0 END, NULL, 0, '', '{OCTET_STREAM}', '{{}}', '', false,
                 CASE WHEN every(expire_time IS NOT NULL) THEN max(expire_time) END, NULL
               FROM changed JOIN ctx_artifact.live ON artifact = id WHERE wanted IS NULL GROUP BY id, next_version
             ), shared AS ({SHARE_BLOBS})
             UPDATE ctx_artifact.artifacts a SET next_version = a.next_version + 1 FROM changed WHERE a.id = changed.id
             RETURNING a.name, changed.next_version, a.id"
        );
        let (owner, Point { names, highest, time }) = (owner(scope), point);
        let since_epoch = time.map(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        let said = serde_json::json!(["restore", session, names, highest, since_epoch]).to_string();
        let request = fingerprint([said.as_bytes()]);

        let tx = self.write_alone(scope).await?;
        let made = match tx.query_opt(EARLIER, &[&owner, &request_id, &request]).await?.map(|row| row.get(0)) {
            Some(false) => return Err(request_conflict()),
            Some(true) => tx.query(REPLAY, &[&owner, &request_id]).await?,
            None => {
                let tombstone = i32::from(Kind::Tombstone);
                let made =
                    tx.query(&restore, &[&owner, &session, names, highest, time, &tombstone, &rewind_time]).await?;
                if !request_id.is_empty() {
                    let [versions, artifacts] =
                        [1, 2].map(|at| made.iter().map(|row| row.get(at)).collect::<Vec<i64>>());
                    tx.execute(REMEMBER, &[&owner, &request_id, &request, &artifacts, &versions]).await?;
                }
                made
            }
        };
        tx.commit().await?;
        Ok(made.iter().map(|row| (row.get(0), row.get(1))).collect())
    }

    pub async fn copy(
        &self,
        scope: &Scope<Write>,
        session: &str,
        target: &str,
        Point { names, highest, time }: &Point,
    ) -> Result<pb::CopyArtifactsResponse> {
        let sql = format!(
            "WITH kept AS (
               SELECT a.name, v.* FROM ({BOUNDED}) a JOIN ctx_artifact.live v ON {EXISTED}
             ), names AS (
               INSERT INTO ctx_artifact.artifacts (owner, tenant, app, user_id, session, name, next_version)
               SELECT $1, $7, $8, $9, $6, name, max(version) + 1 FROM kept GROUP BY name
               ON CONFLICT DO NOTHING RETURNING id, name
             ), copies AS (
               INSERT INTO ctx_artifact.versions (artifact, version, create_time, {COPIED})
               SELECT id, version, create_time, {COPIED} FROM kept JOIN names USING (name) RETURNING blob
             ), shared AS ({SHARE_BLOBS})
             SELECT (SELECT count(*) FROM names), (SELECT count(*) FROM copies)"
        );
        let (tenant, app, user) = (scope.tenant(), scope.app(), scope.user());
        let tx = self.write_alone(scope).await?;
        let row =
            tx.query_one(&sql, &[&owner(scope), &session, names, highest, time, &target, &tenant, &app, &user]).await?;
        tx.commit().await?;
        Ok(pb::CopyArtifactsResponse { artifacts: row.get(0), versions: row.get(1) })
    }
}
