//! Shared commits. Appends that arrive while a commit is in flight go into the next one; there is no timer, so a lone
//! caller never waits. A shared commit only ever succeeds or hands an append back, so none can fail its neighbours.

use std::{
    collections::{HashSet, VecDeque},
    hash::{BuildHasher, RandomState},
    time::{Duration, Instant},
};

use ctxstore_platform::{Error, Result};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::{
    Sessions,
    append::{Append, Applied, apply},
};

/// A commit costs as much as so many appends in it, so fewer are not worth splitting.
const MIN_SHARE: usize = 16;
const MAX_APPENDS: usize = 128;
/// A larger append would make its neighbours wait for it.
const MAX_APPEND_BYTES: usize = 128 << 10;
/// After a commit has waited for shared state, how long appends that write such state stay out.
const QUARANTINE: Duration = Duration::from_secs(1);

pub struct Batches {
    lanes: usize,
    hasher: RandomState,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Waiting>,
    running: usize,
    /// Hashes of the sessions in commits that are in flight.
    busy: HashSet<u64>,
    quarantine_ends: Option<Instant>,
}

struct Waiting {
    append: Append,
    session: u64,
    reply: oneshot::Sender<Result<Applied, Append>>,
}

impl Batches {
    pub fn new(lanes: usize) -> Self {
        Self { lanes, hasher: RandomState::new(), queue: Mutex::default() }
    }

    /// Ends the commit of the sessions in `done` and takes the next, or closes the lane.
    fn next(&self, done: &[u64]) -> Vec<Waiting> {
        let mut queue = self.queue.lock();
        for session in done {
            queue.busy.remove(session);
        }
        // A lane that took all that waits would leave the others idle, and its callers would come back as one crowd.
        let share = (queue.waiting.len() + queue.busy.len()).div_ceil(self.lanes).clamp(MIN_SHARE, MAX_APPENDS);
        let (mut batch, mut later) = (Vec::new(), Vec::new());
        while batch.len() < share
            && let Some(waiting) = queue.waiting.pop_front()
        {
            match waiting.reply.is_closed() {
                true => {}
                false if queue.busy.insert(waiting.session) => batch.push(waiting),
                false => later.push(waiting),
            }
        }
        // The lane that has their session takes them when it is done.
        later.into_iter().rev().for_each(|waiting| queue.waiting.push_front(waiting));
        queue.running -= usize::from(batch.is_empty());
        batch
    }
}

impl Sessions {
    /// Returns once the append is durable.
    pub(crate) async fn append(&self, append: Append) -> Result<Applied> {
        let (scope, session) = (append.scope.clone(), append.session.clone());
        let outcome = match self.join(append) {
            Ok(reply) => reply.await.map_err(|_| Error::internal("a shared commit was dropped"))?,
            Err(append) => Err(append),
        };
        let applied = match outcome {
            Ok(applied) => applied,
            // If the shared commit went through after all, this finds the events and treats them as repeats.
            Err(append) => self.alone(&append).await?,
        };
        self.watchers.wake(applied.revision.life);
        if self.may_trigger(&scope, applied.own_settings) {
            self.nudges.add(applied.revision.life, scope, &session);
        }
        Ok(applied)
    }

    fn join(&self, append: Append) -> Result<oneshot::Receiver<Result<Applied, Append>>, Append> {
        if append.events.is_empty() || append.bytes() > MAX_APPEND_BYTES {
            return Err(append);
        }
        let (scope, batches) = (&append.scope, &self.batches);
        let session = batches.hasher.hash_one((scope.tenant(), scope.app(), scope.user(), &append.session));
        let mut queue = batches.queue.lock();
        let shares_state = || append.changes().any(|c| crate::state::is_shared(&c.key));
        if queue.quarantine_ends.is_some_and(|end| Instant::now() < end && shares_state()) {
            return Err(append);
        }
        let (reply, receiver) = oneshot::channel();
        queue.waiting.push_back(Waiting { append, session, reply });
        if queue.running < batches.lanes {
            queue.running += 1;
            tokio::spawn(self.clone().lane());
        }
        Ok(receiver)
    }

    async fn lane(self) {
        let mut sessions = Vec::new();
        loop {
            let batch = self.batches.next(&sessions);
            if batch.is_empty() {
                return;
            }
            sessions = batch.iter().map(|waiting| waiting.session).collect();
            let entries: Vec<_> = batch.iter().map(|waiting| waiting.append.entry()).collect();
            let outcome = async { apply(&self.db.conn().await?, &entries).await }.await;
            if let Err(Error::Unavailable { reason: "DATABASE_BUSY", .. }) = outcome {
                self.batches.queue.lock().quarantine_ends = Some(Instant::now() + QUARANTINE);
            }
            let mut results = outcome.unwrap_or_default().into_iter();
            for Waiting { append, reply, .. } in batch {
                let _ = reply.send(results.next().flatten().ok_or(append));
            }
        }
    }
}
