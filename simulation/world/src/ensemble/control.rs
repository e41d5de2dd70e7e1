//! What faults and operators can do to the servers. With no leader, an operator's command does nothing.

use super::log::Body;
use super::protocol::Op;
use super::server::{Role, Server};
use super::{SERVERS, with_leader, with_server};
use crate::machine::Process;
use crate::network::{Effect, Host, Obstacle, obstruct};

/// A server's trouble, which ends when this is dropped.
#[must_use]
pub struct Trouble {
    server: usize,
    end: fn(&mut Server),
    _obstacle: Option<Obstacle>,
}

impl Drop for Trouble {
    fn drop(&mut self) {
        with_server(self.server, self.end);
    }
}

/// Kills a server. It comes back with what it had logged.
pub fn crash(server: usize) -> Trouble {
    with_server(server, |server| server.stop(Role::Down));
    let end = |server: &mut Server| {
        if matches!(server.role, Role::Down) {
            server.role = Role::Looking;
        }
    };
    Trouble { server, end, _obstacle: None }
}

/// Stops a server's process. Its sockets stay open.
pub fn pause(server: usize) -> Trouble {
    with_server(server, |server| server.pauses += 1);
    let _obstacle = Some(obstruct(Effect::Stall, move |_, to| to == Host::Server(server)));
    Trouble { server, end: Server::end_pause, _obstacle }
}

/// Has a server answer half of its requests with `THROTTLEDOP`.
pub fn overload(server: usize) -> Trouble {
    with_server(server, |server| server.overloads += 1);
    Trouble { server, end: |server| server.overloads -= 1, _obstacle: None }
}

/// Has every server close its connections to a process.
pub fn reset(process: Process) {
    SERVERS.with_borrow_mut(|servers| {
        servers.iter_mut().for_each(|server| server.hang_up_where(|connection| connection.client == process));
    });
}

/// Ends a session from outside.
pub fn end_session(session: i64) {
    with_leader(|server| {
        if let Role::Leading(leader) = &mut server.role {
            leader.sessions.end(session);
        }
        server.propose(session, None, Body::EndSession);
    });
}

/// Deletes a node, provided that the node `while_there` exists.
pub fn delete(path: &str, while_there: &str) {
    let check = Op::Check { path: while_there.into(), version: None };
    let ops = vec![check, Op::Delete { path: path.into(), version: None }];
    with_leader(|leader| leader.propose(0, None, Body::Write(ops)));
}

/// Has an existing node number its children from `next`.
pub fn set_counter(path: &str, next: i32) {
    with_leader(|leader| leader.propose(0, None, Body::SetCounter(path.into(), next)));
}
