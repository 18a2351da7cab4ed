//! Two replicas of each service, and all that they depend on.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Arc, RwLock},
};

use ctxstore_proto::{
    artifact::artifact_service_client::ArtifactServiceClient, memory::memory_service_client::MemoryServiceClient,
    session::session_service_client::SessionServiceClient,
};
use ctxstore_redact::Keyring;
use futures::future::join_all;
use nix::sys::signal::Signal;
use tokio::process::Command;

use crate::{pooler::Pooler, postgres::Postgres, relay::Relay, support::*};

pub const SERVICES: [&str; 3] = ["session", "memory", "artifact"];

/// Clients of one replica of each service.
#[derive(Clone)]
pub struct Stubs {
    pub sessions: SessionServiceClient<Authorized>,
    pub memories: MemoryServiceClient<Authorized>,
    pub artifacts: ArtifactServiceClient<Authorized>,
}

/// Where the replicas are at the moment.
#[derive(Clone, Default)]
pub struct Directory(Arc<RwLock<Vec<Stubs>>>);

impl Directory {
    pub fn side(&self, side: usize) -> Stubs {
        self.0.read().unwrap()[side].clone()
    }
}

pub struct Fleet {
    pub directory: Directory,
    /// Those of one side, then those of the other, each in the order of `SERVICES`.
    pub replicas: Vec<Process>,
    pub pooler: Option<Pooler>,
    pub postgres: Postgres,
    pub s3: S3,
    pub model: Model,
    /// How the services reach each other.
    peers: Vec<Relay>,
    settings: BTreeMap<String, String>,
}

pub fn healthy_model(_: &Asked) -> Answer {
    Ok("They talked.".into())
}

impl Fleet {
    pub async fn start(synchronous: bool, pgbouncer: Option<&Path>) -> Self {
        let (postgres, s3) = (Postgres::start(synchronous).await, S3::start().await);
        let model = Model::start(healthy_model).await;
        model.set_dimensions(16);
        let pooler = futures::future::OptionFuture::from(pgbouncer.map(|path| Pooler::start(path, &postgres))).await;
        let url = pooler.as_ref().map_or_else(|| postgres.url(), Pooler::url);
        let keys = serde_json::json!([api_key(ADMIN_KEY, "acme", &["*"], None, "admin")]).to_string();
        let encryption = Keyring::generate_key();
        let own = [
            ("CTXSTORE_DATABASE_URL", url.as_str()),
            ("CTXSTORE_LISTEN", "127.0.0.1:0"),
            ("CTXSTORE_API_KEYS", &keys),
            ("CTXSTORE_ENCRYPTION_KEYS", &encryption),
            ("CTXSTORE_LOG", "warn"),
            // So that sweeps race with writes, and what a killed upload left goes within the run.
            ("CTXSTORE_SWEEP_INTERVAL", "1s"),
            ("CTXSTORE_ARTIFACT_IDLE_TIMEOUT", "8s"),
        ];
        let all = own.into_iter().chain(s3.settings()).chain(model.chat()).chain(model.embeddings());
        let mut settings: BTreeMap<_, _> = all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let peers = join_all(SERVICES.map(|_| Relay::start())).await;
        for (name, peer) in SERVICES.iter().zip(&peers) {
            let uri = format!("ctxstore://127.0.0.1:{}", peer.port);
            settings.insert(format!("CTXSTORE_{}_URI", name.to_uppercase()), uri);
        }

        let (directory, replicas) = Default::default();
        let mut fleet = Self { directory, replicas, pooler, postgres, s3, model, peers, settings };
        let migrated = fleet.command().arg("migrate").output().await.unwrap();
        assert!(migrated.status.success(), "{}", String::from_utf8_lossy(&migrated.stderr));
        fleet.replicas = join_all((0..6).map(|index| fleet.launch(index))).await;
        fleet.announce();
        fleet
    }

    /// Kills a replica without warning, and starts another in its place.
    pub async fn replace(&mut self, index: usize) {
        self.replicas[index].stop(Signal::SIGKILL).await;
        self.replicas[index] = self.launch(index).await;
        self.announce();
    }

    fn command(&self) -> Command {
        let mut command = std::env::var_os("CTXSTORE_BIN").map_or_else(ctxstore, ctxstore_at);
        command.envs(&self.settings);
        command
    }

    async fn launch(&self, index: usize) -> Process {
        Process::start(self.command().args(["serve", SERVICES[index % 3]])).await
    }

    fn announce(&self) {
        for (service, peer) in self.peers.iter().enumerate() {
            peer.route([service, service + 3].map(|index| self.replicas[index].address.clone()));
        }
        let stubs = |side: &[Process]| Stubs {
            sessions: side[0].sessions(ADMIN_KEY),
            memories: side[1].memories(ADMIN_KEY),
            artifacts: ArtifactServiceClient::new(side[2].channel(ADMIN_KEY)),
        };
        *self.directory.0.write().unwrap() = self.replicas.chunks(3).map(stubs).collect();
    }
}
