//! A relay between clients and a server, with faults on demand.

mod flow;
mod link;
mod relay;
mod request;
mod session;
mod tap;
mod throttle;
mod trap;
mod wire;

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::MutexGuard;

use self::flow::Passage;
use self::relay::{Relay, Shared};
pub use self::request::{Op, Request};
pub use self::trap::Trap;
pub(crate) use self::wire::Framing;
use crate::Port;

const MAX_DELAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Which way traffic goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From clients to the server.
    Requests,
    /// From the server to clients, watch events included.
    Replies,
    /// Both ways.
    Both,
}

/// A TCP relay on loopback that injects faults between its clients and one server.
///
/// A fault applies to all of its connections, so give each client that is to suffer alone a proxy of
/// its own. Dropping the proxy resets them.
///
/// ```no_run
/// # use zookeeper_testkit::{Op, Proxy, Server};
/// # async fn example() {
/// let proxy = Proxy::start(Server::shared().await.address()).await;
/// let trap = proxy.lose_reply(|request| request.has(Op::Create));
/// // Connect a client to `proxy.connect_string()` and create a node.
/// trap.sprung().await;
/// # }
/// ```
#[derive(Debug)]
pub struct Proxy {
    port: Port,
    shared: Arc<Shared>,
}

impl Proxy {
    /// Starts a proxy for ZooKeeper's client protocol in front of `server`, which need not be up.
    pub async fn start(server: SocketAddr) -> Self {
        Self::spawn(server, Framing::Client)
    }

    /// Starts a proxy that does not read its traffic, for TLS. It delays and cuts, but sees no
    /// requests, events or sessions.
    pub async fn start_opaque(server: SocketAddr) -> Self {
        Self::spawn(server, Framing::Opaque)
    }

    pub(crate) fn spawn(server: SocketAddr, framing: Framing) -> Self {
        let (shared, port) = Shared::start(server, framing)
            .unwrap_or_else(|error| panic!("cannot start a proxy for {server}: {error}"));
        Self { port, shared }
    }

    /// Keeps a new client waiting for up to `limit` while the server does not listen.
    pub(crate) fn redial_for(&self, limit: Duration) {
        self.relay().network.redial_for = limit;
    }

    /// Where clients connect.
    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// The address as a connect string.
    pub fn connect_string(&self) -> String {
        self.address().to_string()
    }

    /// Delays all traffic from now on by `delay` each way, as distance would: frames that are sent
    /// together arrive together. [`heal`](Self::heal) leaves it; [`Duration::ZERO`] ends it.
    ///
    /// # Panics
    ///
    /// If `delay` is over a day.
    pub fn delay(&self, delay: Duration) {
        assert!(delay <= MAX_DELAY, "a delay of {delay:?} is over a day: use `stall`");
        self.relay().network.delay = delay;
    }

    /// Limits each direction of each connection to `bytes_per_second` until [`heal`](Self::heal), as
    /// a narrow link does. What does not fit waits in the proxy, in order.
    ///
    /// # Panics
    ///
    /// If `bytes_per_second` is zero.
    pub fn throttle(&self, bytes_per_second: usize) {
        assert!(bytes_per_second > 0, "a bandwidth of zero passes nothing: use `stall`");
        let mut relay = self.relay();
        relay.network.bandwidth = NonZeroUsize::new(bytes_per_second);
        relay.deliver_all();
    }

    /// Silently drops all that goes in `direction`, closes too, on old and new connections.
    ///
    /// TCP never delivers a stream with a gap, so when this ends, each connection that lost
    /// something is reset.
    pub fn swallow(&self, direction: Direction) {
        let mut relay = self.relay();
        let (requests, replies) = match direction {
            Direction::Requests => (Passage::Swallowed, relay.network.replies),
            Direction::Replies => (relay.network.requests, Passage::Swallowed),
            Direction::Both => (Passage::Swallowed, Passage::Swallowed),
        };
        relay.set_passages(requests, replies);
    }

    /// Holds all traffic back until [`heal`](Self::heal) delivers it, as a partition does.
    pub fn stall(&self) {
        self.relay().set_passages(Passage::Stalled, Passage::Stalled);
    }

    /// Aborts every connection with RST. Clients may connect again.
    pub fn reset(&self) {
        self.relay().reset_where(|_| true);
    }

    /// Closes every connection with FIN. Clients may connect again.
    pub fn disconnect(&self) {
        self.relay().close_all();
    }

    /// Resets each new connection at once. Those that exist go on: add [`reset`](Self::reset) to
    /// act like a server that is down.
    pub fn refuse(&self) {
        self.relay().refusing = true;
    }

    /// Ends [`swallow`](Self::swallow), [`stall`](Self::stall), [`throttle`](Self::throttle) and
    /// [`refuse`](Self::refuse).
    pub fn heal(&self) {
        let mut relay = self.relay();
        relay.refusing = false;
        relay.network.bandwidth = None;
        relay.set_passages(Passage::Open, Passage::Open);
    }

    /// The latest requests that clients sent, delivered or not, oldest first. Handshakes and
    /// [heartbeats](Request::is_heartbeat) are among them.
    pub fn requests(&self) -> Vec<Request> {
        self.relay().network.tap.log.iter().cloned().collect()
    }

    /// Returns [`requests`](Self::requests), and forgets them.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.relay().network.tap.log).into()
    }

    /// Sets how many of the latest requests are remembered. The default is 10,000.
    pub fn keep_requests(&self, limit: usize) {
        self.relay().network.tap.set_log_limit(limit);
    }

    /// How many requests clients have sent in all, other than heartbeats.
    pub fn request_count(&self) -> usize {
        self.relay().network.tap.request_count
    }

    /// How many watch events have been delivered in all.
    pub fn event_count(&self) -> usize {
        self.relay().network.tap.event_count
    }

    /// How many times clients have connected in all, refused or not.
    ///
    /// A client that uses locks connects once more, to learn the server's tick. Faults apply to that
    /// connection, but it is not recorded or trapped, and it counts only until its handshake has been read.
    pub fn connection_count(&self) -> usize {
        let relay = self.relay();
        relay.accepted - relay.network.tap.probe_count
    }

    /// How many connections were made only to learn the server's tick.
    pub fn probe_count(&self) -> usize {
        self.relay().network.tap.probe_count
    }

    /// How many times clients have asked to open or resume a session, which learning the tick never counts as.
    pub fn handshake_count(&self) -> usize {
        self.relay().network.tap.handshake_count
    }

    fn relay(&self) -> MutexGuard<'_, Relay> {
        self.shared.relay.lock()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.stop();
    }
}
