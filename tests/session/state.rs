use tonic::Code;

use super::*;

#[tokio::test]
async fn the_prefix_picks_the_owner_and_temp_is_never_stored() {
    let store = Store::start("session").await;
    let first = Talk::at(&store, "ada", "s1");
    let initial = values(&[("temp:x", text("fleeting-one")), ("y", integer(1)), ("app:n", integer(1))]);
    let created = first.create(CreateSessionRequest { state: initial, ..Default::default() }).await.unwrap();
    assert_eq!(created.state.unwrap().values, values(&[("y", integer(1)), ("app:n", integer(1))]));

    let (second, other) = (Talk::new(&store, "ada", "s2").await, Talk::new(&store, "bob", "s1").await);
    let delta = [("app:n", integer(2)), ("user:a", integer(1)), ("b", json("null")), ("temp:z", text("fleeting-two"))];
    second.append(sets("e", &delta)).await.unwrap();
    assert_eq!(first.state().await, values(&[("y", integer(1)), ("app:n", integer(2)), ("user:a", integer(1))]));
    assert_eq!(other.state().await, values(&[("app:n", integer(2))]));

    first.append(Event { state_deletes: vec!["user:a".into(), "absent".into()], ..said("e", "forget") }).await.unwrap();
    assert_eq!(second.state().await, values(&[("app:n", integer(2)), ("b", json("null"))]));
    assert!(store.db.holds("forget").await && !store.db.holds("fleeting").await);
}

#[tokio::test]
async fn shared_state_needs_no_session() {
    let store = Store::start("session").await;
    let change = async |key: &str, user: &str, set: &[(&str, Value)], delete: &[&str]| {
        let (set, delete) = (values(set), delete.iter().map(|key| key.to_string()).collect());
        store
            .process
            .sessions(key)
            .update_state(UpdateStateRequest { app: "app".into(), user: user.into(), set, delete })
            .await
    };
    let read = async |user: &str| {
        let request = GetStateRequest { app: "app".into(), user: user.into(), ..Default::default() };
        store.process.sessions("ada").get_state(request).await.unwrap().into_inner().values
    };
    change(ADMIN_KEY, "", &[("app:a", integer(1))], &[]).await.unwrap();
    change("ada", "ada", &[("user:b", integer(2)), ("user:c", integer(3))], &[]).await.unwrap();
    change("ada", "ada", &[], &["user:c"]).await.unwrap();
    assert_eq!(read("ada").await, values(&[("app:a", integer(1)), ("user:b", integer(2))]));
    assert_eq!(read("").await, values(&[("app:a", integer(1))]));

    refused(change("ada", "ada", &[("own", integer(1))], &[]).await, Code::InvalidArgument, "INVALID_FIELD");
    refused(change(ADMIN_KEY, "", &[("user:b", integer(1))], &[]).await, Code::InvalidArgument, "INVALID_FIELD");
    refused(change("ada", "ada", &[], &["app:a"]).await, Code::PermissionDenied, "OUT_OF_SCOPE");
    let talk = Talk { client: store.process.sessions("ada"), ..Talk::new(&store, "ada", "s").await };
    let app_key = [("app:a", integer(9))];
    refused(talk.append(sets("e", &app_key)).await, Code::PermissionDenied, "OUT_OF_SCOPE");
    let create = CreateSessionRequest { state: values(&app_key), ..Default::default() };
    refused(Talk { id: "t".into(), ..talk }.create(create).await, Code::PermissionDenied, "OUT_OF_SCOPE");
    assert_eq!(read("").await["app:a"], integer(1));
}

#[tokio::test]
async fn the_limit_is_on_what_state_holds_and_not_on_what_was_written() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    let six_mib = text(&"word ".repeat((6 << 20) / 5));
    for key in ["a", "a", "b", "b"] {
        talk.append(sets("", &[(key, six_mib.clone())])).await.unwrap();
    }
    let third = sets("third", &[("c", six_mib)]);
    assert!(
        refused(talk.append(third.clone()).await, Code::InvalidArgument, "LIMIT_EXCEEDED").message().contains("16 MiB")
    );
    talk.append(Event { state_deletes: vec!["a".into()], ..third }).await.unwrap();
    assert_eq!(talk.state().await.into_keys().collect::<Vec<_>>(), ["b", "c"]);
}
