//! The deployment's keys. A sealed value is `0x00 | key id (8) | nonce (12) | ciphertext | tag (16)`, under
//! AES-256-GCM with a key derived from the deployment key.

use std::fmt;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::hkdf::{HKDF_SHA256, Prk, Salt};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// No JSON text or UTF-8 name starts with it.
const MARK: u8 = 0;
const KEY_LEN: usize = 32;
const ID_LEN: usize = 8;
const PREFIX_LEN: usize = 1 + ID_LEN;
const HEADER_LEN: usize = PREFIX_LEN + NONCE_LEN;

/// Names a key without revealing it. Displayed as 16 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KeyId([u8; ID_LEN]);

impl KeyId {
    /// The first bytes of every value sealed under this key, for `substring(value for 9) = $1` in SQL.
    pub fn prefix(&self) -> [u8; PREFIX_LEN] {
        let mut prefix = [MARK; PREFIX_LEN];
        prefix[1..].copy_from_slice(&self.0);
        prefix
    }

    /// The key that a stored value, or just its prefix, was sealed under.
    pub fn of(stored: &[u8]) -> Option<Self> {
        stored.strip_prefix(&[MARK])?.first_chunk().copied().map(Self)
    }
}

impl fmt::Display for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    #[error("it holds no key; `openssl rand -base64 32` makes one")]
    Empty,
    #[error("line {line} is not 32 bytes in base64; `openssl rand -base64 32` makes a key")]
    Malformed { line: usize },
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum OpenError {
    #[error("the value is not encrypted")]
    NotSealed,
    #[error("the value is encrypted under key {0}, which is not among the deployment's keys")]
    UnknownKey(KeyId),
    #[error("the encrypted value is damaged, or belongs to another record")]
    Damaged,
}

struct Key {
    id: KeyId,
    root: Prk,
    cipher: LessSafeKey,
}

impl Key {
    fn new(secret: &[u8; KEY_LEN]) -> Self {
        let root = Salt::new(HKDF_SHA256, b"ctxstore deployment key v1").extract(secret);
        let id = KeyId(*expand(&root, &[b"id"]).first_chunk().expect("a key is longer than an id"));
        let cipher = UnboundKey::new(&AES_256_GCM, &expand(&root, &[b"seal"])).expect("a 256-bit key");
        Self { id, root, cipher: LessSafeKey::new(cipher) }
    }
}

fn expand(root: &Prk, info: &[&[u8]]) -> [u8; KEY_LEN] {
    let mut key = [0; KEY_LEN];
    root.expand(info, HKDF_SHA256).and_then(|output| output.fill(&mut key)).expect("one block of SHA-256");
    key
}

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

/// Whether stored bytes came from [`Keyring::seal`], given that plain values never start with a zero byte.
pub fn is_sealed(stored: &[u8]) -> bool {
    stored.first() == Some(&MARK)
}

/// One or more keys. The first seals, and all open.
pub struct Keyring {
    keys: Vec<Key>,
}

impl Keyring {
    /// Reads one base64 key a line. Blank lines and `#` comments are skipped.
    pub fn parse(text: &str) -> Result<Self, KeyError> {
        let mut keys: Vec<Key> = Vec::new();
        for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
            let line = line.split('#').next().unwrap_or_default().trim();
            if line.is_empty() {
                continue;
            }
            let secret = STANDARD.decode(line).ok().and_then(|bytes| bytes.try_into().ok());
            let key = Key::new(&secret.ok_or(KeyError::Malformed { line: index + 1 })?);
            if keys.iter().all(|known| known.id != key.id) {
                keys.push(key);
            }
        }
        if keys.is_empty() { Err(KeyError::Empty) } else { Ok(Self { keys }) }
    }

    /// A new key, as a line for [`Keyring::parse`].
    pub fn generate_key() -> String {
        STANDARD.encode(random::<KEY_LEN>())
    }

    pub fn current_id(&self) -> KeyId {
        self.keys[0].id
    }

    /// Current first.
    pub fn ids(&self) -> Vec<KeyId> {
        self.keys.iter().map(|key| key.id).collect()
    }

    /// Encrypts under the current key. `context` names the owner, so that a value copied to another's row does not
    /// open. The same input gives different bytes each time.
    pub fn seal(&self, plain: &[u8], context: &[u8]) -> Vec<u8> {
        let key = &self.keys[0];
        let nonce = random::<NONCE_LEN>();
        let mut sealed = Vec::with_capacity(HEADER_LEN + plain.len() + AES_256_GCM.tag_len());
        for part in [&key.id.prefix()[..], &nonce, plain] {
            sealed.extend_from_slice(part);
        }
        let nonce = Nonce::assume_unique_for_key(nonce);
        let tag = key.cipher.seal_in_place_separate_tag(nonce, Aad::from(context), &mut sealed[HEADER_LEN..]);
        sealed.extend_from_slice(tag.expect("a value is far below GCM's 64 GiB").as_ref());
        sealed
    }

    pub fn open(&self, stored: &[u8], context: &[u8]) -> Result<Vec<u8>, OpenError> {
        if !is_sealed(stored) {
            return Err(OpenError::NotSealed);
        }
        let id = KeyId::of(stored).ok_or(OpenError::Damaged)?;
        let key = self.keys.iter().find(|key| key.id == id).ok_or(OpenError::UnknownKey(id))?;
        let (nonce, body) = stored[PREFIX_LEN..].split_first_chunk().ok_or(OpenError::Damaged)?;
        let mut plain = body.to_vec();
        let opened = key.cipher.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(context), &mut plain);
        let length = opened.map_err(|_| OpenError::Damaged)?.len();
        plain.truncate(length);
        Ok(plain)
    }

    /// An independent key for `purpose` from each deployment key, current first.
    pub fn derive(&self, purpose: &str) -> Vec<[u8; KEY_LEN]> {
        self.keys.iter().map(|key| expand(&key.root, &[b"derive ", purpose.as_bytes()])).collect()
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.keys.iter().map(|key| key.id.to_string())).finish()
    }
}
