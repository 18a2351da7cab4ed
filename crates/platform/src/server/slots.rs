//! How many calls run at once, and who is next.
//!
//! A tenant may fill three quarters of the slots that the others leave free. Past that its calls wait in a queue of its
//! own, which absorbs a burst. Once the head of that queue has waited too long, the load is more than a burst, and new
//! calls are refused at once. A tenant whose calls outlast their deadlines gets fewer slots until they no longer do,
//! since work that nobody waits for is wasted.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{sync::oneshot, time::Instant};

use super::overloaded;
use crate::{Result, auth::Caller};

const STANDING_QUEUE: Duration = Duration::from_millis(100);
const MAX_WAIT: Duration = Duration::from_secs(2);
const MAX_WAITING: usize = 1024;
/// Enough to keep the cores and the database busy.
const LEAST_ALLOWANCE: f64 = 8.0;
/// Against the one slot that an abandoned call costs, so that about 1 call in 20 is abandoned at worst.
const REGAINED_BY_SUCCESS: f64 = 0.05;
/// Overload abandons calls all the time. One client that was stopped must not hold its tenant back for long.
const FORGIVEN_AFTER: Duration = Duration::from_secs(1);

pub(super) struct Slots {
    limit: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    running: usize,
    /// Indexes into `tenants`.
    by_name: HashMap<String, usize>,
    tenants: Vec<Tenant>,
    /// The tenants that have a queue.
    queued: Vec<usize>,
}

struct Tenant {
    running: usize,
    allowance: f64,
    last_cut: Option<Instant>,
    waiting: VecDeque<(Instant, oneshot::Sender<Slot>)>,
}

pub(super) struct Slot {
    slots: Arc<Slots>,
    tenant: usize,
    /// Whether the call was answered in time; `None` if it never started.
    answered: Option<bool>,
}

impl Slots {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, state: Mutex::default() })
    }

    pub async fn take(self: &Arc<Self>, caller: &Caller, deadline: Option<Instant>) -> Result<Slot> {
        let full = || overloaded("the server has too many calls; try again");
        let (now, turn) = {
            let state = &mut *self.state.lock();
            let index = state.by_name.get(&caller.tenant).copied().unwrap_or_else(|| {
                state.tenants.push(Tenant {
                    running: 0,
                    allowance: self.limit as f64,
                    last_cut: None,
                    waiting: VecDeque::new(),
                });
                *state.by_name.entry(caller.tenant.clone()).or_insert(state.tenants.len() - 1)
            });
            let tenant = &mut state.tenants[index];
            if tenant.last_cut.take_if(|time| time.elapsed() >= FORGIVEN_AFTER).is_some() {
                tenant.allowance = self.limit as f64;
            }
            if tenant.waiting.is_empty() && self.has_room(state, index) {
                return Ok(self.occupy(state, index).started());
            }
            let (now, waiting) = (Instant::now(), &mut state.tenants[index].waiting);
            while waiting.pop_front_if(|(_, waiter)| waiter.is_closed()).is_some() {}
            if waiting.len() >= MAX_WAITING || waiting.front().is_some_and(|(since, _)| now - *since > STANDING_QUEUE) {
                return Err(full());
            }
            let (waiter, turn) = oneshot::channel();
            waiting.push_back((now, waiter));
            if !state.queued.contains(&index) {
                state.queued.push(index);
            }
            (now, turn)
        };
        // Most of a call's time is kept for running it.
        let patience = deadline.map_or(MAX_WAIT, |deadline| MAX_WAIT.min((deadline - now) / 4));
        tokio::time::timeout(patience, turn).await.ok().and_then(Result::ok).map(Slot::started).ok_or_else(full)
    }

    fn has_room(&self, state: &State, index: usize) -> bool {
        let Tenant { running, allowance, .. } = state.tenants[index];
        let left_by_others = self.limit - (state.running - running);
        running < (left_by_others * 3).div_ceil(4).min(allowance as usize)
    }

    fn occupy(self: &Arc<Self>, state: &mut State, tenant: usize) -> Slot {
        state.running += 1;
        state.tenants[tenant].running += 1;
        Slot { slots: self.clone(), tenant, answered: None }
    }

    /// The next call of the waiting tenant that has the fewest running.
    fn next(self: &Arc<Self>, state: &mut State) -> Option<(oneshot::Sender<Slot>, Slot)> {
        let State { queued, tenants, .. } = state;
        queued.retain(|&index| {
            let waiting = &mut tenants[index].waiting;
            while waiting.pop_front_if(|(_, waiter)| waiter.is_closed()).is_some() {}
            !waiting.is_empty()
        });
        let ready = state.queued.iter().copied().filter(|&index| self.has_room(state, index));
        let index = ready.min_by_key(|&index| (state.tenants[index].running, state.tenants[index].waiting[0].0))?;
        let (_, waiter) = state.tenants[index].waiting.pop_front()?;
        Some((waiter, self.occupy(state, index)))
    }
}

impl Slot {
    fn started(mut self) -> Self {
        self.answered = Some(false);
        self
    }

    pub fn answered(mut self) {
        self.answered = Some(true);
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut state = self.slots.state.lock();
        let tenant = &mut state.tenants[self.tenant];
        let running = tenant.running as f64;
        match self.answered {
            Some(true) => tenant.allowance = (tenant.allowance + REGAINED_BY_SUCCESS).min(self.slots.limit as f64),
            Some(false) if running > LEAST_ALLOWANCE => {
                tenant.allowance = (tenant.allowance.min(running) - 1.0).max(LEAST_ALLOWANCE);
                tenant.last_cut = Some(Instant::now());
            }
            _ => {}
        }
        tenant.running -= 1;
        state.running -= 1;
        let next: Vec<_> = std::iter::from_fn(|| self.slots.next(&mut state)).collect();
        // A slot that its waiter no longer wants is dropped here, which takes the lock again.
        drop(state);
        for (waiter, slot) in next {
            let _ = waiter.send(slot);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn caller(tenant: &str) -> Caller {
        Caller { name: String::new(), tenant: tenant.into(), apps: None, user: None, rights: Default::default() }
    }

    fn fill(slots: &Arc<Slots>, tenant: &str) -> Vec<Slot> {
        std::iter::from_fn(|| slots.take(&caller(tenant), None).now_or_never().map(Result::unwrap)).collect()
    }

    #[tokio::test]
    async fn a_freed_slot_goes_to_the_tenant_with_the_fewest() {
        let (slots, a, d) = (Slots::new(16), caller("a"), caller("d"));
        let mut held = ["a", "b", "c"].map(|tenant| fill(&slots, tenant));
        assert_eq!(held.each_ref().map(Vec::len), [12, 3, 1]);

        let (mut first, mut second) = (Box::pin(slots.take(&a, None)), Box::pin(slots.take(&d, None)));
        assert!(futures::poll!(&mut first).is_pending() && futures::poll!(&mut second).is_pending());
        held[0].pop().unwrap().answered();
        assert!(futures::poll!(&mut first).is_pending() && second.await.is_ok());
    }

    #[tokio::test]
    async fn a_standing_queue_refuses_at_once() {
        let (slots, a) = (Slots::new(4), caller("a"));
        let _held = fill(&slots, "a");
        let mut waiting = Box::pin(slots.take(&a, None));
        assert!(futures::poll!(&mut waiting).is_pending());
        tokio::time::sleep(STANDING_QUEUE * 2).await;
        assert!(matches!(slots.take(&a, None).now_or_never(), Some(Err(_))));
    }

    #[tokio::test]
    async fn abandoned_calls_cost_slots_and_answered_ones_win_them_back() {
        let slots = Slots::new(64);
        drop(fill(&slots, "a"));
        assert_eq!(["a", "b"].map(|tenant| fill(&slots, tenant).len()), [8, 48]);
        for _ in 0..100 {
            fill(&slots, "a").into_iter().for_each(Slot::answered);
        }
        assert_eq!(fill(&slots, "a").len(), 48);

        tokio::time::sleep(FORGIVEN_AFTER).await;
        assert_eq!(fill(&slots, "a").len(), 48);
    }
}
