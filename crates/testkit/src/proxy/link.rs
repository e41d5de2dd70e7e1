//! One client's connection, and the proxy's own to the server on its behalf.

use std::io;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use mio::net::TcpStream;
use mio::{Interest, Registry, Token};

use super::Framing;
use super::flow::{Flow, Halt, Passage};
use super::tap::{Conversation, Tap};

const REDIAL_PAUSE: Duration = Duration::from_millis(20);

/// What all links have in common.
pub(super) struct Network {
    pub(super) server: SocketAddr,
    pub(super) framing: Framing,
    pub(super) registry: Registry,
    pub(super) delay: Duration,
    /// In bytes a second, for each direction of each link.
    pub(super) bandwidth: Option<NonZeroUsize>,
    /// How long a client is kept waiting for a server that does not listen yet.
    pub(super) redial_for: Duration,
    pub(super) requests: Passage,
    pub(super) replies: Passage,
    pub(super) tap: Tap,
}

impl Network {
    fn enlist(&self, mut socket: TcpStream, token: Token) -> io::Result<TcpStream> {
        socket.set_nodelay(true)?;
        self.registry.register(&mut socket, token, Interest::READABLE | Interest::WRITABLE)?;
        Ok(socket)
    }
}

/// What the relay is to do with a link.
pub(super) enum Next {
    Keep { wake_at: Option<Instant> },
    Close,
    Reset,
}

pub(super) struct Link {
    token: Token,
    client: TcpStream,
    /// Opened for the first delivery, so that nothing reaches the server through a cut.
    server: Option<TcpStream>,
    dialling: Option<TcpStream>,
    accepted_at: Instant,
    requests: Flow,
    replies: Flow,
    conversation: Conversation,
}

impl Link {
    pub(super) fn new(client: TcpStream, token: Token, network: &Network) -> io::Result<Self> {
        let reply_framing = match network.framing {
            Framing::Election => Framing::Opaque,
            framing => framing,
        };
        Ok(Self {
            token,
            client: network.enlist(client, token)?,
            server: None,
            dialling: None,
            accepted_at: Instant::now(),
            requests: Flow::new(network.framing),
            replies: Flow::new(reply_framing),
            conversation: Conversation::default(),
        })
    }

    pub(super) fn receive(&mut self, network: &mut Network) {
        let due = Instant::now() + network.delay;
        let (conversation, tap) = (&mut self.conversation, &mut network.tap);
        self.requests.receive(&self.client, due, |frame| conversation.hear_request(frame, tap));
        if let Some(server) = &self.server {
            self.replies.receive(server, due, |frame| conversation.hear_reply(frame, tap));
        }
    }

    pub(super) fn deliver(&mut self, network: &mut Network) -> Next {
        self.requests.suffer(network.requests);
        self.replies.suffer(network.replies);
        let Some(server) = &self.server else { return self.reach_server(network) };

        let mut wake_at = None;
        for (flow, passage, receiver) in [
            (&mut self.requests, network.requests, server),
            (&mut self.replies, network.replies, &self.client),
        ] {
            flow.throttle.set_rate(network.bandwidth);
            if passage == Passage::Open {
                match flow.deliver(receiver, &mut network.tap.event_count) {
                    Halt::Idle => {}
                    Halt::Until(due) => wake_at = Some(due.min(wake_at.unwrap_or(due))),
                    Halt::Reset => return Next::Reset,
                }
            }
        }
        let is_over = |flow: &Flow| flow.sender_has_left && flow.is_empty();
        if is_over(&self.requests) && is_over(&self.replies) { Next::Close } else { Next::Keep { wake_at } }
    }

    fn reach_server(&mut self, network: &mut Network) -> Next {
        if network.requests != Passage::Open || self.requests.is_empty() {
            // Across a real cut this client would never have connected, so nothing of it is kept.
            let gave_up = self.requests.sender_has_left;
            return if gave_up { Next::Close } else { Next::Keep { wake_at: None } };
        }
        match self.dial(network) {
            Ok(()) if self.server.is_some() => self.deliver(network),
            Ok(()) => Next::Keep { wake_at: None },
            Err(_) if self.accepted_at.elapsed() < network.redial_for => {
                Next::Keep { wake_at: Some(Instant::now() + REDIAL_PAUSE) }
            }
            Err(_) => Next::Reset,
        }
    }

    /// Starts connecting to the server, or sees how far that has got.
    fn dial(&mut self, network: &Network) -> io::Result<()> {
        let socket = match self.dialling.take() {
            Some(socket) => socket,
            None => network.enlist(TcpStream::connect(network.server)?, self.token)?,
        };
        if let Some(error) = socket.take_error()? {
            return Err(error);
        }
        match socket.peer_addr() {
            Ok(_) => self.server = Some(socket),
            Err(_) => self.dialling = Some(socket),
        }
        Ok(())
    }

    /// Whether something was swallowed. TCP never goes on after a gap, so neither may this link.
    pub(super) fn has_gap(&self) -> bool {
        self.requests.has_gap || self.replies.has_gap
    }

    pub(super) fn reset(self) {
        reset(self.client);
        self.server.into_iter().for_each(reset);
    }

    pub(super) fn close(mut self, network: &mut Network) {
        // Closing a socket that has unread input would reset it.
        self.receive(network);
        for socket in self.server.iter().chain([&self.client]) {
            _ = socket.shutdown(std::net::Shutdown::Write);
        }
    }
}

/// Closes a socket with RST in place of FIN.
pub(super) fn reset(socket: TcpStream) {
    _ = rustix::net::sockopt::set_socket_linger(&socket, Some(Duration::ZERO));
}
