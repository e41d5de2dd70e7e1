//! The command line.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::time::Duration;

use clap::{Parser, Subcommand, ValueHint};
use clap_complete::Shell;
use zookeeper_recipes::{Error, parse_duration, path};

use crate::settings::Settings;

const EXIT_STATUS: &str = "\
Exit status: the command's own, or 128 plus the signal that killed it. Otherwise:
    1  busy or too soon (see -E)       75  the lock was lost
   64  bad usage                       77  not allowed
   69  ZooKeeper is unreachable        78  bad settings
  126  the command is not executable  127  the command was not found";

/// ZooKeeper locks for shell scripts and operators: flock(1) across machines
#[derive(Parser)]
#[command(name = "zklock", version)]
pub(crate) struct Args {
    #[command(subcommand)]
    pub(crate) action: Action,
    #[command(flatten)]
    pub(crate) settings: Settings,
}

#[derive(Subcommand)]
pub(crate) enum Action {
    /// Run a command while holding a lock, with its fencing token in ZKLOCK_TOKEN
    #[command(after_help = EXIT_STATUS, args_override_self = true)]
    Run(Run),
    /// Show who holds and who waits for the locks at and below a path
    Status(Status),
    /// Ask the holders of a lock to let go
    Revoke {
        /// The lock
        #[arg(value_parser = lock_path)]
        path: String,
    },
    /// Print a shell's completion script
    Completions { shell: Shell },
}

#[derive(clap::Args)]
pub(crate) struct Run {
    /// Fail rather than wait if the lock is busy
    #[arg(short, long, aliases = ["nb", "nonblocking"])]
    pub(crate) nonblock: bool,
    /// Fail if the lock is still busy after this long: seconds, as in 0.5, or a duration, as in 2m
    #[arg(short, long, visible_alias = "timeout", value_name = "TIME", value_parser = wait)]
    #[arg(allow_negative_numbers = true)]
    pub(crate) wait: Option<Duration>,
    /// Skip the command if a run with this option began on any machine less than this long ago
    #[arg(long, value_name = "TIME", value_parser = period, allow_negative_numbers = true)]
    pub(crate) at_most_every: Option<Duration>,
    /// The exit status when -n or -w gives up, or --at-most-every skips
    #[arg(short = 'E', long, value_name = "CODE", default_value_t = 1)]
    pub(crate) conflict_exit_code: u8,
    /// Hold the lock alone, as a mutex (the default)
    #[arg(short = 'x', short_alias = 'e', long, group = "kind")]
    exclusive: bool,
    /// Share the lock with other readers
    #[arg(short, long, group = "kind")]
    pub(crate) shared: bool,
    /// Hold the lock alone, on a path where Java uses InterProcessReadWriteLock
    #[arg(long, group = "kind")]
    pub(crate) write: bool,
    /// Take one of the N permits of a semaphore
    #[arg(long, value_name = "N", group = "kind")]
    pub(crate) permits: Option<NonZeroUsize>,
    /// Let go when the command exits, even if it has left processes in the background
    #[arg(short = 'o', long)]
    pub(crate) close: bool,
    /// Do not send the command SIGTERM when asked to let go
    #[arg(long)]
    pub(crate) ignore_revoke: bool,
    /// Say who holds a busy lock, and how long it took to get
    #[arg(short, long)]
    pub(crate) verbose: bool,
    /// Run this line with `sh -c`, in place of a program
    #[arg(short = 'c', long = "command", value_name = "LINE", conflicts_with = "program")]
    line: Option<OsString>,
    /// The lock, such as /locks/backup
    #[arg(value_parser = lock_path)]
    pub(crate) path: String,
    /// The program and its arguments, which no shell reads
    #[arg(value_name = "COMMAND", value_hint = ValueHint::CommandWithArguments)]
    #[arg(trailing_var_arg = true, required_unless_present = "line")]
    program: Vec<OsString>,
}

impl Run {
    /// The program to run, and its arguments.
    pub(crate) fn command(&self) -> Vec<OsString> {
        match &self.line {
            Some(line) => vec!["/bin/sh".into(), "-c".into(), line.clone()],
            None => self.program.clone(),
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct Status {
    /// Print JSON rather than a table
    #[arg(long)]
    pub(crate) json: bool,
    /// Where to look
    #[arg(default_value = "/", value_parser = tree_path)]
    pub(crate) path: String,
}

fn lock_path(text: &str) -> Result<String, Error> {
    path::validate(text).map(|()| text.into())
}

/// People write a directory with a slash at its end.
fn tree_path(text: &str) -> Result<String, Error> {
    lock_path(text.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(text))
}

fn wait(text: &str) -> Result<Duration, String> {
    match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds)
            .map_err(|_| "it is not a number of seconds that can be waited".into()),
        Err(_) => parse_duration(text).map_err(|error| error.to_string()),
    }
}

fn period(text: &str) -> Result<Duration, String> {
    Some(wait(text)?).filter(|period| !period.is_zero()).ok_or_else(|| "it must be more than 0".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_seconds_or_a_duration() {
        for (text, millis) in [("0", 0), (".5", 500), (" 2 ", 2000), ("250ms", 250), ("1m", 60000)] {
            assert_eq!(wait(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "-1", "nan", "inf", "1e300", "1,5", "soon"] {
            assert!(wait(text).is_err(), "{text}");
        }
    }
}
