use ctxstore_json::{Json, Limits, MAX_DEPTH};
use ctxstore_proto::common as pb;

use crate::{Dialect, Error, check, fields::Fields, time, translate, typed};

/// How an ADK event with no time of its own starts when stored, so that a read can tell without parsing it.
const UNTIMED: &str = r#"{"timestamp":null"#;

/// A typed event's values may each be `MAX_DEPTH` deep, and lie a few levels inside the event.
const STORED: Limits = Limits { depth: MAX_DEPTH + 8, nodes: usize::MAX };

/// A parsed event. It borrows from the request or the stored text, and has no `Debug`, because it holds payloads.
#[derive(Clone)]
pub struct Doc<'a> {
    pub(crate) dialect: Dialect,
    /// Always an object.
    pub(crate) json: Json<'a>,
}

impl<'a> Doc<'a> {
    /// Checks an event from a caller. What passes can be read in every encoding. `sequence` is ignored.
    pub fn from_wire(event: &'a pb::Event, encoding: pb::Encoding) -> Result<Self, Error> {
        let dialect = Dialect::from(encoding);
        if dialect == Dialect::Typed {
            if !event.adk_json.is_empty() {
                return Err(Error::new("adk_json", "needs the request's encoding to name an ADK dialect"));
            }
            let doc = Self { dialect, json: typed::to_json(event)? };
            return doc.check_state().map(|()| doc);
        }
        if event.adk_json.is_empty() {
            return Err(Error::new(
                "adk_json",
                "is required with an ADK encoding; leave encoding unset for typed fields",
            ));
        }
        if let Some(field) = typed::first_set_field(event) {
            return Err(Error::new(field, "cannot be set with an ADK encoding: put it inside adk_json"));
        }
        Self::from_adk(dialect, &event.adk_json).map_err(|error| error.within("adk_json"))
    }

    fn from_adk(dialect: Dialect, text: &'a str) -> Result<Self, Error> {
        let mut json = Json::parse(text).map_err(|error| Error::new("", error))?;
        check::event(&json, dialect)?;
        if json.present("timestamp").is_none()
            && let Json::Object(members) = json
        {
            json = Json::Object([("timestamp".into(), Json::Null)].into_iter().chain(members).collect());
        }
        let doc = Self { dialect, json };
        doc.check_state().map_err(|error| error.within("actions"))?;
        Ok(doc)
    }

    /// Like `from_stored`, for text that has been outside the store and so must be checked again.
    pub fn from_export(dialect: Dialect, text: &'a str) -> Result<Self, Error> {
        if dialect != Dialect::Typed {
            return Self::from_adk(dialect, text);
        }
        let doc = Self::from_stored(dialect, text)?;
        check::event(&doc.json, dialect)?;
        doc.check_state().map(|()| doc)
    }

    /// Parses what `to_stored` wrote.
    pub fn from_stored(dialect: Dialect, stored: &'a str) -> Result<Self, Error> {
        match Json::parse_within(stored, &mut { STORED }) {
            Ok(json @ Json::Object(_)) => Ok(Self { dialect, json }),
            Ok(_) => Err(Error::new("stored event", "must be an object")),
            Err(error) => Err(Error::new("stored event", error)),
        }
    }

    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    pub fn set_id(&mut self, id: &str) {
        if let Json::Object(event) = &mut self.json {
            event.insert("id", id.to_owned());
        }
    }

    pub fn to_stored(&self) -> String {
        self.json.to_string()
    }

    /// Whether `other` is a repeat of this event: the same dialect and JSON, in any key order.
    pub fn same_as(&self, other: &Doc<'_>) -> bool {
        self.dialect == other.dialect && self.json == other.json
    }

    /// The event for a reader. `stored_time`, in seconds, is used only if the event has no time of its own.
    pub fn to_wire(&self, encoding: pb::Encoding, sequence: i64, stored_time: f64) -> pb::Event {
        match Dialect::from(encoding) {
            Dialect::Typed => typed::from_doc(self, sequence, stored_time),
            to if to == self.dialect => adk_event(sequence, with_time(self.to_stored(), to, stored_time)),
            to => adk_event(sequence, translate::event(self, to, stored_time)),
        }
    }
}

/// A stored event for a reader, as [`Doc::to_wire`] gives it. ADK JSON in the reader's own dialect is not parsed.
pub fn read(
    dialect: Dialect,
    stored: String,
    encoding: pb::Encoding,
    sequence: i64,
    stored_time: f64,
) -> Result<pb::Event, Error> {
    if dialect != Dialect::Typed && dialect == encoding.into() {
        return Ok(adk_event(sequence, with_time(stored, dialect, stored_time)));
    }
    Ok(Doc::from_stored(dialect, &stored)?.to_wire(encoding, sequence, stored_time))
}

fn adk_event(sequence: i64, adk_json: String) -> pb::Event {
    pb::Event { sequence, adk_json, ..Default::default() }
}

fn with_time(mut stored: String, dialect: Dialect, stored_time: f64) -> String {
    if stored.starts_with(UNTIMED) {
        let null = UNTIMED.len() - "null".len()..UNTIMED.len();
        stored.replace_range(null, &time::to_json(stored_time, dialect).to_string());
    }
    stored
}
