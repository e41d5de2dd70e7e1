//! A client's end of a connection.

use std::cell::RefCell;
use std::time::Duration;

use futures_channel::mpsc::{UnboundedReceiver, unbounded};
use futures_util::StreamExt;

use super::connection::{Connection, ConnectionId};
use super::protocol::{Message, Request, SessionId};
use super::with_server;
use crate::machine::Process;
use crate::network::{Host, Pipe};

/// Dropping it closes the connection, once all that was sent has arrived.
pub(crate) struct Socket {
    id: ConnectionId,
    inbox: UnboundedReceiver<Message>,
}

thread_local! {
    /// Each connection's client, server and outgoing pipe. They are kept here so that a `Socket` is `Send`.
    static OUTGOING: RefCell<Vec<(Process, usize, Pipe)>> = const { RefCell::new(Vec::new()) };
}

impl Socket {
    /// Sends a handshake for `session`, or for a new session if that is 0.
    pub(crate) fn open(server: usize, session: SessionId, timeout: Duration) -> Self {
        let (process, latency) = (Process::current(), with_server(server, |it| it.settings.client_latency));
        let (here, there, (sender, inbox)) = (Host::Client(process), Host::Server(server), unbounded());
        let id = OUTGOING.with_borrow_mut(|outgoing| {
            outgoing.push((process, server, Pipe::new(here, there, latency)));
            outgoing.len() - 1
        });
        let connection = Connection::new(session, timeout, Pipe::new(there, here, latency), sender);
        send(id, 0, move |server| server.on_handshake(id, connection));
        Self { id, inbox }
    }

    pub(crate) fn send(&self, request: Request) {
        let id = self.id;
        send(id, request.size(), move |server| server.on_request(id, request));
    }

    pub(crate) async fn receive(&mut self) -> Message {
        match self.inbox.next().await {
            Some(message) => message,
            // The server has gone, and its word of that was lost.
            None => std::future::pending().await,
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        close(self.id);
    }
}

fn send(id: ConnectionId, bytes: usize, message: impl FnOnce(&mut super::Server) + 'static) {
    let (_, server, pipe) = OUTGOING.with_borrow(|outgoing| outgoing[id].clone());
    pipe.send_bytes(bytes, move || with_server(server, message));
}

fn close(id: ConnectionId) {
    send(id, 0, move |server| server.hang_up(id));
}

/// Closes a process's connections, as its kernel does when it dies.
pub fn close_sockets(process: Process) {
    let all = OUTGOING.with_borrow(Clone::clone).into_iter().enumerate();
    all.filter(|(_, (owner, ..))| *owner == process).for_each(|(id, _)| close(id));
}

pub(super) fn clear() {
    OUTGOING.take();
}
