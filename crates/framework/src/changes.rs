//! The stream of something that changes over time.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::stream::{BoxStream, Fuse, FusedStream};
use futures_util::{Stream, StreamExt};

/// A [`Stream`] of changes. Once it has given `None`, it has ended for good.
#[must_use = "streams do nothing unless polled"]
pub struct Changes<T>(Fuse<BoxStream<'static, T>>);

impl<T> Changes<T> {
    /// The items of `stream`, up to its first `None`.
    pub fn new(stream: impl Stream<Item = T> + Send + 'static) -> Self {
        Self(stream.boxed().fuse())
    }

    /// Waits for the next change. It is cancel safe.
    pub async fn next(&mut self) -> Option<T> {
        self.0.next().await
    }
}

impl<T> Stream for Changes<T> {
    type Item = T;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        self.0.poll_next_unpin(cx)
    }
}

impl<T> FusedStream for Changes<T> {
    fn is_terminated(&self) -> bool {
        self.0.is_terminated()
    }
}

impl<T> fmt::Debug for Changes<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Changes").finish_non_exhaustive()
    }
}
