use std::collections::HashSet;

use futures::{StreamExt, stream};
use tonic::Code;

use super::*;

#[tokio::test]
async fn order_is_the_order_of_appends_whatever_the_clocks_say() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    let instant = Some(Timestamp { seconds: 1_800_000_000, nanos: 123_456_789 });
    for (id, time) in [("C", instant), ("A", instant), ("B", instant), ("D", at(5))] {
        talk.append(Event { time, ..said(id, "hi") }).await.unwrap();
    }
    let reply = talk.get().await.unwrap();
    assert_eq!(ids(&reply.events), ["C", "A", "B", "D"]);
    assert_eq!((reply.events[0].time, reply.session.unwrap().update_time), (instant, at(5)));
    assert_eq!(
        ids(&talk.filtered(EventFilter { from_time: instant, ..Default::default() }).await.events),
        ["C", "A", "B"]
    );
}

#[tokio::test]
async fn filters_narrow_events_and_never_state() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    let events = (1..=5).map(|n| Event { time: at(n), ..sets(&n.to_string(), &[(&format!("k{n}"), integer(n))]) });
    talk.append_all(events.collect()).await.unwrap();
    for (from, last, expected) in [
        (None, Some(2), &["4", "5"][..]),
        (Some(3), None, &["3", "4", "5"]),
        (None, Some(0), &[]),
        (Some(2), Some(0), &[]),
        (Some(2), Some(2), &["4", "5"]),
        (Some(5), Some(3), &["5"]),
        (None, Some(i64::MAX), &["1", "2", "3", "4", "5"]),
    ] {
        let reply = talk.filtered(EventFilter { from_time: from.and_then(at), last, ..Default::default() }).await;
        assert_eq!(ids(&reply.events), expected);
        assert_eq!((reply.session.unwrap().state.unwrap().values.len(), reply.next_page_token.as_str()), (5, ""));
    }
    let negative =
        ListEventsRequest { filter: Some(EventFilter { last: Some(-1), ..Default::default() }), ..Default::default() };
    refused(talk.page(negative).await, Code::InvalidArgument, "INVALID_FIELD");
}

#[tokio::test]
async fn a_cursor_from_an_earlier_life_resets() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    talk.append(said("old", "hi")).await.unwrap();
    let filter = EventFilter { after_cursor: talk.get().await.unwrap().cursor, ..Default::default() };
    let unchanged = talk.filtered(filter.clone()).await;
    assert!(unchanged.events.is_empty() && !unchanged.reset);

    talk.delete(false).await.unwrap();
    talk.create(Default::default()).await.unwrap();
    talk.append(said("new", "hi")).await.unwrap();
    let reply = talk.filtered(filter).await;
    assert_eq!((ids(&reply.events), reply.reset), (vec!["new"], true));
}

#[tokio::test]
async fn paging_gives_each_event_once_while_another_client_appends() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    talk.append_all((0..5000).map(|n| said(&format!("e{n}"), "hi")).collect()).await.unwrap();
    for newest_first in [true, false] {
        let total =
            talk.filtered(EventFilter { last: Some(0), ..Default::default() }).await.session.unwrap().last_sequence;
        let mut request = ListEventsRequest { newest_first, page_size: 50, ..Default::default() };
        let mut seen = Vec::new();
        loop {
            let page = talk.page(request.clone()).await.unwrap();
            assert_eq!(page.events.len(), 50);
            seen.extend(page.events.iter().map(|event| event.sequence));
            talk.append(said("", "meanwhile")).await.unwrap();
            if page.next_page_token.is_empty() {
                break;
            }
            request.page_token = page.next_page_token;
        }
        if newest_first {
            seen.reverse();
        }
        assert_eq!(seen, (1..=total).collect::<Vec<_>>());
        request.newest_first = !newest_first;
        refused(talk.page(request).await, Code::InvalidArgument, "INVALID_FIELD");
    }
}

#[tokio::test]
async fn a_client_with_default_limits_reads_a_large_history() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    let sizes = [3_900_000, 10, 1_500_000, 1_500_000, 1_500_000, 4_100_000, 10];
    for (n, size) in sizes.into_iter().enumerate() {
        talk.append(said(&n.to_string(), &"word ".repeat(size / 5))).await.unwrap();
    }
    talk.append(sets("7", &[("big", text(&"word ".repeat(200_000)))])).await.unwrap();

    let talk = Talk { client: SessionServiceClient::new(store.process.channel(ADMIN_KEY)), ..talk };
    let first = talk.get().await.unwrap();
    let (mut events, mut page_token) = (first.events, first.next_page_token);
    while !page_token.is_empty() {
        let page = talk.page(ListEventsRequest { page_token, ..Default::default() }).await.unwrap();
        events.extend(page.events);
        page_token = page.next_page_token;
    }
    assert_eq!(ids(&events), ["0", "1", "2", "3", "4", "5", "6", "7"]);
}

async fn listed(store: &Store, mut request: ListSessionsRequest) -> Vec<Session> {
    let (mut client, mut sessions) = (SessionServiceClient::new(store.process.channel(ADMIN_KEY)), Vec::new());
    request.app = "app".into();
    loop {
        let page = client.list_sessions(request.clone()).await.unwrap().into_inner();
        sessions.extend(page.sessions);
        if page.next_page_token.is_empty() {
            return sessions;
        }
        request.page_token = page.next_page_token;
    }
}

#[tokio::test]
async fn paging_gives_each_of_many_sessions_once() {
    let store = Store::start("session").await;
    let template = Talk::at(&store, "ada", "");
    let creates = stream::iter(0..10_000).map(|_| template.create(Default::default()));
    let created: HashSet<_> = creates.buffer_unordered(8).map(|session| session.unwrap().id).collect().await;
    store.db.connect().await.batch_execute("ANALYZE").await.unwrap();
    let sessions =
        listed(&store, ListSessionsRequest { user: "ada".into(), page_size: 20, ..Default::default() }).await;
    assert_eq!(sessions.len(), 10_000);
    assert_eq!(sessions.into_iter().map(|session| session.id).collect::<HashSet<_>>(), created);
}

#[tokio::test]
async fn sessions_are_listed_in_order_whether_busy_or_quiet() {
    let store = Store::start("session").await;
    for (user, id, time) in [("bob", "b", 2), ("ada", "z", 2), ("ada", "c", 3), ("ada", "d", 1), ("ada", "a", 2)] {
        let talk = Talk::at(&store, user, id);
        let labels = HashMap::from([("even".to_owned(), (time == 2).to_string())]);
        talk.create(CreateSessionRequest { labels, ..Default::default() }).await.unwrap();
        talk.append(Event { time: at(time), ..sets("e", &[("own", text(id)), ("user:name", text(user))]) })
            .await
            .unwrap();
    }
    let order = async |request: ListSessionsRequest| {
        let sessions = listed(&store, ListSessionsRequest { page_size: 2, ..request }).await;
        sessions.into_iter().map(|session| session.id).collect::<String>()
    };
    let ada = || ListSessionsRequest { user: "ada".into(), ..Default::default() };
    // All busy, then some quiet, then all quiet.
    for quiet in ["false", "id IN ('z', 'd')", "true"] {
        let age = format!("UPDATE ctx_session.sessions SET append_time = '2020-01-01' WHERE {quiet}");
        store.db.connect().await.batch_execute(&age).await.unwrap();
        let busy = format!("SELECT count(*) FROM ctx_session.sessions WHERE {quiet} AND listed_time IS NULL");
        eventually("the sweep lists them", || async { (store.db.count(&busy).await == 0).then_some(()) }).await;

        assert_eq!(order(Default::default()).await, "dazbc");
        assert_eq!(order(ListSessionsRequest { newest_first: true, ..Default::default() }).await, "cbzad");
        assert_eq!(order(ListSessionsRequest { by_id: true, ..Default::default() }).await, "acdzb");
        assert_eq!(order(ada()).await, "dazc");
        assert_eq!(order(ListSessionsRequest { newest_first: true, skip: 1, ..ada() }).await, "zad");
        assert_eq!(order(ListSessionsRequest { labels: [("even".into(), "true".into())].into(), ..ada() }).await, "az");
    }

    let request = ListSessionsRequest {
        app: "app".into(),
        page_size: 4,
        include_state: true,
        include_total: true,
        ..Default::default()
    };
    let page = store.sessions().list_sessions(request).await.unwrap().into_inner();
    assert_eq!(page.total_size, 5);
    assert_eq!(
        page.sessions[3].state.as_ref().unwrap().values,
        values(&[("own", text("b")), ("user:name", text("bob"))])
    );

    Talk::at(&store, "ada", "a").append(sets("big", &[("user:big", text(&"word ".repeat(300_000)))])).await.unwrap();
    assert_eq!(listed(&store, ListSessionsRequest { include_state: true, ..ada() }).await.len(), 4);
}
