//! The client's side of SASL GSSAPI (RFC 4752), for a ticket that is already in hand.
//!
//! `zookeeper-client` takes its mechanisms from `rsasl`, whose own GSSAPI does not suit. It talks to the KDC in
//! the middle of a poll, which would block the library's thread. It also asks for delegation, which hands a
//! forwardable ticket-granting ticket to the server, and needs the KDC for each reconnect. So this one is
//! registered beside it. It can be chosen only within [`presenting`], so other users of `rsasl` never see it.

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::{Arc, OnceLock};

use libgssapi::context::{ClientCtx, SecurityContext};
use rsasl::mechanism::{Authentication, MechanismData};
use rsasl::prelude::{Mechanism, Mechname, MessageSent, SASLError, SessionError, State};
use rsasl::registry::{MECHANISMS, Matches, Named, Side, distributed_slice};

/// The bit for "no security layer", which is all that ZooKeeper supports.
const NO_LAYER: u8 = 1;

tokio::task_local! {
    static EXCHANGE: Cell<Option<Exchange>>;
}

/// Runs a `connect` of `zookeeper-client`, which carries out `exchange` if it asks for GSSAPI.
pub(crate) fn presenting<F: Future>(
    exchange: Option<Exchange>,
    connect: F,
) -> impl Future<Output = F::Output> {
    EXCHANGE.scope(Cell::new(exchange), connect)
}

/// One authentication to one server. None of its steps needs the KDC.
pub(crate) struct Exchange {
    context: ClientCtx,
    /// The first message, until it is sent.
    ticket: Option<Vec<u8>>,
    pub(crate) outcome: Outcome,
}

/// How an exchange ended. `zookeeper-client` does not tell: it takes a server's word that the exchange is over.
#[derive(Clone, Default)]
pub(crate) struct Outcome(Arc<OnceLock<Result<(), String>>>);

impl Outcome {
    /// Why the server is not to be trusted. `is_over` says that it has let the client in.
    pub(crate) fn objection(&self, is_over: bool) -> Option<String> {
        match self.0.get() {
            Some(Ok(())) => None,
            Some(Err(error)) => Some(format!("the Kerberos exchange failed: {error}")),
            None => is_over.then(|| {
                "the server did not prove who it is: it is not set up for SASL, or did not accept the ticket".into()
            }),
        }
    }
}

impl Exchange {
    pub(super) fn new(context: ClientCtx, ticket: Vec<u8>) -> Self {
        Self { context, ticket: Some(ticket), outcome: Outcome::default() }
    }

    fn answer(&mut self, challenge: &[u8], reply: &mut dyn Write) -> io::Result<State> {
        if let Some(ticket) = self.ticket.take() {
            reply.write_all(&ticket)?;
            return Ok(State::Running);
        }
        if !self.context.is_complete() {
            // The server proves who it is.
            let token = self.context.step(Some(challenge), None).map_err(io::Error::other)?;
            reply.write_all(token.as_deref().unwrap_or_default())?;
            return Ok(State::Running);
        }
        // The server offers its security layers, and the size of its buffer.
        let offer = self.context.unwrap(challenge).map_err(io::Error::other)?;
        if !matches!(*offer, [layers, _, _, _] if layers & NO_LAYER != 0) {
            return Err(io::Error::other("the server requires a SASL security layer"));
        }
        reply.write_all(&self.context.wrap(false, &[NO_LAYER, 0, 0, 0]).map_err(io::Error::other)?)?;
        Ok(State::Finished(MessageSent::Yes))
    }
}

impl Authentication for Exchange {
    fn step(
        &mut self,
        _: &mut MechanismData,
        challenge: Option<&[u8]>,
        reply: &mut dyn Write,
    ) -> Result<State, SessionError> {
        let state = self.answer(challenge.unwrap_or_default(), reply);
        if !matches!(state, Ok(State::Running)) {
            let _ = self.outcome.0.set(state.as_ref().map(drop).map_err(io::Error::to_string));
        }
        state.map_err(SessionError::from)
    }
}

impl Named for Exchange {
    fn mech() -> &'static Mechanism {
        &GSSAPI
    }
}

// The macro puts this in a link section, which is how `rsasl` finds it.
#[allow(unsafe_code)]
#[distributed_slice(MECHANISMS)]
static GSSAPI: Mechanism = Mechanism::build(
    Mechname::const_new_unchecked(b"GSSAPI"),
    usize::MAX,
    Some(|| match EXCHANGE.with(Cell::take) {
        Some(exchange) => Ok(Box::new(exchange)),
        None => Err(SASLError::NoSharedMechanism),
    }),
    None,
    Side::Client,
    |_| EXCHANGE.try_with(|_| Matches::<Exchange>::name()).ok(),
    |_| false,
);
