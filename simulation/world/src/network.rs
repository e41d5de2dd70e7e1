//! Ordered one-way pipes between hosts, and the obstacles that faults put in their way.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use slab::Slab;

use crate::machine::{Moment, Process, after, now, schedule, up_to};

/// One end of a pipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    /// A server, by its number. A pipe from one to itself is its queue of requests.
    Server(usize),
    /// A client's machine.
    Client(Process),
}

/// What an obstacle does to messages.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// They arrive once it is gone.
    Stall,
    /// They are lost, and so is all that follows on the same pipe, as TCP leaves no gaps.
    Lose,
    /// They take this much longer.
    Delay(Duration),
}

/// Lasts until it is dropped.
#[must_use]
pub struct Obstacle(usize);

/// Half of a TCP connection. A message is what happens at the far end when it arrives.
#[derive(Clone)]
pub(crate) struct Pipe(Rc<RefCell<Flow>>);

struct Flow {
    from: Host,
    to: Host,
    latency: Duration,
    queue: VecDeque<(Moment, Box<dyn FnOnce()>)>,
    is_cut: bool,
}

type Route = Box<dyn Fn(Host, Host) -> bool>;

#[derive(Default)]
struct Network {
    obstacles: Slab<(Effect, Route)>,
    stalled: Vec<Pipe>,
}

thread_local! {
    static NETWORK: RefCell<Network> = RefCell::default();
}

/// A gigabit a second.
const TIME_PER_KIB: Duration = Duration::from_micros(8);

/// Puts an obstacle on each route, from one host to another, that `is_on` picks.
pub fn obstruct(effect: Effect, is_on: impl Fn(Host, Host) -> bool + 'static) -> Obstacle {
    Obstacle(NETWORK.with_borrow_mut(|network| network.obstacles.insert((effect, Box::new(is_on)))))
}

/// Whether messages get through from one host to another, if only late.
pub(crate) fn is_open(from: Host, to: Host) -> bool {
    effects(from, to).iter().all(|effect| matches!(effect, Effect::Delay(_)))
}

fn effects(from: Host, to: Host) -> Vec<Effect> {
    NETWORK.with_borrow(|network| {
        let obstacles = network.obstacles.iter().map(|(_, obstacle)| obstacle);
        obstacles.filter(|(_, is_on)| is_on(from, to)).map(|(effect, _)| *effect).collect()
    })
}

impl Drop for Obstacle {
    fn drop(&mut self) {
        let stalled = NETWORK.with_borrow_mut(|network| {
            network.obstacles.try_remove(self.0);
            std::mem::take(&mut network.stalled)
        });
        for pipe in stalled {
            let latency = pipe.0.borrow().latency;
            schedule(after(now(), up_to(latency)), move || pipe.deliver());
        }
    }
}

impl Pipe {
    /// A pipe whose messages take from half of `latency` to one and a half times it.
    pub(crate) fn new(from: Host, to: Host, latency: Duration) -> Self {
        Self(Rc::new(RefCell::new(Flow { from, to, latency, queue: VecDeque::new(), is_cut: false })))
    }

    pub(crate) fn send(&self, message: impl FnOnce() + 'static) {
        self.send_bytes(0, message);
    }

    /// Sends a message that holds up those behind it, if it is large.
    pub(crate) fn send_bytes(&self, bytes: usize, message: impl FnOnce() + 'static) {
        let flow = &mut *self.0.borrow_mut();
        if flow.is_cut {
            return;
        }
        let mut travel = flow.latency / 2 + up_to(flow.latency);
        for effect in effects(flow.from, flow.to) {
            if let Effect::Delay(delay) = effect {
                travel += delay;
            }
        }
        let ahead = flow.queue.back().map(|(arrival, _)| *arrival);
        let arrival = after(now(), travel).max(ahead.unwrap_or(0));
        let arrival = after(arrival, TIME_PER_KIB * (bytes / 1024) as u32);
        flow.queue.push_back((arrival, Box::new(message)));
        if ahead.is_none() {
            self.deliver_at(arrival);
        }
    }

    /// Loses all that is in the pipe, and all that is sent later.
    pub(crate) fn cut(&self) {
        self.0.borrow_mut().is_cut = true;
        drop(std::mem::take(&mut self.0.borrow_mut().queue));
    }

    fn deliver_at(&self, arrival: Moment) {
        let pipe = self.clone();
        schedule(arrival, move || pipe.deliver());
    }

    fn deliver(self) {
        let Flow { from, to, .. } = *self.0.borrow();
        let effects = effects(from, to);
        if effects.contains(&Effect::Lose) {
            return self.cut();
        } else if effects.contains(&Effect::Stall) {
            return NETWORK.with_borrow_mut(|network| network.stalled.push(self));
        }
        let Some((_, message)) = self.0.borrow_mut().queue.pop_front() else { return };
        if let Some(&(arrival, _)) = self.0.borrow().queue.front() {
            self.deliver_at(arrival);
        }
        message();
    }
}

/// A message may hold its own pipe.
pub(crate) fn clear() {
    NETWORK.take().stalled.iter().for_each(Pipe::cut);
}
