//! `ctxstore session` and `ctxstore state`.

use std::{collections::BTreeMap, time::Duration};

use ctxstore_client::{Client, retry, value};
use ctxstore_proto::{
    common::{Event, Value, part::Kind},
    session as pb,
};
use tonic::Code;

use crate::{
    output::{self, Table},
    target::{Limit, Target, pages},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List a user's sessions, or with no user the whole app's, newest first
    List(Limit),
    /// Show a session's events and state
    Show {
        session: String,
        /// Only the last so many events
        #[arg(long)]
        last: Option<u32>,
    },
    /// Print a session's events as they are stored
    Follow {
        session: String,
        /// Start with the last so many events
        #[arg(long, default_value_t = 10)]
        last: u32,
    },
    /// Delete a session's events and state
    Delete {
        session: String,
        /// Also its artifacts, and the memories that came from it alone
        #[arg(long)]
        cascade: bool,
    },
}

#[derive(clap::Args)]
pub struct StateArgs {
    /// Without one, only the user's and the app's keys
    session: Option<String>,
    #[command(flatten)]
    target: Target,
}

pub async fn run(Args { command, target }: Args) -> anyhow::Result<()> {
    let client = target.client()?;
    match command {
        Command::List(limit) => list(&client, &target, limit).await,
        Command::Show { session, last } => show(&client, &target, &session, last).await,
        Command::Follow { session, last } => follow(&client, &target, &session, last).await,
        Command::Delete { session, cascade } => {
            let (app, user) = target.owner()?;
            let request = pb::DeleteSessionRequest { app, user, session, cascade };
            let reply = client.sessions().delete_session(request).await?.into_inner();
            anyhow::ensure!(reply.deleted, "no such session");
            target.reply(&reply, "deleted")
        }
    }
}

async fn list(client: &Client, target: &Target, limit: Limit) -> anyhow::Result<()> {
    let (app, user) = (target.app()?, target.any_user());
    let request = pb::ListSessionsRequest { app, user, newest_first: true, ..Default::default() };
    let page = pages!(client, sessions.list_sessions(request).sessions);
    target.list(&limit.collect(page).await?, ["SESSION", "USER", "EVENTS", "UPDATED", "EXPIRES", "TITLE"], |s| {
        let (updated, expires) = (output::time(s.update_time), output::time(s.expire_time));
        [s.id.clone(), s.user.clone(), s.last_sequence.to_string(), updated, expires, s.title.clone()]
    })
}

async fn read(client: &Client, target: &Target, id: &str, last: Option<u32>) -> anyhow::Result<pb::GetSessionResponse> {
    let (app, user) = target.owner()?;
    let filter = pb::EventFilter { last: last.map(Into::into), ..Default::default() };
    Ok(client.session(&app, &user, id).read(filter).await?)
}

async fn show(client: &Client, target: &Target, id: &str, last: Option<u32>) -> anyhow::Result<()> {
    let reply = read(client, target, id, last).await?;
    if target.json {
        return output::message(&reply);
    }
    let session = reply.session.unwrap_or_default();
    let (events, created) =
        (output::count(session.last_sequence, "event", "events"), output::time(session.create_time));
    output::line(format!("{}: {events}, created {created}  {}", session.id, session.title).trim_end())?;
    reply.events.iter().try_for_each(print_event)?;
    let state = session.state.unwrap_or_default();
    if !state.values.is_empty() {
        output::line("")?;
        print_state(state)?;
    }
    Ok(())
}

async fn follow(client: &Client, target: &Target, id: &str, last: u32) -> anyhow::Result<()> {
    let print = |event: &Event| if target.json { output::message(event) } else { print_event(event) };
    let start = read(client, target, id, Some(last)).await?;
    start.events.iter().try_for_each(print)?;
    let (app, user) = target.owner()?;
    let mut request =
        pb::WatchSessionRequest { app, user, session: id.into(), after_cursor: start.cursor, ..Default::default() };
    loop {
        let watch = async {
            let mut replies = client.sessions().watch_session(request.clone()).await?.into_inner();
            while let Some(reply) = replies.message().await? {
                reply.events.iter().try_for_each(print)?;
                request.after_cursor = reply.cursor;
            }
            anyhow::Ok(())
        };
        // A connection that breaks in mid-stream has no code of its own.
        let passing = |status: &tonic::Status| {
            matches!(status.code(), Code::Unavailable | Code::ResourceExhausted | Code::Unknown | Code::Internal)
        };
        match watch.await {
            Err(error) if !error.downcast_ref().is_some_and(passing) => return Err(error),
            _ => tokio::time::sleep(Duration::from_millis(500)).await,
        }
    }
}

pub async fn state(StateArgs { session, target }: StateArgs) -> anyhow::Result<()> {
    let client = target.client()?;
    let state = match session {
        Some(id) => read(&client, &target, &id, Some(0)).await?.session.and_then(|s| s.state).unwrap_or_default(),
        None => {
            let request = pb::GetStateRequest { app: target.app()?, user: target.any_user(), ..Default::default() };
            retry!(client, sessions.get_state(request))?
        }
    };
    if !target.json {
        return print_state(state);
    }
    let member = |(key, value): (&String, &Value)| format!("{}:{}", ctxstore_json::quote(key), json(Some(value)));
    let members: Vec<_> = BTreeMap::from_iter(&state.values).into_iter().map(member).collect();
    Ok(output::json(&format!("{{{}}}", members.join(",")))?)
}

fn print_state(state: pb::State) -> anyhow::Result<()> {
    let mut table = Table::new(["KEY", "VALUE"]);
    BTreeMap::from_iter(state.values).into_iter().for_each(|(key, value)| table.row([key, json(Some(&value))]));
    Ok(table.print()?)
}

fn json(value: Option<&Value>) -> String {
    value.and_then(|value| value::to_json(value).ok()).unwrap_or_default()
}

/// A heading, and under it a line for each thing that the event says or does.
fn print_event(event: &Event) -> anyhow::Result<()> {
    let mut lines = Vec::new();
    for part in &event.parts {
        lines.push(match &part.kind {
            Some(Kind::Text(text)) if part.thought => format!("(thinks) {text}"),
            Some(Kind::Text(text)) => text.clone(),
            Some(Kind::ToolCall(call)) => format!("(calls {}) {}", call.name, json(call.arguments.as_ref())),
            Some(Kind::ToolResult(result)) => format!("(result of {}) {}", result.name, json(result.result.as_ref())),
            Some(Kind::InlineData(file)) => format!("({}, {})", file.mime_type, output::size(file.data.len() as i64)),
            Some(Kind::File(file)) => format!("(file) {}", file.uri),
            Some(Kind::OtherJson(json)) => json.clone(),
            None => continue,
        });
    }
    lines.extend(event.summary.iter().map(|summary| format!("(summary) {}", summary.text)));
    let sets = BTreeMap::from_iter(&event.state_delta).into_iter();
    lines.extend(sets.map(|(key, value)| format!("(sets {key}) {}", json(Some(value)))));
    lines.extend(event.state_deletes.iter().map(|key| format!("(deletes {key})")));
    let saves = BTreeMap::from_iter(&event.artifact_delta).into_iter();
    lines.extend(saves.map(|(name, version)| format!("(saves {name}) version {version}")));
    let notes = [
        ("rewinds to before", &event.rewind_before_invocation),
        ("hands over to", &event.transfer_to_agent),
        ("fails with", &event.error_code),
    ];
    lines.extend(notes.iter().filter(|(_, what)| !what.is_empty()).map(|(verb, what)| format!("({verb} {what})")));

    output::line(format!("{:>4}  {}  {}", event.sequence, output::time(event.time), event.author).trim_end())?;
    Ok(lines.iter().flat_map(|text| text.lines()).try_for_each(|text| output::line(&format!("      {text}")))?)
}
