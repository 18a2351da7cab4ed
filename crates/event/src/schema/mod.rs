//! The fields of an ADK event. Checking, translation and the search for payloads all walk this one table.
//!
//! It lists what `google-adk` 2.17 accepts, since Python refuses any other field below the top level.

use ctxstore_json::{Json, Str};

use self::Shape::*;
use crate::{Place, fields::spells, time::Mark};

pub type Field = (&'static str, Shape);

#[derive(Clone, Copy)]
pub enum Shape {
    /// A string that the store looks events up by.
    Id,
    /// Any other string.
    Word,
    Flag,
    Integer,
    Float,
    /// Base64.
    Bytes,
    /// A time in the dialect's unit.
    Time(Mark),
    /// A time in seconds, whatever the dialect.
    Seconds,
    /// A string, integer or boolean, or a list of them.
    Route,
    /// Any value of the caller's.
    Any,
    /// An object of the caller's.
    AnyObject,
    /// Any value of the caller's, which ADK wants inside an object.
    Outcome,
    /// State keys and their values.
    State,
    List(&'static Shape),
    /// An object whose keys are the caller's.
    Map(&'static Shape),
    Record(&'static [Field]),
    /// A record whose keys are snake_case in every dialect.
    SnakeRecord(&'static [Field]),
    /// May hold private data.
    Payload(Place<'static>, &'static Shape),
    /// Written by a model's provider and of no use to the store, so a misfit is no reason to refuse the event.
    Unchecked(&'static Shape),
}

impl Shape {
    /// Whether `json` has this shape's JSON type. Its children are not looked at.
    pub fn fits(&self, json: &Json<'_>) -> bool {
        let is_route = |json: &Json<'_>| matches!(json, Json::String(_) | Json::Bool(_)) || json.as_i64().is_some();
        match self {
            Id | Word | Bytes => json.as_str().is_some(),
            Flag => json.as_bool().is_some(),
            Integer => json.as_i64().is_some(),
            Float | Time(_) | Seconds => json.as_f64().is_some(),
            Route => json.as_array().map_or_else(|| is_route(json), |routes| routes.iter().all(is_route)),
            Any | Outcome | Unchecked(_) => true,
            List(_) => json.as_array().is_some(),
            AnyObject | State | Map(_) | Record(_) | SnakeRecord(_) => json.as_object().is_some(),
            Payload(_, shape) => shape.fits(json),
        }
    }

    pub fn describe(&self) -> &'static str {
        match self {
            Id | Word => "a string",
            Bytes => "a base64 string",
            Flag => "true or false",
            Integer => "a 64-bit integer",
            Float | Time(_) | Seconds => "a finite number",
            Route => "a string, integer or boolean, or an array of them",
            Any | Outcome | Unchecked(_) => "a JSON value",
            List(_) => "an array",
            AnyObject | State | Map(_) | Record(_) | SnakeRecord(_) => "an object",
            Payload(_, shape) => shape.describe(),
        }
    }
}

/// The position of the field that `key` spells.
pub fn find(fields: &[Field], key: &Str<'_>) -> Option<usize> {
    let key = key.decode();
    fields.iter().position(|(name, _)| spells(&key, name))
}

macro_rules! fields {
    ($($name:ident: $shape:expr),* $(,)?) => { &[$((stringify!($name), $shape)),*] };
}

macro_rules! record {
    ($($fields:tt)*) => { Record(fields! { $($fields)* }) };
}

mod content;
mod model;

pub use content::PART;

const TEXT: Shape = Payload(Place::Text, &Word);
const DATA: Shape = Payload(Place::Other, &Word);

// The commonest fields come first, because a key is found by scanning.
pub const EVENT: Shape = record! {
    id: Id,
    invocation_id: Id,
    author: Id,
    timestamp: Time(Mark::Instant),
    content: content::CONTENT,
    actions: ACTIONS,
    node_info: record! { path: Word, output_for: List(&Word), message_as_output: Flag },
    long_running_tool_ids: List(&Word),
    branch: Id,
    partial: Flag,
    usage_metadata: Unchecked(&model::USAGE),
    model_version: Unchecked(&Word),
    finish_reason: Unchecked(&Word),
    custom_metadata: Payload(Place::Metadata, &AnyObject),
    output: Payload(Place::NodeOutput, &Any),
    isolation_scope: Word,
    error_code: Word,
    error_message: TEXT,
    interaction_id: Word,
    environment_id: Word,
    cache_metadata: SnakeRecord(fields! {
        cache_name: Word, expire_time: Seconds, fingerprint: Word, invocations_used: Integer, contents_count: Integer,
        created_at: Seconds,
    }),
    turn_complete: Flag,
    interrupted: Flag,
    input_transcription: content::TRANSCRIPTION,
    output_transcription: content::TRANSCRIPTION,
    turn_complete_reason: Unchecked(&Word),
    interaction_status: Unchecked(&Word),
    cache_creation_token_count: Unchecked(&Integer),
    avg_logprobs: Unchecked(&Float),
    logprobs_result: Unchecked(&model::LOGPROBS),
    grounding_metadata: Unchecked(&model::GROUNDING),
    citation_metadata: Unchecked(&model::CITATIONS),
    live_session_id: Unchecked(&Word),
    live_session_resumption_update: Unchecked(&record! {
        new_handle: Word, resumable: Flag, last_consumed_client_message_index: Integer,
    }),
    go_away: Unchecked(&record! { time_left: Word }),
    voice_activity: Unchecked(&record! { voice_activity_type: Word, audio_offset: Word }),

    // TypeScript's place for a route, and its shape of a summary.
    route: Route,
    is_compacted: Flag,
    start_time: Time(Mark::RangeStart),
    end_time: Time(Mark::RangeEnd),
    compacted_content: TEXT,
    is_scratchpad: Flag,

    // What a typed event can say and ADK cannot.
    ctxstore: SnakeRecord(fields! { state_deletes: List(&Word), start_sequence: Integer, end_sequence: Integer }),
};

const ACTIONS: Shape = record! {
    state_delta: State,
    artifact_delta: Map(&Integer),
    requested_auth_configs: Map(&Payload(Place::AuthConfig, &Any)),
    requested_tool_confirmations: Map(&record! {
        hint: Payload(Place::Confirmation, &Word), confirmed: Flag, payload: Payload(Place::Confirmation, &Any),
    }),
    skip_summarization: Flag,
    transfer_to_agent: Word,
    transfer_reason: TEXT,
    escalate: Flag,
    compaction: record! {
        start_timestamp: Time(Mark::RangeStart), end_timestamp: Time(Mark::RangeEnd),
        compacted_content: content::CONTENT,
    },
    end_of_agent: Flag,
    agent_state: Payload(Place::AgentState, &AnyObject),
    rewind_before_invocation_id: Id,
    route: Route,
    render_ui_widgets: List(&record! { id: Word, provider: Word, payload: Payload(Place::Other, &AnyObject) }),
    set_model_response: Payload(Place::Other, &Any),
};
