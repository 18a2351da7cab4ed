//! A whole policy file.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::app::AppPolicy;
use crate::problem::Problem;

/// The name of the entry that covers apps with none of their own.
pub(crate) const OTHER_APPS: &str = "*";

/// The default stands for no file: everything is allowed and nothing expires.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policies {
    /// By app name, then by tenant, where `None` is every tenant.
    pub(crate) entries: BTreeMap<String, Vec<(Option<String>, AppPolicy)>>,
    ungoverned: AppPolicy,
}

impl Policies {
    /// Reads a policy, or lists all that is wrong with it in the order of its lines.
    pub fn parse(yaml: &str) -> Result<Self, Vec<Problem>> {
        crate::read::policies(yaml)
    }

    /// The most specific entry: an app's name counts for more than its tenant. Entries inherit nothing.
    pub fn app(&self, tenant: &str, app: &str) -> &AppPolicy {
        let entry = |name: &str| {
            let entries = self.entries.get(name)?;
            let limited_to = |wanted| entries.iter().find(|(tenant, _)| tenant.as_deref() == wanted);
            limited_to(Some(tenant)).or_else(|| limited_to(None))
        };
        entry(app).or_else(|| entry(OTHER_APPS)).map_or(&self.ungoverned, |(_, policy)| policy)
    }

    /// Each app's categories as a table, for a person to review.
    pub fn describe(&self) -> String {
        let mut out = String::new();
        for (name, entries) in &self.entries {
            for (tenant, app) in entries {
                let name = if name == OTHER_APPS { "other apps" } else { name }.escape_debug();
                let tenant = tenant.as_ref().map(|tenant| format!(" of tenant {}", tenant.escape_debug()));
                let mode = if app.report_only { "reported only" } else { "enforced" };
                let strict = if app.strict { ", strict" } else { "" };
                let _ = writeln!(out, "{name}{}: {mode}{strict}", tenant.unwrap_or_default());
                let width = app.categories.iter().map(|category| category.name.len()).max().unwrap_or(0);
                for category in &app.categories {
                    let (name, home) = (&category.name, category.home.name());
                    let retention =
                        category.retention.map_or("set by the caller".to_owned(), |class| class.to_string());
                    let sensitive = if category.sensitive { ", sensitive" } else { "" };
                    let _ = writeln!(out, "  {name:width$}  {home:8}  {retention}{sensitive}");
                }
            }
        }
        out
    }
}
