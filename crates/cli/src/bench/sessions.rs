//! The session workloads.

use std::time::Instant;

use ctxstore_client::Session;
use ctxstore_proto::{common::Encoding, session::*};
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};

use super::{
    Bench,
    data::Talk,
    timing::{Times, in_turns},
};

pub async fn append(bench: &Bench) -> anyhow::Result<()> {
    for clients in std::collections::BTreeSet::from([1, bench.args.clients]) {
        let mut writers = Vec::new();
        for _ in 0..clients {
            let session = bench.stranger();
            writers.push((session.open().await?.revision, session, Talk::new()));
        }
        let start = Instant::now();
        let write = async |(mut revision, session, mut talk): (String, Session, Talk)| {
            let (mut times, mut stub) = (Times::default(), session.client.sessions());
            while times.0.is_empty() || start.elapsed() < bench.duration() {
                revision = times.take(stub.append_event(talk.append(&session, revision))).await?.into_inner().revision;
            }
            anyhow::Ok((session, times))
        };
        let written = try_join_all(writers.into_iter().map(write)).await?;
        let (elapsed, mut all) = (start.elapsed(), Times::default());
        for (session, times) in written {
            anyhow::ensure!(session.open().await?.last_sequence == times.0.len() as i64, "appends are missing");
            all.0.extend(times.0);
        }
        bench.report(all.row_over(format!("append, {clients} at once"), elapsed));
    }
    Ok(())
}

/// Reads the last so many events, and checks that they all came.
pub async fn read(from: &Session, last: i64, encoding: Encoding) -> anyhow::Result<()> {
    let ((app, user, session), filter) = (from.key(), Some(EventFilter { last: Some(last), ..Default::default() }));
    let request = GetSessionRequest { app, user, session, filter, encoding: encoding.into() };
    let events = from.client.sessions().get_session(request).await?.get_ref().events.len();
    anyhow::ensure!(events as i64 == last, "a read gave {events} events instead of {last}");
    Ok(())
}

pub async fn window(of: &Session, options: WindowOptions) -> anyhow::Result<()> {
    let (app, user, session) = of.key();
    let request = GetWindowRequest {
        app,
        user,
        session,
        options: Some(options),
        encoding: Encoding::AdkPython.into(),
        ..Default::default()
    };
    anyhow::ensure!(!of.client.sessions().get_window(request).await?.get_ref().events.is_empty(), "a window is empty");
    Ok(())
}

pub async fn load(bench: &Bench) -> anyhow::Result<()> {
    let session = bench.stranger();
    Talk::new().fill(&session, 500).await?;
    let encodings = [(Encoding::AdkPython, "as written"), (Encoding::Unspecified, "translated to typed events")];
    let times: [_; 2] =
        in_turns(bench.duration(), async |i, times| times.take(read(&session, 500, encodings[i].0)).await).await?;
    for (times, (_, name)) in times.into_iter().zip(encodings) {
        bench.report(times.row(format!("load 500 events, {name}")));
    }
    Ok(())
}

/// Gives the session's user so many sessions in all.
pub async fn crowd(beside: &Session, count: usize) -> anyhow::Result<()> {
    let create = async |_| {
        let (app, user, _) = beside.key();
        beside
            .client
            .sessions()
            .create_session(CreateSessionRequest { app, user, ..Default::default() })
            .await
            .map(drop)
    };
    Ok(stream::iter(1..count).map(create).buffer_unordered(8).try_collect::<()>().await?)
}

pub async fn list(beside: &Session, page_size: i32, include_state: bool) -> anyhow::Result<()> {
    let (app, user, _) = beside.key();
    let mut request =
        ListSessionsRequest { app, user, page_size, include_state, newest_first: true, ..Default::default() };
    // Much state makes pages shorter.
    while request.page_size > 0 {
        let page = beside.client.sessions().list_sessions(request.clone()).await?.into_inner();
        request.page_size -= page.sessions.len() as i32;
        anyhow::ensure!(request.page_size == 0 || !page.next_page_token.is_empty(), "sessions are missing from a list");
        request.page_token = page.next_page_token;
    }
    Ok(())
}

pub async fn scale(bench: &Bench) -> anyhow::Result<()> {
    let sizes = [100, bench.args.size as usize];
    let (mut talk, sessions) = (Talk::new(), sizes.map(|_| bench.stranger()));
    for (session, size) in sessions.iter().zip(sizes) {
        talk.fill(session, size).await?;
        crowd(session, size).await?;
    }
    let report = |name: &str, times: [Times; 2]| {
        times.into_iter().zip(sizes).for_each(|(times, size)| bench.report(times.row(format!("{name}, at {size}"))));
    };
    let duration = bench.duration();
    report(
        "last 50 events",
        in_turns(duration, async |i, t| t.take(read(&sessions[i], 50, Encoding::AdkPython)).await).await?,
    );
    for (name, options) in [
        ("window of 10 turns", WindowOptions { last_turns: 10, ..Default::default() }),
        ("window of 4,000 tokens", WindowOptions { max_tokens: 4000, ..Default::default() }),
    ] {
        report(name, in_turns(duration, async |i, t| t.take(window(&sessions[i], options.clone())).await).await?);
    }
    report("page of 20 sessions", in_turns(duration, async |i, t| t.take(list(&sessions[i], 20, false)).await).await?);

    // The small session is replaced whenever the appends have doubled it.
    let (mut sessions, mut appended) = (sessions, 0);
    let append = async |i: usize, times: &mut Times| {
        if i == 0 && appended == 100 {
            (sessions[0].id, appended) = (uuid::Uuid::new_v4().to_string(), 0);
            talk.fill(&sessions[0], 100).await?;
        }
        // Whole turns, so that both get the same mix of events.
        for _ in 0..4 {
            times.take(bench.client.sessions().append_event(talk.append(&sessions[i], String::new()))).await?;
            appended += usize::from(i == 0);
        }
        Ok(())
    };
    report("append", in_turns(duration, append).await?);
    Ok(())
}
