//! The state that an event sets and deletes.

use std::{borrow::Cow, collections::BTreeSet};

use ctxstore_json::{Json, Str};

use crate::{
    Doc, Error,
    fields::{Fields, entries},
};

const TEMP: &str = "temp:";

impl<'a> Doc<'a> {
    /// Removes `temp:` keys from the delta and the deletes, and returns their names.
    pub fn strip_temp(&mut self) -> Vec<String> {
        let mut removed = Vec::new();
        let mut keep = |key: &Str<'_>| {
            let key = key.decode();
            let is_temp = key.starts_with(TEMP);
            if is_temp {
                removed.push(key.into_owned());
            }
            !is_temp
        };
        if let Some(Json::Object(delta)) = self.json.member_mut("actions").and_then(|it| it.member_mut("state_delta")) {
            delta.retain(|key, _| keep(key));
        }
        if let Some(Json::Array(deletes)) = self.json.get_mut("ctxstore").and_then(|it| it.member_mut("state_deletes"))
        {
            deletes.retain(|key| key.as_str().is_none_or(&mut keep));
        }
        removed
    }

    /// Each changed key once, with the JSON text of its value, or `None` if it is deleted.
    pub fn state_changes(&self) -> Vec<(String, Option<String>)> {
        let deleted = self.deleted_keys();
        let sets = entries(self.state_delta()).filter(|(key, _)| !deleted.contains(key));
        let mut changes: Vec<_> = sets.map(|(key, value)| (key.into_owned(), Some(value.to_string()))).collect();
        changes.extend(deleted.into_iter().map(|key| (key.into_owned(), None)));
        changes
    }

    pub(crate) fn state_delta(&self) -> &Json<'a> {
        self.actions().field("state_delta")
    }

    pub(crate) fn state_deletes(&self) -> &[Json<'a>] {
        self.json.field("ctxstore").list("state_deletes")
    }

    fn deleted_keys(&self) -> BTreeSet<Cow<'_, str>> {
        self.state_deletes().iter().filter_map(Json::as_text).collect()
    }

    pub(crate) fn check_state(&self) -> Result<(), Error> {
        let set_keys = self.state_delta().as_object().into_iter().flat_map(|delta| delta.iter().map(|(key, _)| key));
        if set_keys.chain(self.state_deletes().iter().filter_map(Json::as_str)).any(Str::has_lone_surrogate) {
            return Err(Error::new("state_delta", "a key has a lone surrogate"));
        }
        // Null beside a delete is how an ADK view shows one, and such a view may be appended again.
        let deleted = self.deleted_keys();
        if entries(self.state_delta()).any(|(key, value)| !value.is_null() && deleted.contains(&key)) {
            return Err(Error::new("state_delta", "sets a key that state_deletes also names"));
        }
        Ok(())
    }
}
