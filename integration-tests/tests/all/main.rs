//! The one test binary. Every test here runs against real servers.

mod chaos;
mod loss;
mod framework;
mod family;
mod mutex;
mod observability;
mod quirks;
mod scenarios;
mod shortcuts;
mod recipes;
mod support;
