use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{DAY, MONDAY, facts, found, index_of, turn};
use crate::{Document, Index, Query, QueryVector, Vectors, search};

fn interview() -> Index {
    index_of(&[
        turn(0, "s", "agent", "Which instrument do you play?"),
        turn(1, "s", "user", "The cello, mostly."),
        turn(2, "other", "user", "Lunch was good."),
    ])
}

#[test]
fn an_answer_is_found_by_the_words_of_its_question() {
    assert_eq!(found(&interview(), "instrument"), [1, 0]);
}

#[test]
fn a_removed_or_filtered_turn_lends_no_words() {
    let mut index = interview();
    assert!(index.search(&Query::new("instrument", 10), |key, _| key != 0).is_empty());
    index.remove(0).unwrap();
    assert_eq!(found(&index, "instrument"), [0; 0]);
}

#[test]
fn a_query_prefers_the_author_that_it_names() {
    let index = index_of(&[turn(0, "a", "Ann Lee", "I adopted a kitten"), turn(1, "b", "bob", "I adopted a puppy")]);
    assert_eq!(found(&index, "what did ann adopt"), [0, 1]);
    assert_eq!(found(&index, "What did Bob adopt?"), [1, 0]);
    assert_eq!(found(&index, "Ann"), [0]);
    assert_eq!(index.query_text("Is Ann's kitten older than Bob?"), "Is my kitten older than I?");
}

#[test]
fn an_agent_named_after_a_common_word_is_not_named_by_that_word() {
    let index = index_of(&[turn(0, "a", "weather", "Hello"), turn(1, "b", "user", "I hate cold weather")]);
    assert_eq!(found(&index, "cold weather"), [1]);
    assert_eq!(index.query_text("cold weather and user names"), "cold weather and user names");
}

#[test]
fn pronouns_point_to_the_user_or_the_agent() {
    let index = index_of(&[turn(0, "a", "user", "The hotel Alba"), turn(1, "b", "planner", "The hotel Rio")]);
    for query in ["Which hotel did I like?", "Where is our hotel?"] {
        assert_eq!(found(&index, query), [0, 1], "{query}");
    }
    for query in [
        "Which hotel did you suggest for my trip?",
        "The hotel you had mentioned to me",
        "I forget your advice on a hotel",
        "Which hotel did the assistant find me?",
    ] {
        assert_eq!(found(&index, query), [1, 0], "{query}");
    }
    let hits = index.search(&Query::new("Remind me which hotel we discussed", 10), |_, _| true);
    assert_eq!(hits.iter().map(|hit| hit.parts.author).collect::<Vec<_>>(), [0.0, 0.0]);
}

#[test]
fn a_query_prefers_the_time_that_it_names() {
    let index = index_of(&[
        turn(0, "a", "user", "Cooked risotto"),
        Document { time: MONDAY + 40 * DAY, ..turn(1, "b", "user", "Cooked curry") },
        Document { time: MONDAY + 80 * DAY, ..turn(2, "c", "user", "Cooked paella last year") },
    ]);
    for (query, key) in [("cooked on 8 May 2023", 0), ("cooked in June", 1), ("cooked in 2022", 2)] {
        assert_eq!(found(&index, query)[0], key, "{query}");
    }
    let query = Query { now: MONDAY + DAY, ..Query::new("What did we discuss yesterday?", 10) };
    assert_eq!(index.search(&query, |_, _| true).iter().map(|hit| hit.key).collect::<Vec<_>>(), [0]);
}

#[test]
fn two_indexes_score_as_one() {
    let texts = ["Refunds take five days", "Wants a refund for the lamp", "The lamp is red", "Shipping takes two days"];
    let (whole, user, app) = (facts(&texts), facts(&texts[..1]), facts(&texts[1..]));
    let query = Query::new("lamp refund", 10);
    let (together, apart) = (whole.search(&query, |_, _| true), search(&[&user, &app], &query, |_, _| true));
    assert_eq!(apart.iter().map(|hit| (hit.index, hit.key)).collect::<Vec<_>>(), [(1, 0), (1, 1), (0, 0)]);
    assert!(together.iter().zip(&apart).all(|(a, b)| a.score == b.score));
}

#[test]
fn vectors_of_another_size_are_refused_and_words_still_answer() {
    let mut index = facts(&["Likes tea", "Likes coffee"]);
    assert!(index.set_vectors(0, &Vectors::from_floats(&[[1.0, 0.0]])));
    assert!(!index.set_vectors(1, &Vectors::from_floats(&[[1.0, 0.0, 0.0]])));
    assert_eq!(index.without_vectors(), 1);
    let vector = QueryVector::from_floats(&[1.0; 5]);
    let hits = index.search(&Query { vector: Some(&vector), ..Query::new("coffee", 10) }, |_, _| true);
    assert_eq!(hits.iter().map(|hit| hit.key).collect::<Vec<_>>(), [1]);
}

#[test]
fn the_stored_form_of_vectors_reads_back_and_damage_is_refused() {
    let vectors = Vectors::from_floats(&[[0.5, -1.0, 0.0], [0.1, 0.2, 0.3]]);
    let bytes = vectors.to_bytes();
    assert!(Vectors::from_bytes(&bytes) == Some(vectors));
    assert!(Vectors::from_bytes(&Vectors::default().to_bytes()) == Some(Vectors::default()));
    assert!(Vectors::from_bytes(&bytes[..bytes.len() - 1]).is_none() && Vectors::from_bytes(&[]).is_none());
}

fn random_text(rng: &mut StdRng) -> String {
    let words: Vec<&str> = "tea teas cello the Ann Ann's you said yesterday May 8 2023 ago 東京 집에 بالبيت ב ev evde é ǅ \u{301} ' ? . 🍕"
        .split(' ')
        .collect();
    (0..rng.random_range(0..8))
        .flat_map(|_| [words.choose(rng).unwrap(), ["", " ", " "][rng.random_range(0..3)]])
        .collect()
}

fn random_vector(rng: &mut StdRng) -> [f32; 8] {
    std::array::from_fn(|_| rng.random_range(-1.0..1.0))
}

/// Replicas reach the same documents by different paths, and must answer alike.
#[test]
fn an_index_after_any_writes_answers_like_a_new_one() {
    let mut compared = 0;
    for seed in 0..40 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let texts: Vec<String> = (0..200).map(|_| random_text(rng)).collect();
        let (mut written, mut kept) = (Index::new(), BTreeMap::new());
        for text in &texts {
            let key = rng.random_range(0..30);
            if rng.random_bool(0.4) {
                assert_eq!(written.remove(key).is_some(), kept.remove(&key).is_some());
                continue;
            }
            let document = Document {
                position: rng.random_range(0..10),
                time: *[MONDAY, MONDAY - DAY, 0, i64::MAX, i64::MIN].choose(rng).unwrap(),
                turn: rng.random_bool(0.8),
                ..turn(
                    key,
                    ["a", "b", "c", "d", "e", "f"].choose(rng).unwrap(),
                    ["user", "Ann", ""].choose(rng).unwrap(),
                    text,
                )
            };
            let vectors =
                Vectors::from_floats(&(0..rng.random_range(0..3)).map(|_| random_vector(rng)).collect::<Vec<_>>());
            written.upsert(&document, ());
            assert!(written.set_vectors(key, &vectors));
            kept.insert(key, (document, vectors));
        }
        let mut fresh = Index::new();
        for (key, (document, vectors)) in &kept {
            fresh.upsert(document, ());
            fresh.set_vectors(*key, vectors);
        }
        for _ in 0..20 {
            let (text, vector) = (random_text(rng), QueryVector::from_floats(&random_vector(rng)));
            assert_eq!(written.query_text(&text), fresh.query_text(&text));
            let query = Query { vector: Some(&vector), now: MONDAY, ..Query::new(&text, usize::MAX) };
            let scores = |index: &Index| -> BTreeMap<i64, f32> {
                index.search(&query, |_, _| true).iter().map(|hit| (hit.key, hit.score)).collect()
            };
            let (a, b) = (scores(&written), scores(&fresh));
            assert!(a.keys().eq(b.keys()), "seed {seed}, {text}");
            assert!(a.values().zip(b.values()).all(|(a, b)| (a - b).abs() < 1e-3), "seed {seed}, {text}");
            let keys = |limit| fresh.search(&Query { limit, ..query }, |_, _| true).into_iter().map(|hit| hit.key);
            assert!(keys(3).eq(keys(usize::MAX).take(3)), "seed {seed}, {text}");
            compared += a.len();
        }
    }
    assert!(compared > 1000);
}

#[test]
fn replacing_documents_does_not_grow_an_index() {
    let mut index = Index::new();
    let mut fill = |round: i64| {
        for key in 0..50 {
            let name = format!("n{round:03}x{key}");
            index.upsert(&turn(key, &name, &name, &format!("common {name}")), ());
            index.set_vectors(key, &Vectors::from_floats(&[[1.0; 384]]));
        }
        index.bytes()
    };
    let first = fill(0);
    assert!(first > 50 * 384);
    assert!((1..100).map(fill).all(|bytes| bytes < first * 5 / 4));
}
