//! The process that becomes the command.
//!
//! It stops itself first. That lets `zklock` post the watchdog and hand over the terminal, which both need
//! its id, before the command has run at all.

use std::env::ArgsOs;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::signal::{Signal, raise};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, getpid, getppid};
use zookeeper_recipes::FencingToken;

use super::helper::{self, LAUNCHER};
use crate::exit::{Exit, Failure, NOT_EXECUTABLE, NOT_FOUND, Result, SYSTEM};
use crate::signals;

/// The variable by which the watchdog knows the command's descendants when their parents are dead.
pub(super) const MARK: &str = "ZKLOCK_RUN";

/// Starts the leader of a new process group, which turns into `command` on `SIGCONT`.
pub(super) fn start(command: &[OsString], token: FencingToken, mark: &str) -> io::Result<Pid> {
    let mut launcher = helper::command(LAUNCHER, getpid())?;
    launcher.args(command).env("ZKLOCK_TOKEN", token.to_string()).env(MARK, mark);
    let child = launcher.spawn()?;
    let id = Pid::from_raw(child.id().cast_signed());
    match waitpid(id, Some(WaitPidFlag::WUNTRACED))? {
        WaitStatus::Stopped(..) => Ok(id),
        status => Err(io::Error::other(format!("its launcher ended early: {status:?}"))),
    }
}

pub(super) fn run(parent: Pid, mut command: ArgsOs) -> Result<Exit> {
    let program = command.next().ok_or_else(helper::misuse)?;
    // This outlasts the `exec`, for when the watchdog is killed together with `zklock`.
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_pdeathsig(Signal::SIGKILL);
    if getppid() == parent {
        raise(Signal::SIGSTOP).map_err(Failure::cannot("wait for the watchdog"))?;
    }
    if getppid() != parent {
        return Ok(Exit::Code(SYSTEM));
    }
    signals::caught().thread_unblock().map_err(Failure::cannot("unblock signals"))?;
    let error = Command::new(&program).args(command).exec();
    let code = if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { NOT_EXECUTABLE };
    Err(Failure::new(code, format_args!("cannot run {program:?}: {error}")))
}
