//! Times: decimal seconds for typed events, a double of seconds for Python, a double of milliseconds for TypeScript.

use ctxstore_json::Json;
use prost_types::Timestamp;

use crate::Dialect;

/// The start of the year 10000, where `google.protobuf.Timestamp` ends.
const END: i64 = 253_402_300_800;

/// What a time marks.
#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Instant,
    RangeStart,
    RangeEnd,
}

pub fn in_range(seconds: f64) -> bool {
    (0.0..END as f64).contains(&seconds)
}

pub fn seconds(json: &Json<'_>, dialect: Dialect, mark: Mark) -> Option<f64> {
    let number = json.as_f64()?;
    if dialect != Dialect::TypeScript {
        return Some(number);
    }
    // A bound with a fraction was copied from another dialect's event. Two neighbouring doubles of seconds can share
    // one double of milliseconds, so the range takes the outer one, or that event would fall out of its summary.
    let seconds = number / 1000.0;
    let outer = match mark {
        Mark::Instant => seconds,
        Mark::RangeStart => seconds.next_down(),
        Mark::RangeEnd => seconds.next_up(),
    };
    Some(if number.fract() != 0.0 && outer * 1000.0 == number { outer } else { seconds })
}

/// Milliseconds keep their fraction: rounding would tie later events with a summary's end, which hides them.
pub fn to_json(seconds: f64, dialect: Dialect) -> Json<'static> {
    let number = if dialect == Dialect::TypeScript { seconds * 1000.0 } else { seconds };
    if dialect == Dialect::TypeScript && number.fract() == 0.0 {
        return (number as i64).into();
    }
    Json::float(number).unwrap_or_default()
}

/// Exact decimal seconds, or `None` for a time outside the years 1970 to 9999.
pub fn from_timestamp(time: &Timestamp) -> Option<Json<'static>> {
    if !(0..END).contains(&time.seconds) || !(0..1_000_000_000).contains(&time.nanos) {
        return None;
    }
    let mut digits = format!("{}.{:09}", time.seconds, time.nanos);
    digits.truncate(digits.trim_end_matches('0').len().max(digits.len() - 8));
    Some(Json::Number(digits.into()))
}

pub fn to_timestamp(json: &Json<'_>, dialect: Dialect, mark: Mark) -> Option<Timestamp> {
    match json {
        Json::Number(digits) if dialect == Dialect::Typed => parse_decimal(digits),
        _ => timestamp(seconds(json, dialect, mark)?),
    }
}

/// Goes by the shortest decimal form, so that a time of our era comes back from a typed client as the same double.
pub fn timestamp(seconds: f64) -> Option<Timestamp> {
    parse_decimal(&seconds.abs().to_string())
}

fn parse_decimal(digits: &str) -> Option<Timestamp> {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, "0"));
    let fraction = fraction.get(..9).unwrap_or(fraction);
    let nanos = fraction.parse::<i32>().ok()? * 10_i32.pow(9 - fraction.len() as u32);
    Some(Timestamp { seconds: whole.parse().ok()?, nanos })
}
