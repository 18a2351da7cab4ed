//! Rewrites a value field by field: key case, time unit and base64 alphabet. Nothing moves.

use ctxstore_json::{Json, Object, Str};

use crate::{
    Dialect, binary,
    fields::{camel, object},
    schema::{self, Field, Shape},
    time,
};

#[derive(Clone, Copy)]
pub struct Converter {
    pub from: Dialect,
    pub to: Dialect,
}

impl Converter {
    /// `None` leaves the value out: nulls, which TypeScript takes for values, and what Python would refuse.
    pub fn value<'a>(self, json: &Json<'a>, shape: &Shape) -> Option<Json<'a>> {
        match (shape, json) {
            (Shape::Payload(_, shape) | Shape::Unchecked(shape), _) => self.value(json, shape),
            (Shape::Outcome, Json::Object(_)) => Some(json.clone()),
            // A typed event leaves out what is unset, so its null is a tool's real result.
            (Shape::Outcome, _) if !json.is_null() || self.from == Dialect::Typed => {
                Some(object([("result", Some(json.clone()))]))
            }
            (_, Json::Null) => None,
            _ if !shape.fits(json) => self.foreign(json),
            (Shape::Bytes, _) => binary::decode(json).map(|bytes| binary::encode(&bytes, self.to)),
            (Shape::Time(mark), _) => Some(time::to_json(time::seconds(json, self.from, *mark)?, self.to)),
            (Shape::List(shape), Json::Array(items)) => {
                Some(Json::Array(items.iter().filter_map(|item| self.value(item, shape)).collect()))
            }
            (Shape::Map(shape), Json::Object(map)) => {
                let entries = map.iter().filter_map(|(key, item)| Some((key.clone(), self.value(item, shape)?)));
                Some(Json::Object(entries.collect()))
            }
            (Shape::Record(fields), Json::Object(record)) => Some(self.record(record, fields, |name| self.key(name))),
            (Shape::SnakeRecord(fields), Json::Object(record)) => Some(self.record(record, fields, |name| name.into())),
            _ => Some(json.clone()),
        }
    }

    /// The reader's spelling of a field's name.
    pub fn key<'a>(self, name: &'static str) -> Str<'a> {
        if self.to == Dialect::TypeScript { Str::new(camel(name)) } else { Str::new(name) }
    }

    fn record<'a>(self, record: &Object<'a>, fields: &[Field], spell: impl Fn(&'static str) -> Str<'a>) -> Json<'a> {
        let members = record.iter().filter_map(|(key, member)| match schema::find(fields, key) {
            Some(index) => Some((spell(fields[index].0), self.value(member, &fields[index].1)?)),
            None => Some((key.clone(), self.foreign(member)?)),
        });
        Json::Object(members.collect())
    }

    /// What the schema does not describe passes unchanged, but not to Python, which ignores or refuses it.
    fn foreign<'a>(self, json: &Json<'a>) -> Option<Json<'a>> {
        (self.to != Dialect::Python).then(|| json.clone())
    }
}
