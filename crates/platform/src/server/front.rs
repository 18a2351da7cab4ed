//! What every request passes on its way to a handler: its record starts, its credential is checked, its messages are
//! read within the budget, and it waits for its turn.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use bytes::Bytes;
use ctxstore_proto::session::UpdateStateRequest;
use futures::FutureExt;
use http_body::Frame;
use http_body_util::{Full, StreamBody};
use prost::Message;
use tokio::time::Instant;
use tonic::{
    Code, Status,
    body::Body,
    service::{Routes, RoutesBuilder},
};
use tower::ServiceExt;

use super::{
    connection::Link,
    contract::{CONTRACT, Effect, Rpc},
    failure,
    inbound::{Inbound, PREFIX, compression_refused},
    limits::Limits,
    outbound::Outbound,
    panicked, public,
};
use crate::{
    Call, Error, Home, Platform, Result,
    auth::{Caller, Credential},
    check,
    record::Record,
};

type Response = http::Response<Body>;

#[derive(Clone)]
pub(crate) struct Front {
    pub(super) platform: Arc<Platform>,
    pub(super) routes: Routes,
    pub(super) limits: Arc<Limits>,
    /// The services behind this port. The first keeps the records of admin calls.
    homes: Arc<[Home]>,
}

/// A call whose caller is known.
struct Admitted {
    rpc: &'static Rpc,
    home: Home,
    credential: Credential,
    caller: Arc<Caller>,
}

impl Front {
    pub(super) fn new(platform: Arc<Platform>, routes: RoutesBuilder, homes: Arc<[Home]>, limits: Arc<Limits>) -> Self {
        Self { platform, routes: routes.routes().prepare(), limits, homes }
    }

    /// A call from within this process.
    pub async fn handle(self, request: http::Request<Body>) -> Response {
        self.handle_on(None, request).await
    }

    pub(super) async fn handle_on(self, link: Option<Arc<Link>>, request: http::Request<Body>) -> Response {
        let Some((path, rpc)) = CONTRACT.rpcs.get_key_value(request.uri().path()) else {
            return Box::pin(public::handle(self, link, request)).await;
        };
        let Some(home) = self.homes.iter().copied().find(|&home| rpc.home.is_none_or(|own| own == home)) else {
            let message = format!("this address does not run the {} service", rpc.home.map_or("admin", Home::name));
            return Status::from(Error::refused("WRONG_SERVICE", message)).into_http();
        };

        let call = self.start(home, &path[1..], request.headers());
        let answer = AssertUnwindSafe(self.answer(&call, rpc, home, link, request)).catch_unwind();
        let response = match call.until_deadline(answer).await {
            Ok(Ok(Ok(response))) => response,
            Ok(Ok(Err(error))) | Err(error) => Status::from(error).into_http(),
            Ok(Err(_)) => panicked().into_http(),
        };
        call.end(Status::from_header_map(response.headers()).as_ref());
        response
    }

    fn start(&self, home: Home, rpc: &'static str, headers: &http::HeaderMap) -> Call {
        let header = |name| {
            let value = headers.get(name).and_then(|value| str::from_utf8(value.as_bytes()).ok());
            value.filter(|value| value.len() <= check::MAX_ID_BYTES).unwrap_or_default()
        };
        let mut record = Record::new(home, rpc, "call.refused");
        record.traceparent = header("traceparent").into();
        record.tracestate = header("tracestate").into();
        // Percent-encoded, since gRPC headers are ASCII.
        let decoded = |name| percent_encoding::percent_decode_str(header(name)).decode_utf8_lossy().replace('\0', "");
        record.main.invocation = decoded("ctxstore-invocation");
        record.main.agent = decoded("ctxstore-agent");
        record.session = decoded("ctxstore-session");
        let deadline = timeout(header("grpc-timeout")).and_then(|timeout| Instant::now().checked_add(timeout));
        Call::new(self.platform.clone(), record, deadline)
    }

    async fn answer(
        self,
        call: &Call,
        rpc: &'static Rpc,
        home: Home,
        link: Option<Arc<Link>>,
        request: http::Request<Body>,
    ) -> Result<Response> {
        let (mut parts, body) = request.into_parts();
        let chain = link.as_ref().and_then(|link| link.chain.as_ref());
        let credential = Credential::of(&parts, chain, &self.platform.peer_keys)?;
        let caller = self.platform.auth.authenticate(&credential).await?;
        call.record().caller = Some(caller.clone());
        parts.extensions.insert(call.clone());

        // Another service acts for a call that has been counted, holds a slot, and is held to the timeouts.
        let outside = !credential.is_service();
        let stall_timeout = outside.then_some(self.limits.stall_timeout);
        let inbound = Inbound::new(body, rpc.request, stall_timeout, self.limits.budget.lease(&caller))?;
        let admitted = Admitted { rpc, home, credential, caller };
        let (response, lease) = if rpc.streams_request {
            (Box::pin(self.streamed(&admitted, parts, inbound)).await?, self.limits.budget.lease(&admitted.caller))
        } else {
            // The message is read first, so that a slow sender holds no slot and a refusal resets no stream.
            let (message, lease) = inbound.only().await?;
            (self.single(&admitted, call, parts, message).await?, lease)
        };

        Ok(response.map(|body| {
            Body::new(Outbound {
                body: Some(body),
                end: rpc.streams_reply.then(|| self.lapse(&admitted).map(Status::from).boxed()),
                link: link.filter(|_| outside),
                lease: Some(lease),
                call: Some(call.clone()),
                disposable: rpc.effect == Effect::Reads,
                sent: 0,
            })
        }))
    }

    async fn single(
        &self,
        admitted: &Admitted,
        call: &Call,
        parts: http::request::Parts,
        message: Bytes,
    ) -> Result<Response> {
        let Admitted { rpc, home, credential, caller } = admitted;
        if rpc.effect == Effect::Stores
            && let Err(full) = self.limits.quotas.store(*home, &caller.tenant, message.len())
            && !only_deletes_state(parts.uri.path(), &message)
        {
            return Err(full);
        }
        let mut slot = None;
        if !credential.is_service() {
            self.limits.quotas.call(&caller.tenant)?;
            slot = Some(self.limits.slots[*home as usize].take(caller, call.deadline()).await?);
        }
        let response =
            route(self.routes.clone(), http::Request::from_parts(parts, Body::new(Full::new(message)))).await;
        if let Some(slot) = slot {
            slot.answered();
        }
        Ok(response)
    }

    /// A stream of requests goes at its sender's pace, so it takes no slot; the budget bounds how many there are.
    async fn streamed(&self, admitted: &Admitted, parts: http::request::Parts, inbound: Inbound) -> Result<Response> {
        // An import may write to each of this process's services.
        let Rpc { effect, home: own, .. } = admitted.rpc;
        let written = |home: &Home| *effect == Effect::Stores && own.is_none_or(|own| own == *home);
        let homes = Home::ALL.map(|home| Some(home).filter(|home| written(home) && self.homes.contains(home)));
        if !admitted.credential.is_service() {
            self.limits.quotas.call(&admitted.caller.tenant)?;
        }
        let state = (inbound, self.limits.quotas.clone(), admitted.caller.clone());
        let messages = futures::stream::try_unfold(state, move |(mut inbound, quotas, caller)| async move {
            let Some(message) = inbound.next().await? else { return Ok(None) };
            for home in homes.into_iter().flatten() {
                quotas.store(home, &caller.tenant, message.len())?;
            }
            Ok::<_, Status>(Some((Frame::data(message), (inbound, quotas, caller))))
        });
        let body = Body::new(StreamBody::new(futures::StreamExt::fuse(messages)));
        tokio::select! {
            response = route(self.routes.clone(), http::Request::from_parts(parts, body)) => Ok(response),
            error = self.lapse(admitted) => Err(error),
        }
    }

    fn lapse(&self, admitted: &Admitted) -> impl Future<Output = Error> + use<> {
        let (platform, credential, caller) =
            (self.platform.clone(), admitted.credential.clone(), admitted.caller.clone());
        async move { platform.auth.lapse(&credential, &caller).await }
    }
}

/// The one RPC that stores or deletes, as its request says.
fn only_deletes_state(path: &str, message: &[u8]) -> bool {
    path.ends_with("/UpdateState") && UpdateStateRequest::decode(&message[PREFIX..]).is_ok_and(|r| r.set.is_empty())
}

/// Runs the handler, and gives a reason to the errors that tonic makes by itself.
pub(super) async fn route(routes: Routes, request: http::Request<Body>) -> Response {
    let Ok(response) = routes.oneshot(request).await;
    let bare = Status::from_header_map(response.headers()).filter(|s| s.code() != Code::Ok && s.details().is_empty());
    let Some(status) = bare else { return response };
    let status = match status.code() {
        Code::Unimplemented if response.headers().contains_key("grpc-accept-encoding") => compression_refused(),
        Code::Unimplemented => failure(Code::Unimplemented, "UNKNOWN_METHOD", "this server has no such method"),
        Code::NotFound => failure(Code::NotFound, "SERVICE_NOT_FOUND", status.message()),
        Code::OutOfRange => Error::too_large("request", "this method's message size").into(),
        Code::Internal if status.message().starts_with("failed to decode") => {
            Error::invalid("request", status.message()).into()
        }
        code => failure(code, "PROTOCOL_ERROR", status.message()),
    };
    status.into_http()
}

/// tonic's own handling of this header would answer CANCELLED, not DEADLINE_EXCEEDED.
fn timeout(header: &str) -> Option<Duration> {
    let (digits, unit) = header.split_at_checked(header.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(digits.parse().ok()?)
}
