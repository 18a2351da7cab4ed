//! The placement policy: for each app, where a piece of context may live, for how long, and what deletes it.
//!
//! A policy that parses has no known contradiction. Deciding on a write needs only names, never a payload, so a
//! recorded run can be checked again later.
//!
//! ```text
//! let decision = policies.app("acme", "travel").place(&Item::State { key: "user:budget" });
//! if let Some(violation) = decision.refusal() { /* rule: wrong_lifetime */ }
//! ```

mod app;
mod category;
mod glob;
mod item;
mod place;
mod policies;
mod problem;
mod read;

pub use app::{
    AppPolicy, ArtifactSettings, CompactionSettings, Ingest, MemorySettings, ProviderStorage, SessionSettings, Topic,
};
pub use category::{Category, Home, Retention, Ttl};
pub use item::{ArtifactItem, EventItem, EventKind, Item, MemoryItem, MemoryKind};
pub use place::{Decision, Rule, Violation};
pub use policies::Policies;
pub use problem::{Problem, render_problems};

/// The reader of the policy file, for other files that should forgive and report the same things.
pub mod yaml {
    pub use crate::read::values::{Field, Fields, Reader};
    pub use crate::read::yaml::{Node, Value, parse};
}
