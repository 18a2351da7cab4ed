//! GetWindow: loads what `ctxstore_window::select` asks for, and then the events that it chose.

use ctxstore_event::Doc;
use ctxstore_platform::{Error, Read, Result, Scope, check, page};
use ctxstore_policy::ProviderStorage;
use ctxstore_proto::{
    common::{Encoding, Event},
    session as pb,
};
use ctxstore_window::{Digest, Known, Notes, Plan, Ranges, present, select, tool_key};
use prost::Message;

use crate::{Sessions, history::History, read::Stored, row::NOT_FOUND, settings};

const MAX_COVERED_TURNS: i32 = 1000;
/// Choosing among more notes than this takes long enough to hold up the other calls on a thread.
const HEAVY_NOTES: usize = 5000;

/// The session's life, its last event at the first page, and how many of the window's events were sent.
type Position = (i64, i64, usize);

fn check_options(options: &pb::WindowOptions) -> Result<()> {
    let cache = options.cache.clone().unwrap_or_default();
    let numbers = [
        ("last_turns", options.last_turns.into()),
        ("max_tokens", options.max_tokens),
        ("step_turns", options.step_turns.into()),
        ("covered_turns", options.covered_turns.into()),
        ("cache.min_tokens", cache.min_tokens),
        ("cache.max_uses", cache.max_uses.into()),
    ];
    if let Some((name, _)) = numbers.iter().find(|(_, number)| *number < 0) {
        return Err(Error::invalid(format!("options.{name}"), "must not be negative"));
    }
    if options.covered_turns > MAX_COVERED_TURNS {
        return Err(Error::too_large("options.covered_turns", "1,000 turns"));
    }
    check::name("options.branch", &options.branch, 64 << 10)?;
    settings::duration("options.cache.ttl", cache.ttl).map(drop)
}

impl Sessions {
    pub(crate) async fn window(
        &self,
        scope: &Scope<Read>,
        request: &pb::GetWindowRequest,
    ) -> Result<pb::GetWindowResponse> {
        let (options, encoding) = (request.options.clone().unwrap_or_default(), check::encoding(request.encoding)?);
        check_options(&options)?;
        let identity = (scope.app(), scope.user(), &request.session, options.encode_to_vec(), request.encoding);
        let position: Option<Position> = page::position(&identity, &request.page_token)?;
        let mut history = self.history(scope, &request.session, position.is_none()).await?;
        let (life, through, sent) = position.unwrap_or((history.at.life, history.at.sequence, 0));
        if life != history.at.life || !(0..=history.at.sequence).contains(&through) {
            return Err(NOT_FOUND);
        }
        let mut notes = std::mem::take(&mut history.notes);
        if through < history.at.sequence {
            notes = self.notes(life, &Ranges::run(1, through)).await?;
            history.digest = Digest::of(&notes);
        }
        let plan = self.plan(life, &history.digest, &options, notes).await?;
        let merged = present::merged_range(&plan, encoding);

        let mut reply = pb::GetWindowResponse::default();
        if position.is_none() {
            reply = self.describe(scope, &history, &plan, encoding).await?;
            self.add_handles(scope, &history, &plan, &options, merged.is_some(), &mut reply).await?;
        }
        let mut bytes = reply.encoded_len();
        let summaries: Vec<_> = plan.summaries.iter().map(|cover| cover.sequence).collect();
        let first_summary = if merged.is_some() { summaries.len() - 1 } else { 0 };
        let all = summaries[first_summary..].iter().copied().chain(plan.events.iter().map(|item| item.sequence));
        let rest: Vec<_> = all.skip(sent).collect();
        for stored in self.pick(scope, life, &rest).await? {
            let event = match merged.filter(|_| summaries.last() == Some(&stored.sequence)) {
                Some(range) => self.merge(scope, life, &summaries[..first_summary], stored, range, encoding).await?,
                None => self.trim(scope, &plan, stored)?.into_wire(encoding)?,
            };
            bytes += event.encoded_len() + 8;
            if bytes > page::BUDGET_BYTES && (position.is_none() || !reply.events.is_empty()) {
                break;
            }
            reply.events.push(event);
        }
        if reply.events.len() < rest.len() {
            reply.next_page_token = page::token(&identity, &(life, through, sent + reply.events.len()));
        }
        Ok(reply)
    }

    async fn plan(&self, life: i64, digest: &Digest, options: &pb::WindowOptions, notes: Notes) -> Result<Plan> {
        let mut known = Known::default();
        known.add(notes, Default::default());
        loop {
            let choose = || select(digest, options, &known);
            match if known.count() > HEAVY_NOTES { tokio::task::block_in_place(choose) } else { choose() } {
                Ok(plan) => return Ok(plan),
                Err(wanted) => known.add(self.wanted_notes(life, digest, &wanted).await?, wanted.tools),
            }
        }
    }

    /// A first page, without events and handles.
    async fn describe(
        &self,
        scope: &Scope<Read>,
        history: &History,
        plan: &Plan,
        encoding: Encoding,
    ) -> Result<pb::GetWindowResponse> {
        let row = &history.row;
        let mut session = pb::Session { state: Some(self.state(scope, row, encoding)?), ..self.session(scope, row)? };
        if row.get("idle") {
            session.expire_time = self.touch(history.at.life).await?.or(session.expire_time);
        }
        let compaction = self.compaction(scope, row)?;
        Ok(pb::GetWindowResponse {
            session: Some(session),
            cursor: history.at.to_string(),
            tokens: plan.tokens,
            over_budget: plan.over_budget,
            left_out: Some(plan.left_out.clone()),
            compaction_needs_model: ctxstore_window::compaction::has_trigger(&compaction)
                && self.platform.chat.is_none(),
            compaction: Some(compaction),
            ..Default::default()
        })
    }

    /// Takes out the results that have no call, and the handles that the app denies.
    fn trim(&self, scope: &Scope<Read>, plan: &Plan, mut stored: Stored) -> Result<Stored> {
        let item = plan.events.binary_search_by_key(&stored.sequence, |item| item.sequence);
        let orphans = item.map_or(&[][..], |i| &plan.events[i].orphans);
        let denied = self.platform.policy(scope).provider_storage == ProviderStorage::Denied;
        if denied || !orphans.is_empty() {
            let mut doc = stored.doc()?;
            doc.remove_tool_results(|result| orphans.contains(&tool_key(result)));
            if denied {
                doc.remove_provider_handles();
            }
            stored.json = doc.to_stored();
        }
        Ok(stored)
    }

    /// The summary `last`, with the texts of the `earlier` ones before its own.
    async fn merge(
        &self,
        scope: &Scope<Read>,
        life: i64,
        earlier: &[i64],
        last: Stored,
        (start, end): (f64, f64),
        encoding: Encoding,
    ) -> Result<Event> {
        let mut texts = Vec::new();
        let mut add = |stored: &Stored| stored.doc().map(|doc| texts.extend(doc.summary().map(|summary| summary.text)));
        self.each(scope, life, earlier, |stored| add(&stored)).await?;
        add(&last)?;
        let (text, event) = (texts.join("\n\n"), last.into_wire(encoding)?);
        let mut doc = Doc::from_stored(encoding.into(), &event.adk_json).map_err(Error::internal)?;
        doc.restate_summary(&text, start, end);
        Ok(Event { sequence: event.sequence, adk_json: doc.to_stored(), ..Event::default() })
    }
}
