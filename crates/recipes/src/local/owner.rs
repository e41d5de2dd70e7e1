//! Who is asking.
//!
//! A task id alone would let two futures of one task in together. Two more things narrow it: the body of a
//! `with_lock` runs in a [`Scope`], and stream combinators give each child a waker of its own.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Poll, Waker};
use std::thread::ThreadId;

use smallvec::SmallVec;

/// A tokio task, or the thread where there is none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Task {
    Tokio(tokio::task::Id),
    Thread(ThreadId),
}

/// The body of a `with_lock`. It keeps the task that it began in, wherever it is polled later.
pub(crate) struct Scope {
    task: Task,
    /// The task that is polling it. Those of a `LocalSet` that it runs see its task-locals, and are not in it.
    poller: Cell<Option<tokio::task::Id>>,
    /// Its own id, after those of the scopes around it.
    ids: SmallVec<[u64; 2]>,
}

tokio::task_local! {
    static SCOPE: Scope;
}

/// The code that is running now.
pub(crate) struct Asker<'a> {
    pub(super) task: Task,
    pub(super) waker: &'a Waker,
    scopes: &'a [u64],
}

/// One of the futures that a task polls side by side, as far as wakers tell them apart.
#[derive(Debug)]
pub(super) struct Strand {
    address: usize,
    vtable: usize,
}

static LAST_ID: AtomicU64 = AtomicU64::new(0);

/// A number greater than any before it.
pub(crate) fn unique_id() -> u64 {
    LAST_ID.fetch_add(1, Ordering::Relaxed) + 1
}

pub(super) fn last_id() -> u64 {
    LAST_ID.load(Ordering::Relaxed)
}

impl Scope {
    /// Runs `body` inside the scope `id`, and inside the scopes that are running now.
    pub(crate) fn run<F: Future>(id: u64, mut body: Pin<&mut F>) -> impl Future<Output = F::Output> {
        let mut scope = Asker::unpolled(|asker| Self {
            task: asker.task,
            poller: Cell::new(None),
            ids: SmallVec::from_slice(asker.scopes),
        });
        scope.ids.push(id);
        let body = poll_fn(move |cx| {
            SCOPE.with(|scope| scope.poller.set(tokio::task::try_id()));
            body.as_mut().poll(cx)
        });
        SCOPE.scope(scope, body)
    }
}

impl Asker<'_> {
    /// Calls `f` with the future that awaits this. It never yields.
    pub(crate) fn current<T>(mut f: impl FnMut(&Asker<'_>) -> T) -> impl Future<Output = T> {
        poll_fn(move |cx| Poll::Ready(Asker::with(cx.waker(), &mut f)))
    }

    /// Calls `f` with the caller of a plain function, which has no waker.
    pub(crate) fn unpolled<T>(f: impl FnMut(&Asker<'_>) -> T) -> T {
        Asker::with(Waker::noop(), f)
    }

    #[inline]
    fn with<T>(waker: &Waker, mut f: impl FnMut(&Asker<'_>) -> T) -> T {
        thread_local!(static THREAD: ThreadId = std::thread::current().id());
        let id = tokio::task::try_id();
        let in_scope = SCOPE.try_with(|scope| {
            (scope.poller.get() == id).then(|| f(&Asker { task: scope.task, waker, scopes: &scope.ids }))
        });
        in_scope.ok().flatten().unwrap_or_else(|| {
            let task = id.map_or_else(|| Task::Thread(THREAD.with(|id| *id)), Task::Tokio);
            f(&Asker { task, waker, scopes: &[] })
        })
    }

    #[inline]
    pub(super) fn is_inside(&self, scope: Option<u64>) -> bool {
        scope.is_none_or(|id| self.scopes.contains(&id))
    }
}

impl Strand {
    #[inline]
    pub(super) fn of(waker: &Waker) -> Self {
        Self { address: waker.data().addr(), vtable: std::ptr::from_ref(waker.vtable()).addr() }
    }

    #[inline]
    pub(super) fn is(&self, waker: &Waker) -> bool {
        self.address == waker.data().addr()
    }

    /// Whether `waker` is that of another child of the same kind of stream.
    #[inline]
    pub(super) fn is_sibling(&self, waker: &Waker) -> bool {
        !self.is(waker) && self.vtable == Self::of(waker).vtable
    }
}
