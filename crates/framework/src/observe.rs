//! What the framework reports: `tracing` events, and with the `metrics` feature, counters.

use std::time::Duration;

use crate::{ConnectionState, Error};

pub(crate) fn state_changed(state: ConnectionState) {
    match state {
        ConnectionState::Suspended | ConnectionState::Lost => {
            tracing::warn!(%state, "connection state changed")
        }
        ConnectionState::Reconnected => tracing::info!(%state, "connection state changed"),
        _ => tracing::debug!(%state, "connection state changed"),
    }
    #[cfg(feature = "metrics")]
    metrics::counter!("zookeeper_state_changes_total", "state" => state.to_string()).increment(1);
}

pub(crate) fn retrying(path: &str, pause: Duration, error: &Error) {
    tracing::debug!(path, ?pause, %error, "retrying");
    #[cfg(feature = "metrics")]
    metrics::counter!("zookeeper_retries_total").increment(1);
}
