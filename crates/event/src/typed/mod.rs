//! Between the typed fields of `Event` and JSON.

mod read;
mod write;

use ctxstore_proto::common as pb;
pub use read::from_doc;
pub use write::to_json;

/// The members of a part that have a typed field.
const TYPED_PART_FIELDS: [&str; 7] =
    ["text", "function_call", "function_response", "inline_data", "file_data", "thought", "thought_signature"];

/// The first typed field that `event` sets.
pub fn first_set_field(event: &pb::Event) -> Option<&'static str> {
    macro_rules! first_of {
        ($($field:ident),*) => {{
            // Naming every field makes a new one a compile error here.
            let pb::Event { sequence: _, adk_json: _, $($field),* } = event;
            [$((stringify!($field), is_set($field))),*].into_iter().find_map(|(name, set)| set.then_some(name))
        }};
    }
    first_of! {
        id, invocation, author, branch, time, role, parts, partial, state_delta, state_deletes, artifact_delta, summary,
        rewind_before_invocation, provider, long_running_call_ids, node, transfer_to_agent, end_of_agent, error_code,
        error_message, metadata
    }
}

fn is_set<T: Default + PartialEq>(field: &T) -> bool {
    *field != T::default()
}
