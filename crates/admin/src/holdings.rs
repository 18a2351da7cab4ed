//! What the services hold and have queued for a user.

use std::{cmp::Reverse, time::SystemTime};

use ctxstore_platform::{Error, Read, Result, Scope, check, db::Row, home::Usage, page};
use ctxstore_proto::admin::{self as pb, job::State};
use futures::future::try_join_all;
use uuid::Uuid;

use crate::{
    Local, Route, Share, Spread, Unnamed, covered,
    merge::{Page, merge},
    wire,
};

pub async fn usage(spread: &Spread<'_>, request: &pb::GetUsageRequest) -> Result<pb::GetUsageResponse> {
    let shares = spread.for_user::<Read>(&request.app, &request.user, &request.services, Unnamed::Known)?;
    let services = covered(&shares);
    let ask = async |Share { home, proof, route }| match route {
        Route::Local(local) => {
            let describe = |usage: Usage| pb::Usage {
                service: wire(home),
                kind: usage.kind.into(),
                count: usage.count,
                bytes: usage.bytes,
                expiring: usage.expiring,
                first_expire_time: usage.first_expiry.map(Into::into),
                last_expire_time: usage.last_expiry.map(Into::into),
            };
            Ok::<_, Error>(local.holdings.usage(&proof).await?.into_iter().map(describe).collect())
        }
        Route::Remote(mut client) => {
            let request = pb::GetUsageRequest { services: vec![wire(home)], ..request.clone() };
            Ok(client.get_usage(request).await?.into_inner().usage)
        }
    };
    let asked: Vec<_> = shares.into_iter().map(ask).collect();
    Ok(pb::GetUsageResponse { usage: try_join_all(asked).await?.concat(), services })
}

pub async fn jobs(spread: &Spread<'_>, request: &pb::ListJobsRequest) -> Result<pb::ListJobsResponse> {
    let shares = spread.for_user::<Read>(&request.app, &request.user, &request.services, Unnamed::Known)?;
    let services = covered(&shares);
    let size = check::page_size(request.page_size, 100, 1000)?;
    let query = (&request.app, &request.user, request.unfinished_only);
    let before = page::position::<String>(&query, &request.page_token)?.map_or(Ok(Uuid::max()), |id| id.parse());
    let before = before.map_err(|_| Error::invalid("page_token", "is damaged"))?;

    let ask = async |Share { home, proof, route }| match route {
        Route::Local(local) => local.jobs(&proof, request.unfinished_only, before, size).await,
        Route::Remote(mut client) => {
            let request = pb::ListJobsRequest { services: vec![wire(home)], ..request.clone() };
            let reply = client.list_jobs(request).await?.into_inner();
            Ok(Page { items: reply.jobs, more: !reply.next_page_token.is_empty() })
        }
    };
    let asked: Vec<_> = shares.into_iter().map(ask).collect();
    // An id starts with its job's time.
    let Page { items: jobs, more } = merge(try_join_all(asked).await?, size as usize, |job| Reverse(job.id.clone()));
    let next_page_token = jobs.last().filter(|_| more).map(|job| page::token(&query, &job.id)).unwrap_or_default();
    Ok(pb::ListJobsResponse { jobs, next_page_token, services })
}

impl Local {
    async fn jobs(&self, scope: &Scope<Read>, unfinished: bool, before: Uuid, size: i64) -> Result<Page<pb::Job>> {
        let sql = format!(
            "SELECT id, kind, subject, state, attempts, error, create_time, run_at FROM {}.jobs
             WHERE tenant = $1 AND app = $2 AND user_id = $3 AND id < $4 AND (NOT $5 OR state IN ('queued', 'running'))
             ORDER BY id DESC LIMIT $6 + 1",
            self.db.home().schema()
        );
        let rows =
            self.db.query(&sql, &[&scope.tenant(), &scope.app(), &scope.user(), &before, &unfinished, &size]).await?;
        let describe = |row: &Row| pb::Job {
            id: row.get::<_, Uuid>("id").to_string(),
            service: wire(self.db.home()),
            kind: row.get("kind"),
            subject: row.get("subject"),
            state: match row.get("state") {
                "queued" => State::Queued,
                "running" => State::Running,
                "done" => State::Done,
                _ => State::Failed,
            }
            .into(),
            attempts: row.get("attempts"),
            reason: row.get("error"),
            create_time: Some(row.get::<_, SystemTime>("create_time").into()),
            run_time: Some(row.get::<_, SystemTime>("run_at").into()),
        };
        Ok(Page { items: rows.iter().map(describe).collect(), more: rows.len() as i64 > size })
    }
}
