//! Chooses what a model should see of a conversation. It does no I/O, and what it keeps holds no payload.
//!
//! Each event is reduced once to a [`Note`]. A session's notes are folded into a [`Digest`]. [`select`] starts from
//! the digest and asks for only the notes that the window needs, so its cost does not follow the history's length:
//!
//! ```text
//! let plan = loop {
//!     match select(&digest, &options, &known) {
//!         Ok(plan) => break plan,
//!         Err(wanted) => known.add(load(&wanted), wanted.tools),
//!     }
//! };
//! ```

pub mod cache;
pub mod compaction;
mod digest;
mod known;
mod note;
pub mod present;
mod ranges;
mod select;

pub use digest::{Cover, Digest, Held};
pub use known::{Known, Wanted};
pub use note::{Key, Note, Notes, key, tool_key};
pub use ranges::Ranges;
pub use select::{Item, Plan, select};
