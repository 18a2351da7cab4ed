//! From the wire to the modules that do the work.

use ctxstore_platform::{Admin, Call, Error, Reply, Write, check};
use ctxstore_proto::admin::{self as pb, admin_service_server::AdminService};
use futures::stream::BoxStream;
use tonic::{Request, Response, Status, Streaming};

use crate::{Service, audit, erasure, holdings, home, steps, transfer};

#[tonic::async_trait]
impl AdminService for Service {
    type ExportUserStream = BoxStream<'static, Result<pb::ExportItem, Status>>;

    async fn export_user(&self, request: Request<pb::ExportUserRequest>) -> Reply<Self::ExportUserStream> {
        let (spread, request) = self.open(request, "user.export")?;
        let items = transfer::export(&spread, request)?;
        Ok(Response::new(spread.call.stream(items)))
    }

    async fn import_user(&self, request: Request<Streaming<pb::ImportUserRequest>>) -> Reply<pb::ImportUserResponse> {
        let (spread, parts) = self.open(request, "user.import")?;
        Ok(Response::new(transfer::import(&spread, parts).await?))
    }

    async fn erase_user(&self, request: Request<pb::EraseUserRequest>) -> Reply<pb::ErasureReceipt> {
        let (spread, request) = self.open(request, "user.erase")?;
        Ok(Response::new(erasure::erase(&spread, request).await?))
    }

    async fn advance_erasure(&self, request: Request<pb::AdvanceErasureRequest>) -> Reply<pb::ErasureReceipt> {
        let (call, request) = Call::of(request, "user.erase_phase")?;
        let home = home("service", request.service)?;
        let scope = call.user_in::<Admin>(home, &request.app, &request.user)?;
        call.anonymize();
        Ok(Response::new(self.local(home)?.advance(&call, &scope, request.phase(), &request.receipt_id).await?))
    }

    async fn get_usage(&self, request: Request<pb::GetUsageRequest>) -> Reply<pb::GetUsageResponse> {
        let (spread, request) = self.open(request, "user.usage")?;
        Ok(Response::new(holdings::usage(&spread, &request).await?))
    }

    async fn list_jobs(&self, request: Request<pb::ListJobsRequest>) -> Reply<pb::ListJobsResponse> {
        let (spread, request) = self.open(request, "jobs.list")?;
        Ok(Response::new(holdings::jobs(&spread, &request).await?))
    }

    async fn list_audit_records(
        &self,
        request: Request<pb::ListAuditRecordsRequest>,
    ) -> Reply<pb::ListAuditRecordsResponse> {
        let (spread, request) = self.open(request, "audit.list")?;
        Ok(Response::new(audit::list(&spread, &request).await?))
    }

    async fn record_steps(&self, request: Request<pb::RecordStepsRequest>) -> Reply<pb::RecordStepsResponse> {
        let (call, request) = Call::of(request, "run.report")?;
        let scope = call.user::<Write>(&request.app, &request.user)?;
        call.session(&request.session)?;
        steps::record(&call, self.platform.policy(&scope), request.steps)?;
        Ok(Response::new(pb::RecordStepsResponse {}))
    }

    async fn release_session(&self, request: Request<pb::ReleaseSessionRequest>) -> Reply<pb::ReleaseSessionResponse> {
        let (call, request) = Call::of(request, "session.release")?;
        let home = home("service", request.service)?;
        call.step().operation = ["session.release", "memory.release", "artifact.release"][home as usize];
        let scope = call.user_in::<Write>(home, &request.app, &request.user)?;
        let session = call.session(&request.session)?;
        let ended = check::time("end_time", request.end_time.ok_or(Error::invalid("end_time", "must be set"))?)?;
        let counts = self.local(home)?.holdings.release_session(&scope, session, ended, request.cascade).await?;
        call.step().numbers.extend(counts.clone());
        let counts = counts.into_iter().map(|(kind, count)| (kind.into(), count)).collect();
        Ok(Response::new(pb::ReleaseSessionResponse { counts }))
    }
}
