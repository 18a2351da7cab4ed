//! One connection, from its handshake to its retirement.
//!
//! A connection is retired with GOAWAY: its calls go on, and the client makes new ones on a new connection, which may
//! reach another replica. It is cut only if it never made a call, or sits on a reply.

use std::{
    collections::BTreeSet,
    convert::Infallible,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    sync::Semaphore,
    time::{Instant, timeout},
};
use tokio_rustls::TlsAcceptor;
use tonic::body::Body;

use super::{Front, public::MAX_PUBLIC_CALLS, transfer_time};
use crate::auth::spiffe::ClientChain;

const TICK: Duration = Duration::from_secs(1);
/// Between GOAWAY and the cut, for the connection's other calls to end.
const NOTICE: Duration = Duration::from_secs(2);

/// What calls know of their connection.
pub(super) struct Link {
    pub chain: Option<Arc<ClientChain>>,
    pub public_calls: Arc<Semaphore>,
    stall_timeout: Duration,
    used: AtomicBool,
    /// When each reply frame that is still in memory should be gone, and a number to tell them apart.
    unsent: Mutex<BTreeSet<(Instant, u64)>>,
    frames: AtomicU64,
}

/// A frame's entry in `Link::unsent`.
pub(super) struct Unsent(Arc<Link>, (Instant, u64));

impl Drop for Unsent {
    fn drop(&mut self) {
        self.0.unsent.lock().remove(&self.1);
    }
}

impl Link {
    pub fn expect_to_send(self: &Arc<Self>, bytes: usize) -> Unsent {
        let entry = (Instant::now() + self.stall_timeout + transfer_time(bytes), self.frames.fetch_add(1, Relaxed));
        self.unsent.lock().insert(entry);
        Unsent(self.clone(), entry)
    }

    /// HTTP/2 can take back what it has been handed only by closing, so one stalled reply costs the connection.
    fn is_stalled(&self) -> bool {
        self.unsent.lock().first().is_some_and(|&(due, _)| due < Instant::now())
    }
}

pub(super) async fn serve(front: Front, socket: TcpStream, tls: Option<TlsAcceptor>) {
    let _ = socket.set_nodelay(true);
    let Some(tls) = tls else { return speak(front, socket, None).await };
    let handshake = timeout(front.limits.stall_timeout, tls.accept(socket));
    match front.platform.stopping.run_until_cancelled(handshake).await {
        Some(Ok(Ok(stream))) => {
            let chain = stream.get_ref().1.peer_certificates().and_then(ClientChain::new);
            speak(front, stream, chain.map(Arc::new)).await;
        }
        Some(Ok(Err(error))) => tracing::debug!(%error, "a TLS handshake failed"),
        _ => {}
    }
}

async fn speak(front: Front, io: impl AsyncRead + AsyncWrite + Unpin + 'static, chain: Option<Arc<ClientChain>>) {
    let (limits, stopping, opened) = (front.limits.clone(), front.platform.stopping.clone(), Instant::now());
    // Clients that connected together should not all reconnect together.
    let max_age = limits.max_connection_age.mul_f64(rand::random_range(0.8..1.2));
    let (used, unsent, frames) = Default::default();
    let public_calls = Arc::new(Semaphore::new(MAX_PUBLIC_CALLS));
    let link = Arc::new(Link { chain, public_calls, stall_timeout: limits.stall_timeout, used, unsent, frames });
    let service = hyper::service::service_fn(|request: http::Request<hyper::body::Incoming>| {
        link.used.store(true, Relaxed);
        let (front, link) = (front.clone(), link.clone());
        async move { Ok::<_, Infallible>(front.handle_on(Some(link), request.map(Body::new)).await) }
    });
    let mut connection = pin!(
        http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(Duration::from_secs(30))
            .max_concurrent_streams(1024)
            // Under overload a client cancels many calls at once, which is no reason to drop its others.
            .max_pending_accept_reset_streams(1024)
            // Tokens that list a user's groups get long.
            .max_header_list_size(32 << 10)
            .initial_stream_window_size(2 << 20)
            .initial_connection_window_size(8 << 20)
            .max_frame_size(256 << 10)
            .auto_date_header(false)
            .serve_connection(TokioIo::new(io), service)
    );

    let (mut retired, mut cut_at) = (false, None);
    let (mut ticks, mut stop) = (tokio::time::interval(TICK.min(max_age)), pin!(stopping.cancelled()));
    loop {
        tokio::select! {
            biased;
            _ = connection.as_mut() => return,
            _ = ticks.tick() => {}
            () = &mut stop, if !retired => {}
        }
        let (now, stopping) = (Instant::now(), stopping.is_cancelled());
        let silent = !link.used.load(Relaxed) && (stopping || now - opened > limits.stall_timeout);
        cut_at = (silent || link.is_stalled()).then(|| cut_at.unwrap_or(now + NOTICE));
        if cut_at.is_some_and(|time| time <= now) {
            return tracing::debug!(silent, "cut a stalled connection");
        }
        let lapsed = link.chain.as_ref().is_some_and(|chain| chain.has_lapsed());
        if !retired && (stopping || lapsed || cut_at.is_some() || now - opened >= max_age) {
            retired = true;
            connection.as_mut().graceful_shutdown();
        }
    }
}
