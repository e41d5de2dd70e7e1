//! What both clients are asked to do. Each script gives a transcript of the answers.

mod limits;
mod random;

use std::time::Duration;

pub use self::limits::limits;
pub use self::random::random;
use super::zk;

async fn connect(address: &str) -> zk::Client {
    zk::Client::connector().with_session_timeout(Duration::from_secs(60)).connect(address).await.unwrap()
}

/// Closes a session, and waits for that with round trips on `other`.
async fn close(client: zk::Client, other: &zk::Client) {
    let state = client.state_watcher();
    drop(client);
    while state.peek_state() != zk::SessionState::Closed {
        other.sync("/").await.unwrap();
    }
}

fn open(mode: zk::CreateMode) -> zk::CreateOptions<'static> {
    mode.with_acls(zk::Acls::anyone_all())
}
