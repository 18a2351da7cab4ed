//! The cluster's promises, tested on real PostgreSQL. Run as root, these tests also cover an ordinary user.

mod folder;
mod lifetime;
mod settings;
mod support;
