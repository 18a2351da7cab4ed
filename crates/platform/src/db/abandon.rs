//! What becomes of a statement or transaction that nobody waits for any more.

use std::{sync::Arc, time::Duration};

use deadpool_postgres::Object;
use tokio::time::timeout;

use super::{DatabaseUrl, STATEMENT_TIMEOUT};

const PATIENCE: Duration = Duration::from_secs(1);

/// Gives the connection back to its pool once it is clean, or else closes it.
pub(super) async fn settle(client: Object, url: Arc<DatabaseUrl>) {
    if rolls_back(&client, PATIENCE).await {
        return;
    }
    // Cancelling a commit that waits for a standby does not undo it but makes it visible. A retry would find it and be
    // acknowledged, and a failover would lose it. So where there is a standby, or no answer, nothing is cancelled.
    let standby = if client.is_closed() { None } else { timeout(PATIENCE, has_standby(&url)).await.ok().flatten() };
    // It keeps its place in the pool meanwhile, so that waiting statements do not use up the server's connections.
    if standby == Some(true) && rolls_back(&client, STATEMENT_TIMEOUT).await {
        return;
    }
    let cancel = Object::take(client).cancel_token();
    if standby == Some(false) {
        let _ = timeout(PATIENCE, cancel.cancel_query(url.tls.clone())).await;
    }
}

async fn rolls_back(client: &Object, patience: Duration) -> bool {
    matches!(timeout(patience, client.batch_execute("ROLLBACK")).await, Ok(Ok(())))
}

/// Asked each time, since a cluster manager changes it while the server runs.
async fn has_standby(url: &DatabaseUrl) -> Option<bool> {
    let client = url.pool(1).get().await.ok()?;
    let rows = client.query_typed("SELECT current_setting('synchronous_standby_names') <> ''", &[]).await.ok()?;
    Some(rows.first()?.get(0))
}
