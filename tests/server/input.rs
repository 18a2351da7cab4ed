//! Input that would take far more memory than its size suggests.

use ctxstore_proto::common::{Encoding, Event};
use prost::encoding::bytes as field;

use super::*;

fn with_prefix(message: &[u8]) -> Bytes {
    [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat().into()
}

#[tokio::test]
async fn oversized_nested_and_compressed_input_is_refused_in_little_memory() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    let (wire, before) = (store.process.wire().await, store.process.peak_mib());

    // These are refused by their first five bytes, while the request is still open.
    for (prefix, code, reason) in [
        (b"\0\x04\0\0\x01", Code::InvalidArgument, "LIMIT_EXCEEDED"),
        (b"\0\xff\xff\xff\xff", Code::InvalidArgument, "LIMIT_EXCEEDED"),
        (b"\x01\0\x01\0\0", Code::Unimplemented, "COMPRESSION_NOT_SUPPORTED"),
    ] {
        let (response, mut stream) = wire.open(APPEND, "ada", &[("grpc-encoding", "gzip")]).await;
        stream.send_data(Bytes::from_static(prefix), false).unwrap();
        refused(Answered::to(response).await.status, code, reason);
    }

    let deep = "[".repeat(4 * MIB);
    let adk = Event { adk_json: format!(r#"{{"id":"e","custom_metadata":{deep}"#), ..Event::default() };
    let adk = AppendEventRequest { encoding: Encoding::AdkPython.into(), ..append(adk) };
    let typed = append(crate::session::sets("e", &[("key", json(&deep))]));
    // Two bytes for each of two million parts, which would decode to hundreds of megabytes.
    let mut many_parts = framed(&append(said("e", ""))).slice(5..).to_vec();
    field::encode(4, &b"\x4a\0".repeat(2 * MIB), &mut many_parts);
    let nested_groups = with_prefix(&vec![0x7b; 4 * MIB]);
    for (body, cause) in [
        (framed(&adk), "128"),
        (framed(&typed), "128"),
        (with_prefix(&many_parts), "once decoded"),
        (nested_groups, "not valid protobuf"),
    ] {
        let status = wire.call(APPEND, "ada", body).await.status.unwrap_err();
        assert!(status.code() == Code::InvalidArgument && status.message().contains(cause), "{status}");
    }

    let large = framed(&append(said("e", &"x".repeat(60 * MIB))));
    for path in [APPEND, "/grpc.health.v1.Health/Check"] {
        assert!(wire.call(path, "", large.clone()).await.status.is_err());
    }
    let grown = store.process.peak_mib() - before;
    assert!(grown < 56, "it grew by {grown} MiB");
    assert!(talk.get().await.unwrap().events.is_empty());
}
