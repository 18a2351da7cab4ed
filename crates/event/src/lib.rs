//! An event is stored once, as JSON text in the dialect it came in, and can be read in every encoding.
//!
//! ```text
//! let mut doc = Doc::from_wire(&event, encoding)?;  // checks it, once
//! doc.strip_temp();
//! let (dialect, stored) = (doc.dialect(), doc.to_stored());
//! // ... later, for any reader ...
//! let event = read(dialect, stored, Encoding::AdkTypescript, sequence, stored_time)?;
//! ```
//!
//! Typed events are stored in the shape of ADK's Python JSON, so all three dialects share one schema.

mod binary;
mod check;
mod dialect;
mod doc;
mod error;
mod fields;
mod inspect;
mod prompt;
mod schema;
mod state;
#[cfg(test)]
mod tests;
mod time;
mod translate;
mod typed;
mod visit;

pub use dialect::Dialect;
pub use doc::{Doc, read};
pub use error::Error;
pub use inspect::{PartKind, Summary, ToolUse};
pub use prompt::Piece;
pub use time::timestamp;
pub use visit::Place;
