//! The readings of a shared value, as a stream.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::stream::{BoxStream, Fuse, FusedStream, unfold};
use futures_util::{Stream, StreamExt};

use super::shared::Decode;
use super::{SharedValue, Versioned};
use crate::{Error, Result};

/// A [`Stream`] of a shared value: as it is now, and then after each write.
///
/// It sits out outages and deletions, and may skip a value that was soon replaced. A write that is not a `T` gives
/// one [`Error::InvalidData`], and the stream goes on. It ends for good when the client is closed, or after it has
/// given the error, such as [`Error::NoAuth`], that stopped it from following the node.
#[must_use = "streams do nothing unless polled"]
pub struct ValueChanges<T> {
    readings: Fuse<BoxStream<'static, Result<Versioned<Vec<u8>>>>>,
    path: String,
    decode: Decode<T>,
}

impl<T> ValueChanges<T> {
    pub(super) fn new(value: SharedValue, decode: Decode<T>) -> Self {
        let path = value.path().into();
        let readings = unfold(Some(value), |value| async move {
            let mut value = value?;
            match value.next().await {
                Ok(reading) => Some((Ok(reading), Some(value))),
                Err(Error::Closed { .. }) => None,
                Err(error) => Some((Err(error), None)),
            }
        });
        Self { readings: readings.boxed().fuse(), path, decode }
    }

    /// Waits for the next reading. It is cancel safe.
    pub async fn next(&mut self) -> Option<Result<Versioned<T>>> {
        StreamExt::next(self).await
    }
}

impl<T> Stream for ValueChanges<T> {
    type Item = Result<Versioned<T>>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let reading = ready!(self.readings.poll_next_unpin(cx));
        Poll::Ready(reading.map(|bytes| bytes?.decode(&self.path, self.decode)))
    }
}

impl<T> FusedStream for ValueChanges<T> {
    fn is_terminated(&self) -> bool {
        self.readings.is_terminated()
    }
}

impl<T> fmt::Debug for ValueChanges<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ValueChanges").field(&self.path).finish()
    }
}
