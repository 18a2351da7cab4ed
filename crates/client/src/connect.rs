//! From a URI and credentials to a channel that the generated clients take.
//!
//! ```ignore
//! let connection = Connection::new(&"ctxstores://store.example:7410".parse()?, &Credentials::from_env())?;
//! let sessions = SessionServiceClient::new(connection);
//! ```
//!
//! Files are read again as they are needed, so a rotated token or certificate needs no restart.

mod gathered;
pub mod pem;
mod replay;
mod token;
mod transport;

use std::{
    fmt,
    path::PathBuf,
    str::FromStr,
    sync::Arc,
    task::{Context, Poll},
};

use futures::future::BoxFuture;
use http::header::AUTHORIZATION;
use tonic::{Status, body::Body, transport::Channel};
use tower::ServiceExt;

use self::{replay::Replay, token::Bearer};

pub const DEFAULT_URI: &str = "ctxstore://127.0.0.1:7410";
const DEFAULT_PORT: u16 = 7410;
/// How often a call that a closing connection turned away is sent again.
const RESENDS: usize = 3;

/// A setting that cannot work. It never quotes a secret.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("the URI {0}; it must look like ctxstore://host:port, or ctxstores://host:port for TLS")]
    Uri(&'static str),
    #[error("{}: {problem}", path.display())]
    File { path: PathBuf, problem: String },
    #[error("{0}")]
    Credentials(&'static str),
}

/// `ctxstore://host:port`, or `ctxstores://host:port` for TLS. The port is 7410 unless given.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Address {
    tls: bool,
    /// An IPv6 address keeps its brackets.
    host: String,
    port: u16,
}

impl FromStr for Address {
    type Err = ConnectError;

    fn from_str(uri: &str) -> Result<Self, ConnectError> {
        if !uri.contains("://") {
            return Err(ConnectError::Uri("has no scheme"));
        }
        let url = url::Url::parse(uri).map_err(|_| ConnectError::Uri("has a bad host or port"))?;
        let tls = match url.scheme() {
            "ctxstore" => false,
            "ctxstores" => true,
            _ => return Err(ConnectError::Uri("has another scheme")),
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err(ConnectError::Uri("holds a credential, which belongs in CTXSTORE_TOKEN"));
        }
        if !matches!(url.path(), "" | "/") || url.query().is_some() || url.fragment().is_some() {
            return Err(ConnectError::Uri("has a path or query"));
        }
        let host = url.host_str().ok_or(ConnectError::Uri("has no host"))?.to_ascii_lowercase();
        Ok(Self { tls, host, port: url.port().unwrap_or(DEFAULT_PORT) })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}:{}", if self.tls { "ctxstores" } else { "ctxstore" }, self.host, self.port)
    }
}

/// Who the client is, and whom it trusts.
#[derive(Clone, Default)]
pub struct Credentials {
    /// An API key or a JWT. It wins over `token_file`.
    pub token: Option<String>,
    pub token_file: Option<PathBuf>,
    /// The authorities that may sign the server's certificate, in place of the system's.
    pub ca_file: Option<PathBuf>,
    pub client_cert_file: Option<PathBuf>,
    pub client_key_file: Option<PathBuf>,
}

impl Credentials {
    pub fn from_env() -> Self {
        Self::from_lookup(|name| std::env::var(name).ok())
    }

    /// Reads the `CTXSTORE_*` settings through `lookup`. An empty one counts as unset.
    pub fn from_lookup(mut lookup: impl FnMut(&str) -> Option<String>) -> Self {
        let mut get = |name| lookup(name).filter(|value| !value.trim().is_empty());
        Self {
            token: get("CTXSTORE_TOKEN"),
            token_file: get("CTXSTORE_TOKEN_FILE").map(Into::into),
            ca_file: get("CTXSTORE_CA_FILE").map(Into::into),
            client_cert_file: get("CTXSTORE_CLIENT_CERT_FILE").map(Into::into),
            client_key_file: get("CTXSTORE_CLIENT_KEY_FILE").map(Into::into),
        }
    }
}

/// A channel that connects on first use and again when needed. Clones share it.
///
/// A failure of the transport is UNAVAILABLE, with the address and the cause in its message.
#[derive(Clone)]
pub struct Connection {
    channel: Channel,
    address: Arc<Address>,
    bearer: Option<Arc<Bearer>>,
}

impl Connection {
    /// Checks the credentials' files at once. It must be called inside a Tokio runtime.
    pub fn new(address: &Address, credentials: &Credentials) -> Result<Self, ConnectError> {
        let bearer = Bearer::new(credentials)?.map(Arc::new);
        Ok(Self { channel: transport::channel(address, credentials)?, address: Arc::new(address.clone()), bearer })
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    async fn send(self, request: http::Request<Body>) -> Result<http::Response<Body>, Status> {
        let (mut parts, body) = request.into_parts();
        if let Some(bearer) = &self.bearer {
            parts.headers.insert(AUTHORIZATION, bearer.header());
        }
        let (replay, mut resends) = (Replay::new(body), 0);
        loop {
            match self.channel.clone().oneshot(http::Request::from_parts(parts.clone(), replay.body())).await {
                Ok(response) => return Ok(response),
                Err(error) if resends < RESENDS && transport::never_ran(&error) && replay.rewind() => resends += 1,
                Err(error) => return Err(transport::explain(&self.address, &error)),
            }
        }
    }
}

impl tower::Service<http::Request<Body>> for Connection {
    type Response = http::Response<Body>;
    type Error = Status;
    type Future = BoxFuture<'static, Result<Self::Response, Status>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Status>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        Box::pin(self.clone().send(request))
    }
}

/// Reads a small file of text, and names it in any error.
fn read<T>(path: &std::path::Path, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T, ConnectError> {
    let text = std::fs::read_to_string(path).map_err(|error| format!("cannot be read: {error}"));
    text.and_then(|text| parse(&text)).map_err(|problem| ConnectError::File { path: path.into(), problem })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uri_is_read_or_its_fault_is_named() {
        let read = |uri: &str| uri.parse::<Address>().map_or_else(|e| e.to_string(), |address| address.to_string());
        assert_eq!(read("CtxStore://Example.org/"), "ctxstore://example.org:7410");
        assert_eq!(read(" ctxstores://[::1]:443\n"), "ctxstores://[::1]:443");
        for (uri, fault) in [
            ("localhost:7410", "no scheme"),
            ("https://host", "another scheme"),
            ("ctxstore://", "no host"),
            ("ctxstore://host:99999", "bad host or port"),
            ("ctxstore://host/app", "path"),
            ("ctxstore://me:hunter2@host", "CTXSTORE_TOKEN"),
        ] {
            assert!(read(uri).contains(fault) && !read(uri).contains("hunter2"), "{uri}: {}", read(uri));
        }
    }
}
