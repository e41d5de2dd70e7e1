//! The process that acts when `zklock` cannot.
//!
//! `zklock` feeds it a byte at a time, each of which says that the lock is held. If they stop coming, it
//! freezes the command until the next. If the socket closes, `zklock` is dead, and it kills the command.

use std::env::ArgsOs;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal::{SIGCONT, SIGKILL, SIGSTOP};
use nix::unistd::Pid;

use super::family::Family;
use super::helper::{self, WATCHDOG};
use crate::exit::{Exit, Failure, Result};

/// Our end. Dropping it without [`dismiss`](Self::dismiss) has the command killed.
pub(super) struct Watchdog {
    process: Child,
    socket: UnixStream,
    leader: Pid,
    patience: Duration,
    deadline: Instant,
}

impl Watchdog {
    pub(super) fn post(leader: Pid, patience: Duration) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        theirs.set_read_timeout(Some(patience))?;
        let process = helper::command(WATCHDOG, leader)?
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { process, socket, leader, patience, deadline: Instant::now() })
    }

    /// Says that the lock was held at `held`. A watchdog that someone has killed is replaced.
    pub(super) fn feed(&mut self, held: Instant) {
        if self.socket.write(&[0]).is_err_and(|error| error.kind() != ErrorKind::WouldBlock)
            && let Ok(successor) = Self::post(self.leader, self.patience)
        {
            std::mem::replace(self, successor).dismiss();
        }
        self.deadline = held + self.patience;
    }

    /// How much longer the command may run on the strength of the last feed.
    pub(super) fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Whether we are so far behind that it may have frozen the command.
    pub(super) fn is_hungry(&self) -> bool {
        self.time_left() < self.patience / 2
    }

    pub(super) fn dismiss(mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

pub(super) fn run(leader: Pid, _: ArgsOs) -> Result<Exit> {
    let input = io::stdin().as_fd().try_clone_to_owned();
    let mut socket = UnixStream::from(input.map_err(Failure::cannot("read the input"))?);
    if !matches!(socket.read_timeout(), Ok(Some(_))) {
        return Err(helper::misuse());
    }
    #[cfg(target_os = "linux")]
    let _ = std::fs::write("/proc/self/comm", WATCHDOG);
    let mut frozen: Option<Family> = None;
    loop {
        match socket.read(&mut [0; 64]).map_err(|error| error.kind()) {
            Ok(1..) => {
                if let Some(mut family) = frozen.take() {
                    family.signal(SIGCONT);
                }
            }
            Err(ErrorKind::WouldBlock) => {
                let family = frozen.get_or_insert_with(|| Family::of(leader));
                family.prune();
                family.signal(SIGSTOP);
            }
            Err(ErrorKind::Interrupted) => {}
            Ok(0) | Err(_) => break,
        }
    }
    // Once stopped, none of them can found a group between our last look and the kill.
    let mut family = frozen.unwrap_or_else(|| Family::of(leader));
    family.signal(SIGSTOP);
    family.signal(SIGKILL);
    Ok(Exit::SUCCESS)
}
