//! Lets a future that calls an async closure again and again be spawned.
//!
//! The compiler cannot yet prove that such a future is `Send` if the closure borrows anything, and stable Rust
//! has no way to ask it of the closure's calls. It can be asked of the closure's one last call, though.

use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::LocalBoxFuture;

use crate::Hold;

/// Any closure that takes a [`Hold`]. It names what calling it once returns.
pub trait Work {
    type Future;
}

impl<W: FnOnce(Hold) -> F, F> Work for W {
    type Future = F;
}

/// A future that is `Send` if the closure `W`, the future `F` of calling it once, and the result `T` allow.
pub(super) struct Sendable<'a, T, W, F>(LocalBoxFuture<'a, T>, PhantomData<fn() -> (W, F)>);

impl<'a, T, W, F> Sendable<'a, T, W, F> {
    /// # Safety
    /// Apart from values that are `Send`, `future` may hold only a `W`, the futures of its calls, and a `T`.
    pub(super) unsafe fn new(future: impl Future<Output = T> + 'a) -> Self {
        Self(Box::pin(future), PhantomData)
    }
}

// SAFETY: the future of a repeatable call runs the same code as `F` and has the same locals. It differs only in
// borrowing the closure's captures rather than owning them, and `W: Send + Sync` covers both kinds of borrow.
unsafe impl<T: Send, W: Send + Sync, F: Send> Send for Sendable<'_, T, W, F> {}

impl<T, W, F> Future for Sendable<'_, T, W, F> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        self.0.as_mut().poll(cx)
    }
}
