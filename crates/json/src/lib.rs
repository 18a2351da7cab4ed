//! JSON without loss: key order, the spelling of numbers, NUL and lone surrogate escapes all survive.
//!
//! ```text
//! Json::parse(r#"{ "b": 1.0, "a": "\ud800" }"#)?.to_string() == r#"{"b":1.0,"a":"\ud800"}"#
//! ```
//!
//! Only blanks between tokens and repeated keys are dropped. A repeated key keeps its first place and its last value,
//! as in Python and JavaScript, so no reader of the written text sees a value that the tree did not hold.

mod error;
mod object;
mod parse;
mod string;
#[cfg(test)]
mod tests;
mod tree;
pub mod value;

pub use error::{Cause, Error};
pub use object::Object;
pub use parse::{Limits, MAX_DEPTH, MAX_NODES};
pub use string::{Str, quote};
pub use tree::Json;

/// The keys of the object in `text`, each with the JSON text of its value.
pub fn members(text: &str) -> Result<Vec<(String, String)>, Error> {
    let Json::Object(object) = Json::parse(text)? else { return Err(Cause::NotAnObject.into()) };
    object
        .iter()
        .map(|(key, value)| Ok((key.decode_exact().ok_or(Cause::SurrogateKey)?.into_owned(), value.to_string())))
        .collect()
}
