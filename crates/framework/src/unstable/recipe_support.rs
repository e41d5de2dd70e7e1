//! The methods of a [`Client`] that only recipes need.

use std::sync::Arc;

use crate::session::{BatchHold, Ephemeral, Extension, Session};
use crate::{Client, Error, Outcome, Result, Transaction};

/// The methods of a [`Client`] that only recipes need.
pub trait RecipeSupport {
    /// Waits for a connection, for as long as that takes, and returns its session.
    ///
    /// # Errors
    /// The client is closing.
    fn session(&self) -> impl Future<Output = Result<Session>> + Send;

    /// Whether [`Client::state`] is a connected one. It takes no lock.
    fn is_connected(&self) -> bool;

    /// Whether [`Client::close`] has been called, or the client has stopped.
    fn is_closing(&self) -> bool;

    /// Resolves once the client [is closing](Self::is_closing).
    fn closing(&self) -> impl Future<Output = ()> + Send;

    /// Resolves with the reason to stop waiting for `path`: an outage has outlasted the retry policy, or
    /// the client is closing. A recipe races this against work that is itself endlessly patient, so that
    /// the policy counts once for the whole call.
    fn gives_up(&self, path: &str) -> impl Future<Output = Error> + Send;

    /// As [`gives_up`](Self::gives_up), for work that a closing client still does, such as a release.
    fn gives_up_for_good(&self, path: &str) -> impl Future<Output = Error> + Send;

    /// The `T` that this client shares with its clones and views. It must hold none of those.
    fn extension<T: Extension + Default>(&self) -> Arc<T>;

    /// Lets the writes that are set off from now until the result is dropped share a request.
    fn hold_batches(&self) -> BatchHold;

    /// As [`Client::commit`], but only while all of `guards` exist. `None` if one is gone.
    fn commit_while(
        &self,
        guards: &[&Ephemeral],
        transaction: Transaction,
    ) -> impl Future<Output = Result<Option<Vec<Outcome>>>> + Send;
}

impl RecipeSupport for Client {
    fn session(&self) -> impl Future<Output = Result<Session>> + Send {
        Session::of(self)
    }

    #[inline]
    fn is_connected(&self) -> bool {
        self.connection().is_connected()
    }

    #[inline]
    fn is_closing(&self) -> bool {
        self.connection().closing.is_raised()
    }

    fn closing(&self) -> impl Future<Output = ()> + Send {
        self.connection().closing.raised()
    }

    fn gives_up(&self, path: &str) -> impl Future<Output = Error> + Send {
        self.outage_or(&self.connection().closing, path)
    }

    fn gives_up_for_good(&self, path: &str) -> impl Future<Output = Error> + Send {
        self.outage_or(&self.connection().closed, path)
    }

    fn extension<T: Extension + Default>(&self) -> Arc<T> {
        self.extensions().get()
    }

    fn hold_batches(&self) -> BatchHold {
        BatchHold::new(self.connection().link())
    }

    async fn commit_while(
        &self,
        guards: &[&Ephemeral],
        transaction: Transaction,
    ) -> Result<Option<Vec<Outcome>>> {
        let guards: Vec<_> = guards.iter().map(|guard| guard.node()).collect();
        self.commit_guarded(&guards, transaction).await
    }
}
