//! What the examples share. Run one with `cargo run -p examples --example NAME`.

use zookeeper_testkit::Server;

/// The connect string of a throwaway server, which goes when the process ends.
pub async fn zookeeper() -> String {
    Server::shared().await.connect_string()
}
