//! Finds ADK's fields by their snake_case name, in whichever case the event spells them.

use std::borrow::Cow;

use ctxstore_json::{Json, Object};

/// Whether `key` is `name` or its camelCase form.
#[inline]
pub fn spells(key: &str, name: &str) -> bool {
    key == name || (key.len() < name.len() && key.bytes().eq(camel_bytes(name)))
}

pub fn camel(name: &'static str) -> Cow<'static, str> {
    if name.contains('_') { camel_bytes(name).map(char::from).collect::<String>().into() } else { name.into() }
}

fn camel_bytes(name: &str) -> impl Iterator<Item = u8> {
    let mut bytes = name.bytes();
    std::iter::from_fn(move || match bytes.next()? {
        b'_' => bytes.next().map(|byte| byte.to_ascii_uppercase()),
        byte => Some(byte),
    })
}

/// Reads that chain: what is missing, null or of another type reads as empty.
pub trait Fields<'a> {
    /// The field `name`, even if it is null.
    fn member(&self, name: &str) -> Option<&Json<'a>>;
    fn member_mut(&mut self, name: &str) -> Option<&mut Json<'a>>;

    fn field(&self, name: &str) -> &Json<'a> {
        self.member(name).unwrap_or(&Json::Null)
    }

    fn present(&self, name: &str) -> Option<&Json<'a>> {
        self.member(name).filter(|value| !value.is_null())
    }

    fn text<'s>(&'s self, name: &str) -> Cow<'s, str>
    where
        'a: 's,
    {
        self.field(name).as_text().unwrap_or_default()
    }

    fn flag(&self, name: &str) -> bool {
        self.field(name).as_bool() == Some(true)
    }

    fn integer(&self, name: &str) -> i64 {
        self.field(name).as_i64().unwrap_or_default()
    }

    fn list(&self, name: &str) -> &[Json<'a>] {
        self.field(name).as_array().unwrap_or_default()
    }
}

impl<'a> Fields<'a> for Object<'a> {
    fn member(&self, name: &str) -> Option<&Json<'a>> {
        self.iter().find(|(key, _)| spells(&key.decode(), name)).map(|(_, value)| value)
    }

    fn member_mut(&mut self, name: &str) -> Option<&mut Json<'a>> {
        self.iter_mut().find(|(key, _)| spells(&key.decode(), name)).map(|(_, value)| value)
    }
}

impl<'a> Fields<'a> for Json<'a> {
    fn member(&self, name: &str) -> Option<&Json<'a>> {
        self.as_object()?.member(name)
    }

    fn member_mut(&mut self, name: &str) -> Option<&mut Json<'a>> {
        self.as_object_mut()?.member_mut(name)
    }
}

/// The members of an object whose keys are the caller's own.
pub fn entries<'j, 'a>(map: &'j Json<'a>) -> impl Iterator<Item = (Cow<'j, str>, &'j Json<'a>)> {
    map.as_object().into_iter().flat_map(Object::iter).map(|(key, value)| (key.decode(), value))
}

/// An object of the members that are set.
pub fn object<'a, const N: usize>(members: [(&'static str, Option<Json<'a>>); N]) -> Json<'a> {
    let mut set = Vec::with_capacity(members.iter().filter(|(_, value)| value.is_some()).count());
    set.extend(members.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
    Json::Object(set.into_iter().collect())
}
