//! A running peer, and the conversation with it.

use std::collections::VecDeque;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::Language;

/// How long an answer may take before the peer counts as stuck.
const PATIENCE: Duration = Duration::from_secs(180);

/// Another ZooKeeper library in a child process, with one session.
///
/// Dropping it kills the process, whose nodes then stay until its session expires. If this process dies
/// instead, the peer's input ends and it exits.
#[derive(Debug)]
pub struct Peer {
    language: Language,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    unanswered: VecDeque<String>,
    _process: Child,
}

impl Peer {
    /// Builds the program if need be, starts it, and waits until it has a session.
    ///
    /// The namespace, which may be empty, is put before every path.
    pub async fn start(language: Language, connect_string: &str, namespace: &str) -> Result<Self> {
        let command = tokio::task::spawn_blocking(move || language.command()).await?;
        let mut process = Command::from(command.with_context(|| language.requirements())?)
            .args([connect_string, namespace.trim_matches('/')])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .with_context(|| language.requirements())?;
        let mut peer = Self {
            language,
            input: process.stdin.take().context("the peer has no input")?,
            output: BufReader::new(process.stdout.take().context("the peer has no output")?).lines(),
            unanswered: VecDeque::from([format!("connect {connect_string}")]),
            _process: process,
        };
        peer.answer().await.with_context(|| format!("no server answers, or {}", language.requirements()))?;
        Ok(peer)
    }

    /// Runs a command and returns its answer. Fails if an earlier command's answer has not been read.
    pub async fn ask(&mut self, command: &str) -> Result<String> {
        ensure!(self.unanswered.is_empty(), "the answers to {:?} have not been read", self.unanswered);
        self.send(command).await?;
        self.answer().await
    }

    /// Sends a command without waiting for it; [`answer`](Self::answer) does that.
    pub async fn send(&mut self, command: &str) -> Result<()> {
        ensure!(!command.contains(['\n', '\r']), "a command is one line, but got {command:?}");
        let written = self.input.write_all(format!("{command}\n").as_bytes()).await;
        written.with_context(|| format!("the {:?} peer has exited", self.language))?;
        self.unanswered.push_back(command.to_owned());
        Ok(())
    }

    /// Waits for the answer to the oldest unanswered command.
    ///
    /// Fails if the command failed, if the peer exited, or after three minutes.
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost, so a timeout around this shows that a command is still blocked.
    pub async fn answer(&mut self) -> Result<String> {
        let command = self.unanswered.front().context("no command awaits an answer")?;
        let what = format!("`{command}` in the {:?} peer", self.language);
        let line = tokio::time::timeout(PATIENCE, self.output.next_line()).await;
        let line =
            line.with_context(|| format!("{what} is stuck"))??.with_context(|| format!("{what} ended it"))?;
        self.unanswered.pop_front();
        line.strip_prefix("ok ").map(str::to_owned).ok_or_else(|| anyhow!("{what}: {line}"))
    }
}
