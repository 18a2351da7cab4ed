//! Shows what redaction would do to your own text, and how long it takes.
//!
//! Reads file names from standard input, and prints `kinds <TAB> file:line <TAB> text` for each line that would
//! change. `--all` turns on the opt-in detectors too. Keys that span lines need `--whole`, which scans whole files.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use ctxstore_redact::{Action, Builtin, Redactor, Rule};

fn main() -> io::Result<()> {
    let flag = |name| std::env::args().any(|argument| argument == name);
    let builtins: &[Builtin] = if flag("--all") { &Builtin::ALL } else { &Builtin::DEFAULT };
    let redactor = Redactor::new(builtins.iter().map(|&builtin| Rule::new(builtin, Action::Redact)));
    let (whole, mut out) = (flag("--whole"), io::stdout().lock());
    let (mut bytes, mut spent) = (0, Duration::ZERO);
    for name in io::stdin().lines() {
        let name = name?;
        let Ok(text) = String::from_utf8(std::fs::read(&name)?) else { continue };
        let pieces: Vec<&str> = if whole { vec![&text] } else { text.lines().collect() };
        let started = Instant::now();
        let screened = pieces.iter().map(|piece| redactor.scrub_reporting(piece)).enumerate();
        let changed: Vec<_> = screened.filter(|(_, screened)| !screened.redacted.is_empty()).collect();
        spent += started.elapsed();
        bytes += text.len();
        for (index, screened) in changed {
            let shown = if whole { "" } else { pieces[index] };
            writeln!(out, "{}\t{name}:{}\t{}", screened.redacted.join(","), index + 1, shown.escape_debug())?;
        }
    }
    eprintln!("{:.1} MB, {:.2} µs per KB", bytes as f64 / 1e6, spent.as_secs_f64() * 1e9 / bytes as f64);
    Ok(())
}
