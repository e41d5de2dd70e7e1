//! A model of a ZooKeeper ensemble, with all that the libraries' safety rests on.
//!
//! A message between servers is a closure, which runs on the receiver when it arrives.

mod connection;
pub mod control;
mod election;
mod follower;
pub mod inspect;
mod leader;
mod log;
mod node;
pub(crate) mod protocol;
mod server;
mod sessions;
mod socket;
mod tree;

use std::cell::RefCell;
use std::time::Duration;

use self::server::{Role, Server};
pub(crate) use self::socket::Socket;
pub use self::socket::close_sockets;
use crate::machine::{after, now, schedule, up_to};

/// How an ensemble is set up.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The servers that vote. They have the lowest numbers.
    pub voters: usize,
    /// Servers behind an observer master, whose reports of sessions are half a tick late.
    pub observers: usize,
    /// `tickTime`. A session's timeout is from 2 to 20 ticks.
    pub tick: Duration,
    /// `syncLimit`: for how many ticks servers wait for each other.
    pub sync_limit: u32,
    /// `jute.maxbuffer`.
    pub max_buffer: usize,
    /// How often empty containers are deleted.
    pub reap_interval: Duration,
    /// How long a message takes between a client and a server, on average.
    pub client_latency: Duration,
    /// The same between two servers.
    pub server_latency: Duration,
    /// How long a request waits in a server's queue, on average.
    pub processing: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            voters: 3,
            observers: 0,
            tick: Duration::from_secs(2),
            sync_limit: 5,
            max_buffer: 0xf_ffff,
            reap_interval: Duration::from_secs(60),
            client_latency: Duration::from_micros(200),
            server_latency: Duration::from_micros(200),
            processing: Duration::from_micros(50),
        }
    }
}

thread_local! {
    static SERVERS: RefCell<Vec<Server>> = const { RefCell::new(Vec::new()) };
}

/// Starts the servers, which have a leader at once, and gives their connect string.
pub fn start(settings: Settings) -> String {
    let ids = 0..settings.voters + settings.observers;
    SERVERS.set(ids.clone().map(|id| Server::new(id, settings)).collect());
    for id in ids.clone() {
        let look = move || SERVERS.with_borrow_mut(|servers| election::look_for_leader(servers, id));
        look();
        every(settings.tick / 4, look);
        for (period, duty) in [
            (settings.tick / 2, Server::beat as fn(&mut Server)),
            (settings.tick, Server::expire_sessions),
            (settings.reap_interval, Server::reap_containers),
        ] {
            every(period, move || with_server(id, |server| server.do_when_awake(duty)));
        }
    }
    ids.map(|id| format!("10.0.0.{}:2181", id + 1)).collect::<Vec<_>>().join(",")
}

/// The number of the server at an address of the connect string.
pub(crate) fn server_at(address: &str) -> usize {
    let last =
        address.rsplit_once('.').and_then(|(_, last)| last.strip_suffix(":2181")?.parse::<usize>().ok());
    last.expect("the address of a simulated server") - 1
}

/// Calls `duty` once in each `period`, from a random moment in the first.
fn every<T>(period: Duration, duty: impl Fn() -> T + 'static) {
    fn repeat<T>(wait: Duration, period: Duration, duty: impl Fn() -> T + 'static) {
        schedule(after(now(), wait), move || {
            duty();
            repeat(period, period, duty);
        });
    }
    repeat(up_to(period), period, duty);
}

fn with_server<T>(id: usize, f: impl FnOnce(&mut Server) -> T) -> T {
    SERVERS.with_borrow_mut(|servers| f(&mut servers[id]))
}

/// Calls `f` with the leader of the latest epoch, if that still leads.
fn with_leader<T>(f: impl FnOnce(&mut Server) -> T) -> Option<T> {
    SERVERS.with_borrow_mut(|servers| {
        let epoch = servers.iter().map(|server| server.epoch).max()?;
        servers
            .iter_mut()
            .find(|server| server.epoch == epoch && matches!(server.role, Role::Leading(_)))
            .map(f)
    })
}

pub(crate) fn clear() {
    SERVERS.take();
    socket::clear();
}
