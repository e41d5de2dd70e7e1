//! The proxy's two threads: one waits on sockets and the other on the clock.
//!
//! They are apart because a wait on sockets is timed in whole milliseconds. All state is behind one
//! lock, so a fault is in force by the time the call that injects it returns.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use mio::net::TcpListener;
use mio::{Events, Interest, Poll, Token, Waker};
use parking_lot::{Condvar, Mutex};

use super::Framing;
use super::flow::Passage;
use super::link::{self, Link, Network, Next};
use super::tap::Tap;
use crate::Port;

const BACKLOG: i32 = 1024;
const LISTENER: Token = Token(0);
const WAKER: Token = Token(1);

#[derive(Debug)]
pub(super) struct Shared {
    pub(super) relay: Mutex<Relay>,
    waker: Waker,
}

pub(super) struct Relay {
    pub(super) network: Network,
    pub(super) refusing: bool,
    /// How many calls are expiring sessions, and keeping clients out meanwhile.
    pub(super) expiring: usize,
    pub(super) accepted: usize,
    /// `None` once the proxy has been dropped.
    listener: Option<TcpListener>,
    links: HashMap<Token, Link>,
    alarms: BTreeSet<(Instant, Token)>,
    alarms_changed: Arc<Condvar>,
}

impl Shared {
    pub(super) fn start(server: SocketAddr, framing: Framing) -> io::Result<(Arc<Self>, Port)> {
        let poll = Poll::new()?;
        let (port, listener) = Port::listen()?;
        listener.set_nonblocking(true)?;
        rustix::net::listen(&listener, BACKLOG)?;
        let mut listener = TcpListener::from_std(listener);
        poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
        let network = Network {
            server,
            framing,
            registry: poll.registry().try_clone()?,
            delay: Duration::ZERO,
            bandwidth: None,
            redial_for: Duration::ZERO,
            requests: Passage::Open,
            replies: Passage::Open,
            tap: Tap::new(),
        };
        let relay = Mutex::new(Relay {
            network,
            refusing: false,
            expiring: 0,
            accepted: 0,
            listener: Some(listener),
            links: HashMap::new(),
            alarms: BTreeSet::new(),
            alarms_changed: Arc::default(),
        });
        let shared = Arc::new(Self { relay, waker: Waker::new(poll.registry(), WAKER)? });
        let (sockets, clock) = (Arc::clone(&shared), Arc::clone(&shared));
        thread::Builder::new().name("proxy-sockets".into()).spawn(move || sockets.serve(poll))?;
        thread::Builder::new().name("proxy-clock".into()).spawn(move || clock.keep_time())?;
        Ok((shared, port))
    }

    pub(super) fn stop(&self) {
        let mut relay = self.relay.lock();
        relay.listener = None;
        relay.reset_where(|_| true);
        relay.alarms_changed.notify_one();
        _ = self.waker.wake();
    }

    fn serve(&self, mut poll: Poll) {
        let mut events = Events::with_capacity(256);
        loop {
            if let Err(error) = poll.poll(&mut events, None) {
                assert!(error.kind() == ErrorKind::Interrupted, "the proxy cannot poll: {error}");
            }
            let mut relay = self.relay.lock();
            if relay.listener.is_none() {
                return;
            }
            for event in &events {
                match event.token() {
                    LISTENER => relay.accept(),
                    token => relay.receive(token),
                }
            }
        }
    }

    fn keep_time(&self) {
        // Linux otherwise lets each sleep run 50 µs over.
        #[cfg(target_os = "linux")]
        let _ = rustix::thread::set_current_timer_slack(std::num::NonZeroU64::new(1));
        let mut relay = self.relay.lock();
        let changed = Arc::clone(&relay.alarms_changed);
        while relay.listener.is_some() {
            match relay.alarms.first().copied() {
                None => changed.wait(&mut relay),
                Some((due, _)) if due > Instant::now() => _ = changed.wait_until(&mut relay, due),
                Some((_, token)) => {
                    relay.alarms.pop_first();
                    relay.deliver(token);
                }
            }
        }
    }
}

impl Relay {
    fn accept(&mut self) {
        while let Some(listener) = &self.listener {
            let client = match listener.accept() {
                Ok((client, _)) => client,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
                Err(_) => return,
            };
            self.accepted += 1;
            let token = Token(WAKER.0 + self.accepted);
            if self.refusing || self.expiring > 0 {
                link::reset(client);
            } else if let Ok(link) = Link::new(client, token, &self.network) {
                self.links.insert(token, link);
            }
        }
    }

    fn receive(&mut self, token: Token) {
        if let Some(link) = self.links.get_mut(&token) {
            link.receive(&mut self.network);
            self.deliver(token);
        }
    }

    fn deliver(&mut self, token: Token) {
        let Some(link) = self.links.get_mut(&token) else { return };
        match link.deliver(&mut self.network) {
            Next::Keep { wake_at: None } => {}
            Next::Keep { wake_at: Some(due) } => {
                if self.alarms.first().is_none_or(|(first, _)| due < *first) {
                    self.alarms_changed.notify_one();
                }
                self.alarms.insert((due, token));
            }
            Next::Close => _ = self.links.remove(&token),
            Next::Reset => self.links.remove(&token).into_iter().for_each(Link::reset),
        }
    }

    pub(super) fn deliver_all(&mut self) {
        for token in self.links.keys().copied().collect::<Vec<_>>() {
            self.deliver(token);
        }
    }

    /// Changes what the network does, also to what is already queued.
    pub(super) fn set_passages(&mut self, requests: Passage, replies: Passage) {
        let reopens = |was, is| was == Passage::Swallowed && is != Passage::Swallowed;
        if reopens(self.network.requests, requests) || reopens(self.network.replies, replies) {
            self.reset_where(Link::has_gap);
        }
        (self.network.requests, self.network.replies) = (requests, replies);
        self.deliver_all();
    }

    pub(super) fn reset_where(&mut self, doomed: impl Fn(&Link) -> bool) {
        self.links.extract_if(|_, link| doomed(link)).for_each(|(_, link)| link.reset());
    }

    pub(super) fn close_all(&mut self) {
        self.links.drain().for_each(|(_, link)| link.close(&mut self.network));
    }
}

impl std::fmt::Debug for Relay {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Relay").field("server", &self.network.server).finish_non_exhaustive()
    }
}
