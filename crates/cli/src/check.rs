//! `ctxstore check`: puts the writes of recorded runs to a placement policy.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::ensure;
use ctxstore_client::retry;
use ctxstore_policy::{AppPolicy, ArtifactItem, EventItem, EventKind, Item, MemoryItem, MemoryKind, Violation};
use ctxstore_proto::admin::{AuditRecord, ListAuditRecordsRequest, placement::Item as Placed};
use serde::Serialize;

use crate::{
    everyday::oversight::Records,
    output::{self, Table},
};

#[derive(clap::Args)]
pub struct Args {
    /// [default: every session]
    session: Option<String>,
    /// It need not be the one that the deployment runs
    #[arg(long, env = "CTXSTORE_POLICY_FILE")]
    policy: PathBuf,
    /// Use the policy's entry for this tenant, if it has one
    #[arg(long, default_value = "")]
    tenant: String,
    #[command(flatten)]
    records: Records,
}

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct Finding {
    user: String,
    session: String,
    invocation: String,
    agent: String,
    operation: String,
    subject: String,
    rule: &'static str,
    message: String,
}

#[derive(Default)]
struct Tally {
    /// With how often each was seen.
    findings: BTreeMap<Finding, u64>,
    writes: i64,
    /// Writes that the records had no room for.
    omitted: i64,
}

pub async fn run(Args { session, policy, tenant, records }: Args) -> anyhow::Result<()> {
    let (target, policies) = (&records.target, crate::policy::read(&policy)?);
    let (client, app) = (target.client()?, target.app()?);
    let policy = policies.app(&tenant, &app);
    // A gate that checks nothing must not pass.
    ensure!(policy.governed, "the policy has no entry for the app {app}");

    let (mut request, mut tally) =
        (ListAuditRecordsRequest { page_size: 1000, ..records.request(session) }, Tally::default());
    loop {
        let page = retry!(client, admin.list_audit_records(request.clone()))?;
        page.records.iter().for_each(|record| tally.add(policy, record));
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    ensure!(tally.writes > 0, "no write is recorded for that, so there is nothing to check");

    let prohibited = tally.findings.values().sum::<u64>();
    print(tally.findings, target.json)?;
    let writes = output::count(tally.writes, "recorded write", "recorded writes");
    ensure!(prohibited == 0, "the policy prohibits {prohibited} of {writes}");
    ensure!(
        tally.omitted == 0,
        "the records of very large calls leave out {} writes, which went unchecked",
        tally.omitted
    );
    eprintln!("the policy allows all {writes}");
    Ok(())
}

impl Tally {
    fn add(&mut self, policy: &AppPolicy, record: &AuditRecord) {
        let Some(own) = &record.step else { return };
        for step in [own].into_iter().chain(&record.children) {
            self.omitted +=
                ["placements_omitted", "children_omitted"].iter().filter_map(|n| step.numbers.get(*n)).sum::<i64>();
            for placed in step.placements.iter().filter_map(|placement| placement.item.as_ref()) {
                self.writes += 1;
                let Some(Violation { rule, message }) = judge(policy, placed) else { continue };
                let either = |child: &String, own: &String| if child.is_empty() { own } else { child }.clone();
                let finding = Finding {
                    user: record.user.clone(),
                    session: record.session.clone(),
                    invocation: either(&step.invocation, &own.invocation),
                    agent: either(&step.agent, &own.agent),
                    operation: step.operation.clone(),
                    subject: subject(placed),
                    rule: rule.name(),
                    message,
                };
                *self.findings.entry(finding).or_default() += 1;
            }
        }
    }
}

fn judge(policy: &AppPolicy, placed: &Placed) -> Option<Violation> {
    let place = |item| policy.place(&item).violation;
    match placed {
        Placed::StateKey(key) => place(Item::State { key }),
        Placed::Event(event) => {
            let kinds: Vec<_> = event.kinds.iter().filter_map(|kind| EventKind::from_name(kind)).collect();
            let tools: Vec<_> = event.tools.iter().map(String::as_str).collect();
            let (author, category, provider_handle) = (&*event.author, &*event.category, event.provider_handle);
            policy
                .place(&Item::Event(EventItem { kinds: &kinds, author, tools: &tools, category, provider_handle }))
                .violation
        }
        Placed::Memory(memory) => place(Item::Memory(MemoryItem {
            kind: MemoryKind::from_name(&memory.kind).unwrap_or_default(),
            author: &memory.author,
            topic: &memory.topic,
            category: &memory.category,
            raw_tool_response: memory.raw_tool_response,
            tool: &memory.tool,
        })),
        Placed::Artifact(artifact) => place(Item::Artifact(ArtifactItem {
            name: &artifact.name,
            user_scoped: artifact.user_scoped,
            category: &artifact.category,
            sensitive: artifact.sensitive,
            explicit_retention: artifact.explicit_retention,
        })),
    }
}

/// What a person would look for in their code.
fn subject(placed: &Placed) -> String {
    let first = |names: &[&String]| names.iter().find(|name| !name.is_empty()).map_or(String::new(), |n| n.to_string());
    match placed {
        Placed::StateKey(key) => key.clone(),
        Placed::Event(event) => first(&[&event.category, &event.tools.join(","), &event.kinds.join(",")]),
        Placed::Memory(memory) => first(&[&memory.tool, &memory.category, &memory.topic, &memory.kind]),
        Placed::Artifact(artifact) => artifact.name.clone(),
    }
}

fn print(findings: BTreeMap<Finding, u64>, json: bool) -> anyhow::Result<()> {
    if json {
        for (finding, count) in findings {
            let mut object = serde_json::json!(finding);
            object["count"] = count.into();
            output::json(&object.to_string())?;
        }
    } else if !findings.is_empty() {
        let mut table = Table::new(["USER", "SESSION", "INVOCATION", "AGENT", "WRITE", "TIMES", "RULE"]);
        for (found, count) in findings {
            let (write, rule) =
                (format!("{} {}", found.operation, found.subject), format!("{}: {}", found.rule, found.message));
            table.row([found.user, found.session, found.invocation, found.agent, write, count.to_string(), rule]);
        }
        table.print()?;
    }
    Ok(())
}
