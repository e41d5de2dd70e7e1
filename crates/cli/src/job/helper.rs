//! This program in its two other parts, which it is told by the name that it is started under.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, io};

use nix::unistd::Pid;

use super::{launcher, watchdog};
use crate::exit::{Exit, Failure, Result, USAGE};

// Neither has "zklock" in it, so that killing by that name leaves the watchdog to do its work.
pub(super) const LAUNCHER: &str = "lock-launcher";
pub(super) const WATCHDOG: &str = "lock-watchdog";

/// A helper in a process group of its own. Its first argument is the process that it is concerned with.
pub(super) fn command(name: &str, process: Pid) -> io::Result<Command> {
    // The link outlasts an upgrade that replaces the file while we wait for the lock.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe()? };
    let mut command = Command::new(program);
    command.arg0(name).arg(process.to_string()).process_group(0);
    Ok(command)
}

/// Does a helper's work, if this process was started as one.
pub(crate) fn run_if_helper() -> Option<Result<Exit>> {
    let mut arguments = env::args_os();
    let name = arguments.next()?;
    let run = match name.to_str()? {
        LAUNCHER => launcher::run,
        WATCHDOG => watchdog::run,
        _ => return None,
    };
    let process = arguments.next().and_then(|id| id.to_str()?.parse().ok()).filter(|&id| id > 0);
    Some(process.ok_or_else(misuse).and_then(|id| run(Pid::from_raw(id), arguments)))
}

pub(super) fn misuse() -> Failure {
    Failure::new(USAGE, "this name is reserved for the processes that zklock starts")
}
