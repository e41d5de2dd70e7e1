//! Gets Kerberos tickets. That can mean asking the KDC, which blocks, so it is done on another thread.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use libgssapi::context::{ClientCtx, CtxFlags};
use libgssapi::error::{Error as GssError, MajorFlags};
use libgssapi::name::Name;
use libgssapi::oid::{GSS_MECH_KRB5, GSS_NT_HOSTBASED_SERVICE, GSS_NT_KRB5_PRINCIPAL};

use super::gssapi::Exchange;
use crate::hosts::Host;
use crate::platform::Instant;

const LONGEST_REST: Duration = Duration::from_secs(10);

// Minor status codes, from `krb5.h`.
const TICKET_EXPIRED: i32 = -1_765_328_352;
const KDC_UNAVAILABLE: i32 = -1_765_328_355;
const KDC_UNREACHABLE: i32 = -1_765_328_228;
const KDC_UNRESOLVED: i32 = -1_765_328_164;

/// One client's access to the process's Kerberos credentials.
#[derive(Debug)]
pub(crate) struct Kerberos {
    service: String,
    /// For each host name, a lock that is held while a thread gets a ticket for it. The thread outlives an
    /// attempt that times out, so without this a silent KDC would cost another thread for each attempt.
    turns: Mutex<BTreeMap<String, Arc<tokio::sync::Mutex<()>>>>,
    lapse: Mutex<Option<Lapse>>,
}

/// A time without a ticket. It may never end, as with a keytab whose keys are out of date, so the KDC is asked
/// less and less often.
#[derive(Debug)]
struct Lapse {
    began: Instant,
    last_asked: Instant,
    answer: NoTicket,
}

impl Lapse {
    fn is_resting(&self, now: Instant) -> bool {
        now.duration_since(self.last_asked)
            < (self.last_asked.duration_since(self.began) / 20).min(LONGEST_REST)
    }
}

/// Why there is no ticket for a server.
#[derive(Clone, Debug)]
pub(crate) enum NoTicket {
    /// The process has no ticket that is valid, for any server.
    Lapsed { cause: String, has_keytab: bool },
    /// Asking again will not help, until someone acts.
    Refused(String),
    /// The KDC may come back.
    KdcDown(String),
}

impl Kerberos {
    pub(crate) fn new(service: &str) -> Self {
        Self { service: service.into(), turns: Mutex::default(), lapse: Mutex::default() }
    }

    /// Gets a ticket for `host`. The credential cache is read each time, so renewals are picked up.
    pub(crate) async fn begin(&self, host: &Host) -> Result<Exchange, NoTicket> {
        if let Some(lapse) =
            self.lapse.lock().unwrap().as_ref().filter(|lapse| lapse.is_resting(Instant::now()))
        {
            return Err(lapse.answer.clone());
        }
        let ticket = self.ask(host).await;
        let (mut lapse, now) = (self.lapse.lock().unwrap(), Instant::now());
        let began = lapse.take().map_or(now, |lapse| lapse.began);
        if let Err(answer @ NoTicket::Lapsed { .. }) = &ticket {
            *lapse = Some(Lapse { began, last_asked: now, answer: answer.clone() });
        }
        ticket
    }

    async fn ask(&self, host: &Host) -> Result<Exchange, NoTicket> {
        let turn = {
            let mut turns = self.turns.lock().unwrap();
            turns.retain(|_, turn| Arc::strong_count(turn) > 1);
            turns.entry(host.name.clone()).or_default().clone()
        };
        let turn = turn.lock_owned().await;
        let (name, kind) = if self.service.contains(['/', '@']) {
            (self.service.replace("_HOST", &host.name.to_lowercase()), &GSS_NT_KRB5_PRINCIPAL)
        } else {
            (format!("{}@{}", self.service, host.name), &GSS_NT_HOSTBASED_SERVICE)
        };
        blocking::unblock(move || {
            let _turn = turn;
            // The text of an error is kept only by the thread that met it.
            Name::new(name.as_bytes(), Some(kind)).and_then(open).map_err(|error| explain(error, &name))
        })
        .await
    }
}

fn open(server: Name) -> Result<Exchange, GssError> {
    let flags = CtxFlags::GSS_C_MUTUAL_FLAG | CtxFlags::GSS_C_INTEG_FLAG;
    let mut context = ClientCtx::new(None, server, flags, Some(&GSS_MECH_KRB5));
    let ticket = context.step(None, None)?.map(|token| token.to_vec());
    Ok(Exchange::new(context, ticket.unwrap_or_default()))
}

fn explain(error: GssError, server: &str) -> NoTicket {
    // The major status is a number, though its type is a set of flags.
    let is = |status: MajorFlags| error.major.bits() == status.bits();
    let minor = error.minor as i32;
    if [KDC_UNAVAILABLE, KDC_UNREACHABLE, KDC_UNRESOLVED].contains(&minor) {
        return NoTicket::KdcDown(format!("the Kerberos KDC cannot be reached: {error}"));
    }
    let lapsed =
        |cause: &str, has_keytab| NoTicket::Lapsed { cause: format!("{cause}: {error}"), has_keytab };
    let has_expired = minor == TICKET_EXPIRED || is(MajorFlags::GSS_S_CREDENTIALS_EXPIRED);
    if has_expired && has_keytab() {
        // While the cache has an old ticket, GSSAPI does not say why it could not get a new one.
        lapsed("the Kerberos ticket has expired, and the KDC is down or refuses the keytab", true)
    } else if has_expired {
        lapsed("the Kerberos ticket has expired; run kinit, or set KRB5_CLIENT_KTNAME", false)
    } else if is(MajorFlags::GSS_S_NO_CRED) {
        lapsed("there is no Kerberos ticket; run kinit, or set KRB5_CLIENT_KTNAME", false)
    } else {
        NoTicket::Refused(format!("cannot get a Kerberos ticket for {server}: {error}"))
    }
}

fn has_keytab() -> bool {
    let name = std::env::var("KRB5_CLIENT_KTNAME").unwrap_or_default();
    Path::new(name.strip_prefix("FILE:").unwrap_or(&name)).is_file()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longer_there_has_been_no_ticket_the_less_often_one_is_asked_for() {
        let (began, second) = (Instant::now(), Duration::from_secs(1));
        let rest_after = |seconds| {
            let last_asked = began + second * seconds;
            let lapse = Lapse { began, last_asked, answer: NoTicket::Refused(String::new()) };
            (0..).find(|&rest| !lapse.is_resting(last_asked + second * rest))
        };
        assert_eq!([0, 20, 100, 100_000].map(rest_after), [0, 1, 5, 10].map(Some));
    }
}
