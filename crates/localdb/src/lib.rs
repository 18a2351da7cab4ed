//! A private PostgreSQL cluster in a folder, for `ctxstore dev` and for tests.
//!
//! The cluster is durable, cannot be reached by other local users, and lives no longer than its [`Cluster`].
//!
//! ```no_run
//! let dir = DataDir::open("data")?;
//! let programs = Programs::find_or_fetch().await?;
//! let cluster = Cluster::start(&dir, &programs, Options::default()).await?;
//! let (client, connection) = tokio_postgres::connect(&cluster.url(), NoTls).await?;
//! cluster.stop().await;
//! ```

mod account;
mod cluster;
mod data_dir;
mod error;
mod fetch;
mod init;
mod options;
mod process;
mod programs;
mod recovery;
mod socket;

pub use cluster::Cluster;
pub use data_dir::DataDir;
pub use error::{Error, Result};
pub use options::{Options, Tcp, Tls};
pub use programs::Programs;
