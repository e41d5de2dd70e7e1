//! One TCP connection of `zookeeper-client`, which is never allowed to reconnect.
//!
//! Left to reconnect by itself, that crate spins when the network is unreachable, backs off for longer
//! than a lease lasts, sends stale requests late, drops persistent watches, and loops until the session
//! expires when it has over 128 KiB of watched paths. So we catch the task that it spawns, run it
//! ourselves, and drop it when its connection ends. The supervisor then attaches a new wire to the session.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures_util::task::AtomicWaker;
use tracing::instrument::WithSubscriber;
use tracing::{Dispatch, Level, enabled};

use super::SessionHealth;
use super::addresses::Target;
use crate::background::timeout;
use crate::hosts::Host;
use crate::platform::clock::{self, Moment};
use crate::platform::zk::{self, SessionState};
use crate::settings::Settings;
use crate::{AuthScheme, Error};

/// The moving half of a connection. Dropping it closes the socket and leaves the session open.
pub(super) struct Wire {
    pub(super) server: Target,
    /// When the handshake began, and how long it took.
    pub(super) dialed: Moment,
    pub(super) handshake: Duration,
    pub(super) wakes: Arc<Wakes>,
    driver: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
    state: zk::StateWatcher,
}

/// Why there is no wire, or no longer one.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Break {
    /// Another attempt may do better.
    Dropped,
    Expired,
    /// No server was asked, for want of a Kerberos ticket that may yet come.
    #[cfg_attr(not(feature = "kerberos"), expect(dead_code))]
    NoTicket,
    /// We were turned away: by this server, or by all of them if `dial` says so.
    Rejected(Error),
}

impl Wire {
    /// Makes one attempt on one server, for `session` or else for a new session, and asks for `timeout`.
    pub(super) async fn dial(
        settings: &Settings,
        target: &Target,
        session: Option<&SessionHealth>,
        timeout: Duration,
    ) -> Result<(Self, zk::Client), Break> {
        let host = &target.host;
        let (connector, address) = prepare(settings, target, session, timeout);
        // Boxed, because it is large, and each wrapper and caller would hold a copy on the thread's stack.
        let connect = Box::pin(connector.connect(&address));
        #[cfg(feature = "kerberos")]
        let exchange = get_ticket(settings, host).await?;
        #[cfg(feature = "kerberos")]
        let outcome = exchange.as_ref().map(|exchange| exchange.outcome.clone());
        #[cfg(feature = "kerberos")]
        let connect = crate::security::presenting(exchange, connect);
        let dialed = clock::now();
        let mut connect = pin!(quietly(connect));
        let mut driver = None;
        let connected = poll_fn(|cx| {
            let catcher = Catcher::default();
            let scope = spawns_core::enter(&catcher);
            let poll = connect.as_mut().poll(cx);
            drop(scope);
            driver = catcher.0.take().map(|task| Box::into_pin(task.future));
            poll
        });
        let connected = connected.await;
        #[cfg(feature = "kerberos")]
        if let Some(cause) = outcome.and_then(|outcome| outcome.objection(connected.is_ok())) {
            return Err(rejected(host, &cause));
        }
        let client = match connected {
            Ok(client) => client,
            Err(zk::Error::SessionExpired) if session.is_some() => return Err(Break::Expired),
            Err(zk::Error::AuthFailed) if settings.credentials.is_none() => {
                return Err(rejected(host, "the server requires credentials"));
            }
            Err(zk::Error::AuthFailed) => {
                return Err(rejected(host, "the server refused the credentials"));
            }
            Err(error) => {
                tracing::debug!(%host, %address, %error, "cannot connect");
                #[cfg(feature = "tls")]
                diagnose(settings, host).await?;
                return Err(Break::Dropped);
            }
        };
        let mut wire = Self {
            server: target.clone(),
            dialed,
            handshake: Duration::ZERO,
            wakes: Arc::default(),
            driver,
            state: client.state_watcher(),
        };
        if settings.credentials.as_ref().is_some_and(|ours| ours.scheme() != AuthScheme::Digest) {
            wire.check_identity(&client, host).await?;
        }
        wire.handshake = clock::since(dialed);
        Ok((wire, client))
    }

    /// Opens a session on `target` and closes it again, taking up to `limit` for each. Gives the session timeout
    /// that was granted in answer to `wanted`.
    pub(super) async fn visit(
        settings: &Settings,
        target: &Target,
        wanted: Duration,
        limit: Duration,
    ) -> Option<Duration> {
        let (wire, client) = timeout(limit, Self::dial(settings, target, None, wanted)).await?.ok()?;
        let granted = client.session_timeout();
        drop(client);
        timeout(limit, wire.hang_up()).await;
        Some(granted)
    }

    /// A server without SASL lets the exchange pass, and takes us for nobody. Through it we could not
    /// delete our own nodes. It shows when we create a node that always exists, with the creator's ACL.
    async fn check_identity(&mut self, client: &zk::Client, host: &Host) -> Result<(), Break> {
        let options = zk::CreateMode::Persistent.with_acls(zk::Acls::creator_all());
        tokio::select! {
            biased;
            () = self.run() => Err(Break::Dropped),
            answer = client.create("/zookeeper", &[], &options) => match answer {
                Err(zk::Error::InvalidAcl) => Err(rejected(host, "the server is not set up for SASL")),
                _ => Ok(()),
            },
        }
    }

    /// Moves requests and replies until the connection ends.
    pub(super) async fn run(&mut self) {
        let counting = Waker::from(self.wakes.clone());
        poll_fn(|cx| {
            self.wakes.task.register(cx.waker());
            let cx = &mut Context::from_waker(&counting);
            if self.state.peek_state() == SessionState::SyncConnected
                && self.driver.as_mut().is_some_and(|driver| driver.as_mut().poll(cx).is_ready())
            {
                self.driver = None;
            }
            // The state changes only inside that poll, so no change is missed.
            match self.state.peek_state() {
                SessionState::SyncConnected if self.driver.is_some() => Poll::Pending,
                // The crate says `Expired` for a session that has only moved, too, and `AuthFailed` is the
                // word of one server. The next dial will tell.
                _ => Poll::Ready(()),
            }
        })
        .await
    }

    /// Whether the session was closed, which it is once every `zk::Client` of this wire has been dropped.
    pub(super) async fn hang_up(mut self) -> bool {
        quietly(self.run()).await;
        self.state.peek_state() == SessionState::Closed
    }
}

/// The crate logs each connect and close at `info`, and each failed attempt at `warn`. We report what
/// matters ourselves, so it is heard here only by those who ask for its `debug` events.
async fn quietly<T>(future: impl Future<Output = T>) -> T {
    let is_noisy = enabled!(target: "zookeeper_client", Level::WARN)
        && !enabled!(target: "zookeeper_client", Level::DEBUG);
    if is_noisy { future.with_subscriber(Dispatch::none()).await } else { future.await }
}

/// The connector for one attempt, and the address to give it.
fn prepare(
    settings: &Settings,
    target: &Target,
    session: Option<&SessionHealth>,
    timeout: Duration,
) -> (zk::Connector, String) {
    let mut connector = zk::Client::connector().with_fail_eagerly().with_session_timeout(timeout);
    if let Some(session) = session {
        connector = connector.with_session(session.info.clone());
    }
    if let Some(credentials) = &settings.credentials {
        connector = credentials.present(connector);
    }
    #[cfg(feature = "tls")]
    if let Some(tls) = &settings.tls {
        return (connector.with_tls(tls.options()), format!("tcp+tls://{}", target.host));
    }
    (connector, target.address.to_string())
}

/// A ticket for `host`, if the client uses Kerberos.
#[cfg(feature = "kerberos")]
async fn get_ticket(settings: &Settings, host: &Host) -> Result<Option<crate::security::Exchange>, Break> {
    use crate::security::NoTicket;
    let Some(kerberos) = &settings.kerberos else { return Ok(None) };
    settings.refusals.lock().unwrap().awaits_kdc(host);
    let ticket = kerberos.begin(host).await;
    let mut refusals = settings.refusals.lock().unwrap();
    match ticket {
        Ok(exchange) => {
            refusals.got_ticket(host);
            return Ok(Some(exchange));
        }
        Err(NoTicket::KdcDown(doubt)) => refusals.doubted(host, doubt),
        // Whatever got the last ticket will get the next, once the KDC is back.
        Err(NoTicket::Lapsed { cause, has_keytab }) if has_keytab || refusals.was_accepted => {
            refusals.refused(Error::AuthFailed { host: host.to_string(), cause });
        }
        Err(NoTicket::Lapsed { cause, .. } | NoTicket::Refused(cause)) => return Err(rejected(host, &cause)),
    }
    Err(Break::NoTicket)
}

/// Fails if it is a certificate that keeps us from `host`.
#[cfg(feature = "tls")]
async fn diagnose(settings: &Settings, host: &Host) -> Result<(), Break> {
    use crate::security::Diagnosis;
    let Some(tls) = &settings.tls else { return Ok(()) };
    match tls.diagnose(host).await {
        Some(Diagnosis::Refusal(cause)) => return Err(rejected(host, &cause)),
        Some(Diagnosis::Doubt(doubt)) => settings.refusals.lock().unwrap().doubted(host, doubt),
        None => {}
    }
    Ok(())
}

fn rejected(host: &Host, cause: &str) -> Break {
    Break::Rejected(Error::AuthFailed { host: host.to_string(), cause: cause.into() })
}

/// Counts how often the crate's task is woken. That is the only sign it gives of a reply that has partly arrived.
#[derive(Default)]
pub(super) struct Wakes {
    count: AtomicU64,
    task: AtomicWaker,
}

impl Wakes {
    pub(super) fn count(&self) -> u64 {
        self.count.load(Ordering::Relaxed)
    }
}

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.count.fetch_add(1, Ordering::Relaxed);
        self.task.wake();
    }
}

#[derive(Default)]
struct Catcher(Cell<Option<spawns_core::Task>>);

impl spawns_core::Spawn for Catcher {
    fn spawn(&self, task: spawns_core::Task) {
        self.0.set(Some(task));
    }
}
