use pb::part::Kind as PartKind;
use prost_types::Timestamp;
use rand::prelude::*;

use super::*;

struct Random(StdRng);

impl Random {
    fn text(&mut self) -> String {
        (0..self.0.random_range(0..4))
            .map(|_| *["a", "B_c", "\"", "\\", "\n", "東", "😀"].choose(&mut self.0).unwrap())
            .collect()
    }

    fn time(&mut self) -> Option<Timestamp> {
        let nanos = self.0.random_range(0..1_000_000_000) >> self.0.random_range(0..32);
        Some(Timestamp { seconds: self.0.random_range(0..4_000_000_000), nanos })
    }

    fn value(&mut self) -> pb::Value {
        match self.0.random_range(0..5) {
            0 => value(Kind::Text(self.text() + "\0")),
            1 => value(Kind::Integer(self.0.random())),
            2 => value(Kind::Number(self.0.random::<f64>() * 10_f64.powi(self.0.random_range(-30..30)))),
            3 => value(Kind::Boolean(self.0.random())),
            _ => json_value(["null", "1.50", r#""\udc00""#, r#"{"b":[],"a":1e2}"#].choose(&mut self.0).unwrap()),
        }
    }

    fn maybe<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.0.random::<bool>().then(|| make(self))
    }

    fn many<T, C: FromIterator<T>>(&mut self, mut make: impl FnMut(&mut Self) -> T) -> C {
        (0..self.0.random_range(0..4)).map(|_| make(self)).collect()
    }

    fn part(&mut self) -> pb::Part {
        let (a, b, c) = (self.text(), self.text(), self.text());
        let kind = match self.0.random_range(0..7) {
            0 => Some(PartKind::Text(a + "\0")),
            1 => Some(PartKind::ToolCall(pb::ToolCall { id: a, name: b, arguments: self.maybe(|_| json_value("{}")) })),
            2 => Some(PartKind::ToolResult(pb::ToolResult { id: a, name: b, result: self.maybe(Self::value) })),
            3 => Some(PartKind::InlineData(pb::InlineData { mime_type: a, display_name: b, data: c.into() })),
            4 => Some(PartKind::File(pb::FileReference { uri: a, mime_type: b, display_name: c })),
            5 => Some(PartKind::OtherJson(r#"{"executable_code":{"code":"1"},"new":null}"#.into())),
            _ => None,
        };
        pb::Part { kind, thought: self.0.random(), thought_signature: self.many(|it| it.0.random::<u8>()) }
    }

    fn event(&mut self) -> pb::Event {
        pb::Event {
            sequence: 0,
            adk_json: String::new(),
            id: self.text(),
            invocation: self.text(),
            author: self.text(),
            branch: self.text(),
            time: self.time(),
            role: self.text(),
            parts: self.many(Self::part),
            partial: self.0.random(),
            state_delta: self.many(|it| (it.text(), it.value())),
            state_deletes: self.many(|it| it.text() + "-"),
            artifact_delta: self.many(|it| (it.text(), it.0.random_range(0..9))),
            summary: self.maybe(|it| pb::Summary {
                text: it.text(),
                start_time: it.maybe(Self::time).flatten(),
                end_time: it.maybe(Self::time).flatten(),
                start_sequence: it.0.random_range(0..2),
                end_sequence: it.0.random_range(1..9),
            }),
            rewind_before_invocation: self.text(),
            provider: self.maybe(|it| pb::ProviderHandles {
                interaction_id: it.text() + "i",
                environment_id: it.text(),
                cache: it.maybe(|it| pb::PromptCache {
                    name: "c".into(),
                    fingerprint: it.text(),
                    contents_count: it.0.random_range(0..3),
                    expire_time: it.time(),
                    uses: it.0.random_range(0..3),
                    create_time: it.time(),
                }),
            }),
            long_running_call_ids: self.many(Self::text),
            node: self.maybe(|it| pb::Node {
                path: "n@1".into(),
                output: it.maybe(Self::value),
                routes: it.many(Self::text),
            }),
            transfer_to_agent: self.text(),
            end_of_agent: self.0.random(),
            error_code: self.text(),
            error_message: self.text(),
            metadata: self.many(|it| (it.text(), it.value())),
        }
    }

    /// Replaces one value somewhere in the tree.
    fn mutate(&mut self, tree: &mut Json<'_>) {
        let child = match tree {
            Json::Array(items) => items.choose_mut(&mut self.0),
            Json::Object(object) => object.iter_mut().map(|(_, value)| value).choose(&mut self.0),
            _ => None,
        };
        let odd = ["null", "true", "-1", "0.5", "1e999", r#""""#, r#""\ud800""#, "[]", "[null]", "{}", r#"{"x":1}"#];
        match child {
            Some(child) if self.0.random_bool(0.9) => self.mutate(child),
            _ => *tree = json(odd.choose(&mut self.0).unwrap()),
        }
    }
}

/// Every view can be made, and is itself an event that could be appended.
fn assert_readable(event: &pb::Event, from: Encoding) {
    let id = relay(event, from, TYPED).id;
    for to in [PYTHON, TYPESCRIPT] {
        assert_eq!(Doc::from_wire(&relay(event, from, to), to).unwrap().id(), id);
    }
}

#[test]
fn fuzz_typed_events_come_back_equal_and_can_be_read_by_adk() {
    let mut random = Random(StdRng::seed_from_u64(1));
    for () in ctxstore_fuzz::rounds(300) {
        let event = random.event();
        assert_eq!(relay(&event, TYPED, TYPED), event);
        assert_readable(&event, TYPED);
    }
}

#[test]
fn fuzz_whatever_is_accepted_can_be_read_in_every_encoding() {
    let mut random = Random(StdRng::seed_from_u64(2));
    let (mut accepted, mut refused) = (0, 0);
    for () in ctxstore_fuzz::rounds(600) {
        let encoding = *[PYTHON, TYPESCRIPT].choose(&mut random.0).unwrap();
        let fixture = if encoding == PYTHON { IN_PYTHON } else { IN_TYPESCRIPT };
        let seed = random.maybe(|it| relay(&it.event(), TYPED, encoding)).unwrap_or_else(|| adk(fixture));
        let mut tree = json(&seed.adk_json);
        random.mutate(&mut tree);
        let event = adk(&tree.to_string());
        if Doc::from_wire(&event, encoding).is_ok() {
            assert_readable(&event, encoding);
            accepted += 1;
        } else {
            refused += 1;
        }
    }
    assert!(accepted >= 100 && refused > 100, "{accepted} accepted, {refused} refused");
}

#[test]
fn no_event_crosses_a_bound_that_another_client_copied_from_it() {
    let mut rng = StdRng::seed_from_u64(3);
    let millis = |seconds: f64| {
        let view = relay(&adk(&format!(r#"{{"timestamp":{seconds}}}"#)), PYTHON, TYPESCRIPT);
        (json(&view.adk_json).get("timestamp").unwrap().as_f64().unwrap(), view)
    };
    for _ in 0..500 {
        let time = rng.random_range(1.6e9..2.4e9);
        let (bound, view) = millis(time);
        assert!(millis(time - 1e-6).0 < bound && bound < millis(time + 1e-6).0);

        let summary = adk(&format!(r#"{{"isCompacted":true,"startTime":{bound},"endTime":{bound}}}"#));
        let summary = Doc::from_wire(&relay(&summary, TYPESCRIPT, PYTHON), PYTHON).unwrap().summary().unwrap();
        let covered = summary.start_time.unwrap()..=summary.end_time.unwrap();
        assert!(covered.contains(&time) && !covered.contains(&(time + 1e-6)), "{}", view.adk_json);

        let typed = relay(&adk(&format!(r#"{{"timestamp":{time}}}"#)), PYTHON, TYPED);
        assert_eq!(Doc::from_wire(&typed, TYPED).unwrap().time(), Some(time));
    }
}
