//! The gRPC server: it accepts connections, and drains them when the process stops.

mod front;
mod health;

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

pub(crate) use front::Front;
use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::TaskTracker;
use tonic::{body::Body, service::RoutesBuilder};

use crate::{Db, Platform, Settings};

/// Gives a generated server the message limit of the contract.
#[macro_export]
macro_rules! sized {
    ($stub:expr) => {
        $stub.max_decoding_message_size(::ctxstore_proto::MAX_MESSAGE_BYTES).max_encoding_message_size(usize::MAX)
    };
}

pub struct Server {
    /// How long calls in flight may take once the process is stopping.
    grace: Duration,
}

impl Server {
    pub fn read(settings: &mut Settings) -> Self {
        Self { grace: settings.duration("CTXSTORE_SHUTDOWN_GRACE", Duration::from_secs(20)) }
    }

    /// Serves until `platform.stopping` is cancelled and the calls in flight have ended.
    pub async fn run(
        self,
        platform: Arc<Platform>,
        listener: TcpListener,
        mut routes: RoutesBuilder,
        dbs: &[Db],
    ) -> anyhow::Result<()> {
        let (reporter, health) = tonic_health::server::health_reporter();
        for db in dbs {
            health::follow(&platform, reporter.clone(), db.clone()).await;
        }
        let reflection = || {
            let builder = tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(ctxstore_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET);
            let names = dbs.iter().map(|db| db.home().service());
            names
                .chain(["ctxstore.admin.v1.AdminService", "grpc.health.v1.Health"])
                .fold(builder, |b, name| b.with_service_name(name))
        };
        routes.add_service(health).add_service(reflection().build_v1()?).add_service(reflection().build_v1alpha()?);

        let homes = dbs.iter().map(Db::home).collect();
        let front = Front { platform: platform.clone(), routes: routes.routes().prepare(), homes };
        platform.peers.serve_locally(front.clone());

        let connections = TaskTracker::new();
        while let Some(accepted) = platform.stopping.run_until_cancelled(listener.accept()).await {
            match accepted {
                Ok((socket, _)) => drop(connections.spawn(serve(front.clone(), socket))),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
        drop(listener);
        connections.close();
        if tokio::time::timeout(self.grace, connections.wait()).await.is_err() {
            tracing::warn!(connections = connections.len(), "the grace period ended with connections still open");
        }
        Ok(())
    }
}

async fn serve(front: Front, socket: TcpStream) {
    let _ = socket.set_nodelay(true);
    let stopping = front.platform.stopping.clone();
    let service = hyper::service::service_fn(move |request: http::Request<hyper::body::Incoming>| {
        let front = front.clone();
        async move { Ok::<_, Infallible>(front.handle(request.map(Body::new)).await) }
    });
    let mut connection = pin!(
        http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(Duration::from_secs(30))
            .max_concurrent_streams(1024)
            .initial_stream_window_size(2 << 20)
            .initial_connection_window_size(8 << 20)
            .max_frame_size(256 << 10)
            .serve_connection(TokioIo::new(socket), service)
    );
    if stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
