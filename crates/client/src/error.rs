use tonic::Status;
use tonic_types::StatusExt;

use crate::connect::ConnectError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Connect(#[from] ConnectError),
    /// A call failed. See [`Error::reason`].
    #[error("{}", .0.message())]
    Call(#[from] Status),
    /// A value could not be written as JSON, or read as the type asked for. It is not quoted.
    #[error("a value does not fit its type")]
    Value,
    #[error("cannot read the content to upload: {0}")]
    Read(#[from] std::io::Error),
    #[error("{0}")]
    Misuse(&'static str),
}

impl Error {
    /// The service's machine-readable reason, such as `SESSION_NOT_FOUND`.
    pub fn reason(&self) -> Option<String> {
        let Self::Call(status) = self else { return None };
        status.get_details_error_info().map(|info| info.reason)
    }

    pub fn is(&self, reason: &str) -> bool {
        self.reason().is_some_and(|own| own == reason)
    }
}
