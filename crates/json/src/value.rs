//! Between JSON and the contract's `Value`.

use ctxstore_proto::common::{Value, value::Kind};

use crate::{Cause, Error, Json, Limits};

/// The compact JSON text of `value`.
pub fn to_json(value: &Value) -> Result<String, Error> {
    Ok(to_tree(value, &mut Limits::default())?.to_string())
}

/// The `Value` for JSON text that this crate wrote.
pub fn from_json(text: &str) -> Value {
    // Arrays and objects travel as they are, so they need no parse.
    match (!text.starts_with(['{', '['])).then(|| Json::parse(text)) {
        Some(Ok(scalar)) => from_tree(&scalar),
        _ => Value { kind: Some(Kind::Json(text.to_owned())) },
    }
}

pub fn to_tree<'a>(value: &'a Value, limits: &mut Limits) -> Result<Json<'a>, Error> {
    match value.kind.as_ref().ok_or(Cause::Unset)? {
        Kind::Text(text) => Ok(text.as_str().into()),
        Kind::Integer(integer) => Ok((*integer).into()),
        Kind::Number(number) => Json::float(*number),
        Kind::Boolean(flag) => Ok((*flag).into()),
        Kind::Json(text) => Json::parse_within(text, limits),
    }
}

pub fn from_tree(json: &Json<'_>) -> Value {
    let plain = match json {
        Json::Bool(flag) => Some(Kind::Boolean(*flag)),
        Json::String(text) => text.decode_exact().map(|text| Kind::Text(text.into_owned())),
        // A plain field is used only if sending it back would give the same spelling.
        Json::Number(digits) => match json.as_i64() {
            Some(integer) => (digits != "-0").then_some(Kind::Integer(integer)),
            None => json.as_f64().filter(|number| Json::float(*number).as_ref() == Ok(json)).map(Kind::Number),
        },
        Json::Null | Json::Array(_) | Json::Object(_) => None,
    };
    Value { kind: Some(plain.unwrap_or_else(|| Kind::Json(json.to_string()))) }
}
