//! The Rust client and its `Context`.

use std::time::Duration;

use ctxstore_client::{Answer, Client, Config, Content, Context, Error, Pending, Session, connect::Credentials};
use ctxstore_proto::{common::Event, session::EventFilter};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::{Store, integer, said};

/// A client of its own each time, as another process would have.
fn session(store: &Store) -> Session {
    let credentials = Credentials { token: Some("ada".into()), ..Credentials::default() };
    let config = Config::new(&format!("ctxstore://{}", store.process.address)).unwrap();
    Client::new(&Config { credentials, ..config }).unwrap().session("app", "ada", "s")
}

async fn events(session: &Session) -> Vec<Event> {
    session.read(EventFilter::default()).await.unwrap().events
}

#[tokio::test]
async fn changes_show_at_once_and_are_committed_with_the_next_event() {
    let store = Store::start("session").await;
    let session = session(&store);
    let context = session.invoke("planner").await.unwrap();
    context.set_state("nights", 2).unwrap();
    context.set_state("temp:scratch", "only-here").unwrap();
    assert_eq!(context.state::<u8>("nights").unwrap(), Some(2));
    assert!(matches!(context.state::<String>("nights"), Err(Error::Value)));
    assert!(session.open().await.unwrap().state.unwrap().values.is_empty());

    context.hear("hello").await.unwrap();
    let helper = context.sub_agent("hotels");
    assert_eq!(helper.state::<String>("temp:scratch").unwrap().unwrap(), "only-here");
    helper.say("found one").await.unwrap();
    helper.delete_state("nights").unwrap();
    helper.set_state("user:city", json!({"name": "Kyoto"})).unwrap();
    helper.end_invocation().await.unwrap();
    assert!(context.has_ended() && context.say("late").await.is_err() && context.set_state("late", 1).is_err());
    context.end().await.unwrap();

    let stored = events(&session).await;
    assert_eq!((stored.len(), &stored[0].state_delta), (3, &[("nights".to_owned(), integer(2))].into()));
    assert_eq!((&*stored[1].author, &*stored[1].branch, stored[1].state_delta.len()), ("hotels", "planner.hotels", 0));
    assert_eq!(session.invoke("planner").await.unwrap().state_keys(), ["user:city"]);
    assert!(!store.db.holds("only-here").await);
}

#[tokio::test]
async fn a_refused_change_waits_until_it_is_discarded() {
    let store = Store::start("session").await;
    let context = session(&store).invoke("planner").await.unwrap();
    context.set_state("app:forbidden", 1).unwrap();
    for _ in 0..2 {
        assert!(context.say("hello").await.unwrap_err().is("OUT_OF_SCOPE"));
    }
    context.discard_changes().await.unwrap();
    assert_eq!((context.say("hello").await.unwrap().sequence, context.state_keys().len()), (1, 0));
}

#[tokio::test]
async fn a_context_reaches_artifacts_and_memory() {
    let store = Store::start("session memory artifact").await;
    let session = session(&store);
    let context = session.invoke("planner").await.unwrap();
    context.hear("I like quiet rooms").await.unwrap();
    let large = Content::Bytes { data: (0..9_000_000u32).map(|n| n as u8).collect(), mime_type: "video/mp4".into() };
    let contents = [
        Content::Text("plan".into()),
        Content::Text("é".repeat(3 << 20)),
        large,
        Content::Pointer { uri: "gs://bucket/map".into(), mime_type: "image/png".into() },
    ];
    for (version, content) in (0..).zip(contents) {
        assert_eq!(context.save_artifact("user:plan", content.clone()).await.unwrap(), version);
        assert!(context.load_artifact("user:plan", None).await.unwrap() == Some(content));
    }
    assert_eq!(context.load_artifact("user:plan", Some(9)).await.unwrap(), None);
    assert_eq!(context.list_artifacts().await.unwrap(), ["user:plan"]);
    context.say("saved").await.unwrap();
    assert_eq!(events(&session).await[1].artifact_delta, [("user:plan".to_owned(), 3)].into());

    assert_eq!(context.add_session_to_memory().await.unwrap().added, 2);
    assert_eq!(context.search_memory("quiet").await.unwrap()[0].memory.as_ref().unwrap().text, "I like quiet rooms");
}

#[tokio::test]
async fn a_confirmation_is_answered_and_resumed_after_a_restart() {
    let mut store = Store::start("session").await;
    let context = session(&store).invoke("planner").await.unwrap();
    let tool = context.call_tool(Some("call-1"), "pay", json!({"card": "4242 4242 4242 4242"})).await.unwrap();
    tool.request_confirmation("Pay?", json!({"amount": 5})).await.unwrap();
    context.end().await.unwrap();
    for _ in 0..3 {
        session(&store).invoke("planner").await.unwrap().hear("something else").await.unwrap();
    }

    store.restart().await;
    let session = session(&store);
    let [Pending::Confirmation(asked)] = &session.pending().await.unwrap()[..] else { panic!("one confirmation") };
    assert_eq!((&*asked.tool, &*asked.hint, &asked.payload), ("pay", "Pay?", &json!({"amount": 5})));
    assert!(session.resume(&asked.invocation, "planner").await.unwrap().resume_tool(asked).is_err());
    let yes = Answer { confirmed: true, payload: json!({"tip": 1}) };
    session.confirm(asked, &yes).await.unwrap();
    assert!(session.confirm(asked, &Answer::default()).await.unwrap_err().is("EVENT_CONFLICT"));
    assert_eq!(session.pending().await.unwrap(), []);

    let context = session.resume(&asked.invocation, &asked.agent).await.unwrap();
    let tool = context.resume_tool(asked).unwrap();
    assert_eq!((tool.call_id(), tool.confirmation()), ("call-1", Some(&yes)));
    assert_eq!(tool.arguments::<serde_json::Value>().unwrap()["card"], "4242 4242 4242 4242");
    tool.finish(json!({"paid": true})).await.unwrap();
    assert!(session.resume(&asked.invocation, "planner").await.unwrap().resume_tool(asked).is_err());
}

/// Returns the trip, or `None` while it waits. `work` lists the nodes that really ran.
async fn workflow(context: &Context, work: &mut Vec<String>) -> Option<String> {
    let trip = context.node("trip").unwrap();
    let mut cities = Vec::new();
    for city in ["Kyoto", "Nara"] {
        let node = trip.node("pick").unwrap();
        assert_eq!((node.parent().unwrap().path(), node.attempt()), ("trip@1", 1));
        let finished = match node.recorded() {
            Some(finished) => finished,
            None => {
                let mut node = node.retry();
                work.push(format!("{} #{}", node.path(), node.attempt()));
                node.route("ok");
                node.finish(city).await.unwrap()
            }
        };
        assert_eq!(finished.routes, ["ok"]);
        cities.push(finished.output::<String>().unwrap());
    }
    let nights: u8 = trip.interrupt("nights", "How many nights?", json!(null)).await.unwrap()?;
    trip.finish(format!("{} for {nights}", cities.join(" and "))).await.unwrap().output().ok()
}

#[tokio::test]
async fn a_workflow_resumes_from_its_interrupt_without_repeating_work() {
    let store = Store::start("session").await;
    let (session, mut work) = (session(&store), Vec::new());
    let first = session.invoke("wf").await.unwrap();
    assert_eq!(workflow(&first, &mut work).await, None);
    let again = || session.resume(first.invocation(), "wf");
    assert_eq!(workflow(&again().await.unwrap(), &mut work).await, None);

    let [Pending::Interrupt(asked)] = &session.pending().await.unwrap()[..] else { panic!("one interrupt") };
    assert_eq!((&*asked.node, &*asked.message), ("trip@1", "How many nights?"));
    session.answer(asked, 4).await.unwrap();
    assert_eq!(workflow(&again().await.unwrap(), &mut work).await.unwrap(), "Kyoto and Nara for 4");
    assert_eq!(work, ["trip@1/pick@1 #2", "trip@1/pick@2 #2"]);
    let second_output = again().await.unwrap().node("trip").unwrap().finish("another").await;
    assert!(second_output.unwrap_err().is("EVENT_CONFLICT"));
}

#[tokio::test]
async fn an_append_rides_out_a_restart() {
    let mut store = Store::start("session").await;
    let session = session(&store);
    session.open().await.unwrap();
    store.settings.insert("CTXSTORE_LISTEN".into(), store.process.address.clone());
    store.process.stop(Signal::SIGKILL).await;

    let mut append = std::pin::pin!(session.append(said("", "patient")));
    assert!(tokio::time::timeout(Duration::from_millis(300), &mut append).await.is_err());
    let _replica = store.replica("session").await;
    assert_eq!(append.await.unwrap().sequence, 1);
}
