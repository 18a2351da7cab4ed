//! From a PostgreSQL URL to a pool. TLS always checks the certificate and the host name.

use std::{net::IpAddr, str::FromStr, time::Duration};

use anyhow::anyhow;
use ctxstore_client::connect::pem;
use deadpool_postgres::{Manager, Pool, Runtime};
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const POOL_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct DatabaseUrl {
    config: tokio_postgres::Config,
    pub(super) tls: MakeRustlsConnect,
}

impl FromStr for DatabaseUrl {
    type Err = anyhow::Error;

    fn from_str(url: &str) -> anyhow::Result<Self> {
        anyhow::ensure!(
            url.starts_with("postgres://") || url.starts_with("postgresql://"),
            "must look like postgresql://user:password@host:5432/database"
        );
        // The driver knows neither `sslrootcert` nor the `verify-*` modes, so those two are taken out here.
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut mode, mut root_file, mut rest) = (None, None, Vec::new());
        for pair in query.split('&') {
            match url::form_urlencoded::parse(pair.as_bytes()).next() {
                Some((key, value)) if key == "sslmode" => mode = Some(value),
                Some((key, value)) if key == "sslrootcert" => root_file = Some(value).filter(|v| v != "system"),
                Some(_) => rest.push(pair),
                None => {}
            }
        }
        let mut config = tokio_postgres::Config::from_str(&format!("{base}?{}", rest.join("&")))
            .map_err(|e| anyhow!("{}", super::causes(&e)))?;

        let local = config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        config.ssl_mode(match mode.as_deref() {
            None if root_file.is_none() && local => SslMode::Disable,
            Some("disable") => SslMode::Disable,
            Some("prefer" | "allow") => SslMode::Prefer,
            None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(_) => anyhow::bail!("sslmode must be disable, prefer, require or verify-full"),
        });
        // The driver would stay with the first host that answers, even a standby.
        if hosts(&config) > 1 {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        // A peer that vanished, as in a failover, is noticed in seconds instead of hours.
        config.keepalives_idle(Duration::from_secs(10)).keepalives_interval(Duration::from_secs(5));
        config.tcp_user_timeout(Duration::from_secs(20)).connect_timeout(CONNECT_TIMEOUT);
        if config.get_application_name().is_none() {
            config.application_name("ctxstore");
        }

        let mut roots = rustls::RootCertStore::empty();
        if let Some(path) = root_file {
            let text = std::fs::read_to_string(&*path).map_err(|error| anyhow!("cannot read {path}: {error}"))?;
            roots = pem::authorities(&text).map_err(|problem| anyhow!("{path} {problem}"))?;
        } else if config.get_ssl_mode() != SslMode::Disable {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        let tls = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self { config, tls: MakeRustlsConnect::new(tls) })
    }
}

fn hosts(config: &tokio_postgres::Config) -> u32 {
    config.get_hosts().len().max(config.get_hostaddrs().len()).max(1) as u32
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()),
        Host::Unix(_) => true,
    }
}

impl DatabaseUrl {
    pub(super) fn pool(&self, size: usize) -> Pool {
        Pool::builder(Manager::new(self.config.clone(), self.tls.clone()))
            .max_size(size)
            // The connection used last has warm caches and plans.
            .queue_mode(deadpool::managed::QueueMode::Lifo)
            .runtime(Runtime::Tokio1)
            .wait_timeout(Some(POOL_WAIT))
            // Hosts are tried in turn, and one that is silent takes its whole time.
            .create_timeout(Some(CONNECT_TIMEOUT * hosts(&self.config)))
            .build()
            .expect("a runtime is set")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_the_default_unless_every_address_is_local() {
        let mode = |rest: &str| format!("postgresql://{rest}").parse::<DatabaseUrl>().unwrap().config.get_ssl_mode();
        for local in ["localhost/db", "u:p@127.0.0.1:1/db", "[::1]/db", "%2Frun/db", "db.example/db?sslmode=disable"] {
            assert_eq!(mode(local), SslMode::Disable, "{local}");
        }
        for remote in ["db.example/db", "localhost,db.example/db", "localhost/db?hostaddr=192.0.2.1"] {
            assert_eq!(mode(remote), SslMode::Require, "{remote}");
        }
    }

    #[test]
    fn of_several_hosts_the_primary_is_taken() {
        let url: DatabaseUrl = "postgresql://a.example,b.example/db".parse().unwrap();
        assert_eq!(url.config.get_target_session_attrs(), TargetSessionAttrs::ReadWrite);
        assert_eq!(url.pool(1).timeouts().create, Some(2 * CONNECT_TIMEOUT));
    }
}
