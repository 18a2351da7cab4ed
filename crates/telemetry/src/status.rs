//! A call's outcome, in the terms of OpenTelemetry's RPC conventions.

use ctxstore_platform::record::Record;
use opentelemetry::KeyValue;
use tonic::Code;

pub fn code_name(code: Code) -> &'static str {
    [
        "OK",
        "CANCELLED",
        "UNKNOWN",
        "INVALID_ARGUMENT",
        "DEADLINE_EXCEEDED",
        "NOT_FOUND",
        "ALREADY_EXISTS",
        "PERMISSION_DENIED",
        "RESOURCE_EXHAUSTED",
        "FAILED_PRECONDITION",
        "ABORTED",
        "OUT_OF_RANGE",
        "UNIMPLEMENTED",
        "INTERNAL",
        "UNAVAILABLE",
        "DATA_LOSS",
        "UNAUTHENTICATED",
    ][code as usize]
}

/// A refusal is the caller's mistake, and no error of the server's. A job has no caller to blame.
pub fn is_error(record: &Record) -> bool {
    use Code::*;
    match record.code {
        Ok | Cancelled => false,
        Unknown | DeadlineExceeded | Unimplemented | Internal | Unavailable | DataLoss => true,
        _ => record.is_job(),
    }
}

/// What spans and metrics share. Every value comes from a fixed set.
pub fn describe(record: &Record, attributes: &mut Vec<KeyValue>) {
    attributes.push(KeyValue::new("ctxstore.service", record.home.name()));
    if !record.is_job() {
        attributes.extend([
            KeyValue::new("rpc.system.name", "grpc"),
            KeyValue::new("rpc.method", record.rpc),
            KeyValue::new("rpc.response.status_code", code_name(record.code)),
        ]);
    }
    if is_error(record) {
        attributes.push(KeyValue::new("error.type", code_name(record.code)));
    }
}
