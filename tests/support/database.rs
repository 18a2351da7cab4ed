use std::{
    fs,
    path::Path,
    sync::{LazyLock, mpsc},
    time::Duration,
};

use ctxstore_localdb::{Cluster, DataDir, Options, Programs};
use tokio_postgres::{Client, NoTls};

/// It ends with the test process. Its time zone differs from the servers', to catch any use of local time.
static CLUSTER: LazyLock<&'static Cluster> = LazyLock::new(|| {
    let (send, receive) = mpsc::channel();
    std::thread::spawn(move || {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("clusters");
            remove_earlier_runs(&root);
            let dir = DataDir::open(root.join(uuid::Uuid::new_v4().to_string())).unwrap();
            let settings = [("timezone", "Asia/Tokyo"), ("max_connections", "400")];
            let options =
                Options { settings: settings.map(|(k, v)| (k.into(), v.into())).into(), ..Options::default() };
            let cluster = Cluster::start(&dir, &Programs::find_or_fetch().await.unwrap(), options).await.unwrap();
            send.send(&*Box::leak(Box::new(cluster))).unwrap();
            std::future::pending::<()>().await
        })
    });
    receive.recv().expect("PostgreSQL starts")
});

fn remove_earlier_runs(root: &Path) {
    for entry in fs::read_dir(root).into_iter().flatten().flatten() {
        let old = entry
            .metadata()
            .and_then(|m| m.modified())
            .is_ok_and(|t| t.elapsed().unwrap_or_default() > Duration::from_secs(60));
        if old && DataDir::open(entry.path()).is_ok() {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// An empty database.
pub struct Database {
    pub url: String,
}

impl Database {
    pub async fn new() -> Self {
        let name = format!("t{}", uuid::Uuid::new_v4().simple());
        let admin = Self { url: CLUSTER.url() }.connect().await;
        admin.batch_execute(&format!("CREATE DATABASE {name} TEMPLATE template0")).await.unwrap();
        Self { url: CLUSTER.url_for(&name) }
    }

    pub async fn connect(&self) -> Client {
        let (client, connection) = tokio_postgres::connect(&self.url, NoTls).await.unwrap();
        tokio::spawn(connection);
        client
    }

    /// The one number that `sql` selects.
    pub async fn count(&self, sql: &str) -> i64 {
        self.connect().await.query_one(sql, &[]).await.unwrap().get(0)
    }

    /// Whether a dump of the database has `text` anywhere, as text or as bytes.
    pub async fn holds(&self, text: &str) -> bool {
        let mut dump = tokio::process::Command::new(CLUSTER.programs().path("pg_dump"));
        let output = dump.arg(&self.url).output().await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let dump = String::from_utf8(output.stdout).unwrap();
        dump.contains(text) || dump.contains(&hex::encode(text))
    }
}
