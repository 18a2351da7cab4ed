//! The three services, and what each must be able to do with all that it holds on a user.

use std::{collections::BTreeMap, time::SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use ctxstore_proto::admin::Service;
use futures::stream::BoxStream;

use crate::{Admin, Db, Read, Result, Scope, Sweep, Write, db::Conn};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Home {
    Session,
    Memory,
    Artifact,
}

impl Home {
    pub const ALL: [Self; 3] = [Self::Session, Self::Memory, Self::Artifact];

    pub fn name(self) -> &'static str {
        ["session", "memory", "artifact"][self as usize]
    }

    pub fn schema(self) -> &'static str {
        ["ctx_session", "ctx_memory", "ctx_artifact"][self as usize]
    }

    /// The gRPC service's full name.
    pub fn service(self) -> &'static str {
        match self {
            Self::Session => "ctxstore.session.v1.SessionService",
            Self::Memory => "ctxstore.memory.v1.MemoryService",
            Self::Artifact => "ctxstore.artifact.v1.ArtifactService",
        }
    }

    /// A setting of this service alone, such as `CTXSTORE_SESSION_URI`.
    pub fn setting(self, suffix: &str) -> String {
        format!("CTXSTORE_{}_{suffix}", self.name().to_uppercase())
    }
}

impl From<Home> for Service {
    fn from(home: Home) -> Self {
        [Self::Session, Self::Memory, Self::Artifact][home as usize]
    }
}

impl std::str::FromStr for Home {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.into_iter().find(|home| home.name().eq_ignore_ascii_case(name));
        found.ok_or("expected session, memory or artifact")
    }
}

/// One item of an export, readable without ctxstore and free of the tenant, app and user.
pub struct Exported {
    /// Such as "session", "event" or "artifact_chunk".
    pub kind: String,
    /// A JSON object, decrypted.
    pub json: String,
    /// File content, about a MiB at most.
    pub data: Bytes,
}

/// How many things of each kind, such as "sessions".
pub type Counts = BTreeMap<&'static str, i64>;

impl Db {
    /// Adds to an erasure's receipt in the transaction that removes the things, so that no failure loses their count.
    pub async fn count_erased(&self, tx: &Conn, scope: &Scope<Admin>, counts: &[(&str, i64)]) -> Result<()> {
        let sql = format!(
            "UPDATE {}.erasing SET counts = (counts::jsonb || (
               SELECT jsonb_object_agg(kind, count + coalesce((counts::jsonb ->> kind)::bigint, 0))
               FROM unnest($4, $5) AS batch (kind, count)))::text
             WHERE tenant = $1 AND app = $2 AND user_id = $3",
            self.home().schema()
        );
        let (kinds, counts): (Vec<&str>, Vec<i64>) = counts.iter().copied().unzip();
        tx.execute(&sql, &[&scope.tenant(), &scope.app(), &scope.user(), &kinds, &counts]).await.map(drop)
    }
}

pub struct Usage {
    /// Such as "events" or "user_state".
    pub kind: &'static str,
    pub count: i64,
    pub bytes: i64,
    /// How many of them expire, and the first and last to do so.
    pub expiring: i64,
    pub first_expiry: Option<SystemTime>,
    pub last_expiry: Option<SystemTime>,
}

#[async_trait]
pub trait Holdings: Send + Sync + 'static {
    /// Everything held on the user, in memory that does not grow with it.
    fn export(&self, scope: Scope<Admin>) -> BoxStream<'static, Result<Exported>>;

    /// Restores an export, under the app's policy. What is already there is kept, so it can be run again.
    async fn import(&self, scope: &Scope<Admin>, items: BoxStream<'_, Result<Exported>>) -> Result<Counts>;

    /// What a model's provider holds for the user, which an erasure cannot reach.
    async fn provider_handles(&self, _scope: &Scope<Admin>) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Removes the user's rows, objects and cache entries, in bounded batches, and succeeds only if none is left.
    /// The caller has already shut out the user's writes and removed their jobs. Each batch calls `count_erased`.
    async fn erase(&self, scope: &Scope<Admin>) -> Result<()>;

    /// A session ended at `ended`: removes what has session retention, and with `cascade` all that came from it
    /// alone. Whatever was written after `ended` stays. It may be called again.
    async fn release_session(
        &self,
        scope: &Scope<Write>,
        session: &str,
        ended: SystemTime,
        cascade: bool,
    ) -> Result<Counts>;

    async fn usage(&self, scope: &Scope<Read>) -> Result<Vec<Usage>>;

    /// Roughly how many bytes a tenant stores here, for its quota.
    async fn stored_bytes(&self, sweep: &Sweep, tenant: &str) -> Result<i64>;

    /// Encrypts again, under the current key, everything that is under an older one. Returns how many values.
    async fn reseal(&self, sweep: &Sweep) -> Result<i64>;
}
