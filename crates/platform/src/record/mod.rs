//! The record of one boundary crossing. Spans, metrics and the audit trail are views of it.
//!
//! It has no room for a payload: only identifiers, names of keys and files, fixed labels and numbers.

mod recorder;
mod step;
mod trace;

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

pub use recorder::Recorder;
pub use step::Step;
pub use trace::{Parent, Trace};

use crate::{Home, auth::Caller};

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
    pub trace: Trace,
    /// It belongs to an erasure, so it must not say whose.
    pub anonymous: bool,
    pub start: SystemTime,
    pub duration: Duration,
    pub code: tonic::Code,
    /// The error's reason; empty on success.
    pub reason: String,
    pub main: Step,
    /// Boundaries crossed on the way, such as the `state.write` of an append.
    pub children: Vec<Step>,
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
            trace: Trace::default(),
            anonymous: false,
            start: SystemTime::now(),
            duration: Duration::ZERO,
            // What a call that is dropped half-way ends as.
            code: tonic::Code::Cancelled,
            reason: "CANCELLED".into(),
            main: Step::new(operation),
            children: Vec::new(),
        }
    }

    pub fn is_job(&self) -> bool {
        self.rpc.is_empty()
    }

    /// Empty if authentication failed.
    pub fn tenant(&self) -> &str {
        self.caller.as_ref().map_or("", |caller| &caller.tenant)
    }

    /// Empty where it could name a user who must not be named.
    pub fn caller_name(&self) -> &str {
        let shown = self.caller.as_ref().filter(|caller| !self.anonymous || caller.user.is_none());
        shown.map_or("", |caller| &caller.name)
    }

    /// The call's own step, then its children.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        std::iter::once(&self.main).chain(&self.children)
    }
}
