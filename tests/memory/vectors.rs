use super::*;
use crate::support::{Model, eventually};

/// Waits until a search has every vector and ranks by meaning too.
async fn until_meaning_counts(user: &User, query: &str) {
    eventually("meaning counts", || async {
        let reply = user.search(query).await;
        assert!(!reply.hits.is_empty(), "words always find it");
        (reply.words_only.is_empty() && reply.missing_vectors == 0 && reply.hits[0].parts.unwrap().meaning != 0.0)
            .then_some(())
    })
    .await
}

fn facts() -> Vec<NewMemory> {
    ["green tea", "black cat", "red wine"].map(fact).into()
}

#[tokio::test]
async fn the_built_in_model_finds_a_paraphrase_on_any_replica() {
    let store = Store::with("memory", &[("CTXSTORE_EMBEDDINGS", "on")]).await;
    let replica = store.replica("memory").await;
    let memories = ["Has a beagle called Rex", "Works at a bank in Lisbon", "Is allergic to peanuts"];
    User::ada(&store).try_add(memories.map(fact).into()).await.unwrap();
    let elsewhere = User::new(&replica, "ada");
    until_meaning_counts(&elsewhere, "peanuts").await;
    assert_eq!(elsewhere.find("what dog do I own?").await[0], memories[0]);
    assert!(elsewhere.find("quantum chromodynamics").await.is_empty());
}

#[tokio::test]
async fn a_search_waits_for_the_vectors_of_the_write_before_it() {
    let model = Model::start(|_| Err(500)).await;
    let store = Store::with("memory", &model.embeddings()).await;
    let replica = store.replica("memory").await;
    let users = [User::ada(&store), User::new(&replica, "ada")];
    for n in 0..8 {
        users[0].add(fact(&format!("note w{n}x"))).await;
        let reply = users[n % 2].search(&format!("w{n}x")).await;
        assert_eq!((reply.missing_vectors, reply.words_only.as_str()), (0, ""));
    }
    assert_eq!(model.embedded().iter().filter(|text| text.contains("note w")).count(), 8);
}

#[tokio::test]
async fn without_the_model_words_answer_and_say_so_until_it_is_back() {
    let model = Model::start(|_| Err(500)).await;
    model.refuse_to_embed(Some(""));
    let store = Store::with("memory", &model.embeddings()).await;
    let ada = User::ada(&store);
    for _down_from_the_start_and_then_later in 0..2 {
        model.refuse_to_embed(Some(""));
        ada.forget(None).await;
        ada.try_add(facts()).await.unwrap();
        let reply = ada.search("tea").await;
        assert!(reply.hits.len() == 1 && reply.words_only.contains("unavailable"));
        model.refuse_to_embed(None);
        until_meaning_counts(&ada, "tea").await;
    }
    assert!(store.process.output().contains("searched by words alone"));
}

#[tokio::test]
async fn a_text_that_the_model_refuses_holds_up_no_other() {
    let model = Model::start(|_| Err(500)).await;
    model.refuse_to_embed(Some("black"));
    let store = Store::with("memory", &model.embeddings()).await;
    let ada = User::ada(&store);
    ada.try_add(facts()).await.unwrap();
    eventually("the others have vectors", || async { (ada.search("tea").await.missing_vectors == 1).then_some(()) })
        .await;
    assert_eq!(ada.find("cat").await, ["black cat"]);
}

#[tokio::test]
async fn vectors_are_rebuilt_and_never_mixed_when_the_model_or_its_size_changes() {
    let model = Model::start(|_| Err(500)).await;
    let mut store = Store::with("memory", &model.embeddings()).await;
    User::ada(&store).try_add(facts()).await.unwrap();
    until_meaning_counts(&User::ada(&store), "tea").await;
    model.set_dimensions(64);
    until_meaning_counts(&User::ada(&store), "tea").await;
    assert_eq!(store.db.count("SELECT count(*) FROM ctx_memory.vectors WHERE length(data) = 4 + 64").await, 3);

    // The rebuild needs no search, and removes the vectors of models that have been idle.
    store
        .db
        .connect()
        .await
        .batch_execute("UPDATE ctx_memory.embedded SET update_time = now() - interval '1 hour'")
        .await
        .unwrap();
    store.settings.insert("CTXSTORE_EMBEDDING_MODEL".into(), "another".into());
    store.restart().await;
    let rebuilt = "SELECT count(*) FILTER (WHERE model LIKE '%another%') * 100 + count(*) FROM ctx_memory.vectors";
    eventually("only the new vectors are left", || async { (store.db.count(rebuilt).await == 303).then_some(()) })
        .await;
    until_meaning_counts(&User::ada(&store), "tea").await;
}

#[tokio::test]
async fn a_bulk_load_does_not_keep_another_users_vectors_waiting() {
    let model = Model::start(|_| Err(500)).await;
    let store = Store::with("memory", &model.embeddings()).await;
    let bob = User::new(&store.process, "bob");
    bob.add(fact("black cat")).await;
    until_meaning_counts(&bob, "cat").await;
    User::ada(&store).try_add((0..10_000).map(|n| fact(&format!("bulk {n}"))).collect()).await.unwrap();
    bob.add(fact("green tea")).await;
    until_meaning_counts(&bob, "tea").await;
    let before_bobs = model.embedded().iter().position(|text| text.contains("green tea")).unwrap();
    assert!(before_bobs < 10_000, "{before_bobs}");
}
