//! The server's certificate, and the authorities of its clients'.

use std::sync::Arc;

use ctxstore_client::connect::pem;
use rustls::ServerConfig;
use tokio_rustls::TlsAcceptor;

use crate::{
    Settings,
    auth::spiffe::{BUNDLE, Bundle},
    watched::{Parsed, Watched},
};

const CERT: &str = "CTXSTORE_TLS_CERT";
const KEY: &str = "CTXSTORE_TLS_KEY";

pub(super) fn is_set(settings: &Settings) -> bool {
    [CERT, KEY, BUNDLE].iter().any(|name| settings.is_set(name))
}

/// `None` means that `settings` has noted a problem.
pub(super) fn read(settings: &mut Settings) -> Option<Watched<TlsAcceptor>> {
    if let Some(missing) = [CERT, KEY].iter().find(|name| !settings.is_set(name)) {
        settings.problem(&format!("{missing}_FILE"), "not set; TLS needs the server's certificate and its key");
        return None;
    }
    let mutual = settings.is_set(BUNDLE);
    Watched::read(settings, [CERT, KEY, BUNDLE], move |[cert, key, bundle]| {
        acceptor(cert, key, mutual.then_some(bundle))
    })
}

fn acceptor(cert: &str, key: &str, bundle: Option<&str>) -> Parsed<TlsAcceptor> {
    let chain = pem::certificates(cert).map_err(|problem| vec![(CERT, problem)])?;
    let key = pem::private_key(key).map_err(|problem| vec![(KEY, problem)])?;
    let builder = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .expect("the provider has them");
    let builder = match bundle {
        Some(bundle) => builder.with_client_cert_verifier(Bundle::parse(bundle)?.0),
        None => builder.with_no_client_auth(),
    };
    let config = builder.with_single_cert(chain, key);
    let mut config = config.map_err(|error| vec![(KEY, format!("is not the certificate's key: {error}"))])?;
    config.alpn_protocols = vec![b"h2".into()];
    Ok(Arc::new(config).into())
}
