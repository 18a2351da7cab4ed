//! From the wire to the store and back.

use ctxstore_platform::{Call, Error, Read, Reply, Result, Write, check};
use ctxstore_proto::{
    common::Event,
    session::{self as pb, session_service_server::SessionService},
};
use futures::stream::BoxStream;
use prost::Message;
use tonic::{Request, Response, Status};

use crate::{
    Sessions,
    append::Append,
    lifecycle::{NewSession, Update, new_id},
    list::Whose,
    position::Revision,
    read::{MAX_PAGE, Query},
    screen::Screen,
    state,
};

const MAX_BATCH_EVENTS: usize = 10_000;
/// Screening more than this takes long enough to hold up the other calls on a thread.
const HEAVY_BYTES: usize = 512 << 10;

#[tonic::async_trait]
impl SessionService for Sessions {
    async fn create_session(&self, request: Request<pb::CreateSessionRequest>) -> Reply<pb::Session> {
        let (call, request) = Call::of(request, "session.create")?;
        let scope = call.user::<Write>(&request.app, &request.user)?;
        let encoding = check::encoding(request.encoding)?;
        let id = new_id("session", &request.session, &request.request_id)?;
        call.session(&id)?;

        let mut values = std::collections::BTreeMap::from_iter(state::from_wire("state", &request.state)?);
        if !request.state_json.is_empty() {
            let members = ctxstore_json::members(&request.state_json).map_err(|e| Error::invalid("state_json", e))?;
            values.extend(members.into_iter().map(|(key, value)| (key, Some(value))));
        }
        let new = {
            let mut screen = Screen::new(self, &scope, Some(&call));
            NewSession {
                id,
                request_id: request.request_id,
                title: screen.title(&request.title)?,
                labels: screen.labels(&request.labels)?,
                ttl: check::ttl("ttl", request.ttl)?.or(self.platform.policy(&scope).sessions.ttl),
                state: screen.state(values.into_iter().collect())?.0,
            }
        };
        self.create(&scope, &new).await?;

        let filter = pb::EventFilter { last: Some(0), ..Default::default() };
        let page =
            self.read(&scope.as_read(), Query { filter, with_session: true, ..Query::all(&new.id, encoding) }).await?;
        Ok(Response::new(page.session.unwrap_or_default()))
    }

    async fn get_session(&self, request: Request<pb::GetSessionRequest>) -> Reply<pb::GetSessionResponse> {
        let (call, request) = Call::of(request, "session.read")?;
        let scope = call.user::<Read>(&request.app, &request.user)?;
        let all = Query::all(call.session(&request.session)?, check::encoding(request.encoding)?);
        let page =
            self.read(&scope, Query { filter: request.filter.unwrap_or_default(), with_session: true, ..all }).await?;
        call.step().number("events", page.events.len());
        let crate::read::Page { session, events, next_page_token, cursor, reset, needs_window } = page;
        Ok(Response::new(pb::GetSessionResponse { session, events, next_page_token, cursor, reset, needs_window }))
    }

    async fn list_events(&self, request: Request<pb::ListEventsRequest>) -> Reply<pb::ListEventsResponse> {
        let (call, request) = Call::of(request, "session.read")?;
        let scope = call.user::<Read>(&request.app, &request.user)?;
        let query = Query {
            filter: request.filter.unwrap_or_default(),
            newest_first: request.newest_first,
            limit: check::page_size(request.page_size, MAX_PAGE, MAX_PAGE)?,
            page_token: &request.page_token,
            ..Query::all(call.session(&request.session)?, check::encoding(request.encoding)?)
        };
        let crate::read::Page { events, next_page_token, cursor, reset, needs_window, .. } =
            self.read(&scope, query).await?;
        call.step().number("events", events.len());
        Ok(Response::new(pb::ListEventsResponse { events, next_page_token, cursor, reset, needs_window }))
    }

    async fn list_sessions(&self, request: Request<pb::ListSessionsRequest>) -> Reply<pb::ListSessionsResponse> {
        let (call, request) = Call::of(request, "session.list")?;
        let whose = match request.user.as_str() {
            "" => Whose::Everyone(call.all_users(&request.app)?),
            user => Whose::User(call.user(&request.app, user)?),
        };
        let reply = self.list(whose, &request).await?;
        call.step().number("sessions", reply.sessions.len());
        Ok(Response::new(reply))
    }

    async fn update_session(&self, request: Request<pb::UpdateSessionRequest>) -> Reply<pb::Session> {
        let (call, request) = Call::of(request, "session.update")?;
        let scope = call.user::<Write>(&request.app, &request.user)?;
        let session = call.session(&request.session)?;
        for key in &request.remove_labels {
            check::id("remove_labels", key)?;
        }
        let update = {
            let mut screen = Screen::new(self, &scope, Some(&call));
            Update {
                title: request.title.as_deref().map(|title| screen.title(title)).transpose()?,
                labels: screen.labels(&request.labels)?,
                remove_labels: &request.remove_labels,
                ttl: request.ttl.map(|ttl| check::ttl("ttl", Some(ttl))).transpose()?,
            }
        };
        Ok(Response::new(self.update(&scope, session, update).await?))
    }

    async fn delete_session(&self, request: Request<pb::DeleteSessionRequest>) -> Reply<pb::DeleteSessionResponse> {
        let (call, request) = Call::of(request, "session.delete")?;
        let scope = call.user::<Write>(&request.app, &request.user)?;
        let session = call.session(&request.session)?;
        if request.cascade {
            self.authorize_cascade(&call, &request.app, &request.user)?;
        }
        let deleted = self.delete(&call, &scope, session, request.cascade).await?;
        Ok(Response::new(pb::DeleteSessionResponse { deleted }))
    }

    async fn append_event(&self, request: Request<pb::AppendEventRequest>) -> Reply<pb::AppendEventResponse> {
        let (call, request) = Call::of(request, "session.append")?;
        let pb::AppendEventRequest { app, user, session, event, encoding, expected_revision, replace } = request;
        let events = event.into_iter().collect();
        let request = pb::AppendEventsRequest { app, user, session, events, encoding, expected_revision, replace };
        let mut reply = self.append_request(&call, request, true).await?;
        Ok(Response::new(pb::AppendEventResponse { event: reply.events.pop(), revision: reply.revision }))
    }

    async fn append_events(&self, request: Request<pb::AppendEventsRequest>) -> Reply<pb::AppendEventsResponse> {
        let (call, request) = Call::of(request, "session.append")?;
        Ok(Response::new(self.append_request(&call, request, false).await?))
    }

    async fn get_state(&self, request: Request<pb::GetStateRequest>) -> Reply<pb::State> {
        let (call, request) = Call::of(request, "state.read")?;
        let scope = match request.user.as_str() {
            "" => call.app_wide(&request.app)?,
            user => call.user(&request.app, user)?,
        };
        let (state, keys) = self.shared_state(&scope, check::encoding(request.encoding)?).await?;
        call.step().number("keys", keys);
        Ok(Response::new(state))
    }

    async fn update_state(&self, request: Request<pb::UpdateStateRequest>) -> Reply<pb::UpdateStateResponse> {
        let (call, request) = Call::of(request, "state.write")?;
        let scope = match request.user.as_str() {
            "" => call.app_wide(&request.app)?,
            user => call.user(&request.app, user)?,
        };
        if request.delete.iter().any(|key| request.set.contains_key(key)) {
            return Err(Error::invalid("delete", "names a key that `set` also has").into());
        }
        let mut values = state::from_wire("set", &request.set)?;
        values.extend(request.delete.into_iter().map(|key| (key, None)));
        let (changes, redacted) = Screen::new(self, &scope, Some(&call)).state(values)?;
        self.change_shared_state(&scope, &changes).await?;
        Ok(Response::new(pb::UpdateStateResponse { redacted }))
    }

    async fn get_window(&self, request: Request<pb::GetWindowRequest>) -> Reply<pb::GetWindowResponse> {
        let (call, request) = Call::of(request, "session.window")?;
        let scope = call.user::<Read>(&request.app, &request.user)?;
        call.session(&request.session)?;
        let reply = self.window(&scope, &request).await?;
        call.step().number("events", reply.events.len()).number("tokens", reply.tokens);
        Ok(Response::new(reply))
    }

    async fn compact_session(&self, request: Request<pb::CompactSessionRequest>) -> Reply<pb::CompactSessionResponse> {
        let (call, request) = Call::of(request, "session.compact")?;
        let scope = call.user::<Write>(&request.app, &request.user)?;
        call.session(&request.session)?;
        Ok(Response::new(self.compact_request(&call, &scope, request).await?))
    }

    async fn update_compaction(&self, request: Request<pb::UpdateCompactionRequest>) -> Reply<pb::Compaction> {
        let (call, request) = Call::of(request, "session.update")?;
        let scope = call.user::<Write>(&request.app, &request.user)?;
        Ok(Response::new(self.set_compaction(&scope, call.session(&request.session)?, request.compaction).await?))
    }

    async fn rewind_session(&self, request: Request<pb::RewindSessionRequest>) -> Reply<pb::RewindSessionResponse> {
        let (call, request) = Call::of(request, "session.rewind")?;
        let scope = call.user::<Write>(&request.app, &request.user)?;
        call.session(&request.session)?;
        Ok(Response::new(self.rewind(&call, &scope, &request).await?))
    }

    async fn fork_session(&self, request: Request<pb::ForkSessionRequest>) -> Reply<pb::ForkSessionResponse> {
        let (call, request) = Call::of(request, "session.fork")?;
        let scope = call.user::<Write>(&request.app, &request.user)?;
        call.session(&request.session)?;
        Ok(Response::new(self.fork(&call, &scope, &request).await?))
    }

    type WatchSessionStream = BoxStream<'static, Result<pb::WatchSessionResponse, Status>>;

    async fn watch_session(&self, request: Request<pb::WatchSessionRequest>) -> Reply<Self::WatchSessionStream> {
        let (call, request) = Call::of(request, "session.watch")?;
        let scope = call.user::<Read>(&request.app, &request.user)?;
        call.session(&request.session)?;
        Ok(Response::new(call.stream(self.clone().watch(scope, request).await?)))
    }
}

impl Sessions {
    async fn append_request(
        &self,
        call: &Call,
        request: pb::AppendEventsRequest,
        single: bool,
    ) -> Result<pb::AppendEventsResponse> {
        let scope = call.user::<Write>(&request.app, &request.user)?;
        call.session(&request.session)?;
        let (encoding, expected) = (check::encoding(request.encoding)?, Revision::parse(&request.expected_revision)?);
        if single && request.events.is_empty() {
            return Err(Error::invalid("event", "must be set"));
        }
        if request.events.len() > MAX_BATCH_EVENTS {
            return Err(Error::too_large("events", "10,000 events"));
        }

        let heavy = request.events.iter().map(Event::encoded_len).sum::<usize>() > HEAVY_BYTES;
        let screen_all = || {
            let mut screen = Screen::new(self, &scope, Some(call));
            let field = |i| if single { "event".to_owned() } else { format!("events[{i}]") };
            let events = request.events.into_iter().enumerate();
            events.map(|(i, event)| screen.event(&field(i), &event, encoding)).collect::<Result<Vec<_>>>()
        };
        let screened = if heavy { tokio::task::block_in_place(screen_all) } else { screen_all() }?;

        let mut replies: Vec<_> = screened.iter().map(|_| pb::Appended::default()).collect();
        let mut to_store = Vec::new();
        for (reply, event) in replies.iter_mut().zip(screened) {
            if let Some(mut event) = event {
                (reply.id, reply.redacted) = (event.id.clone(), std::mem::take(&mut event.redacted));
                to_store.push(event);
            }
        }
        let (events, places) = self.distinct(&scope, to_store)?;
        let append = Append { scope, session: request.session, events, expected, replace: request.replace };
        call.step().number("events", append.events.len()).number("bytes", append.bytes());

        let applied = self.append(append).await?;
        for (reply, place) in replies.iter_mut().filter(|reply| !reply.id.is_empty()).zip(places) {
            reply.sequence = applied.sequences[place];
        }
        let last = applied.sequences.last().copied().unwrap_or_default();
        call.step().number("sequence", last).number("batch_size", applied.batch_size);
        Ok(pb::AppendEventsResponse { revision: applied.revision.to_string(), events: replies })
    }
}
