//! Taking and summing up times.

use std::{
    fmt,
    time::{Duration, Instant},
};

#[derive(serde::Serialize)]
pub struct Row {
    name: String,
    calls: usize,
    p50_ms: f64,
    p99_ms: f64,
    per_second: f64,
}

/// The times of one kind of call.
#[derive(Default)]
pub struct Times(pub Vec<Duration>);

impl Times {
    pub async fn take<T, E>(&mut self, call: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let start = Instant::now();
        let reply = call.await?;
        self.0.push(start.elapsed());
        Ok(reply)
    }

    /// For calls made one after another.
    pub fn row(self, name: impl Into<String>) -> Row {
        let busy = self.0.iter().sum();
        self.row_over(name, busy)
    }

    pub fn row_over(mut self, name: impl Into<String>, elapsed: Duration) -> Row {
        self.0.sort();
        let calls = self.0.len();
        let ms = |percent: usize| self.0.get(calls * percent / 100).map_or(0.0, |time| time.as_secs_f64() * 1e3);
        Row {
            name: name.into(),
            calls,
            p50_ms: ms(50),
            p99_ms: ms(99),
            per_second: calls as f64 / elapsed.as_secs_f64(),
        }
    }
}

/// Runs the cases in turn for `duration`, so that a drifting machine hits them alike. The first round only warms up.
pub async fn in_turns<const N: usize>(
    duration: Duration,
    mut case: impl AsyncFnMut(usize, &mut Times) -> anyhow::Result<()>,
) -> anyhow::Result<[Times; N]> {
    for index in 0..N {
        case(index, &mut Times::default()).await?;
    }
    let (mut times, start) = (std::array::from_fn(|_| Times::default()), Instant::now());
    loop {
        for (index, times) in times.iter_mut().enumerate() {
            case(index, times).await?;
        }
        if start.elapsed() >= duration {
            return Ok(times);
        }
    }
}

impl Row {
    pub const HEADER: &str =
        "                                                   calls     p50 ms     p99 ms    calls/s";
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, calls, p50_ms, p99_ms, per_second } = self;
        write!(f, "{name:<48}{calls:>8} {p50_ms:>10.3} {p99_ms:>10.3} {per_second:>10.1}")
    }
}
