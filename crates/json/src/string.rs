use std::{borrow::Cow, fmt::Write, ops::Range};

/// A JSON string, held as it was written between its quotes and decoded only on demand.
///
/// Strings are equal if they hold the same code points, however those are escaped.
#[derive(Clone, Debug)]
pub struct Str<'a> {
    raw: Cow<'a, str>,
    escaped: bool,
}

/// `text` as a JSON string, quotes included.
pub fn quote(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 2);
    out.push('"');
    escape(text, &mut out);
    out.push('"');
    out
}

impl<'a> Str<'a> {
    /// The string that decodes to `text`.
    pub fn new(text: impl Into<Cow<'a, str>>) -> Self {
        let text = text.into();
        if plain_len(text.as_bytes()) == text.len() {
            return Self { raw: text, escaped: false };
        }
        let mut raw = String::with_capacity(text.len() + 16);
        escape(&text, &mut raw);
        Self { raw: raw.into(), escaped: true }
    }

    /// `raw` has been checked by the parser.
    pub(crate) fn parsed(raw: &'a str, escaped: bool) -> Self {
        Self { raw: raw.into(), escaped }
    }

    /// The text between the quotes, escapes included.
    pub fn raw(&self) -> &str {
        &self.raw
    }

    pub fn is_empty(&self) -> bool {
        self.raw.is_empty()
    }

    /// The text, with U+FFFD for each lone surrogate.
    pub fn decode(&self) -> Cow<'_, str> {
        if !self.escaped {
            return Cow::Borrowed(&self.raw);
        }
        let mut text = String::with_capacity(self.raw.len());
        for (_, piece) in self.pieces() {
            match piece {
                Piece::Plain(plain) => text.push_str(plain),
                Piece::Escape(point) => text.push(lossy(point)),
            }
        }
        text.into()
    }

    /// The text, or `None` if it has a lone surrogate, which no Rust or protobuf string can hold.
    pub fn decode_exact(&self) -> Option<Cow<'_, str>> {
        (!self.has_lone_surrogate()).then(|| self.decode())
    }

    pub fn has_lone_surrogate(&self) -> bool {
        self.escaped && self.pieces().any(|(_, piece)| matches!(piece, Piece::Escape(0xD800..=0xDFFF)))
    }

    /// Replaces byte ranges of the decoded text, and leaves the rest as it was written.
    ///
    /// # Panics
    /// Unless the ranges ascend, do not overlap, and lie on character boundaries of [`Str::decode`].
    pub fn replace<T: AsRef<str>>(&mut self, edits: impl IntoIterator<Item = (Range<usize>, T)>) {
        let mut edits = edits.into_iter().peekable();
        if edits.peek().is_none() {
            return;
        }
        let mut out = String::with_capacity(self.raw.len());
        let mut kept_from = 0;
        let mut raw_offset = self.raw_offsets();
        for (range, text) in edits {
            out.push_str(&self.raw[kept_from..raw_offset(range.start)]);
            escape(text.as_ref(), &mut out);
            kept_from = raw_offset(range.end);
        }
        drop(raw_offset);
        out.push_str(&self.raw[kept_from..]);
        *self = Self { escaped: out.contains('\\'), raw: out.into() };
    }

    /// Appends `other`, lone surrogates included.
    pub fn push(&mut self, other: &Str<'_>) {
        self.raw.to_mut().push_str(&other.raw);
        self.escaped |= other.escaped;
    }

    pub fn into_owned(self) -> Str<'static> {
        Str { raw: self.raw.into_owned().into(), escaped: self.escaped }
    }

    /// Bytes that are equal exactly when the strings are. Unlike `decode`, they tell lone surrogates apart.
    pub(crate) fn identity(&self) -> Cow<'_, [u8]> {
        if !self.escaped {
            return self.raw.as_bytes().into();
        }
        let mut bytes = Vec::with_capacity(self.raw.len());
        for (_, piece) in self.pieces() {
            match piece {
                Piece::Plain(plain) => bytes.extend(plain.as_bytes()),
                Piece::Escape(point) => match char::from_u32(point) {
                    Some(c) => bytes.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
                    // 0xFF occurs in no UTF-8 text.
                    None => bytes.extend([0xFF, (point >> 8) as u8, point as u8]),
                },
            }
        }
        bytes.into()
    }

    pub(crate) fn is_escaped(&self) -> bool {
        self.escaped
    }

    /// Maps ascending offsets of the decoded text to offsets of the raw text, in one pass over it.
    fn raw_offsets(&self) -> impl FnMut(usize) -> usize {
        let mut pieces = self.pieces().peekable();
        let mut passed = 0;
        move |offset| {
            while let Some((start, piece)) = pieces.peek() {
                let len = match piece {
                    Piece::Plain(plain) => plain.len(),
                    Piece::Escape(point) => lossy(*point).len_utf8(),
                };
                if offset < passed + len {
                    assert!(offset == passed || matches!(piece, Piece::Plain(_)), "range splits a character");
                    return start + (offset - passed);
                }
                passed += len;
                pieces.next();
            }
            assert_eq!(offset, passed, "range ends past the text");
            self.raw.len()
        }
    }

    /// Runs of plain text and single escapes, each with its offset in the raw text.
    fn pieces(&self) -> impl Iterator<Item = (usize, Piece<'_>)> {
        let mut at = 0;
        std::iter::from_fn(move || {
            let (start, rest) = (at, &self.raw[at..]);
            let (piece, len) = match plain_len(rest.as_bytes()) {
                0 => unescape(rest.as_bytes()).map(|(point, len)| (Piece::Escape(point), len))?,
                len => (Piece::Plain(&rest[..len]), len),
            };
            at += len;
            Some((start, piece))
        })
    }
}

impl<'b> PartialEq<Str<'b>> for Str<'_> {
    #[inline]
    fn eq(&self, other: &Str<'b>) -> bool {
        self.raw == other.raw || ((self.escaped || other.escaped) && self.identity() == other.identity())
    }
}

impl Eq for Str<'_> {}

impl PartialEq<str> for Str<'_> {
    #[inline]
    fn eq(&self, text: &str) -> bool {
        if !self.escaped {
            return self.raw == text;
        }
        // An escape takes at most six bytes for each byte that it stands for, so a long key is never decoded in vain.
        self.raw.len() <= text.len().saturating_mul(6) && *self.identity() == *text.as_bytes()
    }
}

impl<'a> From<&'a str> for Str<'a> {
    fn from(text: &'a str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Str<'_> {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

enum Piece<'a> {
    Plain(&'a str),
    /// A code point, which may be a lone surrogate.
    Escape(u32),
}

fn lossy(point: u32) -> char {
    char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER)
}

/// The number of bytes before the first quote, backslash or control character. It tests eight bytes at a time.
#[inline]
pub(crate) fn plain_len(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let (words, tail) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        // Subtraction sets the top bit of an ASCII byte that is too small; the lowest such bit is always a true hit.
        let quote = (word ^ (ONES * 0x22)).wrapping_sub(ONES);
        let backslash = (word ^ (ONES * 0x5C)).wrapping_sub(ONES);
        let hits = (quote | backslash | word.wrapping_sub(ONES * 0x20)) & !word & (ONES * 0x80);
        if hits != 0 {
            return index * 8 + hits.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..0x20)).count()
}

/// The code point and length of the escape that `bytes` starts with. A surrogate pair is one escape.
pub(crate) fn unescape(bytes: &[u8]) -> Option<(u32, usize)> {
    let short = match bytes.get(1)? {
        byte @ (b'"' | b'\\' | b'/') => *byte,
        b'b' => 8,
        b'f' => 12,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        _ => {
            let first = utf16_unit(bytes)?;
            if let 0xD800..=0xDBFF = first
                && let Some(second @ 0xDC00..=0xDFFF) = utf16_unit(&bytes[6..])
            {
                return Some((0x10000 + ((first - 0xD800) << 10) + (second - 0xDC00), 12));
            }
            return Some((first, 6));
        }
    };
    Some((short.into(), 2))
}

fn utf16_unit(bytes: &[u8]) -> Option<u32> {
    let digits = bytes.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, digit| Some(unit * 16 + char::from(*digit).to_digit(16)?))
}

fn escape(mut text: &str, out: &mut String) {
    loop {
        let (plain, rest) = text.split_at(plain_len(text.as_bytes()));
        out.push_str(plain);
        match rest.as_bytes().first() {
            None => return,
            Some(b'"') => out.push_str("\\\""),
            Some(b'\\') => out.push_str("\\\\"),
            Some(b'\n') => out.push_str("\\n"),
            Some(b'\r') => out.push_str("\\r"),
            Some(b'\t') => out.push_str("\\t"),
            Some(byte) => write!(out, "\\u{byte:04x}").expect("a String takes any write"),
        }
        text = &rest[1..];
    }
}
