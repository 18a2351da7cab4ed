//! A session's digest and notes. Appends know nothing of them: a read takes in the events that are new, and stores
//! the outcome for every replica.

use std::sync::LazyLock;

use ctxstore_platform::{Error, Read, Result, Scope, db::Row};
use ctxstore_window::{Digest, Note, Notes, Ranges, Wanted};
use prost::Message;

use crate::{
    Sessions,
    position::Cursor,
    read::Stored,
    row::{self, COLUMNS, NOT_FOUND},
};

const BATCH_BYTES: usize = 4 << 20;
const NOTES_AT_ONCE: i64 = 20_000;

pub struct History {
    /// Of `COLUMNS`, with `compaction`, `inherited`, `quiet_seconds` and the state's arrays.
    pub row: Row,
    /// The session's cursor. `digest` takes in all up to it.
    pub at: Cursor,
    pub digest: Digest,
    /// Some of the newest.
    pub notes: Notes,
}

fn decode(notes: Vec<&[u8]>) -> Result<Notes> {
    notes
        .into_iter()
        .map(|note| Note::decode(note).map(|note| (note.sequence, note)).map_err(Error::internal))
        .collect()
}

impl Sessions {
    /// The session's row, with its digest as it is stored.
    pub(crate) async fn head(&self, scope: &Scope<Read>, session: &str, with_state: bool) -> Result<History> {
        static SQL: LazyLock<String> = LazyLock::new(|| {
            format!(
                "SELECT {COLUMNS}, (s).compaction, (s).inherited, keys, \"values\", digest, digested_replacements, notes,
                   date_part('epoch', now() - (s).append_time) AS quiet_seconds
                 FROM ctx_session.head($1, $2, $3, $4, $5) r(s)"
            )
        });
        let found =
            self.db.query_opt(&SQL, &[&scope.tenant(), &scope.app(), &scope.user(), &session, &with_state]).await?;
        let row = found.ok_or(NOT_FOUND)?;
        let digest =
            Digest::decode(row.get::<_, Option<&[u8]>>("digest").unwrap_or_default()).map_err(Error::internal)?;
        let replacements = row.get::<_, Option<_>>("digested_replacements").unwrap_or_default();
        let at = Cursor { life: row.get("life"), sequence: digest.through, replacements };
        Ok(History { at, digest, notes: decode(row.get("notes"))?, row })
    }

    pub(crate) async fn history(&self, scope: &Scope<Read>, session: &str, with_state: bool) -> Result<History> {
        self.catch_up(scope, self.head(scope, session, with_state).await?).await
    }

    pub(crate) async fn catch_up(&self, scope: &Scope<Read>, mut history: History) -> Result<History> {
        let end = row::cursor(&history.row);
        while history.at != end {
            let changes = self.changes(&self.db.conn().await?, scope, history.at, Some(end), BATCH_BYTES).await?;
            let note = |(event, version): (&Stored, i64)| {
                Ok((event.sequence, Note::of(&event.doc()?, event.sequence, version, event.time)))
            };
            let counted = tokio::task::spawn_blocking(move || {
                changes.events.iter().zip(changes.versions).map(note).collect::<Result<Notes>>()
            });
            let new = counted.await.map_err(Error::internal)??;
            self.take_in(&mut history, &new).await?;
            history.at = changes.next;
            self.save(&history, &new).await?;
            history.notes.extend(new);
            history.notes = history.notes.split_off(&(history.at.sequence - 1000));
        }
        Ok(history)
    }

    async fn take_in(&self, History { at, digest, .. }: &mut History, new: &Notes) -> Result<()> {
        let replaced: Ranges = new.range(..=at.sequence).map(|(sequence, _)| *sequence).collect();
        // A note that another replica has renewed no longer says what the digest took in.
        let mended = (self.notes(at.life, &replaced).await?.values())
            .all(|old| old.version <= at.replacements && digest.mend(old, &new[&old.sequence]));
        let needed = if mended { digest.needs(new) } else { Ranges::run(1, at.sequence) };
        let mut notes = self.notes(at.life, &needed).await?;
        notes.extend(new.clone());
        if mended {
            digest.advance(&notes);
        } else {
            *digest = Digest::of(&notes);
        }
        Ok(())
    }

    async fn save(&self, History { at, digest, .. }: &History, notes: &Notes) -> Result<()> {
        const SQL: &str = "SELECT ctx_session.save_notes($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)";
        let (sequences, versions, encoded): (Vec<_>, Vec<_>, Vec<_>) =
            notes.values().map(|note| (note.sequence, note.version, note.encode_to_vec())).collect();
        let uses = notes.values().flat_map(|note| {
            let (calls, results) =
                (note.calls.iter().map(|key| (key, true)), note.results.iter().map(|key| (key, false)));
            calls.chain(results).map(|(key, is_call)| (*key, is_call, note.sequence, note.version))
        });
        let uses: (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = uses.collect();
        let (digest, Cursor { life, sequence, replacements }) = (digest.encode_to_vec(), at);
        self.db
            .execute(
                SQL,
                &[
                    life,
                    sequence,
                    replacements,
                    &digest,
                    &sequences,
                    &versions,
                    &encoded,
                    &uses.0,
                    &uses.1,
                    &uses.2,
                    &uses.3,
                ],
            )
            .await
            .map(drop)
    }

    /// Of events that a digest has taken in.
    pub(crate) async fn notes(&self, life: i64, sequences: &Ranges) -> Result<Notes> {
        let mut notes = Notes::new();
        for part in sequences.chunks(NOTES_AT_ONCE) {
            let (firsts, lasts) = part.bounds();
            let row = self.db.query_one("SELECT ctx_session.notes_in($1, $2, $3)", &[&life, &firsts, &lasts]).await?;
            notes.extend(decode(row.get(0))?);
        }
        if notes.len() as i64 == sequences.count() { Ok(notes) } else { Err(NOT_FOUND) }
    }

    pub(crate) async fn wanted_notes(&self, life: i64, digest: &Digest, wanted: &Wanted) -> Result<Notes> {
        const TOOLS: &str = "SELECT ctx_session.tool_notes($1, $2, $3, $4, $5)";
        let mut notes = self.notes(life, &wanted.sequences.iter().copied().collect()).await?;
        if !wanted.tools.is_empty() {
            let (tools, sequences): (Vec<i64>, Vec<i64>) = wanted.tools.iter().copied().unzip();
            let (firsts, lasts) = digest.live.bounds();
            notes
                .extend(decode(self.db.query_one(TOOLS, &[&life, &tools, &sequences, &firsts, &lasts]).await?.get(0))?);
        }
        Ok(notes)
    }
}
