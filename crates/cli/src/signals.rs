//! The signals that are sent to `zklock`.
//!
//! They are blocked and waited for rather than handled. A handler would undo what the caller has chosen
//! to ignore, as `nohup` does, and the command must inherit that.

use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{SigSet, raise};
use tokio::sync::mpsc;

use crate::exit::{Exit, Failure, Result};

/// Requests to end.
pub(crate) const ENDING: [Signal; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
/// These mean what the command says they mean, and by default they kill.
pub(crate) const PRIVATE: [Signal; 3] = [SIGUSR1, SIGUSR2, SIGALRM];
const TERMINAL: [Signal; 5] = [SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGWINCH];

pub(crate) struct Signals {
    receiver: mpsc::UnboundedReceiver<Signal>,
    /// How many requests to end have been received.
    endings: usize,
}

impl Signals {
    /// Must come before any other thread starts, since each inherits the mask of the one that starts it.
    pub(crate) fn catch() -> Result<Self> {
        let (caught, ignored) = (caught(), ignored());
        caught.thread_block().map_err(Failure::cannot("block signals"))?;
        let (sender, receiver) = mpsc::unbounded_channel();
        let listen = move || {
            while let Ok(signal) = caught.wait() {
                if !(is_fatal(signal) && ignored & (1 << (signal as i32 - 1)) != 0) {
                    let _ = sender.send(signal);
                }
            }
        };
        std::thread::Builder::new().spawn(listen).map_err(Failure::cannot("start a thread"))?;
        Ok(Self { receiver, endings: 0 })
    }

    pub(crate) async fn next(&mut self) -> Signal {
        let Some(signal) = self.receiver.recv().await else { return std::future::pending().await };
        self.endings += usize::from(ENDING.contains(&signal));
        signal
    }

    /// Resolves at the next signal that would have killed us, or at once if we were told twice to end.
    pub(crate) async fn impatience(&mut self) {
        if self.endings < 2 {
            let _ = self.or(std::future::pending::<()>()).await;
        }
    }

    /// Runs `work` while there is no command to pass signals to. One that would have killed us cancels it.
    pub(crate) async fn or<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Exit> {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                biased;
                signal = self.next() => match signal {
                    SIGTSTP => obey(SIGTSTP),
                    _ if is_fatal(signal) => return Err(Exit::Signal(signal as i32)),
                    _ => {}
                },
                value = &mut work => return Ok(value),
            }
        }
    }
}

/// The signals that are blocked, here and in the processes that we start.
pub(crate) fn caught() -> SigSet {
    ENDING.into_iter().chain(PRIVATE).chain(TERMINAL).collect()
}

/// Lets a caught signal have its usual effect on this process. After a stop, it returns when continued.
pub(crate) fn obey(signal: Signal) {
    let set = SigSet::from(signal);
    let _ = raise(signal).and_then(|()| set.thread_unblock()).and_then(|()| set.thread_block());
}

fn is_fatal(signal: Signal) -> bool {
    !TERMINAL.contains(&signal)
}

/// A bit for each signal that was ignored when we started. Linux alone queues those while they are blocked.
fn ignored() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0)
}
