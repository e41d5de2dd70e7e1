//! With `SIMULATION_LOG=debug`, prints the libraries' logs, the faults and the model's transactions.

use std::fmt;

use tracing::Level;
use tracing_subscriber::fmt::format::Writer;
use world::machine::{Process, now};

use crate::checks;

/// Sets up the log, and has every panic count as a violation, whichever task it ends.
pub fn install() {
    std::panic::set_hook(Box::new(|panic| checks::note_panic(panic.to_string())));
    if let Ok(level) = std::env::var("SIMULATION_LOG") {
        let level = level.trim().parse().unwrap_or(Level::DEBUG);
        tracing_subscriber::fmt()
            .log_internal_errors(false)
            .with_max_level(level)
            .with_timer(stamp as fn(&mut Writer<'_>) -> _)
            .init();
    }
}

fn stamp(line: &mut Writer<'_>) -> fmt::Result {
    write!(line, "{:>12} ns, process {}", now(), Process::current().id())
}
