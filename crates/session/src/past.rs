//! A session as it was before an invocation: what a rewind goes back to, and a fork starts from.

use std::{
    collections::{BTreeMap, HashMap},
    time::SystemTime,
};

use ctxstore_platform::{Error, Read, Result, Scope};
use ctxstore_proto::artifact::Point;
use ctxstore_window::{Notes, Ranges, key};

use crate::{Sessions, position::Cursor, row::NOT_FOUND, state::is_shared};

/// A session's own keys, with JSON text.
pub type Values = BTreeMap<String, String>;

pub struct Past {
    /// Of the events before the invocation.
    pub notes: Notes,
    pub state: Values,
    pub point: Point,
}

impl Sessions {
    /// `at` is how far the session has notes. An invocation that was rewound can be named too.
    pub(crate) async fn past(&self, scope: &Scope<Read>, at: Cursor, invocation: &str) -> Result<Past> {
        const STORED: &str = "SELECT store_time FROM ctx_session.events WHERE life = $1 AND seq = $2";
        let (mut notes, invocation) = (self.notes(at.life, &Ranges::run(1, at.sequence)).await?, key(invocation));
        let first =
            notes.values().find(|note| note.invocation == invocation).ok_or(Error::NotFound("invocation"))?.sequence;
        let later = notes.split_off(&first);

        let stored: SystemTime = self.db.query_opt(STORED, &[&at.life, &first]).await?.ok_or(NOT_FOUND)?.get(0);
        let mut point = Point { time: Some(stored.into()), ..Point::default() };
        let saving: Vec<_> = later.values().filter(|note| note.saves_artifacts).map(|note| note.sequence).collect();
        self.each(scope, at.life, &saving, |event| {
            for (name, version) in event.doc()?.artifact_delta() {
                point.after.entry(name).or_insert(version);
            }
            Ok(())
        })
        .await?;
        Ok(Past { state: self.state_after(scope, at.life, &notes).await?, notes, point })
    }

    /// Rewind markers count like any event, since their deltas undo what they rewound.
    async fn state_after(&self, scope: &Scope<Read>, life: i64, notes: &Notes) -> Result<Values> {
        let initial =
            self.db.query("SELECT key, value FROM ctx_session.initial_state WHERE life = $1", &[&life]).await?;
        let mut state: Values = initial
            .iter()
            .map(|row| Ok((row.get(0), self.platform.load(scope, row.get(1))?)))
            .collect::<Result<_>>()?;
        let last_writers: HashMap<_, _> =
            notes.values().flat_map(|note| note.state_keys.iter().map(|key| (*key, note.sequence))).collect();
        let mut sequences: Vec<_> = last_writers.into_values().collect();
        sequences.sort_unstable();
        sequences.dedup();
        self.each(scope, life, &sequences, |event| {
            for (key, value) in event.doc()?.state_changes() {
                match value {
                    _ if is_shared(&key) => None,
                    Some(value) => state.insert(key, value),
                    None => state.remove(&key),
                };
            }
            Ok(())
        })
        .await?;
        Ok(state)
    }
}
