//! SPIFFE identities: the one URI in a client certificate that the trust bundle vouches for.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use ctxstore_client::connect::pem;
use parking_lot::Mutex;
use rustls::{
    pki_types::{CertificateDer, UnixTime},
    server::{WebPkiClientVerifier, danger::ClientCertVerifier},
};

use crate::{Error, Result, watched::Parsed};

pub(crate) const BUNDLE: &str = "CTXSTORE_SPIFFE_BUNDLE";
/// A connection outlives its handshake, so its chain is verified again against the clock and the current bundle.
const VERDICT_LASTS: Duration = Duration::from_secs(1);

pub(crate) struct Bundle(pub Arc<dyn ClientCertVerifier>);

impl Bundle {
    pub fn parse(text: &str) -> Parsed<Self> {
        let build = |roots| {
            let provider = rustls::crypto::aws_lc_rs::default_provider().into();
            // A client without a certificate may still send a token, or ask for health.
            let builder = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider);
            builder.allow_unauthenticated().build().map_err(|error| error.to_string())
        };
        pem::authorities(text).and_then(build).map(Self).map_err(|problem| vec![(BUNDLE, problem)])
    }
}

/// The certificates of a client that has proved, in the handshake, that it holds the key of the first.
pub(crate) struct ClientChain {
    leaf: CertificateDer<'static>,
    intermediates: Vec<CertificateDer<'static>>,
    verdict: Mutex<Option<(Instant, Result<String>)>>,
}

impl ClientChain {
    pub fn new(chain: &[CertificateDer<'static>]) -> Option<Self> {
        let (leaf, intermediates) = chain.split_first()?;
        Some(Self { leaf: leaf.clone(), intermediates: intermediates.into(), verdict: Mutex::new(None) })
    }

    pub(super) fn identity(&self, bundle: &Bundle) -> Result<String> {
        let mut verdict = self.verdict.lock();
        verdict.take_if(|(made, _)| made.elapsed() > VERDICT_LASTS);
        verdict.get_or_insert_with(|| (Instant::now(), self.verify(bundle))).1.clone()
    }

    /// Whether the chain has expired or lost its authority, so that only a new connection can help.
    pub fn has_lapsed(&self) -> bool {
        matches!(*self.verdict.lock(), Some((_, Err(Error::Unauthenticated(LAPSED)))))
    }

    fn verify(&self, bundle: &Bundle) -> Result<String> {
        let verified = bundle.0.verify_client_cert(&self.leaf, &self.intermediates, UnixTime::now());
        let leaf = verified.ok().and_then(|_| webpki::EndEntityCert::try_from(&self.leaf).ok());
        match leaf.ok_or(Error::Unauthenticated(LAPSED))?.valid_uri_names().collect::<Vec<_>>()[..] {
            [id] if id.starts_with("spiffe://") => Ok(id.into()),
            _ => Err(Error::Unauthenticated("the client certificate must have exactly one URI, its SPIFFE ID")),
        }
    }
}

const LAPSED: &str = "the client certificate has expired, or its authority is no longer trusted";
