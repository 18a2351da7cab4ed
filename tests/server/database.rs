use ctxstore_localdb::{Cluster, DataDir, Options, Programs, Tcp, Tls};
use ctxstore_platform::{Db, Home, db::Schema};
use tempfile::TempDir;

use super::*;

async fn migrate(url: &str) -> Result<String, String> {
    let output = ctxstore().arg("migrate").env("CTXSTORE_DATABASE_URL", url).output().await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[tokio::test]
async fn replicas_that_migrate_at_once_apply_each_step_once() {
    let db = Database::new().await;
    let said = futures::future::try_join_all((0..4).map(|_| migrate(&db.url))).await.unwrap().concat();
    assert_eq!((said.matches("migrated").count(), said.matches("up to date").count()), (3, 9), "{said}");

    db.connect().await.batch_execute("UPDATE ctx_session.migrations SET checksum = ''").await.unwrap();
    assert!(migrate(&db.url).await.unwrap_err().contains("differs"));
}

#[tokio::test]
async fn tls_to_postgresql_checks_the_authority_and_the_host() {
    let (dir, authority) = (TempDir::new().unwrap(), Authority::new());
    let (cert_pem, key_pem) = authority.issue(&["localhost"]);
    let tcp = Some(Tcp { port: 0, password: "hunter2".into() });
    let options = Options { tcp, tls: Some(Tls { cert_pem, key_pem }), ..Options::default() };
    let data = DataDir::open(dir.path().join("data")).unwrap();
    let cluster = Cluster::start(&data, &Programs::find_or_fetch().await.unwrap(), options).await.unwrap();
    let url = |host, query: &str| {
        format!("postgresql://postgres:hunter2@{host}:{}/postgres?{query}", cluster.tcp_port().unwrap())
    };
    let trusting = |name, authority: &Authority| {
        std::fs::write(dir.path().join(name), format!("\u{feff}{}", authority.pem().replace('\n', "\r\n"))).unwrap();
        format!("sslrootcert={}/{name}", dir.path().display())
    };
    let (right, wrong) = (trusting("right", &authority), trusting("wrong", &Authority::new()));

    for (url, cause) in [
        (url("localhost", "sslmode=require"), "UnknownIssuer"),
        (url("localhost", &wrong), "UnknownIssuer"),
        (url("127.0.0.1", &right), "not valid for name"),
        (url("localhost", "sslrootcert=/nowhere"), "cannot read /nowhere"),
    ] {
        let said = migrate(&url).await.unwrap_err();
        assert!(said.contains(cause) && !said.contains("hunter2"), "{said}");
    }

    let url = url("localhost", &format!("sslmode=verify-full&{right}"));
    let store = Store::with("session", &[("CTXSTORE_DATABASE_URL", &url)]).await;
    Talk::new(&store, "ada", "s").await;
    let sql = "SELECT min(ssl::int)::bigint FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'ctxstore'";
    assert_eq!(Database { url: cluster.url() }.count(sql).await, 1);
}

fn pool(url: &str) -> Db {
    Db::new(Home::Session, &url.parse().unwrap(), 1)
}

async fn set(db: &Database, setting: &str) {
    let client = db.connect().await;
    let name: String = client.query_one("SELECT current_database()::text", &[]).await.unwrap().get(0);
    client.batch_execute(&format!("BEGIN READ WRITE; ALTER DATABASE {name} SET {setting}; COMMIT")).await.unwrap();
}

/// Drops `sql` once the server shows it waiting for `event`.
async fn abandon(db: &Database, sql: &str, event: &str) {
    let (pool, waiting) = (pool(&db.url), waiting_for(event));
    let seen = crate::support::eventually("it waits", || async { (db.count(&waiting).await == 1).then_some(()) });
    tokio::select! {
        ended = pool.execute(sql, &[]) => panic!("{ended:?}"),
        () = seen => {}
    }
}

fn waiting_for(event: &str) -> String {
    format!("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = '{event}'")
}

#[tokio::test]
async fn an_abandoned_statement_is_cancelled() {
    let (db, waiting) = (Database::new().await, waiting_for("PgSleep"));
    abandon(&db, "SELECT pg_sleep(600)", "PgSleep").await;
    crate::support::eventually("it ends", || async { (db.count(&waiting).await == 0).then_some(()) }).await;
}

#[tokio::test]
async fn an_abandoned_commit_stays_unseen_until_the_standby_has_it() {
    let dir = TempDir::new().unwrap();
    let options =
        Options { settings: [("synchronous_standby_names".into(), "gone".into())].into(), ..Options::default() };
    let data = DataDir::open(dir.path().join("data")).unwrap();
    let cluster = Cluster::start(&data, &Programs::find_or_fetch().await.unwrap(), options).await.unwrap();
    let db = Database { url: cluster.url() };
    db.connect().await.batch_execute("SET synchronous_commit = local; CREATE TABLE t ()").await.unwrap();

    abandon(&db, "INSERT INTO t DEFAULT VALUES", "SyncRep").await;
    // Long enough for a cancellation to be sent.
    tokio::time::sleep(std::time::Duration::from_secs(3)).await;
    assert_eq!((db.count("SELECT count(*) FROM t").await, db.count(&waiting_for("SyncRep")).await), (0, 1));
}

#[tokio::test]
async fn a_connection_to_a_read_only_server_is_replaced() {
    let db = Database::new().await;
    set(&db, "default_transaction_read_only = on").await;
    let pool = pool(&db.url);
    pool.query("SELECT 1", &[]).await.unwrap();
    set(&db, "default_transaction_read_only = off").await;
    assert_eq!(pool.execute("CREATE TABLE t ()", &[]).await.unwrap_err().reason(), "DATABASE_UNAVAILABLE");
    pool.execute("CREATE TABLE t ()", &[]).await.unwrap();
}

#[tokio::test]
async fn a_transaction_whose_client_vanishes_has_a_time_limit() {
    let tx = pool(&Database::new().await.url).begin().await.unwrap();
    assert_eq!(tx.query_one("SHOW idle_in_transaction_session_timeout", &[]).await.unwrap().get::<_, &str>(0), "2min");
}

#[tokio::test]
async fn a_stricter_default_isolation_is_refused() {
    let (db, schema) = (Database::new().await, Schema(&[]));
    schema.migrate(&pool(&db.url)).await.unwrap();
    schema.check(&pool(&db.url)).await.unwrap();
    set(&db, "default_transaction_isolation = 'repeatable read'").await;
    assert!(schema.check(&pool(&db.url)).await.unwrap_err().to_string().contains("default_transaction_isolation"));
}
