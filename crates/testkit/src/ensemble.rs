//! Three servers, and the links between them.

use std::net::SocketAddr;
use std::ops::Range;
use std::sync::Arc;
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
    options: Arc<Builder<Self>>,
}

/// Where a member listens.
#[derive(Debug)]
struct PeerPorts {
    client: SocketAddr,
    /// The port of `client`, until the member's server takes it over.
    client_port: Option<Port>,
    quorum: Port,
    election: Port,
    observer_master: Port,
}

impl PeerPorts {
    fn reserve() -> Self {
        let [client, quorum, election, observer_master] = std::array::from_fn(|_| Port::reserve());
        Self { client: client.address(), client_port: Some(client), quorum, election, observer_master }
    }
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

    /// Lets any client reconfigure the ensemble, and lists the client addresses in `/zookeeper/config`. The
    /// members have [direct links](Self::direct_links), and check no ACLs. See [`Ensemble::add_server`].
    pub fn reconfigurable(mut self) -> Self {
        self.reconfigurable = true;
        self.direct_links().setting("reconfigEnabled", true).setting("skipACL", "yes")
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
        let ports = (0..size).map(|_| PeerPorts::reserve()).collect();
        let (options, isolated) = (Arc::new(self), Mutex::new(vec![false; size]));
        let mut ensemble =
            Ensemble { servers: Vec::new(), routes: Vec::new(), isolated, ports, options: options.clone() };
        options.start_members(&mut ensemble, 0..VOTERS, None).await;
        let master = ensemble.followers().await[0];
        options.start_members(&mut ensemble, VOTERS..size, Some(master)).await;
        ensemble.wait_until_serving().await;
        ensemble
    }

    fn is_observer(&self, member: usize) -> bool {
        (VOTERS..VOTERS + self.observers).contains(&member)
    }

    /// The value of the setting `server.N` for `member`, whom the others reach at `quorum` and `election`.
    fn addresses(
        &self,
        member: usize,
        quorum: SocketAddr,
        election: SocketAddr,
        client: SocketAddr,
    ) -> String {
        let role = if self.is_observer(member) { ":observer" } else { "" };
        let client = if self.reconfigurable { format!(";{client}") } else { String::new() };
        format!("{quorum}:{}{role}{client}", election.port())
    }

    async fn start_members(&self, ensemble: &mut Ensemble, members: Range<usize>, master: Option<usize>) {
        for member in members.clone() {
            let membership = self.membership(ensemble, member, master);
            let port = ensemble.ports[member].client_port.take().expect("a member is started once");
            ensemble.servers.push(Server::prepare(self, port, Some(&membership)));
        }
        ensemble.servers[members.clone()].iter().for_each(Server::spawn);
        for server in &ensemble.servers[members] {
            server.wait_until_up().await;
        }
    }

    /// The settings of member `from`, and its routes to the others. An observer is given its `master`.
    fn membership(
        &self,
        Ensemble { servers, routes, ports, .. }: &mut Ensemble,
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
        // A server that is added needs a quorum of the members that it is told of, so it is told of no dead ones.
        let is_added = from >= VOTERS + self.observers;
        let is_told = |to: usize| !is_added || to == from || servers[to].is_running();
        let mut peers = Vec::new();
        for (to, ports) in ports.iter().enumerate().filter(|&(to, _)| is_told(to)) {
            let quorum = route(to, &ports.quorum, Framing::Opaque);
            let election = route(to, &ports.election, Framing::Election);
            peers.push((format!("server.{}", to + 1), self.addresses(to, quorum, election, ports.client)));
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

    /// Starts another server, waits until it serves clients, and returns its number. It has no vote until
    /// a client passes its [`member_line`](Self::member_line) to ZooKeeper's `reconfig`.
    ///
    /// # Panics
    ///
    /// Unless the ensemble is [reconfigurable](Builder::reconfigurable).
    pub async fn add_server(&mut self) -> usize {
        assert!(self.options.reconfigurable, "cannot add a server: the ensemble is not reconfigurable");
        let member = self.servers.len();
        self.ports.push(PeerPorts::reserve());
        self.isolated.lock().push(false);
        self.options.clone().start_members(self, member..member + 1, None).await;
        self.wait_until_serving().await;
        member
    }

    /// The line that describes a member to `reconfig`. The member's id in ZooKeeper is its number plus one.
    pub fn member_line(&self, member: usize) -> String {
        let client = self.server(member).address();
        let PeerPorts { quorum, election, .. } = &self.ports[member];
        format!(
            "server.{}={}",
            member + 1,
            self.options.addresses(member, quorum.address(), election.address(), client)
        )
    }

    /// Kills a member, as a crash would.
    pub async fn stop(&self, member: usize) {
        self.server(member).stop().await;
    }

    /// Stops a member if it runs, and starts it. If enough members are up to make a quorum, waits
    /// until they all serve clients.
    pub async fn restart(&self, member: usize) {
        self.server(member).restart().await;
        if self.available().iter().filter(|&&member| !self.options.is_observer(member)).count() > VOTERS / 2 {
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
