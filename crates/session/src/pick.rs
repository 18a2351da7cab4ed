//! Reading events by sequence number, or by what changed after a cursor.

use ctxstore_platform::{Read, Result, Scope, db::Conn, page::BUDGET_BYTES};

use crate::{
    Sessions,
    position::Cursor,
    read::{MAX_PAGE, Stored},
    row::NOT_FOUND,
};

pub struct Changes {
    /// Those that were replaced come first.
    pub events: Vec<Stored>,
    /// For each event: the session's count of replacements when it was replaced, or 0.
    pub versions: Vec<i64>,
    /// Just after these events.
    pub next: Cursor,
    pub more: bool,
}

impl Sessions {
    /// About `bytes` of what lies between two cursors. With no `end`, it is the session's cursor.
    pub(crate) async fn changes(
        &self,
        conn: &Conn,
        scope: &Scope<Read>,
        from: Cursor,
        end: Option<Cursor>,
        bytes: usize,
    ) -> Result<Changes> {
        const SQL: &str = "SELECT * FROM ctx_session.changes($1, $2, $3, $4, $5, $6)";
        let (to_sequence, to_replacements) = end.map(|end| (end.sequence, end.replacements)).unzip();
        let Cursor { life, sequence, replacements } = from;
        let found = conn
            .query_opt(SQL, &[&life, &sequence, &replacements, &to_sequence, &to_replacements, &(bytes as i64)])
            .await?;
        let row = found.ok_or(NOT_FOUND)?;
        let events = self.stored_events(scope, &row).collect::<Result<Vec<_>>>()?;
        let versions: Vec<i64> = row.get::<_, Option<_>>("versions").unwrap_or_default();
        let end = Cursor { life, sequence: row.get("to_seq"), replacements: row.get("to_replacements") };
        let next = match events.last().zip(versions.last()) {
            None => end,
            Some((last, _)) if last.sequence > sequence => Cursor { sequence: last.sequence, ..end },
            Some((_, &replacements)) => Cursor { replacements, ..from },
        };
        Ok(Changes { events, versions, next, more: next != end })
    }

    /// The first of these events, as many as fit a reply.
    pub(crate) async fn pick(&self, scope: &Scope<Read>, life: i64, sequences: &[i64]) -> Result<Vec<Stored>> {
        if sequences.is_empty() {
            return Ok(Vec::new());
        }
        let sequences = &sequences[..sequences.len().min(MAX_PAGE as usize)];
        let sql = "SELECT * FROM ctx_session.pick($1, $2, $3)";
        let row = self.db.query_one(sql, &[&life, &sequences, &(BUDGET_BYTES as i64)]).await?;
        let events = self.stored_events(scope, &row).collect::<Result<Vec<_>>>()?;
        if events.is_empty() { Err(NOT_FOUND) } else { Ok(events) }
    }

    /// Visits all these events, holding few at a time.
    pub(crate) async fn each(
        &self,
        scope: &Scope<Read>,
        life: i64,
        mut sequences: &[i64],
        mut visit: impl FnMut(Stored) -> Result<()> + Send,
    ) -> Result<()> {
        while !sequences.is_empty() {
            let events = self.pick(scope, life, sequences).await?;
            sequences = &sequences[events.len()..];
            events.into_iter().try_for_each(&mut visit)?;
        }
        Ok(())
    }
}
