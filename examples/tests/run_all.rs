//! Every example runs to a successful end.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::process::Command;

/// It serves until it is stopped, and has a test of its own.
const SERVER: &str = "service";

/// Each example starts a JVM.
const AT_ONCE: usize = 3;

#[tokio::test]
async fn every_example_runs_to_a_successful_end() {
    let sources = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples"));
    let names: Vec<_> = sources
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension() == Some("rs".as_ref()) || path.join("main.rs").exists())
        .map(|path| path.file_stem().unwrap().to_str().unwrap().to_owned())
        .filter(|name| name != SERVER)
        .collect();
    assert!(names.iter().any(|name| name == "demo"), "{names:?}");

    let runs = stream::iter(&names).map(|name| failure(name)).buffer_unordered(AT_ONCE);
    let failures: Vec<_> = runs.filter_map(std::future::ready).collect().await;
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// Runs an example, and says what went wrong, if anything did.
async fn failure(name: &str) -> Option<String> {
    let run = Command::new(program(name)).stdin(Stdio::null()).kill_on_drop(true).output();
    let problem = match tokio::time::timeout(Duration::from_secs(180), run).await {
        Ok(Ok(output)) if output.status.success() => return None,
        Ok(Ok(output)) => {
            let text = [output.stdout, output.stderr].concat();
            format!("{}\n{}", output.status, String::from_utf8_lossy(&text))
        }
        Ok(Err(error)) => format!("{error}; `cargo test -p examples` builds it, unless filtered"),
        Err(_) => "still running after three minutes".into(),
    };
    Some(format!("{name}: {problem}"))
}

/// `cargo test` builds the examples into a directory beside that of the tests.
fn program(name: &str) -> PathBuf {
    std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples").join(name)
}
