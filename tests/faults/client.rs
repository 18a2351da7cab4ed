//! A client: one write at a time, each sent to either replica until it is acknowledged.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::SmallRng};
use tokio::time::{sleep, timeout};
use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::{
    PATIENCE,
    fleet::{Directory, Stubs},
    history::{Broken, History, Record},
    write::*,
};

pub const CANCELLED: &str = "cancelled by the client";

/// The client cannot go on, and the history says why.
pub struct Stopped;

pub struct Client {
    id: u32,
    serial: u32,
    /// Decides the writes. Retries draw from `luck`, so that a seed always gives the same writes.
    plan: SmallRng,
    luck: SmallRng,
    directory: Directory,
    history: Arc<History>,
}

impl Client {
    pub fn new(id: u32, seed: u64, directory: &Directory, history: &Arc<History>) -> Self {
        let mut plan = SmallRng::seed_from_u64(seed.rotate_left(16) ^ u64::from(id));
        let luck = SmallRng::seed_from_u64(plan.random());
        Self { id, serial: 0, plan, luck, directory: directory.clone(), history: history.clone() }
    }

    /// Holds conversations, with memories and small files along the way.
    pub async fn converse(mut self) -> Result<(), Stopped> {
        let (mut feed, mut file, mut fed) = (0, 0, None);
        for session in 0.. {
            let (_, created_once) = self.write(Op::CreateSession(session)).await?;
            let short = self.plan.random_ratio(1, 3);
            for step in 0..if short { 8 } else { self.plan.random_range(20..300) } {
                if self.history.over.load(SeqCst) {
                    return Ok(());
                }
                let (dice, size) = (self.plan.random(), self.plan.random_range(1..2000));
                match if step == 0 { 999 } else { self.plan.random_range(0..1000) } {
                    0..12 => _ = self.write(Op::AddMemory).await?,
                    12..15 => {
                        // An abandoned try that arrived late would add it anew, as the contract says.
                        if let (write, true) = self.write(Op::AddMemory).await? {
                            self.forget(Origin::Fact(write.serial), None).await?;
                        }
                    }
                    15..30 => fed = Some(self.write(Op::IngestEvent { feed }).await?.0),
                    30..34 if fed.is_some() => {
                        if size % 2 == 0 {
                            self.forget(Origin::Feed(feed), fed).await?;
                        }
                        (feed, fed) = (feed + 1, None);
                    }
                    34..64 => _ = self.write(Op::Save { file, size }).await?,
                    64..72 => _ = self.write(Op::Save { file: SHARED, size }).await?,
                    72..75 => file = self.leave(file, dice % 3 == 0).await?,
                    75..95 => _ = self.write(Op::Append { session: SHARED, dice }).await?,
                    _ => _ = self.write(Op::Append { session, dice }).await?,
                }
            }
            match self.plan.random_range(0..4) {
                _ if !short => {}
                0 => _ = self.write(Op::Compact(session)).await?,
                1 if created_once => _ = self.write(Op::DeleteSession(session)).await?,
                end => {
                    let (write, _) = self.write(Op::IngestSession(session)).await?;
                    if end == 2 {
                        self.forget(Origin::Session(session), Some(write)).await?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Keeps the object store busy. Some files take several objects.
    pub async fn upload(mut self) -> Result<(), Stopped> {
        let mut file = 0;
        while !self.history.over.load(SeqCst) {
            let sizes = if self.plan.random_ratio(1, 12) { 4 << 20..9 << 20 } else { INLINE_BYTES + 1..256 << 10 };
            let size = self.plan.random_range(sizes);
            self.write(Op::Save { file, size }).await?;
            if self.serial.is_multiple_of(3) {
                file = self.leave(file, file % 2 == 0).await?;
            }
            sleep(Duration::from_millis(300)).await;
        }
        Ok(())
    }

    /// Gives the next file. No name is used again, since an abandoned deletion may yet arrive.
    async fn leave(&mut self, file: u32, delete: bool) -> Result<u32, Stopped> {
        if delete {
            self.write(Op::DeleteFile(file)).await?;
        }
        Ok(file + 1)
    }

    /// Both replicas must find the memories before, and neither afterwards, even if their ingestion is repeated.
    async fn forget(&mut self, origin: Origin, ingestion: Option<Write>) -> Result<(), Stopped> {
        self.expect(origin, true).await?;
        self.write(Op::Forget(origin)).await?;
        if let Some(write) = ingestion {
            self.insist(&write, None, |stubs| write.send(stubs)).await?;
        }
        self.expect(origin, false).await
    }

    async fn expect(&mut self, origin: Origin, there: bool) -> Result<(), Stopped> {
        let id = self.id;
        for side in 0..2 {
            let (found, _) = self.insist(&origin, Some(side), |stubs| search(stubs, id, origin.filter())).await?;
            if found.hits.is_empty() == there {
                let broken = if there { Broken::Lost } else { Broken::Returned };
                self.history.note(broken, format!("a search by client {id} for {origin:?}"));
            }
        }
        Ok(())
    }

    /// Also tells whether it was sent just once.
    pub async fn write(&mut self, op: Op) -> Result<(Write, bool), Stopped> {
        self.serial += 1;
        let (write, sent) = (Write { client: self.id, serial: self.serial, op }, self.history.tick());
        let (reply, failures) = self.insist(&write, None, |stubs| write.send(stubs)).await?;
        let (acknowledged, once) = (self.history.tick(), failures.is_empty());
        self.history.records.lock().unwrap().push(Record { write, failures, reply, sent, acknowledged });

        // A repeat is no new write, and is not counted as one.
        let repeat = self.luck.random_ratio(1, if matches!(op, Op::Append { .. }) { 200 } else { 15 });
        if repeat && self.insist(&write, None, |stubs| write.send(stubs)).await?.0 != reply {
            self.history.note(Broken::Doubled, format!("a repeat of {write:?} got another reply than {reply}"));
        }
        Ok((write, once && !repeat))
    }

    /// Tries until there is a reply. Some tries are cancelled, at any point from before sending to after the commit.
    async fn insist<T, F: Future<Output = Result<T, Status>>>(
        &mut self,
        what: &(impl std::fmt::Debug + Sync),
        side: Option<usize>,
        call: impl Fn(Stubs) -> F,
    ) -> Result<(T, Vec<Code>), Stopped> {
        let (start, mut failures) = (Instant::now(), Vec::new());
        while start.elapsed() < PATIENCE {
            let cancel = self.luck.random_bool(if self.history.impatient.load(SeqCst) { 0.9 } else { 0.001 });
            let patience = if cancel { Duration::from_micros(1 << self.luck.random_range(8..19)) } else { PATIENCE };
            let stubs = self.directory.side(side.unwrap_or_else(|| self.luck.random_range(0..2)));
            let (code, reason) = match timeout(patience, call(stubs)).await {
                Ok(Ok(reply)) => return Ok((reply, failures)),
                Err(_) => (Code::Cancelled, CANCELLED.into()),
                Ok(Err(status)) => match (status.code(), status.get_details_error_info()) {
                    (code, None) => (code, "connection lost".into()),
                    (code @ (Code::Unavailable | Code::ResourceExhausted), Some(info)) => (code, info.reason),
                    (_, Some(info)) => {
                        self.history.note(Broken::Refused, format!("{what:?}: {}: {}", info.reason, status.message()));
                        return Err(Stopped);
                    }
                },
            };
            *self.history.failures.lock().unwrap().entry(reason).or_default() += 1;
            failures.push(code);
            sleep(Duration::from_millis(self.luck.random_range(0..10 << failures.len().min(5)))).await;
        }
        self.history.note(Broken::NoRecovery, format!("{what:?} was never answered; lately {:?}", failures.last()));
        Err(Stopped)
    }
}
