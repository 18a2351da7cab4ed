//! The record of one boundary crossing. Spans, metrics and the audit trail are views of it.
//!
//! It has no room for a payload: only identifiers, names of keys and files, fixed labels and numbers.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use crate::{Home, auth::Caller};

/// A batch may have thousands of keys; a record keeps the first few, and the counts tell the rest.
const MAX_NAMES: usize = 32;

pub struct Record {
    pub home: Home,
    /// The gRPC path without its leading slash, or empty for a job.
    pub rpc: &'static str,
    /// `None` if authentication failed.
    pub caller: Option<Arc<Caller>>,
    pub app: String,
    pub user: String,
    pub session: String,
    /// The caller's W3C trace context, as sent.
    pub traceparent: String,
    pub tracestate: String,
    pub start: SystemTime,
    pub duration: Duration,
    pub code: tonic::Code,
    /// The error's reason; empty on success.
    pub reason: String,
    pub main: Step,
    /// Boundaries crossed on the way, such as the `state.write` of an append.
    pub children: Vec<Step>,
}

#[derive(Default)]
pub struct Step {
    /// Such as `session.append`.
    pub operation: &'static str,
    pub invocation: String,
    pub agent: String,
    /// State keys, file names or tool names. They are redacted before they leave the process.
    pub names: Vec<String>,
    /// Categories of the placement policy.
    pub categories: Vec<String>,
    /// Rules of the placement policy that were broken, whether or not it is enforced.
    pub violations: Vec<String>,
    /// Kinds of sensitive text that were redacted.
    pub redacted: Vec<String>,
    /// Counts and versions.
    pub numbers: Vec<(&'static str, i64)>,
    pub labels: Vec<(&'static str, &'static str)>,
}

impl Step {
    pub fn new(operation: &'static str) -> Self {
        Self { operation, ..Self::default() }
    }

    pub fn number(&mut self, name: &'static str, value: impl TryInto<i64>) -> &mut Self {
        self.numbers.push((name, value.try_into().unwrap_or(i64::MAX)));
        self
    }

    pub fn label(&mut self, name: &'static str, value: &'static str) -> &mut Self {
        self.labels.push((name, value));
        self
    }

    pub fn name(&mut self, name: &str) -> &mut Self {
        add(&mut self.names, name);
        self
    }

    pub fn category(&mut self, category: &str) -> &mut Self {
        add(&mut self.categories, category);
        self
    }

    pub fn violation(&mut self, rule: &str) -> &mut Self {
        add(&mut self.violations, rule);
        self
    }

    pub fn redacted(&mut self, kind: &str) -> &mut Self {
        add(&mut self.redacted, kind);
        self
    }
}

fn add(list: &mut Vec<String>, item: &str) {
    if list.len() < MAX_NAMES && !list.iter().any(|known| known == item) {
        list.push(item.to_owned());
    }
}

impl Record {
    pub(crate) fn new(home: Home, rpc: &'static str, operation: &'static str) -> Self {
        Self {
            home,
            rpc,
            caller: None,
            app: String::new(),
            user: String::new(),
            session: String::new(),
            traceparent: String::new(),
            tracestate: String::new(),
            start: SystemTime::now(),
            duration: Duration::ZERO,
            // What a call that is dropped half-way ends as.
            code: tonic::Code::Cancelled,
            reason: "CANCELLED".into(),
            main: Step::new(operation),
            children: Vec::new(),
        }
    }
}

/// Where finished records go.
#[derive(Default)]
pub struct Recorder {}

impl Recorder {
    pub(crate) fn submit(&self, record: Record) {
        tracing::debug!(operation = record.main.operation, reason = record.reason, "call");
    }
}
