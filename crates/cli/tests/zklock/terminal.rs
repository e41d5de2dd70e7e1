//! At an interactive shell, on a pseudo-terminal.

use nix::unistd::Pid;
use pty_process::{Command, Pty};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;
use zookeeper_testkit::eventually;

use crate::support::{World, are_stopped, have_ended, heed_signals};

const PROMPT: &str = "ready> ";
const CTRL_C: &str = "\x03";
const CTRL_Z: &str = "\x1a";

/// Answers each line, after it has shown its id between angle brackets.
const ECHO: &str = r#"sh -c 'echo "<$$>"; while read line; do echo "got $line"; done'"#;

struct Shell {
    pty: Pty,
    unread: String,
    _process: Child,
}

impl Shell {
    #[expect(unsafe_code)]
    async fn start(world: &World) -> Self {
        let (pty, pts) = pty_process::open().unwrap();
        let bash = Command::new("bash")
            .args(["--norc", "--noediting", "+o", "history", "-i"])
            .env_clear()
            .envs(world.environment())
            .envs([("PATH", "/usr/bin:/bin"), ("PS1", PROMPT)])
            .kill_on_drop(true);
        // SAFETY: `heed_signals` calls only `signal`, which is async-signal-safe.
        let process = unsafe { bash.pre_exec(heed_signals) }.spawn(pts).unwrap();
        let mut shell = Self { pty, unread: String::new(), _process: process };
        shell.expect(PROMPT).await;
        shell.enter("stty -echo", PROMPT).await;
        shell
    }

    /// Reads up to `text`, and returns what came before it.
    async fn expect(&mut self, text: &str) -> String {
        loop {
            if let Some((before, after)) = self.unread.split_once(text) {
                let before = before.to_owned();
                self.unread = after.into();
                return before;
            }
            let (mut buffer, minute) = ([0; 1024], std::time::Duration::from_secs(60));
            let read = tokio::time::timeout(minute, self.pty.read(&mut buffer)).await;
            let Ok(Ok(count @ 1..)) = read else { panic!("no {text:?} in {:?}", self.unread) };
            self.unread += &String::from_utf8_lossy(&buffer[..count]);
        }
    }

    async fn press(&mut self, keys: &str, expected: &str) -> String {
        self.pty.write_all(keys.as_bytes()).await.unwrap();
        self.expect(expected).await
    }

    async fn enter(&mut self, line: &str, expected: &str) -> String {
        self.press(&format!("{line}\n"), expected).await
    }

    /// Enters a line that runs [`ECHO`], and returns the command's id.
    async fn run_echo(&mut self, line: &str) -> [Pid; 1] {
        self.enter(line, "<").await;
        [Pid::from_raw(self.expect(">").await.parse().unwrap())]
    }

    async fn status(&mut self) -> String {
        self.enter("echo $?", PROMPT).await.trim().into()
    }
}

#[tokio::test]
async fn the_command_reads_the_terminal_and_a_calling_script_gets_it_back() {
    let world = World::new().await;
    let mut shell = Shell::start(&world).await;
    for pipe in ["", "| cat"] {
        shell.run_echo(&format!("($ZKLOCK run /lock -- {ECHO} {pipe}; read x; echo then $x)")).await;
        shell.enter("one", "got one").await;
        shell.enter("\x04two", "then two").await;
        shell.expect(PROMPT).await;
    }
}

#[tokio::test]
async fn a_pager_after_the_command_can_read_the_terminal() {
    let world = World::new().await;
    let mut shell = Shell::start(&world).await;
    let pager = "sh -c 'read line; echo $line; read key </dev/tty; echo key $key'";
    // The first command never touches the terminal, and the second takes it for a while.
    for (prelude, input) in [("", ""), ("read x;", "\nx")] {
        let command = format!("sh -c '{prelude} echo page; exec sleep 600'");
        shell.enter(&format!("$ZKLOCK run /lock -- {command} | {pager}{input}"), "page").await;
        shell.enter("q", "key q").await;
        shell.press(CTRL_C, PROMPT).await;
        assert!(world.nodes("/lock").await.is_empty());
    }
}

#[tokio::test]
async fn ctrl_c_ends_the_command_and_the_script_that_called_it() {
    let world = World::new().await;
    let mut shell = Shell::start(&world).await;
    let script = r#"bash -c '"$ZKLOCK" run /lock -- "$@"; echo went on' -"#;
    let command = shell.run_echo(&format!("{script} {ECHO}")).await;
    assert!(!shell.press(CTRL_C, PROMPT).await.contains("went on"));
    assert_eq!(shell.status().await, "130");
    assert!(have_ended(&command) && world.nodes("/lock").await.is_empty());
}

#[tokio::test]
async fn ctrl_z_stops_the_job_and_fg_continues_it() {
    let world = World::new().await;
    let mut shell = Shell::start(&world).await;
    for line in [
        format!("$ZKLOCK run /lock -- {ECHO}"),
        format!("($ZKLOCK run /lock -- {ECHO}; :)"),
        format!("$ZKLOCK run /lock -- {ECHO} | cat"),
    ] {
        let command = shell.run_echo(&line).await;
        shell.enter("one", "got one").await;
        assert!(shell.press(CTRL_Z, PROMPT).await.contains("Stopped"));
        assert!(are_stopped(&command) && !world.is_free("").await);
        shell.enter("fg\ntwo", "got two").await;
        shell.press("\x04", PROMPT).await;
        assert_eq!(shell.status().await, "0");
    }
}

#[tokio::test]
async fn a_background_job_that_reads_stops_until_fg() {
    let world = World::new().await;
    let mut shell = Shell::start(&world).await;
    shell.enter(&format!("set -b; $ZKLOCK run /lock -- {ECHO} &"), "Stopped").await;
    shell.enter("fg\none", "got one").await;
    shell.press("\x04", PROMPT).await;
    assert_eq!(shell.status().await, "0");
}

#[tokio::test]
async fn a_job_that_lost_its_lock_while_suspended_never_runs_again() {
    let world = World::new().await;
    let mut shell = Shell::start(&world).await;
    let script = r#"'trap "echo WOKE | tr A-Z a-z" CONT TERM; echo "<$$>"; while :; do read x; done'"#;
    let line = format!("$ZKLOCK --session-timeout 6s run /lock -- sh -c {script}");
    let command = shell.run_echo(&line).await;
    shell.press(CTRL_Z, PROMPT).await;
    let _next = world.lock().await;
    let said = shell.enter("fg", PROMPT).await;
    assert!(said.contains("was lost") && !said.contains("woke"), "{said}");
    assert_eq!(shell.status().await, "75");
    assert!(have_ended(&command));
}

#[tokio::test]
async fn a_loss_ends_the_jobs_of_an_interactive_shell_and_returns_the_terminal() {
    let world = World::new().await;
    let mut shell = Shell::start(&world).await;
    let inner = "PS1=inner: $ZKLOCK --session-timeout 8s run /lock -- bash --norc --noediting +o history";
    shell.enter(&format!("({inner}; echo ended $?; read x; echo then $x)"), "inner:").await;
    let job = shell.run_echo(r#"sh -c 'trap "" TERM HUP; echo "<$$>"; exec sleep 600'"#).await;
    let node = world.nodes("/lock").await.remove(0);
    world.client.delete(&format!("/lock/{node}")).await.unwrap();
    shell.expect("ended 75").await;
    assert!(have_ended(&job));
    shell.enter("two", "then two").await;
}

#[tokio::test]
async fn a_long_wait_names_the_holder_and_ctrl_c_ends_it() {
    let world = World::new().await;
    let _held = world.lock().await;
    let mut shell = Shell::start(&world).await;
    let notice = format!("waiting for /lock, held by {}@", std::process::id());
    shell.enter("$ZKLOCK run /lock -- true", &notice).await;
    shell.press(CTRL_C, PROMPT).await;
    assert_eq!(shell.status().await, "130");
    assert_eq!(world.nodes("/lock").await.len(), 1);
}

#[tokio::test]
async fn closing_the_terminal_ends_the_command_and_frees_the_lock() {
    let world = World::new().await;
    let mut shell = Shell::start(&world).await;
    let line = r#"$ZKLOCK run /lock -- sh -c 'echo "<$$>"; exec sleep 600'"#;
    let command = shell.run_echo(line).await;
    drop(shell.pty);
    eventually("the command ends", async || have_ended(&command)).await;
    let sooner_than_expiry = world.output("run -w 30 /lock -- true").await;
    sooner_than_expiry.success();
}

/// A script that waits for a process in another group, which shows its id.
#[cfg(target_os = "linux")]
const TIMEOUT: &str =
    r#"$ZKLOCK run /lock -- sh -c 'timeout 600 sh -c "echo \<\$\$\>; exec sleep 600" & wait'"#;

#[cfg(target_os = "linux")]
#[tokio::test]
async fn ctrl_z_fg_and_ctrl_c_reach_the_groups_of_descendants() {
    let world = World::new().await;
    let mut shell = Shell::start(&world).await;
    let work = shell.run_echo(TIMEOUT).await;
    let is_asleep = || crate::support::state(work[0]) == Some('S');
    eventually("the work sleeps", async || is_asleep()).await;
    shell.press(CTRL_Z, PROMPT).await;
    // It has been woken to stop already, and not left for the watchdog to freeze later.
    assert!(!is_asleep());
    eventually("the work stops", async || are_stopped(&work)).await;
    shell.enter("fg", "timeout").await;
    eventually("the work goes on", async || !are_stopped(&work)).await;
    shell.press(CTRL_C, PROMPT).await;
    assert!(have_ended(&work) && world.nodes("/lock").await.is_empty());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_reader_that_can_never_have_the_terminal_is_hung_up() {
    let world = World::new().await;
    let mut shell = Shell::start(&world).await;
    for (trap, expected) in [("echo hup; exit", "hup"), ("", "")] {
        let held = world.lock().await;
        let script = format!(r#"trap "{trap}" HUP; echo "<$$>"; read x </dev/tty"#);
        shell.enter(&format!("($ZKLOCK run /lock -- sh -c '{script}' &)"), PROMPT).await;
        held.unlock().await.unwrap();
        shell.expect(">").await;
        shell.expect(expected).await;
        world.await_nodes("/lock", 0).await;
    }
    // This one is left behind by the command, and reads once that has gone.
    let script = "(while kill -0 $$; do sleep 0.05; done; sleep 0.2; read x </dev/tty) 2>&- &";
    shell.enter(&format!("$ZKLOCK run /lock -- sh -c '{script}'"), PROMPT).await;
    assert_eq!(shell.status().await, "0");
}
