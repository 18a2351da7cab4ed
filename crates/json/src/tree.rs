use std::borrow::Cow;

use crate::{Cause, Error, Object, Str};

/// A JSON value that borrows from the text it was parsed from.
///
/// Equality ignores key order and how strings are escaped, but not how numbers are spelt: `1.0` is not `1`.
#[derive(Clone, Debug, Default)]
pub enum Json<'a> {
    #[default]
    Null,
    Bool(bool),
    /// The number as it was written. It must be valid JSON.
    Number(Cow<'a, str>),
    String(Str<'a>),
    Array(Vec<Json<'a>>),
    Object(Object<'a>),
}

impl<'a> Json<'a> {
    /// The shortest number that reads back as `number`, always with a fraction or an exponent.
    pub fn float(number: f64) -> Result<Self, Error> {
        if number.is_finite() { Ok(Self::Number(format!("{number:?}").into())) } else { Err(Cause::NotFinite.into()) }
    }

    /// The value of `key`, if this is an object that has it.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Json<'a>> {
        self.as_object()?.get(key)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Json<'a>> {
        self.as_object_mut()?.get_mut(key)
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    /// A number written with no fraction or exponent, if it fits.
    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Number(digits) = self { digits.parse().ok() } else { None }
    }

    /// The nearest double to a number, unless that is infinite.
    pub fn as_f64(&self) -> Option<f64> {
        if let Self::Number(digits) = self { digits.parse().ok().filter(|n: &f64| n.is_finite()) } else { None }
    }

    pub fn as_str(&self) -> Option<&Str<'a>> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The decoded text of a string; see [`Str::decode`].
    pub fn as_text(&self) -> Option<Cow<'_, str>> {
        self.as_str().map(Str::decode)
    }

    pub fn as_array(&self) -> Option<&[Json<'a>]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    pub fn as_object(&self) -> Option<&Object<'a>> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    pub fn as_object_mut(&mut self) -> Option<&mut Object<'a>> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    pub fn into_owned(self) -> Json<'static> {
        match self {
            Self::Null => Json::Null,
            Self::Bool(flag) => Json::Bool(flag),
            Self::Number(digits) => Json::Number(digits.into_owned().into()),
            Self::String(text) => Json::String(text.into_owned()),
            Self::Array(items) => Json::Array(items.into_iter().map(Self::into_owned).collect()),
            Self::Object(object) => {
                Json::Object(object.into_iter().map(|(key, value)| (key.into_owned(), value.into_owned())).collect())
            }
        }
    }

    /// Compact JSON text.
    #[expect(clippy::inherent_to_string, reason = "with Display, `%value` would put a payload in a span")]
    pub fn to_string(&self) -> String {
        let mut out = String::with_capacity(self.written_len());
        self.write(&mut out);
        out
    }

    /// Appends compact JSON text to `out`.
    pub fn write(&self, out: &mut String) {
        match self {
            Self::Null => out.push_str("null"),
            Self::Bool(flag) => out.push_str(if *flag { "true" } else { "false" }),
            Self::Number(digits) => out.push_str(digits),
            Self::String(text) => write_string(text, out),
            Self::Array(items) => {
                out.push('[');
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        out.push(',');
                    }
                    item.write(out);
                }
                out.push(']');
            }
            Self::Object(object) => {
                out.push('{');
                for (index, (key, value)) in object.iter().enumerate() {
                    if index > 0 {
                        out.push(',');
                    }
                    write_string(key, out);
                    out.push(':');
                    value.write(out);
                }
                out.push('}');
            }
        }
    }

    /// The length of the compact text, in bytes.
    pub fn written_len(&self) -> usize {
        match self {
            Self::Null | Self::Bool(true) => 4,
            Self::Bool(false) => 5,
            Self::Number(digits) => digits.len(),
            Self::String(text) => text.raw().len() + 2,
            Self::Array(items) => 1 + items.iter().map(|item| item.written_len() + 1).sum::<usize>().max(1),
            Self::Object(object) => {
                1 + object.iter().map(|(key, value)| key.raw().len() + value.written_len() + 4).sum::<usize>().max(1)
            }
        }
    }
}

fn write_string(text: &Str<'_>, out: &mut String) {
    out.push('"');
    out.push_str(text.raw());
    out.push('"');
}

impl<'b> PartialEq<Json<'b>> for Json<'_> {
    fn eq(&self, other: &Json<'b>) -> bool {
        match (self, other) {
            (Self::Null, Json::Null) => true,
            (Self::Bool(ours), Json::Bool(theirs)) => ours == theirs,
            (Self::Number(ours), Json::Number(theirs)) => ours == theirs,
            (Self::String(ours), Json::String(theirs)) => ours == theirs,
            (Self::Array(ours), Json::Array(theirs)) => ours == theirs,
            (Self::Object(ours), Json::Object(theirs)) => ours == theirs,
            _ => false,
        }
    }
}

impl Eq for Json<'_> {}

macro_rules! json_from {
    ($($source:ty => $convert:expr),* $(,)?) => {$(
        impl<'a> From<$source> for Json<'a> {
            fn from(source: $source) -> Self {
                $convert(source)
            }
        }
    )*};
}

json_from! {
    bool => Json::Bool,
    i64 => |integer: i64| Json::Number(integer.to_string().into()),
    &'a str => |text| Json::String(Str::new(text)),
    String => |text| Json::String(Str::new(text)),
    Str<'a> => Json::String,
    Vec<Json<'a>> => Json::Array,
    Object<'a> => Json::Object,
}
