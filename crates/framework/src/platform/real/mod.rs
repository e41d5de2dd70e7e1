//! The platform of a real process.

pub(crate) mod clock;
mod thread;

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
pub use std::time::Instant;

pub(crate) use zookeeper_client as zk;

pub(crate) use self::thread::spawn;
pub use self::thread::{Task, sleep};

/// An id that no other process will ever draw.
pub fn uuid() -> uuid::Uuid {
    uuid::Uuid::new_v4()
}

/// Has `hook` called when `main` returns or panics, and on `process::exit`.
pub(crate) fn at_exit(hook: extern "C" fn()) {
    // SAFETY: `atexit` only stores the pointer, which is to a function that cannot unwind.
    #[expect(unsafe_code)]
    unsafe {
        libc::atexit(hook)
    };
}

/// The addresses of a host name. The system's resolver blocks, so it is asked on another thread.
pub(crate) async fn resolve(name: String, port: u16) -> io::Result<Vec<SocketAddr>> {
    blocking::unblock(move || (name, port).to_socket_addrs().map(Iterator::collect)).await
}
