use std::fs;

use ctxstore_localdb::{Options, Tcp, Tls};

use crate::support::*;

#[tokio::test]
async fn by_default_it_is_durable_utf8_and_off_the_network() {
    let home = closed_folder();
    let cluster = start(home.path()).await;
    let url = cluster.url();
    for (name, value) in [
        ("fsync", "on"),
        ("synchronous_commit", "on"),
        ("server_encoding", "UTF8"),
        ("listen_addresses", ""),
        ("is_superuser", "on"),
        ("jit", "off"),
    ] {
        assert_eq!(ask(&url, &format!("SHOW {name}")).await, value, "{name}");
    }
    assert_eq!(ask(&url, "SELECT datcollate::text FROM pg_database WHERE datname = 'postgres'").await, "C");
    let lz4_if_built_in = "SELECT ((setting = 'lz4') = ('lz4' = ANY(enumvals)))::text
        FROM pg_settings WHERE name = 'default_toast_compression'";
    assert_eq!(ask(&url, lz4_if_built_in).await, "true");
    assert_eq!(cluster.tcp_port(), None);
}

#[tokio::test]
async fn the_log_holds_no_parameters_or_rows() {
    let home = closed_folder();
    let cluster = start(home.path()).await;
    let client = connect(&cluster.url()).await;
    client.batch_execute("CREATE TABLE t (v text PRIMARY KEY); INSERT INTO t VALUES ('s3cret')").await.unwrap();
    for sql in ["INSERT INTO t VALUES ($1)", "SELECT $1::text::int", "SELECT $1::text, 's3cret' FROM missing"] {
        client.execute(sql, &[&"s3cret"]).await.unwrap_err();
    }
    let fatal = "SELECT $1::text, 's3cret', pg_terminate_backend(pg_backend_pid()), pg_sleep(60)";
    client.execute(fatal, &[&"s3cret"]).await.unwrap_err();
    cluster.stop().await;
    let log = fs::read_to_string(home.path().join("postgres.log")).unwrap();
    assert!(log.contains("terminating connection") && !log.contains("s3cret"), "{log}");
}

#[tokio::test]
async fn options_add_settings_and_a_tls_port_that_needs_its_password() {
    let home = closed_folder();
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let options = Options {
        tcp: Some(Tcp { port: 0, password: "it's \\ me".into() }),
        tls: Some(Tls { cert_pem: issued.cert.pem(), key_pem: issued.signing_key.serialize_pem() }),
        ..Options::default().set("timezone", "Asia/Kolkata").set("max_connections", 17)
    };
    let cluster = try_start(home.path(), options).await.unwrap();
    let url = format!("postgresql://postgres@127.0.0.1:{}/postgres?sslmode=require", cluster.tcp_port().unwrap());
    let sql = "SELECT current_setting('timezone'), current_setting('max_connections')";
    let with = |password| psql(cluster.programs(), &url, sql).env("PGPASSWORD", password).output().unwrap();
    assert_eq!(with("it's \\ me").stdout, b"Asia/Kolkata|17\n");
    assert!(String::from_utf8_lossy(&with("wrong").stderr).contains("password authentication failed"));
    cluster.stop().await;

    assert_eq!(ask(&start(home.path()).await.url(), "SHOW listen_addresses").await, "");
}

#[tokio::test]
async fn a_server_that_cannot_start_says_why_in_one_line() {
    let home = closed_folder();
    let error = try_start(home.path(), Options::default().set("max_connections", "many")).await.unwrap_err();
    let line = error.to_string();
    assert!(line.contains("invalid value for parameter \"max_connections\"") && !line.contains('\n'), "{line}");
}
