//! Corrections and rollbacks.

use ctxstore_platform::{Call, Error, Result, Scope, Write, check};
use ctxstore_proto::memory as pb;

use crate::{
    Memories,
    memory::{Memory, NOT_FOUND},
    screen,
};

impl Memories {
    pub(crate) async fn correct(
        &self,
        call: &Call,
        scope: &Scope<Write>,
        request: &pb::CorrectMemoryRequest,
    ) -> Result<Memory> {
        let policy = self.platform.policy(scope);
        let (text, metadata) = (screen::text(&request.text, &request.text_json)?, screen::metadata(&request.metadata)?);
        let ttl = check::ttl("ttl", request.ttl)?;
        let id = check::id("id", &request.id)?;
        let mut edit = self.edit_existing(scope).await?.ok_or(NOT_FOUND)?;
        edit.load(&[id], &[]).await?;
        let old = edit.get(id).ok_or(NOT_FOUND)?.clone();

        let mut new = old.clone();
        new.text = text.unwrap_or(new.text);
        new.category = request.category.clone().unwrap_or(new.category);
        request.remove_metadata.iter().for_each(|key| _ = new.metadata.remove(key));
        new.metadata.extend(metadata);
        screen::check_metadata(&new.metadata)?;
        new.clean(policy, &mut call.step())?;
        let retention = new.place(policy, &mut call.step())?;
        let refiled = new.category != old.category;
        if (request.ttl.is_some() && retention.is_none()) || (refiled && retention.is_some()) {
            new.keep_for(retention, ttl, edit.now);
        }
        new.expire_time = new.expiry_after_use(edit.now).or(new.expire_time);

        // The retry of a correction that was made finds a later revision, and nothing left to change.
        let same = new.says_the_same(&old);
        let retried = same && request.expected_revision == old.revision - 1;
        if ![0, old.revision].contains(&request.expected_revision) && !retried {
            return Err(Error::Stale { current: old.revision.to_string() });
        }
        if same {
            edit.update(new.clone());
        } else {
            new = edit.revise(old, new, edit.now);
        }
        edit.commit().await.map(|()| new)
    }

    pub(crate) async fn roll_back(&self, call: &Call, scope: &Scope<Write>, id: &str, revision: i64) -> Result<Memory> {
        const SQL: &str =
            "SELECT key, body, expire_time FROM ctx_memory.memories WHERE id = $2 AND scope + 0 = $1 AND revision = $3";
        if revision < 1 {
            return Err(Error::invalid("revision", "must be 1 or more"));
        }
        let policy = self.platform.policy(scope);
        let mut edit = self.edit_existing(scope).await?.ok_or(NOT_FOUND)?;
        edit.load(&[id], &[]).await?;
        let old = edit.get(id).ok_or(NOT_FOUND)?.clone();
        let earlier =
            Memory::from_row(&edit.tx.query_opt(SQL, &[&edit.scope, &id, &revision]).await?.ok_or(NOT_FOUND)?)?;

        // The policy may have changed since that revision was stored.
        let mut new = Memory { retirement: None, idle_millis: old.idle_millis, ..earlier };
        new.clean(policy, &mut call.step())?;
        let retention = new.place(policy, &mut call.step())?;
        if old.is_live() && new.says_the_same(&old) {
            return edit.commit().await.map(|()| old);
        }
        if new.category != old.category && retention.is_some() {
            new.keep_for(retention, None, edit.now);
        }
        new.expire_time = new.expiry_after_use(edit.now).or(new.expire_time);
        let new = edit.revise(old, new, edit.now);
        edit.commit().await.map(|()| new)
    }
}
