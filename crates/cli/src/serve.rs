//! `ctxstore serve`, `migrate` and `reseal`.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use anyhow::Context;
use ctxstore_platform::{
    Db, Holdings, Home, Platform, Settings,
    auth::Authenticator,
    db::{DatabaseUrl, Schema},
    server::{self, Server},
};
use ctxstore_telemetry::{Telemetry, logs};
use tokio_util::sync::CancellationToken;
use tonic::service::RoutesBuilder;

#[derive(clap::Args)]
pub struct Args {
    /// session, memory or artifact; several share one port
    #[arg(required = true)]
    services: Vec<Home>,
    #[arg(long, env = "CTXSTORE_LISTEN", default_value = "0.0.0.0:7410")]
    listen: SocketAddr,
}

#[derive(clap::Args)]
pub struct MigrateArgs {
    /// session, memory or artifact [default: all]
    services: Vec<Home>,
}

pub async fn run(mut args: Args) -> anyhow::Result<()> {
    args.services.sort();
    args.services.dedup();
    let mut settings = Settings::from_env();
    logs::start(&mut settings, logs::Format::Json);
    let auth = Authenticator::read(&mut settings);
    let process = Process::read(settings, &args.services, auth, args.listen)?;
    process.serve(crate::signals::shutdown()?, |address| println!("ctxstore is listening on {address}")).await
}

pub async fn migrate(args: MigrateArgs) -> anyhow::Result<()> {
    let mut settings = Settings::from_env();
    let dbs = databases(&mut settings, if args.services.is_empty() { &Home::ALL } else { &args.services });
    settings.finish()?;
    for db in dbs {
        let applied =
            schema(db.home()).migrate(&db).await.with_context(|| format!("migrating {}", db.home().name()))?;
        println!("{}: {}", db.home().name(), if applied == 0 { "up to date" } else { "migrated" });
    }
    Ok(())
}

pub async fn reseal(args: MigrateArgs) -> anyhow::Result<()> {
    let mut settings = Settings::from_env();
    logs::start(&mut settings, logs::Format::Text);
    // No port opens, so there is nobody to authenticate, and nothing is searched.
    settings.set("CTXSTORE_EMBEDDINGS", "off");
    let homes = if args.services.is_empty() { &Home::ALL[..] } else { &args.services };
    let Process { platform, dbs, services, .. } =
        Process::read(settings, homes, Some(Authenticator::open()), (Ipv4Addr::LOCALHOST, 0).into())?;
    // Background work is left to the servers.
    platform.stopping.cancel();
    for (db, holdings) in start(&platform, &dbs, services, &mut RoutesBuilder::default()).await? {
        let name = db.home().name();
        let moved = platform.retire_old_keys(&db, &*holdings).await.with_context(|| format!("resealing {name}"))?;
        println!("{name}: {moved} values encrypted again; only the first key is in use");
    }
    Ok(())
}

fn schema(home: Home) -> Schema {
    match home {
        Home::Session => ctxstore_session::SCHEMA,
        Home::Memory => ctxstore_memory::SCHEMA,
        Home::Artifact => ctxstore_artifact::SCHEMA,
    }
}

fn databases(settings: &mut Settings, homes: &[Home]) -> Vec<Db> {
    let pool_size = settings.or("CTXSTORE_POOL_SIZE", 16);
    if pool_size < 4 {
        settings.problem("CTXSTORE_POOL_SIZE", "must be at least 4");
    }
    let connect = |&home: &Home| {
        let own = home.setting("DATABASE_URL");
        let name = if settings.is_set(&own) { &own } else { "CTXSTORE_DATABASE_URL" };
        let url: DatabaseUrl = settings.required(name, "give a PostgreSQL URL")?;
        Some(Db::new(home, &url, pool_size))
    };
    homes.iter().filter_map(connect).collect()
}

enum Service {
    Session(ctxstore_session::Config),
    Memory(ctxstore_memory::Config),
    Artifact(ctxstore_artifact::Config),
}

/// A process whose settings have all been read and found good.
pub struct Process {
    platform: Arc<Platform>,
    server: Server,
    dbs: Vec<Db>,
    services: Vec<Service>,
    admin: ctxstore_admin::Config,
    telemetry: ctxstore_telemetry::Config,
}

impl Process {
    pub fn read(
        mut settings: Settings,
        homes: &[Home],
        auth: Option<Authenticator>,
        listen: SocketAddr,
    ) -> anyhow::Result<Self> {
        server::hide_panic_messages();
        let read = |home: &Home| match home {
            Home::Session => ctxstore_session::Config::read(&mut settings).map(Service::Session),
            Home::Memory => ctxstore_memory::Config::read(&mut settings).map(Service::Memory),
            Home::Artifact => ctxstore_artifact::Config::read(&mut settings).map(Service::Artifact),
        };
        let services = homes.iter().filter_map(read).collect();
        let dbs = databases(&mut settings, homes);
        let server = Server::read(&mut settings, listen);
        let admin = ctxstore_admin::Config::read(&mut settings);
        let telemetry = ctxstore_telemetry::Config::read(&mut settings);
        let platform = Platform::read(&mut settings, homes, auth);
        settings.finish()?;
        let (platform, server) = platform.zip(server).context("the settings are incomplete")?;
        Ok(Self { platform, server, dbs, services, admin, telemetry })
    }

    pub async fn migrate(&self) -> anyhow::Result<()> {
        for db in &self.dbs {
            schema(db.home()).migrate(db).await?;
        }
        Ok(())
    }

    /// The port opens only when calls can be served. Returns after `shutdown`, once they have drained.
    pub async fn serve(self, shutdown: CancellationToken, ready: impl FnOnce(SocketAddr)) -> anyhow::Result<()> {
        let Self { platform, server, dbs, services, admin, telemetry } = self;
        let mut routes = RoutesBuilder::default();
        let Some(holdings) = shutdown.run_until_cancelled(start(&platform, &dbs, services, &mut routes)).await else {
            return Ok(());
        };
        let holdings = holdings?;
        let telemetry = Telemetry::start(telemetry, &platform, &dbs).await?;
        let observer = telemetry.clone();
        let trail =
            ctxstore_admin::start(&platform, &holdings, admin, move |record| observer.observe(record), &mut routes);
        let served = server.run(platform, routes, &holdings, shutdown, ready).await;
        trail.close().await;
        telemetry.flush().await;
        served
    }
}

async fn start(
    platform: &Arc<Platform>,
    dbs: &[Db],
    services: Vec<Service>,
    routes: &mut RoutesBuilder,
) -> anyhow::Result<Vec<(Db, Arc<dyn Holdings>)>> {
    let mut holdings = Vec::new();
    for (db, service) in dbs.iter().zip(services) {
        let name = db.home().name();
        schema(db.home()).check(db).await.with_context(|| format!("the {name} service's database"))?;
        platform.attach(db).await?;
        let started = match service {
            Service::Session(config) => ctxstore_session::start(platform, db.clone(), config, routes).await,
            Service::Memory(config) => ctxstore_memory::start(platform, db.clone(), config, routes).await,
            Service::Artifact(config) => ctxstore_artifact::start(platform, db.clone(), config, routes).await,
        };
        holdings.push((db.clone(), started.with_context(|| format!("starting the {name} service"))?));
    }
    Ok(holdings)
}
