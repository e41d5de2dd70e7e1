//! The task that moves one connection's requests, replies and events.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures_channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures_channel::oneshot;
use futures_util::StreamExt;

use super::connector::patience;
use super::watchers::{Watcher, Watchers};
use super::{Error, Result, SessionState, StateWatcher};
use crate::ensemble::Socket;
use crate::ensemble::protocol::{Message, Reply, Request, WatchKind};
use crate::machine::sleep;
use crate::platform::Instant;

/// Once the last of these is dropped, the session is closed.
pub(super) type Commands = Arc<UnboundedSender<Command>>;

pub(super) type Answer = Result<(Reply, Option<Watcher>)>;

pub(super) enum Command {
    Send(Request, oneshot::Sender<Answer>),
    /// A watcher was dropped before it fired.
    Forget(u64),
}

pub(super) struct Driver {
    socket: Socket,
    timeout: Duration,
    state: StateWatcher,
    commands: UnboundedReceiver<Command>,
    /// A request is kept only if it asks for a watch.
    in_flight: VecDeque<(Option<Request>, Option<oneshot::Sender<Answer>>)>,
    watchers: Watchers,
    /// Watches that may be of no more use on the server.
    unwanted: Vec<(WatchKind, String)>,
    last_sent: Instant,
}

impl Driver {
    pub(super) fn new(socket: Socket, timeout: Duration, state: StateWatcher) -> (Self, Commands) {
        let (sender, commands) = unbounded();
        let sender = Arc::new(sender);
        let (watchers, last_sent) = (Watchers::new(&sender), Instant::now());
        let (in_flight, unwanted) = Default::default();
        (Self { socket, timeout, state, commands, in_flight, watchers, unwanted, last_sent }, sender)
    }

    pub(super) async fn run(mut self) {
        let (state, error) = match self.serve().await {
            Ok(()) => (SessionState::Closed, Error::ClientClosed),
            Err(error) => (SessionState::Disconnected, error),
        };
        *self.state.0.lock().unwrap() = state;
        self.watchers.interrupt(state);
        for caller in self.in_flight.drain(..).filter_map(|(_, caller)| caller) {
            let _ = caller.send(Err(error.clone()));
        }
    }

    async fn serve(&mut self) -> Result<()> {
        let period = self.timeout / 20;
        let (mut tick, mut heard, mut is_closing) = (sleep(period), Instant::now(), false);
        while !(is_closing && self.in_flight.is_empty()) {
            tokio::select! {
                message = self.socket.receive() => {
                    heard = Instant::now();
                    self.receive(message)?;
                }
                command = self.commands.next(), if !is_closing => match command {
                    Some(Command::Send(request, caller)) => self.send(request, Some(caller)),
                    Some(Command::Forget(id)) => self.unwanted.extend(self.watchers.remove(id)),
                    None => {
                        is_closing = true;
                        self.send(Request::Close, None);
                    }
                },
                () = &mut tick => {
                    tick = sleep(period);
                    if heard.elapsed() >= patience(self.timeout) {
                        return Err(Error::ConnectionLoss);
                    } else if self.last_sent.elapsed() >= 3 * period {
                        self.send(Request::Ping, None);
                    }
                }
            }
            self.unwatch();
        }
        Ok(())
    }

    fn send(&mut self, request: Request, caller: Option<oneshot::Sender<Answer>>) {
        self.in_flight.push_back((request.watch().map(|_| request.clone()), caller));
        self.last_sent = Instant::now();
        self.socket.send(request);
    }

    fn receive(&mut self, message: Message) -> Result<()> {
        match message {
            Message::Event(event, path) => self.watchers.fire(event, &path),
            Message::Reply(reply) => {
                let (request, caller) = self.in_flight.pop_front().expect("a request for each reply");
                let watch = request.as_ref().filter(|request| request.has_left_watch(&reply));
                let watcher =
                    watch.and_then(Request::watch).map(|(kind, path)| self.watchers.add(kind, path));
                if let Some(caller) = caller {
                    let _ = caller.send(match reply {
                        Reply::Failed(error) => Err(error),
                        reply => Ok((reply, watcher)),
                    });
                }
            }
            _ => return Err(Error::ConnectionLoss),
        }
        Ok(())
    }

    /// The server has one watch for all the watchers of a kind and path, and for those that are on their way.
    fn unwatch(&mut self) {
        for (kind, path) in std::mem::take(&mut self.unwanted) {
            let mut coming = self.in_flight.iter().filter_map(|(request, _)| request.as_ref()?.watch());
            if coming.any(|watch| watch == (kind, &path)) {
                self.unwanted.push((kind, path));
            } else if !self.watchers.has(kind, &path) {
                self.send(Request::Unwatch(kind, path), None);
            }
        }
    }
}
