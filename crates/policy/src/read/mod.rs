//! Reads a policy file, and finds its mistakes and contradictions.

mod app;
mod category;
mod redaction;
pub(crate) mod values;
pub(crate) mod yaml;

use std::collections::HashMap;

use self::values::{Field, Reader, quote};
use crate::policies::{OTHER_APPS, Policies};
use crate::problem::Problem;

pub(crate) fn policies(yaml: &str) -> Result<Policies, Vec<Problem>> {
    let documents = yaml::parse(yaml).map_err(|problem| vec![problem])?;
    let mut reader = Reader::default();
    let mut policies = Policies::default();
    let mut lines = HashMap::new();
    for node in &documents {
        let root = reader.fields(Some(Field { key: "a policy", line: node.line, node }), &["apps"]);
        for entry in root.get("apps").map(Field::items).unwrap_or_default() {
            let fields = reader.fields(Some(entry), app::KEYS);
            let name = reader.required(&fields, "name", "an entry of `apps`");
            let name = reader.text(name);
            let tenant = reader.text(fields.get("tenant"));
            let policy = reader.app(&fields);
            let Some(name) = name else { continue };
            if (name != OTHER_APPS && name.contains('*')) || tenant.is_some_and(|tenant| tenant.contains('*')) {
                reader.problem(entry.line, "apps and tenants are named in full; only `name: \"*\"` covers several");
            }
            if let Some(first) = lines.insert((name, tenant), entry.line) {
                reader.problem(entry.line, format!("app {} already has an entry on line {first}", quote(name)));
            }
            policies.entries.entry(name.to_owned()).or_default().push((tenant.map(str::to_owned), policy));
        }
    }
    // A file that was emptied by accident must not lift every rule.
    if policies.entries.is_empty() && reader.problems.is_empty() {
        reader.problem(1, "the policy lists no apps; it needs `apps:` with at least one entry");
    }
    reader.problems.sort();
    reader.problems.dedup();
    if reader.problems.is_empty() { Ok(policies) } else { Err(reader.problems) }
}
