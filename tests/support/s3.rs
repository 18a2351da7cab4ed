use std::{
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use http_body_util::BodyExt;
use hyper::{Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use s3s::{
    Body,
    auth::SimpleAuth,
    service::{S3Service, S3ServiceBuilder},
};
use tempfile::TempDir;
use tokio::{net::TcpListener, sync::watch, task::JoinHandle};

const BUCKET: &str = "bucket";
const KEY_ID: &str = "test-key";
const SECRET: &str = "test-secret";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    /// Every request is answered with this status.
    Status(u16),
    /// Writes wait until the fault is changed. They then take effect, even if their sender has gone.
    StallWrites,
    /// Writes take effect, and are answered with 503.
    LoseWriteReplies,
}

/// An S3 server with one bucket. It checks signatures, and stops when dropped.
pub struct S3 {
    pub endpoint: String,
    state: Arc<State>,
    dir: TempDir,
    server: JoinHandle<()>,
}

struct State {
    service: S3Service,
    fault: watch::Sender<Fault>,
    stalled: AtomicUsize,
    upset_writes: AtomicUsize,
}

impl S3 {
    pub async fn start() -> Self {
        let dir = TempDir::new().unwrap();
        fs::create_dir(dir.path().join(BUCKET)).unwrap();
        let mut builder = S3ServiceBuilder::new(s3s_fs::FileSystem::new(dir.path()).unwrap());
        builder.set_auth(SimpleAuth::from_single(KEY_ID, SECRET));
        let state = Arc::new(State {
            service: builder.build(),
            fault: watch::Sender::new(Fault::None),
            stalled: 0.into(),
            upset_writes: 0.into(),
        });

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (endpoint, shared) = (format!("http://{}", listener.local_addr().unwrap()), state.clone());
        let server = tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                socket.set_nodelay(true).unwrap();
                let state = shared.clone();
                // A task of its own, so that a request outlives its connection, as with a real store.
                let service = service_fn(move |request| tokio::spawn(state.clone().answer(request)));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
            }
        });
        Self { endpoint, state, dir, server }
    }

    /// For `Store::with`.
    pub fn settings(&self) -> Vec<(&'static str, &str)> {
        vec![
            ("CTXSTORE_ARTIFACT_STORE", "s3://bucket/prefix"),
            ("AWS_ENDPOINT_URL", &self.endpoint),
            ("AWS_ACCESS_KEY_ID", KEY_ID),
            ("AWS_SECRET_ACCESS_KEY", SECRET),
        ]
    }

    pub fn fail(&self, fault: Fault) {
        self.state.fault.send_replace(fault);
    }

    /// How many stalled writes have yet to take effect.
    pub fn stalled(&self) -> usize {
        self.state.stalled.load(SeqCst)
    }

    /// How many writes have met a fault.
    #[allow(dead_code, reason = "only the fault tests use it")]
    pub fn upset_writes(&self) -> usize {
        self.state.upset_writes.load(SeqCst)
    }

    /// The files that hold the bucket's objects.
    pub fn objects(&self) -> Vec<PathBuf> {
        files(&self.dir.path().join(BUCKET))
    }
}

impl Drop for S3 {
    fn drop(&mut self) {
        self.server.abort();
    }
}

impl State {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response<Body> {
        let error = |status: u16, code: &str| {
            Response::builder().status(status).body(format!("<Error><Code>{code}</Code></Error>").into()).unwrap()
        };
        let (parts, body) = request.into_parts();
        let Ok(body) = body.collect().await else { return error(400, "IncompleteBody") };
        // The library would create a missing bucket on a write.
        if parts.uri.path().split('/').nth(1) != Some(BUCKET) {
            return error(404, "NoSuchBucket");
        }
        let (fault, is_write) = (*self.fault.borrow(), parts.method == "PUT");
        self.upset_writes.fetch_add(usize::from(is_write && fault != Fault::None), SeqCst);
        let serve = async { self.service.call(Request::from_parts(parts, body.to_bytes().into())).await.unwrap() };
        match fault {
            Fault::Status(status) => error(status, "Injected"),
            Fault::StallWrites if is_write => {
                self.stalled.fetch_add(1, SeqCst);
                self.fault.subscribe().wait_for(|&fault| fault != Fault::StallWrites).await.map(drop).unwrap();
                let response = serve.await;
                self.stalled.fetch_sub(1, SeqCst);
                response
            }
            Fault::LoseWriteReplies if is_write => {
                serve.await;
                error(503, "SlowDown")
            }
            _ => serve.await,
        }
    }
}

/// Every file under a folder that may be changing.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .flat_map(
            |entry| if entry.file_type().is_ok_and(|t| t.is_dir()) { files(&entry.path()) } else { vec![entry.path()] },
        )
        .collect()
}
