//! Random writes on two replicas, against a map. One replica's cache is so small that it keeps dropping indexes.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;

struct Expected {
    revisions: Vec<String>,
    session: String,
    live: bool,
}

#[tokio::test]
async fn every_replica_shows_every_acknowledged_write() {
    let mut store = Store::start("memory").await;
    store.settings.insert("CTXSTORE_MEMORY_CACHE_BYTES".into(), "12000".into());
    let small = store.replica("memory").await;
    let (mut rng, mut worlds) = (StdRng::seed_from_u64(4), [const { BTreeMap::<String, Expected>::new() }; 2]);
    for step in 0..300 {
        let who = rng.random_range(0..2);
        let (world, users) =
            (&mut worlds[who], [&store.process, &small].map(|process| User::new(process, ["ada", "bob"][who])));
        let (user, id, text) =
            (&users[rng.random_range(0..2)], format!("m{}", rng.random_range(0..8)), format!("note w{step}x"));
        let session = format!("s{}", rng.random_range(0..4));
        match (rng.random_range(0..20), world.get_mut(&id)) {
            (0, _) => {
                assert_eq!(user.forget(None).await, std::mem::take(world).len() as i64);
            }
            (1..=2, _) => {
                let gone = world.extract_if(.., |_, memory| memory.session == session).count();
                assert_eq!(user.forget(Some(in_sessions(&[&session]))).await, gone as i64);
            }
            (3..=4, _) => assert_eq!(user.delete(&id).await, i64::from(world.remove(&id).is_some())),
            (5..=9, Some(memory)) => {
                user.correct(&id, &text).await.unwrap();
                memory.revisions.push(text);
            }
            (10..=14, Some(memory)) => {
                let to = rng.random_range(0..memory.revisions.len());
                user.roll_back(&id, to as i64 + 1).await.unwrap();
                if !memory.live || Some(&memory.revisions[to]) != memory.revisions.last() {
                    memory.revisions.push(memory.revisions[to].clone());
                }
                memory.live = true;
            }
            (_, Some(memory)) => {
                memory.live = false;
                let new = NewMemory { supersedes: vec![id], sources: vec![source(&session, "")], ..fact(&text) };
                world.insert(user.add(new).await.id, Expected { revisions: vec![text], session, live: true });
            }
            (_, None) => {
                user.add(NewMemory { sources: vec![source(&session, "")], ..named(&id, &text) }).await;
                world.insert(id, Expected { revisions: vec![text], session, live: true });
            }
        }

        let live = world.iter().filter(|(_, memory)| memory.live);
        let expected: BTreeMap<_, _> = live
            .map(|(id, memory)| (id.clone(), (memory.revisions.last().unwrap().clone(), memory.revisions.len() as i64)))
            .collect();
        let seen = |memories: Vec<Memory>| {
            memories.into_iter().map(|m| (m.id, (m.text, m.revision))).collect::<BTreeMap<_, _>>()
        };
        let reader = &users[rng.random_range(0..2)];
        let as_of = rng.random_bool(0.2).then(|| at(4_000_000_000)).flatten();
        let hits =
            reader.search_with("note", SearchMemoriesRequest { limit: 1000, as_of, ..Default::default() }).await.hits;
        assert_eq!(seen(hits.into_iter().map(|hit| hit.memory.unwrap()).collect()), expected, "step {step}");
        assert_eq!(seen(reader.list().await), expected, "step {step}");
    }
}
