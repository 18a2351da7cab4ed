use crate::{
    Cause, Error, Json, Str,
    string::{plain_len, unescape},
};

/// How deep arrays and objects may nest.
pub const MAX_DEPTH: usize = 128;
/// How many keys and values one text may hold. Each takes 32 bytes in the tree, however short its text is.
pub const MAX_NODES: usize = 4_000_000;

/// What a parse may still use. Texts that end up in one tree share one.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub depth: usize,
    pub nodes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { depth: MAX_DEPTH, nodes: MAX_NODES }
    }
}

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Error> {
        Self::parse_within(text, &mut Limits::default())
    }

    /// Parses `text`, and takes the nodes that it holds from `limits`.
    pub fn parse_within(text: &'a str, limits: &mut Limits) -> Result<Self, Error> {
        let at = if text.starts_with('\u{FEFF}') { 3 } else { 0 };
        let mut parser = Parser { text, at, nodes: limits.nodes, items: Vec::new(), members: Vec::new() };
        let json = parser.document(limits.depth).map_err(|cause| Error { cause, offset: Some(parser.at) })?;
        limits.nodes = parser.nodes;
        Ok(json)
    }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    nodes: usize,
    // The children of all open containers, so that each container is allocated once, at its exact size.
    items: Vec<Json<'a>>,
    members: Vec<(Str<'a>, Json<'a>)>,
}

impl<'a> Parser<'a> {
    fn document(&mut self, depth: usize) -> Result<Json<'a>, Cause> {
        let json = self.value(depth)?;
        if self.token().is_ok() { Err(Cause::Expected("the end of the text")) } else { Ok(json) }
    }

    fn value(&mut self, depth: usize) -> Result<Json<'a>, Cause> {
        match self.node()? {
            b'"' => self.string().map(Json::String),
            b'{' => self.object(depth.checked_sub(1).ok_or(Cause::TooDeep)?),
            b'[' => self.array(depth.checked_sub(1).ok_or(Cause::TooDeep)?),
            _ if self.eat("null") => Ok(Json::Null),
            _ if self.eat("true") => Ok(Json::Bool(true)),
            _ if self.eat("false") => Ok(Json::Bool(false)),
            _ => self.number(),
        }
    }

    fn object(&mut self, depth: usize) -> Result<Json<'a>, Cause> {
        self.members.reserve(16);
        let start = self.members.len();
        let mut more = self.open(b'}')?;
        while more {
            if self.node()? != b'"' {
                return Err(Cause::Expected("a key in double quotes"));
            }
            let key = self.string()?;
            if self.token()? != b':' {
                return Err(Cause::Expected("':'"));
            }
            self.at += 1;
            let value = self.value(depth)?;
            self.members.push((key, value));
            more = self.separator(b'}', "',' or '}'")?;
        }
        Ok(Json::Object(self.members.drain(start..).collect()))
    }

    fn array(&mut self, depth: usize) -> Result<Json<'a>, Cause> {
        let start = self.items.len();
        let mut more = self.open(b']')?;
        while more {
            let item = self.value(depth)?;
            self.items.push(item);
            more = self.separator(b']', "',' or ']'")?;
        }
        Ok(Json::Array(self.items.drain(start..).collect()))
    }

    /// Enters a container, and tells whether it has a child.
    fn open(&mut self, close: u8) -> Result<bool, Cause> {
        self.at += 1;
        let empty = self.token()? == close;
        self.at += usize::from(empty);
        Ok(!empty)
    }

    /// Passes what follows a child, and tells whether another one comes.
    fn separator(&mut self, close: u8, expected: &'static str) -> Result<bool, Cause> {
        let byte = self.token()?;
        if byte != b',' && byte != close {
            return Err(Cause::Expected(expected));
        }
        self.at += 1;
        Ok(byte == b',')
    }

    fn string(&mut self) -> Result<Str<'a>, Cause> {
        self.at += 1;
        let (start, mut escaped) = (self.at, false);
        loop {
            self.at += plain_len(self.rest());
            match self.rest().first().ok_or(Cause::Truncated)? {
                b'"' => break,
                b'\\' => self.at += unescape(self.rest()).ok_or(Cause::Escape)?.1,
                _ => return Err(Cause::ControlCharacter),
            }
            escaped = true;
        }
        self.at += 1;
        Ok(Str::parsed(&self.text[start..self.at - 1], escaped))
    }

    fn number(&mut self) -> Result<Json<'a>, Cause> {
        let start = self.at;
        let signed = self.eat("-");
        // Python's json module writes these unless it is told not to.
        if self.rest().starts_with(b"NaN") || self.rest().starts_with(b"Infinity") {
            return Err(Cause::NotFinite);
        }
        if !self.eat("0") {
            self.digits(if signed { "a digit" } else { "a value" })?;
        }
        if self.eat(".") {
            self.digits("a digit")?;
        }
        if self.eat("e") || self.eat("E") {
            self.at += usize::from(matches!(self.rest().first(), Some(b'+' | b'-')));
            self.digits("a digit")?;
        }
        Ok(Json::Number(self.text[start..self.at].into()))
    }

    fn digits(&mut self, expected: &'static str) -> Result<(), Cause> {
        let count = self.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count == 0 { Err(Cause::Expected(expected)) } else { Ok(()) }
    }

    /// Counts one key or value, and gives its first byte.
    fn node(&mut self) -> Result<u8, Cause> {
        self.nodes = self.nodes.checked_sub(1).ok_or(Cause::TooManyNodes)?;
        self.token()
    }

    /// Skips blanks, and gives the next byte without passing it.
    fn token(&mut self) -> Result<u8, Cause> {
        loop {
            match *self.text.as_bytes().get(self.at).ok_or(Cause::Truncated)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Ok(byte),
            }
        }
    }

    #[inline]
    fn eat(&mut self, word: &str) -> bool {
        let found = self.rest().starts_with(word.as_bytes());
        if found {
            self.at += word.len();
        }
        found
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }
}
