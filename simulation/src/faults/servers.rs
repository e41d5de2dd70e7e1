//! Faults of servers, and of the network between them.

use world::ensemble::{control, inspect};
use world::machine::{after, now, sleep, up_to};
use world::network::{Effect, Host, Obstacle, obstruct};

use super::Blow;
use crate::plan::{one_in, pick};

pub async fn crash(blow: Blow) -> bool {
    blow.lasting(control::crash(blow.server())).await
}

pub async fn crash_majority(blow: Blow) -> bool {
    let voters = blow.fleet.plan.ensemble.voters;
    let majority = fastrand::choose_multiple(0..voters, voters / 2 + 1);
    blow.lasting(majority.into_iter().map(control::crash).collect::<Vec<_>>()).await
}

pub async fn pause(blow: Blow) -> bool {
    blow.lasting(control::pause(blow.server())).await
}

pub async fn overload(blow: Blow) -> bool {
    blow.lasting(control::overload(blow.server())).await
}

/// Its clients still reach it. It lasts long enough, at times, for the others to elect a leader.
pub async fn isolate(mut blow: Blow) -> bool {
    let ensemble = blow.fleet.plan.ensemble;
    if one_in(2) {
        blow.length += ensemble.tick * ensemble.sync_limit;
    }
    blow.has_peers()
        && blow.lasting(blow.obstruct_links(pick([Effect::Lose, Effect::Stall]), (true, true))).await
}

/// The victim and its server reach each other, and nobody else.
pub async fn partition(blow: Blow) -> bool {
    let side = [Host::Client(blow.process()), Host::Server(blow.own_server())];
    let effect = pick([Effect::Lose, Effect::Stall]);
    blow.lasting(obstruct(effect, move |from, to| side.contains(&from) != side.contains(&to))).await
}

/// The partition that leaves the least warning. It comes just before the victim's server would have told the
/// leader that the session is alive.
pub async fn partition_before_report(mut blow: Blow) -> bool {
    let (timeout, half_tick) = (blow.fleet.plan.session_timeout, blow.fleet.plan.ensemble.tick / 2);
    let Some((_, session)) = inspect::connection_of(blow.process()) else { return false };
    for _ in 0..100 {
        if inspect::earliest_expiry(session) < Some(after(now(), timeout - half_tick * 49 / 50)) {
            break;
        }
        sleep(half_tick / 100).await;
    }
    blow.length = timeout;
    partition(blow).await
}

/// The victim's writes stay in its server, and so does a handshake that it gives up. Both reach the leader
/// once the victim has gone on through another server.
pub async fn strand_writes(blow: Blow) -> bool {
    if !one_in(3) {
        sleep(blow.fleet.until_next_beat()).await;
    }
    let (client, server) = (Host::Client(blow.process()), Host::Server(blow.own_server()));
    let (timeout, is_peer) =
        (blow.fleet.plan.session_timeout, move |to| matches!(to, Host::Server(_)) && to != server);
    let _stall = obstruct(Effect::Stall, move |from, to| from == server && is_peer(to));
    sleep(up_to(timeout / 8)).await;
    let elsewhere = obstruct(Effect::Lose, move |from, to| from == client && is_peer(to));
    control::reset(blow.process());
    sleep(timeout / 6).await;
    drop(elsewhere);
    sleep(timeout / 8 + up_to(timeout / 3)).await;
    true
}

/// The server lags, or what it passes on to the leader arrives late.
pub async fn stall_link(blow: Blow) -> bool {
    let ways = pick([(true, false), (false, true)]);
    blow.has_peers() && blow.lasting(blow.obstruct_links(Effect::Stall, ways)).await
}

pub async fn delay_link(blow: Blow) -> bool {
    let delay = Effect::Delay(up_to(blow.fleet.plan.session_timeout / 4));
    let ways = pick([(true, true), (true, false), (false, true)]);
    blow.has_peers() && blow.lasting(blow.obstruct_links(delay, ways)).await
}

/// The server reads requests and answers handshakes, but processes nothing.
pub async fn clog(blow: Blow) -> bool {
    let server = Host::Server(blow.server());
    blow.lasting(obstruct(Effect::Stall, move |from, to| from == server && to == server)).await
}

impl Blow {
    /// The server that the victim is connected to, or else any.
    pub(super) fn own_server(&self) -> usize {
        let any = || fastrand::usize(..self.fleet.plan.ensemble.voters);
        inspect::connection_of(self.process()).map_or_else(any, |(server, _)| server)
    }

    /// The victim's server, or now and then the leader.
    fn server(&self) -> usize {
        inspect::leader().filter(|_| one_in(3)).unwrap_or_else(|| self.own_server())
    }

    fn has_peers(&self) -> bool {
        self.fleet.plan.ensemble.voters > 1
    }

    /// Obstructs what one server sends to the others, what it gets from them, or both.
    fn obstruct_links(&self, effect: Effect, (outgoing, incoming): (bool, bool)) -> Obstacle {
        let server = self.server();
        obstruct(effect, move |from, to| match (from, to) {
            (Host::Server(from), Host::Server(to)) if from != to => {
                (outgoing && from == server) || (incoming && to == server)
            }
            _ => false,
        })
    }
}
