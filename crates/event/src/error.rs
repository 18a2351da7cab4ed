/// Why an event was refused. It names a field of the contract, never a value or a key of the caller's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {reason}")]
pub struct Error {
    /// A path from the event, such as `adk_json.content.parts[2].text`.
    pub field: String,
    pub reason: String,
}

impl Error {
    pub(crate) fn new(field: &str, reason: impl ToString) -> Self {
        Self { field: field.to_owned(), reason: reason.to_string() }
    }

    /// Puts `parent` in front of the path.
    pub(crate) fn within(mut self, parent: &str) -> Self {
        let dot = if self.field.is_empty() || self.field.starts_with('[') { "" } else { "." };
        self.field = format!("{parent}{dot}{}", self.field);
        self
    }
}
