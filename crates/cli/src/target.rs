//! The options that say which deployment, app and user a command is for, and how it prints.

use std::time::Duration;

use anyhow::Context;
use ctxstore_client::{Client, Config};

use crate::output::{self, Table};

#[derive(clap::Args)]
#[command(next_help_heading = "Target")]
pub struct Target {
    /// The deployment [default: CTXSTORE_URI, or ctxstore://127.0.0.1:7410]
    #[arg(long, global = true)]
    uri: Option<String>,
    #[arg(long, global = true, env = "CTXSTORE_APP")]
    app: Option<String>,
    #[arg(long, global = true, env = "CTXSTORE_USER")]
    user: Option<String>,
    /// Print JSON, one object a line
    #[arg(long, global = true)]
    pub json: bool,
}

/// The deployment at `uri`, or else the one that the client settings name.
pub fn connect(uri: Option<&str>) -> anyhow::Result<Client> {
    let config = uri.map_or_else(Config::from_env, Config::new)?;
    // A person is waiting, and would rather hear that nothing listens.
    Ok(Client::new(&Config { patience: Duration::from_secs(1), ..config })?)
}

impl Target {
    pub fn client(&self) -> anyhow::Result<Client> {
        connect(self.uri.as_deref())
    }

    pub fn app(&self) -> anyhow::Result<String> {
        self.app.clone().context("name an app with --app or CTXSTORE_APP")
    }

    pub fn owner(&self) -> anyhow::Result<(String, String)> {
        Ok((self.app()?, self.user.clone().context("name a user with --user or CTXSTORE_USER")?))
    }

    /// Empty stands for all of them.
    pub fn any_app(&self) -> String {
        self.app.clone().unwrap_or_default()
    }

    pub fn any_user(&self) -> String {
        self.user.clone().unwrap_or_default()
    }

    pub fn list<M: prost::Name, const N: usize>(
        &self,
        items: &[M],
        headings: [&str; N],
        row: impl Fn(&M) -> [String; N],
    ) -> anyhow::Result<()> {
        if self.json {
            return items.iter().try_for_each(output::message);
        }
        let mut table = Table::new(headings);
        items.iter().for_each(|item| table.row(row(item)));
        Ok(table.print()?)
    }

    pub fn reply(&self, reply: &impl prost::Name, text: &str) -> anyhow::Result<()> {
        if self.json { output::message(reply) } else { Ok(output::line(text)?) }
    }
}

#[derive(clap::Args, Clone, Copy)]
pub struct Limit {
    /// At most so many; 0 for all
    #[arg(long, short = 'n', default_value_t = 100)]
    limit: usize,
}

impl Limit {
    pub const NONE: Self = Self { limit: 0 };

    /// Follows page tokens. `page` takes a token and a size, and gives items and the next token.
    pub async fn collect<T>(
        self,
        page: impl AsyncFn(String, i32) -> ctxstore_client::Result<(Vec<T>, String)>,
    ) -> anyhow::Result<Vec<T>> {
        let limit = if self.limit == 0 { usize::MAX } else { self.limit };
        let (mut all, mut token) = (Vec::new(), String::new());
        loop {
            let (items, next) = page(token, (limit - all.len()).min(1000) as i32).await?;
            all.extend(items);
            if next.is_empty() {
                return Ok(all);
            }
            if all.len() >= limit {
                eprintln!("there may be more than these {limit}; see --limit");
                return Ok(all);
            }
            token = next;
        }
    }
}

/// `pages!(client, sessions.list_sessions(request).sessions)`: a listing, as [`Limit::collect`] takes it.
macro_rules! pages {
    ($client:ident, $service:ident . $method:ident ($request:ident) . $items:ident) => {
        async |page_token, page_size| {
            let mut request = $request.clone();
            (request.page_token, request.page_size) = (page_token, page_size);
            ctxstore_client::retry!($client, $service.$method(request)).map(|page| (page.$items, page.next_page_token))
        }
    };
}
pub(crate) use pages;
