//! The one way that content comes in, whether in a single call, a stream or an import.

use aws_lc_rs::digest::{SHA256, digest};
use ctxstore_json::Json;
use ctxstore_platform::{Error, Result, Scope, Write};
use ctxstore_proto::{MAX_MESSAGE_BYTES, artifact::Kind};
use ctxstore_redact::{Outcome, Redactor, Role};
use tokio::sync::OwnedSemaphorePermit;

use crate::{
    blobs::{INLINE_BYTES, Writer, interrupted},
    draft::Draft,
    objects::SEGMENT_BYTES,
    store::{Saved, Store},
    version::OCTET_STREAM,
};

pub struct Intake<'a> {
    pub draft: Draft,
    store: &'a Store,
    scope: Scope<Write>,
    writer: Writer,
    received: u64,
    /// Set while the content must be text, or is screened if it is.
    utf8: Option<Utf8>,
    /// Nothing says whether it is text, so it is taken for text until it proves not to be.
    untyped: bool,
    /// Text that must be seen whole before any of it is stored.
    held: Option<Vec<u8>>,
    /// `None` if the content is in memory already.
    slots: Option<Vec<OwnedSemaphorePermit>>,
}

impl<'a> Intake<'a> {
    pub fn new(store: &'a Store, scope: Scope<Write>, draft: Draft, streamed: bool) -> Self {
        let mut writer = Writer::new(store.blobs.clone(), scope.clone());
        if draft.version.sensitive {
            writer.encrypt();
        }
        let (kind, mime_type) = (draft.version.kind, essence(&draft.version.mime_type));
        let untyped = kind == Kind::Bytes && ["", OCTET_STREAM].contains(&mime_type.as_str());
        let textual = kind == Kind::Text || untyped || kind == Kind::Bytes && is_textual(&mime_type);
        let held = (kind == Kind::TextJson || textual && draft.redactor.is_some()).then(Vec::new);
        let utf8 = (kind == Kind::Text || held.is_some()).then(Utf8::default);
        Self { draft, store, scope, writer, received: 0, utf8, untyped, held, slots: streamed.then(Vec::new) }
    }

    /// Waits for the sender's next message, unless it takes too long or the upload can no longer be published.
    pub async fn wait_for<T>(&self, message: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            message = unless_idle(self.store, message) => message,
            () = self.writer.lost() => Err(interrupted()),
        }
    }

    pub async fn push(&mut self, data: &[u8]) -> Result<()> {
        let limits = self.store.blobs.limits;
        self.received += data.len() as u64;
        if self.received > 0 && matches!(self.draft.version.kind, Kind::Pointer | Kind::Tombstone) {
            return Err(Error::invalid("data", "a pointer has no content"));
        }
        if self.received > limits.max_bytes {
            return Err(Error::too_large("content", format_args!("{} MiB", limits.max_bytes >> 20)));
        }
        if self.utf8.as_mut().is_some_and(|utf8| !utf8.push(data)) {
            self.not_text().await?;
        }
        if self.held.is_some() && self.received > MAX_MESSAGE_BYTES as u64 {
            return Err(Error::too_large("content", "64 MiB for text that is redacted or sent as JSON"));
        }

        if let Some(slots) = self.slots.as_mut().filter(|_| self.received > INLINE_BYTES as u64) {
            let needed = if self.held.is_some() { (self.received as usize).div_ceil(SEGMENT_BYTES) } else { 1 };
            slots.truncate(needed);
            while slots.len() < needed.min(limits.max_streams) {
                slots.push(self.store.blobs.slot().await?);
            }
        }
        match &mut self.held {
            Some(held) => held.extend_from_slice(data),
            None => self.writer.write(data).await?,
        }
        Ok(())
    }

    async fn not_text(&mut self) -> Result<()> {
        if !self.untyped {
            let why = if self.draft.version.kind == Kind::Bytes { ", since its category is redacted" } else { "" };
            return Err(Error::invalid("content", format_args!("text must be UTF-8{why}")));
        }
        self.utf8 = None;
        self.writer.write(&self.held.take().unwrap_or_default()).await
    }

    pub async fn publish(mut self) -> Result<Saved> {
        if self.utf8.as_ref().is_some_and(|utf8| !utf8.partial.is_empty()) {
            self.not_text().await?;
        }
        let Self { mut draft, mut writer, held, slots: _slots, .. } = self;
        let was_held = held.is_some();
        if let Some(held) = held {
            let (kind, redactor, checksums) = (draft.version.kind, draft.redactor.take(), draft.checksums.clone());
            let screening = tokio::task::spawn_blocking(move || {
                verify(&checksums, digest(&SHA256, &held).as_ref())?;
                screen(kind, redactor.as_ref(), String::from_utf8(held).expect("it was checked on its way in"))
            });
            let (kind, text, outcome) = screening.await.map_err(Error::internal)??;
            if outcome.seal {
                writer.encrypt();
            }
            draft.version.kind = kind;
            draft.screened.merge(outcome);
            writer.write(text.as_bytes()).await?;
        }

        let written = writer.finish().await?;
        if !was_held {
            verify(&draft.checksums, &written.sha256)?;
        }
        if draft.tombstone_if_empty && written.size == 0 {
            draft.version.kind = Kind::Tombstone;
        }
        if !matches!(draft.version.kind, Kind::Pointer | Kind::Tombstone) {
            (draft.version.size, draft.version.sha256) = (written.size, written.sha256.clone());
        }
        self.store.publish(&self.scope, draft, written).await
    }
}

pub async fn unless_idle<T>(store: &Store, message: impl Future<Output = T>) -> Result<T> {
    let idle = store.blobs.limits.idle;
    tokio::time::timeout(idle, message).await.map_err(|_| {
        Error::refused("UPLOAD_IDLE", format!("the upload sent nothing for {}", humantime::format_duration(idle)))
    })
}

fn verify(expected: &[Vec<u8>], actual: &[u8]) -> Result<()> {
    if expected.iter().any(|checksum| checksum != actual) {
        return Err(Error::refused("CHECKSUM_MISMATCH", "the content that arrived does not have the given SHA-256"));
    }
    Ok(())
}

fn screen(kind: Kind, redactor: Option<&Redactor>, text: String) -> Result<(Kind, String, Outcome)> {
    if kind != Kind::TextJson {
        let Some(redactor) = redactor else { return Ok((kind, text, Outcome::default())) };
        let screened = redactor.text(&text)?;
        let outcome = Outcome { redacted: screened.redacted, seal: screened.seal };
        return Ok((kind, screened.text.into_owned(), outcome));
    }
    let string = text.trim_start().starts_with('"').then(|| Json::parse(&text).ok()).flatten();
    let mut string = string.ok_or_else(|| Error::invalid("text_json", "must be one JSON string"))?;
    let outcome = redactor.map(|redactor| redactor.json(&mut string, Role::Message)).transpose()?.unwrap_or_default();
    Ok(match string.as_str().and_then(|string| string.decode_exact()) {
        Some(plain) => (Kind::Text, plain.into_owned(), outcome),
        None => (Kind::TextJson, string.to_string(), outcome),
    })
}

/// A MIME type without its parameters.
fn essence(mime_type: &str) -> String {
    mime_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// Agents often save a table or a report as bytes with such a type.
fn is_textual(mime_type: &str) -> bool {
    const FORMATS: &[&str] =
        &["json", "jsonl", "ndjson", "xml", "yaml", "toml", "csv", "sql", "javascript", "sh", "rfc822", "pem-file"];
    let format = mime_type.rsplit(['/', '+']).next().unwrap_or_default();
    mime_type.starts_with("text/") || FORMATS.contains(&format.trim_start_matches("x-"))
}

/// Checks text that may be cut in the middle of a character.
#[derive(Default)]
struct Utf8 {
    /// The start of a character whose end has not come.
    partial: Vec<u8>,
}

impl Utf8 {
    /// False once no continuation could make the text valid.
    fn push(&mut self, mut data: &[u8]) -> bool {
        while !self.partial.is_empty()
            && let Some(&byte) = data.split_off_first()
        {
            self.partial.push(byte);
            match str::from_utf8(&self.partial) {
                Ok(_) => self.partial.clear(),
                Err(error) if error.error_len().is_some() => return false,
                Err(_) => {}
            }
        }
        match str::from_utf8(data) {
            Err(error) if error.error_len().is_some() => return false,
            Err(error) => self.partial = data[error.valid_up_to()..].into(),
            Ok(_) => {}
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn text_is_judged_the_same_wherever_it_is_cut() {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..5_000 {
            let mut bytes = "aé東𝄞\0é𝄞".as_bytes().to_vec();
            bytes.truncate(rng.random_range(1..=bytes.len()));
            if rng.random() {
                let at = rng.random_range(0..bytes.len());
                bytes[at] = rng.random();
            }
            let mut utf8 = Utf8::default();
            let valid = bytes.chunks(rng.random_range(1..6)).all(|chunk| utf8.push(chunk)) && utf8.partial.is_empty();
            assert_eq!(valid, str::from_utf8(&bytes).is_ok(), "{bytes:?}");
        }
    }

    #[test]
    fn textual_types_are_told_from_binary_ones() {
        for text in ["Text/CSV; charset=utf-8", "application/json", "application/x-ndjson", "image/svg+xml"] {
            assert!(is_textual(&essence(text)), "{text}");
        }
        for binary in
            ["image/png", "application/pdf", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"]
        {
            assert!(!is_textual(&essence(binary)), "{binary}");
        }
    }
}
