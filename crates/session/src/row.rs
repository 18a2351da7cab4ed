//! A session's row, and its form on the wire.

use std::time::SystemTime;

use ctxstore_json::Json;
use ctxstore_platform::{Error, Result, Scope, db::Row};
use ctxstore_proto::session as pb;

use crate::{
    Sessions,
    position::{Cursor, Revision},
};

/// Of a table alias or composite column called `s`.
pub const COLUMNS: &str = "(s).life, (s).user_id, (s).id, (s).title, (s).labels::text, (s).last_seq, (s).revision, \
    (s).replacements, (s).create_time, (s).update_time, (s).expire_time, (s).idle_ttl IS NOT NULL AS idle";

/// Picks the session `s` by the parameters $1 to $4.
pub const NAMED: &str = "(s.tenant, s.app, s.user_id, s.id) = ($1, $2, $3, $4)";
pub const LIVE: &str = "(s.expire_time IS NULL OR s.expire_time > now())";

pub const NOT_FOUND: Error = Error::NotFound("session");

pub fn revision(row: &Row) -> Revision {
    Revision { life: row.get("life"), number: row.get("revision") }
}

pub fn cursor(row: &Row) -> Cursor {
    Cursor { life: row.get("life"), sequence: row.get("last_seq"), replacements: row.get("replacements") }
}

impl Sessions {
    /// From a row of `COLUMNS`, without state.
    pub(crate) fn session<A>(&self, scope: &Scope<A>, row: &Row) -> Result<pb::Session> {
        let title = self.platform.load(scope, row.get("title"))?;
        Ok(pb::Session {
            app: scope.app().into(),
            user: row.get("user_id"),
            id: row.get("id"),
            title: Json::parse(&title).map_err(Error::internal)?.as_text().unwrap_or_default().into(),
            labels: serde_json::from_str(row.get("labels"))
                .map_err(|_| Error::internal("stored labels are damaged"))?,
            revision: revision(row).to_string(),
            last_sequence: row.get("last_seq"),
            create_time: Some(row.get::<_, SystemTime>("create_time").into()),
            update_time: ctxstore_event::timestamp(row.get("update_time")),
            expire_time: row.get::<_, Option<SystemTime>>("expire_time").map(Into::into),
            state: None,
        })
    }
}
