use std::time::{Duration, SystemTime};

use ctxstore_client::connect::{Connection, Credentials};
use serde_json::json;
use tempfile::TempDir;

use super::*;

const ADA: &str = "spiffe://example.org/ada";

/// A store that serves TLS and takes SPIFFE identities.
struct Site {
    store: Store,
    servers: Authority,
    clients: Authority,
    dir: TempDir,
}

impl Site {
    async fn start() -> Self {
        let (servers, clients, dir) = (Authority::new(), Authority::new(), TempDir::new().unwrap());
        let ((cert, key), file) = (servers.issue(&["127.0.0.1"]), |name, text| swap(&dir.path().join(name), text));
        let ada =
            json!({"name": "ada", "spiffe": ADA, "tenant": "acme", "apps": "app", "user": "ada", "rights": "write"});
        let keys = json!([ada, api_key(ADMIN_KEY, "acme", &["*"], None, "admin")]).to_string();
        let settings = [
            ("CTXSTORE_API_KEYS", &*keys),
            ("CTXSTORE_TLS_CERT_FILE", &file("cert", format!("\u{feff}{}", cert.replace('\n', "\r\n")))),
            ("CTXSTORE_TLS_KEY_FILE", &file("key", key)),
            ("CTXSTORE_SPIFFE_BUNDLE_FILE", &file("bundle", clients.pem())),
        ];
        Self { store: Store::with("session", &settings).await, servers, clients, dir }
    }

    /// A new connection that trusts `authority`.
    fn client(
        &self,
        authority: &Authority,
        token: &str,
        identity: Option<(String, String)>,
    ) -> SessionServiceClient<Connection> {
        let file = |text| swap(&self.dir.path().join(uuid::Uuid::new_v4().to_string()), text).into();
        let (client_cert_file, client_key_file) = identity.map(|(cert, key)| (file(cert), file(key))).unzip();
        let credentials = Credentials {
            token: (!token.is_empty()).then(|| token.into()),
            token_file: None,
            ca_file: Some(file(authority.pem())),
            client_cert_file,
            client_key_file,
        };
        let address = format!("ctxstores://{}", self.store.process.address).parse().unwrap();
        SessionServiceClient::new(Connection::new(&address, &credentials).unwrap())
    }

    fn workload(&self, identity: (String, String)) -> SessionServiceClient<Connection> {
        self.client(&self.servers, "", Some(identity))
    }
}

#[tokio::test]
async fn a_certificate_is_its_one_listed_spiffe_id() {
    let site = Site::start().await;
    let with = |names: &[&str]| site.workload(site.clients.issue(names));
    create(with(&[ADA]), "ada").await.unwrap();
    denied(create(with(&[ADA]), "bob").await);
    unknown(create(with(&["spiffe://example.org/ada2"]), "ada").await, "no entry");
    unknown(create(with(&[ADA, "spiffe://example.org/bob"]), "ada").await, "exactly one URI");
    unknown(create(with(&["ada.example.org"]), "ada").await, "exactly one URI");
    unknown(create(site.client(&site.servers, "", None), "ada").await, "authorization");
    unknown(create(site.client(&site.servers, ADA, None), "ada").await, "unknown API key");
    unknown(
        create(site.client(&site.servers, "wrong", Some(site.clients.issue(&[ADA]))), "ada").await,
        "unknown API key",
    );

    let expired = site.clients.issue_until(&[ADA], SystemTime::now() - Duration::from_secs(5));
    for identity in [Authority::new().issue(&[ADA]), expired] {
        assert_eq!(create(site.workload(identity), "ada").await.unwrap_err().code(), Code::Unavailable);
    }
    let brief = site.clients.issue_until(&[ADA], SystemTime::now() + Duration::from_secs(6));
    unknown(end_of(watch(site.workload(brief)).await).await, "expired");
}

#[tokio::test]
async fn a_new_bundle_admits_its_authority_and_ends_the_streams_of_the_old() {
    let (site, next) = (Site::start().await, Authority::new());
    let open = watch(site.workload(site.clients.issue(&[ADA]))).await;
    swap(&site.dir.path().join("bundle"), next.pem());
    unknown(end_of(open).await, "no longer trusted");
    eventually("the new one works", || async { create(site.workload(next.issue(&[ADA])), "ada").await.ok() }).await;
}

#[tokio::test]
async fn the_servers_certificate_changes_once_its_key_has_and_old_connections_go_on() {
    let (site, next) = (Site::start().await, Authority::new());
    let old = site.client(&site.servers, ADMIN_KEY, None);
    create(old.clone(), "ada").await.unwrap();
    let distrust = create(site.client(&next, ADMIN_KEY, None), "ada").await.unwrap_err();
    assert!(distrust.message().contains("CTXSTORE_CA_FILE"), "{distrust}");
    assert!(create(site.store.sessions(), "ada").await.is_err(), "plain text is not served");

    let (cert, key) = next.issue(&["127.0.0.1"]);
    swap(&site.dir.path().join("cert"), cert);
    let logged = || site.store.process.output().contains("is not the certificate's key");
    eventually("the mismatch is logged", || async { logged().then_some(()) }).await;
    create(site.client(&site.servers, ADMIN_KEY, None), "ada").await.unwrap();

    swap(&site.dir.path().join("key"), key);
    eventually("it has changed", || async { create(site.client(&next, ADMIN_KEY, None), "ada").await.ok() }).await;
    create(old, "ada").await.unwrap();
}
