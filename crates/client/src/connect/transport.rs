//! TCP, TLS and HTTP/2, and what their failures mean.

use std::{error::Error, io, sync::Arc, time::Duration};

use hyper_util::rt::TokioIo;
use rustls::{ClientConfig, RootCertStore, pki_types::ServerName};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_rustls::TlsConnector;
use tonic::{
    Status,
    transport::{Channel, Endpoint},
};

use super::{Address, ConnectError, Credentials, gathered::Gathered, pem, read};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

pub(super) fn channel(address: &Address, credentials: &Credentials) -> Result<Channel, ConnectError> {
    if address.tls {
        tls_config(credentials)?;
    }
    let uri = |scheme| {
        let uri = format!("{scheme}://{}:{}", address.host, address.port).parse::<http::Uri>();
        uri.map_err(|_| ConnectError::Uri("has a bad host or port"))
    };
    // TLS is added by the connector, which reads the files for each connection; tonic would read them only once.
    let endpoint = Endpoint::from(uri("http")?)
        .origin(uri(if address.tls { "https" } else { "http" })?)
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(Duration::from_secs(20))
        .initial_stream_window_size(4 << 20)
        .initial_connection_window_size(32 << 20)
        .max_frame_size(256 << 10);
    let target = Arc::new((address.clone(), credentials.clone()));
    Ok(endpoint.connect_with_connector_lazy(tower::service_fn(move |_| {
        let target = target.clone();
        async move { dial(&target.0, &target.1).await.map(|socket| TokioIo::new(Gathered(socket))) }
    })))
}

async fn dial(address: &Address, credentials: &Credentials) -> io::Result<Box<dyn Socket>> {
    let host = address.host.trim_matches(['[', ']']);
    let socket = TcpStream::connect((host, address.port)).await?;
    socket.set_nodelay(true)?;
    if !address.tls {
        return Ok(Box::new(socket));
    }
    let config = tls_config(credentials).map_err(io::Error::other)?;
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    Ok(Box::new(TlsConnector::from(Arc::new(config)).connect(name, socket).await?))
}

fn tls_config(credentials: &Credentials) -> Result<ClientConfig, ConnectError> {
    let roots = match &credentials.ca_file {
        Some(path) => read(path, pem::authorities)?,
        None => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            roots
        }
    };
    let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .expect("the provider has them")
        .with_root_certificates(roots);
    let mut config = match (&credentials.client_cert_file, &credentials.client_key_file) {
        (None, None) => builder.with_no_client_auth(),
        (Some(cert), Some(key)) => {
            let config = builder.with_client_auth_cert(read(cert, pem::certificates)?, read(key, pem::private_key)?);
            let problem = |error| format!("is not the key of {}: {error}", cert.display());
            config.map_err(|error| ConnectError::File { path: key.clone(), problem: problem(error) })?
        }
        _ => return Err(ConnectError::Credentials("set both CTXSTORE_CLIENT_CERT_FILE and CTXSTORE_CLIENT_KEY_FILE")),
    };
    config.alpn_protocols = vec![b"h2".into()];
    Ok(config)
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// Whether the call was never sent, or the server has said that it did not take it.
pub(super) fn never_ran(error: &tonic::transport::Error) -> bool {
    let turned_away = |error: &h2::Error| match error.reason() {
        Some(h2::Reason::NO_ERROR) => error.is_go_away() && error.is_remote(),
        reason => reason == Some(h2::Reason::REFUSED_STREAM),
    };
    causes(error).any(|cause| {
        cause.downcast_ref().is_some_and(hyper::Error::is_canceled) || cause.downcast_ref().is_some_and(turned_away)
    })
}

pub(super) fn explain(address: &Address, error: &tonic::transport::Error) -> Status {
    if causes(error).any(|cause| cause.is::<tonic::TimeoutExpired>()) {
        return Status::deadline_exceeded("the deadline passed");
    }
    let root = causes(error).last().unwrap_or(error);
    let connected = !causes(error).any(|cause| cause.is::<tonic::ConnectError>());
    let tls = root.downcast_ref().and_then(io::Error::get_ref).and_then(|inner| inner.downcast_ref());
    let hint = match tls {
        Some(rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) => {
            "; name the server's certificate authority in CTXSTORE_CA_FILE"
        }
        Some(rustls::Error::InvalidMessage(_)) => "; if the server does not use TLS, connect with ctxstore://",
        None if connected && !address.tls => "; if the server uses TLS, connect with ctxstores://",
        _ => "",
    };
    let what = if connected { "lost the connection to" } else { "cannot connect to" };
    Status::unavailable(format!("{what} {address}: {root}{hint}"))
}
