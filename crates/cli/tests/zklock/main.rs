//! The `zklock` program, run as a user would run it, against a real server.

mod java;
mod locking;
mod loss;
mod process;
mod revoke;
mod settings;
mod status;
mod support;
mod terminal;
