//! `AdminService`, which every process serves, and the audit trail behind it.
//!
//! A call names the services that it covers. It is authorized in each, then done directly for those that run here and
//! forwarded to the others.

mod audit;
mod erasure;
mod grpc;
mod holdings;
mod merge;
mod steps;
mod transfer;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use ctxstore_platform::{
    Access, Call, Db, Error, Holdings, Home, Platform, Result, Scope, Settings, peers::Peer, record::Record, sized,
};
use ctxstore_proto::admin::{self as pb, admin_service_client::AdminServiceClient, admin_service_server};
use tonic::{
    Request, Status,
    metadata::MetadataValue,
    service::{Interceptor, RoutesBuilder, interceptor::InterceptedService},
};

pub use crate::audit::Trail;

/// Marks a call that is never passed on again, so that wrong addresses cannot make a loop.
const FORWARDED: &str = "ctxstore-forwarded";

pub struct Config {
    audit_retention: Duration,
}

impl Config {
    pub fn read(settings: &mut Settings) -> Self {
        Self { audit_retention: settings.duration("CTXSTORE_AUDIT_RETENTION", Duration::from_secs(30 * 86_400)) }
    }
}

/// Adds the service to `routes` and starts the audit trail, which shows each record to `observe` on the way.
pub fn start(
    platform: &Arc<Platform>,
    services: &[(Db, Arc<dyn Holdings>)],
    config: Config,
    observe: impl Fn(&Record) + Send + Sync + 'static,
    routes: &mut RoutesBuilder,
) -> Arc<Trail> {
    let dbs: Vec<_> = services.iter().map(|(db, _)| db.clone()).collect();
    let trail = Trail::start(platform, &dbs, config.audit_retention, observe);
    let local = |(db, holdings): (Db, _)| {
        (db.home(), Arc::new(Local { db, holdings, platform: platform.clone(), trail: trail.clone() }))
    };
    let service = Service { platform: platform.clone(), local: services.iter().cloned().map(local).collect() };
    routes.add_service(sized!(admin_service_server::AdminServiceServer::new(service)));
    trail
}

struct Service {
    platform: Arc<Platform>,
    local: BTreeMap<Home, Arc<Local>>,
}

/// A service that runs in this process.
struct Local {
    db: Db,
    holdings: Arc<dyn Holdings>,
    platform: Arc<Platform>,
    trail: Arc<Trail>,
}

/// One service's share of a call, with the proof that the caller may make it there.
struct Share<P> {
    home: Home,
    proof: P,
    route: Route,
}

enum Route {
    Local(Arc<Local>),
    Remote(Box<AdminServiceClient<InterceptedService<Peer, Forwarded>>>),
}

#[derive(Clone)]
struct Forwarded;

impl Interceptor for Forwarded {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert(FORWARDED, MetadataValue::from_static("1"));
        Ok(request)
    }
}

/// What a request that names no service means.
#[derive(Clone, Copy, PartialEq)]
enum Unnamed {
    /// For calls whose result must not look complete while a service is left out.
    All,
    Known,
}

/// A call that may be shared out among the services.
struct Spread<'a> {
    service: &'a Service,
    call: Call,
    forwarded: bool,
}

impl Service {
    fn open<T>(&self, request: Request<T>, operation: &'static str) -> Result<(Spread<'_>, T)> {
        let forwarded = request.metadata().contains_key(FORWARDED);
        let (call, request) = Call::of(request, operation)?;
        Ok((Spread { service: self, call, forwarded }, request))
    }

    fn local(&self, home: Home) -> Result<&Arc<Local>> {
        let missing = || format!("the address given for the {} service does not run it", home.name());
        self.local.get(&home).ok_or_else(|| Error::refused("WRONG_SERVICE", missing()))
    }
}

impl Spread<'_> {
    fn for_user<A: Access>(&self, app: &str, user: &str, named: &[i32], or: Unnamed) -> Result<Vec<Share<Scope<A>>>> {
        let (call, peers) = (&self.call, &self.service.platform.peers);
        self.shares(named, or, |home| call.user_in(home, app, user), |home, scope| peers.to(home, scope, call))
    }

    /// In the order of `Home::ALL`. Nothing is started unless every service is allowed and has an address.
    fn shares<P>(
        &self,
        named: &[i32],
        or: Unnamed,
        authorize: impl Fn(Home) -> Result<P>,
        peer: impl Fn(Home, &P) -> Result<Peer>,
    ) -> Result<Vec<Share<P>>> {
        let named = named.iter().map(|&service| home("services", service)).collect::<Result<Vec<_>>>()?;
        let wanted = |home: &Home| match named[..] {
            [] => or == Unnamed::All || self.service.platform.peers.has(*home),
            _ => named.contains(home),
        };
        let proofs = Home::ALL.into_iter().filter(wanted).map(|home| Ok((home, authorize(home)?)));
        let share = |(home, proof)| {
            let route = match self.service.local(home) {
                Ok(local) => Route::Local(local.clone()),
                Err(error) if self.forwarded => return Err(error),
                Err(_) => {
                    let client = AdminServiceClient::with_interceptor(peer(home, &proof)?, Forwarded);
                    Route::Remote(Box::new(sized!(client)))
                }
            };
            Ok(Share { home, proof, route })
        };
        proofs.collect::<Result<Vec<_>>>()?.into_iter().map(share).collect()
    }
}

fn home(field: &str, service: i32) -> Result<Home> {
    let found = Home::ALL.into_iter().find(|&home| wire(home) == service);
    found.ok_or_else(|| Error::invalid(field, "must be the session, memory or artifact service"))
}

fn wire(home: Home) -> i32 {
    pb::Service::from(home).into()
}

fn covered<P>(shares: &[Share<P>]) -> Vec<i32> {
    shares.iter().map(|share| wire(share.home)).collect()
}

fn counts(home: Home, counts: impl IntoIterator<Item = (impl Into<String>, i64)>) -> Vec<pb::Count> {
    counts.into_iter().map(|(kind, count)| pb::Count { service: wire(home), kind: kind.into(), count }).collect()
}
