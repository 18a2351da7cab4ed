//! Health and reflection, which need no credential and so get little room.

use std::{sync::Arc, time::Duration};

use futures::FutureExt;
use http_body_util::Limited;
use tonic::{Code, Status, body::Body, service::RoutesBuilder};
use tonic_health::server::HealthReporter;

use super::{Front, connection::Link, failure, front::route, inbound::stalled, outbound::Outbound, overloaded};
use crate::Home;

const MAX_REQUEST_BYTES: usize = 64 << 10;
const MAX_HEALTH_BYTES: usize = 1 << 10;
/// Open at once on one connection.
pub(super) const MAX_PUBLIC_CALLS: usize = 32;
/// A client can make a reflection stream buffer a whole flow-control window, so there are few, and none lasts.
pub(super) const MAX_REFLECTIONS: usize = 64;
const REFLECTION_LIFETIME: Duration = Duration::from_secs(60);

pub(super) fn add_health(routes: &mut RoutesBuilder, reporter: &HealthReporter) {
    let service = tonic_health::server::HealthService::from_health_reporter(reporter.clone());
    let server = tonic_health::pb::health_server::HealthServer::new(service);
    routes.add_service(server.max_decoding_message_size(MAX_HEALTH_BYTES));
}

pub(super) fn add_reflection(routes: &mut RoutesBuilder, homes: &[Home]) -> anyhow::Result<()> {
    let builder = || {
        let builder = tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(ctxstore_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET);
        let names = homes.iter().map(|home| home.service());
        names
            .chain(["ctxstore.admin.v1.AdminService", "grpc.health.v1.Health"])
            .fold(builder, |b, name| b.with_service_name(name))
    };
    routes.add_service(builder().build_v1()?.max_decoding_message_size(MAX_REQUEST_BYTES));
    routes.add_service(builder().build_v1alpha()?.max_decoding_message_size(MAX_REQUEST_BYTES));
    Ok(())
}

/// Answers whatever is not in the contract. A handler refuses a request that has no `Call`, so nothing else gets by.
pub(super) async fn handle(
    front: Front,
    link: Option<Arc<Link>>,
    request: http::Request<Body>,
) -> http::Response<Body> {
    let reflection = request.uri().path().starts_with("/grpc.reflection.");
    let permit = reflection.then(|| front.limits.reflections.clone().try_acquire_owned()).transpose();
    let place = link.as_ref().map(|link| link.public_calls.clone().try_acquire_owned()).transpose();
    let (Ok(permit), Ok(place)) = (permit, place) else {
        return Status::from(overloaded("too many health or reflection calls are open; try again")).into_http();
    };
    let streams = reflection || request.uri().path().ends_with("/Watch");
    let request = request.map(|body| Body::new(Limited::new(body, MAX_REQUEST_BYTES)));
    let Ok(response) = tokio::time::timeout(front.limits.stall_timeout, route(front.routes, request)).await else {
        return Status::from(stalled()).into_http();
    };
    // These streams have no end of their own, and would hold up the drain.
    let stopping = front.platform.stopping.clone();
    let end = async move {
        let _place = place;
        tokio::select! {
            () = stopping.cancelled() => failure(Code::Unavailable, "SERVER_STOPPING", "the server is stopping"),
            () = tokio::time::sleep(REFLECTION_LIFETIME), if permit.is_some() => {
                failure(Code::Unavailable, "STREAM_TOO_OLD", "a reflection stream lasts a minute; open another")
            }
        }
    };
    response.map(|body| {
        Body::new(Outbound { body: Some(body), end: streams.then(|| end.boxed()), link, ..Default::default() })
    })
}
