//! Several processes share a lock: they count in one file without it and with it, and then a holder
//! is killed and another process takes over. It fails if any of that does not go as it says.
//!
//! The program starts copies of itself, each with a part to play.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use zookeeper_recipes::{Client, FencingToken, InterProcessMutex};

const PROCESSES: usize = 4;
const UPDATES_EACH: usize = 100;
const SESSION_TIMEOUT: Duration = Duration::from_secs(4);
const LOCK: &str = "/locks/counter";

#[tokio::main]
async fn main() -> Result<()> {
    match std::env::args().skip(1).collect::<Vec<_>>().as_slice() {
        [] => tokio::time::timeout(Duration::from_secs(120), direct()).await.context("stuck")?,
        [part, hosts, file] => play(part, hosts, file.as_ref()).await,
        _ => bail!("the demo takes no arguments"),
    }
}

async fn connect(hosts: &str) -> Result<Client> {
    Ok(Client::builder(hosts).namespace("demo").session_timeout(SESSION_TIMEOUT).connect().await?)
}

/// One process's part.
async fn play(part: &str, hosts: &str, file: &Path) -> Result<()> {
    let client = connect(hosts).await?;
    let mutex = InterProcessMutex::new(&client, LOCK)?;
    if part == "hold" {
        let guard = mutex.lock().await?;
        signal_and_wait(guard.token()).await?;
        guard.unlock().await?;
    } else {
        signal_and_wait("ready").await?;
        for _ in 0..UPDATES_EACH {
            match part {
                "locked" => increment_under(&mutex, file).await?,
                _ => write(file, read(file).await? + 1)?,
            }
        }
    }
    client.close().await;
    Ok(())
}

async fn increment_under(mutex: &InterProcessMutex, file: &Path) -> Result<()> {
    let mut mutex = mutex.clone();
    mutex.acquire().await?;
    let count = read(file).await?;
    save(&mutex, file, count + 1).await?;
    Ok(mutex.release().await?)
}

/// Takes the lock for itself, and so re-enters the one that its caller holds.
async fn save(mutex: &InterProcessMutex, file: &Path, count: usize) -> Result<()> {
    let mut mutex = mutex.clone();
    mutex.acquire().await?;
    ensure!(mutex.hold_count() == 2, "the nested acquire did not re-enter");
    write(file, count)?;
    Ok(mutex.release().await?)
}

/// Reads the counter, and then takes a moment, as real work would.
async fn read(file: &Path) -> Result<usize> {
    let count = std::fs::read_to_string(file)?.parse()?;
    tokio::time::sleep(Duration::from_millis(1)).await;
    Ok(count)
}

/// Replaces the file in one step, so that even a reader without the lock finds a whole number.
fn write(file: &Path, count: usize) -> Result<()> {
    let draft = file.with_extension(std::process::id().to_string());
    std::fs::write(&draft, count.to_string())?;
    Ok(std::fs::rename(draft, file)?)
}

/// Tells the parent `news`, and waits until it closes our input.
async fn signal_and_wait(news: impl std::fmt::Display) -> Result<()> {
    println!("{news}");
    tokio::io::stdin().read_to_end(&mut Vec::new()).await?;
    Ok(())
}

/// The parent's part.
async fn direct() -> Result<()> {
    let hosts = examples::zookeeper().await;
    let directory = tempfile::tempdir()?;
    let file = directory.path().join("counter");
    let start = |part: &str| Actor::start(part, &hosts, &file);
    let client = connect(&hosts).await?;
    println!("ZooKeeper is up at {hosts}. The lock is {}.", client.full_path(LOCK)?);

    let total = PROCESSES * UPDATES_EACH;
    println!("\n1. {PROCESSES} processes each add 1 to a file {UPDATES_EACH} times, with no lock.");
    let count = count_together(&file, || start("unlocked")).await?;
    ensure!(count < total, "the processes did not overlap, so this shows nothing");
    println!("   The file says {count} of {total}: {} updates were lost.", total - count);

    println!("\n2. The same under the lock, with a nested acquire and release in each update.");
    let count = count_together(&file, || start("locked")).await?;
    ensure!(count == total, "the file says {count} of {total} in spite of the lock");
    println!("   The file says {count} of {total}: none was lost.");

    println!("\n3. A holder is killed. Its session times out after {SESSION_TIMEOUT:?}.");
    take_over(&InterProcessMutex::new(&client, LOCK)?, || start("hold")).await?;
    client.close().await;
    Ok(())
}

async fn count_together(file: &Path, start: impl Fn() -> Result<Actor>) -> Result<usize> {
    write(file, 0)?;
    let mut actors = (0..PROCESSES).map(|_| start()).collect::<Result<Vec<_>>>()?;
    for actor in &mut actors {
        actor.news().await?;
    }
    let pids: Vec<_> = actors.iter().map(|actor| actor.pid.to_string()).collect();
    println!("   Processes {} are counting.", pids.join(", "));
    futures::future::try_join_all(actors.into_iter().map(Actor::finish)).await?;
    read(file).await
}

async fn take_over(mutex: &InterProcessMutex, start: impl Fn() -> Result<Actor>) -> Result<()> {
    let mut holder = start()?;
    let old: FencingToken = holder.news().await?.parse()?;
    println!("   Process {} holds the lock, with token {old}.", holder.pid);

    let mut heir = start()?;
    let expected = [(Some(holder.pid), true), (Some(heir.pid), false)];
    while !mutex.participants().await?.iter().map(|p| (p.pid(), p.is_holder)).eq(expected) {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    println!("   Process {} waits for it.", heir.pid);

    holder.process.kill().await?;
    let killed = Instant::now();
    println!("   Process {} gets SIGKILL, and releases nothing.", holder.pid);
    let new: FencingToken = heir.news().await?.parse()?;
    ensure!(new > old, "the token fell from {old} to {new}");
    let (pid, delay) = (heir.pid, killed.elapsed());
    println!("   Process {pid} takes over {delay:.1?} later, with the greater token {new}.");

    heir.finish().await?;
    ensure!(mutex.participants().await?.is_empty(), "a node was left behind");
    println!("   It releases the lock, and no node is left.");
    Ok(())
}

/// A copy of this program.
struct Actor {
    process: Child,
    pid: u32,
    output: Lines<BufReader<ChildStdout>>,
}

impl Actor {
    fn start(part: &str, hosts: &str, file: &Path) -> Result<Self> {
        let mut process = Command::new(std::env::current_exe()?)
            .args([part, hosts])
            .arg(file)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let output = BufReader::new(process.stdout.take().context("no output")?).lines();
        Ok(Self { pid: process.id().context("no process id")?, process, output })
    }

    async fn news(&mut self) -> Result<String> {
        self.output.next_line().await?.with_context(|| format!("process {} quit early", self.pid))
    }

    /// Lets it go on, by closing its input, and waits for its end.
    async fn finish(mut self) -> Result<()> {
        drop(self.process.stdin.take());
        let status = self.process.wait().await?;
        ensure!(status.success(), "process {} ended with {status}", self.pid);
        Ok(())
    }
}
