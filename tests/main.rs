//! Tests of the real binary, through real clients, against real servers that they start on loopback.

#[allow(dead_code, unused_imports)]
mod support;

mod artifact;
mod client;
mod commands;
mod session;
mod startup;
mod window;
