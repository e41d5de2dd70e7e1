//! One direction of one connection.

use std::collections::VecDeque;
use std::io::{ErrorKind, Read, Write};
use std::net::Shutdown;
use std::time::Instant;

use mio::net::TcpStream;

use super::Framing;
use super::tap::Label;
use super::throttle::Throttle;
use super::trap::{Action, Catch};

/// What the network does to one direction.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Passage {
    #[default]
    Open,
    Stalled,
    Swallowed,
}

/// Why a flow cannot deliver more just now.
pub(super) enum Halt {
    /// It needs more input, room in the socket, or the test to act.
    Idle,
    /// Its next bytes are delayed or throttled.
    Until(Instant),
    /// The connection is to be reset.
    Reset,
}

enum Content {
    Bytes(Vec<u8>, Label),
    Close,
    Reset,
}

/// The sender's close travels in the queue like its bytes, so that it meets the same faults.
struct Parcel {
    due: Instant,
    content: Content,
}

pub(super) struct Flow {
    framing: Framing,
    /// The start of a frame whose end has yet to arrive.
    partial: Vec<u8>,
    queue: VecDeque<Parcel>,
    /// What has passed every fault, and waits only for the throttle and for room in the socket.
    outbox: Vec<u8>,
    pub(super) throttle: Throttle,
    pub(super) sender_has_left: bool,
    pub(super) has_gap: bool,
}

impl Flow {
    pub(super) fn new(framing: Framing) -> Self {
        Self {
            framing,
            partial: Vec::new(),
            queue: VecDeque::new(),
            outbox: Vec::new(),
            throttle: Throttle::new(),
            sender_has_left: false,
            has_gap: false,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queue.is_empty() && self.outbox.is_empty()
    }

    /// Queues all that the sender has sent, for delivery at `due`.
    pub(super) fn receive(
        &mut self,
        mut sender: &TcpStream,
        due: Instant,
        mut label: impl FnMut(&[u8]) -> Label,
    ) {
        if self.sender_has_left {
            return;
        }
        let end = match sender.read_to_end(&mut self.partial) {
            Ok(_) => Some(Content::Close),
            Err(error) if error.kind() == ErrorKind::WouldBlock => None,
            Err(_) => Some(Content::Reset),
        };
        let mut rest = &self.partial[..];
        while let Some(unit) = self.framing.split(&mut rest) {
            let label = if self.framing == Framing::Client { label(unit) } else { Label::default() };
            self.queue.push_back(Parcel { due, content: Content::Bytes(unit.to_vec(), label) });
        }
        self.partial.drain(..self.partial.len() - rest.len());
        if let Some(content) = end {
            self.sender_has_left = true;
            self.queue.push_back(Parcel { due, content });
        }
    }

    /// Drops what is queued, if the network swallows it.
    pub(super) fn suffer(&mut self, passage: Passage) {
        if passage == Passage::Swallowed {
            self.has_gap |= !self.queue.is_empty();
            self.queue.clear();
        }
    }

    /// Delivers what is due, and counts the watch events in it.
    pub(super) fn deliver(&mut self, receiver: &TcpStream, events: &mut usize) -> Halt {
        let now = Instant::now();
        let halt = loop {
            if self.outbox.len() >= self.throttle.portion()
                && let Err(halt) = self.flush(receiver)
            {
                return halt;
            }
            let Some(parcel) = self.queue.front() else { break Halt::Idle };
            if parcel.due > now {
                break Halt::Until(parcel.due);
            }
            match &parcel.content {
                Content::Bytes(bytes, label) => {
                    match label.catch.as_ref().and_then(Catch::spring) {
                        Some(Action::Hold) => break Halt::Idle,
                        Some(Action::Lose) => break Halt::Reset,
                        None => self.outbox.extend_from_slice(bytes),
                    }
                    *events += usize::from(label.is_event);
                }
                Content::Close => {
                    if let Err(halt) = self.flush(receiver) {
                        return halt;
                    }
                    _ = receiver.shutdown(Shutdown::Write);
                }
                Content::Reset => break Halt::Reset,
            }
            self.queue.pop_front();
        };
        match (halt, self.flush(receiver)) {
            (Halt::Idle | Halt::Until(_), Err(throttled @ Halt::Until(_))) => throttled,
            (halt, _) => halt,
        }
    }

    /// Empties the outbox, or says why it cannot.
    fn flush(&mut self, mut receiver: &TcpStream) -> Result<(), Halt> {
        while !self.outbox.is_empty() {
            if let Some(until) = self.throttle.closed_until() {
                return Err(Halt::Until(until));
            }
            match receiver.write(&self.outbox[..self.outbox.len().min(self.throttle.portion())]) {
                Ok(written) => {
                    self.outbox.drain(..written);
                    self.throttle.count(written);
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Err(Halt::Idle),
                // The receiver is gone. The opposite flow finds that out, and carries the news.
                Err(_) => self.outbox.clear(),
            }
        }
        Ok(())
    }
}
