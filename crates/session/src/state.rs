//! State on the wire, and shared state without a session.

use std::collections::HashMap;

use ctxstore_json::value;
use ctxstore_platform::{
    Error, Read, Result, Scope, Write,
    db::{Conn, Row},
};
use ctxstore_proto::{
    common::{Encoding, Value},
    session as pb,
};

use crate::{Sessions, screen::Change};

/// Typed values as keys with JSON text.
pub fn from_wire(field: &str, values: &HashMap<String, Value>) -> Result<Vec<(String, Option<String>)>> {
    let json = |value| value::to_json(value).map_err(|error| Error::invalid(field, error));
    values.iter().map(|(key, value)| Ok((key.clone(), Some(json(value)?)))).collect()
}

/// The parameters that the SQL functions take for some changes.
pub fn columns(changes: &[Change]) -> (Vec<&str>, Vec<Option<&[u8]>>) {
    changes.iter().map(|change| (change.key.as_str(), change.value.as_deref())).unzip()
}

/// The session's own keys among a row's arrays `keys` and `values`, as they are stored.
pub fn own(row: &Row) -> Vec<Change> {
    let keys: Vec<String> = row.get::<_, Option<_>>("keys").unwrap_or_default();
    let values: Vec<Option<Vec<u8>>> = row.get::<_, Option<_>>("values").unwrap_or_default();
    let changes = keys.into_iter().zip(values).map(|(key, value)| Change { key, value });
    changes.filter(|change| !is_shared(&change.key)).collect()
}

pub fn is_shared(key: &str) -> bool {
    key.starts_with("app:") || key.starts_with("user:")
}

/// Applies changes to the session with this `life`, or to shared state alone if it is 0.
pub async fn change(conn: &Conn, scope: &Scope<Write>, life: i64, changes: &[Change]) -> Result<()> {
    let (keys, values) = columns(changes);
    let sql = "SELECT ctx_session.change_state($1, $2, $3, $4, $5, $6)";
    conn.execute(sql, &[&scope.tenant(), &scope.app(), &scope.user(), &life, &keys, &values]).await.map(drop)
}

impl Sessions {
    /// From a row's arrays `keys` and `values`.
    pub(crate) fn state<A>(&self, scope: &Scope<A>, row: &Row, encoding: Encoding) -> Result<pb::State> {
        let keys: Vec<String> = row.get::<_, Option<_>>("keys").unwrap_or_default();
        let values: Vec<Vec<u8>> = row.get::<_, Option<_>>("values").unwrap_or_default();
        let mut state = pb::State::default();
        let mut members = Vec::new();
        for (key, stored) in keys.into_iter().zip(values) {
            let json = self.platform.load(scope, stored)?;
            match encoding {
                Encoding::Unspecified => drop(state.values.insert(key, value::from_json(&json))),
                _ => members.push(format!("{}:{json}", ctxstore_json::quote(&key))),
            }
        }
        if encoding != Encoding::Unspecified {
            state.json = format!("{{{}}}", members.join(","));
        }
        Ok(state)
    }

    pub(crate) async fn shared_state(&self, scope: &Scope<Read>, encoding: Encoding) -> Result<(pb::State, usize)> {
        const SQL: &str = "SELECT array_agg(key) AS keys, array_agg(value) AS values, count(*)
            FROM ctx_session.visible_state($1, $2, $3, 0)";
        let row = self.db.query_one(SQL, &[&scope.tenant(), &scope.app(), &scope.user()]).await?;
        Ok((self.state(scope, &row, encoding)?, row.get::<_, i64>("count") as usize))
    }

    pub(crate) async fn change_shared_state(&self, scope: &Scope<Write>, changes: &[Change]) -> Result<()> {
        for Change { key, .. } in changes {
            if key.starts_with("user:") && scope.user().is_empty() {
                return Err(Error::invalid("user", "must be set to change `user:` keys"));
            }
            if !is_shared(key) {
                let problem = "without a session, every key must start with `user:` or `app:`; append an event instead";
                return Err(Error::invalid("state key", problem));
            }
        }
        self.patiently(|| async { change(&self.db.conn().await?, scope, 0, changes).await }).await
    }
}
