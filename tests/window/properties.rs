//! Random histories, held against a plain reading of the whole log.

use std::collections::{BTreeMap, HashMap};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::*;

fn tool_ids(event: &Event, of_calls: bool) -> impl Iterator<Item = &str> {
    event.parts.iter().filter_map(move |part| match &part.kind {
        Some(part::Kind::ToolCall(call)) if of_calls => Some(call.id.as_str()),
        Some(part::Kind::ToolResult(result)) if !of_calls => Some(result.id.as_str()),
        _ => None,
    })
}

/// ADK's rule: walking back, a marker skips to the first event of its target.
fn not_rewound(mut log: &[Event]) -> Vec<&Event> {
    let mut live = Vec::new();
    while let Some((event, earlier)) = log.split_last() {
        log = earlier;
        match earlier.iter().position(|it| it.invocation == event.rewind_before_invocation) {
            _ if event.rewind_before_invocation.is_empty() => live.insert(0, event),
            first => log = &earlier[..first.unwrap_or(earlier.len())],
        }
    }
    live
}

fn covers(summary: &Event, event: &Event) -> bool {
    let (range, seconds) =
        (summary.summary.as_ref().unwrap(), |time: Option<prost_types::Timestamp>| time.unwrap().seconds);
    match range.end_sequence {
        0 => {
            event.sequence < summary.sequence
                && (seconds(range.start_time)..=seconds(range.end_time)).contains(&seconds(event.time))
        }
        end => event.sequence <= end,
    }
}

fn check(log: &[Event], options: &WindowOptions, window: &GetWindowResponse) {
    let live = not_rewound(log);
    let (summaries, shown): (Vec<_>, Vec<_>) = window.events.iter().partition(|event| event.summary.is_some());
    let left_out = window.left_out.as_ref().unwrap();
    assert!(window.events.iter().all(|event| live.contains(&event)), "an event was rewound or altered");
    assert!(shown.is_sorted_by(|a, b| a.sequence < b.sequence));
    assert!(options.max_tokens == 0 || (window.tokens > options.max_tokens) == window.over_budget);
    assert_eq!(left_out.rewound_events as usize, log.len() - live.len());
    let messages: Vec<_> = live.iter().copied().filter(|event| event.summary.is_none()).collect();
    assert_eq!(shown.len() as i64 + left_out.summarised_events + left_out.other_events, messages.len() as i64);

    let (mut latest_call, mut pending) = (HashMap::new(), HashMap::new());
    let newest = messages.last().map(|event| &event.invocation);
    for event in &messages {
        let mut orphan = false;
        for id in tool_ids(event, false) {
            pending.remove(id);
            orphan = !latest_call.contains_key(id);
            assert!(
                !shown.contains(event) || latest_call.get(id).is_some_and(|call| shown.contains(call)),
                "{} lacks its call",
                event.id
            );
        }
        for id in tool_ids(event, true) {
            latest_call.insert(id, *event);
            pending.insert(id, *event);
        }
        let unlimited = options.last_turns == 0 && options.max_tokens == 0;
        if (unlimited || (Some(&event.invocation) == newest && left_out.summaries == 0)) && !orphan {
            assert!(shown.contains(event) || summaries.iter().any(|it| covers(it, event)), "{} is hidden", event.id);
        }
    }
    for call in pending.values() {
        assert!(
            shown.contains(call) || left_out.pending_call_sequences.contains(&call.sequence),
            "{} is pending",
            call.id
        );
    }
}

fn random_turn(rng: &mut StdRng, turn: i64) -> Vec<Event> {
    let mut events = vec![asks(turn)];
    for i in 0..rng.random_range(0..12) {
        let (id, call) = (format!("e{turn}-{i}"), format!("c{}", rng.random_range(0..12)));
        events.push(if rng.random_bool(0.4) { calls(turn, &id, &call) } else { returns(turn, &id, &call) });
    }
    let key = format!("k{}", rng.random_range(0..4));
    events.push(match rng.random_bool(0.3) {
        true => Event { state_deletes: vec![key], ..answers(turn) },
        false => Event { state_delta: [(key, integer(turn))].into(), ..answers(turn) },
    });
    // Times tie and run backwards.
    events.into_iter().map(|event| Event { time: at(10 + turn + rng.random_range(-3..3)), ..event }).collect()
}

async fn run(store: &Store, seed: u64) {
    let (mut rng, mut talk) = (StdRng::seed_from_u64(seed), Talk::at(store, "ada", &format!("seed-{seed}")));
    talk.create(CreateSessionRequest { state: values(&[("k0", text("initial"))]), ..Default::default() })
        .await
        .unwrap();
    let (mut states, mut log) = (BTreeMap::new(), Vec::<Event>::new());
    for turn in 1..=40 {
        let earlier = states.keys().copied().collect::<Vec<i64>>().choose(&mut rng).copied();
        match (rng.random_range(0..20), earlier) {
            (0 | 1, Some(target)) => {
                talk.rewind(target).await;
                assert_eq!(talk.state().await, states[&target]);
            }
            (2, Some(target)) => {
                talk = talk.fork(&format!("t{target}")).await;
                assert_eq!(talk.state().await, states.split_off(&target)[&target]);
            }
            (3, _) => {
                let request = CompactSessionRequest {
                    summary: "own".into(),
                    keep_recent_turns: Some(rng.random_range(0..3)),
                    ..Default::default()
                };
                talk.compact_with(request).await.unwrap();
            }
            (4 | 5, Some(from)) => {
                let by_time = Summary {
                    text: "by time".into(),
                    start_time: at(10 + from),
                    end_time: at(8 + turn),
                    ..Default::default()
                };
                talk.add([Event { summary: Some(by_time), ..summary("", 0) }]).await;
            }
            (6 | 7, Some(_)) => {
                let messages: Vec<_> = log.iter().filter(|event| !event.parts.is_empty()).collect();
                let other = random_turn(&mut rng, turn).choose(&mut rng).unwrap().parts.clone();
                let old = messages.choose(&mut rng).unwrap();
                if old.state_delta.is_empty() && old.state_deletes.is_empty() {
                    talk.replace(Event { parts: other, ..(*old).clone() }).await;
                }
            }
            _ => {
                states.insert(turn, talk.state().await);
                talk.add(random_turn(&mut rng, turn)).await;
            }
        }
        log = talk.get().await.unwrap().events;
        if rng.random_bool(0.6) {
            let options = WindowOptions {
                last_turns: rng.random_range(-3..5).max(0),
                max_tokens: rng.random_range(-300..500).max(0),
                step_turns: rng.random_range(0..3),
                ignore_summaries: rng.random_bool(0.2),
                ..all()
            };
            check(&log, &options, &talk.window(options.clone()).await);
        }
    }

    // A digest that grew step by step equals one that is made at once.
    let fresh = Talk::new(store, "bob", &format!("seed-{seed}")).await;
    fresh.add(log).await;
    for options in [all(), within(300)] {
        let [a, b] = [talk.window(options.clone()).await, fresh.window(options).await];
        assert_eq!((a.events, a.tokens, a.left_out), (b.events, b.tokens, b.left_out));
    }
}

#[tokio::test]
async fn random_histories_keep_the_guarantees() {
    let store = Store::start("session").await;
    for seed in 0..24 {
        println!("seed {seed}");
        run(&store, seed).await;
    }
}
