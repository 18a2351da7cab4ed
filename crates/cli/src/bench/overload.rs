//! The overload workload. Its calls go out on a schedule whether or not earlier ones were answered, and each is timed
//! from when it was due, so a slow server cannot slow the load down.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Context;
use ctxstore_client::Session;
use ctxstore_proto::{memory::SearchMemoriesRequest, session::GetSessionRequest};
use futures::{StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};
use tokio::time::{Instant, sleep_until};
use tonic::{Request, Status};
use tonic_types::StatusExt;

use super::{Bench, data::Talk, memory, timing::Times};

const FACTOR: f64 = 10.0;
const DEADLINE: Duration = Duration::from_secs(1);
const ANSWERED: &str = "answered in time";

/// Both cost the server far more than the generator, which can therefore offer ten times too many.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Heavy {
    /// A search of --memories memories
    Search,
    /// Loading 500 events, translated to typed events
    Load,
}

/// The times of calls, by how they ended.
type Outcomes = BTreeMap<String, Times>;

struct Load {
    heavy: Heavy,
    session: Session,
    talk: Talk,
}

fn timed<T>(message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.set_timeout(DEADLINE);
    request
}

fn describe(status: &Status) -> String {
    let reason = status.get_details_error_info().map_or_else(|| format!("{:?}", status.code()), |info| info.reason);
    if status.get_details_retry_info().is_some() { format!("{reason}, retryable") } else { reason }
}

impl Load {
    async fn prepare(bench: &Bench) -> anyhow::Result<Self> {
        let (heavy, session, mut talk) = (bench.args.heavy, bench.stranger(), Talk::new());
        match heavy {
            Heavy::Search => memory::fill(&session, &mut talk, bench.args.memories as usize).await?,
            Heavy::Load => talk.fill(&session, 500).await?,
        }
        Ok(Self { heavy, session, talk })
    }

    /// Gives how the call ended, and how long after `due`.
    fn call(&mut self, due: Instant) -> LocalBoxFuture<'static, (String, Duration)> {
        let ((app, user, session), client) = (self.session.key(), self.session.client.clone());
        let (heavy, query) = (self.heavy, self.talk.text(6));
        Box::pin(async move {
            let reply = match heavy {
                Heavy::Search => {
                    let request = SearchMemoriesRequest { app, user, query, ..Default::default() };
                    client.memories().search_memories(timed(request)).await.map(drop)
                }
                Heavy::Load => {
                    let request = GetSessionRequest { app, user, session, ..Default::default() };
                    client.sessions().get_session(timed(request)).await.map(drop)
                }
            };
            let outcome = match reply {
                Ok(()) if due.elapsed() <= DEADLINE => ANSWERED.into(),
                Ok(()) => "answered late".into(),
                Err(status) => describe(&status),
            };
            (outcome, due.elapsed())
        })
    }

    /// So many callers, each of which waits for its answer. Gives the answered calls and the time that they took.
    async fn closed_loop(&mut self, callers: usize, duration: Duration) -> (Times, Duration) {
        let (start, mut times) = (Instant::now(), Times::default());
        let mut calls: FuturesUnordered<_> = (0..callers).map(|_| self.call(start)).collect();
        while let Some((outcome, time)) = calls.next().await {
            times.0.extend((outcome == ANSWERED).then_some(time));
            if start.elapsed() < duration {
                calls.push(self.call(Instant::now()));
            }
        }
        (times, start.elapsed())
    }

    /// Also gives how late each call went out, which shows whether the generator kept up.
    async fn open_loop(&mut self, rate: f64, duration: Duration) -> (Outcomes, Times) {
        let (start, mut outcomes, mut lateness) = (Instant::now(), Outcomes::new(), Times::default());
        let mut calls = FuturesUnordered::new();
        loop {
            let due = start + Duration::from_secs_f64(lateness.0.len() as f64 / rate);
            tokio::select! {
                Some((outcome, time)) = calls.next() => outcomes.entry(outcome).or_default().0.push(time),
                () = sleep_until(due), if due < start + duration => {
                    lateness.0.push(due.elapsed());
                    calls.push(self.call(due));
                }
                else => return (outcomes, lateness),
            }
        }
    }
}

pub async fn tenfold(bench: &Bench) -> anyhow::Result<()> {
    let (mut load, mut trials) = (Load::prepare(bench).await?, Vec::new());
    load.call(Instant::now()).await;
    for callers in [1, 4, 16, 64] {
        trials.push((load.closed_loop(callers, bench.duration()).await, callers));
    }
    let rate = |(times, elapsed): &(Times, Duration)| times.0.len() as f64 / elapsed.as_secs_f64();
    let best = trials.into_iter().max_by(|a, b| rate(&a.0).total_cmp(&rate(&b.0)));
    let (best, callers) = best.filter(|(best, _)| rate(best) > 0.0).context("no call was answered within a second")?;
    let peak = rate(&best);
    bench.report(best.0.row_over(format!("overload: peak, {callers} at once"), best.1));

    let start = Instant::now();
    let (mut outcomes, lateness) = load.open_loop(peak * FACTOR, bench.duration()).await;
    // Up to the last reply, so that work left in queues does not pass for goodput.
    let elapsed = start.elapsed().max(bench.duration());
    bench.report(lateness.row_over("overload: offered, timed by lateness", bench.duration()));
    let answered = (outcomes.remove(ANSWERED).unwrap_or_default(), elapsed);
    let name = format!("overload: {ANSWERED}, {:.0}% of peak", 100.0 * rate(&answered) / peak);
    bench.report(answered.0.row_over(name, elapsed));
    for (outcome, times) in outcomes {
        bench.report(times.row_over(format!("overload: {outcome}"), elapsed));
    }
    Ok(())
}
