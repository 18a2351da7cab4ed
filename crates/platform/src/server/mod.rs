//! The gRPC server: it accepts connections, and drains them when the process stops.

mod budget;
mod connection;
mod contract;
mod front;
mod health;
mod inbound;
mod limits;
mod outbound;
mod public;
mod shape;
mod slots;
mod tls;

use std::{collections::HashMap, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
pub(crate) use front::Front;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tonic::{Code, Status, service::RoutesBuilder};
use tonic_health::server::HealthReporter;
use tonic_types::{ErrorDetails, StatusExt};

use self::limits::Limits;
use crate::{Db, Error, Holdings, Platform, Settings, watched::Watched};

/// Gives a generated server the message limit of the contract.
#[macro_export]
macro_rules! sized {
    ($stub:expr) => {
        $stub.max_decoding_message_size(::ctxstore_proto::MAX_MESSAGE_BYTES).max_encoding_message_size(usize::MAX)
    };
}

pub struct Server {
    address: SocketAddr,
    /// A plain port with health alone, since the kubelet's gRPC probes cannot use TLS.
    health_address: Option<SocketAddr>,
    tls: Option<Watched<TlsAcceptor>>,
    limits: Arc<Limits>,
    /// How long the server goes on after it has said that it is not ready, for load balancers to hear of it.
    delay: Duration,
    /// How long calls in flight may take after that.
    grace: Duration,
}

impl Server {
    /// `None` means that `settings` has noted a problem.
    pub fn read(settings: &mut Settings, address: SocketAddr) -> Option<Self> {
        let allow_plaintext = settings.or("CTXSTORE_ALLOW_PLAINTEXT", false);
        if !(tls::is_set(settings) || address.ip().is_loopback() || allow_plaintext) {
            let problem = format!(
                "not set, so credentials would reach {address} unencrypted; set it and CTXSTORE_TLS_KEY_FILE, listen on \
                 127.0.0.1, or set CTXSTORE_ALLOW_PLAINTEXT=true if a mesh or proxy encrypts the traffic"
            );
            settings.problem("CTXSTORE_TLS_CERT_FILE", problem);
        }
        Some(Self {
            address,
            health_address: settings.optional("CTXSTORE_HEALTH_LISTEN"),
            tls: tls::is_set(settings).then(|| tls::read(settings)).flatten(),
            delay: settings.duration("CTXSTORE_SHUTDOWN_DELAY", Duration::ZERO),
            grace: settings.duration("CTXSTORE_SHUTDOWN_GRACE", Duration::from_secs(20)),
            limits: Arc::new(Limits::read(settings)?),
        })
    }

    /// Opens the port, tells `ready`, and serves until `shutdown` is cancelled and the calls in flight have ended.
    pub async fn run(
        self,
        platform: Arc<Platform>,
        mut routes: RoutesBuilder,
        services: &[(Db, Arc<dyn Holdings>)],
        shutdown: CancellationToken,
        ready: impl FnOnce(SocketAddr),
    ) -> anyhow::Result<()> {
        let reporter = HealthReporter::new();
        for (db, holdings) in services {
            health::follow(&platform, reporter.clone(), db, shutdown.clone()).await;
            platform.spawn(self.limits.quotas.clone().measure(db.home(), holdings.clone(), platform.sweep_interval));
        }
        let homes: Arc<[_]> = services.iter().map(|(db, _)| db.home()).collect();
        public::add_health(&mut routes, &reporter);
        public::add_reflection(&mut routes, &homes)?;
        let front = Front::new(platform.clone(), routes, homes, self.limits.clone());
        platform.peers.serve_locally(front.clone());

        if let Err(error) = allow_open_files(self.limits.max_connections) {
            tracing::warn!(%error, "cannot raise the limit on open files");
        }
        let listener = bind(self.address).await?;
        if let Some(address) = self.health_address {
            let (listener, mut routes) = (bind(address).await?, RoutesBuilder::default());
            tracing::info!("health alone is served on {}", listener.local_addr()?);
            public::add_health(&mut routes, &reporter);
            let front = Front::new(platform.clone(), routes, Arc::default(), self.limits.clone());
            // It outlasts the drain, or a failed liveness probe could cut that short.
            tokio::spawn(async move { accept(listener, &front, None, &TaskTracker::new()).await });
        }
        ready(listener.local_addr()?);

        let connections = TaskTracker::new();
        tokio::select! {
            () = accept(listener, &front, self.tls.as_ref(), &connections) => {}
            () = async { shutdown.cancelled().await; tokio::time::sleep(self.delay).await } => {}
        }
        platform.stopping.cancel();
        connections.close();
        if tokio::time::timeout(self.grace, connections.wait()).await.is_err() {
            tracing::warn!(connections = connections.len(), "the grace period ended with connections still open");
        }
        Ok(())
    }
}

/// The usual soft limit of 1,024 would let callers take the descriptors that the database's connections need.
fn allow_open_files(connections: usize) -> nix::Result<()> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, (2 * connections as u64 + 1024).clamp(soft, hard), hard)
}

async fn bind(address: SocketAddr) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}

async fn accept(listener: TcpListener, front: &Front, tls: Option<&Watched<TlsAcceptor>>, connections: &TaskTracker) {
    loop {
        match listener.accept().await {
            // Closed at once, so that the client tries another replica.
            Ok(_) if connections.len() >= front.limits.max_connections => {}
            Ok((socket, _)) => {
                let tls = tls.map(|tls| TlsAcceptor::clone(&tls.get()));
                connections.spawn(connection::serve(front.clone(), socket, tls));
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// Logs where a panic happened and not its message, which may quote a payload, as that of a bad slice does.
pub fn hide_panic_messages() {
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(location = panic.location().map(tracing::field::display), "a task panicked");
    }));
}

fn panicked() -> Status {
    Error::internal("the handler panicked").into()
}

/// The call did nothing, and can be made again. The delay varies so that refused callers do not return together.
fn overloaded(message: &'static str) -> Error {
    let retry_after = Some(Duration::from_millis(rand::random_range(100..300)));
    Error::Exhausted { reason: "OVERLOADED", message, retry_after }
}

/// A failure of the protocol, which no handler can have.
fn failure(code: Code, reason: &str, message: &str) -> Status {
    Status::with_error_details(code, message, ErrorDetails::with_error_info(reason, "ctxstore", HashMap::new()))
}

/// The time that `bytes` take on the slowest link that is waited for, 256 KiB a second.
fn transfer_time(bytes: usize) -> Duration {
    Duration::from_secs_f64(bytes as f64 / f64::from(256 << 10))
}
