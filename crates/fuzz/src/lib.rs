//! Lets the seeded mutation tests, whose names start with `fuzz_`, run for as long as is asked.
//!
//! ```sh
//! CTXSTORE_FUZZ_SECONDS=600 cargo test --workspace fuzz_ -- --nocapture
//! ```

use std::time::{Duration, Instant};

/// Yields `least` times, goes on until `CTXSTORE_FUZZ_SECONDS` have passed, and then prints the count.
pub fn rounds(least: usize) -> impl Iterator<Item = ()> {
    let seconds = std::env::var("CTXSTORE_FUZZ_SECONDS").map_or(Ok(0), |text| text.parse());
    let end = Instant::now() + Duration::from_secs(seconds.expect("CTXSTORE_FUZZ_SECONDS is a whole number"));
    (0..).map_while(move |done| {
        let more = done < least || Instant::now() < end;
        if !more {
            println!("{}: {done} inputs", std::thread::current().name().unwrap_or_default());
        }
        more.then_some(())
    })
}
