//! Log lines on standard error, each with the trace of the call that it arose in.

use std::{fmt, time::SystemTime};

use ctxstore_platform::{
    Settings,
    record::{Record, Trace},
};
use serde_json::{Map, Value};
use tracing::{Event, Subscriber, field::Field, level_filters::LevelFilter};
use tracing_subscriber::{
    field::Visit,
    filter::Targets,
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    prelude::*,
    registry::LookupSpan,
};

use crate::status::code_name;

#[derive(Clone, Copy)]
pub enum Format {
    Json,
    Text,
}

impl std::str::FromStr for Format {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.to_lowercase().as_str() {
            "json" => Ok(Self::Json),
            "text" => Ok(Self::Text),
            _ => Err("expected json or text"),
        }
    }
}

/// Call it once, before anything logs.
pub fn start(settings: &mut Settings, default_format: Format) {
    let level = settings.or("CTXSTORE_LOG", LevelFilter::INFO);
    // Libraries log SQL parameters, headers and credentials when asked, so no setting asks them.
    let targets =
        Targets::new().with_target("ctxstore", level).with_target("opentelemetry", level.min(LevelFilter::WARN));
    let format = settings.or("CTXSTORE_LOG_FORMAT", default_format);
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).event_format(format);
    tracing_subscriber::registry().with(lines).with(targets).init();
}

pub(crate) fn call(record: &Record) {
    tracing::debug!(
        operation = record.main.operation,
        code = code_name(record.code),
        reason = record.reason,
        micros = record.duration.as_micros() as u64,
        trace_id = format!("{:032x}", record.trace.trace_id),
        span_id = format!("{:016x}", record.trace.span_id),
        "a call ended"
    );
}

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Format {
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut out: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let (time, level) = (humantime::format_rfc3339_millis(SystemTime::now()), event.metadata().level());
        let mut fields = Fields::default();
        if let Some(trace) = Trace::current() {
            fields.set("trace_id", format!("{:032x}", trace.trace_id));
            fields.set("span_id", format!("{:016x}", trace.span_id));
        }
        event.record(&mut fields);
        match self {
            Self::Json => {
                fields.set("time", time.to_string());
                fields.set("level", level.as_str());
                fields.set("target", event.metadata().target());
                writeln!(out, "{}", Value::Object(fields.0))
            }
            Self::Text => {
                let message = fields.0.remove("message").unwrap_or_default();
                let message = message.as_str().unwrap_or_default().replace(char::is_control, " ");
                write!(out, "{time} {level:5} {message}")?;
                // As JSON, a value can neither start a new line nor drive the terminal.
                fields.0.iter().try_for_each(|(name, value)| write!(out, " {name}={value}"))?;
                writeln!(out)
            }
        }
    }
}

#[derive(Default)]
struct Fields(Map<String, Value>);

impl Fields {
    fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name.into(), value.into());
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.set(field.name(), format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field.name(), value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field.name(), value);
    }
}
