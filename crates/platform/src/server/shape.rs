//! Looks a message over before it is decoded, without allocating.
//!
//! Two bytes on the wire can stand for an element that takes hundreds in memory, so a message's length does not bound
//! what decoding it costs.

use prost::encoding::{WireType, decode_key, decode_varint};
use prost_types::{
    DescriptorProto,
    field_descriptor_proto::{Label, Type},
};

use crate::{Error, Result};

/// Room for 10,000 events of dozens of parts each.
const MAX_OVERHEAD: usize = 192 << 20;
const MAX_DEPTH: usize = 32;
/// About what a field takes in a decoded struct, or a string in a list, with a growing list's spare room.
const SLOT_BYTES: usize = 48;

pub(super) struct Shapes(pub Vec<Shape>);

pub(super) struct Shape(Vec<Field>);

struct Field {
    number: u32,
    name: String,
    kind: Kind,
    repeated: bool,
}

enum Kind {
    Message(usize),
    Text,
    Bytes,
    Number(WireType),
}

impl Shape {
    pub fn new(message: &DescriptorProto, index: impl Fn(&str) -> usize) -> Self {
        let fields = message.field.iter().map(|field| Field {
            number: field.number().cast_unsigned(),
            name: field.name().into(),
            repeated: field.label() == Label::Repeated,
            kind: match field.r#type() {
                Type::Message => Kind::Message(index(field.type_name())),
                Type::String => Kind::Text,
                Type::Bytes => Kind::Bytes,
                Type::Double | Type::Fixed64 | Type::Sfixed64 => Kind::Number(WireType::SixtyFourBit),
                Type::Float | Type::Fixed32 | Type::Sfixed32 => Kind::Number(WireType::ThirtyTwoBit),
                _ => Kind::Number(WireType::Varint),
            },
        });
        Self(fields.collect())
    }
}

impl Shapes {
    /// Roughly the memory that decoding takes beyond the message's own bytes.
    pub fn overhead(&self, shape: usize, message: &[u8]) -> Result<usize> {
        let mut total = 0;
        self.walk(shape, "request", message, 0, &mut total).map(|()| total)
    }

    fn walk(&self, shape: usize, name: &str, mut bytes: &[u8], depth: usize, total: &mut usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(Error::too_large(name, format_args!("{MAX_DEPTH} levels of nesting")));
        }
        let fields = &self.0[shape].0;
        *total += SLOT_BYTES * fields.len();
        while !bytes.is_empty() {
            let (number, wire, value) =
                next(&mut bytes).ok_or_else(|| Error::invalid(name, "is not valid protobuf"))?;
            // An unknown field is skipped by the decoder; it counts so that the time taken is bounded too.
            *total += SLOT_BYTES;
            let field = fields.iter().find(|field| field.number == number);
            if let Some(field) = field {
                match (&field.kind, wire) {
                    (Kind::Message(inner), WireType::LengthDelimited) => {
                        self.walk(*inner, &field.name, value, depth + 1, total)?;
                    }
                    (Kind::Text, WireType::LengthDelimited) => {
                        str::from_utf8(value).map_err(|_| Error::invalid(&field.name, "is not UTF-8"))?;
                    }
                    (Kind::Bytes, WireType::LengthDelimited) => {}
                    (Kind::Number(_), WireType::LengthDelimited) if field.repeated => *total += 16 * value.len(),
                    (Kind::Number(expected), _) if *expected == wire => {}
                    _ => return Err(Error::invalid(&field.name, "has another type than the contract gives it")),
                }
            }
            if *total > MAX_OVERHEAD {
                let limit = "192 MiB once decoded; send fewer elements in one message";
                return Err(Error::too_large(field.map_or(name, |field| &field.name), limit));
            }
        }
        Ok(())
    }
}

fn next<'a>(bytes: &mut &'a [u8]) -> Option<(u32, WireType, &'a [u8])> {
    let (number, wire) = decode_key(bytes).ok()?;
    let length = match wire {
        WireType::Varint => decode_varint(bytes).map(|_| 0).ok()?,
        WireType::SixtyFourBit => 8,
        WireType::ThirtyTwoBit => 4,
        WireType::LengthDelimited => decode_varint(bytes).ok()?.try_into().ok()?,
        WireType::StartGroup | WireType::EndGroup => return None,
    };
    Some((number, wire, bytes.split_off(..length)?))
}

#[cfg(test)]
mod tests {
    use ctxstore_proto::{
        common::{Event, Part, part::Kind},
        session::AppendEventsRequest,
    };
    use prost::Message;
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use crate::server::contract::CONTRACT;

    fn overhead(message: &[u8]) -> crate::Result<usize> {
        CONTRACT.shapes.overhead(CONTRACT.rpcs["/ctxstore.session.v1.SessionService/AppendEvents"].request, message)
    }

    fn batch(events: usize, parts: usize) -> Vec<u8> {
        let part = Part { kind: Some(Kind::Text("é".into())), ..Part::default() };
        let event = Event { parts: vec![part; parts], ..Event::default() };
        AppendEventsRequest { events: vec![event; events], ..Default::default() }.encode_to_vec()
    }

    #[test]
    fn the_estimate_covers_what_decoding_takes_and_leaves_room_for_real_batches() {
        assert!(overhead(&batch(1000, 0)).unwrap() >= 1000 * size_of::<Event>());
        assert!(overhead(&batch(1, 1000)).unwrap() >= 1000 * size_of::<Part>());
        assert!(overhead(&batch(10_000, 24)).is_ok());
    }

    #[test]
    fn fuzz_what_passes_the_look_over_decodes() {
        let (mut random, good, mut passed) = (StdRng::seed_from_u64(1), batch(3, 2), 0);
        for () in ctxstore_fuzz::rounds(20_000) {
            let mut bytes = good.clone();
            for _ in 0..random.random_range(1..4) {
                let at = random.random_range(0..bytes.len());
                bytes[at] = random.random();
            }
            if overhead(&bytes).is_ok() {
                passed += 1;
                AppendEventsRequest::decode(&bytes[..]).unwrap();
            }
        }
        assert!(passed > 100);
    }
}
