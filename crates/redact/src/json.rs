//! Applies rules to JSON values.

use std::borrow::Cow;
use std::ops::Range;

use ctxstore_json::{Json, Object, Str};

use crate::detect::{Keys, is_base64};
use crate::redactor::{Editable, Mode, Outcome, Redactor, Refused, Role};

impl Redactor {
    /// Screens every string, number and key in a value. Keys and nesting never change; a number that is redacted
    /// becomes a string. After a refusal the value may be partly redacted.
    pub fn json(&self, value: &mut Json<'_>, role: Role) -> Result<Outcome, Refused> {
        self.json_under("", value, role)
    }

    /// As [`Redactor::json`], for a value stored under `key`, such as a state key. The key is a clue to what the
    /// value is, and is not itself screened.
    pub fn json_under(&self, key: &str, value: &mut Json<'_>, role: Role) -> Result<Outcome, Refused> {
        let mut outcome = Outcome::default();
        self.walk(value, Keys { parent: "", key }, Mode::Store(role), &mut outcome)?;
        Ok(outcome)
    }

    /// Redacts all that is not allowed, in keys too, for a copy on its way to memory or a model.
    pub fn scrub_json(&self, value: &mut Json<'_>) -> Outcome {
        self.scrub_json_under("", value)
    }

    pub fn scrub_json_under(&self, key: &str, value: &mut Json<'_>) -> Outcome {
        let mut outcome = Outcome::default();
        self.walk(value, Keys { parent: "", key }, Mode::Scrub, &mut outcome).expect("scrubbing refuses nothing");
        outcome
    }

    fn walk(&self, value: &mut Json<'_>, keys: Keys<'_>, mode: Mode, outcome: &mut Outcome) -> Result<(), Refused> {
        match value {
            Json::Null | Json::Bool(_) => {}
            Json::String(text) if is_opaque(keys, text) => {}
            Json::String(text) => _ = self.screen(text, keys, mode, outcome)?,
            Json::Number(spelling) => {
                // Runtimes with only doubles write a whole number with `.0`.
                let mut text = Cow::Borrowed(spelling.strip_suffix(".0").unwrap_or(spelling));
                if self.screen(&mut text, keys, mode, outcome)? {
                    *value = text.into_owned().into();
                }
            }
            Json::Array(items) => items.iter_mut().try_for_each(|item| self.walk(item, keys, mode, outcome))?,
            Json::Object(object) => self.walk_object(object, keys, mode, outcome)?,
        }
        Ok(())
    }

    fn walk_object(
        &self,
        object: &mut Object<'_>,
        keys: Keys<'_>,
        mode: Mode,
        outcome: &mut Outcome,
    ) -> Result<(), Refused> {
        let key_mode = if let Mode::Store(role) = mode { Mode::Keep(role) } else { mode };
        let mut renamed = Vec::new();
        // A form's field is often written {"name": "ssn", "value": …}.
        let label = object.get("value").and_then(|_| {
            ["name", "label", "field", "key", "type"]
                .iter()
                .find_map(|key| Some(object.get(key)?.as_text()?.into_owned()))
        });
        for (index, (key, value)) in object.iter_mut().enumerate() {
            let mut key = key.decode();
            let parent = label.as_deref().filter(|_| key == "value").unwrap_or(keys.key);
            self.walk(value, Keys { parent, key: &key }, mode, outcome)?;
            if self.screen(&mut key, Keys { parent: "", key: keys.key }, key_mode, outcome)? {
                renamed.push((index, key.into_owned()));
            }
        }
        if !renamed.is_empty() {
            // The position keeps two redacted keys from becoming one.
            let (mut renamed, mut positions) = (renamed.into_iter().peekable(), 0..);
            object.edit_keys(|key| {
                let position = positions.next();
                if let Some((index, text)) = renamed.next_if(|(index, _)| Some(*index) == position) {
                    *key = format!("{text}#{}", index + 1).into();
                }
            });
        }
        Ok(())
    }
}

/// Bytes that a model's provider wants back exactly.
fn is_opaque(keys: Keys<'_>, text: &Str<'_>) -> bool {
    matches!(
        (keys.parent, keys.key),
        (_, "thought_signature" | "thoughtSignature") | ("inline_data" | "inlineData", "data")
    ) && text.decode().bytes().all(|byte| is_base64(byte) || matches!(byte, b'-' | b'_'))
}

impl Editable for Str<'_> {
    fn text(&self) -> Cow<'_, str> {
        self.decode()
    }

    fn edit(&mut self, edits: impl Iterator<Item = (Range<usize>, String)>) {
        self.replace(edits);
    }
}
