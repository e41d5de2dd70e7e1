//! The command's orphans, which on Linux become our children.
//!
//! So while anything of the command is left, one of our children is part of it, however fast it forks.

use nix::sys::signal::Signal::{self, SIGTTIN, SIGTTOU};
use nix::unistd::{Pid, getpgid, getpgrp, getpid};
use rustix::process::{WaitOptions, WaitStatus, waitpid};

use super::family::{Family, is_gone};
use super::processes::{children, is_in_our_session};

pub(super) struct Reaper {
    /// Our own group, and those of the children that we were left by a shell's `exec`.
    foreign: Vec<Pid>,
}

impl Reaper {
    /// Must come before the command starts.
    pub(super) fn new() -> Self {
        #[cfg(target_os = "linux")]
        let _ = nix::sys::prctl::set_child_subreaper(true);
        let inherited = children(getpid()).into_iter().filter_map(|id| getpgid(Some(id)).ok());
        Self { foreign: inherited.chain([getpgrp()]).collect() }
    }

    /// Brings `family` up to date, and reaps. If that leaves it without groups, the command has ended.
    /// `leader` is given for as long as the caller waits for it.
    pub(super) fn tend(&mut self, family: &mut Family, watchdog: Pid, leader: Option<Pid>) {
        // In this order, a process that leaves a group for a new one is seen in one or the other.
        family.prune();
        self.foreign.retain(|&group| !is_gone(group));
        for child in children(getpid()) {
            if child == watchdog || Some(child) == leader {
                continue;
            }
            // Even a dead one counts until the next look, as it may have left orphans since the list was read.
            let group = getpgid(Some(child)).ok();
            let group = group.filter(|id| !self.foreign.contains(id) && is_in_our_session(child));
            let stop = news_of(child).and_then(stop_signal);
            if let Some(group) = group {
                family.add(group);
                if matches!(stop, Some(SIGTTIN | SIGTTOU)) && Some(group) != leader {
                    family.hang_up(group);
                }
            }
        }
    }
}

/// Whether it has stopped or ended. This reaps it. `nix` fails on a death by a real-time signal.
pub(super) fn news_of(child: Pid) -> Option<WaitStatus> {
    let child = rustix::process::Pid::from_raw(child.as_raw());
    waitpid(child, WaitOptions::NOHANG | WaitOptions::UNTRACED).ok()?.map(|(_, status)| status)
}

pub(super) fn stop_signal(status: WaitStatus) -> Option<Signal> {
    Signal::try_from(status.stopping_signal()?).ok()
}
