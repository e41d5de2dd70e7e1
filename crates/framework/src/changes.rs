//! The stream of something that changes over time.

use std::fmt;
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::stream::{BoxStream, FusedStream};
use futures_util::{Stream, StreamExt};

use crate::background::sleep;

/// Keeps a loop that overlooks the end from spinning.
const ENDED_PAUSE: Duration = Duration::from_millis(100);

/// A [`Stream`] of changes. Once it has given `None`, it has ended for good.
#[must_use = "streams do nothing unless polled"]
pub struct Changes<T> {
    /// `None` once it has ended. The mutex is never locked, and only makes this type `Sync`.
    stream: Option<Mutex<BoxStream<'static, T>>>,
}

impl<T> Changes<T> {
    /// The items of `stream`, up to its first `None`.
    pub fn new(stream: impl Stream<Item = T> + Send + 'static) -> Self {
        Self { stream: Some(Mutex::new(stream.boxed())) }
    }

    /// Waits for the next change. It is cancel safe.
    ///
    /// The end is reported at once. Each later call waits 100 ms before it gives `None` again, so that a loop
    /// which overlooks the end does not take a whole core.
    pub async fn next(&mut self) -> Option<T> {
        if self.is_terminated() {
            sleep(ENDED_PAUSE).await;
        }
        StreamExt::next(self).await
    }
}

impl<T> Stream for Changes<T> {
    type Item = T;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        let Some(stream) = &mut self.stream else { return Poll::Ready(None) };
        let item = ready!(stream.get_mut().unwrap_or_else(PoisonError::into_inner).poll_next_unpin(cx));
        if item.is_none() {
            self.stream = None;
        }
        Poll::Ready(item)
    }
}

impl<T> FusedStream for Changes<T> {
    fn is_terminated(&self) -> bool {
        self.stream.is_none()
    }
}

impl<T> fmt::Debug for Changes<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Changes").finish_non_exhaustive()
    }
}
