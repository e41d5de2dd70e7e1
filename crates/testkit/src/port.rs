//! Loopback ports that stay ours while nothing listens on them.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;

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
        let mut port = Self::try_any();
        for _ in 1..ATTEMPTS {
            port = port.or_else(|_| Self::try_any());
        }
        port.unwrap_or_else(|error| panic!("cannot reserve a port on loopback: {error}"))
    }

    fn try_any() -> std::io::Result<Self> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, fastrand::u16(CANDIDATES)));
        let claim = UdpSocket::bind(address)?;
        TcpListener::bind(address)?;
        Ok(Self { address, _claim: claim })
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
