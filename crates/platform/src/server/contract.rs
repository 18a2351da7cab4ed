//! What the server needs to know of each RPC and message, taken from the compiled contract.

use std::{collections::HashMap, sync::LazyLock};

use prost::Message;
use prost_types::{DescriptorProto, FileDescriptorSet};

use super::shape::{Shape, Shapes};
use crate::Home;

pub(super) static CONTRACT: LazyLock<Contract> = LazyLock::new(Contract::new);

pub(super) struct Contract {
    /// By path.
    pub rpcs: HashMap<String, Rpc>,
    pub shapes: Shapes,
}

pub(super) struct Rpc {
    /// The service that owns it; admin calls have none.
    pub home: Option<Home>,
    pub effect: Effect,
    /// The request's index in `shapes`.
    pub request: usize,
    pub streams_request: bool,
    pub streams_reply: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Effect {
    Reads,
    /// Changes something, and adds no user data. It works over quota.
    Tidies,
    Stores,
}

impl Effect {
    /// An RPC's first word says what it does. One that is not listed here counts against the storage quota.
    fn of(method: &str) -> Self {
        let among = |words: &[&str]| words.iter().any(|word| method.starts_with(word));
        if among(&["Get", "List", "Search", "Load", "Download", "Watch", "Export"]) {
            Self::Reads
        } else if among(&["Delete", "Forget", "Erase", "AdvanceErasure", "Release", "RecordSteps", "UpdateSession"]) {
            Self::Tidies
        } else {
            Self::Stores
        }
    }
}

impl Contract {
    fn new() -> Self {
        let set = FileDescriptorSet::decode(ctxstore_proto::DESCRIPTORS).expect("made by the build");
        let mut messages = Vec::new();
        for file in &set.file {
            collect(&format!(".{}", file.package()), &file.message_type, &mut messages);
        }
        let index = |name: &str| messages.iter().position(|(known, _)| known == name).expect("the set is complete");

        let mut rpcs = HashMap::new();
        for (file, service) in set.file.iter().flat_map(|file| file.service.iter().map(move |s| (file, s))) {
            let name = format!("{}.{}", file.package(), service.name());
            for method in &service.method {
                let rpc = Rpc {
                    home: Home::ALL.into_iter().find(|home| home.service() == name),
                    effect: Effect::of(method.name()),
                    request: index(method.input_type()),
                    streams_request: method.client_streaming(),
                    streams_reply: method.server_streaming(),
                };
                rpcs.insert(format!("/{name}/{}", method.name()), rpc);
            }
        }
        Self { rpcs, shapes: Shapes(messages.iter().map(|(_, message)| Shape::new(message, index)).collect()) }
    }
}

fn collect<'a>(prefix: &str, messages: &'a [DescriptorProto], found: &mut Vec<(String, &'a DescriptorProto)>) {
    for message in messages {
        let name = format!("{prefix}.{}", message.name());
        collect(&name, &message.nested_type, found);
        found.push((name, message));
    }
}
