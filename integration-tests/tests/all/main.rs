//! The one test binary. Every test here runs against real servers.

mod chaos;
mod config;
mod family;
mod fleet;
mod format;
mod framework;
mod interop;
mod late_writes;
mod limits;
mod loss;
mod mutex;
mod network;
mod observability;
mod quirks;
mod recipes;
mod scenarios;
mod security;
mod shortcuts;
mod support;
