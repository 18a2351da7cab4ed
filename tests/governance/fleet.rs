//! The three services as processes of their own, which can be stopped and started again.

use nix::sys::signal::Signal;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
};

use crate::support::*;

const NAMES: [&str; 3] = ["session", "memory", "artifact"];

pub struct Fleet {
    /// Its own process is the session service.
    pub store: Store,
    others: [Process; 2],
    /// Where each service's fixed address leads.
    targets: [watch::Sender<String>; 3],
}

impl Fleet {
    pub async fn start(settings: &[(&str, &str)]) -> Self {
        let targets = NAMES.map(|_| watch::Sender::new(String::new()));
        let mut uris = Vec::new();
        for (name, target) in NAMES.iter().zip(&targets) {
            uris.push((format!("CTXSTORE_{}_URI", name.to_uppercase()), relay(target.subscribe()).await));
        }
        let settings: Vec<_> = uris.iter().map(|(name, uri)| (&**name, &**uri)).chain(settings.to_vec()).collect();
        let store = Store::with("session", &settings).await;
        let others = tokio::join!(store.replica("memory"), store.replica("artifact")).into();
        let mut fleet = Self { store, others, targets };
        NAMES.into_iter().for_each(|name| fleet.announce(name));
        fleet
    }

    pub fn process(&mut self, name: &str) -> &mut Process {
        match index(name) {
            0 => &mut self.store.process,
            other => &mut self.others[other - 1],
        }
    }

    pub fn person(&self, user: &str) -> super::Person {
        super::Person::across([&self.store.process, &self.others[0], &self.others[1]], user)
    }

    pub async fn kill(&mut self, name: &str) {
        self.targets[index(name)].send_replace(String::new());
        self.process(name).stop(Signal::SIGKILL).await;
    }

    /// The process gets a new port, so make clients afresh.
    pub async fn revive(&mut self, name: &str) {
        *self.process(name) = self.store.replica(name).await;
        self.announce(name);
    }

    fn announce(&mut self, name: &str) {
        let address = self.process(name).address.clone();
        self.targets[index(name)].send_replace(address);
    }
}

fn index(name: &str) -> usize {
    NAMES.iter().position(|&known| known == name).unwrap()
}

/// An address that outlives the process behind it, as a Kubernetes Service does.
async fn relay(target: watch::Receiver<String>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let uri = format!("ctxstore://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            let address = target.borrow().clone();
            tokio::spawn(async move {
                let mut far = TcpStream::connect(address).await?;
                near.set_nodelay(true).and(far.set_nodelay(true))?;
                tokio::io::copy_bidirectional(&mut near, &mut far).await
            });
        }
    });
    uri
}
