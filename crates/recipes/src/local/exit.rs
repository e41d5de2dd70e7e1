//! Releasing, from the caller's side.

use std::sync::Arc;

use super::owner::Asker;
use super::seat::Orders;
use super::seating::Seating;
use super::{Entry, Gate, Part};
use crate::hold::Grant;
use crate::{Error, Result, observe};

/// The deletion that a release has set off.
pub(crate) struct Departure {
    orders: Arc<Orders>,
    grant: Arc<Grant>,
}

impl Part {
    /// Ends the asker's latest `acquire`.
    #[inline]
    pub(crate) fn release(&self, handle: u64, asker: &Asker<'_>) -> Result<Option<Departure>> {
        self.gate.with(|seating| {
            let tenures = seating.tenures.iter().enumerate().rev();
            let mut own = tenures.filter(|(_, tenure)| tenure.grant.terms.mode == self.terms.mode);
            match own.find_map(|(index, tenure)| Some((index, tenure.releasable(handle, asker)?))) {
                Some((index, frame)) => self.gate.pop(seating, index, frame, true),
                None => Err(Error::NotOwner { path: self.terms.path.clone() }),
            }
        })
    }

    /// Ends every `acquire` that was made through `handle`.
    pub(crate) fn release_all(&self, handle: u64) {
        self.gate.with(|seating| {
            for index in (0..seating.tenures.len()).rev() {
                for frame in seating.tenures[index].counted_through(handle).collect::<Vec<_>>() {
                    let _ = self.gate.pop(seating, index, frame, false);
                }
            }
        });
    }

    /// Waits for the nodes that are on their way out, unless the server is out of reach.
    pub(crate) async fn drained(&self) -> Result<()> {
        for orders in self.gate.with(|seating| seating.closing()) {
            tokio::select! {
                biased;
                () = orders.done.raised() => {}
                error = self.terms.client.gives_up_for_good(&self.terms.path) => return Err(error),
            }
        }
        Ok(())
    }
}

impl Gate {
    /// Ends the acquisition `frame`. It ends even if the result is `LockLost`, and `tells` says whether
    /// that reaches the owner, which must not acquire afresh before it has.
    pub(crate) fn exit(self: &Arc<Self>, entry: &Entry, tells: bool) -> Result<Option<Departure>> {
        self.with(|seating| {
            match seating.tenures.iter().position(|tenure| Arc::ptr_eq(&tenure.grant, &entry.grant)) {
                Some(index) => self.pop(seating, index, entry.frame, tells),
                None => Ok(None),
            }
        })
    }

    #[inline]
    fn pop(&self, seating: &mut Seating, index: usize, frame: u64, tells: bool) -> Result<Option<Departure>> {
        let tenure = &mut seating.tenures[index];
        let held = tenure.grant.check();
        tenure.is_told |= tells && held.is_err();
        tenure.remove(frame);
        if std::mem::take(&mut tenure.is_crowded) {
            self.frame_ended.notify_waiters();
        }
        if !tenure.is_over() {
            return held.map(|()| None);
        }
        let grant = tenure.grant.clone();
        observe::released(&grant);
        let closing = seating.end_tenure(index);
        held.map(|()| closing.map(|orders| Departure { orders, grant }))
    }
}

impl Departure {
    /// Waits until the node is gone. An error leaves the deletion to go on in the background.
    pub(crate) async fn finish(self) -> Result<()> {
        let Self { orders, grant } = self;
        let (client, path) = (&grant.terms.client, &grant.terms.path);
        let unconfirmed = || Error::ConnectionLoss {
            path: path.clone(),
            cause: "the release has not been confirmed".into(),
        };
        tokio::select! {
            biased;
            () = orders.done.raised() => match orders.deleted.get() {
                Some(Ok(false)) => Err(grant.lost_error(crate::LossCause::NodeDeleted)),
                // The lease ended with the session, and a caller who woke sooner would have seen that first.
                Some(Err(Error::SessionExpired { .. } | Error::OutcomeUnknown { .. })) => Err(unconfirmed()),
                Some(Err(error)) => Err(error.clone()),
                _ => Ok(()),
            },
            error = client.gives_up_for_good(path) => Err(error),
            () = grant.claim.lease.ended() => Err(unconfirmed()),
        }
    }
}
