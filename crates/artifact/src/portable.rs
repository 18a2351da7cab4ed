//! A user's artifacts as an export: each version is an `artifact_version` item, followed by its `artifact_chunk`s.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use ctxstore_platform::{Error, Read, Result, Scope, Write, home::Exported, record::Step};
use ctxstore_proto::{
    artifact::{Kind, Retention, SaveArtifactRequest, save_artifact_request::Content},
    common::Ttl,
};
use futures::{TryStreamExt, stream::BoxStream};
use serde::{Deserialize, Serialize};

use crate::{
    address::Address,
    draft::Draft,
    intake::Intake,
    store::{BATCH, Store, owner},
    version::{Details, Version},
};

const VERSION: &str = "artifact_version";
const CHUNK: &str = "artifact_chunk";

#[derive(Serialize, Deserialize)]
struct Header {
    session: String,
    name: String,
    version: i64,
    /// This and `retention` are the contract's names in lower case, without their prefixes.
    kind: String,
    retention: String,
    size: u64,
    sha256: String,
    mime_type: String,
    details: Details,
    category: String,
    sensitive: bool,
    create_time: String,
    expire_time: Option<String>,
    idle_seconds: Option<f64>,
}

fn malformed(field: &str) -> Error {
    Error::invalid(VERSION, format_args!("has a missing or malformed {field}"))
}

impl Header {
    fn new(version: Version) -> Self {
        let word = |name: &str| name.split_once('_').unwrap_or_default().1.to_lowercase();
        let time = |time| humantime::format_rfc3339_micros(time).to_string();
        Self {
            session: version.address.session,
            name: version.address.name,
            version: version.number,
            kind: word(version.kind.as_str_name()),
            retention: word(version.retention.as_str_name()),
            size: version.size,
            sha256: hex::encode(version.sha256),
            mime_type: version.mime_type,
            details: version.details,
            category: version.category,
            sensitive: version.sensitive,
            create_time: time(version.create_time),
            expire_time: version.expire_time.map(time),
            idle_seconds: version.idle_seconds,
        }
    }

    /// The save that makes this version again, or `None` if it has expired since.
    fn into_draft(self, store: &Store, scope: &Scope<Write>) -> Result<Option<Draft>> {
        let kind = Kind::from_str_name(&format!("KIND_{}", self.kind.to_uppercase())).unwrap_or_default();
        let retention = Retention::from_str_name(&format!("RETENTION_{}", self.retention.to_uppercase()));
        let time = |text: &str| humantime::parse_rfc3339(text).map_err(|_| malformed("time"));
        let (created, expires) = (time(&self.create_time)?, self.expire_time.as_deref().map(time).transpose()?);
        if !(0..1 << 53).contains(&self.version) {
            return Err(malformed("version"));
        }
        if expires.is_some_and(|time| time <= SystemTime::now()) {
            return Ok(None);
        }
        let lifetime = match self.idle_seconds {
            Some(seconds) => Some(Duration::try_from_secs_f64(seconds).ok()),
            None => expires.map(|time| time.duration_since(created).ok()),
        };
        let duration =
            lifetime.map(|time| time.and_then(|time| time.try_into().ok()).ok_or_else(|| malformed("lifetime")));

        let Details { display_name, uri, reference, metadata } = self.details;
        let request = SaveArtifactRequest {
            content: Some(match kind {
                Kind::Bytes | Kind::Tombstone => Content::Data(Bytes::new()),
                Kind::Text => Content::Text(String::new()),
                Kind::TextJson => Content::TextJson(String::new()),
                Kind::Pointer => Content::Uri(reference.as_ref().map_or(uri, |reference| reference.uri(scope))),
                Kind::Unspecified => return Err(malformed("kind")),
            }),
            // A user's artifact may refer to one of the session that saved it.
            session: reference.filter(|_| self.session.is_empty()).map_or(self.session, |reference| reference.session),
            name: self.name,
            mime_type: self.mime_type,
            display_name,
            metadata_json: metadata.map(|json| json.get().to_owned()).unwrap_or_default(),
            category: self.category,
            sensitive: self.sensitive,
            retention: retention.ok_or_else(|| malformed("retention"))?.into(),
            ttl: Some(Ttl { duration: duration.transpose()?, since_last_use: self.idle_seconds.is_some() }),
            sha256: self.sha256,
            ..SaveArtifactRequest::default()
        };
        let (mut draft, _) = Draft::new(store.platform.policy(scope), scope, request, &mut Step::default())?;
        (draft.imported, draft.version.kind) = (true, kind);
        (draft.version.number, draft.version.create_time) = (self.version, created);
        Ok(Some(draft))
    }
}

fn item(kind: &str, json: &impl Serialize, data: Bytes) -> Result<Exported> {
    Ok(Exported { kind: kind.into(), json: serde_json::to_string(json).map_err(Error::internal)?, data })
}

impl Store {
    pub fn export_all(self, scope: Scope<Read>) -> BoxStream<'static, Result<Exported>> {
        const SQL: &str = "SELECT session, name, version FROM ctx_artifact.artifacts, LATERAL (
              SELECT version FROM ctx_artifact.live
              WHERE artifact = id AND version > CASE WHEN (session, name) = ($2, $3) THEN $4 ELSE -1 END
              ORDER BY version LIMIT $5) v
            WHERE owner = $1 AND (session, name) >= ($2, $3) ORDER BY session, name, version LIMIT $5";
        Box::pin(async_stream::try_stream! {
            let mut last = (String::new(), String::new(), -1_i64);
            loop {
                let rows = self.db.query(SQL, &[&owner(&scope), &last.0, &last.1, &last.2, &BATCH]).await?;
                if rows.is_empty() {
                    break;
                }
                for row in rows {
                    last = (row.get(0), row.get(1), row.get(2));
                    let (session, name, number) = &last;
                    let address = Address { session: session.clone(), name: name.clone() };
                    let Some((version, content)) = self.open(&scope, address, Some(*number), false).await? else {
                        continue;
                    };
                    let (mut chunks, mut offset) = (self.blobs.stream(content, 0..version.size).await?, 0);
                    yield item(VERSION, &Header::new(version), Bytes::new())?;
                    while let Some(data) = chunks.try_next().await? {
                        let place =
                            serde_json::json!({"session": session, "name": name, "version": number, "offset": offset});
                        offset += data.len();
                        yield item(CHUNK, &place, data)?;
                    }
                }
            }
        })
    }

    /// Returns how many versions it added. The checksum catches a chunk that is missing or out of order.
    pub async fn import_all(&self, scope: &Scope<Write>, mut items: BoxStream<'_, Result<Exported>>) -> Result<i64> {
        let (mut added, mut next) = (0, items.try_next().await?);
        while let Some(first) = next.take() {
            if first.kind != VERSION {
                return Err(Error::invalid("kind", format_args!("expected an {VERSION} item")));
            }
            let header: Header = serde_json::from_str(&first.json).map_err(|_| malformed("field"))?;
            let mut intake = None;
            if let Some(draft) = header.into_draft(self, scope)? {
                match self.describe(&scope.as_read(), draft.version.address.clone(), Some(draft.version.number)).await {
                    Err(Error::NotFound(_)) => intake = Some(Intake::new(self, scope.clone(), draft, true)),
                    known => drop(known?),
                }
            }
            loop {
                next = match &intake {
                    Some(intake) => intake.wait_for(items.try_next()).await??,
                    None => items.try_next().await?,
                };
                let Some(chunk) = next.take_if(|item| item.kind == CHUNK) else { break };
                if let Some(intake) = &mut intake {
                    intake.push(&chunk.data).await?;
                }
            }
            if let Some(intake) = intake {
                added += i64::from(!intake.publish().await?.repeated);
            }
        }
        Ok(added)
    }
}
