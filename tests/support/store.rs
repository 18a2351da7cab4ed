use std::collections::BTreeMap;

use aws_lc_rs::digest::{SHA256, digest};
use ctxstore_platform::sized;
use ctxstore_proto::memory::memory_service_client::MemoryServiceClient;
use ctxstore_proto::session::session_service_client::SessionServiceClient;
use ctxstore_redact::Keyring;
use nix::sys::signal::Signal;
use serde_json::json;
use tempfile::TempDir;
use tokio::process::Command;
use tonic::{
    Request, Status,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, Endpoint},
};

use super::{Database, Process, ctxstore};

/// May do anything in the tenant `acme`. The keys `stranger` (all of the tenant `other`) and `ada` and `bob` (write,
/// as that user of the app `app`) are set too.
pub const ADMIN_KEY: &str = "admin";

/// An entry of the keys file, whose secret is its name.
pub fn api_key(name: &str, tenant: &str, apps: &[&str], user: Option<&str>, right: &str) -> serde_json::Value {
    let mut entry = json!({
        "name": name, "sha256": hex::encode(digest(&SHA256, name.as_bytes())), "tenant": tenant, "apps": apps,
        "rights": {"session": right, "memory": right, "artifact": right},
    });
    if let Some(user) = user {
        entry["user"] = user.into();
    }
    entry
}

/// `ctxstore serve` on a database of its own.
pub struct Store {
    pub process: Process,
    pub db: Database,
    /// Changes take effect on `restart`, and in new replicas.
    pub settings: BTreeMap<String, String>,
    /// The local object store is its folder `objects`.
    pub dir: TempDir,
    services: String,
}

pub type Authorized = InterceptedService<Channel, Bearer>;

#[derive(Clone)]
pub struct Bearer(String);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if !self.0.is_empty() {
            request.metadata_mut().insert("authorization", format!("Bearer {}", self.0).parse().unwrap());
        }
        Ok(request)
    }
}

impl Process {
    /// A new connection that sends `key`, or no credential if it is empty.
    pub fn channel(&self, key: &str) -> Authorized {
        let channel = Endpoint::from_shared(format!("http://{}", self.address)).unwrap().connect_lazy();
        InterceptedService::new(channel, Bearer(key.into()))
    }

    pub fn memories(&self, key: &str) -> MemoryServiceClient<Authorized> {
        sized!(MemoryServiceClient::new(self.channel(key)))
    }

    pub fn sessions(&self, key: &str) -> SessionServiceClient<Authorized> {
        sized!(SessionServiceClient::new(self.channel(key)))
    }
}

impl Store {
    /// `services` is, for example, "session artifact".
    pub async fn start(services: &str) -> Self {
        Self::with(services, &[]).await
    }

    pub async fn with(services: &str, overrides: &[(&str, &str)]) -> Self {
        let (db, dir) = (Database::new().await, TempDir::new().unwrap());
        let keys = json!([
            api_key(ADMIN_KEY, "acme", &["*"], None, "admin"),
            api_key("stranger", "other", &["*"], None, "admin"),
            api_key("ada", "acme", &["app"], Some("ada"), "write"),
            api_key("bob", "acme", &["app"], Some("bob"), "write"),
        ]);
        let defaults = [
            ("CTXSTORE_DATABASE_URL", db.url.clone()),
            ("CTXSTORE_LISTEN", "127.0.0.1:0".into()),
            ("CTXSTORE_API_KEYS", keys.to_string()),
            ("CTXSTORE_ENCRYPTION_KEYS", Keyring::generate_key()),
            ("CTXSTORE_ARTIFACT_STORE", format!("file://{}/objects", dir.path().display())),
            ("CTXSTORE_SWEEP_INTERVAL", "200ms".into()),
            ("CTXSTORE_EMBEDDINGS", "off".into()),
        ];
        let overrides = overrides.iter().map(|&(name, value)| (name, value.to_owned()));
        let settings: BTreeMap<_, _> = defaults.into_iter().chain(overrides).map(|(k, v)| (k.to_owned(), v)).collect();

        let migrated = ctxstore().envs(&settings).arg("migrate").output().await.unwrap();
        assert!(migrated.status.success(), "{}", String::from_utf8_lossy(&migrated.stderr));
        let process = Process::start(ctxstore().envs(&settings).arg("serve").args(services.split(' '))).await;
        Self { process, db, settings, dir, services: services.into() }
    }

    /// The binary with this store's settings.
    pub fn command(&self) -> Command {
        let mut command = ctxstore();
        command.envs(&self.settings);
        command
    }

    /// Another process on the same database and objects.
    pub async fn replica(&self, services: &str) -> Process {
        Process::start(self.command().arg("serve").args(services.split(' '))).await
    }

    /// Kills the process without warning and starts another, on a new port.
    pub async fn restart(&mut self) {
        self.process.stop(Signal::SIGKILL).await;
        self.process = self.replica(&self.services).await;
    }

    pub fn memories(&self) -> MemoryServiceClient<Authorized> {
        self.process.memories(ADMIN_KEY)
    }

    pub fn sessions(&self) -> SessionServiceClient<Authorized> {
        self.process.sessions(ADMIN_KEY)
    }
}
