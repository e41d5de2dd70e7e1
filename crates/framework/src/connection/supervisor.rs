//! The task that opens a session, keeps it connected, and replaces it when it ends.

use std::sync::Arc;
use std::time::Duration;

use super::dial::Dialer;
use super::wire::{Break, Wire};
use super::{Connection, ConnectionState, Link, SessionHealth};
use crate::background::{Cleanup, catch_panic, sleep, timeout};
use crate::platform::zk;
use crate::{Error, LossCause};

/// How a session's life ends.
enum Ending {
    /// The server says so.
    Expired,
    /// We no longer trust it, but the server may still keep it.
    Abandoned,
    Closed,
    Rejected(Error),
}

pub(super) async fn run(connection: Arc<Connection>) {
    if let Err(error) | Ok(Err(error)) = catch_panic(replace_sessions(&connection)).await {
        let _ = connection.failure.set(error);
    }
    connection.closing.raise();
    // These log, and it may have been the log's subscriber that panicked.
    let _ = catch_panic(async {
        connection.publish(ConnectionState::Closed, None);
        if let Some(error) = connection.failure.get() {
            tracing::error!(%error, "the client has stopped");
        }
    })
    .await;
    connection.closed.raise();
}

/// Ends a session when the supervisor leaves it, even by a panic.
struct Supervised(Arc<SessionHealth>);

impl Drop for Supervised {
    fn drop(&mut self) {
        self.0.end_leases(LossCause::Disconnected);
        self.0.ended.raise();
    }
}

async fn replace_sessions(connection: &Connection) -> Result<(), Error> {
    let Connection { settings, closing, .. } = connection;
    let mut dialer = Dialer::new(connection);
    let mut state = ConnectionState::Connected;
    let mut abandoned: Option<Arc<SessionHealth>> = None;
    loop {
        let (wire, client) = match closing.or(dialer.dial(None, Duration::MAX)).await {
            Some(Ok(dialed)) => dialed,
            Some(Err(Break::Rejected(error))) => return Err(error),
            Some(Err(_)) | None => return Ok(()),
        };
        // Servers that were down themselves give every session a full timeout more, and its nodes would
        // block everyone for that long. It is ended only now that a server has answered: where only the
        // replies are lost, each attempt would keep it alive.
        if let Some(old) = abandoned.take() {
            timeout(old.grace(), dialer.hang_up(&old, None)).await;
        }
        let session =
            Arc::new(SessionHealth::new(client.session().clone(), client.session_timeout(), wire.dialed));
        let supervised = Supervised(session.clone());
        let mut attachment = Some(Attachment::new(connection, &session, wire, client));
        let ending = tokio::select! {
            // After a long pause the clock is read first, before anything is sent on a stale session.
            biased;
            () = session.overdue() => Ending::Abandoned,
            () = let_holders_go(connection, &session) => Ending::Closed,
            ending = stay_connected(connection, &mut dialer, &session, &mut attachment, state) => ending,
        };
        session.end_leases(match ending {
            Ending::Expired => LossCause::SessionExpired,
            Ending::Closed => LossCause::Closed,
            Ending::Abandoned | Ending::Rejected(_) => LossCause::Disconnected,
        });
        drop(supervised);
        match ending {
            Ending::Rejected(error) => return Err(error),
            Ending::Closed => {
                let _cleanup = Cleanup::begin();
                connection.publish(ConnectionState::Closed, None);
                let limit = settings.connection_timeout.min(session.grace());
                let wire = attachment.and_then(|mut attachment| attachment.wire.take());
                timeout(limit, dialer.hang_up(&session, wire)).await;
                return Ok(());
            }
            Ending::Expired | Ending::Abandoned => {
                drop(attachment);
                if connection.state().is_connected() {
                    connection.publish(ConnectionState::Suspended, None);
                }
                connection.publish(ConnectionState::Lost, None);
            }
        }
        abandoned = matches!(ending, Ending::Abandoned).then_some(session);
        state = ConnectionState::Reconnected;
    }
}

/// Once the client is closing, gives holders time to finish, and then time to stop.
async fn let_holders_go(connection: &Connection, session: &SessionHealth) {
    connection.closing.raised().await;
    connection.disruption.notify_waiters();
    let wind_down = async {
        timeout(session.grace(), session.unkept()).await;
        session.end_leases(LossCause::Closed);
        timeout(session.grace(), session.unkept()).await;
    };
    connection.hurried.or(wind_down).await;
}

/// A wire and its link. The link is cut first, because its watches must not be polled without the wire.
struct Attachment {
    link: Arc<Link>,
    wire: Option<Wire>,
}

impl Attachment {
    fn new(connection: &Connection, session: &Arc<SessionHealth>, wire: Wire, client: zk::Client) -> Self {
        session.attach(wire.dialed);
        Self {
            link: Arc::new(Link::new(connection, session.clone(), client, wire.wakes.clone())),
            wire: Some(wire),
        }
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.link.cut();
    }
}

async fn stay_connected(
    connection: &Connection,
    dialer: &mut Dialer<'_>,
    session: &Arc<SessionHealth>,
    attachment: &mut Option<Attachment>,
    state: ConnectionState,
) -> Ending {
    let mut state = Some(state);
    let mut handshake = Duration::ZERO;
    let mut is_moving = false;
    loop {
        if let Some(Attachment { link, wire: Some(wire) }) = attachment {
            handshake = wire.handshake;
            let (is_new, server) = (state.is_some(), wire.server.clone());
            let serve = async {
                // A server that we have moved to may lag. Once a write of ours has passed through it, it shows
                // all that has been applied so far. That settles no write that went unanswered: one left in a
                // stalled server can still be applied until the session ends, which `ledger` allows for.
                if is_new || link.prove_itself().await {
                    connection
                        .publish(state.take().unwrap_or(ConnectionState::Reconnected), Some(link.clone()));
                    link.serve(&server).await;
                }
            };
            let next = tokio::select! {
                biased;
                () = wire.run() => None,
                () = serve => None,
                next = link.time_to_move(&server, is_moving) => Some(next),
            };
            is_moving = next.is_some();
            dialer.prefer(next);
        }
        *attachment = None;
        if connection.state().is_connected() {
            connection.publish(ConnectionState::Suspended, None);
        } else {
            // The server took the handshake and then failed us. Do not hammer it.
            sleep(session.tick().min(Duration::from_millis(100))).await;
        }
        // While the lease can be saved, no one silent server may use up what is left of it.
        let hurry = (session.timeout / 16).max(2 * handshake);
        match dialer.dial(Some(session), hurry).await {
            Ok((mut wire, client)) if client.session_timeout() < session.timeout => {
                tracing::warn!(
                    "this server grants a shorter session timeout than the one that leases rely on"
                );
                session.end_leases(LossCause::Disconnected);
                // The wire's pings keep the session alive for the time that holders were promised.
                tokio::join!(sleep(session.grace()), timeout(session.grace(), wire.run()));
                return Ending::Abandoned;
            }
            Ok((wire, client)) => *attachment = Some(Attachment::new(connection, session, wire, client)),
            Err(Break::Rejected(error)) => return Ending::Rejected(error),
            Err(_) => return Ending::Expired,
        }
    }
}
