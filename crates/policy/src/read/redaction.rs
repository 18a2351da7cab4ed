//! Reads a `redaction` block.

use ctxstore_redact::{Action, Builtin, Detector, Pattern, PatternError, Redactor, Rule};

use super::values::{Field, Reader, quote};

const ACTIONS: &[(&str, Action)] =
    &[("redact", Action::Redact), ("encrypt", Action::Encrypt), ("refuse", Action::Refuse), ("allow", Action::Allow)];

impl Reader {
    /// The block's rules on top of `base`.
    pub fn redactor(&mut self, field: Option<Field<'_>>, base: &Redactor) -> Redactor {
        let keys: Vec<&str> = Builtin::ALL.iter().map(|builtin| builtin.name()).chain(["patterns"]).collect();
        let fields = self.fields(field, &keys);
        let mut rules: Vec<Rule> = Vec::new();
        for builtin in Builtin::ALL {
            if let Some(action) = fields.get(builtin.name()) {
                rules.extend(self.rule(builtin.into(), action));
            }
        }
        for entry in fields.get("patterns").map(Field::items).unwrap_or_default() {
            let Some(rule) = self.pattern(entry) else { continue };
            if rules.iter().any(|earlier| earlier.detector.kind() == rule.detector.kind()) {
                self.problem(entry.line, format!("there is already a pattern named `{}`", rule.detector.kind()));
            }
            rules.push(rule);
        }
        base.with(rules)
    }

    fn pattern(&mut self, entry: Field<'_>) -> Option<Rule> {
        let fields = self.fields(Some(entry), &["name", "regex", "action"]);
        let (name_field, regex_field) =
            (self.required(&fields, "name", "a pattern"), self.required(&fields, "regex", "a pattern"));
        let (name, regex) = (self.text(name_field), self.verbatim(regex_field));
        // A block scalar ends in a line break that its author does not mean to match.
        let pattern = match Pattern::new(name?, regex?.trim_end_matches('\n')) {
            Ok(pattern) => pattern,
            Err(error) => {
                let about_name = matches!(error, PatternError::Name | PatternError::Reserved);
                let field = if about_name { name_field } else { regex_field };
                self.problem(field?.line, format!("pattern {}: {error}", quote(name?)));
                return None;
            }
        };
        match fields.get("action") {
            Some(action) => self.rule(pattern.into(), action),
            None => Some(Rule::new(pattern, Action::Redact)),
        }
    }

    /// One action, or `{messages: ..., data: ...}`.
    fn rule(&mut self, detector: Detector, action: Field<'_>) -> Option<Rule> {
        if !action.is_map() {
            return Some(Rule::new(detector, self.choice(Some(action), ACTIONS)?));
        }
        let fields = self.fields(Some(action), &["messages", "data"]);
        let [message, data] = ["messages", "data"].map(|key| {
            let field = self.required(&fields, key, &format!("`{}`", action.key));
            self.choice(field, ACTIONS)
        });
        Some(Rule { detector, message: message?, data: data? })
    }
}
