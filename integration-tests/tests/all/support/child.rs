//! Runs a part of a test in a process of its own, by starting this binary again on the same test.
//!
//! ```ignore
//! if let Some(connect_string) = role() {
//!     return child_side(connect_string).await;
//! }
//! let mut child = Child::start(&server.connect_string());
//! ```

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{ChildStdout, Command};

const ROLE: &str = "INTEGRATION_TEST_ROLE";

/// What the parent passed to [`Child::start`], if this process is a child.
pub(crate) fn role() -> Option<String> {
    std::env::var(ROLE).ok()
}

/// A child process, which is killed when this is dropped.
pub(crate) struct Child {
    pub(crate) process: tokio::process::Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Child {
    /// Must be called on the test's own thread, whose name is that of the test.
    pub(crate) fn start(role: &str) -> Self {
        Self::start_under(&[], role)
    }

    /// As [`start`](Self::start), with `wrapper` before the command, as in `["unshare", "--net"]`.
    pub(crate) fn start_under(wrapper: &[&str], role: &str) -> Self {
        let test = std::thread::current().name().unwrap().to_owned();
        let mut process = Command::new("env")
            .args(wrapper)
            .arg(std::env::current_exe().unwrap())
            .args(["--exact", &test, "--nocapture", "--include-ignored", "--format=terse"])
            .env(ROLE, role)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { process, lines }
    }

    /// Waits for the child to print a line that starts with `prefix`, and returns the rest of it.
    pub(crate) async fn expect(&mut self, prefix: &str) -> String {
        while let Some(line) = self.lines.next_line().await.unwrap() {
            if let Some(rest) = line.strip_prefix(prefix) {
                return rest.trim().into();
            }
        }
        panic!("the child ended without printing {prefix:?}");
    }

    /// Waits for the child's side of the test to pass.
    pub(crate) async fn passes(mut self) {
        self.expect("test result: ok. 1 passed").await;
        assert!(self.process.wait().await.unwrap().success());
    }

    /// Sends a signal by name, such as `STOP`.
    pub(crate) fn signal(&self, name: &str) {
        let pid = self.process.id().unwrap().to_string();
        assert!(
            std::process::Command::new("sh")
                .args(["-c", r#"kill -s "$0" "$1""#, name, &pid])
                .status()
                .unwrap()
                .success()
        );
    }
}
