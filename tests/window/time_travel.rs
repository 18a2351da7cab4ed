use std::collections::BTreeMap;

use ctxstore_proto::artifact::{
    LoadArtifactRequest, SaveArtifactRequest, artifact_service_client::ArtifactServiceClient, load_artifact_response,
    save_artifact_request,
};

use super::*;

fn setting(turn: i64, pairs: &[(&str, &str)]) -> Event {
    Event { state_delta: pairs.iter().map(|(key, value)| (key.to_string(), text(value))).collect(), ..answers(turn) }
}

pub async fn save_plan(process: &Process, talk: &Talk, plan: &str) {
    let content = Some(save_artifact_request::Content::Text(plan.into()));
    let request =
        to!(talk, SaveArtifactRequest, SaveArtifactRequest { name: "plan".into(), content, ..Default::default() });
    ArtifactServiceClient::new(process.channel(ADMIN_KEY)).save_artifact(request).await.unwrap();
}

pub async fn plan(process: &Process, talk: &Talk) -> Option<String> {
    let request = to!(talk, LoadArtifactRequest, LoadArtifactRequest { name: "plan".into(), ..Default::default() });
    match ArtifactServiceClient::new(process.channel(ADMIN_KEY))
        .load_artifact(request)
        .await
        .ok()?
        .into_inner()
        .content?
    {
        load_artifact_response::Content::Text(text) => Some(text),
        _ => None,
    }
}

#[tokio::test]
async fn a_rewind_restores_session_state_exactly_with_its_initial_keys() {
    let store = Store::start("session").await;
    let talk = Talk::at(&store, "ada", "s");
    let state = values(&[("t", text("x")), ("n", json(r#"{"b":1.0,"a":null}"#))]);
    talk.create(CreateSessionRequest { state, ..Default::default() }).await.unwrap();
    let old_revision = talk.add([asks(1), setting(1, &[("a", "1")])]).await;
    let mut before = talk.state().await;
    let changes = setting(2, &[("t", "y"), ("b", "2"), ("user:seat", "aisle")]);
    talk.add([asks(2), Event { state_deletes: vec!["n".into()], ..changes }]).await;
    let after = talk.state().await;

    let stale = RewindSessionRequest { expected_revision: old_revision, ..Default::default() };
    refused(talk.rewind_with(2, stale).await, Code::Aborted, "STALE_REVISION");
    refused(talk.rewind_with(9, Default::default()).await, Code::NotFound, "INVOCATION_NOT_FOUND");
    let request = RewindSessionRequest { request_id: "r".into(), ..Default::default() };
    let reply = talk.rewind_with(2, request.clone()).await.unwrap();
    assert_eq!(talk.rewind_with(2, request.clone()).await.unwrap(), reply);
    refused(talk.rewind_with(1, request).await, Code::AlreadyExists, "REQUEST_CONFLICT");

    before.insert("user:seat".into(), text("aisle"));
    assert_eq!(BTreeMap::from_iter(reply.session.unwrap().state.unwrap().values), before);
    assert_eq!(talk.shows(all()).await, "q1 a1");
    assert_eq!(talk.window(all()).await.left_out.unwrap().rewound_events, 3);

    // Rewinding to the marker undoes the rewind.
    let undo = RewindSessionRequest { before_invocation: reply.event.unwrap().invocation, ..Default::default() };
    talk.client.clone().rewind_session(to!(talk, RewindSessionRequest, undo)).await.unwrap();
    assert_eq!((talk.shows(all()).await.as_str(), talk.state().await), ("q1 a1 q2 a2", after));
}

#[tokio::test]
async fn a_fork_and_a_rewind_carry_state_and_artifacts() {
    let store = Store::start("session artifact").await;
    let talk = Talk::at(&store, "ada", "s");
    let state = values(&[("t", text("x"))]);
    talk.create(CreateSessionRequest { title: "Trip".into(), state, ..Default::default() }).await.unwrap();
    for turn in 1..=5 {
        talk.add([asks(turn)]).await;
        save_plan(&store.process, &talk, &format!("plan {turn}")).await;
        talk.add([setting(turn, &[("turn", &turn.to_string())])]).await;
    }
    let source = talk.get().await.unwrap();

    let request = ForkSessionRequest {
        before_invocation: "t3".into(),
        new_session: "f".into(),
        request_id: "r".into(),
        ..Default::default()
    };
    let reply = talk.fork_with(request.clone()).await.unwrap();
    assert_eq!(talk.fork_with(request.clone()).await.unwrap(), reply);
    assert_eq!((reply.artifacts_pending, reply.session.as_ref().unwrap().title.as_str()), (false, "Trip"));
    refused(
        talk.fork_with(ForkSessionRequest { request_id: "other".into(), ..request }).await,
        Code::AlreadyExists,
        "SESSION_EXISTS",
    );
    let fork = Talk::at(&store, "ada", "f");
    fork.append_at(&reply.session.unwrap().revision, asks(6)).await.unwrap();
    assert_eq!(fork.shows(all()).await, "q1 a1 q2 a2 q6");
    assert_eq!(fork.state().await, values(&[("t", text("x")), ("turn", text("2"))]));
    assert_eq!(plan(&store.process, &fork).await.unwrap(), "plan 2");
    assert_eq!(talk.get().await.unwrap(), source);

    let copy = talk.fork("").await;
    assert_eq!((copy.get().await.unwrap().events, copy.state().await), (source.events, talk.state().await));
    assert_eq!(plan(&store.process, &copy).await.unwrap(), "plan 5");

    let reply = fork.rewind(2).await;
    assert_eq!((reply.artifacts_pending, reply.event.unwrap().artifact_delta["plan"]), (false, 2));
    assert_eq!(plan(&store.process, &fork).await.unwrap(), "plan 1");
    fork.append_at(&reply.session.unwrap().revision, asks(7)).await.unwrap();
    fork.rewind(1).await;
    assert_eq!((plan(&store.process, &fork).await, fork.state().await), (None, values(&[("t", text("x"))])));
    talk.rewind_with(2, RewindSessionRequest { skip_artifacts: true, ..Default::default() }).await.unwrap();
    assert_eq!(plan(&store.process, &talk).await.unwrap(), "plan 5");
}

#[tokio::test]
async fn artifacts_follow_once_their_service_is_back_even_after_a_crash() {
    let mut store = Store::start("session").await;
    let mut artifacts = store.replica("artifact").await;
    store.settings.insert("CTXSTORE_ARTIFACT_URI".into(), format!("ctxstore://{}", artifacts.address));
    store.restart().await;
    let talk = Talk::new(&store, "ada", "s").await;
    for turn in 1..=3 {
        talk.add_turns([turn]).await;
        save_plan(&artifacts, &talk, &format!("plan {turn}")).await;
    }
    artifacts.stop(nix::sys::signal::Signal::SIGKILL).await;
    let fork = ForkSessionRequest { before_invocation: "t2".into(), new_session: "f".into(), ..Default::default() };
    assert!(talk.fork_with(fork).await.unwrap().artifacts_pending);
    let request = RewindSessionRequest { request_id: "r".into(), ..Default::default() };
    assert!(talk.rewind_with(3, request.clone()).await.unwrap().artifacts_pending);

    let artifacts = store.replica("artifact").await;
    store.settings.insert("CTXSTORE_ARTIFACT_URI".into(), format!("ctxstore://{}", artifacts.address));
    store.restart().await;
    let (talk, fork) = (Talk::at(&store, "ada", "s"), Talk::at(&store, "ada", "f"));
    assert!(!talk.rewind_with(3, request).await.unwrap().artifacts_pending);
    assert_eq!(plan(&artifacts, &talk).await.unwrap(), "plan 2");
    assert_eq!(eventually("the fork has its plan", || plan(&artifacts, &fork)).await, "plan 1");
}
