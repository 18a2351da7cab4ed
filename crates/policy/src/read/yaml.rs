//! YAML as a tree whose nodes know their line.

use std::collections::HashMap;
use std::rc::Rc;

use saphyr_parser::{Event, Parser, ScalarStyle};

use crate::problem::Problem;

const MAX_DEPTH: usize = 32;
/// Counted with aliases expanded, since a few lines of them can stand for billions of nodes.
const MAX_NODES: usize = 1_000_000;

#[derive(Clone)]
pub struct Node {
    pub line: usize,
    pub value: Value,
}

/// Scalars stay text: what `no` or `007` means depends on the key that it is under.
#[derive(Clone)]
pub enum Value {
    Null,
    Text(Rc<str>),
    List(Rc<[Node]>),
    Map(Rc<[(Node, Node)]>),
}

/// A list or mapping whose end has not been read yet.
struct Open {
    line: usize,
    anchor: usize,
    nodes_before: usize,
    children: Vec<Node>,
}

/// The documents that are not empty.
pub fn parse(yaml: &str) -> Result<Vec<Node>, Problem> {
    let yaml = yaml.trim_start_matches('\u{feff}');
    let mut documents = Vec::new();
    let mut open: Vec<Open> = Vec::new();
    let mut anchors: HashMap<usize, (Node, usize)> = HashMap::new();
    let mut nodes = 0;
    for event in Parser::new_from_str(yaml) {
        let (event, span) = event.map_err(|error| syntax_error(yaml, error.marker().line(), error.info()))?;
        let line = span.start.line();
        let problem = |message: &str| Problem { line, message: message.to_owned() };
        let (node, anchor, size) = match event {
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                if open.len() == MAX_DEPTH {
                    return Err(problem("this is nested far deeper than any setting"));
                }
                open.push(Open { line, anchor, nodes_before: nodes, children: Vec::new() });
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(Open { line, anchor, nodes_before, children }) = open.pop() else { continue };
                let value = match event {
                    Event::SequenceEnd => Value::List(children.into()),
                    _ => Value::Map(children.as_chunks().0.iter().cloned().map(|[key, value]| (key, value)).collect()),
                };
                (Node { line, value }, anchor, 1 + std::mem::replace(&mut nodes, nodes_before) - nodes_before)
            }
            Event::Scalar(text, style, anchor, _) => {
                let null = style == ScalarStyle::Plain && matches!(&*text, "" | "~" | "null" | "Null" | "NULL");
                (Node { line, value: if null { Value::Null } else { Value::Text(text.into()) } }, anchor, 1)
            }
            Event::Alias(anchor) => {
                let (node, size) = anchors.get(&anchor).ok_or_else(|| problem("an alias cannot refer to itself"))?;
                (node.clone(), 0, *size)
            }
            _ => continue,
        };
        nodes += size;
        if nodes > MAX_NODES {
            return Err(problem("the policy holds more than a million values"));
        }
        if anchor != 0 {
            anchors.insert(anchor, (node.clone(), size));
        }
        match open.last_mut() {
            Some(parent) => parent.children.push(node),
            None if matches!(node.value, Value::Null) => {}
            None => documents.push(node),
        }
    }
    Ok(documents)
}

fn syntax_error(yaml: &str, line: usize, cause: &str) -> Problem {
    // The library blames a tab on the line where the value before it began.
    let mut from_there = yaml.lines().zip(1..).skip(line.saturating_sub(1));
    let tabbed = from_there.find(|(text, _)| text.trim_start_matches(' ').starts_with('\t')).map(|(_, line)| line);
    let tabbed = tabbed.filter(|&tabbed| tabbed == line || cause.contains("tab"));
    let hint = if tabbed.is_some() {
        "; indent with spaces, not tabs"
    } else if yaml.contains(":\u{a0}") {
        "; the file has a no-break space after a colon, where YAML needs a plain one"
    } else if cause.contains("anchor") || cause.contains("alias") {
        "; put a pattern that starts with * in quotes"
    } else {
        ""
    };
    Problem { line: tabbed.unwrap_or(line).max(1), message: format!("not valid YAML: {cause}{hint}") }
}
