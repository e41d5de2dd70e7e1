//! Loopback ports that stay ours while nothing listens on them.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Below the ports that Linux and macOS hand out to outgoing connections and to `bind(0)`.
const CANDIDATES: Range<u16> = 12_000..32_000;
const ATTEMPTS: usize = 1_000;

/// A free TCP port on loopback, which no other user of this crate gets until it is dropped.
///
/// Servers reserve their own. Take one for a setting such as `secureClientPort`, or for an address
/// at which nobody answers.
#[derive(Debug)]
pub struct Port {
    address: SocketAddr,
    /// The UDP port of the same number is the lock: exclusive among processes, and freed at exit.
    _claim: UdpSocket,
}

impl Port {
    /// Reserves a port.
    ///
    /// # Panics
    ///
    /// If none can be bound.
    pub fn reserve() -> Self {
        Self::listen().unwrap_or_else(|error| panic!("cannot reserve a loopback port: {error}")).0
    }

    pub(crate) fn listen() -> io::Result<(Self, TcpListener)> {
        (1..ATTEMPTS).fold(Self::try_next(), |port, _| port.or_else(|_| Self::try_next()))
    }

    /// Ports are taken in turn, so that a client left over from one test does not dial into another.
    fn try_next() -> io::Result<(Self, TcpListener)> {
        static TURN: LazyLock<AtomicUsize> = LazyLock::new(|| fastrand::usize(..).into());
        let offset = TURN.fetch_add(1, Ordering::Relaxed) % CANDIDATES.len();
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, CANDIDATES.start + offset as u16));
        let claim = UdpSocket::bind(address)?;
        // Datagrams from others are now refused, as at a free port, and not left unanswered.
        claim.connect(address)?;
        Ok((Self { address, _claim: claim }, TcpListener::bind(address)?))
    }

    /// The port's number.
    pub fn number(&self) -> u16 {
        self.address.port()
    }

    /// The port's address on 127.0.0.1.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}
