//! What the three services share.
//!
//! A request passes `server`, which authenticates it and starts its `Call`. The handler turns the call into a
//! `Scope`, the proof that store code demands, and notes counts and names in the call's record.

pub mod auth;
mod call;
pub mod chat;
pub mod check;
pub mod db;
mod error;
mod guard;
pub mod home;
pub mod jobs;
mod oversight;
pub mod page;
pub mod peers;
pub mod record;
pub mod server;
mod settings;
mod watched;

use std::{sync::Arc, time::Duration};

pub use auth::{Access, Admin, AllUsers, Read, Scope, Sweep, Write, Writes};
pub use call::Call;
use ctxstore_policy::{AppPolicy, Policies};
use ctxstore_redact::Keyring;
pub use db::Db;
pub use error::{Error, Result};
pub use home::{Holdings, Home};
pub use oversight::Oversight;
pub use settings::Settings;
use tokio_util::sync::CancellationToken;

use crate::{auth::Authenticator, chat::Chat, peers::Peers, record::Recorder};

/// A handler's return type.
pub type Reply<T> = Result<tonic::Response<T>, tonic::Status>;

pub struct Platform {
    pub keyring: Keyring,
    pub peers: Peers,
    pub recorder: Recorder,
    /// `None` if no chat endpoint is set.
    pub chat: Option<Chat>,
    /// Cancelled when the process starts to drain. Streams with no end of their own should stop on it.
    pub stopping: CancellationToken,
    /// Set by the artifact service while its object store does not answer, which makes that service not ready.
    pub object_store_down: Arc<std::sync::atomic::AtomicBool>,
    policies: Policies,
    auth: Authenticator,
    peer_keys: Arc<auth::PeerKeys>,
    sweep_interval: Duration,
}

impl Platform {
    /// `None` means that `settings` has noted a problem.
    pub fn read(settings: &mut Settings, served: &[Home], auth: Option<Authenticator>) -> Option<Arc<Self>> {
        let keys = settings.required::<String>("CTXSTORE_ENCRYPTION_KEYS", "make a key with `ctxstore key encryption`");
        let keyring = keys
            .and_then(|keys| Keyring::parse(&keys).map_err(|e| settings.problem("CTXSTORE_ENCRYPTION_KEYS", e)).ok());
        let policies =
            settings.text("CTXSTORE_POLICY").map_or_else(|| Ok(Policies::default()), |text| Policies::parse(&text));
        for problem in policies.as_ref().err().into_iter().flatten() {
            settings.problem("CTXSTORE_POLICY", format_args!("line {}: {}", problem.line, problem.message));
        }
        Some(Arc::new(Self {
            peers: Peers::read(settings, served),
            chat: Chat::read(settings),
            sweep_interval: settings.duration("CTXSTORE_SWEEP_INTERVAL", Duration::from_secs(30)),
            stopping: CancellationToken::new(),
            object_store_down: Arc::default(),
            recorder: Recorder::default(),
            peer_keys: Arc::new(auth::PeerKeys::new(keyring.as_ref()?)),
            keyring: keyring?,
            policies: policies.ok()?,
            auth: auth?,
        }))
    }

    pub fn policy<A>(&self, scope: &Scope<A>) -> &AppPolicy {
        self.policies.app(scope.tenant(), scope.app())
    }

    /// Runs background work until the process stops. It may be dropped at any point.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(work));
    }

    /// Runs upkeep on every replica, once each sweep interval. `batch` does a bounded amount of work, and is called
    /// again at once while it returns true.
    pub fn sweep<F>(&self, name: &'static str, batch: impl Fn(Sweep) -> F + Send + 'static)
    where
        F: Future<Output = Result<bool>> + Send,
    {
        let interval = self.sweep_interval;
        self.spawn(async move {
            loop {
                let more = batch(Sweep(())).await.inspect_err(|error| tracing::warn!(name, %error, "a sweep failed"));
                if !more.unwrap_or(false) {
                    tokio::time::sleep(interval.mul_f64(rand::random_range(0.8..1.2))).await;
                }
            }
        });
    }

    /// Checks the keys against a database, and starts the upkeep of the tables that every service has.
    pub async fn attach(&self, db: &Db) -> anyhow::Result<()> {
        guard::check_keys(&self.keyring, db).await?;
        let db = db.clone();
        self.sweep("jobs", move |_| {
            let db = db.clone();
            async move { jobs::Queue::sweep(&db).await }
        });
        Ok(())
    }
}
