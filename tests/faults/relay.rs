//! A fixed address in front of servers that come and go. It can cut PostgreSQL's connections around a commit.

use std::{
    io,
    sync::{Arc, Mutex},
};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream, UnixStream},
    sync::watch,
};
use tokio_util::task::AbortOnDropHandle;

/// Statements that end in a commit: a transaction's last, and those that are a transaction on their own.
const COMMITS: [&str; 3] = ["COMMIT\0", "ctx_session.append", "ctx_artifact.publish("];
const CUTS_OF_EACH: usize = 3;
/// Without its closing Sync message a statement runs, and is not committed.
const SYNC_BYTES: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub enum Cut {
    BeforeCommit,
    /// The database has answered, and the service never hears of it.
    AfterCommit,
}

type Cuts = Mutex<Vec<(&'static str, Cut)>>;

pub struct Relay {
    pub port: u16,
    targets: watch::Sender<Vec<String>>,
    cuts: Arc<Cuts>,
    _server: AbortOnDropHandle<()>,
}

impl Relay {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let (targets, cuts) = (watch::Sender::new(Vec::<String>::new()), Arc::<Cuts>::default());
        let (routes, armed) = (targets.clone(), cuts.clone());
        let server = tokio::spawn(async move {
            for turn in 0.. {
                let (near, _) = listener.accept().await.unwrap();
                let (mut routes, armed) = (routes.subscribe(), armed.clone());
                let Some(target) = routes.borrow().iter().cycle().nth(turn % 2).cloned() else { continue };
                tokio::spawn(async move {
                    tokio::select! {
                        _ = connect(near, &target, &armed) => {}
                        _ = routes.wait_for(|targets| !targets.contains(&target)) => {}
                    }
                });
            }
        });
        Self { port, targets, cuts, _server: AbortOnDropHandle::new(server) }
    }

    /// One or two targets, each `host:port` or the path of a socket. Connections to any other are closed.
    pub fn route(&self, targets: impl IntoIterator<Item = String>) {
        self.targets.send_replace(targets.into_iter().collect());
    }

    /// Cuts a few connections at each kind of commit, and returns once it has.
    pub async fn cut(&self, cut: Cut) {
        *self.cuts.lock().unwrap() = COMMITS.map(|statement| (statement, cut)).repeat(CUTS_OF_EACH);
        crate::until("every kind of commit is cut", || self.cuts.lock().unwrap().is_empty()).await
    }
}

async fn connect(near: TcpStream, target: &str, cuts: &Cuts) -> io::Result<()> {
    near.set_nodelay(true)?;
    if target.starts_with('/') {
        return carry(near, UnixStream::connect(target).await?, cuts).await;
    }
    let far = TcpStream::connect(target).await?;
    far.set_nodelay(true)?;
    carry(near, far, cuts).await
}

async fn carry(mut near: TcpStream, far: impl AsyncRead + AsyncWrite, cuts: &Cuts) -> io::Result<()> {
    let ((mut from_near, mut to_near), (mut from_far, mut to_far)) = (near.split(), tokio::io::split(far));
    let mut buffer = vec![0; 64 << 10];
    let requests = async {
        loop {
            let length = from_near.read(&mut buffer).await?;
            match due(cuts, &buffer[..length]) {
                None if length > 0 => to_far.write_all(&buffer[..length]).await?,
                cut => return io::Result::Ok(cut.map(|cut| (cut, length))),
            }
        }
    };
    let cut = tokio::select! {
        cut = requests => cut?,
        _ = tokio::io::copy(&mut from_far, &mut to_near) => None,
    };
    match cut {
        Some((Cut::BeforeCommit, length)) => to_far.write_all(&buffer[..length - SYNC_BYTES]).await,
        Some((Cut::AfterCommit, length)) => {
            to_far.write_all(&buffer[..length]).await?;
            from_far.read_u8().await.map(drop)
        }
        None => Ok(()),
    }
}

fn due(cuts: &Cuts, sent: &[u8]) -> Option<Cut> {
    let mut cuts = cuts.lock().unwrap();
    // A statement's text comes first, and a cut needs the whole of it: a simple query, or one that ends with Sync.
    if cuts.is_empty() || !(sent.starts_with(b"Q") || sent.ends_with(b"S\0\0\0\x04")) {
        return None;
    }
    let head = String::from_utf8_lossy(&sent[..sent.len().min(200)]);
    let index = cuts.iter().position(|(statement, _)| head.contains(statement))?;
    Some(cuts.swap_remove(index).1)
}
