//! Compaction settings: a session's own, or else its app's.

use std::time::Duration;

use ctxstore_platform::{Error, Result, Scope, Write, check, db::Row};
use ctxstore_proto::{common::Ttl, session::Compaction};
use ctxstore_window::compaction::has_trigger;
use serde::{Deserialize, Serialize};

use crate::Sessions;

const MAX_PROMPT_BYTES: usize = 64 << 10;

/// A session's own settings, as they are stored and exported.
#[derive(Serialize, Deserialize)]
pub struct Own {
    interval: u32,
    overlap: u32,
    token_threshold: u32,
    lull: Option<Duration>,
    keep_recent_turns: Option<u32>,
    model: String,
    prompt: String,
}

impl From<Own> for Compaction {
    fn from(Own { interval, overlap, token_threshold, lull, keep_recent_turns, model, prompt }: Own) -> Self {
        let lull = lull.and_then(|lull| lull.try_into().ok());
        Self { interval, overlap, token_threshold, lull, keep_recent_turns, model, prompt }
    }
}

/// It has the bounds of a lifetime.
pub fn duration(field: &str, duration: Option<prost_types::Duration>) -> Result<Option<Duration>> {
    Ok(check::ttl(field, Some(Ttl { duration, since_last_use: false }))?.map(|ttl| ttl.duration))
}

pub fn no_model() -> Error {
    let message =
        "the server has no model to write summaries with; set CTXSTORE_CHAT_URL, or supply the summary yourself";
    Error::refused("MODEL_NOT_CONFIGURED", message)
}

impl Sessions {
    /// From a row's column `compaction`.
    pub(crate) fn own_compaction<A>(&self, scope: &Scope<A>, row: &Row) -> Result<Option<Own>> {
        let Some(stored) = row.get("compaction") else { return Ok(None) };
        serde_json::from_str(&self.platform.load(scope, stored)?)
            .map_err(|_| Error::internal("stored settings are damaged"))
    }

    pub(crate) fn compaction<A>(&self, scope: &Scope<A>, row: &Row) -> Result<Compaction> {
        Ok(self.own_compaction(scope, row)?.map_or_else(|| self.app_compaction(scope), Into::into))
    }

    fn app_compaction<A>(&self, scope: &Scope<A>) -> Compaction {
        let app = &self.platform.policy(scope).compaction;
        Compaction::from(Own {
            interval: app.interval.unwrap_or_default(),
            overlap: app.overlap,
            token_threshold: app.token_threshold.unwrap_or_default(),
            lull: app.lull,
            keep_recent_turns: app.keep_recent_turns,
            model: app.model.clone().unwrap_or_default(),
            prompt: app.prompt.clone().unwrap_or_default(),
        })
    }

    /// Checks settings, and redacts and encrypts them as a title is.
    pub(crate) fn screen_compaction(&self, scope: &Scope<Write>, settings: Compaction) -> Result<Vec<u8>> {
        let Compaction { interval, overlap, token_threshold, lull, keep_recent_turns, model, prompt } = settings;
        if overlap > 0 && interval == 0 {
            return Err(Error::invalid("compaction.overlap", "has no effect without `interval`"));
        }
        if prompt.len() > MAX_PROMPT_BYTES {
            return Err(Error::too_large("compaction.prompt", "64 KiB"));
        }
        check::name("compaction.model", &model, check::MAX_ID_BYTES)?;
        let (lull, screened) =
            (duration("compaction.lull", lull)?, self.platform.policy(scope).redactor().text(&prompt)?);
        let own =
            Own { interval, overlap, token_threshold, lull, keep_recent_turns, model, prompt: screened.text.into() };
        Ok(self.platform.store(scope, serde_json::to_string(&own).expect("it is plain data"), screened.seal))
    }

    pub(crate) async fn set_compaction(
        &self,
        scope: &Scope<Write>,
        session: &str,
        settings: Option<Compaction>,
    ) -> Result<Compaction> {
        const SQL: &str = "UPDATE ctx_session.sessions SET compaction = $2 WHERE life = $1 RETURNING compaction";
        if settings.as_ref().is_some_and(has_trigger) && self.platform.chat.is_none() {
            return Err(no_model());
        }
        let stored = settings.map(|settings| self.screen_compaction(scope, settings)).transpose()?;
        self.patiently(|| async {
            let tx = self.begin(scope).await?;
            let life = self.lock(&tx, scope, session).await?.life;
            let row = tx.query_one(SQL, &[&life, &stored]).await?;
            tx.commit().await?;
            self.nudges.add(life, scope.clone(), session);
            self.compaction(scope, &row)
        })
        .await
    }
}
