//! SIGTERM and Ctrl-C.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// A token that the first signal cancels. Ctrl-C after that ends the process at once, which loses nothing acknowledged.
pub fn shutdown() -> std::io::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let token = CancellationToken::new();
    let shutdown = token.clone();
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        tracing::info!("stopping; press Ctrl-C again to skip the wait for calls in flight");
        token.cancel();
        // Only Ctrl-C, since supervisors often send SIGTERM to both a process and its group.
        interrupt.recv().await;
        std::process::exit(130);
    });
    Ok(shutdown)
}
