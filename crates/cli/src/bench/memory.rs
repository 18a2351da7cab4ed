//! The memory workload.

use ctxstore_client::Session;
use ctxstore_proto::memory::*;

use super::{
    Bench,
    data::Talk,
    timing::{Times, in_turns},
};

/// Returns the new ids.
pub async fn add(to: &Session, texts: Vec<String>) -> anyhow::Result<Vec<String>> {
    let ((app, user, _), memories) =
        (to.key(), texts.into_iter().map(|text| NewMemory { text, ..Default::default() }).collect());
    let added = to.client.memories().add_memories(AddMemoriesRequest { app, user, memories, app_wide: false }).await?;
    Ok(added.into_inner().memories.into_iter().map(|memory| memory.id).collect())
}

pub fn facts(talk: &mut Talk, count: usize) -> Vec<String> {
    (0..count).map(|_| talk.text(20)).collect()
}

pub async fn find(of: &Session, query: String) -> anyhow::Result<SearchMemoriesResponse> {
    let (app, user, _) = of.key();
    Ok(of
        .client
        .memories()
        .search_memories(SearchMemoriesRequest { app, user, query, ..Default::default() })
        .await?
        .into_inner())
}

/// Waits until the user's memories have their vectors.
pub async fn settle(of: &Session) -> anyhow::Result<()> {
    loop {
        let reply = find(of, "ready".into()).await?;
        if reply.missing_vectors == 0 || !reply.words_only.is_empty() {
            return Ok(());
        }
    }
}

/// Gives the user so many memories, with their vectors.
pub async fn fill(user: &Session, talk: &mut Talk, count: usize) -> anyhow::Result<()> {
    for done in (0..count).step_by(1000) {
        add(user, facts(talk, 1000.min(count - done))).await?;
    }
    settle(user).await
}

pub async fn search(bench: &Bench) -> anyhow::Result<()> {
    let (mut talk, count) = (Talk::new(), bench.args.memories as usize);
    // A user with one memory shows what embedding the query costs.
    let users = [bench.stranger(), bench.stranger()];
    add(&users[0], facts(&mut talk, 1)).await?;
    fill(&users[1], &mut talk, count).await?;

    let case = async |i: usize, times: &mut Times| times.take(find(&users[i], talk.text(6))).await.map(drop);
    let [one, many] = in_turns(bench.duration(), case).await?;
    bench.report(one.row("search 1 memory"));
    bench.report(many.row(format!("search {count} memories")));

    let case = async |i: usize, times: &mut Times| match i {
        0 => times.take(add(&users[1], facts(&mut talk, 1))).await.map(drop),
        _ => times.take(find(&users[1], talk.text(6))).await.map(drop),
    };
    let [write, search] = in_turns(bench.duration(), case).await?;
    bench.report(write.row("add a memory"));
    bench.report(search.row(format!("search {count} memories after a write")));
    Ok(())
}
