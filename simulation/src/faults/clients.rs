//! Faults of one client's process and of its network.

use world::ensemble::{close_sockets, control};
use world::machine::{Process, Thread, sleep, up_to};
use world::network::{Effect, Host, Obstacle, obstruct};

use super::Blow;
use crate::checks;
use crate::plan::{one_in, pick};

pub async fn lose_messages(blow: Blow) -> bool {
    blow.lasting(blow.obstruct_client(Effect::Lose)).await
}

pub async fn stall_messages(blow: Blow) -> bool {
    blow.lasting(blow.obstruct_client(Effect::Stall)).await
}

pub async fn delay_messages(blow: Blow) -> bool {
    let delay = up_to(blow.fleet.plan.session_timeout / 4);
    blow.lasting(blow.obstruct_client(Effect::Delay(delay))).await
}

pub async fn reset(blow: Blow) -> bool {
    for _ in 0..pick([1, 1, 5]) {
        control::reset(blow.process());
        sleep(up_to(10 * blow.fleet.plan.ensemble.client_latency)).await;
    }
    true
}

pub async fn pause(blow: Blow) -> bool {
    blow.lasting([Thread::Library, Thread::Application].map(|thread| blow.process().pause(thread))).await
}

pub async fn block_thread(blow: Blow) -> bool {
    blow.lasting(blow.process().pause(pick([Thread::Library, Thread::Application]))).await
}

/// Another process takes the place of the one that dies. If the machine went too, no socket is closed.
pub async fn kill(blow: Blow) -> bool {
    let process = blow.fleet.replace(blow.victim).process;
    blow.fleet.bury(process);
    checks::forget_holds_of(process);
    if one_in(2) {
        close_sockets(process);
    }
    true
}

/// As in a deploy: the old client is closed in the midst of its work, while the new one starts.
pub async fn close(blow: Blow) -> bool {
    blow.fleet.replace(blow.victim).close();
    true
}

impl Blow {
    pub(super) fn process(&self) -> Process {
        self.fleet.worker(self.victim).process
    }

    /// Obstructs the victim's requests, its replies or both, on the way to its own server or to all.
    fn obstruct_client(&self, effect: Effect) -> Obstacle {
        let (client, only) =
            (Host::Client(self.process()), one_in(3).then(|| Host::Server(self.own_server())));
        let (requests, replies) = pick([(true, true), (true, false), (false, true)]);
        obstruct(effect, move |from, to| {
            ((requests && from == client) || (replies && to == client))
                && only.is_none_or(|server| from == server || to == server)
        })
    }
}
