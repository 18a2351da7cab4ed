//! Puts one invocation's steps under the agents that took them.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::{Duration, SystemTime},
};

use serde::Serialize;

use super::steps::Seen;

/// They happen in every run, and tell nothing of what influenced it.
const ROUTINE: [&str; 7] =
    ["session.append", "session.create", "session.read", "session.watch", "model.call", "run.report", "audit.list"];
/// The counts that explain an answer. The rest explain a cost.
const TELLING: [&str; 6] = ["hits", "version", "added", "forgotten", "tokens", "facts"];
/// Agents below this depth are shown beside their parents.
const MAX_DEPTH: usize = 64;

#[derive(Default, Serialize)]
pub struct Node {
    pub name: String,
    #[serde(serialize_with = "as_object", skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<(String, String)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub milliseconds: Option<f64>,
    #[serde(rename = "steps", skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Node>,
}

fn as_object<S: serde::Serializer>(details: &[(String, String)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(details.iter().cloned())
}

struct Placed {
    node: Node,
    /// Always an earlier one.
    parent: Option<usize>,
    depth: usize,
    start: SystemTime,
}

#[derive(Default)]
struct Builder {
    nodes: Vec<Placed>,
    /// Each agent's latest run.
    agents: HashMap<String, usize>,
    /// Agents that were seen at work before their start, by a clock that differs from their client's.
    early: HashSet<String>,
    parents: HashMap<String, String>,
}

/// `steps` are in the order of time.
pub fn build(steps: Vec<Seen>, all: bool) -> Vec<Node> {
    let named = |operation| steps.iter().map(|seen| &seen.step).filter(move |step| step.operation == operation);
    let ran: HashSet<_> = named("tool.run").map(|step| (step.agent.clone(), step.names.clone())).collect();
    let parents = named("agent.start").rev().map(|step| (step.agent.clone(), step.parent_agent.clone())).collect();
    let mut tree = Builder { parents, ..Builder::default() };

    // An agent's end is dated at its start, and may be sorted ahead of it.
    let (ends, steps): (Vec<_>, Vec<_>) = steps.into_iter().partition(|seen| seen.step.operation == "agent.end");
    let mut runs: HashMap<String, Vec<usize>> = HashMap::new();
    for seen in steps {
        let step = &seen.step;
        if step.operation == "agent.start" {
            let run = if tree.early.remove(&step.agent) {
                tree.agents[&step.agent]
            } else {
                tree.start(&step.agent, &step.parent_agent, seen.start, 0)
            };
            runs.entry(step.agent.clone()).or_default().push(run);
            continue;
        }
        let agent = (step.agent != "user").then(|| tree.agent(&step.agent, seen.start, 0)).flatten();
        tree.extend(agent, seen.end());
        // The event that asks for a tool stands in for a run that no client reported.
        let repeated = step.operation == "tool.call" && ran.contains(&(step.agent.clone(), step.names.clone()));
        // Looking for a session before creating it is routine too.
        let failed =
            seen.failure.as_ref().is_some_and(|why| step.operation != "session.read" || why != "SESSION_NOT_FOUND");
        let notable = failed || !step.violations.is_empty() || !step.redacted.is_empty();
        if all || notable || !(repeated || ROUTINE.contains(&&*step.operation)) {
            tree.add(describe(&seen, all), agent, seen.start);
        }
    }
    let mut runs: HashMap<_, _> = runs.into_iter().map(|(agent, runs)| (agent, runs.into_iter())).collect();
    for end in ends {
        if let Some(run) = runs.get_mut(&end.step.agent).and_then(Iterator::next) {
            let node = &mut tree.nodes[run].node;
            node.milliseconds = end.duration.map(milliseconds);
            node.details.extend(end.step.labels);
        }
    }
    tree.finish()
}

impl Builder {
    fn add(&mut self, node: Node, parent: Option<usize>, start: SystemTime) -> usize {
        let parent =
            parent.and_then(|at| if self.nodes[at].depth < MAX_DEPTH { Some(at) } else { self.nodes[at].parent });
        let depth = parent.map_or(0, |at| self.nodes[at].depth + 1);
        self.nodes.push(Placed { node, parent, depth, start });
        self.nodes.len() - 1
    }

    /// `hops` counts the agents that are waiting for this one, since a client may report a circle.
    fn start(&mut self, name: &str, parent: &str, time: SystemTime, hops: usize) -> usize {
        let parent = (hops < MAX_DEPTH && parent != name).then(|| self.agent(parent, time, hops + 1)).flatten();
        let run = self.add(Node { name: name.into(), ..Node::default() }, parent, time);
        self.agents.insert(name.into(), run);
        run
    }

    fn agent(&mut self, name: &str, time: SystemTime, hops: usize) -> Option<usize> {
        if name.is_empty() {
            return None;
        }
        self.agents.get(name).copied().or_else(|| {
            self.early.insert(name.into());
            let parent = self.parents.get(name).cloned().unwrap_or_default();
            Some(self.start(name, &parent, time, hops))
        })
    }

    /// Unless its client reports the time, an agent lasts until its last step.
    fn extend(&mut self, mut agent: Option<usize>, until: SystemTime) {
        while let Some(Placed { node, parent, start, .. }) = agent.map(|at| &mut self.nodes[at]) {
            let took = milliseconds(until.duration_since(*start).unwrap_or_default());
            node.milliseconds = Some(took.max(node.milliseconds.unwrap_or(0.0)));
            agent = *parent;
        }
    }

    fn finish(mut self) -> Vec<Node> {
        let mut roots = Vec::new();
        while let Some(Placed { mut node, parent, .. }) = self.nodes.pop() {
            node.children.reverse();
            parent.map_or(&mut roots, |at| &mut self.nodes[at].node.children).push(node);
        }
        roots.reverse();
        roots
    }
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}

fn describe(Seen { step, duration, failure, .. }: &Seen, all: bool) -> Node {
    let tool = step.operation == "tool.run" || (step.operation == "tool.call" && !all);
    let name = if tool { format!("tool.{}", step.names.join(",")) } else { step.operation.clone() };
    let names = if step.operation.starts_with("state.") { "key" } else { "name" };
    let lists = [
        (names, if tool { &[][..] } else { &step.names }),
        ("category", &step.categories),
        ("redacted", &step.redacted),
        ("breaks", &step.violations),
    ];
    let lists = lists.into_iter().filter(|(_, list)| !list.is_empty());
    let mut details: Vec<_> = lists.map(|(name, list)| (name.to_owned(), list.join(","))).collect();
    let numbers = BTreeMap::from_iter(&step.numbers).into_iter().filter(|(name, _)| all || TELLING.contains(&&***name));
    details.extend(numbers.map(|(name, number)| (name.clone(), number.to_string())));
    let labels = BTreeMap::from_iter(&step.labels).into_iter().filter(|(name, _)| all || *name == "outcome");
    details.extend(labels.map(|(name, label)| (name.clone(), label.clone())));
    details.extend(failure.clone().map(|reason| ("failed".into(), reason)));
    Node { name, details, milliseconds: duration.filter(|_| all).map(milliseconds), children: Vec::new() }
}
