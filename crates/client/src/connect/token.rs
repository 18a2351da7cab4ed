//! The `authorization` header, from a fixed token or from a file that something else keeps fresh.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use http::HeaderValue;
use parking_lot::Mutex;

use super::{ConnectError, Credentials, read};

const REREAD_AFTER: Duration = Duration::from_secs(1);
const NOT_A_TOKEN: &str = "the token must be one word of ASCII: an API key or a JWT, without `Bearer`";

pub(super) enum Bearer {
    Fixed(HeaderValue),
    File { path: PathBuf, last: Mutex<(Instant, HeaderValue)> },
}

impl Bearer {
    pub fn new(credentials: &Credentials) -> Result<Option<Self>, ConnectError> {
        Ok(match (&credentials.token, &credentials.token_file) {
            (Some(token), _) => Some(Self::Fixed(header(token).map_err(|_| ConnectError::Credentials(NOT_A_TOKEN))?)),
            (None, Some(path)) => {
                Some(Self::File { path: path.clone(), last: Mutex::new((Instant::now(), read(path, header)?)) })
            }
            (None, None) => None,
        })
    }

    pub fn header(&self) -> HeaderValue {
        match self {
            Self::Fixed(value) => value.clone(),
            Self::File { path, last } => {
                let mut last = last.lock();
                // A file that is being replaced may be missing or empty for a moment; the last token then serves.
                if last.0.elapsed() > REREAD_AFTER
                    && let Ok(value) = read(path, header)
                {
                    *last = (Instant::now(), value);
                }
                last.1.clone()
            }
        }
    }
}

fn header(token: &str) -> Result<HeaderValue, String> {
    let token = token.trim_start_matches('\u{feff}').trim();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(NOT_A_TOKEN.into());
    }
    let mut value = HeaderValue::try_from(format!("Bearer {token}")).expect("visible ASCII");
    value.set_sensitive(true);
    Ok(value)
}
