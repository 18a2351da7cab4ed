//! One call in progress: its caller, its deadline and its record.
//!
//! ```ignore
//! let (call, request) = Call::of(request, "artifact.save")?;
//! let scope = call.user::<Write>(&request.app, &request.user)?;
//! let version = store.save(&scope, call.session(&request.session)?, ..).await?;
//! call.step().name(&request.name).number("version", version);
//! ```

use std::{pin::pin, sync::Arc};

use futures::{Stream, StreamExt, stream::BoxStream};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tokio::time::Instant;
use tonic::{Code, Request, Status};

use crate::{
    Access, AllUsers, Error, Home, Platform, Result, Scope,
    auth::Caller,
    check,
    error::reason_of,
    record::{Record, Step, Trace},
};

const MAX_CHILDREN: usize = 5000;

/// The record is submitted when the last clone is dropped, so cancelled calls are recorded too.
#[derive(Clone)]
pub struct Call(Arc<Inner>);

struct Inner {
    platform: Arc<Platform>,
    trace: Trace,
    started: Instant,
    deadline: Option<Instant>,
    record: Mutex<Option<Record>>,
}

impl Drop for Inner {
    fn drop(&mut self) {
        if let Some(mut record) = self.record.get_mut().take() {
            record.duration = self.started.elapsed();
            self.platform.recorder.submit(record);
        }
    }
}

impl Call {
    pub(crate) fn new(platform: Arc<Platform>, mut record: Record, deadline: Option<Instant>) -> Self {
        let trace = Trace::start(&record.traceparent, record.is_job());
        record.trace = trace;
        Self(Arc::new(Inner { platform, trace, started: Instant::now(), deadline, record: Mutex::new(Some(record)) }))
    }

    /// The first line of every handler. `operation` names the boundary, and the span.
    pub fn of<T>(request: Request<T>, operation: &'static str) -> Result<(Self, T)> {
        let (_, mut extensions, message) = request.into_parts();
        let call: Self = extensions.remove().ok_or(Error::Unauthenticated("the call has no credential"))?;
        call.step().operation = operation;
        Ok((call, message))
    }

    /// Authorizes the use of one user's data in the service that was called.
    pub fn user<A: Access>(&self, app: &str, user: &str) -> Result<Scope<A>> {
        let home = self.record().home;
        self.user_in(home, app, user)
    }

    pub fn user_in<A: Access>(&self, home: Home, app: &str, user: &str) -> Result<Scope<A>> {
        self.aim(app, user)?.1.user(home, app, user)
    }

    /// Authorizes the use of what the whole app shares. A one-user caller may only read it.
    pub fn app_wide<A: Access>(&self, app: &str) -> Result<Scope<A>> {
        let (home, caller) = self.aim(app, "")?;
        caller.app_wide(home, app)
    }

    /// Authorizes the use of every user's data in an app.
    pub fn all_users<A: Access>(&self, app: &str) -> Result<AllUsers<A>> {
        let (home, caller) = self.aim(app, "")?;
        caller.all_users(home, app)
    }

    /// Notes what the call aims at before the verdict, so that a refusal's record has it.
    pub(crate) fn aim(&self, app: &str, user: &str) -> Result<(Home, Arc<Caller>)> {
        let mut record = self.record();
        if record.user.is_empty() {
            record.app = check::name("app", app, check::MAX_ID_BYTES)?.into();
            record.user = check::name("user", user, check::MAX_ID_BYTES)?.into();
        }
        Ok((record.home, record.caller.clone().ok_or(Error::Unauthenticated("the call has no credential"))?))
    }

    /// Checks a session id and notes it in the record.
    pub fn session<'a>(&self, id: &'a str) -> Result<&'a str> {
        self.record().session = check::id("session", id)?.into();
        Ok(id)
    }

    /// The call's own entry in its record. Do not keep it past one statement.
    pub fn step(&self) -> MappedMutexGuard<'_, Step> {
        MappedMutexGuard::map(self.record(), |record| &mut record.main)
    }

    /// Records a further boundary that this call crossed.
    pub fn child(&self, step: Step) {
        let mut record = self.record();
        if record.children.len() < MAX_CHILDREN {
            record.children.push(step);
        } else {
            record.main.count_omitted("children_omitted");
        }
    }

    /// Keeps the user out of this call's record, as an erasure must. Returns the caller's name, unless that too could
    /// name the user.
    pub fn anonymize(&self) -> String {
        let mut record = self.record();
        record.anonymous = true;
        record.caller_name().to_owned()
    }

    pub fn trace(&self) -> Trace {
        self.0.trace
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.0.deadline
    }

    /// The W3C trace context to hand to whatever this call causes.
    pub(crate) fn traceparent(&self) -> String {
        self.0.trace.header(self.0.platform.recorder.samples(&self.0.trace))
    }

    pub(crate) fn platform(&self) -> &Platform {
        &self.0.platform
    }

    pub(crate) fn record(&self) -> MappedMutexGuard<'_, Record> {
        MutexGuard::map(self.0.record.lock(), |record| record.as_mut().expect("taken only on drop"))
    }

    pub(crate) fn end(&self, failure: Option<&Status>) {
        let mut record = self.record();
        (record.code, record.reason) = failure.map_or((Code::Ok, String::new()), |s| (s.code(), reason_of(s)));
    }

    /// Wraps a streamed reply, so that it ends at the deadline and its outcome is recorded.
    pub fn stream<T: Send + 'static>(
        self,
        items: impl Stream<Item = Result<T>> + Send + 'static,
    ) -> BoxStream<'static, Result<T, Status>> {
        Box::pin(async_stream::stream! {
            let mut items = pin!(items);
            loop {
                match self.until_deadline(items.next()).await.and_then(Option::transpose) {
                    Ok(Some(item)) => yield Ok(item),
                    Ok(None) => break,
                    Err(error) => {
                        let status = self.0.trace.enter(|| Status::from(error));
                        self.end(Some(&status));
                        yield Err(status);
                        break;
                    }
                }
            }
        })
    }

    pub(crate) async fn until_deadline<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let work = self.0.trace.scope(work);
        match self.0.deadline {
            Some(deadline) => tokio::time::timeout_at(deadline, work).await.map_err(|_| Error::DeadlineExceeded),
            None => Ok(work.await),
        }
    }
}
