//! Tests of the real binary, through real clients, against real servers that they start on loopback.

#[allow(dead_code, unused_imports)]
mod support;

mod artifact;
mod client;
mod commands;
mod dev;
mod governance;
mod identity;
mod memory;
mod server;
mod session;
mod telemetry;
mod window;
