//! Drives the `service` example over HTTP. Each replica is this binary, started again on the same test.

#[path = "../examples/service/caller.rs"]
mod caller;
#[path = "../examples/service/http.rs"]
mod http;
#[path = "../examples/service/shipping.rs"]
mod shipping;
#[path = "../examples/service/shop.rs"]
mod shop;

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::process::Stdio;

use futures::future::join_all;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::{Child, ChildStdout, Command};
use zookeeper_discovery::ServiceDiscovery;
use zookeeper_recipes::{Client, Config, InterProcessMutex};
use zookeeper_testkit::{Proxy, Server, eventually};

use crate::caller::Caller;

const REPLICA: &str = "SERVICE_TEST_REPLICA";

struct Replica {
    process: Child,
    address: SocketAddr,
    _output: Lines<BufReader<ChildStdout>>,
}

impl Replica {
    /// Serves, if this process is a replica.
    async fn is_this_process() -> bool {
        let is_replica = std::env::var_os(REPLICA).is_some();
        if is_replica {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let (config, shutdown) = (Config::from_env().unwrap(), http::termination().unwrap());
            http::serve(config, listener, None, shutdown).await.unwrap();
        }
        is_replica
    }

    async fn start(hosts: &str) -> Self {
        let mut process = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", &test_name(), "--nocapture", "--format=terse"])
            .env_clear()
            .envs([(REPLICA, ""), ("ZOOKEEPER_HOSTS", hosts), ("ZOOKEEPER_SESSION_TIMEOUT", "1m")])
            .env("ZOOKEEPER_NAMESPACE", test_name())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut output = BufReader::new(process.stdout.take().unwrap()).lines();
        loop {
            let line = output.next_line().await.unwrap().expect("the replica did not start");
            if let Some(address) = line.strip_prefix("listening on ") {
                return Self { process, address: address.parse().unwrap(), _output: output };
            }
        }
    }

    async fn caller(&self) -> Caller {
        Caller::connect(self.address).await.unwrap()
    }

    async fn call(&self, request: &str) -> (u16, String) {
        self.caller().await.call(request).await.unwrap()
    }

    /// Sends a request, whose answer is left to be read.
    async fn ask(&self, request: &str) -> Caller {
        let mut caller = self.caller().await;
        caller.send(request).await.unwrap();
        caller
    }

    async fn terminate(&self) {
        let pid = self.process.id().unwrap().to_string();
        let kill = Command::new("sh").args(["-c", r#"kill "$0""#, &pid]).status();
        assert!(kill.await.unwrap().success());
    }
}

fn test_name() -> String {
    std::thread::current().name().unwrap().into()
}

/// The hosts, and a client in the replicas' namespace.
async fn zookeeper() -> (String, Client) {
    let hosts = Server::shared().await.connect_string();
    let witness = Client::builder(&hosts).namespace(test_name()).start().unwrap();
    (hosts, witness)
}

async fn await_contenders(witness: &Client, path: &str, count: usize) {
    let mutex = InterProcessMutex::new(witness, path).unwrap();
    let is_so = async || mutex.participants().await.unwrap().len() == count;
    eventually(&format!("{path} has {count} contenders"), is_so).await;
}

#[tokio::test]
async fn no_stock_is_oversold_and_no_lock_is_left() {
    const STOCK: usize = 100;
    const ORDERS: usize = 160;
    if Replica::is_this_process().await {
        return;
    }
    let (hosts, witness) = zookeeper().await;
    let replicas = &join_all([(); 3].map(|()| Replica::start(&hosts))).await;
    // The delivery is reported twice, and counts once.
    for replica in &replicas[..2] {
        assert_eq!(replica.call(&format!("PUT /deliveries/monday/{STOCK}")).await, (200, STOCK.to_string()));
    }

    // Each order comes by two keep-alive connections, to different replicas, and by one that hangs up.
    let customer = async |customer: usize| {
        let mut caller = replicas[customer % 3].caller().await;
        let mut placed = Vec::new();
        for order in (customer / 2..ORDERS).step_by(8) {
            let request = format!("PUT /orders/{order}/1");
            let quitter = match order % 2 == customer % 2 {
                true => Some(replicas[(customer + 1) % 3].ask(&request).await),
                false => None,
            };
            // Each of these takes a round trip to ZooKeeper, so quitters go at every stage of the work.
            for _ in 0..order % 7 {
                assert_eq!(caller.call("GET /stock").await.unwrap().0, 200);
            }
            drop(quitter);
            match caller.call(&request).await.unwrap() {
                (201, _) => placed.push(order.to_string()),
                (200 | 409, _) => {}
                reply => panic!("{reply:?}"),
            }
        }
        placed
    };
    let mut placed = join_all((0..16).map(customer)).await.concat();

    let recorded = witness.children("/stock").await.unwrap();
    assert_eq!(recorded.len(), STOCK);
    assert_eq!(replicas[1].call("GET /stock").await, (200, "0".into()));
    assert!(placed.iter().all(|order| recorded.contains(order)));
    placed.sort();
    assert!(placed.windows(2).all(|pair| pair[0] != pair[1]), "an order was placed twice");
    await_contenders(&witness, "/locks/stock", 0).await;
    for order in 0..ORDERS {
        await_contenders(&witness, &format!("/locks/orders/{order}"), 0).await;
    }
}

#[tokio::test]
async fn a_caller_who_hangs_up_frees_the_lock_held_and_the_one_awaited() {
    if Replica::is_this_process().await {
        return;
    }
    let (hosts, witness) = zookeeper().await;
    let replica = Replica::start(&hosts).await;
    replica.call("PUT /deliveries/monday/1").await;
    let stock = InterProcessMutex::new(&witness, "/locks/stock").unwrap();
    let guard = stock.lock().await.unwrap();

    let caller = replica.ask("PUT /orders/a%2Fb/1").await;
    await_contenders(&witness, "/locks/stock", 2).await;
    await_contenders(&witness, "/locks/orders/a%2Fb", 1).await;
    drop(caller);
    await_contenders(&witness, "/locks/orders/a%2Fb", 0).await;
    await_contenders(&witness, "/locks/stock", 1).await;

    guard.unlock().await.unwrap();
    assert_eq!(replica.call("GET /orders/a%2Fb").await.0, 404);
    assert_eq!(replica.call("PUT /orders/a%2Fb/1").await.0, 201);
}

#[tokio::test]
async fn shutdown_finishes_the_requests_under_way_and_ends_the_session() {
    if Replica::is_this_process().await {
        return;
    }
    let (_, witness) = zookeeper().await;
    let proxy = Proxy::start(Server::shared().await.address()).await;
    let mut replica = Replica::start(&proxy.connect_string()).await;
    let mut idle = replica.caller().await;
    idle.call("PUT /deliveries/monday/1").await.unwrap();
    let stock = InterProcessMutex::new(&witness, "/locks/stock").unwrap();
    let guard = stock.lock().await.unwrap();
    let mut caller = replica.ask("PUT /orders/last/1").await;
    await_contenders(&witness, "/locks/stock", 2).await;

    let session = format!("{:#x}", proxy.session_ids()[0]);
    let has_session = async || Server::shared().await.command("dump").await.contains(&session);
    assert!(has_session().await);

    replica.terminate().await;
    eventually("the port is closed", async || TcpStream::connect(replica.address).await.is_err()).await;
    guard.unlock().await.unwrap();

    assert_eq!(caller.receive().await.unwrap().0, 201);
    assert!(replica.process.wait().await.unwrap().success());
    assert!(stock.participants().await.unwrap().is_empty());
    assert!(!has_session().await);
}

#[tokio::test]
async fn replicas_are_registered_and_share_the_shipping_until_they_stop() {
    if Replica::is_this_process().await {
        return;
    }
    let (hosts, witness) = zookeeper().await;
    let (staying, mut leaving) = tokio::join!(Replica::start(&hosts), Replica::start(&hosts));
    // The other tests' replicas are listed too.
    let discovery = ServiceDiscovery::new(&witness.without_namespace(), "/services").unwrap();
    let shops = discovery.watch("shop").await.unwrap();
    let id = |replica: &Replica| {
        let uri = Some(format!("http://{}", replica.address));
        shops.instances().iter().find(|shop| shop.uri() == uri).map(|shop| shop.id().to_owned())
    };
    eventually("both are registered", async || id(&staying).and(id(&leaving)).is_some()).await;

    // Places an order in each shard, and gives the replicas that shipped them.
    staying.call("PUT /deliveries/monday/1000000").await;
    let mut batch = 0;
    let mut shippers = async || {
        batch += 1;
        let ship = async |order| {
            assert_eq!(staying.call(&format!("PUT /orders/{batch}-{order}/1")).await.0, 201);
            let label = format!("/stock/{batch}-{order}/shipped");
            eventually("the order is shipped", async || witness.get(&label).await.is_ok()).await;
            String::from_utf8(witness.get(&label).await.unwrap().0).ok()
        };
        BTreeSet::from_iter(join_all((0..8).map(ship)).await)
    };
    eventually("both ship", async || shippers().await == [id(&staying), id(&leaving)].into()).await;

    leaving.terminate().await;
    assert!(leaving.process.wait().await.unwrap().success());
    eventually("it is deregistered", async || id(&leaving).is_none()).await;
    assert_eq!(shippers().await, [id(&staying)].into());
}

#[tokio::test]
async fn health_follows_the_connection() {
    if Replica::is_this_process().await {
        return;
    }
    let proxy = Proxy::start(Server::shared().await.address()).await;
    proxy.refuse();
    let replica = Replica::start(&proxy.connect_string()).await;
    let becomes = async |status| {
        eventually("the health changes", async || replica.call("GET /health").await.0 == status).await
    };
    assert_eq!(replica.call("GET /health").await.0, 503);
    proxy.heal();
    becomes(200).await;
    proxy.refuse();
    proxy.reset();
    becomes(503).await;
    proxy.heal();
    becomes(200).await;
}
