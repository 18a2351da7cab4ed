//! Reflection, deadlines and error reasons.

use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
    server_reflection_request::MessageRequest, server_reflection_response::MessageResponse,
};
use tonic_types::StatusExt;

use super::*;

#[tokio::test]
async fn reflection_needs_no_credential_and_lists_what_this_process_runs() {
    let store = Store::start("session").await;
    let asks = [MessageRequest::ListServices(String::new()), MessageRequest::FileContainingSymbol(SESSIONS.into())];
    let asks = asks.map(|ask| ServerReflectionRequest { message_request: Some(ask), ..Default::default() });
    let mut client = ServerReflectionClient::new(store.process.channel(""));
    let mut replies = client.server_reflection_info(futures::stream::iter(asks.clone())).await.unwrap().into_inner();
    let mut next = async || replies.message().await.unwrap().unwrap().message_response.unwrap();

    let MessageResponse::ListServicesResponse(list) = next().await else { panic!("not a list") };
    let names: Vec<_> = list.service.iter().map(|service| &service.name).collect();
    assert_eq!(names, [SESSIONS, "ctxstore.admin.v1.AdminService", "grpc.health.v1.Health"]);
    assert!(matches!(next().await, MessageResponse::FileDescriptorResponse(_)));

    let older = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";
    let answered = store.process.wire().await.call(older, "", framed(&asks[0])).await;
    assert!(String::from_utf8_lossy(&answered.body).contains(SESSIONS));
}

#[tokio::test]
async fn a_call_ends_at_its_deadline_and_its_statement_is_cancelled() {
    let store = Store::with("session", &[NO_SWEEPS]).await;
    let talk = Talk::new(&store, "ada", "s").await;
    let (jam, wire) = (Jam::new(&store.db).await, store.process.wire().await);
    let call = wire.send(GET, "ada", &[("grpc-timeout", "1500m")], get()).await;
    jam.until_waiting(1).await;
    refused(Answered::to(call).await.status, Code::DeadlineExceeded, "DEADLINE_EXCEEDED");
    jam.until_waiting(0).await;
    drop(jam);
    talk.get().await.unwrap();
}

#[tokio::test]
async fn every_error_has_a_reason() {
    let store = Store::start("session").await;
    let wire = store.process.wire().await;
    let bytes = Bytes::from_static;
    for (path, body, code, reason) in [
        (GET, get(), Code::NotFound, "SESSION_NOT_FOUND"),
        (GET, bytes(b""), Code::InvalidArgument, "INVALID_FIELD"),
        (GET, get().slice(..9), Code::InvalidArgument, "INVALID_FIELD"),
        (GET, get().repeat(2).into(), Code::InvalidArgument, "INVALID_FIELD"),
        (GET, bytes(b"\0\0\0\0\x03\x0a\x01\xff"), Code::InvalidArgument, "INVALID_FIELD"),
        ("/ctxstore.memory.v1.MemoryService/GetMemory", get(), Code::FailedPrecondition, "WRONG_SERVICE"),
        ("/ctxstore.session.v1.SessionService/Nothing", get(), Code::Unimplemented, "UNKNOWN_METHOD"),
        ("/", get(), Code::Unimplemented, "UNKNOWN_METHOD"),
        ("/grpc.health.v1.Health/Check", bytes(b"\0\0\0\0\x03\x0a\x01x"), Code::NotFound, "SERVICE_NOT_FOUND"),
    ] {
        refused(wire.call(path, "ada", body).await.status, code, reason);
    }
    let status = refused(Talk::at(&store, "", "s").get().await, Code::InvalidArgument, "INVALID_FIELD");
    assert_eq!(status.get_details_bad_request().unwrap().field_violations[0].field, "user");
}
