//! Finds sensitive text before it is stored, and redacts it, refuses it or asks for it to be encrypted.
//!
//! Scanning is deterministic and linear in the text, and clean text is not copied. Redacted text is clean, so a
//! retry or a second service arrives at the same stored form.
//!
//! ```text
//! Redactor::default().text("Use 4242 4242 4242 4242 for order 4000056655665556")
//!     text:     "Use [REDACTED:payment_card] for order 4000056655665556"
//!     redacted: ["payment_card"]
//! ```

mod detect;
mod json;
mod keyring;
mod redactor;
mod rule;

pub use keyring::{KeyError, KeyId, Keyring, OpenError, is_sealed};
pub use redactor::{Outcome, Redactor, Refused, Role, Screened};
pub use rule::{Action, Builtin, Detector, Pattern, PatternError, Rule};
