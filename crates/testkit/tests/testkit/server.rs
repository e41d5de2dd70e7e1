use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, io};

use tokio::time::timeout;
use zookeeper_client::CreateMode;
use zookeeper_testkit::{Server, eventually, eventually_within};

use crate::{EPHEMERAL, PERSISTENT, connect, connect_for, exists};

/// Marks a copy of this program that a test has started.
const CHILD: &str = "TESTKIT_CHILD";

fn child_running(test: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([test, "--exact", "--nocapture"]).env(CHILD, "1");
    command
}

async fn granted(server: &Server, millis: u64) -> u128 {
    let client = connect_for(&server.connect_string(), Duration::from_millis(millis)).await;
    client.session_timeout().as_millis()
}

#[tokio::test]
async fn data_survives_a_restart_and_seeds_another_server() {
    let server = Server::start().await;
    let client = connect(&server.connect_string()).await;
    client.create("/kept", b"", &EPHEMERAL).await.unwrap();

    server.stop().await;
    assert!(TcpStream::connect(server.address()).is_err());
    let copy = Server::builder().data_from(server.data_dir()).start().await;
    assert_eq!(copy.ephemeral_count().await, 1);

    server.restart().await;
    eventually("the session is back", async || client.sync("/").await.is_ok()).await;
    assert!(exists(&client, "/kept").await);
}

#[tokio::test]
async fn paused_server_answers_only_when_resumed() {
    let server = Server::start().await;
    let client = connect(&server.connect_string()).await;
    server.pause();
    assert!(!server.is_running());
    let mut sync = Box::pin(client.sync("/"));
    timeout(Duration::from_millis(200), &mut sync).await.unwrap_err();
    server.resume();
    sync.await.unwrap();
}

#[tokio::test]
async fn counts_follow_nodes_and_watches() {
    let server = Server::start().await;
    let client = connect(&server.connect_string()).await;
    let nodes = server.node_count().await;
    client.create("/a", b"", &PERSISTENT).await.unwrap();
    client.create("/b", b"", &EPHEMERAL).await.unwrap();
    let _data = client.check_and_watch_stat("/b").await.unwrap();
    let _children = client.list_and_watch_children("/a").await.unwrap();

    assert_eq!(server.node_count().await, nodes + 2);
    assert_eq!(server.ephemeral_count().await, 1);
    assert_eq!(server.watch_count().await, 2);
    let (session, path) = (client.session_id().0, "/b".to_owned());
    assert_eq!(server.watches_by_path().await, BTreeMap::from([(path.clone(), vec![session])]));
    assert_eq!(server.watches_by_session().await, BTreeMap::from([(session, vec![path])]));
}

#[tokio::test]
async fn default_session_limits_are_wide() {
    let config = Server::shared().await.command("conf").await;
    assert!(config.contains("minSessionTimeout=200\n"), "{config}");
    assert_eq!(granted(Server::shared().await, 60_000).await, 60_000);
}

#[tokio::test]
async fn options_reach_the_server() {
    let logs = tempfile::Builder::new().prefix("a b\\n=#").tempdir().unwrap();
    let server = Server::builder()
        .tick(Duration::from_secs(1))
        .stock_session_limits()
        .durable(true)
        .setting("dataLogDir", logs.path().display())
        .property("znode.container.checkIntervalMs", 50)
        .start()
        .await;
    assert_eq!(granted(&server, 60_000).await, 20_000);
    assert!(logs.path().join("version-2").is_dir());

    let client = connect(&server.connect_string()).await;
    let container = CreateMode::Container.with_acls(zookeeper_client::Acls::anyone_all());
    client.create("/box", b"", &container).await.unwrap();
    client.create("/box/item", b"", &PERSISTENT).await.unwrap();
    client.delete("/box/item", None).await.unwrap();
    let reaped = async || !exists(&client, "/box").await;
    eventually_within(Duration::from_secs(30), "it is reaped before the usual minute", reaped).await;
}

#[tokio::test]
#[should_panic(expected = "NumberFormatException")]
async fn failed_start_shows_the_servers_output() {
    Server::builder().setting("tickTime", "soon").start().await;
}

#[tokio::test]
async fn wrong_home_is_named() {
    if env::var_os(CHILD).is_some() {
        Server::start().await;
        return;
    }
    let empty = tempfile::tempdir().unwrap();
    let mut child = child_running("server::wrong_home_is_named");
    let output = child.env("ZOOKEEPER_HOME", empty.path()).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.contains(&format!("ZOOKEEPER_HOME is {:?}", empty.path())), "{message}");
}

#[tokio::test]
async fn panic_leaves_nothing() {
    let server = Server::start().await;
    let (address, data) = (server.address(), server.data_dir());
    let test = tokio::spawn(async move { panic!("with {server:?} running") });
    test.await.unwrap_err();
    assert!(TcpStream::connect(address).is_err());
    assert!(!data.parent().unwrap().exists());
}

#[tokio::test]
async fn killed_process_leaves_nothing() {
    if env::var_os(CHILD).is_some() {
        let server = Server::shared().await;
        eprintln!("{} {}", server.address(), server.data_dir().display());
        io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let mut child = child_running("server::killed_process_leaves_nothing");
    let child = child.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = child.spawn().unwrap();
    let line = BufReader::new(child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let (address, data) = line.split_once(' ').unwrap();
    let home = Path::new(data).parent().unwrap();
    assert!(TcpStream::connect(address).is_ok() && home.exists());

    child.kill().unwrap();
    child.wait().unwrap();
    eventually("the JVM is gone", async || TcpStream::connect(address).is_err()).await;
    eventually("its directory is gone", async || !home.exists()).await;
}

#[tokio::test]
#[should_panic(expected = "waiting until: pigs fly")]
async fn condition_that_never_holds_is_named() {
    eventually_within(Duration::from_millis(10), "pigs fly", async || false).await;
}
