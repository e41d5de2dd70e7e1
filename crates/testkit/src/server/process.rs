//! A server's process and directory, neither of which outlives this process.

use std::ffi::OsString;
use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

const LOG: &str = "server.log";

/// Remembers the last line it reads, the server's pid or nothing, and cleans up when the pipe closes.
/// The kernel closes it however this process ends, whereas `Drop` never runs for a `static`.
const WATCHDOG: &str = r#"
trap '' HUP INT TERM
pid=
while read -r line; do pid=$line; done
[ -z "$pid" ] || { kill -9 "$pid"; sleep 1; }
rm -rf -- "$1"
"#;

/// Gives the watchdog the pid before the server exists, so that it is never unwatched.
const LAUNCHER: &str = r#"log=$1; shift; echo $$; exec "$@" >>"$log" 2>&1"#;

#[derive(Debug)]
pub(crate) struct Process {
    home: PathBuf,
    server: Option<Child>,
    paused: bool,
    // Dropped in this order: closing the pipe is what lets the watchdog finish.
    pipe: PipeWriter,
    _watchdog: Watchdog,
}

#[derive(Debug)]
struct Watchdog(Child);

impl Process {
    /// Makes an empty directory, with no server yet.
    pub(crate) fn new() -> io::Result<Self> {
        let home = tempfile::Builder::new().prefix("zookeeper-testkit-").tempdir()?;
        let (reader, pipe) = io::pipe()?;
        // In a group of its own, it survives a Ctrl-C or a runner that kills the test's group.
        let watchdog = shell(WATCHDOG).arg(home.path()).stdin(reader).process_group(0).spawn()?;
        let _watchdog = Watchdog(watchdog);
        Ok(Self { home: home.keep(), server: None, paused: false, pipe, _watchdog })
    }

    pub(crate) fn home(&self) -> &Path {
        &self.home
    }

    /// What it has printed.
    pub(crate) fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.home.join(LOG)).unwrap_or_default()).into_owned()
    }

    /// Starts the server, in place of any that is running.
    pub(crate) fn spawn(&mut self, command_line: &[OsString]) -> io::Result<()> {
        self.kill();
        let mut launcher = shell(LAUNCHER);
        launcher.arg(self.home.join(LOG)).args(command_line).stdout(self.pipe.try_clone()?);
        self.server = Some(launcher.spawn()?);
        Ok(())
    }

    pub(crate) fn kill(&mut self) {
        self.paused = false;
        if let Some(mut server) = self.server.take() {
            _ = server.kill();
            // Its pid is free for reuse once we have waited, so the watchdog must forget it first.
            _ = self.pipe.write_all(b"\n");
            _ = server.wait();
        }
    }

    /// Returns once every thread of the server has stopped.
    pub(crate) fn pause(&mut self) -> io::Result<()> {
        let pid = self.pid().ok_or_else(|| io::Error::other("it is stopped"))?;
        kill_process(pid, Signal::STOP)?;
        let states = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        rustix::io::retry_on_intr(|| waitid(WaitId::Pid(pid), states))?;
        self.paused = true;
        Ok(())
    }

    pub(crate) fn resume(&mut self) -> io::Result<()> {
        self.paused = false;
        self.pid().map_or(Ok(()), |pid| Ok(kill_process(pid, Signal::CONT)?))
    }

    pub(crate) fn pid(&self) -> Option<Pid> {
        self.server.as_ref().map(Pid::from_child)
    }

    /// Looks without reaping, so that the pid stays ours.
    pub(crate) fn is_alive(&self) -> bool {
        let exited = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        self.pid().is_some_and(|pid| matches!(waitid(WaitId::Pid(pid), exited), Ok(None)))
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.paused
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        _ = self.0.wait();
    }
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "zookeeper-testkit"]);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}
