//! PostgreSQL, as the services use it.
//!
//! Nothing is left on a connection between transactions (no prepared statement, `SET` or session lock), so a pooler
//! in transaction mode works. Name tables with their schema. Put a hot statement in a PL/pgSQL function, whose plans
//! the server caches. A future may be dropped at any point: its transaction then rolls back.

mod abandon;
mod connect;
mod migrate;
mod param;

use std::{
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

pub use connect::DatabaseUrl;
use deadpool_postgres::{Object, Pool, PoolError};
use futures::TryStreamExt;
pub use migrate::Schema;
pub use param::{Param, Scalar};
use tokio::time::timeout;
pub use tokio_postgres::Row;
use tokio_postgres::{error::SqlState, types::ToSql};

use crate::{Error, Home, Result, Scope, auth::Writes};

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(60);

/// One service's pool.
#[derive(Clone)]
pub struct Db {
    pool: Pool,
    url: Arc<DatabaseUrl>,
    home: Home,
    waited_nanos: Arc<AtomicU64>,
}

pub struct PoolLoad {
    pub limit: usize,
    pub in_use: usize,
    pub waiting: usize,
    /// The time that all callers together have spent waiting for a connection.
    pub waited: Duration,
}

impl Db {
    /// Connects lazily.
    pub fn new(home: Home, url: &DatabaseUrl, pool_size: usize) -> Self {
        Self { pool: url.pool(pool_size), url: Arc::new(url.clone()), home, waited_nanos: Arc::default() }
    }

    /// The same database, through one connection that nothing else uses.
    pub(crate) fn with_own_connection(&self) -> Self {
        Self { pool: self.url.pool(1), ..self.clone() }
    }

    pub fn home(&self) -> Home {
        self.home
    }

    pub fn size(&self) -> usize {
        self.pool_load().limit
    }

    pub fn pool_load(&self) -> PoolLoad {
        let (status, waited) = (self.pool.status(), Duration::from_nanos(self.waited_nanos.load(Relaxed)));
        let in_use = status.size.saturating_sub(status.available);
        PoolLoad { limit: status.max_size, in_use, waiting: status.waiting, waited }
    }

    /// Never ask for a second connection while holding one: a full pool would deadlock.
    pub async fn conn(&self) -> Result<Conn> {
        let asked = Instant::now();
        let client = self.pool.get().await;
        self.waited_nanos.fetch_add(asked.elapsed().as_nanos() as u64, Relaxed);
        Ok(Conn { client: Some(client?), unsettled: AtomicUsize::new(0), demoted: false.into(), url: self.url.clone() })
    }

    pub async fn begin(&self) -> Result<Tx> {
        // If this machine vanishes, the server would keep the locks until its own keepalives notice: two hours.
        self.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '2min'")
            .await
    }

    /// A read-only transaction whose statements all see one snapshot.
    pub async fn snapshot(&self) -> Result<Tx> {
        self.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await
    }

    /// A transaction that writes `scope`'s data. It is refused while that user is being erased, and an erasure that
    /// starts meanwhile waits for it. A single statement gets the same from the SQL function `admit`.
    pub async fn write(&self, scope: &Scope<impl Writes>) -> Result<Tx> {
        let tx = self.begin().await?;
        let admit = format!("SELECT {}.admit($1, $2, $3)", self.home.schema());
        tx.execute(&admit, &[&scope.tenant(), &scope.app(), &scope.user()]).await?;
        Ok(tx)
    }

    /// Call it before acknowledging a write that an earlier try turned out to have made; see [`Tx::commit`].
    pub async fn confirm_earlier_commits(&self) -> Result<()> {
        self.begin().await?.commit().await
    }

    async fn begin_with(&self, sql: &str) -> Result<Tx> {
        let conn = self.conn().await?;
        conn.unsettled.fetch_add(1, Relaxed);
        conn.script(sql).await?;
        Ok(Tx(conn))
    }

    pub async fn query(&self, sql: &str, params: &[&dyn Param]) -> Result<Vec<Row>> {
        self.conn().await?.query(sql, params).await
    }

    pub async fn query_opt(&self, sql: &str, params: &[&dyn Param]) -> Result<Option<Row>> {
        self.conn().await?.query_opt(sql, params).await
    }

    pub async fn query_one(&self, sql: &str, params: &[&dyn Param]) -> Result<Row> {
        self.conn().await?.query_one(sql, params).await
    }

    pub async fn execute(&self, sql: &str, params: &[&dyn Param]) -> Result<u64> {
        self.conn().await?.execute(sql, params).await
    }
}

pub struct Conn {
    client: Option<Object>,
    /// Statements and transactions that were started and have not been seen to end.
    unsettled: AtomicUsize,
    /// Its server refused a write as read-only. After a failover, a new connection finds the primary.
    demoted: AtomicBool,
    url: Arc<DatabaseUrl>,
}

fn typed<'a>(params: &[&'a dyn Param]) -> Vec<(&'a (dyn ToSql + Sync), tokio_postgres::types::Type)> {
    params.iter().map(|&p| (p as &(dyn ToSql + Sync), p.pg_type())).collect()
}

impl Conn {
    fn client(&self) -> &tokio_postgres::Client {
        self.client.as_ref().expect("taken only on drop")
    }

    async fn run<T>(&self, statement: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        self.unsettled.fetch_add(1, Relaxed);
        let result = timeout(STATEMENT_TIMEOUT, statement).await.map_err(|_| unavailable("a statement timed out"))?;
        self.unsettled.fetch_sub(1, Relaxed);
        if result.as_ref().is_err_and(|error| error.code() == Some(&SqlState::READ_ONLY_SQL_TRANSACTION)) {
            self.demoted.store(true, Relaxed);
        }
        Ok(result?)
    }

    /// Returns once the server is ready again, so outside a transaction the rows are committed.
    pub async fn query(&self, sql: &str, params: &[&dyn Param]) -> Result<Vec<Row>> {
        self.run(async { self.client().query_typed_raw(sql, typed(params)).await?.try_collect().await }).await
    }

    pub async fn query_opt(&self, sql: &str, params: &[&dyn Param]) -> Result<Option<Row>> {
        Ok(self.query(sql, params).await?.into_iter().next())
    }

    pub async fn query_one(&self, sql: &str, params: &[&dyn Param]) -> Result<Row> {
        self.query_opt(sql, params).await?.ok_or_else(|| Error::internal("a statement returned no row"))
    }

    /// Returns the number of rows affected.
    pub async fn execute(&self, sql: &str, params: &[&dyn Param]) -> Result<u64> {
        self.run(self.client().execute_typed(sql, &typed(params))).await
    }

    /// Several statements with no parameters.
    pub async fn script(&self, sql: &str) -> Result<()> {
        self.run(self.client().batch_execute(sql)).await
    }
}

impl Drop for Conn {
    /// An abandoned statement or transaction must not reach the connection's next user.
    fn drop(&mut self) {
        if *self.demoted.get_mut() {
            return drop(self.client.take().map(Object::take));
        }
        if *self.unsettled.get_mut() == 0 {
            return;
        }
        let (Some(client), url) = (self.client.take(), self.url.clone()) else { return };
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        runtime.spawn(abandon::settle(client, url));
    }
}

/// Rolls back unless it is committed. After a statement has failed, drop it.
pub struct Tx(Conn);

impl Tx {
    /// Returns once a synchronous standby has all that the transaction wrote or saw.
    ///
    /// A commit whose wait for the standby was broken off is visible, and a promotion would still lose it. A retry that
    /// finds its work done writes nothing, so PostgreSQL would not make it wait; an empty message in the log does.
    pub async fn commit(self) -> Result<()> {
        const SQL: &str = "SELECT pg_logical_emit_message(true, 'ctxstore', ''::text)
            WHERE pg_current_xact_id_if_assigned() IS NULL; COMMIT";
        self.0.script(SQL).await?;
        self.0.unsettled.fetch_sub(1, Relaxed);
        Ok(())
    }
}

impl Deref for Tx {
    type Target = Conn;

    fn deref(&self) -> &Conn {
        &self.0
    }
}

fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::unavailable("DATABASE_UNAVAILABLE", cause)
}

fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |e| e.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(db) = error.as_db_error() else { return unavailable(causes(&error)) };
        // Details may quote a row, and so may the messages of other classes.
        let (code, message) = (db.code().code(), db.message());
        match &code[..2] {
            // Raised by our own functions: the hint is the field and the message its limit.
            _ if code == "CX002" => Error::too_large(db.hint().unwrap_or_default(), message),
            _ if code == "CX001" => Error::refused("USER_BEING_ERASED", "this user is being erased"),
            _ if *db.code() == SqlState::LOCK_NOT_AVAILABLE => Error::unavailable("DATABASE_BUSY", message),
            "08" | "25" | "28" | "3D" | "40" | "53" | "57" | "58" => unavailable(format!("{code}: {message}")),
            "0A" | "21" | "23" | "3F" | "42" | "54" | "55" => Error::internal(format!("SQLSTATE {code}: {message}")),
            _ => Error::internal(format!("SQLSTATE {code} in {}", db.routine().unwrap_or("PostgreSQL"))),
        }
    }
}

impl From<PoolError> for Error {
    fn from(error: PoolError) -> Self {
        match error {
            // Whatever keeps a connection from being made, the call has not run.
            PoolError::Backend(error) => unavailable(causes(&error)),
            other => unavailable(other),
        }
    }
}
