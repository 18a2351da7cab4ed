//! The faults. Each lasts until it has had an effect, and is then taken away.

use std::{
    cell::Cell,
    sync::atomic::Ordering::SeqCst,
    time::{Duration, Instant},
};

use rand::{RngExt, rngs::SmallRng};
use tokio::time::sleep;

use crate::{
    client::CANCELLED,
    fleet::{Fleet, healthy_model},
    history::History,
    relay::Cut,
    support::{self, eventually},
    until,
    write::{Op, Write},
};

/// The client whose writes show that a replica has recovered. They are neither counted nor checked.
const PROBE: u32 = 9999;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillReplica,
    StopDatabase,
    PromoteStandby,
    CutBeforeCommit,
    CutAfterCommit,
    StallDatabase,
    FailObjectStore,
    StallObjectStore,
    FailModel,
    CancelCalls,
    FillDisk,
    KillPooler,
}

impl Fault {
    /// All that can be done to this fleet.
    pub fn all(fleet: &Fleet) -> Vec<Self> {
        use Fault::*;
        let mut all = vec![KillReplica, StopDatabase, PromoteStandby, CutBeforeCommit, CutAfterCommit, StallDatabase];
        all.extend([FailObjectStore, StallObjectStore, FailModel, CancelCalls]);
        all.extend(fleet.postgres.disk().is_ok().then_some(FillDisk));
        all.extend(fleet.pooler.is_some().then_some(KillPooler));
        all
    }

    pub async fn inject(self, fleet: &mut Fleet, history: &History, rng: &mut SmallRng) {
        let (a_while, choice) = (Duration::from_millis(rng.random_range(100..1200)), rng.random_range(0..6));
        match self {
            Self::KillReplica => fleet.replace(choice).await,
            Self::StopDatabase => {
                fleet.postgres.stop_primary();
                fleet.postgres.revive(1).await;
            }
            Self::PromoteStandby => {
                // The primary gets ahead with commits that the standby never sees. Their callers give up and retry,
                // for longer than it takes a service to cancel an abandoned statement.
                fleet.postgres.cut_off_standby();
                let before = history.writes();
                history.impatient.store(true, SeqCst);
                sleep(Duration::from_millis(1500)).await;
                history.impatient.store(false, SeqCst);
                until("writes get ahead", || fleet.postgres.synchronous || history.writes() > before + 200).await;
                fleet.postgres.fail_over().await;
            }
            Self::CutBeforeCommit => fleet.postgres.front.cut(Cut::BeforeCommit).await,
            Self::CutAfterCommit => fleet.postgres.front.cut(Cut::AfterCommit).await,
            Self::StallDatabase => fleet.postgres.stall(a_while * 2).await,
            Self::FailObjectStore | Self::StallObjectStore => {
                let before = fleet.s3.upset_writes();
                fleet.s3.fail(match self {
                    Self::StallObjectStore => support::Fault::StallWrites,
                    _ if choice < 2 => support::Fault::LoseWriteReplies,
                    _ => support::Fault::Status([500, 503, 503, 507][choice - 2]),
                });
                until("an upload meets the fault", || fleet.s3.upset_writes() > before).await;
                sleep(a_while).await;
                fleet.s3.fail(support::Fault::None);
            }
            Self::FailModel => {
                fleet.model.script(move |_| Err([429, 500, 503][choice % 3]));
                fleet.model.refuse_to_embed(Some(""));
                let before = fleet.model.failures();
                until("the model fails a request", || fleet.model.failures() > before).await;
                sleep(a_while).await;
                fleet.model.script(healthy_model);
                fleet.model.refuse_to_embed(None);
            }
            Self::CancelCalls => {
                let before = history.failed(CANCELLED);
                history.impatient.store(true, SeqCst);
                until("clients cancel", || history.failed(CANCELLED) > before + 200).await;
                history.impatient.store(false, SeqCst);
            }
            Self::FillDisk => {
                fleet.postgres.take_log();
                fleet.postgres.disk().unwrap().fill();
                until("PostgreSQL runs out of space", || fleet.postgres.take_log().contains("No space left")).await;
                sleep(a_while / 2).await;
                fleet.postgres.disk().unwrap().free();
                // It stops if it cannot write its log.
                fleet.postgres.revive(1).await;
            }
            Self::KillPooler => fleet.pooler.as_mut().unwrap().restart().await,
        }
    }
}

/// Waits until each of the six replicas has taken a write, and says how long that took.
pub async fn recovery(fleet: &Fleet, round: u32) -> Duration {
    let (start, serial) = (Instant::now(), Cell::new(round * 6));
    let probe = async |side: usize, op: Op| {
        let write = Write { client: PROBE, serial: serial.replace(serial.get() + 1), op };
        let what = format!("replica {side} takes {op:?} again");
        eventually(&what, || async { write.send(fleet.directory.side(side)).await.ok() }).await
    };
    let probes = (0..2).flat_map(|side| {
        let ops = [Op::CreateSession(round * 2 + side as u32), Op::AddMemory, Op::Save { file: 0, size: 0 }];
        ops.map(|op| probe(side, op))
    });
    futures::future::join_all(probes).await;
    start.elapsed()
}
