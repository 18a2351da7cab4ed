//! Tells the other services that a session has ended. The job commits with the deletion and is tried until it works,
//! so a service that is down at the time still hears of it.

use std::{sync::Arc, time::SystemTime};

use ctxstore_platform::{
    Call, Error, Home, Result, Scope, Write,
    db::Tx,
    jobs::{Job, NewJob},
};
use ctxstore_proto::admin::{ReleaseSessionRequest, Service, admin_service_client::AdminServiceClient};
use prost::Message;

use crate::Sessions;

const OTHERS: [(Home, Service); 2] = [(Home::Memory, Service::Memory), (Home::Artifact, Service::Artifact)];

impl Sessions {
    /// A cascade deletes in the other services, so the caller needs the right to write there.
    pub(crate) fn authorize_cascade(&self, call: &Call, app: &str, user: &str) -> Result<()> {
        for (home, _) in OTHERS {
            self.platform.peers.to(home, &call.user_in::<Write>(home, app, user)?, call)?;
        }
        Ok(())
    }

    pub(crate) async fn queue_release(
        &self,
        tx: &Tx,
        scope: &Scope<Write>,
        session: &str,
        ended: SystemTime,
        cascade: bool,
        cause: Option<&Call>,
    ) -> Result<()> {
        for (_, service) in OTHERS.into_iter().filter(|(home, _)| self.platform.peers.has(*home)) {
            let request = ReleaseSessionRequest {
                service: service.into(),
                app: scope.app().into(),
                user: scope.user().into(),
                session: session.into(),
                end_time: Some(ended.into()),
                cascade,
            };
            self.releases
                .push(tx, scope, NewJob { input: &request.encode_to_vec(), cause, ..NewJob::default() })
                .await?;
        }
        Ok(())
    }

    pub(crate) fn start_releases(&self) {
        let sessions = self.clone();
        self.releases.work(&self.platform, 2, i32::MAX, move |job| sessions.clone().release(job));
    }

    async fn release(self, job: Arc<Job>) -> Result<()> {
        let request = ReleaseSessionRequest::decode(job.input.as_slice()).map_err(Error::internal)?;
        job.call.session(&request.session)?;
        let home = if request.service() == Service::Memory { Home::Memory } else { Home::Artifact };
        job.call.step().label("target", home.name());
        AdminServiceClient::new(self.platform.peers.to(home, &job.scope, &job.call)?).release_session(request).await?;
        Ok(())
    }
}
