//! What a window needs to know of an event. Names are hashed, so a note can be stored in the clear.

use std::collections::BTreeMap;

use aws_lc_rs::digest::{SHA256, digest};
use ctxstore_event::{Dialect, Doc, Piece, ToolUse};
use ctxstore_tokens::count;

/// For the role and the marks around a message.
const MESSAGE_TOKENS: usize = 4;
/// For an image or a file reference, and for each `MEDIA_BYTES` of other inline data.
const MEDIA_TOKENS: usize = 258;
const MEDIA_BYTES: usize = 100_000;

/// The hash of a name, or 0 for an empty one.
pub type Key = i64;

/// By sequence number.
pub type Notes = BTreeMap<i64, Note>;

pub fn key(name: &str) -> Key {
    let hash = digest(&SHA256, name.as_bytes());
    if name.is_empty() { 0 } else { Key::from_le_bytes(*hash.as_ref().first_chunk().expect("a hash is longer")) }
}

/// Some models give their calls no id. Those pair up by name.
pub fn tool_key(tool: &ToolUse<'_>) -> Key {
    key(if tool.id.is_empty() { &tool.name } else { &tool.id })
}

pub(crate) fn path(branch: &str) -> Vec<Key> {
    branch.split('.').filter(|segment| !segment.is_empty()).map(key).collect()
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Note {
    #[prost(int64, tag = "1")]
    pub sequence: i64,
    /// Grows when the event is replaced.
    #[prost(int64, tag = "2")]
    pub version: i64,
    #[prost(double, tag = "3")]
    pub time: f64,
    #[prost(sfixed64, tag = "4")]
    pub invocation: Key,
    #[prost(sfixed64, tag = "5")]
    pub author: Key,
    #[prost(sfixed64, repeated, tag = "6")]
    pub branch: Vec<Key>,
    #[prost(sfixed64, tag = "7")]
    pub isolation: Key,
    #[prost(int64, tag = "8")]
    pub tokens: i64,
    /// How many things the model reads. 0 for an event that only changes state.
    #[prost(uint64, tag = "9")]
    pub pieces: u64,
    #[prost(bool, tag = "10")]
    pub from_user: bool,
    /// It ends an agent's turn.
    #[prost(bool, tag = "11")]
    pub is_final: bool,
    #[prost(sfixed64, repeated, tag = "12")]
    pub calls: Vec<Key>,
    #[prost(sfixed64, repeated, tag = "13")]
    pub long_running: Vec<Key>,
    #[prost(sfixed64, repeated, tag = "14")]
    pub results: Vec<Key>,
    /// Earlier calls that go on once this event's request for confirmation is answered.
    #[prost(sfixed64, repeated, tag = "15")]
    pub suspended: Vec<Key>,
    /// The invocation that a rewind marker undoes.
    #[prost(sfixed64, tag = "16")]
    pub rewinds: Key,
    #[prost(message, optional, boxed, tag = "17")]
    pub claim: Option<Box<Claim>>,
    /// It has an interaction or environment id.
    #[prost(bool, tag = "18")]
    pub continues: bool,
    /// The name of the prompt cache that it records.
    #[prost(sfixed64, tag = "19")]
    pub cache: Key,
    #[prost(sfixed64, repeated, tag = "20")]
    pub state_keys: Vec<Key>,
    #[prost(bool, tag = "21")]
    pub saves_artifacts: bool,
}

/// What a summary says that it covers.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Claim {
    #[prost(double, tag = "1")]
    pub start_time: f64,
    #[prost(double, tag = "2")]
    pub end_time: f64,
    #[prost(int64, tag = "3")]
    pub start_sequence: i64,
    /// If not 0, the sequence numbers decide.
    #[prost(int64, tag = "4")]
    pub end_sequence: i64,
    #[prost(bool, tag = "5")]
    pub python: bool,
    #[prost(bool, tag = "6")]
    pub typescript: bool,
}

impl Note {
    /// It runs the tokenizer, so keep it off async threads.
    pub fn of(doc: &Doc<'_>, sequence: i64, version: i64, time: f64) -> Self {
        let (pieces, summary, provider) = (doc.pieces(), doc.summary(), doc.provider().unwrap_or_default());
        let tokens = match &summary {
            Some(summary) => MESSAGE_TOKENS + count(&summary.text),
            None if pieces.is_empty() => 0,
            None => MESSAGE_TOKENS + pieces.iter().map(tokens).sum::<usize>(),
        };
        let (author, results) = (doc.author(), doc.tool_results());
        let from_user = author == "user" || (author.is_empty() && doc.role() == "user");
        Self {
            sequence,
            version,
            time,
            invocation: key(&doc.invocation()),
            author: key(&author),
            branch: path(&doc.branch()),
            isolation: key(&doc.isolation_scope()),
            tokens: tokens as i64,
            pieces: pieces.len() as u64,
            from_user,
            is_final: !from_user && doc.is_final_response(),
            calls: doc.tool_calls().iter().map(tool_key).collect(),
            long_running: doc.long_running_call_ids().iter().map(|id| key(id)).collect(),
            results: results.iter().map(tool_key).collect(),
            suspended: doc.suspended_call_ids().iter().map(|id| key(id)).collect(),
            rewinds: key(&doc.rewind_target().unwrap_or_default()),
            claim: summary.map(|summary| {
                Box::new(Claim {
                    start_time: summary.end_time.and(summary.start_time).unwrap_or_default(),
                    end_time: summary.end_time.unwrap_or_default(),
                    start_sequence: summary.start_sequence,
                    end_sequence: summary.end_sequence.max(0),
                    python: doc.dialect() == Dialect::Python,
                    typescript: doc.dialect() == Dialect::TypeScript,
                })
            }),
            continues: !provider.interaction_id.is_empty() || !provider.environment_id.is_empty(),
            cache: key(&provider.cache.unwrap_or_default().name),
            state_keys: doc.state_changes().iter().map(|(name, _)| key(name)).collect(),
            saves_artifacts: !doc.artifact_delta().is_empty(),
        }
    }

    /// Whether this message opens a turn, given the invocation of the message before it.
    pub(crate) fn opens_turn(&self, previous: Option<Key>) -> bool {
        match previous {
            None => true,
            Some(_) if self.invocation == 0 => self.from_user && self.results.is_empty(),
            Some(previous) => previous != self.invocation && (self.from_user || previous != 0),
        }
    }
}

fn tokens(piece: &Piece<'_, '_>) -> usize {
    match piece {
        Piece::Text(text) | Piece::Thought(text) => count(text),
        Piece::Call(name, value) | Piece::Result(name, value) => count(name) + count(&value.to_string()),
        Piece::Media(mime_type, _) if mime_type.starts_with("image/") => MEDIA_TOKENS,
        Piece::Media(_, bytes) => MEDIA_TOKENS * bytes.div_ceil(MEDIA_BYTES).max(1),
        Piece::Other(value) => count(&value.to_string()),
    }
}

/// Splits notes, oldest first, into turns. An event with nothing to read never makes a turn of its own.
pub(crate) fn turns<'s, 'n>(notes: &'s [&'n Note]) -> Vec<&'s [&'n Note]> {
    let (mut turns, mut start, mut previous) = (Vec::new(), 0, None);
    for (i, note) in notes.iter().enumerate().filter(|(_, note)| note.pieces > 0) {
        if previous.is_some() && note.opens_turn(previous) {
            let lead_in = notes[..i].iter().rev().take_while(|n| n.pieces == 0 && n.invocation == note.invocation);
            let end = i - lead_in.count();
            turns.push(&notes[start..end]);
            start = end;
        }
        previous = Some(note.invocation);
    }
    turns.extend(Some(&notes[start..]).filter(|turn| !turn.is_empty()));
    turns
}
