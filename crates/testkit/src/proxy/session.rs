//! Ending someone else's session.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};

use super::wire::{Reader, frame};
use super::{Framing, Proxy};
use crate::wait::{PATIENCE, Wait};

const CLOSE_SESSION: i32 = -11;

impl Proxy {
    /// Every session that the server has granted through this proxy, ended or not, oldest first.
    pub fn session_ids(&self) -> Vec<i64> {
        self.relay().network.tap.sessions.iter().map(|session| session.id).collect()
    }

    /// Ends every session in [`session_ids`](Self::session_ids). On return their ephemeral nodes are
    /// gone, and a client that reconnects is told that its session has expired.
    ///
    /// Meanwhile connections are reset and refused, or a client could take its session back.
    ///
    /// # Panics
    ///
    /// If the proxy is opaque, or the server stays out of reach for a minute.
    pub async fn expire_sessions(&self) {
        let _lockout = Lockout::begin(self);
        let (server, sessions) = {
            let network = &self.relay().network;
            assert!(network.framing == Framing::Client, "an opaque proxy sees no sessions");
            (network.server, network.tap.sessions.clone())
        };
        for session in sessions {
            let mut wait = Wait::new(PATIENCE);
            loop {
                let attempt = session.clone();
                let Err(error) = blocking::unblock(move || attempt.close(server)).await else {
                    break;
                };
                wait.pause_for(&format!("session {:#x} expires ({error})", session.id)).await;
            }
        }
    }
}

/// Keeps a proxy's clients out for as long as it lives.
struct Lockout<'a>(&'a Proxy);

impl<'a> Lockout<'a> {
    fn begin(proxy: &'a Proxy) -> Self {
        proxy.relay().expiring += 1;
        proxy.reset();
        Self(proxy)
    }
}

impl Drop for Lockout<'_> {
    fn drop(&mut self) {
        self.0.relay().expiring -= 1;
    }
}

/// What it takes to attach to a session.
#[derive(Clone)]
pub(super) struct Session {
    pub(super) id: i64,
    timeout_ms: i32,
    password: Vec<u8>,
}

impl Session {
    /// Reads the reply to a handshake. It grants no time if the session has expired.
    pub(super) fn granted_by(reply: &[u8]) -> Option<Self> {
        let mut reader = Reader::of_frame(reply);
        let (_version, timeout_ms, id) = (reader.int()?, reader.int()?, reader.long()?);
        let password = reader.buffer()?.to_vec();
        (timeout_ms > 0).then_some(Self { id, timeout_ms, password })
    }

    /// Whether `handshake` is this session's client asking for another of 2/15 of its length.
    pub(super) fn is_probed_by(&self, handshake: &[u8]) -> bool {
        let mut reader = Reader::of_frame(handshake);
        let (_version, _last_zxid, timeout_ms, id) =
            (reader.int(), reader.long(), reader.int(), reader.long());
        (timeout_ms.map(i64::from), id) == (Some(i64::from(self.timeout_ms) * 2 / 15), Some(0))
    }

    /// Attaches to the session and closes it. It is gone once that is answered, or the attach refused.
    fn close(&self, server: SocketAddr) -> io::Result<()> {
        let mut stream = TcpStream::connect_timeout(&server, PATIENCE)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        let (version, last_zxid, read_only) = (0_i32, 0_i64, [0]);
        let handshake = frame(&[
            &version.to_be_bytes(),
            &last_zxid.to_be_bytes(),
            &self.timeout_ms.to_be_bytes(),
            &self.id.to_be_bytes(),
            &frame(&[&self.password]),
            &read_only,
        ]);
        if Self::granted_by(&exchange(&mut stream, &handshake)?).is_none() {
            return Ok(());
        }
        let close = frame(&[&1_i32.to_be_bytes(), &CLOSE_SESSION.to_be_bytes()]);
        match error_code(&exchange(&mut stream, &close)?) {
            Some(0) => Ok(()),
            code => Err(io::Error::other(format!("the server answered with error {code:?}"))),
        }
    }
}

fn error_code(reply: &[u8]) -> Option<i32> {
    let mut reader = Reader::of_frame(reply);
    let (_xid, _zxid) = (reader.int()?, reader.long()?);
    reader.int()
}

fn exchange(stream: &mut TcpStream, request: &[u8]) -> io::Result<Vec<u8>> {
    stream.write_all(request)?;
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut reply = length.to_vec();
    let length = u64::from(u32::from_be_bytes(length));
    if stream.take(length).read_to_end(&mut reply)? as u64 == length {
        Ok(reply)
    } else {
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}
