//! Requests built from the compiled contract, and sent as bare bytes.

use std::{collections::HashMap, sync::LazyLock};

use prost::{
    Message,
    encoding::{self, WireType},
};
use prost_types::{
    DescriptorProto, FieldDescriptorProto, FileDescriptorSet, MethodDescriptorProto,
    field_descriptor_proto::{Label, Type},
};
use serde_json::Value;
use tonic::Status;

use crate::support::Wire;

static FILES: LazyLock<FileDescriptorSet> = LazyLock::new(|| Message::decode(ctxstore_proto::DESCRIPTORS).unwrap());

static MESSAGES: LazyLock<HashMap<String, &DescriptorProto>> = LazyLock::new(|| {
    let mut waiting: Vec<_> =
        FILES.file.iter().map(|file| (format!(".{}", file.package()), &file.message_type)).collect();
    let mut all = HashMap::new();
    while let Some((prefix, messages)) = waiting.pop() {
        for message in messages {
            let name = format!("{prefix}.{}", message.name());
            waiting.push((name.clone(), &message.nested_type));
            all.insert(name, message);
        }
    }
    all
});

pub struct Rpc {
    path: String,
    pub method: &'static MethodDescriptorProto,
}

pub fn rpcs() -> Vec<Rpc> {
    let mut all = Vec::new();
    for file in &FILES.file {
        for service in &file.service {
            let path =
                |method: &MethodDescriptorProto| format!("/{}.{}/{}", file.package(), service.name(), method.name());
            all.extend(service.method.iter().map(|method| Rpc { path: path(method), method }));
        }
    }
    all
}

/// A field, and the message that has it.
#[derive(Clone, Copy)]
pub struct Hop {
    pub message: &'static DescriptorProto,
    pub field: &'static FieldDescriptorProto,
}

impl Hop {
    /// Such as `Event.author`. A map is a list of entries, so its keys are `StateDeltaEntry.key`.
    pub fn name(&self) -> String {
        format!("{}.{}", self.message.name(), self.field.name())
    }

    pub fn is_list(&self) -> bool {
        self.field.label() == Label::Repeated
    }
}

/// The way to each field of a message, at any depth, that is no message itself.
pub fn leaves(message: &str) -> Vec<Vec<Hop>> {
    let (message, mut all) = (MESSAGES[message], Vec::new());
    for field in &message.field {
        let rests = if field.r#type() == Type::Message { leaves(field.type_name()) } else { vec![Vec::new()] };
        all.extend(rests.into_iter().map(|rest| [vec![Hop { message, field }], rest].concat()));
    }
    all
}

/// Encodes an object whose keys are field names. Enums are numbers, and bytes are text.
pub fn encode(message: &str, object: &Value) -> Vec<u8> {
    let mut out = Vec::new();
    for (name, value) in object.as_object().unwrap() {
        let field = MESSAGES[message].field.iter().find(|field| field.name() == name);
        let field = field.unwrap_or_else(|| panic!("{message} has no {name}"));
        let tag = field.number() as u32;
        for value in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            match value {
                Value::Object(_) => encoding::bytes::encode(tag, &encode(field.type_name(), value), &mut out),
                Value::String(text) => encoding::string::encode(tag, text, &mut out),
                Value::Number(n) if field.r#type() == Type::Double => {
                    encoding::double::encode(tag, &n.as_f64().unwrap(), &mut out)
                }
                Value::Null => {}
                other => {
                    encoding::encode_key(tag, WireType::Varint, &mut out);
                    encoding::encode_varint(other.as_u64().or(other.as_bool().map(u64::from)).unwrap(), &mut out);
                }
            }
        }
    }
    out
}

impl Rpc {
    pub async fn call(&self, wire: &Wire, key: &str, messages: &[Vec<u8>]) -> Result<(), Status> {
        let frames = messages.iter().flat_map(|bytes| [&[0][..], &(bytes.len() as u32).to_be_bytes(), bytes].concat());
        wire.call(&self.path, key, frames.collect()).await.status
    }
}
