//! A write, described by names alone, so that an audit record can hold all of it. An empty name is an absent one.

#[derive(Clone, Copy, Debug)]
pub enum Item<'a> {
    Event(EventItem<'a>),
    /// Setting a key, given with its prefix. Deleting one needs no decision.
    State {
        key: &'a str,
    },
    Memory(MemoryItem<'a>),
    Artifact(ArtifactItem<'a>),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct EventItem<'a> {
    /// What its parts are. Empty for an event with no content, such as a state change or a rewind marker.
    pub kinds: &'a [EventKind],
    pub author: &'a str,
    /// The tools that it calls or answers for.
    pub tools: &'a [&'a str],
    /// The category that the caller named.
    pub category: &'a str,
    /// It names a conversation or cache that a model's provider holds.
    pub provider_handle: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct MemoryItem<'a> {
    pub kind: MemoryKind,
    pub author: &'a str,
    /// The topic that a fact was extracted under.
    pub topic: &'a str,
    /// The category that the caller named for this memory; not that of the event it came from.
    pub category: &'a str,
    /// Its text is a tool's response, as the tool gave it.
    pub raw_tool_response: bool,
    pub tool: &'a str,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ArtifactItem<'a> {
    pub name: &'a str,
    /// It spans sessions. A name that starts with `user:` does so whatever this says.
    pub user_scoped: bool,
    /// The category that the caller named.
    pub category: &'a str,
    /// The caller marked it sensitive.
    pub sensitive: bool,
    /// The caller gave a retention class or a TTL.
    pub explicit_retention: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// Text that is no thought, and parts of no other kind.
    Message,
    Thought,
    ToolCall,
    ToolResult,
    /// Inline bytes or a file reference.
    Media,
    Summary,
}

impl EventKind {
    pub const ALL: [Self; 6] =
        [Self::Message, Self::Thought, Self::ToolCall, Self::ToolResult, Self::Media, Self::Summary];

    pub fn name(self) -> &'static str {
        match self {
            Self::Message => "message",
            Self::Thought => "thought",
            Self::ToolCall => "tool_call",
            Self::ToolResult => "tool_result",
            Self::Media => "media",
            Self::Summary => "summary",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MemoryKind {
    Turn,
    #[default]
    Fact,
    Procedure,
}

impl MemoryKind {
    pub const ALL: [Self; 3] = [Self::Turn, Self::Fact, Self::Procedure];

    pub fn name(self) -> &'static str {
        match self {
            Self::Turn => "turn",
            Self::Fact => "fact",
            Self::Procedure => "procedure",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }
}
