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

use clap::{CommandFactory, Parser};
use nix::sys::signal::Signal;
use zookeeper_recipes::Client;

use crate::args::{Action, Args};
use crate::exit::{Exit, Failure, Result, USAGE};
use crate::settings::Settings;
use crate::signals::Signals;

fn main() -> ExitCode {
    match job::run_if_helper().unwrap_or_else(act) {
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
            let builder = settings.builder()?;
            block_on(run::run(&args, builder, Signals::catch()?))
        }
        Action::Status(args) => connected(settings, async |c| status::status(&args, c).await),
        Action::Revoke { path } => connected(settings, async |c| revoke::revoke(&path, c).await),
        Action::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Args::command(), "zklock", &mut script);
            output::print(script).map(|()| Exit::SUCCESS)
        }
    }
}

/// For work that makes no node, so that a signal may simply kill it.
fn connected(settings: Settings, work: impl AsyncFnOnce(&Client) -> Result<Exit>) -> Result<Exit> {
    block_on(async {
        let client = settings.builder()?.connect().await?;
        let result = work(&client).await;
        client.close().await;
        result
    })
}

fn block_on(work: impl Future<Output = Result<Exit>>) -> Result<Exit> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(Failure::cannot("start"))?.block_on(work)
}

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(2181);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
