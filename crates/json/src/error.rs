use std::fmt;

use crate::{MAX_DEPTH, MAX_NODES};

/// Why a value was refused. It never quotes the input, so it is safe to log and to send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error {
    pub cause: Cause,
    /// The byte of the JSON text at which the fault was found.
    pub offset: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("invalid JSON: expected {0}")]
    Expected(&'static str),
    #[error("invalid JSON: the text ends too early")]
    Truncated,
    #[error("invalid JSON: a string has an unescaped control character")]
    ControlCharacter,
    #[error("invalid JSON: a string has a malformed escape")]
    Escape,
    #[error("JSON has no NaN or infinity")]
    NotFinite,
    #[error("JSON is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("JSON holds more than {MAX_NODES} keys and values")]
    TooManyNodes,
    #[error("must be a JSON object")]
    NotAnObject,
    #[error("a key has a lone surrogate")]
    SurrogateKey,
    #[error("the value is empty: set one of text, integer, number, boolean and json")]
    Unset,
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self { cause, offset: None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.offset {
            Some(offset) => write!(f, "{} at byte {offset}", self.cause),
            None => self.cause.fmt(f),
        }
    }
}

impl std::error::Error for Error {}
