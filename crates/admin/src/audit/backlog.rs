//! The rows that one service has yet to store.

use std::{collections::HashMap, mem::take, time::Duration};

use ctxstore_platform::record::Record;

use super::{
    form,
    row::{Key, Row},
};

/// What is kept while the database is away.
const MAX_BYTES: usize = 32 << 20;
/// What a row costs beside its records.
const ROW_BYTES: usize = 400;
/// Unauthenticated calls are counted for this long and then stored as one record, so strangers cannot fill the table.
const STRANGERS_WINDOW: Duration = Duration::from_secs(10);

pub type Rows = HashMap<Key, Row>;

#[derive(Default)]
pub struct Backlog {
    rows: Rows,
    bytes: usize,
    /// The first such call and their number, by RPC and reason.
    strangers: HashMap<(&'static str, String), (Record, i64)>,
}

impl Backlog {
    /// False if there was no room for it.
    pub fn push(&mut self, record: Record) -> bool {
        if record.caller.is_none() {
            self.strangers.entry((record.rpc, record.reason.clone())).or_insert((record, 0)).1 += 1;
            return true;
        }
        let has_room = self.bytes < MAX_BYTES;
        if has_room {
            self.add(record);
        }
        has_room
    }

    /// With `all`, also the counts of unauthenticated calls whose window is still open.
    pub fn take(&mut self, all: bool) -> Rows {
        let is_due = |first: &Record| all || first.start.elapsed().is_ok_and(|age| age >= STRANGERS_WINDOW);
        let due: Vec<_> = self.strangers.extract_if(|_, (first, _)| is_due(first)).collect();
        for (_, (mut first, calls)) in due {
            first.main.number("calls", calls);
            first.trace.parent = None;
            self.add(first);
        }
        self.bytes = 0;
        take(&mut self.rows)
    }

    fn add(&mut self, mut record: Record) {
        let credential = record.caller.as_deref().filter(|_| !record.anonymous).and_then(|caller| {
            let user = caller.user.as_ref().filter(|user| !user.is_empty())?;
            let app = if caller.apps.as_ref().is_none_or(|apps| apps.contains(&record.app)) { &record.app } else { "" };
            (*user != record.user || app != record.app).then(|| (app.to_owned(), user.clone()))
        });
        let (tenant, app, user) = (record.tenant().into(), take(&mut record.app), take(&mut record.user));
        let record = form::to_wire(record);
        let key = Key { tenant, app, user, credential, ..Key::at(&record) };

        if let Some(row) = self.rows.get_mut(&key) {
            let before = row.records.len();
            row.push(&key, &record);
            self.bytes += row.records.len() - before;
        } else {
            let mut row = Row::default();
            row.push(&key, &record);
            self.bytes += row.records.len() + ROW_BYTES;
            self.rows.insert(key, row);
        }
    }
}
