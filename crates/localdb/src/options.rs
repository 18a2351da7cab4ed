//! What a caller may add to the cluster's settings. Each addition lasts for one start.

/// By default the cluster has a Unix socket and nothing else.
#[derive(Clone, Default)]
pub struct Options {
    /// Server settings such as `("timezone", "Asia/Kolkata")`, which win over the defaults.
    pub settings: Vec<(String, String)>,
    pub tcp: Option<Tcp>,
    pub tls: Option<Tls>,
}

impl Options {
    /// Adds one server setting.
    pub fn set(mut self, name: &str, value: impl ToString) -> Self {
        self.settings.push((name.to_owned(), value.to_string()));
        self
    }
}

/// Also listen on 127.0.0.1, where the user `postgres` must give a password.
#[derive(Clone)]
pub struct Tcp {
    /// 0 picks a free port, which [`Cluster::tcp_port`](crate::Cluster::tcp_port) tells.
    pub port: u16,
    pub password: String,
}

/// Offer TLS on the TCP port.
#[derive(Clone)]
pub struct Tls {
    pub cert_pem: String,
    pub key_pem: String,
}
