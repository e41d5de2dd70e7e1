//! A command that runs only while a lock is held.

mod family;
mod helper;
mod launcher;
mod terminal;
mod watchdog;

use std::ffi::OsString;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{kill, killpg};
use nix::unistd::{Pid, getpgrp};
use rustix::process::{WaitOptions, WaitStatus, waitpid};
use tokio::signal::unix::{self, SignalKind};
use tokio::time::sleep;
use zookeeper_recipes::Hold;

use self::family::Family;
pub(crate) use self::helper::run_if_helper;
use self::terminal::Terminal;
pub(crate) use self::terminal::in_foreground;
use self::watchdog::Watchdog;
use crate::exit::{Exit, Failure, LOST, Result};
use crate::output::say;
use crate::signals::{self, ENDING, PRIVATE, Signals};

/// How often to look for the end of processes that are not our children.
const POLL: Duration = Duration::from_millis(10);
const LONGEST_TICK: Duration = Duration::from_millis(100);

/// What to run, and on which terms.
pub(crate) struct Plan<'a> {
    pub(crate) command: &'a [OsString],
    pub(crate) session_timeout: Duration,
    pub(crate) heeds_revocation: bool,
    pub(crate) awaits_background: bool,
}

struct Job<'a> {
    hold: &'a Hold,
    leader: Pid,
    family: Family,
    terminal: Terminal,
    watchdog: Watchdog,
    /// How the leader ended, once it has.
    exit: Option<Exit>,
    /// Whether what outlasts the leader is to be stopped rather than waited for.
    is_ending: bool,
    /// Whether Ctrl-C killed the command while it had the terminal, so that our own group missed it.
    took_interrupt: bool,
}

/// Runs the command, and returns once nothing of it is left that needs the lock. If the lock was lost,
/// `hold` says so, and the exit means nothing.
pub(crate) async fn run(plan: Plan<'_>, hold: &Hold, signals: &mut Signals) -> Result<Exit> {
    // Whenever the lock is seen to be held, it is safe for a fifth of the session timeout more. The command
    // gets an eighth, which leaves time for a kill to take effect.
    let patience = (plan.session_timeout / 8).max(Duration::from_millis(1));
    let tick = (patience / 5).min(LONGEST_TICK);

    let mut children =
        unix::signal(SignalKind::child()).map_err(Failure::cannot("watch the command"))?;
    let mut job = Job::start(plan.command, hold, patience)?;
    let mut heeds_revocation = plan.heeds_revocation;
    while job.renew() {
        if job.exit.is_some()
            && (job.is_ending || !plan.awaits_background || job.family.has_ended())
        {
            break;
        }
        tokio::select! {
            biased;
            () = hold.lost() => {}
            signal = signals.next() => job.on_signal(signal),
            () = hold.revoked(), if heeds_revocation => {
                heeds_revocation = false;
                job.ask_to_end(SIGTERM);
                say("asked to let go of the lock, so the command was sent SIGTERM");
            }
            _ = children.recv() => {}
            () = sleep(tick) => {}
        }
        job.check_leader();
    }
    Ok(job.finish().await)
}

impl<'a> Job<'a> {
    fn start(command: &[OsString], hold: &'a Hold, patience: Duration) -> Result<Self> {
        let leader =
            launcher::start(command, hold.token()).map_err(Failure::cannot("start the command"))?;
        let watchdog = Watchdog::post(leader, patience)
            .inspect_err(|_| _ = kill(leader, SIGKILL))
            .map_err(Failure::cannot("start the watchdog"))?;
        let mut job = Self {
            hold,
            leader,
            family: Family::of(leader),
            terminal: Terminal::shared_with(leader),
            watchdog,
            exit: None,
            is_ending: false,
            took_interrupt: false,
        };
        job.resume();
        Ok(job)
    }

    /// Lets the command run a little longer, unless the lock is lost.
    fn renew(&mut self) -> bool {
        self.family.prune();
        let now = Instant::now();
        let is_held = self.hold.is_held();
        if is_held {
            self.watchdog.feed(now);
        }
        is_held
    }

    /// Continues the command, unless the lock was lost while it was stopped.
    fn resume(&mut self) {
        if self.exit.is_none() {
            self.terminal.offer();
        }
        if self.renew() {
            let _ = killpg(self.leader, SIGCONT);
        }
    }

    fn on_signal(&mut self, signal: Signal) {
        match signal {
            _ if ENDING.contains(&signal) => self.ask_to_end(signal),
            _ if PRIVATE.contains(&signal) && self.exit.is_none() => _ = kill(self.leader, signal),
            SIGWINCH => _ = killpg(self.leader, signal),
            SIGTSTP => self.suspend(),
            SIGCONT => self.resume(),
            // Another stage of our pipeline has tried to use the terminal, and was stopped for it.
            SIGTTIN | SIGTTOU if self.terminal.reclaim() => _ = killpg(getpgrp(), SIGCONT),
            _ => {}
        }
    }

    fn ask_to_end(&mut self, signal: Signal) {
        self.is_ending = true;
        self.family.signal(signal);
        // A stopped process would not see it.
        self.resume();
    }

    /// Nothing renews the session while we are stopped, so the command gets no say in stopping too.
    fn suspend(&mut self) {
        let _ = killpg(self.leader, SIGSTOP);
        self.terminal.reclaim();
        signals::obey(SIGTSTP);
        // Without a shell to continue us the stop is ignored, and no `SIGCONT` follows.
        if self.exit.is_some() || self.terminal.offer() {
            self.resume();
        }
    }

    fn check_leader(&mut self) {
        while let Some(status) = self.news_of_leader() {
            if let Some(signal) = status.stopping_signal() {
                self.on_stop(Signal::try_from(signal).unwrap_or(SIGSTOP));
                continue;
            }
            let signal = status.terminating_signal();
            let code = status.exit_status().map(|code| Exit::Code(code as u8));
            self.exit = signal.map(Exit::Signal).or(code);
            let had_terminal = self.terminal.reclaim();
            self.took_interrupt =
                had_terminal && !self.is_ending && self.exit == Some(Exit::INTERRUPTED);
            self.is_ending |= signal.is_some();
        }
    }

    /// This reaps it. `nix` cannot be used here, as it fails on a death by a real-time signal.
    fn news_of_leader(&self) -> Option<WaitStatus> {
        let leader = rustix::process::Pid::from_raw(self.leader.as_raw());
        let options = WaitOptions::NOHANG | WaitOptions::UNTRACED;
        self.exit.is_none().then(|| waitpid(leader, options).ok()?.map(|(_, status)| status))?
    }

    fn on_stop(&mut self, signal: Signal) {
        let stops_our_job = match signal {
            SIGTTIN | SIGTTOU if self.terminal.claim_for_command() => return self.resume(),
            SIGTTIN | SIGTTOU => true,
            SIGSTOP if self.watchdog.is_hungry() => false,
            _ => self.terminal.is_lent(),
        };
        if stops_our_job {
            // The shell waits for our whole group, which may hold a calling script. It reaches us too.
            let _ = killpg(getpgrp(), SIGTSTP);
        }
    }

    async fn finish(mut self) -> Exit {
        if self.is_ending || !self.hold.is_held() {
            self.stop().await;
        }
        self.terminal.recover();
        self.watchdog.dismiss();
        if self.took_interrupt {
            let _ = killpg(getpgrp(), SIGINT);
        }
        self.exit.unwrap_or(Exit::Code(LOST))
    }

    /// `SIGTERM`, and `SIGKILL` when the time is up. If we have been stopped ourselves, it is up already.
    async fn stop(&mut self) {
        if !self.watchdog.time_left().is_zero() {
            self.family.signal(SIGTERM);
            self.family.signal(SIGCONT);
        }
        while !self.family.has_ended() {
            let time_left = self.watchdog.time_left();
            if time_left.is_zero() {
                self.family.signal(SIGKILL);
            }
            sleep(if time_left.is_zero() { POLL } else { POLL.min(time_left) }).await;
            // Until it is reaped, the leader keeps its group in being.
            self.news_of_leader();
        }
    }
}
