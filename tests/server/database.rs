use ctxstore_localdb::{Cluster, DataDir, Options, Programs, Tcp, Tls};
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
