//! Connections to the three services, with deadlines, retries and the headers that link a call to its run.

use std::{
    sync::Arc,
    task::{Context, Poll},
    time::{Duration, Instant},
};

use ctxstore_proto::{
    MAX_MESSAGE_BYTES, admin::admin_service_client::AdminServiceClient,
    artifact::artifact_service_client::ArtifactServiceClient, memory::memory_service_client::MemoryServiceClient,
    session::session_service_client::SessionServiceClient,
};
use http::{HeaderMap, HeaderValue};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tonic::{Code, Response, Status, body::Body};
use tonic_types::StatusExt;

use crate::{
    Result, Session,
    connect::{Address, Connection, Credentials, DEFAULT_URI},
};

/// Streams and calls whose time grows with the data get no deadline unless the request sets one.
const UNBOUNDED: [&str; 6] = ["Watch", "Upload", "Download", "Export", "Import", "Erase"];

pub struct Config {
    pub session: Address,
    pub memory: Address,
    pub artifact: Address,
    pub credentials: Credentials,
    /// The deadline of a call.
    pub timeout: Duration,
    /// How long [`Client::retry`] goes on.
    pub patience: Duration,
}

impl Config {
    /// All three services at one URI, with the environment's credentials.
    pub fn new(uri: &str) -> Result<Self> {
        let address: Address = uri.parse()?;
        let (session, memory, artifact) = (address.clone(), address.clone(), address);
        let (timeout, patience) = (Duration::from_secs(60), Duration::from_secs(60));
        Ok(Self { session, memory, artifact, credentials: Credentials::from_env(), timeout, patience })
    }

    /// From `CTXSTORE_URI`, and `CTXSTORE_SESSION_URI` and its like where the services run apart.
    pub fn from_env() -> Result<Self> {
        let setting = |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let mut config = Self::new(setting("CTXSTORE_URI").as_deref().unwrap_or(DEFAULT_URI))?;
        for (name, address) in [
            ("CTXSTORE_SESSION_URI", &mut config.session),
            ("CTXSTORE_MEMORY_URI", &mut config.memory),
            ("CTXSTORE_ARTIFACT_URI", &mut config.artifact),
        ] {
            if let Some(uri) = setting(name) {
                *address = uri.parse()?;
            }
        }
        Ok(config)
    }
}

/// Cheap to clone. It connects on first use, and again after a failure.
#[derive(Clone)]
pub struct Client {
    connections: Arc<[Connection; 3]>,
    headers: Arc<HeaderMap>,
    timeout: Duration,
    patience: Duration,
}

/// The transport of the generated clients.
#[derive(Clone)]
pub struct Link {
    connection: Connection,
    headers: Arc<HeaderMap>,
    timeout: Duration,
}

macro_rules! stub {
    ($(#[$doc:meta])* $name:ident, $stub:ident, $index:literal) => {
        $(#[$doc])*
        pub fn $name(&self) -> $stub<Link> {
            let (connection, headers) = (self.connections[$index].clone(), self.headers.clone());
            // A reply may carry a whole request's worth of content beside state.
            $stub::new(Link { connection, headers, timeout: self.timeout }).max_decoding_message_size(2 * MAX_MESSAGE_BYTES)
        }
    };
}

impl Client {
    /// Must be called inside a Tokio runtime.
    pub fn new(config: &Config) -> Result<Self> {
        let session = Connection::new(&config.session, &config.credentials)?;
        let connect = |address| match address == &config.session {
            true => Ok(session.clone()),
            false => Connection::new(address, &config.credentials),
        };
        let connections = Arc::new([session.clone(), connect(&config.memory)?, connect(&config.artifact)?]);
        Ok(Self { connections, headers: Arc::default(), timeout: config.timeout, patience: config.patience })
    }

    pub fn connect(uri: &str) -> Result<Self> {
        Self::new(&Config::new(uri)?)
    }

    pub fn from_env() -> Result<Self> {
        Self::new(&Config::from_env()?)
    }

    stub!(sessions, SessionServiceClient, 0);
    stub!(memories, MemoryServiceClient, 1);
    stub!(artifacts, ArtifactServiceClient, 2);
    stub!(
        /// Through the session service, which asks the others.
        admin,
        AdminServiceClient,
        0
    );

    /// Names a session. It makes no call.
    pub fn session(&self, app: &str, user: &str, id: &str) -> Session {
        Session { client: self.clone(), app: app.into(), user: user.into(), id: id.into() }
    }

    /// A client whose calls continue the trace with this W3C `traceparent`.
    pub fn in_trace(&self, traceparent: &str) -> Self {
        self.with_headers([("traceparent", traceparent.to_owned())])
    }

    pub(crate) fn in_run(&self, session: &str, invocation: &str, agent: &str) -> Self {
        let run = [("ctxstore-session", session), ("ctxstore-invocation", invocation), ("ctxstore-agent", agent)];
        self.with_headers(run.map(|(name, value)| (name, utf8_percent_encode(value, NON_ALPHANUMERIC).to_string())))
    }

    fn with_headers(&self, added: impl IntoIterator<Item = (&'static str, String)>) -> Self {
        let mut headers = HeaderMap::clone(&self.headers);
        for (name, value) in added {
            if let Ok(value) = HeaderValue::try_from(value) {
                headers.insert(name, value);
            }
        }
        Self { headers: Arc::new(headers), ..self.clone() }
    }

    /// Makes a call again while the service is away or asks for a pause, until patience ends. Use it only for calls
    /// that the contract says are safe to retry.
    pub async fn retry<T, F>(&self, call: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let (start, mut pause) = (Instant::now(), Duration::from_millis(50));
        loop {
            let status = match call().await {
                Ok(response) => return Ok(response.into_inner()),
                Err(status) => status,
            };
            let asked = status.get_details_retry_info().and_then(|info| info.retry_delay);
            let wait = asked.unwrap_or_default().max(pause).mul_f64(rand::random_range(1.0..1.5));
            if (asked.is_none() && status.code() != Code::Unavailable) || start.elapsed() + wait > self.patience {
                return Err(status.into());
            }
            tokio::time::sleep(wait).await;
            pause = (pause * 2).min(Duration::from_secs(2));
        }
    }
}

/// `retry!(client, sessions.get_session(request))`: the call, through [`Client::retry`].
#[macro_export]
macro_rules! retry {
    ($client:expr, $service:ident . $method:ident ($request:expr)) => {{
        let (client, request): (&$crate::Client, _) = (&$client, $request);
        client.retry(|| async { client.$service().$method(request.clone()).await }).await
    }};
}

impl tower::Service<http::Request<Body>> for Link {
    type Response = http::Response<Body>;
    type Error = Status;
    type Future = <Connection as tower::Service<http::Request<Body>>>::Future;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Status>> {
        self.connection.poll_ready(cx)
    }

    fn call(&mut self, mut request: http::Request<Body>) -> Self::Future {
        let method = request.uri().path().rsplit('/').next().unwrap_or_default();
        if !UNBOUNDED.iter().any(|verb| method.starts_with(verb)) {
            // The header has room for eight digits.
            let timeout = format!("{}m", self.timeout.as_millis().min(99_999_999));
            request.headers_mut().entry("grpc-timeout").or_insert(timeout.parse().expect("it is ASCII"));
        }
        for (name, value) in self.headers.iter() {
            request.headers_mut().entry(name).or_insert_with(|| value.clone());
        }
        self.connection.call(request)
    }
}
