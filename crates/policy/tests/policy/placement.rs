use std::time::Duration;

use ctxstore_policy::*;

use crate::TRAVEL;

/// "category rule", with `-` for none.
fn place(yaml: &str, item: Item<'_>) -> String {
    let policies = Policies::parse(yaml).unwrap();
    let decision = policies.app("acme", "travel").place(&item);
    let category = decision.category.map_or("-", |category| &category.name);
    format!("{category} {}", decision.violation.map_or("-", |violation| violation.rule.name()))
}

fn app(settings: &str) -> String {
    format!("apps: [{{name: travel, {settings}}}]")
}

fn file(name: &str) -> ArtifactItem<'_> {
    ArtifactItem { name, ..Default::default() }
}

const RAW: MemoryItem<'_> = MemoryItem {
    kind: MemoryKind::Turn,
    author: "planner",
    topic: "",
    category: "",
    raw_tool_response: true,
    tool: "search",
};

#[test]
fn without_a_file_everything_is_allowed_and_nothing_expires() {
    let policies = Policies::default();
    let app = policies.app("acme", "travel");
    for item in
        [Item::Memory(RAW), Item::State { key: "x" }, Item::Artifact(ArtifactItem { sensitive: true, ..file("a") })]
    {
        assert_eq!(app.place(&item), Decision { category: None, violation: None, enforced: true });
    }
    assert_eq!((app.sessions.ttl, app.memory.ttl, app.artifacts.ttl), (None, None, None));
    assert_eq!(app.redactor().scrub("4242 4242 4242 4242"), "[REDACTED:payment_card]");
}

#[test]
fn a_raw_tool_response_enters_memory_only_by_invitation() {
    assert_eq!(place(TRAVEL, Item::Memory(RAW)), "past_conversation raw_tool_response");
    assert_eq!(place(&app("memory: {tool_results: true}"), Item::Memory(RAW)), "- -");
    let invited = app("categories: [{name: found, home: memory, match: {tool: search}}]");
    assert_eq!(place(&invited, Item::Memory(RAW)), "found -");
    assert_eq!(
        place(&invited, Item::Memory(MemoryItem { tool: "pay", category: "found", ..RAW })),
        "found raw_tool_response"
    );
}

#[test]
fn this_trips_budget_cannot_become_lasting() {
    let fact = |topic, category| Item::Memory(MemoryItem { topic, category, ..Default::default() });
    assert_eq!(place(TRAVEL, Item::State { key: "budget" }), "trip_budget -");
    assert_eq!(place(TRAVEL, Item::State { key: "user:budget" }), "trip_budget wrong_lifetime");
    assert_eq!(place(TRAVEL, Item::State { key: "app:home_city" }), "traveller_profile wrong_lifetime");
    assert_eq!(place(TRAVEL, fact("", "trip_budget")), "- wrong_home");
    assert_eq!(place(TRAVEL, fact("trip_budget", "hotel_preference")), "hotel_preference wrong_home");
    assert_eq!(place(TRAVEL, fact("hotel_preference", "")), "hotel_preference -");
}

#[test]
fn a_sensitive_artifact_needs_a_retention_class() {
    let yaml = app(
        "categories: [{name: scan, home: artifact, match: {filename: '*.pdf'}, sensitive: true, retention: explicit}]",
    );
    assert_eq!(place(&yaml, Item::Artifact(file("a.PDF"))), "scan sensitive_without_retention");
    assert_eq!(place(&yaml, Item::Artifact(ArtifactItem { explicit_retention: true, ..file("a.pdf") })), "scan -");
    assert_eq!(
        place(&yaml, Item::Artifact(ArtifactItem { sensitive: true, ..file("a.png") })),
        "- sensitive_without_retention"
    );
}

#[test]
fn neither_a_prefix_nor_a_named_category_takes_a_file_out_of_a_sensitive_one() {
    assert_eq!(place(TRAVEL, Item::Artifact(file("user:Passport.png"))), "travel_document -");
    assert_eq!(
        place(TRAVEL, Item::Artifact(ArtifactItem { category: "itinerary", ..file("passport.png") })),
        "travel_document -"
    );
    assert_eq!(place(TRAVEL, Item::Artifact(ArtifactItem { category: "itinerary", ..file("plan.md") })), "itinerary -");
}

#[test]
fn a_session_file_cannot_be_saved_across_sessions() {
    assert_eq!(place(TRAVEL, Item::Artifact(file("hotel-comparison.csv"))), "comparison -");
    assert_eq!(place(TRAVEL, Item::Artifact(file("user:hotel-comparison.csv"))), "comparison wrong_lifetime");
}

#[test]
fn a_catch_all_covers_only_its_own_prefix() {
    let yaml = app("categories: [{name: work, home: state, match: {key: '*'}}, \
        {name: files, home: artifact, match: {filename: '*'}, retention: session}]");
    assert_eq!(place(&yaml, Item::State { key: "a:b" }), "work -");
    assert_eq!(place(&yaml, Item::State { key: "user:a" }), "- -");
    assert_eq!(place(&yaml, Item::Artifact(file("user:a"))), "- -");
}

#[test]
fn a_provider_handle_is_refused_only_where_denied() {
    let event = Item::Event(EventItem { kinds: &[EventKind::Message], provider_handle: true, ..Default::default() });
    assert_eq!(place(TRAVEL, event), "conversation provider_storage_denied");
    assert_eq!(place(&app("provider_storage: allowed"), event), "- -");
    assert_eq!(place(&app(""), event), "- -");
}

#[test]
fn a_strict_app_refuses_whatever_would_be_stored_without_a_category() {
    let yaml = app("strict: true, categories: [{name: c, home: event, match: {author: user, tool: 'get_*_rate'}}]");
    let call =
        |author, tools| Item::Event(EventItem { kinds: &[EventKind::ToolCall], author, tools, ..Default::default() });
    assert_eq!(place(&yaml, call("user", &["x", "get_room_rate"])), "c -");
    let others = [Item::State { key: "x" }, Item::Memory(MemoryItem::default()), Item::Artifact(file("x"))];
    for item in others.into_iter().chain([call("agent", &["get_room_rate"]), call("user", &["get_rate"])]) {
        assert_eq!(place(&yaml, item), "- uncategorized", "{item:?}");
    }
    assert_eq!(place(&yaml, Item::State { key: "temp:x" }), "- -");
    assert_eq!(place(&yaml, Item::Event(EventItem::default())), "- -");
}

#[test]
fn a_reported_violation_refuses_nothing_and_quotes_nothing_from_the_caller() {
    let policies = Policies::parse(&TRAVEL.replace("strict: true", "strict: true\n    mode: report")).unwrap();
    for item in
        [Item::State { key: "user:trip_MARK" }, Item::Artifact(ArtifactItem { category: "MARK", ..file("MARK") })]
    {
        let decision = policies.app("", "travel").place(&item);
        assert_eq!(decision.refusal(), None);
        assert!(!decision.violation.unwrap().to_string().to_uppercase().contains("MARK"));
    }
}

#[test]
fn the_most_specific_entry_wins() {
    let policies = Policies::parse(
        "apps:
          - {name: '*', sessions: {ttl: 1s}}
          - {name: '*', tenant: acme, sessions: {ttl: 2s}}
          - {name: travel, sessions: {ttl: 3s}}
          - {name: travel, tenant: zenith, sessions: {ttl: 4s}}",
    )
    .unwrap();
    for (tenant, app, seconds) in [("x", "x", 1), ("acme", "x", 2), ("acme", "travel", 3), ("zenith", "travel", 4)] {
        assert_eq!(policies.app(tenant, app).sessions.ttl.unwrap().duration, Duration::from_secs(seconds));
    }
    assert!(!Policies::parse(TRAVEL).unwrap().app("acme", "other").governed);
}
