//! Flags, the environment and the file, and mistakes in each.

use tempfile::NamedTempFile;

use crate::support::{Running, World, ZKLOCK, bare};

fn file(contents: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    file
}

#[tokio::test]
async fn flags_override_the_environment_which_overrides_the_file() {
    let world = World::new().await;
    let under = |name| format!("{}/{name}", world.namespace);
    // As Notepad saves it.
    let config = file(format!("\u{feff}hosts = '{}'\r\nnamespace = '{}'\r\n", world.hosts, under("file")));
    for (variable, flag, winner) in [(false, false, "file"), (true, false, "variable"), (true, true, "flag")]
    {
        let mut command = bare(ZKLOCK);
        command.env("ZKLOCK_CONFIG", config.path());
        command.envs(variable.then(|| ("ZOOKEEPER_NAMESPACE", under("variable"))));
        command.args(flag.then(|| format!("--namespace={}", under("flag"))));
        let mut run = Running::start(command.args(["run", "/lock", "--", "sh", "-c", "echo in; cat"]));
        assert_eq!(run.line().await, "in");
        assert_eq!(world.nodes(&format!("/{winner}/lock")).await.len(), 1, "{winner}");
        run.end().await.success();
    }
}

#[tokio::test]
async fn a_mistake_in_the_file_is_located_and_shows_no_password() {
    let world = World::new().await;
    let huge = vec![b'#'; 2 << 20];
    for (contents, message) in [
        (&b"\nnamespce = 'a'"[..], "namespce"),
        (b"session_timeout = 30", "session_timeout"),
        (b"[credentials]\npassword = \"31337", "line 2"),
        (b"[credentials]\npassword = 31337x", "line 2"),
        (b"[credentials]\npassword = 31337", "password"),
        ("namespace\u{a0}= 'a'".as_bytes(), "no-break"),
        (b"\xff\xfeh\0", "UTF-8"),
        (&huge, "too large"),
    ] {
        let config = file(contents);
        let ended = Running::start(world.zklock("status --config").arg(config.path())).end().await;
        ended.assert(78, message);
        assert!(!ended.stderr.contains("31337"), "{ended:?}");
    }
    world.output("status --config /no/such.toml").await.assert(78, "/no/such.toml");
}

#[tokio::test]
async fn a_mistake_whose_place_is_unknown_is_given_no_line() {
    let config = file("\n\nnamespce = 'a'");
    let ended = Running::start(bare(ZKLOCK).args(["status", "--config"]).arg(config.path())).end().await;
    ended.assert(78, "namespce");
    assert!(!ended.stderr.contains("line "), "{ended:?}");
}

#[tokio::test]
async fn there_is_no_default_server() {
    Running::start(bare(ZKLOCK).arg("status")).end().await.assert(78, "--hosts");
}

#[tokio::test]
async fn bad_usage_is_not_mistaken_for_a_busy_lock() {
    let world = World::new().await;
    for (words, message) in [
        ("run /lock", "COMMAND"),
        ("run lock -- true", "invalid path"),
        ("run -w -1 /lock -- true", "seconds"),
        ("run -E 256 /lock -- true", "256"),
        ("run --permits 0 /lock -- true", "zero"),
        ("run -s --permits 2 /lock -- true", "cannot be used with"),
        ("status --session-timeout 30", "30"),
    ] {
        world.output(words).await.assert(64, message);
    }
}

#[tokio::test]
async fn a_stranger_is_denied_and_still_sees_the_other_locks() {
    let (world, password) = (World::new().await, file("secret\n"));
    let _open = world.lock().await;
    let owner = format!("--user ada --password-file {}", password.path().display());
    let mut holder = Running::start(&mut world.zklock(&format!("{owner} run /private -- cat")));
    holder.send("in\n").await;
    assert_eq!(holder.line().await, "in");
    world.output("run -n /private -- true").await.assert(77, "not allowed");
    let partial = world.output("status").await;
    partial.assert(77, "/private");
    assert!(partial.stdout.contains("/lock "), "{partial:?}");
    assert!(world.output(&format!("{owner} status")).await.success().contains("/private "));
}

#[tokio::test]
async fn completions_need_no_server_and_bash_accepts_them() {
    let script = r#"eval "$("$0" completions bash)"; COMP_WORDS=(zklock run --perm) COMP_CWORD=2
        _zklock zklock --perm run; echo "${COMPREPLY[@]}""#;
    let ended = Running::start(bare("bash").args(["-c", script, ZKLOCK])).end().await;
    assert_eq!(ended.success(), "--permits\n");
}
