use ctxstore_proto::{
    common::{PromptCache, ProviderHandles},
    session::{cache_advice::Action, continuation::Withheld},
};

use super::*;

fn continued(turn: i64, author: &str) -> Event {
    let provider =
        ProviderHandles { interaction_id: format!("i{turn}"), environment_id: format!("e{turn}"), cache: None };
    Event { author: author.into(), provider: Some(provider), ..answers(turn) }
}

fn caching(options: WindowOptions, context: &str) -> WindowOptions {
    let cache = CacheOptions { min_tokens: 28, max_uses: 3, context: context.into(), ttl: None };
    WindowOptions { agent: "agent".into(), cache: Some(cache), ..options }
}

fn recording(turn: i64, advice: CacheAdvice) -> Event {
    let CacheAdvice { fingerprint, contents_count, expire_time, .. } = advice;
    let cache =
        PromptCache { name: format!("cache{turn}"), fingerprint, contents_count, expire_time, ..Default::default() };
    Event { provider: Some(ProviderHandles { cache: Some(cache), ..Default::default() }), ..answers(turn) }
}

async fn offered(talk: &Talk) -> Vec<String> {
    let continuations = talk.window(last(1)).await.continuations;
    continuations.iter().map(|it| format!("{} {}/{}", it.agent, it.interaction_id, it.environment_id)).collect()
}

#[tokio::test]
async fn each_agent_gets_the_right_handle_or_none() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    talk.add([asks(1), continued(1, "a"), asks(2), continued(2, "b"), asks(3), continued(3, "a")]).await;
    assert_eq!(offered(&talk).await, ["b i2/e2", "a i3/e3"]);
    assert_eq!(offered(&talk.fork("t2").await).await, ["a i1/"]);
    talk.rewind(3).await;
    assert_eq!(offered(&talk).await, ["a i1/", "b i2/"]);
    talk.add([summary("s", 4), asks(4), continued(4, "a")]).await;
    assert_eq!(offered(&talk).await, ["b /", "a i4/e4"]);
    assert_eq!(talk.window(all()).await.continuations[0].withheld(), Withheld::Compacted);
}

#[tokio::test]
async fn where_provider_storage_is_denied_a_handle_is_flagged_and_not_offered() {
    let policy = "apps: [{name: app, mode: report, provider_storage: denied}]";
    let store = Store::with("session", &[("CTXSTORE_POLICY", policy)]).await;
    let talk = Talk::new(&store, "ada", "s").await;
    talk.add([asks(1), continued(1, "a")]).await;
    talk.add_turns(2..=5).await;
    let window = talk.window(caching(all(), "")).await;
    assert_eq!(
        (window.provider_storage(), window.continuations[0].withheld()),
        (ProviderStorage::Denied, Withheld::StorageDenied)
    );
    assert_eq!((window.cache.unwrap().action(), &window.events[1].provider), (Action::None, &None));
    assert_eq!(offered(&talk).await, ["a /"]);
}

#[tokio::test]
async fn a_cache_is_created_reused_and_refreshed() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    let advice = async |talk: &Talk, context| talk.window(caching(all(), context)).await.cache.unwrap();
    let mut story = Vec::new();
    for turn in 1..=7 {
        talk.add([asks(turn)]).await;
        let advice = advice(&talk, "v1").await;
        story.push(format!("{:?} {} {}", advice.action(), advice.name, advice.contents_count));
        let makes_one = matches!(advice.action(), Action::Create | Action::Refresh);
        talk.add([if makes_one { recording(turn, advice) } else { answers(turn) }]).await;
    }
    assert_eq!(
        story,
        ["None  0", "None  2", "Create  4", "Reuse cache3 4", "Reuse cache3 4", "Refresh cache3 10", "Reuse cache6 10"]
    );

    assert_eq!(advice(&talk, "v2").await.action(), Action::Refresh);
    assert_eq!(advice(&talk.fork("").await, "v1").await.action(), Action::Create);
    assert_eq!(advice(&talk, "v1").await.action(), Action::Reuse);
    talk.replace(Event { parts: asks(99).parts, ..asks(1) }).await;
    let refresh = advice(&talk, "v1").await;
    assert_eq!(refresh.action(), Action::Refresh);
    talk.add([recording(8, CacheAdvice { expire_time: at(1), ..refresh })]).await;
    assert_eq!(advice(&talk, "v1").await.action(), Action::Refresh);
}

#[tokio::test]
async fn a_window_moves_in_steps() {
    let store = Store::start("session").await;
    let talk = Talk::new(&store, "ada", "s").await;
    talk.add_turns(1..=8).await;
    let mut starts = [Vec::new(), Vec::new()];
    for turn in 9..=14 {
        talk.add_turns([turn]).await;
        for (starts, options) in
            starts.iter_mut().zip([WindowOptions { step_turns: 3, ..last(6) }, caching(within(8 * 14), "")])
        {
            starts.push(talk.window(options).await.events[0].id.clone());
        }
    }
    assert_eq!(starts, [["q4", "q7", "q7", "q7", "q10", "q10"], ["q5", "q5", "q5", "q5", "q9", "q9"]]);
}
