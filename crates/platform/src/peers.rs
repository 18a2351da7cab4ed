//! Calls to the other services, with no more authority than one scope.

use std::{
    sync::{Arc, OnceLock},
    task::{Context, Poll},
    time::SystemTime,
};

use ctxstore_client::connect::{Address, Connection, Credentials};
use futures::future::BoxFuture;
use tonic::{Status, body::Body};
use tower::ServiceExt;

use crate::{
    Access, Call, Error, Home, Result, Scope, Settings,
    auth::{Caller, PeerKeys, Right},
    server::Front,
};

pub struct Peers {
    routes: [Option<Route>; 3],
    local: Arc<OnceLock<Front>>,
}

#[derive(Clone)]
enum Route {
    Local(Arc<OnceLock<Front>>),
    Remote(Connection),
}

/// What a generated client takes in place of a channel: `sized!(ArtifactServiceClient::new(peer))`.
#[derive(Clone)]
pub struct Peer {
    route: Route,
    caller: Arc<Caller>,
    keys: Arc<PeerKeys>,
    traceparent: String,
}

impl Peers {
    pub(crate) fn read(settings: &mut Settings, served: &[Home]) -> Self {
        let local = Arc::new(OnceLock::new());
        let credentials =
            Credentials { token: None, token_file: None, ..Credentials::from_lookup(|name| settings.text(name)) };
        let routes = Home::ALL.map(|home| {
            if served.contains(&home) {
                return Some(Route::Local(local.clone()));
            }
            let name = home.setting("URI");
            let address: Address = settings.optional(&name)?;
            Connection::new(&address, &credentials).map(Route::Remote).map_err(|e| settings.problem(&name, e)).ok()
        });
        Self { routes, local }
    }

    pub(crate) fn serve_locally(&self, front: Front) {
        let _ = self.local.set(front);
    }

    /// Whether the deployment has that service at all.
    pub fn has(&self, home: Home) -> bool {
        self.routes[home as usize].is_some()
    }

    /// A way to `home` that can do there what `scope` allows, and nothing else. For a caller's request, first
    /// authorize the scope in that service, with `Call::user_in`.
    pub fn to<A: Access>(&self, home: Home, scope: &Scope<A>, call: &Call) -> Result<Peer> {
        let caller = Caller {
            name: format!("service:{}", call.record().home.name()),
            tenant: scope.tenant().into(),
            apps: Some(vec![scope.app().into()]),
            user: Some(scope.user().into()),
            rights: Home::ALL.map(|other| if other == home { A::RIGHT } else { Right::None }),
        };
        self.acting_as(home, caller, call)
    }

    /// A way to `home` with the authority of `caller`, which must be no wider than that of `call`'s own caller.
    pub(crate) fn acting_as(&self, home: Home, caller: Caller, call: &Call) -> Result<Peer> {
        let route = self.routes[home as usize].clone().ok_or_else(|| {
            let message = format!("this needs the {} service; set {}", home.name(), home.setting("URI"));
            Error::refused("SERVICE_NOT_CONFIGURED", message)
        })?;
        Ok(Peer {
            route,
            caller: Arc::new(caller),
            keys: call.platform().peer_keys.clone(),
            traceparent: call.traceparent(),
        })
    }
}

impl tower::Service<http::Request<Body>> for Peer {
    type Response = http::Response<Body>;
    type Error = Status;
    type Future = BoxFuture<'static, Result<Self::Response, Status>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Status>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: http::Request<Body>) -> Self::Future {
        let Self { route, caller, keys, traceparent } = self.clone();
        if let Ok(value) = traceparent.parse() {
            request.headers_mut().insert("traceparent", value);
        }
        Box::pin(async move {
            match route {
                Route::Local(front) => {
                    request.extensions_mut().insert(caller);
                    let front = front.get().ok_or_else(|| Status::unavailable("the server is starting"))?;
                    Ok(front.clone().handle(request).await)
                }
                Route::Remote(connection) => {
                    let token = keys.sign(&caller, request.uri().path(), SystemTime::now());
                    let mut value = http::HeaderValue::try_from(format!("Bearer {token}")).expect("base64");
                    value.set_sensitive(true);
                    request.headers_mut().insert(http::header::AUTHORIZATION, value);
                    connection.oneshot(request).await
                }
            }
        })
    }
}
