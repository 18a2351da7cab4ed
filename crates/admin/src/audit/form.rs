//! A record in the form of the contract, and as JSON for an export.

use std::time::{Duration, SystemTime};

use ctxstore_platform::record::{Record, Step};
use ctxstore_proto::admin as pb;
use serde_json::{Value, json};

/// Without the app and user, which its row holds.
pub fn to_wire(record: Record) -> pb::AuditRecord {
    pb::AuditRecord {
        id: hex::encode(record.trace.span_id.to_be_bytes()),
        service: crate::wire(record.home),
        method: record.rpc.rsplit('/').next().unwrap_or_default().into(),
        caller: record.caller_name().into(),
        session: record.session,
        start_time: Some(record.start.into()),
        duration: record.duration.try_into().ok(),
        code: record.code.into(),
        reason: record.reason,
        trace_id: hex::encode(record.trace.trace_id.to_be_bytes()),
        parent_id: record.trace.parent.map(|parent| hex::encode(parent.span_id.to_be_bytes())).unwrap_or_default(),
        step: Some(step_to_wire(record.main)),
        children: record.children.into_iter().map(step_to_wire).collect(),
        ..Default::default()
    }
}

fn step_to_wire(step: Step) -> pb::Step {
    pb::Step {
        operation: step.operation.into(),
        invocation: step.invocation,
        agent: step.agent,
        parent_agent: step.parent_agent,
        names: step.names,
        categories: step.categories,
        violations: step.violations,
        redacted: step.redacted,
        numbers: step.numbers.into_iter().map(|(name, number)| (name.into(), number)).collect(),
        labels: step.labels.into_iter().map(|(name, label)| (name.into(), label.into())).collect(),
        placements: step.placements.into_iter().map(|item| pb::Placement { item: Some(item) }).collect(),
        start_time: step.timing.map(|(start, _)| start.into()),
        duration: step.timing.and_then(|(_, duration)| duration.try_into().ok()),
    }
}

pub fn steps(record: &pb::AuditRecord) -> impl Iterator<Item = &pb::Step> {
    record.step.iter().chain(&record.children)
}

pub fn start(record: &pb::AuditRecord) -> SystemTime {
    record.start_time.and_then(|time| time.try_into().ok()).unwrap_or(SystemTime::UNIX_EPOCH)
}

/// When the call ended, in microseconds since 1970.
pub fn end_micros(record: &pb::AuditRecord) -> i64 {
    micros(start(record) + record.duration.and_then(|took| Duration::try_from(took).ok()).unwrap_or_default())
}

pub fn micros(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros() as i64
}

pub fn to_json(record: &pb::AuditRecord) -> String {
    let step = |step: &pb::Step| {
        json!({
            "operation": step.operation, "invocation": step.invocation, "agent": step.agent, "names": step.names,
            "categories": step.categories, "violations": step.violations, "redacted": step.redacted,
            "numbers": step.numbers, "labels": step.labels,
        })
    };
    json!({
        "id": record.id, "time": record.start_time.map(|time| time.to_string()), "method": record.method,
        "caller": record.caller, "session": record.session, "reason": record.reason, "trace_id": record.trace_id,
        "steps": steps(record).map(step).collect::<Vec<Value>>(),
    })
    .to_string()
}
