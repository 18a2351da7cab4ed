//! Erasure of a user, in three phases that every service passes together.
//!
//! Each phase can be run again, and a service's progress is in its `erasing` table, so any replica resumes an erasure
//! that was interrupted. The user's row there is the fence that refuses their writes.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use ctxstore_platform::{
    Admin, Call, Error, Result, Scope,
    db::{Param, Row},
};
use ctxstore_proto::admin::{self as pb, advance_erasure_request::Phase};
use futures::future::join_all;
use uuid::Uuid;

use crate::{Local, Route, Share, Spread, Unnamed, audit, counts, covered, wire};

const OWNER: &str = "tenant = $1 AND app = $2 AND user_id = $3";

type Counts = BTreeMap<String, i64>;

pub async fn erase(spread: &Spread<'_>, request: pb::EraseUserRequest) -> Result<pb::ErasureReceipt> {
    let shares = spread.for_user::<Admin>(&request.app, &request.user, &request.services, Unnamed::All)?;
    let call = &spread.call;
    call.anonymize();

    // The first service names the receipt and holds the provider handles, so it begins first and finishes last.
    let mut begun = advance_all(call, &shares[..1], Phase::Begin, &[Uuid::new_v4().to_string()]).await?;
    let id = begun[0].id.clone();
    begun.extend(advance_all(call, &shares[1..], Phase::Begin, &vec![id.clone(); shares.len()]).await?);
    let ids: Vec<_> = begun.iter().map(|receipt| receipt.id.clone()).collect();
    let provider_handles = begun.into_iter().flat_map(|receipt| receipt.provider_handles).collect();
    let receipt = pb::ErasureReceipt { id, services: covered(&shares), provider_handles, ..Default::default() };
    if request.begin_only {
        return Ok(receipt);
    }

    advance_all(call, &shares, Phase::Remove, &ids).await?;
    let others = advance_all(call, &shares[1..], Phase::Finish, &ids[1..]).await?;
    let first = advance_all(call, &shares[..1], Phase::Finish, &ids).await?;
    let counts = first.into_iter().chain(others).flat_map(|receipt| receipt.counts).collect();
    Ok(pb::ErasureReceipt { complete: true, counts, ..receipt })
}

/// One service's failure does not cut the others short, which would lose their counts.
async fn advance_all(
    call: &Call,
    shares: &[Share<Scope<Admin>>],
    phase: Phase,
    ids: &[String],
) -> Result<Vec<pb::ErasureReceipt>> {
    let mut steps = Vec::new();
    for (Share { home, proof: scope, route }, id) in shares.iter().zip(ids) {
        steps.push(async move {
            let mut client = match route {
                Route::Local(local) => return local.advance(call, scope, phase, id).await,
                Route::Remote(client) => client.clone(),
            };
            let request = pb::AdvanceErasureRequest {
                service: wire(*home),
                app: scope.app().into(),
                user: scope.user().into(),
                phase: phase.into(),
                receipt_id: id.clone(),
            };
            Ok(client.advance_erasure(request).await?.into_inner())
        });
    }
    join_all(steps).await.into_iter().collect()
}

impl Local {
    pub async fn advance(
        &self,
        call: &Call,
        scope: &Scope<Admin>,
        phase: Phase,
        id: &str,
    ) -> Result<pb::ErasureReceipt> {
        let receipt = id.parse().map_err(|_| Error::invalid("receipt_id", "must be a UUID"))?;
        let erasure = Erasure { local: self, scope, schema: self.db.home().schema(), receipt };
        let blank = pb::ErasureReceipt { id: id.into(), services: vec![wire(self.db.home())], ..Default::default() };
        match phase {
            Phase::Begin => {
                let (id, provider_handles) = erasure.begin().await?;
                Ok(pb::ErasureReceipt { id: id.to_string(), provider_handles, ..blank })
            }
            Phase::Remove => erasure.remove().await.map(|()| blank),
            Phase::Finish => Ok(pb::ErasureReceipt {
                complete: true,
                counts: counts(self.db.home(), erasure.finish(call).await?),
                ..blank
            }),
            Phase::Unspecified => Err(Error::invalid("phase", "is not one that this server knows")),
        }
    }
}

/// One service's part.
struct Erasure<'a> {
    local: &'a Local,
    scope: &'a Scope<Admin>,
    schema: &'static str,
    receipt: Uuid,
}

impl Erasure<'_> {
    async fn begin(&self) -> Result<(Uuid, Vec<String>)> {
        let Self { local: Local { db, holdings, platform, .. }, scope, schema, receipt } = self;
        let key: [&dyn Param; 4] = [&scope.tenant(), &scope.app(), &scope.user(), receipt];
        // If this service finished an earlier attempt and another did not, the counts go on from there.
        let fence = format!(
            "INSERT INTO {schema}.erasing (tenant, app, user_id, receipt, counts) VALUES ($1, $2, $3, $4,
               coalesce((SELECT counts FROM {schema}.erased WHERE tenant = $1 AND app = $2 AND receipt = $4), '{{}}'))
             ON CONFLICT (tenant, app, user_id) DO UPDATE SET phase = erasing.phase RETURNING receipt"
        );
        let receipt = db.query_one(&fence, &key).await?.get(0);
        // Writes that passed the fence before it went up hold this lock until they commit.
        db.execute(&format!("SELECT pg_advisory_xact_lock({schema}.user_lock($1, $2, $3))"), &key[..3]).await?;

        let mut handles: BTreeSet<_> = holdings.provider_handles(scope).await?.into_iter().collect();
        let tx = db.begin().await?;
        let saved = format!("SELECT handles FROM {schema}.erasing WHERE {OWNER} FOR UPDATE");
        if let Some(saved) = tx.query_opt(&saved, &key[..3]).await?.and_then(|row| row.get(0)) {
            let saved: Vec<String> = serde_json::from_str(&platform.load(scope, saved)?).map_err(Error::internal)?;
            handles.extend(saved);
        }
        let sealed = platform.store(scope, serde_json::json!(handles).to_string(), true);
        let save = format!("UPDATE {schema}.erasing SET handles = $4, phase = greatest(phase, 1) WHERE {OWNER}");
        tx.execute(&save, &[key[0], key[1], key[2], &sealed]).await?;
        tx.commit().await?;
        Ok((receipt, handles.into_iter().collect()))
    }

    async fn remove(&self) -> Result<()> {
        let Self { local: Local { db, holdings, trail, .. }, scope, schema, receipt } = self;
        if self.progress(Phase::Begin).await?.is_none() {
            return Ok(());
        }
        trail.erase(db.home(), scope).await?;
        self.remove_jobs().await?;
        holdings.erase(scope).await?;
        // A sweep of expired data may have queued more meanwhile.
        self.remove_jobs().await?;
        let done = format!("UPDATE {schema}.erasing SET phase = 2 WHERE {OWNER} AND receipt = $4");
        db.execute(&done, &[&scope.tenant(), &scope.app(), &scope.user(), receipt]).await.map(drop)
    }

    async fn remove_jobs(&self) -> Result<()> {
        let Self { local, scope, schema, .. } = self;
        let sql = format!(
            "DELETE FROM {schema}.jobs WHERE id = ANY(ARRAY(SELECT id FROM {schema}.jobs WHERE {OWNER} LIMIT 1000))"
        );
        loop {
            let tx = local.db.begin().await?;
            let removed = tx.execute(&sql, &[&scope.tenant(), &scope.app(), &scope.user()]).await?;
            local.db.count_erased(&tx, scope, &[("jobs", removed as i64)]).await?;
            tx.commit().await?;
            if removed == 0 {
                return Ok(());
            }
        }
    }

    async fn finish(&self, call: &Call) -> Result<Counts> {
        let Self { local: Local { db, .. }, scope, schema, receipt } = self;
        let key: [&dyn Param; 4] = [&scope.tenant(), &scope.app(), &scope.user(), receipt];
        if let Some(age) = self.progress(Phase::Remove).await? {
            tokio::time::sleep(audit::NOTICE.saturating_sub(age)).await;
            let lift = format!(
                "WITH lifted AS (DELETE FROM {schema}.erasing WHERE {OWNER} AND receipt = $4 AND phase = 2 RETURNING *)
                 INSERT INTO {schema}.erased SELECT tenant, app, receipt, counts, clock_timestamp() FROM lifted
                 ON CONFLICT (tenant, app, receipt) DO UPDATE SET counts = excluded.counts, end_time = excluded.end_time
                 RETURNING counts"
            );
            let tx = db.begin().await?;
            if let Some(row) = tx.query_opt(&lift, &key).await? {
                audit::write_receipt(&tx, db.home(), call, scope, *receipt, read_counts(&row)?).await?;
            }
            tx.commit().await?;
        }
        self.finished().await
    }

    /// How long ago the erasure began, or `None` if another attempt has finished it. It must have completed `phase`.
    async fn progress(&self, phase: Phase) -> Result<Option<Duration>> {
        let Self { local, scope, schema, receipt } = self;
        let sql = format!(
            "SELECT phase, greatest(extract(epoch FROM now() - begin_time), 0)::float8
             FROM {schema}.erasing WHERE {OWNER} AND receipt = $4"
        );
        match local.db.query_opt(&sql, &[&scope.tenant(), &scope.app(), &scope.user(), receipt]).await? {
            Some(row) if row.get::<_, i32>(0) >= phase.into() => Ok(Some(Duration::from_secs_f64(row.get(1)))),
            Some(_) => Err(out_of_order()),
            None => self.finished().await.map(|_| None),
        }
    }

    async fn finished(&self) -> Result<Counts> {
        let Self { local, scope, schema, receipt } = self;
        let sql = format!("SELECT counts FROM {schema}.erased WHERE tenant = $1 AND app = $2 AND receipt = $3");
        let row = local.db.query_opt(&sql, &[&scope.tenant(), &scope.app(), receipt]).await?;
        read_counts(&row.ok_or_else(out_of_order)?)
    }
}

fn read_counts(row: &Row) -> Result<Counts> {
    serde_json::from_str(row.get("counts")).map_err(Error::internal)
}

fn out_of_order() -> Error {
    Error::refused("ERASURE_OUT_OF_ORDER", "this erasure has not completed the phase before; call EraseUser again")
}
