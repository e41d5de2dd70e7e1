//! The one test binary. Every test here runs against real servers.

mod chaos;
mod mutex;
mod observability;
mod support;
