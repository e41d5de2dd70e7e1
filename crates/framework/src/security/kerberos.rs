//! Gets Kerberos tickets. That can mean asking the KDC, which blocks, so it is done on another thread.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use libgssapi::context::{ClientCtx, CtxFlags};
use libgssapi::error::{Error as GssError, MajorFlags};
use libgssapi::name::Name;
use libgssapi::oid::{GSS_MECH_KRB5, GSS_NT_HOSTBASED_SERVICE, GSS_NT_KRB5_PRINCIPAL};

use super::gssapi::Exchange;
use crate::hosts::Host;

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
}

/// Why there is no ticket for a server.
pub(crate) enum NoTicket {
    /// Asking again will not help, until someone acts.
    Refused(String),
    /// The KDC may come back.
    KdcDown(String),
}

impl Kerberos {
    pub(crate) fn new(service: &str) -> Self {
        Self { service: service.into(), turns: Mutex::default() }
    }

    /// Gets a ticket for `host`. The credential cache is read each time, so renewals are picked up.
    pub(crate) async fn begin(&self, host: &Host) -> Result<Exchange, NoTicket> {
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
    NoTicket::Refused(if minor == TICKET_EXPIRED || is(MajorFlags::GSS_S_CREDENTIALS_EXPIRED) {
        format!("the Kerberos ticket has expired; run kinit, or set KRB5_CLIENT_KTNAME: {error}")
    } else if is(MajorFlags::GSS_S_NO_CRED) {
        format!("there is no Kerberos ticket; run kinit, or set KRB5_CLIENT_KTNAME: {error}")
    } else {
        format!("cannot get a Kerberos ticket for {server}: {error}")
    })
}
