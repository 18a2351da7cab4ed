//! Every failure, and the one way that it gets onto the wire. No message may quote a payload.

use std::{collections::HashMap, fmt::Display, time::Duration};

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Clients drop trailers over 8 KiB, and a message is in them three times, once percent-encoded.
const MAX_MESSAGE_BYTES: usize = 1000;

#[derive(Debug, Clone)]
pub enum Error {
    /// The request can never succeed as it is.
    Invalid {
        field: String,
        problem: String,
    },
    /// The request is past a stated limit.
    TooLarge {
        field: String,
        limit: String,
    },
    Unauthenticated(&'static str),
    Denied(&'static str),
    /// Names the kind of thing in lower case, such as "session".
    NotFound(&'static str),
    Exists {
        reason: &'static str,
        message: &'static str,
    },
    Stale {
        current: String,
    },
    /// The request is well formed, but the store's state or policy rules it out.
    Refused {
        reason: &'static str,
        message: String,
    },
    /// A quota or the server's capacity is used up. `retry_after` is set if waiting helps.
    Exhausted {
        reason: &'static str,
        message: &'static str,
        retry_after: Option<Duration>,
    },
    /// Something that the service depends on failed, and a retry may work. The cause is logged and never sent.
    Unavailable {
        reason: &'static str,
        cause: String,
    },
    DeadlineExceeded,
    /// Another service's answer, passed on.
    Peer(Box<Status>),
    /// The cause is logged and never sent.
    Internal(String),
}

impl Error {
    pub fn invalid(field: impl Into<String>, problem: impl Display) -> Self {
        Self::Invalid { field: field.into(), problem: problem.to_string() }
    }

    pub fn too_large(field: impl Into<String>, limit: impl Display) -> Self {
        Self::TooLarge { field: field.into(), limit: limit.to_string() }
    }

    pub fn refused(reason: &'static str, message: impl Into<String>) -> Self {
        Self::Refused { reason, message: message.into() }
    }

    pub fn unavailable(reason: &'static str, cause: impl Display) -> Self {
        Self::Unavailable { reason, cause: cause.to_string() }
    }

    pub fn internal(cause: impl Display) -> Self {
        Self::Internal(cause.to_string())
    }

    fn describe(&self) -> (Code, String, String) {
        let (code, reason, message) = match self {
            Self::Invalid { field, problem } => (Code::InvalidArgument, "INVALID_FIELD", format!("{field}: {problem}")),
            Self::TooLarge { field, limit } => {
                (Code::InvalidArgument, "LIMIT_EXCEEDED", format!("{field}: past the limit of {limit}"))
            }
            Self::Unauthenticated(why) => (Code::Unauthenticated, "BAD_CREDENTIAL", why.to_string()),
            Self::Denied(why) => (Code::PermissionDenied, "OUT_OF_SCOPE", why.to_string()),
            Self::NotFound(kind) => {
                let reason = format!("{}_NOT_FOUND", kind.to_uppercase().replace(' ', "_"));
                return (Code::NotFound, reason, format!("no such {kind}"));
            }
            Self::Exists { reason, message } => (Code::AlreadyExists, *reason, message.to_string()),
            Self::Stale { current } => {
                (Code::Aborted, "STALE_REVISION", format!("another writer came first; the revision is now {current}"))
            }
            Self::Refused { reason, message } => (Code::FailedPrecondition, *reason, message.clone()),
            Self::Exhausted { reason, message, .. } => (Code::ResourceExhausted, *reason, message.to_string()),
            Self::Unavailable { reason, .. } => {
                (Code::Unavailable, *reason, format!("{}; try again", reason.to_lowercase().replace('_', " ")))
            }
            Self::DeadlineExceeded => (Code::DeadlineExceeded, "DEADLINE_EXCEEDED", "the deadline passed".into()),
            Self::Peer(status) => return (status.code(), reason_of(status), status.message().into()),
            Self::Internal(_) => (Code::Internal, "INTERNAL", "internal error; the server's log has the cause".into()),
        };
        (code, reason.into(), message)
    }

    /// The machine-readable reason that callers see.
    pub fn reason(&self) -> String {
        self.describe().1
    }
}

/// For logs: unlike the wire form, it has the cause.
impl Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unavailable { reason, cause } => write!(f, "{reason}: {cause}"),
            Self::Internal(cause) => f.write_str(cause),
            _ => f.write_str(&self.describe().2),
        }
    }
}

impl std::error::Error for Error {}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let (code, reason, message) = error.describe();
        let message = shortened(message);
        let (mut details, mut metadata) = (ErrorDetails::new(), HashMap::new());
        match error {
            Error::Invalid { field, .. } | Error::TooLarge { field, .. } => {
                details.add_bad_request_violation(shortened(field), &message);
            }
            Error::Stale { current } => {
                metadata.insert("current_revision".to_owned(), current);
            }
            Error::Exhausted { retry_after: Some(delay), .. } => {
                details.set_retry_info(Some(delay));
            }
            Error::Unavailable { reason, cause } => {
                tracing::warn!(reason, cause, "a dependency failed");
                details.set_retry_info(Some(Duration::from_millis(200)));
            }
            Error::Internal(cause) => tracing::error!(cause, "internal error"),
            Error::Peer(status) => return *status,
            _ => {}
        }
        details.set_error_info(reason, "ctxstore", metadata);
        Status::with_error_details(code, message, details)
    }
}

/// The middle goes, which is where a long name is.
fn shortened(text: String) -> String {
    if text.len() <= MAX_MESSAGE_BYTES {
        return text;
    }
    let half = MAX_MESSAGE_BYTES / 2;
    format!("{}...{}", &text[..text.floor_char_boundary(half)], &text[text.ceil_char_boundary(text.len() - half)..])
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        // A status with no reason came from the transport, not from a service.
        match status.code() {
            Code::Unavailable | Code::Unknown | Code::Cancelled | Code::Internal
                if status.get_details_error_info().is_none() =>
            {
                Self::unavailable("PEER_UNAVAILABLE", status.message())
            }
            _ => Self::Peer(Box::new(status)),
        }
    }
}

pub(crate) fn reason_of(status: &Status) -> String {
    status.get_details_error_info().map_or_else(|| format!("{:?}", status.code()).to_uppercase(), |info| info.reason)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_leaves_the_trailers_within_what_clients_take() {
        let (status, mut trailers) =
            (Status::from(Error::invalid("東".repeat(9000), "is bad")), http::HeaderMap::new());
        status.add_header(&mut trailers).unwrap();
        assert!(trailers.iter().map(|(name, value)| name.as_str().len() + value.len() + 32).sum::<usize>() < 7900);
        assert!(status.message().ends_with("東: is bad"));
    }
}
