//! A command that runs only while a lock is held.

mod family;
mod helper;
mod launcher;
mod processes;
mod reaper;
mod terminal;
mod watchdog;

use std::ffi::OsString;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{kill, killpg};
use nix::unistd::{Pid, getpgid, getpgrp, getpid};
use tokio::signal::unix::{self, SignalKind};
use tokio::time::sleep;
use zookeeper_recipes::Hold;

use self::family::Family;
pub(crate) use self::helper::run_if_helper;
use self::processes::{are_we_orphaned, children};
use self::reaper::{Reaper, news_of, stop_signal};
use self::terminal::Terminal;
pub(crate) use self::terminal::in_foreground;
use self::watchdog::Watchdog;
use crate::exit::{Exit, Failure, LOST, Result};
use crate::output::remark;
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
    reaper: Reaper,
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

    let mut children = unix::signal(SignalKind::child()).map_err(Failure::cannot("watch the command"))?;
    let mut job = Job::start(plan.command, hold, patience)?;
    let mut heeds_revocation = plan.heeds_revocation;
    while job.renew() {
        if job.exit.is_some() && (job.is_ending || !plan.awaits_background || job.has_ended()) {
            break;
        }
        tokio::select! {
            biased;
            () = hold.lost() => {}
            signal = signals.next() => job.on_signal(signal),
            () = hold.revoked(), if heeds_revocation => {
                heeds_revocation = false;
                job.ask_to_end(SIGTERM);
                remark("asked to let go of the lock, so the command was sent SIGTERM");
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
        let (reaper, mark) = (Reaper::new(), format!("{}-{}", getpid(), hold.token()));
        let leader =
            launcher::start(command, hold.token(), &mark).map_err(Failure::cannot("start the command"))?;
        let watchdog = Watchdog::post(leader, &mark, patience)
            .inspect_err(|_| _ = kill(leader, SIGKILL))
            .map_err(Failure::cannot("start the watchdog"))?;
        let mut job = Self {
            hold,
            leader,
            family: Family::of(leader),
            reaper,
            terminal: Terminal::shared_with(leader),
            watchdog,
            exit: None,
            is_ending: false,
            took_interrupt: false,
        };
        job.resume();
        Ok(job)
    }

    /// The leader, while we await its status.
    fn live_leader(&self) -> Option<Pid> {
        self.exit.is_none().then_some(self.leader)
    }

    fn tend(&mut self) {
        let leader = self.live_leader();
        self.reaper.tend(&mut self.family, self.watchdog.id(), leader);
    }

    fn has_ended(&mut self) -> bool {
        self.tend();
        self.family.groups().is_empty()
    }

    /// Signals the whole family, once the watchdog knows enough to carry on if we are killed.
    fn signal(&mut self, signal: Signal) {
        self.tend();
        self.watchdog.tell(self.family.trace().groups());
        self.family.signal(signal);
    }

    /// Lets the command run a little longer, unless the lock is lost.
    fn renew(&mut self) -> bool {
        self.tend();
        // The leader dies with us, so the watchdog could not trace the groups that its children found.
        let mut groups = self.family.groups().to_vec();
        let offspring = self.live_leader().into_iter().flat_map(children);
        groups.extend(offspring.filter(|&child| getpgid(Some(child)) == Ok(child)));
        let now = Instant::now();
        let is_held = self.hold.is_held();
        if is_held {
            self.watchdog.feed(now, &groups);
        }
        is_held
    }

    /// Continues the command, unless the lock was lost while it was stopped.
    fn resume(&mut self) {
        if self.exit.is_none() {
            self.terminal.offer();
        }
        if self.renew() {
            self.family.thaw();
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
        self.signal(signal);
        // A stopped process would not see it.
        self.resume();
    }

    /// Nothing renews the session while we are stopped, so the command gets no say in stopping too.
    fn suspend(&mut self) {
        self.signal(SIGSTOP);
        self.terminal.reclaim();
        signals::obey(SIGTSTP);
        // Without a shell to continue us the stop is ignored, and no `SIGCONT` follows.
        if self.exit.is_some() || self.terminal.offer() || are_we_orphaned() {
            self.resume();
        }
    }

    fn check_leader(&mut self) {
        while let Some(status) = self.live_leader().and_then(news_of) {
            if let Some(signal) = stop_signal(status) {
                self.on_stop(signal);
                continue;
            }
            let signal = status.terminating_signal();
            let code = status.exit_status().map(|code| Exit::Code(code as u8));
            self.exit = signal.map(Exit::Signal).or(code);
            let had_terminal = self.terminal.reclaim();
            self.took_interrupt = had_terminal && !self.is_ending && self.exit == Some(Exit::INTERRUPTED);
            self.is_ending |= signal.is_some();
        }
    }

    fn on_stop(&mut self, signal: Signal) {
        let stops_our_job = match signal {
            SIGTTIN | SIGTTOU if self.terminal.claim_for_command() => return self.resume(),
            SIGTTIN | SIGTTOU if are_we_orphaned() => return self.family.hang_up(self.leader),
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
        // Only a loss leaves the leader running. With its status settled, it is reaped like the others.
        self.exit.get_or_insert(Exit::Code(LOST));
        if !self.watchdog.time_left().is_zero() {
            self.signal(SIGTERM);
            self.family.thaw();
        }
        let mut was_dead = false;
        while !self.has_ended() {
            self.watchdog.tell(self.family.groups());
            let time_left = self.watchdog.time_left();
            if time_left.is_zero() {
                self.signal(SIGKILL);
                // Twice, so that the zombies that are ours have been reaped in between. Until then their
                // group would seem to be using the terminal.
                let is_dead = self.family.is_dead();
                if std::mem::replace(&mut was_dead, is_dead) && is_dead {
                    break;
                }
            }
            sleep(if time_left.is_zero() { POLL } else { POLL.min(time_left) }).await;
        }
    }
}
