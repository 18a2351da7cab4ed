//! One run: clients write while faults come one after another, and then everything is checked.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::{Duration, Instant},
};

use rand::{SeedableRng, rngs::SmallRng, seq::SliceRandom};
use tokio::task::JoinSet;

use crate::{
    check::check,
    client::Client,
    fleet::Fleet,
    history::{Broken, History},
    inject::{Fault, recovery},
    write::{APPS, Op, SHARED},
};

const UPLOADERS: u32 = 2;

pub struct Plan {
    pub seed: u64,
    pub clients: u32,
    /// Each kind comes once in every round, in a shuffled order.
    pub kinds: Vec<Fault>,
    pub faults: usize,
    /// The least number of acknowledged writes. The faults are spread over them.
    pub writes: usize,
}

pub struct Report {
    pub broken: BTreeMap<Broken, Vec<String>>,
    /// How often each came, and the longest time from its end until every replica took writes.
    faults: BTreeMap<Fault, (usize, Duration)>,
    writes: BTreeMap<&'static str, usize>,
    retried: usize,
    failures: BTreeMap<String, u64>,
    time: Duration,
}

pub async fn run(fleet: &mut Fleet, mut plan: Plan) -> Report {
    let (history, start, mut clients) = (Arc::new(History::default()), Instant::now(), JoinSet::new());
    for id in 0..plan.clients + UPLOADERS {
        let mut client = Client::new(id, plan.seed, &fleet.directory, &history);
        if id < APPS {
            assert!(client.write(Op::CreateSession(SHARED)).await.is_ok(), "{:?}", history.broken);
        }
        if id < plan.clients {
            clients.spawn(client.converse())
        } else {
            clients.spawn(client.upload())
        };
    }
    let mut reach = async |writes: usize| {
        // A client ends early only once it has seen a promise broken, and the run then ends too.
        while clients.try_join_next().map(Result::unwrap).is_none() {
            if history.writes() >= writes {
                return true;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        false
    };

    let (mut rng, mut faults) = (SmallRng::seed_from_u64(plan.seed), BTreeMap::<_, (usize, Duration)>::new());
    for round in 0..=plan.faults {
        // Every fault meets clients that are at work, however long the last one took.
        let due = (plan.writes * (round + 1) / (plan.faults + 1)).max(history.writes() + 2 * plan.clients as usize);
        if !reach(due).await || round == plan.faults {
            break;
        }
        if round % plan.kinds.len() == 0 {
            plan.kinds.shuffle(&mut rng);
        }
        let fault = plan.kinds[round % plan.kinds.len()];
        println!("{:6.1} s, {} writes: {fault:?}", start.elapsed().as_secs_f64(), history.writes());
        fault.inject(fleet, &history, &mut rng).await;
        let (count, longest) = faults.entry(fault).or_default();
        (*count, *longest) = (*count + 1, recovery(fleet, round as u32).await.max(*longest));
    }
    history.over.store(true, SeqCst);
    clients.join_all().await;

    let (records, mut writes) = (std::mem::take(&mut *history.records.lock().unwrap()), BTreeMap::new());
    println!("{:6.1} s, {} writes: checking", start.elapsed().as_secs_f64(), records.len());
    check(fleet, &history, &records).await;
    records.iter().for_each(|record| *writes.entry(record.write.kind()).or_default() += 1);
    let retried = records.iter().filter(|record| !record.failures.is_empty()).count();
    let History { broken, failures, .. } = Arc::into_inner(history).unwrap();
    let (broken, failures) = (broken.into_inner().unwrap(), failures.into_inner().unwrap());
    Report { broken, faults, writes, retried, failures, time: start.elapsed() }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} faults in {:.0?}", self.faults.values().map(|(count, _)| count).sum::<usize>(), self.time)?;
        for (fault, (count, longest)) in &self.faults {
            writeln!(f, "{count:>10} {fault:?}; all replicas wrote again within {longest:.1?} of its end")?;
        }
        writeln!(
            f,
            "{} acknowledged write calls, {} after a retry",
            self.writes.values().sum::<usize>(),
            self.retried
        )?;
        self.writes.iter().try_for_each(|(kind, count)| writeln!(f, "{count:>10} {kind}"))?;
        writeln!(f, "{} failed tries", self.failures.values().sum::<u64>())?;
        self.failures.iter().try_for_each(|(reason, count)| writeln!(f, "{count:>10} {reason}"))?;
        writeln!(f, "{} broken promises", self.broken.values().map(Vec::len).sum::<usize>())?;
        for (broken, cases) in &self.broken {
            writeln!(f, "{:>10} {broken:?}, such as {:#?}", cases.len(), &cases[..cases.len().min(3)])?;
        }
        Ok(())
    }
}
