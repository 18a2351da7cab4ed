//! Where finished records wait. A call only pushes its record here; all other work on it happens off the request path.

use std::sync::{
    OnceLock,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use ctxstore_redact::Redactor;
use parking_lot::Mutex;

use super::{Record, Step, Trace};
use crate::Platform;

/// How many steps, names and placements may wait, which is some seconds of the heaviest load.
const CAPACITY: usize = 400_000;

type Sampler = Box<dyn Fn(&Trace) -> bool + Send + Sync>;

#[derive(Default)]
pub struct Recorder {
    waiting: Mutex<Waiting>,
    dropped: AtomicU64,
    sampler: OnceLock<Sampler>,
}

#[derive(Default)]
struct Waiting {
    records: Vec<Record>,
    weight: usize,
}

impl Recorder {
    pub(crate) fn submit(&self, record: Record) {
        let weight: usize = record.steps().map(|step| 1 + step.names.len() + step.placements.len()).sum();
        let mut waiting = self.waiting.lock();
        if waiting.weight >= CAPACITY {
            return self.count_dropped(1);
        }
        waiting.weight += weight;
        waiting.records.push(record);
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.lock().records.is_empty()
    }

    /// Notes records that will never reach the audit trail.
    pub fn count_dropped(&self, records: usize) {
        self.dropped.fetch_add(records as u64, Relaxed);
    }

    pub fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }

    pub fn sample_with(&self, sampler: impl Fn(&Trace) -> bool + Send + Sync + 'static) {
        let _ = self.sampler.set(Box::new(sampler));
    }

    /// Whether the call's spans are kept. A process that exports none passes its caller's choice on.
    pub fn samples(&self, trace: &Trace) -> bool {
        self.sampler.get().map_or_else(|| trace.parent.is_none_or(|parent| parent.sampled), |sampler| sampler(trace))
    }
}

impl Platform {
    /// The records of the calls that have ended since the last time, made fit to leave the process.
    pub fn take_records(&self) -> Vec<Record> {
        let mut records = std::mem::take(&mut *self.recorder.waiting.lock()).records;
        for record in &mut records {
            // Such a call can end after the erasure that refused it has.
            record.anonymous |= record.reason == "USER_BEING_ERASED";
            // A stranger's headers are not worth keeping, and an erasure's could name the user.
            if record.anonymous || record.caller.is_none() {
                (record.user, record.session, record.tracestate, record.children) = Default::default();
                let numbers = std::mem::take(&mut record.main.numbers);
                record.main = Step { numbers, ..Step::new(record.main.operation) };
            }
            let redactor = self.redactor_of(record);
            record.main.scrub(redactor);
            record.children.iter_mut().for_each(|step| step.scrub(redactor));
        }
        records
    }

    pub fn redactor_of(&self, record: &Record) -> &Redactor {
        self.policies.app(record.tenant(), &record.app).redactor()
    }
}
