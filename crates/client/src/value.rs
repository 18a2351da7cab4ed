//! Between Rust values and the contract's `Value`.

use ctxstore_proto::common::Value;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result};

pub fn encode(value: &(impl Serialize + ?Sized)) -> Result<Value> {
    Ok(ctxstore_json::value::from_json(&serde_json::to_string(value).map_err(|_| Error::Value)?))
}

pub fn decode<T: DeserializeOwned>(value: &Value) -> Result<T> {
    serde_json::from_str(&to_json(value)?).map_err(|_| Error::Value)
}

/// The value as JSON text, exactly as it is stored.
pub fn to_json(value: &Value) -> Result<String> {
    ctxstore_json::value::to_json(value).map_err(|_| Error::Value)
}
