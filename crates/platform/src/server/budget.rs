//! The memory that requests and replies may take. A request's share is taken before its body is buffered.
//!
//! No tenant gets all that the others leave free, and large messages get less than small ones, so there is always room
//! for another tenant and for a small call.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use super::overloaded;
use crate::{Result, auth::Caller};

const SMALL: usize = 256 << 10;

pub(super) struct Budget {
    limit: usize,
    used: Mutex<Used>,
}

#[derive(Default)]
struct Used {
    total: usize,
    by_tenant: HashMap<String, usize>,
}

/// Gives its bytes back when it is dropped.
pub(super) struct Lease {
    budget: Arc<Budget>,
    caller: Arc<Caller>,
    bytes: usize,
}

impl Budget {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, used: Mutex::default() })
    }

    /// A lease of nothing yet.
    pub fn lease(self: &Arc<Self>, caller: &Arc<Caller>) -> Lease {
        Lease { budget: self.clone(), caller: caller.clone(), bytes: 0 }
    }
}

impl Lease {
    pub fn grow_to(&mut self, bytes: usize) -> Result<()> {
        self.grow(bytes, Some(if bytes <= SMALL { 7 } else { 6 }))
    }

    /// For a stream that is under way, which should not fail because new calls took the room.
    pub fn grow_with_priority_to(&mut self, bytes: usize) -> Result<()> {
        self.grow(bytes, Some(7))
    }

    /// Counts memory that is already in use and cannot be given up.
    pub fn force_to(&mut self, bytes: usize) {
        let _ = self.grow(bytes, None);
    }

    pub fn another(&self) -> Self {
        self.budget.lease(&self.caller)
    }

    /// The tenant may reach `eighths` of what the others leave free.
    fn grow(&mut self, bytes: usize, eighths: Option<usize>) -> Result<()> {
        let Some(more) = bytes.checked_sub(self.bytes).filter(|&more| more > 0) else { return Ok(()) };
        let Used { total, by_tenant } = &mut *self.budget.used.lock();
        let own = match by_tenant.get_mut(&self.caller.tenant) {
            Some(own) => own,
            None => by_tenant.entry(self.caller.tenant.clone()).or_default(),
        };
        let left_by_others = self.budget.limit.saturating_sub(*total - *own);
        if eighths.is_some_and(|eighths| *own + more > left_by_others / 8 * eighths) {
            return Err(overloaded("the server's buffers are full; try again"));
        }
        (*own, *total, self.bytes) = (*own + more, *total + more, bytes);
        Ok(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.bytes > 0 {
            let mut used = self.budget.used.lock();
            used.total -= self.bytes;
            *used.by_tenant.get_mut(&self.caller.tenant).expect("added when the lease grew") -= self.bytes;
        }
    }
}
