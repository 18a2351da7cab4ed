//! `ctxstore memory`.

use ctxstore_client::{Client, retry};
use ctxstore_proto::memory::{self as pb, Memory};

use crate::{
    output,
    target::{Limit, Target, pages},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Act on the app's curated knowledge, and not on a user's memories
    #[arg(long, global = true)]
    app_wide: bool,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Search by words and meaning, best first
    Search {
        #[arg(required = true)]
        query: Vec<String>,
        /// At most so many
        #[arg(long, short = 'n', default_value_t = 10)]
        limit: i32,
        #[command(flatten)]
        filter: Filter,
    },
    /// List memories, newest first
    List {
        #[command(flatten)]
        limit: Limit,
        /// Also those that were superseded or rewound
        #[arg(long)]
        retired: bool,
        #[command(flatten)]
        filter: Filter,
    },
    /// Add a fact
    Add {
        text: String,
        /// A category of the placement policy, or your own label
        #[arg(long)]
        category: Option<String>,
    },
    /// Remember what was said in a stored session
    Ingest { session: String },
    /// Replace a memory's text; the old one stays as a revision
    Correct {
        id: String,
        #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
        text: String,
    },
    /// List a memory's revisions, newest first
    History { id: String },
    /// Make an earlier revision the live one
    RollBack { id: String, revision: i64 },
    /// Forget for good: one memory, those that match a filter, or all
    #[command(group(clap::ArgGroup::new("which").required(true).multiple(true)
        .args(["id", "all", "categories", "sessions", "authors"])))]
    Forget {
        #[arg(conflicts_with_all = ["all", "Filter"])]
        id: Option<String>,
        #[arg(long, conflicts_with = "Filter")]
        all: bool,
        /// Do not ask before forgetting more than one
        #[arg(long, short)]
        yes: bool,
        #[command(flatten)]
        filter: Filter,
    },
}

#[derive(clap::Args)]
struct Filter {
    /// Only memories of this category; may be repeated
    #[arg(long = "category", value_name = "CATEGORY")]
    categories: Vec<String>,
    /// Only memories from this session; may be repeated
    #[arg(long = "session", value_name = "SESSION")]
    sessions: Vec<String>,
    /// Only what this author said; may be repeated
    #[arg(long = "author", value_name = "AUTHOR")]
    authors: Vec<String>,
}

impl Filter {
    fn wire(self) -> Option<pb::Filter> {
        let Self { categories, sessions, authors } = self;
        Some(pb::Filter { categories, sessions, authors, ..Default::default() })
    }
}

pub async fn run(Args { command, app_wide, target }: Args) -> anyhow::Result<()> {
    let client = target.client()?;
    let (app, user) = if app_wide { (target.app()?, String::new()) } else { target.owner()? };
    let revised = |memory: Memory| target.reply(&memory, &format!("{} is at revision {}", memory.id, memory.revision));
    let forgot = |reply: pb::ForgetResponse| {
        target.reply(&reply, &format!("forgot {}", output::count(reply.forgotten, "memory", "memories")))
    };
    match command {
        Command::Search { query, limit, filter } => {
            let (query, filter) = (query.join(" "), filter.wire());
            let request = pb::SearchMemoriesRequest { app, user, app_wide, query, limit, filter, ..Default::default() };
            search(&client, &target, request).await
        }
        Command::List { limit, retired: include_retired, filter } => {
            let (filter, rest) = (filter.wire(), pb::ListMemoriesRequest { newest_first: true, ..Default::default() });
            let request = pb::ListMemoriesRequest { app, user, app_wide, filter, include_retired, ..rest };
            let page = pages!(client, memories.list_memories(request).memories);
            list(&target, &limit.collect(page).await?)
        }
        Command::History { id } => {
            let request = pb::ListMemoryRevisionsRequest { app, user, app_wide, id, ..Default::default() };
            let page = pages!(client, memories.list_memory_revisions(request).memories);
            list(&target, &Limit::NONE.collect(page).await?)
        }
        Command::Add { text, category } => {
            let memories = vec![pb::NewMemory { text, category: category.unwrap_or_default(), ..Default::default() }];
            let reply =
                retry!(client, memories.add_memories(pb::AddMemoriesRequest { app, user, app_wide, memories }))?;
            let verb = |added: &pb::Added| if added.created { "added" } else { "already known as" };
            reply.memories.iter().try_for_each(|added| {
                target.reply(added, &format!("{} {}{}", verb(added), added.id, super::redactions(&added.redacted)))
            })
        }
        Command::Ingest { session } => {
            let reply = retry!(
                client,
                memories.ingest_session(pb::IngestSessionRequest { app, user, session, options: None })
            )?;
            let added = output::count(reply.added, "new turn", "new turns");
            target.reply(&reply, &format!("took {added}{}", super::redactions(&reply.redacted)))
        }
        Command::Correct { id, text } => {
            let request = pb::CorrectMemoryRequest { app, user, app_wide, id, text, ..Default::default() };
            revised(retry!(client, memories.correct_memory(request))?)
        }
        Command::RollBack { id, revision } => {
            let request = pb::RollBackMemoryRequest { app, user, app_wide, id, revision };
            revised(retry!(client, memories.roll_back_memory(request))?)
        }
        Command::Forget { id: Some(id), .. } => {
            let reply = client.memories().delete_memory(pb::DeleteMemoryRequest { app, user, app_wide, id }).await?;
            anyhow::ensure!(reply.get_ref().forgotten > 0, "no such memory");
            forgot(reply.into_inner())
        }
        Command::Forget { id: None, all, yes, filter } => {
            if !yes {
                let whose = if app_wide { &app } else { &user };
                output::confirm(&format!("Forget {} memory of {whose}?", if all { "every" } else { "each matching" }))?;
            }
            let request =
                pb::ForgetMemoriesRequest { app, user, app_wide, all, filter: filter.wire().filter(|_| !all) };
            forgot(retry!(client, memories.forget_memories(request))?)
        }
    }
}

async fn search(client: &Client, target: &Target, request: pb::SearchMemoriesRequest) -> anyhow::Result<()> {
    let reply = retry!(client, memories.search_memories(request))?;
    if !reply.words_only.is_empty() {
        eprintln!("ranked by words alone: {}", output::inert(&reply.words_only));
    } else if reply.missing_vectors > 0 {
        eprintln!(
            "{} could so far be found by words alone",
            output::count(reply.missing_vectors, "memory", "memories")
        );
    }
    target.list(&reply.hits, ["SCORE", "ID", "TIME", "CATEGORY", "AUTHOR", "TEXT"], |hit| {
        let Memory { id, time, category, author, text, .. } = hit.memory.clone().unwrap_or_default();
        [format!("{:.2}", hit.score), id, output::time(time), category, author, text]
    })
}

fn list(target: &Target, memories: &[Memory]) -> anyhow::Result<()> {
    target.list(memories, ["ID", "REVISION", "STATE", "KIND", "TIME", "CATEGORY", "AUTHOR", "TEXT"], |memory| {
        let kind = output::variant(memory.kind().as_str_name(), "KIND_");
        let Memory { id, revision, retirement, time, category, author, text, .. } = memory.clone();
        let state = retirement.map_or("live".into(), |ended| output::variant(ended.cause().as_str_name(), "CAUSE_"));
        [id, revision.to_string(), state, kind, output::time(time), category, author, text]
    })
}
