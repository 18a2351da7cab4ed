//! Recall on chats between a user and an assistant. A model wrote and labelled them, and most questions avoid the words
//! of their evidence.
//!
//! In the file, `# DATE` starts a session, and `? QUESTION` follows each turn that is evidence for that question.

use std::collections::BTreeMap;

use chrono::{NaiveDate, NaiveTime};

use super::meaning::{embedded, found};
use super::turn;
use crate::Document;

fn chats() -> (Vec<Document<'static>>, BTreeMap<&'static str, Vec<i64>>) {
    let (mut turns, mut questions) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    let mut session = "";
    for line in include_str!("assistant_chats.txt").lines() {
        let key = turns.len() as i64;
        match line.split_once(' ').unwrap() {
            ("#", date) => session = date,
            ("?", question) => questions.entry(question).or_default().push(key - 1),
            (author, text) => {
                let time = session.parse::<NaiveDate>().unwrap().and_time(NaiveTime::MIN).and_utc().timestamp();
                turns.push(Document { time, ..turn(key, session, author.trim_end_matches(':'), text) });
            }
        }
    }
    (turns, questions)
}

#[tokio::test]
async fn evidence_ranks_high_and_other_subjects_find_little() {
    let (turns, questions) = chats();
    let index = embedded(&turns).await;
    let mut recall = 0.0;
    for (question, evidence) in &questions {
        let hits = found(&index, question).await;
        let among_five = hits.iter().take(5).filter(|key| evidence.contains(key)).count();
        recall += among_five as f64 / (evidence.len() * questions.len()) as f64;
    }
    println!("recall@5 of {} questions: {:.1}", questions.len(), 100.0 * recall);
    assert!(recall > 0.8);

    for query in ["quantum chromodynamics", "How do volcanoes form?", "What is my blood type?", "French subjunctive"] {
        assert!(found(&index, query).await.len() <= 1, "{query}");
    }
}
