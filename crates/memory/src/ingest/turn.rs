//! What one event leaves in memory.

use ctxstore_event::Doc;
use ctxstore_json::Json;
use ctxstore_platform::{Error, Result, check, record::Step};
use ctxstore_policy::{AppPolicy, Ingest, Ttl};
use ctxstore_proto::memory::{IngestMode, IngestOptions};

use super::Waiting;
use crate::{
    memory::{Kind, Memory, Metadata, Raw, Source},
    screen::{self, MAX_TEXT_BYTES},
};

/// How much of a turn the chat model reads.
const MAX_WAITING_BYTES: usize = 16 << 10;

pub struct Options {
    pub keep_turns: bool,
    pub extract: bool,
    tool_results: bool,
    category: String,
    metadata: Metadata,
    ttl: Option<Ttl>,
}

impl Options {
    pub fn new(options: Option<IngestOptions>, policy: &AppPolicy, has_chat: bool) -> Result<Self> {
        let options = options.unwrap_or_default();
        let mode = match IngestMode::try_from(options.mode) {
            Ok(IngestMode::Unspecified) if policy.memory.ingest == Ingest::Both && !has_chat => Ingest::Turns,
            Ok(IngestMode::Unspecified) => policy.memory.ingest,
            Ok(IngestMode::Turns) => Ingest::Turns,
            Ok(IngestMode::Facts) => Ingest::Facts,
            Ok(IngestMode::Both) => Ingest::Both,
            Err(_) => return Err(Error::invalid("options.mode", "is not one that this server knows")),
        };
        if mode != Ingest::Turns && !has_chat {
            let why = "extracting facts needs a chat endpoint; set CTXSTORE_CHAT_URL and CTXSTORE_CHAT_MODEL";
            return Err(Error::refused("MODEL_NOT_CONFIGURED", why));
        }
        let metadata = screen::metadata(&options.metadata).map_err(screen::within("options"))?;
        let category = screen::category(&options.category, &metadata);
        check::name("options.category", &category, check::MAX_ID_BYTES)?;
        Ok(Self {
            keep_turns: mode != Ingest::Facts,
            extract: mode != Ingest::Turns,
            tool_results: options.tool_results,
            ttl: check::ttl("options.ttl", options.ttl)?,
            category,
            metadata,
        })
    }

    /// The event's turn, screened, if it says anything. A text past the limit of one memory becomes several.
    /// The kinds of text that were redacted are added to `redacted`.
    pub(super) fn turns(
        &self,
        doc: &Doc<'_>,
        source: Source,
        position: i64,
        policy: &AppPolicy,
        step: &mut Step,
        redacted: &mut Vec<String>,
    ) -> Result<Vec<Memory>> {
        if doc.summary().is_some() {
            return Ok(Vec::new());
        }
        let (mut text, mut tools, mut kinds) = (doc.raw_text(), Vec::new(), Vec::new());
        for (tool, response) in tool_results(doc).filter(|_| self.tool_results) {
            // While it is a tree, its keys help to tell what is sensitive.
            let mut response = response.clone();
            kinds.extend(policy.redactor().scrub_json(&mut response).redacted);
            let gap = if text.is_empty() { "" } else { "\n" };
            text.push(&ctxstore_json::Str::new(format!("{gap}{}", response.to_string())));
            tools.push(tool);
        }
        if text.decode().trim().is_empty() {
            return Ok(Vec::new());
        }

        let own_time = doc.time().and_then(ctxstore_event::timestamp);
        let (now, time) = (source.taken, screen::time("time", own_time)?);
        let mut turn = Memory {
            id: source.event.clone(),
            kind: Kind::Turn,
            text: screen::spelt_one_way(&text.into()),
            category: self.category.clone(),
            author: doc.author().into(),
            role: doc.role().into(),
            metadata: self.metadata.clone(),
            time: time.unwrap_or(now),
            sources: vec![source],
            position,
            ..Memory::default()
        };
        kinds.extend(turn.clean(policy, step)?);
        for kind in kinds {
            step.redacted(&kind);
            if let Err(at) = redacted.binary_search(&kind) {
                redacted.insert(at, kind);
            }
        }
        // A turn that is only read for its facts is not placed, but a raw tool response needs the policy's leave.
        let mut retention = None;
        if self.keep_turns && tools.is_empty() {
            retention = turn.place(policy, step)?;
        }
        for tool in tools {
            (turn.tool, turn.category) = (tool, self.category.clone());
            retention = turn.place(policy, step)?;
        }
        turn.keep_for(retention, self.ttl.or(policy.memory.ttl), now);
        Ok(if turn.text.get().len() <= MAX_TEXT_BYTES { vec![turn] } else { in_pieces(turn) })
    }

    pub(super) fn waiting(&self, turn: &Memory) -> Option<Waiting> {
        self.extract.then(|| {
            let text = turn.text();
            let text = Raw::new(&Json::from(&text[..text.floor_char_boundary(MAX_WAITING_BYTES)]));
            let ttl = self.ttl.map(|ttl| (ttl.duration.as_millis() as u64, ttl.since_last_use));
            Waiting { turn: Memory { text, ..turn.clone() }, ttl }
        })
    }
}

fn tool_results<'d, 'a>(doc: &'d Doc<'a>) -> impl Iterator<Item = (String, &'d Json<'a>)> {
    let parts = doc.content().and_then(|content| content.get("parts")?.as_array()).unwrap_or_default();
    parts.iter().filter_map(|part| {
        let result =
            ["function_response", "functionResponse"].iter().find_map(|key| part.get(key).filter(|r| !r.is_null()))?;
        let name = result.get("name").and_then(Json::as_text).filter(|name| !name.is_empty());
        Some((name.map_or_else(|| "unnamed".into(), Into::into), result.get("response")?))
    })
}

fn in_pieces(turn: Memory) -> Vec<Memory> {
    let whole = turn.text().into_owned();
    if whole.len() <= MAX_TEXT_BYTES {
        return vec![turn];
    }
    let (blank, mut rest, mut pieces) = (Memory { text: Raw::default(), ..turn }, whole.as_str(), Vec::new());
    while !rest.is_empty() {
        let most = rest.floor_char_boundary(MAX_TEXT_BYTES);
        let between_words = rest[..most].rfind(char::is_whitespace).filter(|at| most < rest.len() && *at > most / 2);
        let (piece, after) = rest.split_at(between_words.unwrap_or(most));
        pieces.push(Memory { text: Raw::new(&piece.into()), ..blank.clone() });
        rest = after;
    }
    pieces
}
