//! Three servers, and the links between them.

use std::ops::Range;
use std::time::Duration;

use parking_lot::Mutex;

use crate::proxy::Framing;
use crate::server::Membership;
use crate::wait::{PATIENCE, Wait};
use crate::{Builder, Direction, Port, Proxy, Server};

const VOTERS: usize = 3;

/// A follower can call a new leader before that listens. Refused, it would call again; but a proxy has
/// accepted, and a reset would leave the leader waiting for `initLimit`. So the proxy calls again.
const REDIAL_FOR: Duration = Duration::from_secs(1);

/// Three real ZooKeeper servers that form a quorum. They are members 0, 1 and 2, and any
/// [observers](Builder::observers) come after them.
///
/// ```no_run
/// # async fn example() {
/// let ensemble = zookeeper_testkit::Ensemble::start().await;
/// let old = ensemble.leader().await;
/// ensemble.isolate(old);
/// assert_ne!(ensemble.leader().await, old);
/// ensemble.heal();
/// ensemble.wait_until_serving().await;
/// # }
/// ```
#[derive(Debug)]
pub struct Ensemble {
    servers: Vec<Server>,
    routes: Vec<Route>,
    isolated: Mutex<Vec<bool>>,
    ports: Vec<PeerPorts>,
}

/// Where a member listens for the others.
#[derive(Debug)]
struct PeerPorts {
    quorum: Port,
    election: Port,
    observer_master: Port,
}

/// How one member reaches one port of another.
#[derive(Debug)]
struct Route {
    ends: [usize; 2],
    proxy: Proxy,
}

impl Builder<Ensemble> {
    /// Lets the members talk to each other directly, for benchmarks. None can then be isolated.
    pub fn direct_links(mut self) -> Self {
        self.direct_links = true;
        self
    }

    /// Adds members that serve clients and do not vote.
    pub fn observers(mut self, count: usize) -> Self {
        self.observers = count;
        self
    }

    /// Has the observers reach the leader through an observer master: the first of the
    /// [followers](Ensemble::followers) at the start. They serve only while that member follows.
    pub fn observer_masters(mut self) -> Self {
        self.observer_masters = true;
        self
    }

    /// Starts the servers, and waits until all of them serve clients.
    ///
    /// # Panics
    ///
    /// If Java or ZooKeeper is missing, saying what to install; if the servers fail to start, with
    /// their output.
    pub async fn start(self) -> Ensemble {
        let size = VOTERS + self.observers;
        let reserve = |_| PeerPorts {
            quorum: Port::reserve(),
            election: Port::reserve(),
            observer_master: Port::reserve(),
        };
        let (ports, isolated) = ((0..size).map(reserve).collect(), Mutex::new(vec![false; size]));
        let mut ensemble = Ensemble { servers: Vec::new(), routes: Vec::new(), isolated, ports };
        self.start_members(&mut ensemble, 0..VOTERS, None).await;
        let master = ensemble.followers().await[0];
        self.start_members(&mut ensemble, VOTERS..size, Some(master)).await;
        ensemble.wait_until_serving().await;
        ensemble
    }

    async fn start_members(&self, ensemble: &mut Ensemble, members: Range<usize>, master: Option<usize>) {
        for member in members.clone() {
            let membership = self.membership(ensemble, member, master);
            ensemble.servers.push(Server::prepare(self, Some(&membership)));
        }
        ensemble.servers[members.clone()].iter().for_each(Server::spawn);
        for server in &ensemble.servers[members] {
            server.wait_until_up().await;
        }
    }

    /// The settings of member `from`, and its routes to the others. An observer is given its `master`.
    fn membership(
        &self,
        Ensemble { routes, ports, .. }: &mut Ensemble,
        from: usize,
        master: Option<usize>,
    ) -> Membership {
        let mut route = |to: usize, port: &Port, framing| {
            if from == to || self.direct_links {
                return port.address();
            }
            let proxy = Proxy::spawn(port.address(), framing);
            if framing != Framing::Election {
                proxy.redial_for(REDIAL_FOR);
            }
            let address = proxy.address();
            routes.push(Route { ends: [from, to], proxy });
            address
        };
        let mut peers = Vec::new();
        for (to, ports) in ports.iter().enumerate() {
            let quorum = route(to, &ports.quorum, Framing::Opaque);
            let election = route(to, &ports.election, Framing::Election);
            let role = if to < VOTERS { "" } else { ":observer" };
            peers.push((format!("server.{}", to + 1), format!("{quorum}:{}{role}", election.port())));
        }
        peers.extend(master.map(|_| ("peerType".into(), "observer".into())));
        if self.observer_masters {
            // A voter listens on this port, and an observer calls it.
            let to = master.unwrap_or(from);
            let port = route(to, &ports[to].observer_master, Framing::Opaque).port();
            peers.push(("observerMasterPort".into(), port.to_string()));
        }
        Membership { id: from + 1, peers }
    }
}

impl Ensemble {
    /// Starts an ensemble with the default options.
    pub async fn start() -> Self {
        Self::builder().start().await
    }

    /// Chooses options for every member.
    pub fn builder() -> Builder<Self> {
        Builder::new()
    }

    /// The addresses of all members.
    pub fn connect_string(&self) -> String {
        self.servers.iter().map(Server::connect_string).collect::<Vec<_>>().join(",")
    }

    /// All members, in order.
    pub fn servers(&self) -> &[Server] {
        &self.servers
    }

    /// One member. Like every method that takes a member, it panics if there is no such member.
    pub fn server(&self, member: usize) -> &Server {
        let last = self.servers.len() - 1;
        assert!(member <= last, "there is no member {member}: they are numbered from 0 to {last}");
        &self.servers[member]
    }

    /// Waits as [`wait_until_serving`](Self::wait_until_serving) does, and returns the leader. An
    /// isolated member that still believes it leads does not count.
    pub async fn leader(&self) -> usize {
        self.roles().await.0
    }

    /// Waits as [`wait_until_serving`](Self::wait_until_serving) does, and returns the followers.
    pub async fn followers(&self) -> Vec<usize> {
        self.roles().await.1
    }

    /// Waits until every member that is not stopped, paused or isolated serves clients.
    ///
    /// # Panics
    ///
    /// After a minute, with the servers' output.
    pub async fn wait_until_serving(&self) {
        self.roles().await;
    }

    /// Kills a member, as a crash would.
    pub async fn stop(&self, member: usize) {
        self.server(member).stop().await;
    }

    /// Stops a member if it runs, and starts it. If enough members are up to make a quorum, waits
    /// until they all serve clients.
    pub async fn restart(&self, member: usize) {
        self.server(member).restart().await;
        if self.available().iter().filter(|&&member| member < VOTERS).count() > VOTERS / 2 {
            self.wait_until_serving().await;
        }
    }

    /// Silently drops all traffic between a member and the others. Clients can still reach it, and
    /// it notices only after `syncLimit` ticks: 5 seconds by default.
    ///
    /// # Panics
    ///
    /// If the ensemble has [direct links](Builder::direct_links).
    pub fn isolate(&self, member: usize) {
        let server = self.server(member);
        assert!(!self.routes.is_empty(), "cannot isolate {server:?}: its links are direct");
        self.isolated.lock()[member] = true;
        for route in self.routes.iter().filter(|route| route.ends.contains(&member)) {
            route.proxy.swallow(Direction::Both);
        }
    }

    /// Ends every isolation. The members take a moment to rejoin.
    pub fn heal(&self) {
        self.isolated.lock().fill(false);
        self.routes.iter().for_each(|route| route.proxy.heal());
    }

    fn available(&self) -> Vec<usize> {
        let isolated = self.isolated.lock();
        (0..self.servers.len())
            .filter(|&member| !isolated[member] && self.servers[member].is_running())
            .collect()
    }

    async fn roles(&self) -> (usize, Vec<usize>) {
        let mut wait = Wait::new(PATIENCE);
        loop {
            if let Some(roles) = self.settled_roles().await {
                return roles;
            }
            if !wait.pause().await {
                let output: Vec<_> = self.servers.iter().map(Server::output).collect();
                let (members, output) = (self.available(), output.join("\n--- next member ---\n"));
                panic!("members {members:?} formed no quorum in {PATIENCE:?}:\n{output}");
            }
        }
    }

    async fn settled_roles(&self) -> Option<(usize, Vec<usize>)> {
        let (mut leaders, mut followers) = (Vec::new(), Vec::new());
        for member in self.available() {
            match self.servers[member].mode().await?.as_str() {
                "leader" => leaders.push(member),
                "observer" => {}
                _ => followers.push(member),
            }
        }
        let [leader] = leaders[..] else { return None };
        // A member that has just been healed may not know yet that the leader has dropped it.
        let synced = self.servers[leader].try_metric("zk_synced_followers").await?;
        (!followers.is_empty() && synced >= followers.len()).then_some((leader, followers))
    }
}
