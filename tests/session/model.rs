//! Random operations, checked against a model, and against a reader that only ever asks for what changed.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::*;

#[derive(Default)]
struct Modelled {
    events: Vec<Event>,
    state: BTreeMap<String, Value>,
}

#[tokio::test]
async fn random_operations_agree_with_a_model() {
    let store = Store::start("session").await;
    let talks = [Talk::new(&store, "ada", "one").await, Talk::new(&store, "ada", "two").await];
    let mut rng = StdRng::seed_from_u64(7);
    let (mut sessions, mut shared) = ([Modelled::default(), Modelled::default()], BTreeMap::new());
    let mut readers = [(String::new(), BTreeMap::new()), (String::new(), BTreeMap::new())];

    for step in 0..400 {
        let which = rng.random_range(0..2);
        let (talk, model) = (&talks[which], &mut sessions[which]);
        if rng.random_ratio(1, 40) {
            talk.delete(false).await.unwrap();
            talk.create(Default::default()).await.unwrap();
            *model = Modelled::default();
        }
        let mut events = Vec::new();
        let first = rng.random_range(0..model.events.len() + 8);
        for id in first..first + rng.random_range(1..4) {
            let key = *["a", "b", "user:a", "app:a"].choose(&mut rng).unwrap();
            let mut event = Event { time: at(rng.random_range(1..9)), ..said(&id.to_string(), &step.to_string()) };
            let owner = if key.contains(':') { &mut shared } else { &mut model.state };
            if rng.random_ratio(1, 3) {
                event.state_deletes.push(key.into());
                owner.remove(key);
            } else {
                event.state_delta.insert(key.into(), integer(id as i64));
                owner.insert(key.into(), integer(id as i64));
            }
            events.push(event.clone());
            let place = model.events.iter().position(|old| old.id == event.id).unwrap_or(model.events.len());
            event.sequence = place as i64 + 1;
            model.events.splice(place..model.events.len().min(place + 1), [event]);
        }
        talk.append_with(AppendEventsRequest { events, replace: true, ..Default::default() }).await.unwrap();

        if rng.random_ratio(1, 2) {
            let (cursor, held) = &mut readers[which];
            let filter = Some(EventFilter { after_cursor: cursor.clone(), ..Default::default() });
            let mut request =
                ListEventsRequest { filter, page_size: 2, newest_first: rng.random(), ..Default::default() };
            loop {
                let page = talk.page(request.clone()).await.unwrap();
                if page.reset && request.page_token.is_empty() {
                    held.clear();
                }
                held.extend(page.events.into_iter().map(|event| (event.sequence, event)));
                (*cursor, request.page_token) = (page.cursor, page.next_page_token);
                if request.page_token.is_empty() {
                    break;
                }
            }
            assert!(held.values().eq(&model.events), "step {step}");
            assert_eq!(
                talk.state().await,
                model.state.clone().into_iter().chain(shared.clone()).collect(),
                "step {step}"
            );
        }
    }
}
