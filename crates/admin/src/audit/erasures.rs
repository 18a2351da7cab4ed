//! Keeps the records of an erased user out of the trail, although the database no longer says who that was.
//!
//! A replica may still hold such records, or be running a call that will end in one. So each writer watches the
//! fences, and remembers for a while, in memory alone, whose they were. One that slept through an erasure learns
//! only its app, and strips the users from all of that app's records that are older.

use std::{
    collections::HashMap,
    time::{Duration, Instant, SystemTime},
};

use ctxstore_platform::{Home, Result, db::Conn};
use ctxstore_proto::admin as pb;
use uuid::Uuid;

use super::{
    backlog::Rows,
    form,
    row::{self, Key, Link, Row},
};

/// Longer than any job may run.
const MEMORY: Duration = Duration::from_secs(3600);
/// Covers the time between an erasure's `end_time` and its commit.
const OVERLAP: Duration = Duration::from_secs(60);

pub struct Erasures {
    last_look: Instant,
    /// The erasures that were seen under way, each with its user's marks and when it was last heard of.
    seen: HashMap<Uuid, ([i64; 2], SystemTime)>,
    /// The time until which a user was being erased, by their mark.
    users: HashMap<i64, SystemTime>,
    /// The end of the last erasure that was missed, by tenant and app.
    missed: HashMap<(String, String), SystemTime>,
}

fn mark(tenant: &str, app: &str, user: &str) -> i64 {
    Link::Credential.of(tenant, app, user)
}

impl Erasures {
    pub fn new() -> Self {
        Self { last_look: Instant::now(), seen: HashMap::new(), users: HashMap::new(), missed: HashMap::new() }
    }

    pub fn since_last_look(&self) -> Duration {
        self.last_look.elapsed()
    }

    pub async fn look(&mut self, conn: &Conn, home: Home) -> Result<()> {
        let sql = format!(
            "SELECT receipt, tenant, app, user_id, 0::float8 FROM {0}.erasing UNION ALL
             SELECT receipt, tenant, app, NULL, greatest(extract(epoch FROM clock_timestamp() - end_time), 0)::float8
             FROM {0}.erased WHERE end_time > now() - make_interval(secs => $1)",
            home.schema()
        );
        // Ages, not times, since the database's clock is not this one.
        let (asked, now) = (Instant::now(), SystemTime::now());
        let rows = conn.query(&sql, &[&(self.last_look.elapsed() + OVERLAP).as_secs_f64()]).await?;
        self.last_look = asked;

        for row in rows {
            let (receipt, tenant, app) = (row.get(0), row.get(1), row.get(2));
            let until = now - Duration::from_secs_f64(row.get(4));
            if let Some(user) = row.get(3) {
                self.seen.insert(receipt, ([app, ""].map(|app| mark(tenant, app, user)), until));
            }
            if let Some((marks, _)) = self.seen.get(&receipt) {
                marks.iter().for_each(|&mark| raise(self.users.entry(mark).or_insert(until), until));
            } else {
                raise(self.missed.entry((tenant.into(), app.into())).or_insert(until), until);
            }
        }
        Ok(())
    }

    /// Removes what must not be stored. Returns how many records lost their user for want of knowing whose they were.
    pub fn screen(&mut self, rows: &mut Rows) -> Result<usize> {
        if self.users.is_empty() && self.missed.is_empty() {
            return Ok(0);
        }
        let is_touched = |key: &Key, row: &mut Row| {
            let (erased, missed) = self.verdict(key);
            row.first_start <= erased.max(missed)
        };
        let touched: Vec<_> = rows.extract_if(is_touched).collect();
        let mut stripped = 0;
        for (key, row) in touched {
            let (erased, missed) = self.verdict(&key);
            for record in row::decode(&row.records) {
                let record = record?;
                let started = Some(form::start(&record));
                if started <= erased {
                    continue;
                }
                let (key, record) = if started <= missed {
                    stripped += 1;
                    (Key { user: String::new(), credential: None, ..key.clone() }, strip(record))
                } else {
                    (key.clone(), record)
                };
                rows.entry(key.clone()).or_default().push(&key, &record);
            }
        }
        Ok(stripped)
    }

    /// Call it after `screen`, which may need what is older than that if the database was away.
    pub fn forget_old(&mut self) {
        let is_recent = |time: &SystemTime| time.elapsed().unwrap_or_default() < MEMORY;
        self.seen.retain(|_, (_, time)| is_recent(time));
        self.users.retain(|_, time| is_recent(time));
        self.missed.retain(|_, time| is_recent(time));
    }

    /// Calls of this row that started by the first time are dropped, and those that started by the second stripped.
    fn verdict(&self, key: &Key) -> (Option<SystemTime>, Option<SystemTime>) {
        let own = (!key.user.is_empty()).then_some((&key.app, &key.user));
        let people = || own.into_iter().chain(key.credential.as_ref().map(|(app, user)| (app, user)));
        let erased = people().filter_map(|(app, user)| self.users.get(&mark(&key.tenant, app, user))).max();
        let may_be_theirs = |(tenant, missed): &(String, String)| {
            *tenant == key.tenant && people().any(|(app, _)| app == missed || app.is_empty())
        };
        let missed = self.missed.iter().filter(|(app, _)| may_be_theirs(app)).map(|(_, until)| until).max();
        (erased.copied(), missed.copied())
    }
}

fn raise(known: &mut SystemTime, time: SystemTime) {
    *known = time.max(*known);
}

fn strip(record: pb::AuditRecord) -> pb::AuditRecord {
    let step = record.step.map(|step| pb::Step { operation: step.operation, ..Default::default() });
    pb::AuditRecord { caller: String::new(), session: String::new(), step, children: Vec::new(), ..record }
}
