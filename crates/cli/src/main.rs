//! `zklock`: ZooKeeper locks for shell scripts and operators.

#![forbid(unsafe_code)]

mod args;
mod exit;
mod job;
mod output;
mod revoke;
mod run;
mod settings;
mod signals;
mod status;
mod survey;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::{CommandFactory, Parser};
use nix::sys::signal::Signal;
use zookeeper_recipes::Client;

use crate::args::{Action, Args};
use crate::exit::{Exit, Failure, Result, USAGE};
use crate::revoke::revoke;
use crate::run::run;
use crate::settings::Settings;
use crate::signals::Signals;
use crate::status::status;

/// How long the session still gets to close once the user has run out of patience.
const HASTY_CLOSE: Duration = Duration::from_millis(300);

fn main() -> ExitCode {
    let result = job::run_if_helper().unwrap_or_else(act);
    output::await_remarks();
    match result {
        Ok(exit) => {
            // A shell abandons its script or loop only if Ctrl-C has really killed its child.
            if exit == Exit::INTERRUPTED && job::in_foreground() {
                signals::obey(Signal::SIGINT);
            }
            exit.code().into()
        }
        Err(Failure { code, message }) => {
            output::say(message);
            code.into()
        }
    }
}

fn act() -> Result<Exit> {
    let Args { settings, action } = match Args::try_parse() {
        Ok(args) => args,
        Err(error) => {
            let _ = error.print();
            return Ok(Exit::Code(if error.use_stderr() { USAGE } else { 0 }));
        }
    };
    match action {
        Action::Run(args) => {
            let started = Instant::now();
            let connect = args.in_time(started, settings.builder()?.connect());
            connected(connect, async |client, signals| run(&args, client, started, signals).await)
        }
        Action::Status(args) => briefly(settings, async |client| status(&args, client).await),
        Action::Revoke { path } => briefly(settings, async |client| revoke(&path, client).await),
        Action::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Args::command(), "zklock", &mut script);
            output::print(script).map(|()| Exit::SUCCESS)
        }
    }
}

/// For work that a signal may simply cancel.
fn briefly(settings: Settings, work: impl AsyncFnOnce(&Client) -> Result<Exit>) -> Result<Exit> {
    let builder = settings.builder()?;
    connected(async { Ok(builder.connect().await?) }, async |client, signals| {
        signals.or(work(client)).await.unwrap_or_else(Ok)
    })
}

/// Does `work` with a session, which is closed however the work ends.
fn connected(
    connect: impl Future<Output = Result<Client>>,
    work: impl AsyncFnOnce(&Client, &mut Signals) -> Result<Exit>,
) -> Result<Exit> {
    let mut signals = Signals::catch()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(Failure::cannot("start"))?;
    let result = runtime.block_on(async {
        let client = match signals.or(connect).await {
            Ok(client) => client?,
            Err(exit) => return Ok(exit),
        };
        let result = work(&client, &mut signals).await;
        let give_up = async {
            signals.impatience().await;
            tokio::time::sleep(HASTY_CLOSE).await;
        };
        tokio::select! {
            () = client.close() => {}
            () = give_up => output::remark(format_args!("ZooKeeper does not answer; the session is left to expire")),
        }
        result
    });
    // A write that a signal has cancelled may still be waiting for its reader.
    runtime.shutdown_background();
    result
}

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(2181);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
