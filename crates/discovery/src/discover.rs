//! A watched service as the source of a tower load balancer.

use std::convert::Infallible;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::stream::FusedStream;
use futures_util::{Stream, StreamExt};
use tower::discover::Change;

use crate::{ServiceChange, ServiceChanges, ServiceInstance, ServiceWatch};

impl ServiceWatch {
    /// The instances as a [`Discover`](tower::discover::Discover), keyed by their node names. It needs the
    /// feature `tower`.
    ///
    /// `connect` makes the tower service for an instance that is added or updated, or gives `None` to leave
    /// the instance out. A balancer drops a service whose `poll_ready` fails, so make one that reconnects by
    /// itself, as hyper's pooled client and tonic's lazy channel do.
    ///
    /// ```no_run
    /// # use zookeeper_discovery::{Result, ServiceDiscovery};
    /// use tower::balance::p2c::Balance;
    /// use tower::load::{CompleteOnResponse, PendingRequestsDiscover};
    ///
    /// # fn client_for(_: String) -> tower::util::BoxService<(), (), tower::BoxError> { unimplemented!() }
    /// # async fn example(discovery: ServiceDiscovery) -> Result<()> {
    /// let payments = discovery.watch("payments").await?;
    /// let clients = payments.discover(|instance| Some(client_for(instance.uri()?)));
    /// let balancer = Balance::new(PendingRequestsDiscover::new(clients, CompleteOnResponse::default()));
    /// # let _: Balance<_, ()> = balancer;
    /// # Ok(()) }
    /// ```
    pub fn discover<S, F>(&self, connect: F) -> ServiceDiscover<F>
    where
        F: FnMut(&ServiceInstance) -> Option<S>,
    {
        ServiceDiscover { changes: self.changes(), connect }
    }
}

/// The [`Discover`](tower::discover::Discover) of [`ServiceWatch::discover`]. It never fails, and ends as
/// [`ServiceChanges`] does; a balancer then goes on with the instances that it has.
#[must_use = "streams do nothing unless polled"]
pub struct ServiceDiscover<F> {
    changes: ServiceChanges,
    connect: F,
}

impl<S, F: FnMut(&ServiceInstance) -> Option<S>> ServiceDiscover<F> {
    /// The next change, as [`Changes::next`](crate::Changes::next) gives it.
    pub async fn next(&mut self) -> Option<Result<Change<String, S>, Infallible>> {
        let change = self.changes.next().await?;
        Some(Ok(self.translate(change)))
    }

    fn translate(&mut self, change: ServiceChange) -> Change<String, S> {
        let (service, instance) = match change {
            ServiceChange::Added(instance) | ServiceChange::Updated(instance) => {
                ((self.connect)(&instance), instance)
            }
            ServiceChange::Removed(instance) => (None, instance),
        };
        let key = instance.node_name().into();
        match service {
            Some(service) => Change::Insert(key, service),
            // An update may have made it unwanted. Removing a key that a balancer lacks does nothing.
            None => Change::Remove(key),
        }
    }
}

impl<S, F: FnMut(&ServiceInstance) -> Option<S>> Stream for ServiceDiscover<F> {
    type Item = Result<Change<String, S>, Infallible>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.changes.poll_next_unpin(cx).map(|change| Some(Ok(self.translate(change?))))
    }
}

impl<S, F: FnMut(&ServiceInstance) -> Option<S>> FusedStream for ServiceDiscover<F> {
    fn is_terminated(&self) -> bool {
        self.changes.is_terminated()
    }
}

// The closure is never pinned.
impl<F> Unpin for ServiceDiscover<F> {}

impl<F> fmt::Debug for ServiceDiscover<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServiceDiscover").finish_non_exhaustive()
    }
}
