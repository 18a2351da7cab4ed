//! Listing sessions. A page costs the same however many there are.

use ctxstore_platform::{AllUsers, Error, Read, Result, Scope, check, db::Param, page};
use ctxstore_proto::session as pb;

use crate::{
    Sessions,
    row::{COLUMNS, LIVE},
};

pub enum Whose {
    User(Scope<Read>),
    Everyone(AllUsers<Read>),
}

/// The update time, user and id of the last session given.
type Position = (f64, String, String);

impl Sessions {
    pub(crate) async fn list(
        &self,
        whose: Whose,
        request: &pb::ListSessionsRequest,
    ) -> Result<pb::ListSessionsResponse> {
        let scope = match whose {
            Whose::User(scope) => scope,
            Whose::Everyone(all) => all.user(""),
        };
        let encoding = check::encoding(request.encoding)?;
        let limit = check::page_size(request.page_size, 100, 1000)?;
        if !(0..=i64::from(i32::MAX)).contains(&request.skip) {
            return Err(Error::invalid("skip", "must be from 0 to 2,147,483,647"));
        }
        let mut labels = std::collections::BTreeMap::new();
        for (key, value) in &request.labels {
            labels.insert(check::id("labels", key)?, check::name("labels", value, check::MAX_ID_BYTES)?);
        }
        let labels = serde_json::json!(labels).to_string();
        let identity = (scope.app(), scope.user(), &labels, request.newest_first, request.by_id);
        let after: Option<Position> = page::position(&identity, &request.page_token)?;
        let (time, user, id) = after.clone().unwrap_or_default();
        for part in [&user, &id] {
            check::name("page_token", part, check::MAX_ID_BYTES)?;
        }
        // Later pages repeat the request, and must not skip again.
        let skip = if after.is_some() { 0 } else { request.skip };

        let mut matching = format!("FROM ctx_session.sessions s WHERE tenant = $1 AND app = $2 AND {LIVE}");
        // Every life passes the first test, which opens the index of the whole app.
        matching += if scope.user().is_empty() { " AND life <> 0" } else { " AND user_id = $3" };
        if !request.labels.is_empty() {
            matching += " AND labels @> $4::jsonb";
        }
        let (tenant, app, owner, budget) = (scope.tenant(), scope.app(), scope.user(), page::BUDGET_BYTES as i64);
        let params: &[&dyn Param] = &[&tenant, &app, &owner, &labels, &time, &user, &id, &limit, &skip, &budget];
        let sql = page_sql(request, &matching, !scope.user().is_empty(), after.is_some());
        let rows = self.db.query(&sql, params).await?;

        let mut reply = pb::ListSessionsResponse::default();
        let given = rows.iter().take_while(|row| row.get("fits")).count();
        for row in &rows[..given] {
            let state = request.include_state.then(|| self.state(&scope, row, encoding)).transpose()?;
            reply.sessions.push(pb::Session { state, ..self.session(&scope, row)? });
        }
        if given < rows.len() {
            let last = &rows[given - 1];
            let position: Position = (last.get("update_time"), last.get("user_id"), last.get("id"));
            reply.next_page_token = page::token(&identity, &position);
        }
        if request.include_total {
            reply.total_size = self.db.query_one(&format!("SELECT count(*) {matching}"), &params[..4]).await?.get(0);
        }
        Ok(reply)
    }
}

/// Selects a page and one row more. `fits` is false from the first row that is past the page's length or weight.
fn page_sql(request: &pb::ListSessionsRequest, matching: &str, one_user: bool, resuming: bool) -> String {
    let (direction, beyond) = if request.newest_first { (" DESC", "<") } else { ("", ">") };
    // The sort key with `time` as its time column, as a condition on the position and as an order.
    let key = |time: &'static str| {
        let parts = [(time, "$5", !request.by_id), ("user_id", "$6", !one_user), ("id", "$7", true)];
        let (columns, values): (Vec<_>, Vec<_>) = parts.iter().filter(|p| p.2).map(|p| (p.0, p.1)).unzip();
        let after = format!("AND ({}) {beyond} ({})", columns.join(", "), values.join(", "));
        (
            if resuming { after } else { String::new() },
            format!("{}{direction}", columns.join(&format!("{direction}, "))),
        )
    };
    let (after, order) = key("update_time");
    let candidates = if request.by_id {
        format!("SELECT * {matching} {after}")
    } else {
        // Quiet sessions come from an index in order. The few that are in use are sorted in.
        let (listed_after, listed_order) = key("listed_time");
        format!(
            "(SELECT * {matching} AND listed_time IS NOT NULL {listed_after} ORDER BY {listed_order} LIMIT $8 + $9 + 1)
             UNION ALL (SELECT * {matching} AND listed_time IS NULL {after})"
        )
    };
    let (mut weight, mut state) = ("octet_length(title) + octet_length(labels::text) + 1700".to_owned(), String::new());
    if request.include_state {
        let visible = "FROM ctx_session.visible_state($1, $2, (s).user_id, (s).life)";
        weight += &format!(" + (SELECT coalesce(sum(6 * octet_length(key) + octet_length(value) + 32), 0) {visible})");
        state =
            format!(", LATERAL (SELECT array_agg(key) AS keys, array_agg(value) AS values {visible} WHERE fits) state");
    }
    format!(
        "SELECT {COLUMNS}, fits {} FROM (
           SELECT s, row_number() OVER w AS n,
                  row_number() OVER w = 1 OR (row_number() OVER w <= $8 AND sum({weight}) OVER w <= $10) AS fits
           FROM (SELECT * FROM ({candidates}) c ORDER BY {order} LIMIT $8 + 1 OFFSET $9) s
           WINDOW w AS (ORDER BY {order} ROWS UNBOUNDED PRECEDING)) page {state} ORDER BY n",
        if request.include_state { ", state.*" } else { "" }
    )
}
