//! What every request passes before its body is read: its record starts, and its credential is checked.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
    time::Duration,
};

use prost::Message;
use tokio::time::Instant;
use tonic::{Status, body::Body, service::Routes};
use tower::ServiceExt;

use crate::{Call, Home, Platform, Result, check, record::Record};

/// The contract's RPCs by path, with the service that owns each; admin calls have none.
static RPCS: LazyLock<HashMap<String, Option<Home>>> = LazyLock::new(|| {
    let set = prost_types::FileDescriptorSet::decode(ctxstore_proto::DESCRIPTORS).expect("made by the build");
    let mut rpcs = HashMap::new();
    for file in &set.file {
        for service in &file.service {
            let name = format!("{}.{}", file.package(), service.name());
            let home = Home::ALL.into_iter().find(|home| home.service() == name);
            rpcs.extend(service.method.iter().map(|method| (format!("/{name}/{}", method.name()), home)));
        }
    }
    rpcs
});

#[derive(Clone)]
pub(crate) struct Front {
    pub platform: Arc<Platform>,
    pub routes: Routes,
    /// The services that this process runs. The first keeps the records of admin calls.
    pub homes: Arc<[Home]>,
}

impl Front {
    pub async fn handle(self, request: http::Request<Body>) -> http::Response<Body> {
        let Some((path, home)) = RPCS.get_key_value(request.uri().path()) else {
            // Health and reflection are public. A handler refuses a request that has no `Call`.
            return route(self.routes, request).await;
        };
        let home = home.unwrap_or(self.homes[0]);
        if !self.homes.contains(&home) {
            let message = format!("this address does not run the {} service", home.name());
            return Status::from(crate::Error::refused("WRONG_SERVICE", message)).into_http();
        }

        let (parts, body) = request.into_parts();
        let call = self.start(home, &path[1..], &parts.headers);
        let response = match call.until_deadline(self.admit(&call, parts, body)).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) | Err(error) => Status::from(error).into_http(),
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

    async fn admit(self, call: &Call, mut parts: http::request::Parts, body: Body) -> Result<http::Response<Body>> {
        let caller = self.platform.auth.authenticate(&parts, &self.platform.peer_keys).await?;
        call.record().caller = Some(caller);
        parts.extensions.insert(call.clone());
        Ok(route(self.routes, http::Request::from_parts(parts, body)).await)
    }
}

async fn route(routes: Routes, request: http::Request<Body>) -> http::Response<Body> {
    let Ok(response) = routes.oneshot(request).await;
    response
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
