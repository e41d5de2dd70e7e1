//! Sharing the controlling terminal with a command in another process group.
//!
//! Only the foreground group may read a terminal. The command is given it from the start if it has the
//! terminal to itself. In a pipeline, where a pager may want it, it goes to whoever last tried to use it.

use std::fs::File;
use std::io::{self, IsTerminal};

use nix::unistd::{Pid, getpgrp, tcgetpgrp, tcsetpgrp};

use super::family::is_gone;

pub(super) struct Terminal {
    device: Option<File>,
    command: Pid,
    is_wanted: bool,
    /// Whether we have lent it and not had it back. The command may have passed it on.
    is_owed: bool,
}

/// Whether we are the job that the user of a terminal is waiting for.
pub(crate) fn in_foreground() -> bool {
    is_foreground(open().as_ref(), getpgrp())
}

impl Terminal {
    pub(super) fn shared_with(command: Pid) -> Self {
        let is_wanted = io::stdin().is_terminal() && io::stdout().is_terminal();
        Self { device: open(), command, is_wanted, is_owed: false }
    }

    pub(super) fn is_lent(&self) -> bool {
        is_foreground(self.device.as_ref(), self.command)
    }

    /// Lends it if the command wants it and it is ours to lend. `false` if the command is left wanting.
    pub(super) fn offer(&mut self) -> bool {
        self.is_owed |= self.is_wanted && self.pass(getpgrp(), self.command);
        !self.is_wanted || self.is_lent()
    }

    /// The command has tried to use it. `false` if we are in the background ourselves.
    pub(super) fn claim_for_command(&mut self) -> bool {
        self.is_wanted = true;
        self.offer()
    }

    /// Takes it back. `false` if the command did not have it.
    pub(super) fn reclaim(&mut self) -> bool {
        let is_back = self.pass(self.command, getpgrp());
        self.is_owed &= !is_back;
        is_back
    }

    /// Takes it back at the end, also from a job of an interactive shell that was killed.
    pub(super) fn recover(&mut self) {
        self.reclaim();
        if self.is_owed
            && let Some(holder) = self.device.as_ref().and_then(|device| tcgetpgrp(device).ok())
            && is_gone(holder)
        {
            self.pass(holder, getpgrp());
        }
    }

    /// This works from the background too, because `SIGTTOU` is blocked.
    fn pass(&self, from: Pid, to: Pid) -> bool {
        let device = self.device.as_ref();
        is_foreground(device, from) && device.is_some_and(|device| tcsetpgrp(device, to).is_ok())
    }
}

fn open() -> Option<File> {
    File::open("/dev/tty").ok()
}

fn is_foreground(device: Option<&File>, group: Pid) -> bool {
    device.is_some_and(|device| tcgetpgrp(device) == Ok(group))
}
