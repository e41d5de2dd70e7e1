//! What the tests share.

use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{SigHandler, Signal, kill, signal};
use nix::unistd::Pid;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};
use zookeeper_recipes::{Client, Error, InterProcessMutex, OwnedLockGuard};
use zookeeper_testkit::{Proxy, Server, eventually};

pub(crate) const ZKLOCK: &str = env!("CARGO_BIN_EXE_zklock");

/// A namespace that no other test uses, on the shared server.
pub(crate) struct World {
    pub(crate) hosts: String,
    pub(crate) namespace: String,
    pub(crate) client: Client,
}

/// A process with pipes to it. It is killed when dropped.
pub(crate) struct Running {
    child: Child,
    stdout: BufReader<ChildStdout>,
}

#[derive(Debug)]
pub(crate) struct Ended {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl World {
    pub(crate) async fn new() -> Self {
        let hosts = Server::shared().await.connect_string();
        let namespace = uuid::Uuid::new_v4().simple().to_string();
        let minute = Duration::from_secs(60);
        let builder = Client::builder(&hosts).session_timeout(minute).connection_timeout(minute);
        let client = builder.namespace(&namespace).connect().await.unwrap();
        Self { hosts, namespace, client }
    }

    /// Puts a proxy before the programs that are started from now on.
    pub(crate) async fn proxy(&mut self) -> Proxy {
        let proxy = Proxy::start(Server::shared().await.address()).await;
        self.hosts = proxy.connect_string();
        proxy
    }

    pub(crate) fn environment(&self) -> [(&str, &str); 4] {
        [
            ("ZOOKEEPER_HOSTS", &self.hosts),
            ("ZOOKEEPER_NAMESPACE", &self.namespace),
            ("ZOOKEEPER_SESSION_TIMEOUT", "60s"),
            ("ZKLOCK", ZKLOCK),
        ]
    }

    /// `zklock`, with these words as its arguments.
    pub(crate) fn zklock(&self, words: &str) -> Command {
        let mut command = bare(ZKLOCK);
        command.envs(self.environment()).args(words.split_whitespace());
        command
    }

    pub(crate) async fn output(&self, words: &str) -> Ended {
        Running::start(&mut self.zklock(words)).end().await
    }

    /// `zklock run FLAGS /lock -- sh -c SCRIPT`
    pub(crate) fn run(&self, flags: &str, script: &str) -> Running {
        Running::start(self.zklock(&format!("run {flags} /lock -- sh -c")).arg(script))
    }

    /// A run that has the lock, and keeps it until its [`end`](Running::end).
    pub(crate) async fn holder(&self, flags: &str) -> Running {
        let mut holder = self.run(flags, "echo in; exec cat");
        assert_eq!(holder.line().await, "in");
        holder
    }

    pub(crate) async fn is_free(&self, flags: &str) -> bool {
        let ended = self.output(&format!("run -n {flags} /lock -- true")).await;
        assert!(matches!(ended.code, Some(0 | 1)), "{ended:?}");
        ended.code == Some(0)
    }

    /// Takes `/lock` as a service would.
    pub(crate) async fn lock(&self) -> OwnedLockGuard {
        soon(InterProcessMutex::new(&self.client, "/lock").unwrap().lock_owned()).await.unwrap()
    }

    pub(crate) async fn nodes(&self, path: &str) -> Vec<String> {
        match self.client.children(path).await {
            Err(Error::NoNode { .. }) => Vec::new(),
            names => names.unwrap(),
        }
    }

    pub(crate) async fn await_nodes(&self, path: &str, count: usize) {
        let what = format!("{path} has {count} children");
        eventually(&what, async || self.nodes(path).await.len() == count).await;
    }
}

/// A program that has neither the settings nor the terminal of whoever runs the tests, and ignores no signal.
#[expect(unsafe_code)]
pub(crate) fn bare(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", "/usr/bin:/bin").process_group(0).kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // SAFETY: `heed_signals` calls only `signal`, which is async-signal-safe.
    unsafe { command.pre_exec(heed_signals) };
    command
}

/// For a child before its `exec`. It would inherit what the tests' caller ignores, as `nohup` and a script's `&`
/// do, and a shell cannot trap a signal that was ignored when it started.
#[expect(unsafe_code)]
pub(crate) fn heed_signals() -> std::io::Result<()> {
    for each in Signal::iterator().filter(|each| !matches!(each, Signal::SIGKILL | Signal::SIGSTOP)) {
        // SAFETY: The default action runs no code of ours.
        unsafe { signal(each, SigHandler::SigDfl) }?;
    }
    Ok(())
}

impl Running {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        Self { stdout: BufReader::new(child.stdout.take().unwrap()), child }
    }

    pub(crate) fn id(&self) -> Pid {
        Pid::from_raw(self.child.id().unwrap().cast_signed())
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill(self.id(), signal).unwrap();
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn watchdog(&self) -> Option<Pid> {
        let parent = format!(" {} ", self.id());
        std::fs::read_dir("/proc").unwrap().flatten().find_map(|entry| {
            let stat = std::fs::read_to_string(entry.path().join("stat")).ok()?;
            let (id, rest) = stat.split_once(" (lock-watchdog) S")?;
            rest.starts_with(&parent).then(|| Pid::from_raw(id.parse().unwrap()))
        })
    }

    pub(crate) async fn line(&mut self) -> String {
        let mut line = String::new();
        soon(self.stdout.read_line(&mut line)).await.unwrap();
        line.trim_end().into()
    }

    /// Reads a line of process ids.
    pub(crate) async fn ids(&mut self) -> Vec<Pid> {
        self.line().await.split(' ').map(|id| Pid::from_raw(id.parse().unwrap())).collect()
    }

    pub(crate) async fn send(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).await.unwrap();
    }

    /// Closes its input, and waits until it and all that share its output have ended.
    pub(crate) async fn end(mut self) -> Ended {
        let mut stdout = String::new();
        let both = async {
            tokio::try_join!(self.child.wait_with_output(), self.stdout.read_to_string(&mut stdout))
        };
        let (output, _) = soon(both).await.unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        Ended { code: output.status.code(), stdout, stderr }
    }
}

impl Ended {
    #[track_caller]
    pub(crate) fn assert(&self, code: i32, message: &str) {
        assert!(self.code == Some(code) && self.stderr.contains(message), "{self:?}");
    }

    /// The output of a run that succeeded without a word on standard error.
    #[track_caller]
    pub(crate) fn success(self) -> String {
        assert!(self.code == Some(0) && self.stderr.is_empty(), "{self:?}");
        self.stdout
    }
}

/// The letter that `ps` shows for a process, unless it has ended.
pub(crate) fn state(process: Pid) -> Option<char> {
    let state = if cfg!(target_os = "linux") {
        let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
        stat.rsplit_once(") ")?.1.chars().next()
    } else {
        let mut ps = std::process::Command::new("ps");
        let output = ps.args(["-o", "stat=", "-p", &process.to_string()]).output().unwrap();
        output.stdout.first().copied().map(char::from)
    };
    state.filter(|state| !"ZX".contains(*state))
}

pub(crate) fn have_ended(processes: &[Pid]) -> bool {
    processes.iter().all(|&process| state(process).is_none())
}

pub(crate) fn are_stopped(processes: &[Pid]) -> bool {
    processes.iter().all(|&process| state(process) == Some('T'))
}

/// Awaits what should happen, and fails rather than hangs if it does not.
pub(crate) async fn soon<T>(future: impl Future<Output = T>) -> T {
    let limit = Duration::from_secs(60);
    tokio::time::timeout(limit, future).await.expect("still waiting after a minute")
}
