//! The Rust client of ctxstore.

pub mod connect;
