//! The embedding model. The service works without it, by words alone, and keeps trying to get it.

use std::{path::PathBuf, sync::Arc, time::Duration};

use ctxstore_platform::Settings;
use ctxstore_search::{EmbedError, Embedder, Endpoint};
use parking_lot::RwLock;
use tokio::sync::Notify;

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub enum Source {
    Off,
    /// In this folder, or else in the user's cache.
    BuiltIn(Option<PathBuf>),
    Endpoint(Endpoint),
}

impl Source {
    pub fn read(settings: &mut Settings) -> Option<Self> {
        match settings.or("CTXSTORE_EMBEDDINGS", String::from("on")).to_lowercase().as_str() {
            "on" => {}
            "off" => return Some(Self::Off),
            _ => settings.problem("CTXSTORE_EMBEDDINGS", "expected on or off"),
        }
        let Some(url) = settings.optional::<url::Url>("CTXSTORE_EMBEDDING_URL") else {
            return Some(Self::BuiltIn(settings.optional("CTXSTORE_MODEL_DIR")));
        };
        Some(Self::Endpoint(Endpoint {
            url: url.into(),
            api_key: settings.optional("CTXSTORE_EMBEDDING_API_KEY"),
            dimensions: settings.optional("CTXSTORE_EMBEDDING_DIMENSIONS"),
            model: settings
                .required("CTXSTORE_EMBEDDING_MODEL", "name the model that CTXSTORE_EMBEDDING_URL should run")?,
        }))
    }
}

pub struct Model {
    source: Source,
    /// Or why there is none, in words for callers.
    current: RwLock<Result<Embedder, Arc<str>>>,
    failed: Notify,
}

impl Model {
    pub async fn load(source: Source) -> Self {
        let model =
            Self { source, current: RwLock::new(Err("embeddings are turned off".into())), failed: Notify::new() };
        model.reload().await;
        model
    }

    pub fn is_off(&self) -> bool {
        matches!(self.source, Source::Off)
    }

    pub fn get(&self) -> Result<Embedder, Arc<str>> {
        self.current.read().clone()
    }

    /// Logs a failure, and gives words for callers, who are not told of this server's paths and addresses.
    pub fn report(&self, error: &EmbedError) -> Arc<str> {
        tracing::warn!(%error, "the embedding model is unavailable, so memories are searched by words alone");
        self.failed.notify_one();
        "the embedding model is unavailable; the server's log has the cause".into()
    }

    /// Returns once the model is another than before: it has loaded at last, or an endpoint's vectors changed size.
    pub async fn changed(&self) {
        let id = || self.get().ok().map(|embedder| embedder.id().to_owned());
        let (before, mut pause) = (id(), Duration::from_secs(1));
        while id() == before {
            self.failed.notified().await;
            tokio::time::sleep(pause).await;
            self.reload().await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn reload(&self) {
        let loaded = match &self.source {
            Source::Off => return,
            Source::BuiltIn(_) if self.get().is_ok() => return,
            Source::BuiltIn(folder) => Embedder::local(folder.as_deref()).await,
            Source::Endpoint(endpoint) => Embedder::remote(endpoint.clone()).await,
        };
        let loaded = loaded.map_err(|error| self.report(&error));
        let mut current = self.current.write();
        if loaded.is_ok() || current.is_err() {
            *current = loaded;
        }
    }
}
