//! Encryption of content. Each blob has a key of its own, so rotating the deployment's key rewrites no object.

use ctxstore_platform::{Error, Platform, Result, Scope};
use ctxstore_redact::Keyring;

pub struct Cipher {
    key: String,
    keyring: Keyring,
}

impl Cipher {
    pub fn generate() -> Self {
        let key = Keyring::generate_key();
        Self { keyring: Keyring::parse(&key).expect("a generated key is valid"), key }
    }

    /// The key as it is stored, under the deployment's.
    pub fn wrap<A>(&self, platform: &Platform, scope: &Scope<A>) -> Vec<u8> {
        platform.store(scope, self.key.clone(), true)
    }

    pub fn unwrap<A>(platform: &Platform, scope: &Scope<A>, stored: Vec<u8>) -> Result<Self> {
        let key = platform.load(scope, stored)?;
        Ok(Self { keyring: Keyring::parse(&key).map_err(Error::internal)?, key })
    }

    /// A segment opens only in its own place.
    pub(super) fn seal(&self, index: u64, plain: &[u8]) -> Vec<u8> {
        self.keyring.seal(plain, &index.to_be_bytes())
    }

    pub fn open(&self, index: u64, sealed: &[u8]) -> Result<Vec<u8>> {
        self.keyring.open(sealed, &index.to_be_bytes()).map_err(Error::internal)
    }
}
