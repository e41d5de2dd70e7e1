//! The process that acts when `zklock` cannot.
//!
//! `zklock` sends it lines that list the command's groups. A feed is one that also says that the lock is
//! held. If feeds stop coming, it freezes the command until the next. If the socket closes, `zklock` is dead,
//! and it kills the command.

use std::env::ArgsOs;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal::{SIGKILL, SIGSTOP};
use nix::unistd::Pid;

use super::family::Family;
use super::helper::{self, WATCHDOG};
use super::launcher::MARK;
use super::processes::{self, has_variable, is_in_our_session, parse_ids};
use crate::exit::{Exit, Failure, Result};

const FEED: &str = "held";
const NEWS: &str = "also";

/// Our end. Dropping it without [`dismiss`](Self::dismiss) has the command killed.
pub(super) struct Watchdog {
    process: Child,
    socket: UnixStream,
    leader: Pid,
    mark: String,
    patience: Duration,
    deadline: Instant,
}

impl Watchdog {
    pub(super) fn post(leader: Pid, mark: &str, patience: Duration) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        theirs.set_read_timeout(Some(patience))?;
        let process = helper::command(WATCHDOG, leader)?
            .arg(mark)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { process, socket, leader, mark: mark.into(), patience, deadline: Instant::now() })
    }

    pub(super) fn id(&self) -> Pid {
        Pid::from_raw(self.process.id().cast_signed())
    }

    /// Says that the lock was held at `held`, and that these are now the command's groups.
    pub(super) fn feed(&mut self, held: Instant, groups: &[Pid]) {
        self.send(FEED, groups);
        self.deadline = held + self.patience;
    }

    /// Tells it of groups, and gives the command no more time.
    pub(super) fn tell(&mut self, groups: &[Pid]) {
        self.send(NEWS, groups);
    }

    /// A watchdog that someone has killed is replaced.
    fn send(&mut self, word: &str, groups: &[Pid]) {
        let line = groups.iter().fold(word.to_owned(), |line, id| format!("{line} {id}")) + "\n";
        let sent = self.socket.write_all(line.as_bytes());
        if sent.is_err_and(|error| error.kind() != ErrorKind::WouldBlock)
            && let Ok(successor) = Self::post(self.leader, &self.mark, self.patience)
        {
            let deadline = self.deadline;
            std::mem::replace(self, Self { deadline, ..successor }).dismiss();
            let _ = self.socket.write_all(line.as_bytes());
        }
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

pub(super) fn run(leader: Pid, mut arguments: ArgsOs) -> Result<Exit> {
    let input = io::stdin().as_fd().try_clone_to_owned();
    let socket = UnixStream::from(input.map_err(Failure::cannot("read the input"))?);
    let (Ok(Some(patience)), Some(mark)) = (socket.read_timeout(), arguments.next()) else {
        return Err(helper::misuse());
    };
    #[cfg(target_os = "linux")]
    let _ = std::fs::write("/proc/self/comm", WATCHDOG);
    let mut family = watch(&socket, Family::of(leader), patience);
    // Once stopped, none of them can found a group between our last look and the kill.
    family.trace().signal(SIGSTOP);
    // The leader died with `zklock`, so no trail leads to a group that was founded since the last feed.
    let mark = format!("{MARK}={}", mark.display());
    for process in processes::all().iter().filter(|p| p.id == p.group) {
        if is_in_our_session(process.id) && has_variable(process.id, &mark) {
            family.add(process.group);
        }
    }
    family.trace().signal(SIGSTOP);
    family.trace().signal(SIGKILL);
    Ok(Exit::SUCCESS)
}

/// Returns what is known of the command when `zklock` has died.
fn watch(socket: &UnixStream, mut family: Family, patience: Duration) -> Family {
    let (mut reader, mut line) = (BufReader::new(socket), String::new());
    let (mut since, mut is_frozen) = (Instant::now(), false);
    loop {
        let time_left = patience.saturating_sub(since.elapsed());
        let _ = socket.set_read_timeout(Some(time_left.max(Duration::from_millis(1))));
        match reader.read_line(&mut line).map_err(|error| error.kind()) {
            Ok(1..) => {
                if line.starts_with(FEED) {
                    if is_frozen {
                        family.thaw();
                    }
                    (family, since, is_frozen) = (Family::default(), Instant::now(), false);
                }
                parse_ids(&line).for_each(|group| _ = family.add(group));
                line.clear();
            }
            Err(ErrorKind::WouldBlock) => {
                family.prune();
                family.trace().signal(SIGSTOP);
                (since, is_frozen) = (Instant::now(), true);
            }
            Ok(0) | Err(_) => return family,
        }
    }
}
