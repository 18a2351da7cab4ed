//! `ctxstore usage`, `ctxstore jobs` and `ctxstore audit`.

use std::time::SystemTime;

use ctxstore_client::{Client, retry};
use ctxstore_proto::admin::{self as pb, AuditRecord, ListAuditRecordsRequest};

use crate::{
    output,
    target::{Limit, Target, pages},
};

#[derive(clap::Args)]
pub struct JobsArgs {
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct AuditArgs {
    /// Only the calls for this session
    #[arg(long)]
    session: Option<String>,
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    records: Records,
}

/// Which audit records a command reads.
#[derive(clap::Args)]
pub struct Records {
    /// Only the calls of this invocation
    #[arg(long)]
    pub invocation: Option<String>,
    /// Only recent calls, such as 15m or 2d
    #[arg(long)]
    since: Option<humantime::Duration>,
    #[command(flatten)]
    pub target: Target,
}

impl Records {
    pub fn request(&self, session: Option<String>) -> ListAuditRecordsRequest {
        let start =
            |since: humantime::Duration| SystemTime::now().checked_sub(*since)?.max(SystemTime::UNIX_EPOCH).into();
        ListAuditRecordsRequest {
            app: self.target.any_app(),
            user: self.target.any_user(),
            session: session.unwrap_or_default(),
            invocation: self.invocation.clone().unwrap_or_default(),
            start_time: self.since.and_then(start).map(|time: SystemTime| time.into()),
            ..Default::default()
        }
    }
}

pub async fn read_records(
    client: &Client,
    request: ListAuditRecordsRequest,
    limit: Limit,
) -> anyhow::Result<Vec<AuditRecord>> {
    let page = pages!(client, admin.list_audit_records(request).records);
    limit.collect(page).await
}

/// Why a call failed; `None` if it did not.
pub fn failure(record: &AuditRecord) -> Option<String> {
    let code = || format!("{:?}", tonic::Code::from_i32(record.code));
    (record.code != 0).then(|| if record.reason.is_empty() { code() } else { record.reason.clone() })
}

fn service(service: pb::Service) -> String {
    output::variant(service.as_str_name(), "SERVICE_")
}

pub async fn usage(target: Target) -> anyhow::Result<()> {
    let (app, user) = target.owner()?;
    let reply = retry!(target.client()?, admin.get_usage(pb::GetUsageRequest { app, user, services: Vec::new() }))?;
    target.list(&reply.usage, ["SERVICE", "HOLDS", "COUNT", "SIZE", "EXPIRING", "FIRST", "LAST"], |held| {
        let (first, last) = (output::time(held.first_expire_time), output::time(held.last_expire_time));
        let (count, size, expiring) = (held.count.to_string(), output::size(held.bytes), held.expiring.to_string());
        [service(held.service()), held.kind.replace('_', " "), count, size, expiring, first, last]
    })
}

pub async fn jobs(JobsArgs { limit, target }: JobsArgs) -> anyhow::Result<()> {
    let (client, (app, user)) = (target.client()?, target.owner()?);
    let request = pb::ListJobsRequest { app, user, ..Default::default() };
    let page = pages!(client, admin.list_jobs(request).jobs);
    target.list(&limit.collect(page).await?, ["QUEUED", "KIND", "SUBJECT", "STATE", "ATTEMPTS", "REASON"], |job| {
        let state = output::variant(job.state().as_str_name(), "STATE_");
        let pb::Job { create_time, kind, subject, attempts, reason, .. } = job.clone();
        [output::time(create_time), kind, subject, state, attempts.to_string(), reason]
    })
}

pub async fn audit(AuditArgs { session, limit, records }: AuditArgs) -> anyhow::Result<()> {
    let request = ListAuditRecordsRequest { newest_first: true, ..records.request(session) };
    let found = read_records(&records.target.client()?, request, limit).await?;
    records.target.list(&found, ["TIME", "CALLER", "APP", "USER", "SESSION", "OPERATION", "OUTCOME"], |record| {
        let outcome = failure(record).unwrap_or("ok".into());
        let AuditRecord { start_time, caller, app, user, session, step, .. } = record.clone();
        [output::time(start_time), caller, app, user, session, step.unwrap_or_default().operation, outcome]
    })
}
