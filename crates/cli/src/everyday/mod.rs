//! Commands that look at and change what is stored.

pub mod artifact;
pub mod memory;
pub mod oversight;
pub mod session;

/// What a reply should add if the store changed what it was given.
fn redactions(kinds: &[String]) -> String {
    if kinds.is_empty() { String::new() } else { format!("; redacted: {}", kinds.join(", ")) }
}
