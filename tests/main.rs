//! Tests of the real binary, through real clients, against real servers that they start on loopback.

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
