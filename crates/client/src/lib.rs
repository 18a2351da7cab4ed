//! The Rust client of ctxstore: [`Client`] reaches every RPC, and [`Context`] serves one invocation of your own agent
//! loop.
//!
//! ```ignore
//! let session = Client::from_env()?.session("travel", "ada", "trip-1");
//! let context = session.invoke("planner").await?;
//! context.hear("Find me a hotel in Kyoto").await?;
//! context.set_state("city", "Kyoto")?;
//! context.say("Looking now").await?; // Commits the reply and `city` together.
//! context.end().await?;
//! ```

mod client;
pub mod connect;
mod context;
mod error;
mod files;
mod session;
pub mod value;

pub use client::{Client, Config, Link};
pub use context::{Answer, Confirmation, Context, Finished, Interrupt, NodeContext, Pending, ToolContext};
/// The contract's messages.
pub use ctxstore_proto as proto;
pub use error::{Error, Result};
pub use files::{Content, Download};
pub use session::Session;
