//! Writing summaries. Each one stands for all that came before it, so a window holds one however long a session runs.

use ctxstore_platform::{Call, Error, Result, Scope, Write, chat::Prompt, check};
use ctxstore_proto::session as pb;
use ctxstore_window::{
    Notes, Ranges,
    compaction::{self, Cause, Transcript},
};

use crate::{
    Sessions,
    history::History,
    rewind::{event_id, sequence_of},
    row::NOT_FOUND,
    settings::no_model,
    summary::{Draft, outdated},
};

const MAX_SUMMARY_BYTES: usize = 1 << 20;
/// How far back an overlap can reach.
const MAX_OVERLAP_EVENTS: usize = 1000;

impl Sessions {
    pub(crate) async fn compact_request(
        &self,
        call: &Call,
        scope: &Scope<Write>,
        request: pb::CompactSessionRequest,
    ) -> Result<pb::CompactSessionResponse> {
        let (encoding, id) = (check::encoding(request.encoding)?, event_id("summary", &request.request_id)?);
        let own = !request.summary.is_empty();
        if request.summary.len() > MAX_SUMMARY_BYTES {
            return Err(Error::too_large("summary", "1 MiB"));
        }
        if own && request.summary.trim().is_empty() {
            return Err(Error::invalid("summary", "has only white space"));
        }
        if !own && self.platform.chat.is_none() {
            return Err(no_model());
        }
        let (read, session) = (scope.as_read(), &request.session);
        let history = self.history(&read, session, false).await?;
        let life = history.at.life;

        let mut stored = sequence_of(&self.db.conn().await?, life, &id).await?;
        if stored.is_none()
            && let Some(end) = self.requested_end(scope, &history, &request).await?
        {
            if own {
                let draft = Draft { id: id.clone(), text: request.summary, end, seal: false };
                stored = self.store_summary(call, scope, &history, &draft).await?;
            } else if request.wait {
                stored = self.compact(call, scope, session, life, Cause::Request(end)).await?;
            } else {
                self.queue_compaction(scope, &history, Cause::Request(end), Some(call)).await?;
                return Ok(pb::CompactSessionResponse { summary: None, queued: true });
            }
        }
        // An earlier try may have done the work.
        self.db.confirm_earlier_commits().await?;
        let summary = self.pick(&read, life, stored.as_slice()).await?.pop();
        Ok(pb::CompactSessionResponse { summary: summary.map(|it| it.into_wire(encoding)).transpose()?, queued: false })
    }

    /// The last event to cover, or `None` if there is nothing new.
    async fn requested_end(
        &self,
        scope: &Scope<Write>,
        History { row, at, digest, .. }: &History,
        request: &pb::CompactSessionRequest,
    ) -> Result<Option<i64>> {
        if !(0..=at.sequence).contains(&request.end_sequence) {
            return Err(Error::invalid(
                "end_sequence",
                format_args!("lies outside the session, which has {} events", at.sequence),
            ));
        }
        if digest.is_undone(request.end_sequence) {
            return Err(outdated());
        }
        let (settings, open) = (self.compaction(scope, row)?, self.notes(at.life, &digest.open).await?);
        let end = match request.end_sequence {
            0 => {
                compaction::before_recent(&open, request.keep_recent_turns.or(settings.keep_recent_turns).unwrap_or(0))
            }
            given => given,
        };
        Ok(compaction::due(digest, &open, &settings, Cause::Request(end)))
    }

    /// Has the model write summaries until none is due. Returns the last one's sequence number.
    pub(crate) async fn compact(
        &self,
        call: &Call,
        scope: &Scope<Write>,
        session: &str,
        life: i64,
        cause: Cause,
    ) -> Result<Option<i64>> {
        let mut last = None;
        loop {
            let history = self.history(&scope.as_read(), session, false).await?;
            if history.at.life != life {
                return Err(NOT_FOUND);
            }
            let settings = self.compaction(scope, &history.row)?;
            let wanted = match cause {
                Cause::Growth => compaction::watches_growth(&settings) && self.platform.chat.is_some(),
                Cause::Lull => compaction::until_lull(&settings, history.row.get("quiet_seconds"))
                    .is_some_and(|rest| rest.is_zero()),
                Cause::Request(end) => !history.digest.is_undone(end),
            };
            if !wanted {
                return Ok(last);
            }
            let open = self.notes(life, &history.digest.open).await?;
            let Some(end) = compaction::due(&history.digest, &open, &settings, cause) else { return Ok(last) };
            let draft = self.draft(scope, &history, &settings, &open, end).await?;
            last = self.store_summary(call, scope, &history, &draft).await?.or(last);
        }
    }

    /// One call of the model. It covers less than `end` if the model cannot read that much at once.
    async fn draft(
        &self,
        scope: &Scope<Write>,
        History { at, digest, .. }: &History,
        settings: &pb::Compaction,
        open: &Notes,
        end: i64,
    ) -> Result<Draft> {
        let chat = self.platform.chat.as_ref().ok_or_else(no_model)?;
        let mut sequences = compaction::stretch(open, end);
        let end = sequences.last().copied().unwrap_or(end);
        if settings.overlap > 0 {
            let covered = digest.live.up_to(digest.last_covered().min(end));
            let newest: Vec<_> = covered.iter().rev().take(MAX_OVERLAP_EVENTS).collect();
            let notes = self.notes(at.life, &Ranges::from_iter(newest.into_iter().rev())).await?;
            sequences.extend(compaction::overlap(&notes, settings.overlap));
        }
        sequences.extend(digest.covers.iter().map(|cover| cover.sequence));
        sequences.sort_unstable();
        sequences.dedup();

        let (redactor, mut transcript, mut seal) =
            (self.platform.policy(scope).redactor(), Transcript::default(), false);
        self.each(&scope.as_read(), at.life, &sequences, |event| {
            seal |= event.sealed;
            tokio::task::block_in_place(|| event.doc().map(|doc| transcript.add(&doc, redactor)))
        })
        .await?;
        let instructions =
            if settings.prompt.is_empty() { compaction::PROMPT.into() } else { redactor.scrub(&settings.prompt) };
        let model = Some(settings.model.as_str()).filter(|model| !model.is_empty());
        let text = chat
            .complete(Prompt { model, instructions: &instructions, input: &transcript.into_input(), schema: None })
            .await?;
        if text.len() > MAX_SUMMARY_BYTES {
            return Err(Error::unavailable("MODEL_REPLY_UNUSABLE", "the summary is over 1 MiB"));
        }
        Ok(Draft { id: event_id("summary", "")?, text, end, seal })
    }
}
