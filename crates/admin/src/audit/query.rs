//! Reads the trail, in the order in which the calls ended.

use std::{collections::BTreeMap, sync::Arc};

use async_stream::try_stream;
use ctxstore_platform::{Error, Home, Oversight, Result, check, db::Param, page};
use ctxstore_proto::admin as pb;
use futures::{Stream, future::try_join_all};

use super::{
    Trail, form,
    row::{self, Link},
};
use crate::{
    Route, Share, Spread, Unnamed, covered,
    merge::{Page, merge},
    wire,
};

const MICROS: i64 = 1_000_000;

/// A record's end in microseconds, negated if the newest come first, and its id.
type Position = (i64, String);

struct Query<'a> {
    session: &'a str,
    invocation: &'a str,
    /// The calls' ends, in microseconds.
    ended: std::ops::Range<i64>,
    newest_first: bool,
    after: Option<Position>,
    size: usize,
}

pub async fn list(spread: &Spread<'_>, request: &pb::ListAuditRecordsRequest) -> Result<pb::ListAuditRecordsResponse> {
    let (call, peers) = (&spread.call, &spread.service.platform.peers);
    let pb::ListAuditRecordsRequest { app, user, session, invocation, newest_first, .. } = request;
    let shares = spread.shares(
        &request.services,
        Unnamed::Known,
        |home| call.oversee(home, app, user),
        |home, oversight| peers.to_oversee(home, oversight, call),
    )?;
    let services = covered(&shares);
    if app.is_empty() && !(session.is_empty() && invocation.is_empty()) {
        return Err(Error::invalid("app", "must be given with a session or an invocation"));
    }

    let bound =
        |field, time: Option<_>, unset| time.map_or(Ok(unset), |time| check::time(field, time).map(form::micros));
    let ended = bound("start_time", request.start_time, 0)?..bound("end_time", request.end_time, i64::MAX)?;
    let filters = (app, user, session, invocation, &ended, newest_first);
    let query = &Query {
        session: check::name("session", session, check::MAX_ID_BYTES)?,
        invocation: check::name("invocation", invocation, check::MAX_ID_BYTES)?,
        ended: ended.clone(),
        newest_first: *newest_first,
        after: page::position(&filters, &request.page_token)?,
        size: check::page_size(request.page_size, 100, 1000)? as usize,
    };

    let mut asked = Vec::new();
    for Share { home, proof, route } in shares {
        asked.push(async move {
            match route {
                Route::Local(local) => local.trail.page(home, &proof, query).await,
                Route::Remote(mut client) => {
                    let request = pb::ListAuditRecordsRequest { services: vec![wire(home)], ..request.clone() };
                    let reply = client.list_audit_records(request).await?.into_inner();
                    Ok(Page { items: reply.records, more: !reply.next_page_token.is_empty() })
                }
            }
        });
    }
    let Page { items: records, more } = merge(try_join_all(asked).await?, query.size, |record| query.position(record));
    call.step().number("records", records.len());
    let next_page_token = records.last().filter(|_| more).map(|last| page::token(&filters, &query.position(last)));
    Ok(pb::ListAuditRecordsResponse { records, next_page_token: next_page_token.unwrap_or_default(), services })
}

impl Query<'_> {
    /// Turns a time into a distance along the listing, and back.
    fn along(&self, micros: i64) -> i64 {
        if self.newest_first { micros.saturating_neg() } else { micros }
    }

    fn position(&self, record: &pb::AuditRecord) -> Position {
        (self.along(form::end_micros(record)), record.id.clone())
    }

    fn matches(&self, record: &pb::AuditRecord) -> bool {
        self.ended.contains(&form::end_micros(record))
            && (self.session.is_empty() || record.session == self.session)
            && (self.invocation.is_empty() || form::steps(record).any(|step| step.invocation == self.invocation))
    }

    /// The first and last second that may hold a record of the page.
    fn seconds(&self, oldest: i64) -> (i64, i64) {
        let (first, last) = (oldest.max(self.ended.start / MICROS), self.ended.end / MICROS);
        match self.after.as_ref().map(|(after, _)| self.along(*after) / MICROS) {
            Some(reached) if self.newest_first => (first, last.min(reached)),
            Some(reached) => (first.max(reached), last),
            None => (first, last),
        }
    }

    fn link(&self, tenant: &str, app: &str) -> Option<i64> {
        let mut given = [(Link::Invocation, self.invocation), (Link::Session, self.session)].into_iter();
        given.find(|(_, id)| !id.is_empty()).map(|(link, id)| link.of(tenant, app, id))
    }

    /// Takes the tenant, app, user and link, the first and last second, the last row's second and id, and a limit.
    fn sql(&self, home: Home, oversight: &Oversight) -> String {
        let whose = match (oversight.app(), oversight.user()) {
            // Unauthenticated calls have no tenant.
            (None, _) => "(tenant = $1 OR tenant = '')",
            (Some(_), None) => "tenant = $1 AND app = $2",
            (Some(_), Some(_)) => "tenant = $1 AND app = $2 AND user_id = $3",
        };
        // OFFSET keeps the planner from walking all of an app's rows in order, in the hope of meeting the link early.
        let linked = if self.link("", "").is_some() { "AND links @> ARRAY[$4] OFFSET 0" } else { "" };
        let (past, order) = if self.newest_first { ("<", "DESC") } else { (">", "ASC") };
        format!(
            "SELECT second, id, app, user_id, records
             FROM (SELECT * FROM {}.audit WHERE second BETWEEN $5 AND $6 AND {whose} {linked}) found
             WHERE (second, id) {past} ($7, $8) ORDER BY second {order}, id {order} LIMIT $9",
            home.schema()
        )
    }
}

impl Trail {
    pub(crate) fn all_of(
        self: &Arc<Self>,
        home: Home,
        oversight: Oversight,
    ) -> impl Stream<Item = Result<pb::AuditRecord>> + use<> {
        let this = self.clone();
        try_stream! {
            let ended = 0..form::micros(std::time::SystemTime::now());
            let mut query = Query { session: "", invocation: "", ended, newest_first: false, after: None, size: 1000 };
            loop {
                let Page { items, more } = this.page(home, &oversight, &query).await?;
                query.after = items.last().map(|last| query.position(last));
                for record in items {
                    yield record;
                }
                if !more {
                    break;
                }
            }
        }
    }

    async fn page(
        self: &Arc<Self>,
        home: Home,
        oversight: &Oversight,
        query: &Query<'_>,
    ) -> Result<Page<pb::AuditRecord>> {
        if query.after.is_none() {
            self.flush(home).await?;
        }
        let (tenant, app, user) = (oversight.tenant(), oversight.app().unwrap_or_default(), oversight.user());
        let (sql, link) = (query.sql(home, oversight), query.link(tenant, app));
        let (first, last) = query.seconds(self.oldest_second());
        let mut reached = if query.newest_first { (last, i64::MAX) } else { (first, 0) };

        // Within a second, rows are in no order. A batch that was sent twice leaves each record here once.
        let mut found = BTreeMap::new();
        let mut limit: i64 = 16;
        'rows: loop {
            let params: [&dyn Param; 9] = [&tenant, &app, &user, &link, &first, &last, &reached.0, &reached.1, &limit];
            let rows = self.writers[&home].db.query(&sql, &params).await?;
            let mut bytes = 0;
            for row in &rows {
                if found.len() > query.size && row.get::<_, i64>("second") != reached.0 {
                    break 'rows;
                }
                reached = (row.get("second"), row.get("id"));
                bytes += row.get::<_, &[u8]>("records").len();
                for record in row::decode(row.get("records")) {
                    let record = pb::AuditRecord { app: row.get("app"), user: row.get("user_id"), ..record? };
                    let position = Some(query.position(&record));
                    if position > query.after && query.matches(&record) {
                        found.insert(position, record);
                    }
                    if found.len() > query.size + 1 {
                        found.pop_last();
                    }
                }
            }
            if (rows.len() as i64) < limit {
                break;
            }
            if bytes < 1 << 20 {
                limit = (limit * 4).min(1024);
            }
        }
        let more = found.len() > query.size;
        Ok(Page { items: found.into_values().take(query.size).collect(), more })
    }
}
