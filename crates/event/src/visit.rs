//! Finds the places in an event that may hold private data.

use ctxstore_json::Json;

use crate::{
    Doc,
    schema::{self, Shape},
};

/// Where a payload lies. All but `Text` are data that code may depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place<'k> {
    /// A string for people or models to read: a text part or thought, summary, transcription or error message.
    Text,
    /// A tool's arguments, or code that the model wants run.
    ToolArguments,
    /// A tool's result, or the output of code.
    ToolResult,
    /// The value of this state key.
    State(&'k str),
    NodeOutput,
    /// The whole metadata object of the event or of a part.
    Metadata,
    /// The hint or payload of a request for confirmation.
    Confirmation,
    AuthConfig,
    AgentState,
    /// File names and addresses, grounding sources, widgets and the like.
    Other,
    /// The value of a field with this name, which this release does not know.
    Unknown(&'k str),
}

impl<'a> Doc<'a> {
    /// Calls `visit` once for each payload, in written order, until it fails. It should keep the value's JSON type.
    ///
    /// Ids, names, times, keys of ADK's own structure, signatures and base64 data are never visited.
    pub fn visit_payloads<E>(
        &mut self,
        mut visit: impl FnMut(Place<'_>, &mut Json<'a>) -> Result<(), E>,
    ) -> Result<(), E> {
        walk(&mut self.json, &schema::EVENT, &mut visit)
    }
}

fn walk<'a, E>(
    json: &mut Json<'a>,
    shape: &Shape,
    visit: &mut impl FnMut(Place<'_>, &mut Json<'a>) -> Result<(), E>,
) -> Result<(), E> {
    match (shape, json) {
        (_, Json::Null) => Ok(()),
        (Shape::Payload(place, _), json) => visit(*place, json),
        (Shape::Unchecked(shape), json) => walk(json, shape, visit),
        (Shape::State, Json::Object(delta)) => {
            delta.iter_mut().try_for_each(|(key, value)| visit(Place::State(&key.decode()), value))
        }
        (Shape::List(shape), Json::Array(items)) => items.iter_mut().try_for_each(|item| walk(item, shape, visit)),
        (Shape::Map(shape), Json::Object(map)) => map.iter_mut().try_for_each(|(_, item)| walk(item, shape, visit)),
        (Shape::Record(fields) | Shape::SnakeRecord(fields), Json::Object(record)) => {
            record.iter_mut().try_for_each(|(key, value)| match schema::find(fields, key) {
                Some(index) => walk(value, &fields[index].1, visit),
                None => visit(Place::Unknown(&key.decode()), value),
            })
        }
        (shape, json) if shape.fits(json) => Ok(()),
        // An unchecked field of an unexpected type could hold anything.
        (_, json) => visit(Place::Other, json),
    }
}
