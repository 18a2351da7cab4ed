//! Certificates and keys in PEM. An error completes a sentence that starts with the file's name.

use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

fn bytes(text: &str) -> &[u8] {
    text.trim_start_matches('\u{feff}').as_bytes()
}

pub fn certificates(text: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let found = CertificateDer::pem_slice_iter(bytes(text)).collect::<Result<Vec<_>, _>>();
    found.ok().filter(|found| !found.is_empty()).ok_or_else(|| "holds no whole PEM certificate".into())
}

pub fn private_key(text: &str) -> Result<PrivateKeyDer<'static>, String> {
    PrivateKeyDer::from_pem_slice(bytes(text)).map_err(|_| "holds no unencrypted PEM private key".into())
}

pub fn authorities(text: &str) -> Result<RootCertStore, String> {
    let mut roots = RootCertStore::empty();
    let (added, _) = roots.add_parsable_certificates(certificates(text)?);
    if added == 0 { Err("holds no usable certificate".into()) } else { Ok(roots) }
}
