//! Bytes inside JSON. Python writes URL-safe base64 and TypeScript standard base64; either is read from anyone.

use base64::{
    Engine, alphabet,
    engine::general_purpose::{GeneralPurpose, PAD_INDIFFERENT},
};
use ctxstore_json::Json;

use crate::Dialect;

const STANDARD: GeneralPurpose = engine(&alphabet::STANDARD);
const URL_SAFE: GeneralPurpose = engine(&alphabet::URL_SAFE);

const fn engine(alphabet: &alphabet::Alphabet) -> GeneralPurpose {
    GeneralPurpose::new(alphabet, PAD_INDIFFERENT.with_decode_allow_trailing_bits(true))
}

pub fn decode(json: &Json<'_>) -> Option<Vec<u8>> {
    let text = json.as_text()?;
    let engine = if text.contains('-') || text.contains('_') { &URL_SAFE } else { &STANDARD };
    engine.decode(text.as_bytes()).ok()
}

pub fn encode(bytes: &[u8], dialect: Dialect) -> Json<'static> {
    let engine = if dialect == Dialect::TypeScript { &STANDARD } else { &URL_SAFE };
    engine.encode(bytes).into()
}
