//! Checks and conversions of request fields that every service needs.

use std::time::{Duration, SystemTime};

use ctxstore_policy::Ttl;
use ctxstore_proto::common as pb;
use prost_types::Timestamp;

use crate::{Error, Result};

/// Room for ADK's 128 characters in any script, and small enough for several to share an index entry.
pub const MAX_ID_BYTES: usize = 512;
const MAX_TTL: Duration = Duration::from_secs(100 * 365 * 86_400);

/// An identifier that must be there.
pub fn id<'a>(field: &str, value: &'a str) -> Result<&'a str> {
    if value.trim().is_empty() {
        return Err(Error::invalid(field, "must not be empty"));
    }
    name(field, value, MAX_ID_BYTES)
}

/// Text, possibly empty, that is stored in an indexed column.
pub fn name<'a>(field: &str, value: &'a str, max_bytes: usize) -> Result<&'a str> {
    if value.len() > max_bytes {
        return Err(Error::too_large(field, format_args!("{max_bytes} bytes")));
    }
    if value.contains('\0') {
        return Err(Error::invalid(field, "must not contain NUL"));
    }
    Ok(value)
}

/// Zero asks for the default, and more than the most gets the most.
pub fn page_size(size: i32, default: i64, most: i64) -> Result<i64> {
    match size {
        ..0 => Err(Error::invalid("page_size", "must not be negative")),
        0 => Ok(default),
        _ => Ok(most.min(size.into())),
    }
}

pub fn time(field: &str, time: Timestamp) -> Result<SystemTime> {
    const YEARS_1_TO_9999: std::ops::RangeInclusive<i64> = -62_135_596_800..=253_402_300_799;
    let valid = YEARS_1_TO_9999.contains(&time.seconds) && (0..1_000_000_000).contains(&time.nanos);
    valid.then(|| time.try_into().ok()).flatten().ok_or_else(|| Error::invalid(field, "is not a valid time"))
}

/// `None` if the message or its duration is unset.
pub fn ttl(field: &str, ttl: Option<pb::Ttl>) -> Result<Option<Ttl>> {
    let Some(pb::Ttl { duration: Some(duration), since_last_use }) = ttl else { return Ok(None) };
    match Duration::try_from(duration) {
        Ok(duration) if duration > MAX_TTL => Err(Error::too_large(field, "100 years")),
        Ok(duration) if !duration.is_zero() => Ok(Some(Ttl { duration, since_last_use })),
        _ => Err(Error::invalid(field, "must be longer than zero")),
    }
}

pub fn encoding(value: i32) -> Result<pb::Encoding> {
    value.try_into().map_err(|_| Error::invalid("encoding", "is not one that this server knows"))
}
