//! Every RPC of the contract, called by everyone who must not reach ada's data.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use ctxstore_platform::{Home, auth::Right};
use ctxstore_proto::admin::{ExportUserRequest, admin_service_client::AdminServiceClient};
use futures::TryStreamExt;
use prost::Message;
use prost_types::FileDescriptorSet;
use serde_json::json;

use super::{
    table::{Rpc, plant, table},
    *,
};

const SECRET: &str = "only-for-ada";

/// By method name.
pub static PATHS: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
    let mut paths = BTreeMap::new();
    for file in FileDescriptorSet::decode(ctxstore_proto::DESCRIPTORS).unwrap().file {
        for (service, method) in file.service.iter().flat_map(|s| s.method.iter().map(move |m| (s.name(), m.name()))) {
            assert!(paths.insert(method.to_owned(), format!("/{}.{service}/{method}", file.package())).is_none());
        }
    }
    paths
});

/// The key for ada that has just these rights.
fn key_with(rights: [Right; 3]) -> String {
    rights.map(Right::name).join("-")
}

pub async fn store_with_adas_data() -> (Store, Wire) {
    let mut keys = vec![
        api_key(ADMIN_KEY, "acme", &["*"], None, "admin"),
        // Its name is in ada's audit trail.
        api_key(SECRET, "acme", &["*"], None, "admin"),
        api_key("other-user", "acme", &["*"], Some("bob"), "admin"),
        api_key("other-app", "acme", &["App", "app2"], None, "admin"),
        api_key("other-tenant", "other", &["*"], None, "admin"),
    ];
    for rights in (0..64).map(|n| [n & 3, n >> 2 & 3, n >> 4].map(|level| Right::ALL[level])) {
        let mut key = api_key(&key_with(rights), "acme", &["app"], Some("ada"), "");
        key["rights"] = json!({"session": rights[0], "memory": rights[1], "artifact": rights[2]});
        keys.push(key);
    }
    let store = Store::with("session memory artifact", &[("CTXSTORE_API_KEYS", &json!(keys).to_string())]).await;
    let wire = store.process.wire().await;
    for rpc in plant(SECRET) {
        call(&wire, &rpc, SECRET).await.status.unwrap();
    }
    (store, wire)
}

pub async fn call(wire: &Wire, rpc: &Rpc, key: &str) -> Answered {
    wire.call(&PATHS[rpc.method], key, rpc.request.clone()).await
}

fn shows_secret(answered: &Answered) -> bool {
    format!("{}{:?}", String::from_utf8_lossy(&answered.body), answered.status).contains(SECRET)
}

/// Her export without its audit records, which refusals add to, and what her app shares.
async fn held(store: &Store) -> impl PartialEq + std::fmt::Debug + use<> {
    let export = ExportUserRequest { app: "app".into(), user: "ada".into(), ..Default::default() };
    let items = AdminServiceClient::new(store.process.channel(ADMIN_KEY)).export_user(export).await.unwrap();
    let mut items: Vec<_> = items.into_inner().try_collect().await.unwrap();
    items.retain(|item| item.kind != "audit_record");
    assert_eq!(items.iter().map(|item| item.service).collect::<BTreeSet<_>>().len(), 3);
    let state = store.sessions().get_state(GetStateRequest { app: "app".into(), ..Default::default() }).await.unwrap();
    let shared =
        ctxstore_proto::memory::ListMemoriesRequest { app: "app".into(), app_wide: true, ..Default::default() };
    (items, state.into_inner(), store.memories().list_memories(shared).await.unwrap().into_inner())
}

#[test]
fn the_table_has_every_rpc_and_the_security_page_agrees_with_it() {
    let table = table();
    let listed: BTreeSet<_> = table.iter().map(|rpc| rpc.method).collect();
    assert_eq!(listed, PATHS.keys().map(String::as_str).collect());
    for Rpc { method, needs, .. } in table {
        let cells = needs.map(|right| if right == Right::None { "-" } else { right.name() }).join(" | ");
        let mut rows = include_str!("../../docs/security.md").lines();
        assert!(
            rows.any(|row| row.contains(&format!("`{method}`")) && row.ends_with(&format!("| {cells} |"))),
            "{method}"
        );
    }
}

#[tokio::test]
async fn nobody_else_sees_or_changes_a_users_data_and_each_rpc_needs_just_its_rights() {
    let (store, wire) = store_with_adas_data().await;
    let before = held(&store).await;

    for rpc in table() {
        println!("{} by others", rpc.method);
        for key in ["", "wrong"] {
            unknown(call(&wire, &rpc, key).await.status, "");
        }
        for key in ["other-user", "other-app"] {
            denied(call(&wire, &rpc, key).await.status);
        }
        for home in Home::ALL.map(|home| home as usize).into_iter().filter(|&home| rpc.needs[home] > Right::None) {
            let mut short = [Right::Admin; 3];
            short[home] = Right::ALL[rpc.needs[home] as usize - 1];
            denied(call(&wire, &rpc, &key_with(short)).await.status);
        }
    }
    // Another tenant has its own ada: first with nothing, and then with things of the same names.
    for twin in [Vec::new(), plant("twin")] {
        for rpc in twin {
            call(&wire, &rpc, "other-tenant").await.status.unwrap();
        }
        for rpc in table() {
            let answered = call(&wire, &rpc, "other-tenant").await;
            let expected = matches!(answered.code(), Code::Ok | Code::NotFound);
            assert!(expected && !shows_secret(&answered), "{}: {:?}", rpc.method, answered.status);
        }
    }
    assert_eq!(held(&store).await, before);

    // The same requests work for ada, so it was not their form that stopped the others.
    for rpc in table() {
        let answered = call(&wire, &rpc, &key_with(rpc.needs)).await;
        assert!(answered.status.is_ok(), "{}: {:?}", rpc.method, answered.status);
        assert!(!rpc.shows || shows_secret(&answered), "{}", rpc.method);
    }
}
