//! `ctxstore trace`: the audit records of a session or an invocation, as a tree for each invocation.

mod steps;
mod tree;

use std::collections::HashMap;

use serde_json::json;

use self::{steps::Seen, tree::Node};
use crate::{
    everyday::oversight::{Records, read_records},
    output,
    target::Limit,
};

#[derive(clap::Args)]
pub struct Args {
    #[arg(required_unless_present = "invocation")]
    session: Option<String>,
    /// Only the latest invocation
    #[arg(long)]
    last: bool,
    /// Every call and model request, with all of its counts and its time
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    records: Records,
}

pub async fn run(Args { session, last, all, records }: Args) -> anyhow::Result<()> {
    let target = &records.target;
    // Two users may hold the same session id.
    target.owner()?;
    let found = read_records(&target.client()?, records.request(session), Limit::NONE).await?;
    anyhow::ensure!(!found.is_empty(), "no call is recorded for that; check the app, the user and the id");

    let mut runs = by_invocation(steps::flatten(found));
    runs.retain(|(id, _)| records.invocation.as_ref().is_none_or(|wanted| wanted == id));
    if last {
        runs = runs.into_iter().rfind(|(id, _)| !id.is_empty()).into_iter().collect();
    }
    let trees = runs.into_iter().map(|(id, steps)| (id, steps[0].start, tree::build(steps, all)));
    let mut printed = 0;
    for (id, start, roots) in trees.filter(|(.., roots)| !roots.is_empty()) {
        if target.json {
            let time = humantime::format_rfc3339_micros(start).to_string();
            output::json(&json!({"invocation": id, "start_time": time, "steps": roots}).to_string())?;
        } else {
            if printed > 0 {
                output::line("")?;
            }
            let name = if id.is_empty() { "outside any invocation".into() } else { format!("invocation {id}") };
            output::line(&format!("# {name}, {}", output::time(Some(start.into()))))?;
            roots.iter().try_for_each(|root| print(root, "", ""))?;
        }
        printed += 1;
    }
    if printed == 0 {
        eprintln!("only routine calls are recorded for that; see --all");
    }
    Ok(())
}

/// In the order in which they started.
fn by_invocation(steps: Vec<Seen>) -> Vec<(String, Vec<Seen>)> {
    let (mut runs, mut places) = (Vec::new(), HashMap::new());
    for seen in steps {
        let place = *places.entry(seen.step.invocation.clone()).or_insert_with_key(|id| {
            runs.push((id.clone(), Vec::new()));
            runs.len() - 1
        });
        runs[place].1.push(seen);
    }
    runs
}

fn print(node: &Node, lead: &str, below: &str) -> std::io::Result<()> {
    let details = node.details.iter().map(|(name, value)| format!(" {name}={value}")).collect::<String>();
    let text = format!("{lead}{:16}{details}", node.name);
    let took = node.milliseconds.map(|ms| format!("{ms:.*} ms", usize::from(ms < 10.0))).unwrap_or_default();
    output::line(format!("{text:55} {took}").trim_end())?;
    for (at, child) in node.children.iter().enumerate() {
        let (branch, stem) = if at + 1 == node.children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        print(child, &format!("{below}{branch}"), &format!("{below}{stem}"))?;
    }
    Ok(())
}
