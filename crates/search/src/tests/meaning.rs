//! These use the built-in model, which the first run downloads.

use tokio::sync::OnceCell;

use super::turn;
use crate::{Document, Embedder, Index, Query, Text};

async fn embedder() -> &'static Embedder {
    static EMBEDDER: OnceCell<Embedder> = OnceCell::const_new();
    EMBEDDER.get_or_init(|| async { Embedder::local(None).await.unwrap() }).await
}

pub(super) async fn embedded(documents: &[Document<'_>]) -> Index {
    let texts: Vec<Text> =
        documents.iter().map(|document| Text { author: document.author, text: document.text }).collect();
    let mut index = Index::new();
    for (document, vectors) in documents.iter().zip(embedder().await.embed_documents(&texts).await.unwrap()) {
        index.upsert(document, ());
        assert!(index.set_vectors(document.key, &vectors));
    }
    index
}

async fn facts(texts: &[&str]) -> Index {
    embedded(&(0..).zip(texts).map(|(key, text)| Document::fact(key, text)).collect::<Vec<_>>()).await
}

pub(super) async fn found(index: &Index, text: &str) -> Vec<i64> {
    let vector = embedder().await.embed_query(&index.query_text(text)).await.unwrap();
    let hits = index.search(&Query { vector: Some(&vector), ..Query::new(text, 10) }, |_, _| true);
    hits.iter().map(|hit| hit.key).collect()
}

const THREE: [&str; 3] = ["I have a beagle called Rex", "I'm vegetarian", "Bought a used Toyota Corolla"];

#[tokio::test]
async fn short_paraphrases_match_and_unrelated_queries_do_not() {
    let turns: Vec<Document> = (0..).zip(THREE).map(|(key, text)| turn(key, "s", "user", text)).collect();
    for index in [facts(&THREE).await, embedded(&turns).await] {
        for (query, key) in [("any pets?", 0), ("dog", 0), ("diet", 1), ("what do I drive?", 2), ("car", 2)] {
            assert_eq!(found(&index, query).await.first(), Some(&key), "{query}");
        }
        assert_eq!(found(&index, "Toyota").await, [2]);
        for query in ["quantum chromodynamics", "What is the capital of Mongolia?", "configure a reverse proxy", "?!"] {
            assert_eq!(found(&index, query).await, [0; 0], "{query}");
        }
    }
}

#[tokio::test]
async fn words_decide_in_scripts_that_the_model_cannot_read() {
    let index = facts(&["東京でRustを書く", "Живу в Казани", "Люблю зелёный чай", "猫を飼っています"]).await;
    assert_eq!(found(&index, "東京").await, [0]);
    assert_eq!(found(&index, "rust").await[0], 0);
    assert_eq!(found(&index, "казани").await, [1]);
    assert_eq!(found(&index, "квантовая физика").await, [0; 0]);
}

#[tokio::test]
async fn sharing_a_language_is_not_a_match() {
    let index = facts(&["Ich habe einen Hund", "Meine Schwester wohnt in Hamburg", "Tengo un coche", THREE[2]]).await;
    assert_eq!(found(&index, "Wo lebt meine Schwester?").await, [1]);
    for query in ["Wie funktioniert ein Kernreaktor?", "¿Cuál es la capital de Mongolia?"] {
        assert_eq!(found(&index, query).await, [0; 0], "{query}");
    }
    assert!(found(&index, "Los Angeles car dealers").await.contains(&3));
}

#[tokio::test]
async fn a_long_text_is_found_by_the_meaning_of_its_end() {
    let long = format!("{} {}.", "The committee approved the quarterly budget. ".repeat(100), [THREE[0]; 6].join(". "));
    assert_eq!(found(&facts(&[&long, THREE[2]]).await, "pet dog").await, [0]);
}

#[tokio::test]
async fn a_memory_without_vectors_still_ranks_by_words() {
    let mut index = facts(&["Drinks coffee every morning", "Enjoys orange juice", THREE[0]]).await;
    index.upsert(&Document::fact(9, "Now prefers green tea"), ());
    assert_eq!(found(&index, "green tea").await[0], 9);
}

#[tokio::test]
async fn facts_and_turns_compete_on_relevance() {
    let talk = [
        "I went to the pharmacy yesterday to ask about hay fever.",
        "Pollen allergies are common in spring. Did they suggest anything?",
        "They gave me tablets. Then I took my beagle Rex to the vet in Leeds.",
        "I hope Rex is well. Is there anything else?",
        "Find me a place to eat tonight.",
        "There is a Thai restaurant nearby with good food.",
    ];
    let mut documents: Vec<Document> =
        (0..).zip(talk).map(|(key, text)| turn(key, "s", ["user", "agent"][key as usize % 2], text)).collect();
    documents.extend((10..40).map(|key| turn(key, "small talk", "user", "Thanks, that is all for now.")));
    documents.extend([Document::fact(100, "Allergic to peanuts"), Document::fact(101, "Wants a cat one day")]);
    let index = embedded(&documents).await;
    assert_eq!(found(&index, "Which foods am I allergic to?").await[0], 100);
    assert_eq!(found(&index, "What is my dog called?").await[0], 2);
}

#[tokio::test]
async fn a_query_does_not_queue_behind_documents() {
    let embedder = embedder().await;
    let bulk = tokio::spawn(embedder.embed_documents(&[Text { author: "user", text: THREE[0] }; 20_000]));
    tokio::task::yield_now().await;
    embedder.embed_query("pets").await.unwrap();
    embedder.embed_documents(&[Text { author: "", text: THREE[1] }]).await.unwrap();
    assert!(!bulk.is_finished());
    bulk.abort();
}
