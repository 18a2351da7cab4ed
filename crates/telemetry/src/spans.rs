//! One span for a record's own step, and one under it for each child.

use std::{collections::HashMap, sync::Arc};

use aws_lc_rs::hmac;
use ctxstore_platform::{
    Platform,
    record::{Parent, Record, Step, Trace},
};
use opentelemetry::{
    Array, Context, InstrumentationScope, Key, KeyValue, Value,
    trace::{Link, SpanContext, SpanKind, Status, TraceContextExt, TraceFlags, TraceState},
};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::{
    Resource,
    trace::{BatchConfigBuilder, BatchSpanProcessor, Config, SamplingDecision, SpanData, SpanProcessor},
};
use parking_lot::Mutex;

use crate::status;

/// Records arrive in bursts, which would overflow the SDK's default of 2,048 under load.
const QUEUE_SIZE: usize = 32_768;

pub struct Spans {
    platform: Arc<Platform>,
    processor: BatchSpanProcessor,
    scope: InstrumentationScope,
    user_key: hmac::Key,
    /// Attribute keys by the name of their number or label, of which the code has a fixed set.
    keys: Mutex<HashMap<&'static str, Key>>,
}

impl Spans {
    pub fn start(platform: &Arc<Platform>, exporter: SpanExporter, resource: &Resource, queue_is_set: bool) -> Self {
        let sampler = Config::default().sampler;
        platform.recorder.sample_with(move |trace: &Trace| {
            let parent = trace.parent.map(|parent| Context::new().with_remote_span_context(remote(parent)));
            // A job has a trace of its own, but is kept if its cause was.
            let id = trace.parent.map_or(trace.trace_id, |parent| parent.trace_id);
            let result = sampler.should_sample(parent.as_ref(), id.into(), "", &SpanKind::Server, &[], &[]);
            result.decision == SamplingDecision::RecordAndSample
        });

        let batching = BatchConfigBuilder::default();
        let batching = if queue_is_set { batching } else { batching.with_max_queue_size(QUEUE_SIZE) };
        let mut processor = BatchSpanProcessor::new(exporter, batching.build());
        processor.set_resource(resource);
        Self {
            platform: platform.clone(),
            processor,
            scope: InstrumentationScope::builder("ctxstore").with_version(env!("CARGO_PKG_VERSION")).build(),
            user_key: hmac::Key::new(hmac::HMAC_SHA256, &platform.keyring.derive("telemetry user hash")[0]),
            keys: Mutex::default(),
        }
    }

    pub fn observe(&self, record: &Record) {
        let Trace { span_id, parent, .. } = record.trace;
        if !self.platform.recorder.samples(&record.trace) {
            return;
        }
        let mut span = self.span(record, &record.main, span_id, self.describe_call(record));
        match parent {
            Some(cause) if record.is_job() => span.links.links.push(Link::with_context(remote(cause))),
            Some(parent) => (span.parent_span_id, span.parent_span_is_remote) = (parent.span_id.into(), true),
            None => {}
        }
        span.span_kind = if record.is_job() { SpanKind::Consumer } else { SpanKind::Server };
        if status::is_error(record) {
            span.status = Status::error(record.reason.clone());
        }
        self.processor.on_end(span);

        // The agents, tools and models that a client reports are its own work, for its own spans to show.
        let crossed = record.children.iter().filter(|step| step.timing.is_none() || step.operation == "state.write");
        for (offset, step) in (1..).zip(crossed) {
            let mut child = self.span(record, step, span_id.wrapping_add(offset), Vec::new());
            child.parent_span_id = span_id.into();
            self.processor.on_end(child);
        }
    }

    pub fn close(&self) {
        if let Err(error) = self.processor.shutdown() {
            tracing::warn!(%error, "the last spans were not exported");
        }
    }

    fn span(&self, record: &Record, step: &Step, id: u64, mut attributes: Vec<KeyValue>) -> SpanData {
        self.describe_step(record, step, &mut attributes);
        let state = record.tracestate.parse().unwrap_or_default();
        SpanData {
            span_context: SpanContext::new(record.trace.trace_id.into(), id.into(), TraceFlags::SAMPLED, false, state),
            parent_span_id: opentelemetry::SpanId::INVALID,
            parent_span_is_remote: false,
            span_kind: SpanKind::Internal,
            name: step.operation.into(),
            start_time: record.start,
            end_time: record.start + record.duration,
            attributes,
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: Status::Unset,
            instrumentation_scope: self.scope.clone(),
        }
    }

    fn describe_call(&self, record: &Record) -> Vec<KeyValue> {
        let mut attributes = Vec::with_capacity(16);
        status::describe(record, &mut attributes);
        let user = self.user_hash(record);
        let mut session = self.platform.redactor_of(record).scrub(&record.session);
        // Sessions are often named after their user. A very short id would match by chance.
        if (record.user.len() >= 3 && session.contains(&record.user)) || session == record.user {
            session = session.replace(&record.user, &user).into();
        }
        let texts = [
            ("ctxstore.tenant", record.tenant()),
            ("ctxstore.app", &record.app),
            ("ctxstore.reason", &record.reason),
            ("user.hash", &user),
            ("gen_ai.conversation.id", &session),
        ];
        add_texts(&mut attributes, texts);

        if let Some(operation) = memory_operation(record.main.operation) {
            attributes.push(KeyValue::new("gen_ai.operation.name", operation));
            let count = record.main.numbers.iter().find(|(name, _)| *name == "hits");
            attributes.extend(count.map(|&(_, hits)| KeyValue::new("gen_ai.memory.record.count", hits)));
        }
        attributes
    }

    fn describe_step(&self, record: &Record, step: &Step, attributes: &mut Vec<KeyValue>) {
        let invocation = self.platform.redactor_of(record).scrub(&step.invocation);
        let texts = [
            ("ctxstore.invocation", &*invocation),
            ("gen_ai.agent.name", &step.agent),
            ("ctxstore.parent_agent", &step.parent_agent),
        ];
        add_texts(attributes, texts);
        let lists = [
            ("ctxstore.names", &step.names),
            ("ctxstore.categories", &step.categories),
            ("ctxstore.violations", &step.violations),
            ("ctxstore.redacted", &step.redacted),
        ];
        for (key, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
            let list = Array::String(list.iter().map(|item| item.clone().into()).collect());
            attributes.push(KeyValue::new(key, Value::Array(list)));
        }

        let mut keys = self.keys.lock();
        let mut key = |name: &'static str| {
            keys.entry(name).or_insert_with(|| Arc::<str>::from(format!("ctxstore.{name}")).into()).clone()
        };
        attributes.extend(step.numbers.iter().map(|&(name, number)| KeyValue::new(key(name), number)));
        attributes.extend(step.labels.iter().map(|&(name, label)| KeyValue::new(key(name), label)));
    }

    /// The same on every replica and service, and of no use without the deployment's key.
    fn user_hash(&self, record: &Record) -> String {
        if record.user.is_empty() {
            return String::new();
        }
        let owner = [record.tenant(), &record.app, &record.user].join("\0");
        hex::encode(&hmac::sign(&self.user_key, owner.as_bytes()).as_ref()[..8])
    }
}

fn add_texts<const N: usize>(attributes: &mut Vec<KeyValue>, texts: [(&'static str, &str); N]) {
    let present = texts.into_iter().filter(|(_, text)| !text.is_empty());
    attributes.extend(present.map(|(key, text)| KeyValue::new(key, text.to_owned())));
}

fn remote(parent: Parent) -> SpanContext {
    let flags = TraceFlags::default().with_sampled(parent.sampled);
    SpanContext::new(parent.trace_id.into(), parent.span_id.into(), flags, true, TraceState::NONE)
}

/// The name that OpenTelemetry's GenAI conventions give the operation.
fn memory_operation(operation: &str) -> Option<&'static str> {
    Some(match operation.strip_prefix("memory.")? {
        "search" => "search_memory",
        "add" | "ingest" => "upsert_memory",
        "update" | "correct" => "update_memory",
        "delete" | "forget" => "delete_memory",
        _ => return None,
    })
}
