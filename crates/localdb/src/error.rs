//! Errors for a person at a terminal: one line, cause included.

use std::fmt;
use std::path::Path;

pub type Result<T> = std::result::Result<T, Error>;

/// One plain line that says what failed and why.
#[derive(Debug)]
pub struct Error(String);

impl Error {
    pub(crate) fn new(line: impl AsRef<str>) -> Self {
        // Paths and other programs' output may hold line ends or terminal escapes.
        Self(line.as_ref().trim().replace(char::is_control, " "))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

macro_rules! bail {
    ($($line:tt)*) => { return Err($crate::Error::new(format!($($line)*))) };
}
pub(crate) use bail;

pub(crate) trait Context<T>: Sized {
    /// Fails with "cannot `action`: innermost cause".
    fn or_cannot(self, action: &str) -> Result<T>;

    fn or_cannot_at(self, action: &str, path: &Path) -> Result<T> {
        self.or_cannot(&format!("{action} {}", path.display()))
    }
}

impl<T, E: std::error::Error> Context<T> for std::result::Result<T, E> {
    fn or_cannot(self, action: &str) -> Result<T> {
        self.map_err(|error| {
            let mut cause: &dyn std::error::Error = &error;
            while let Some(source) = cause.source() {
                cause = source;
            }
            Error::new(format!("cannot {action}: {cause}"))
        })
    }
}

/// Runs file and process work away from the async threads.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.or_cannot("prepare PostgreSQL")?
}
