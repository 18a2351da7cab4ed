//! From audit records to one list of steps in the order of time.

use std::time::{Duration, SystemTime};

use ctxstore_proto::admin::{AuditRecord, Step};

use crate::everyday::oversight::failure;

pub struct Seen {
    /// With its invocation and agent filled in.
    pub step: Step,
    pub start: SystemTime,
    /// `None` for a boundary that was crossed inside a call.
    pub duration: Option<Duration>,
    pub failure: Option<String>,
}

impl Seen {
    pub fn end(&self) -> SystemTime {
        self.start + self.duration.unwrap_or_default()
    }
}

pub fn flatten(records: Vec<AuditRecord>) -> Vec<Seen> {
    let mut all = Vec::new();
    for record in records {
        let (failure, own) = (failure(&record), record.step.unwrap_or_default());
        let start = time(record.start_time).unwrap_or(SystemTime::UNIX_EPOCH);
        let (invocation, agent) = (own.invocation.clone(), own.agent.clone());
        all.push(Seen { step: own, start, duration: duration(record.duration), failure: failure.clone() });
        for mut step in record.children {
            // Nothing else of a refused call happened, but the step that broke a rule explains it.
            if failure.is_some() && step.violations.is_empty() {
                continue;
            }
            if step.invocation.is_empty() {
                step.invocation.clone_from(&invocation);
            }
            if step.agent.is_empty() {
                step.agent.clone_from(&agent);
            }
            let (start, duration) = (time(step.start_time).unwrap_or(start), duration(step.duration));
            all.push(Seen { step, start, duration, failure: failure.clone() });
        }
    }
    all.sort_by_key(|seen| seen.start);
    all
}

fn time(time: Option<prost_types::Timestamp>) -> Option<SystemTime> {
    time?.try_into().ok()
}

fn duration(duration: Option<prost_types::Duration>) -> Option<Duration> {
    duration?.try_into().ok()
}
