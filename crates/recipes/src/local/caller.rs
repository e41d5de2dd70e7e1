//! Finds out who is calling: which task, which of its futures, and from which `with_lock` bodies.

use std::cell::Cell;
use std::future::poll_fn;
use std::num::NonZeroUsize;
use std::pin::Pin;
use std::ptr::NonNull;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Poll, Waker};

use smallvec::SmallVec;

use super::state::{Branch, Caller, Task};

/// The running body of a `with_lock`.
pub(crate) struct Body {
    /// The task that it began in. It keeps that, wherever it is polled later.
    task: Task,
    /// The task that is polling it. Those of a `LocalSet` that it runs see its task-locals, and are not in it.
    poller: Cell<Option<tokio::task::Id>>,
    /// Its own id, after those of the bodies around it.
    ids: SmallVec<[u64; 2]>,
}

tokio::task_local! {
    static BODY: Body;
}

static LAST_STAMP: AtomicU64 = AtomicU64::new(0);

/// A number greater than any before it, which serves as an id and to put events in order.
pub(crate) fn next_stamp() -> u64 {
    LAST_STAMP.fetch_add(1, Ordering::Relaxed) + 1
}

#[inline]
pub(super) fn last_stamp() -> u64 {
    LAST_STAMP.load(Ordering::Relaxed)
}

impl Body {
    /// Runs `future` as the body `id`, inside the bodies that are running now.
    pub(crate) fn run<F: Future>(id: u64, mut future: Pin<&mut F>) -> impl Future<Output = F::Output> {
        let future = poll_fn(move |cx| {
            BODY.with(|body| body.poller.set(tokio::task::try_id()));
            future.as_mut().poll(cx)
        });
        BODY.scope(Self::here(id), future)
    }

    /// Runs blocking code as the body `id`.
    pub(crate) fn run_blocking<T>(id: u64, code: impl FnOnce() -> T) -> T {
        BODY.sync_scope(Self::here(id), code)
    }

    fn here(id: u64) -> Self {
        with_task(|caller| {
            let ids = caller.bodies.iter().copied().chain([id]).collect();
            Self { task: caller.task, poller: Cell::new(tokio::task::try_id()), ids }
        })
    }
}

/// Calls `f` with the future that awaits this, and its waker. It never yields.
#[inline]
pub(super) fn current<T>(mut f: impl FnMut(&Caller<'_>, &Waker) -> T) -> impl Future<Output = T> {
    poll_fn(move |cx| Poll::Ready(with_waker(cx.waker(), |caller| f(caller, cx.waker()))))
}

/// Calls `f` with the future that is being polled with `waker`.
#[inline]
pub(super) fn with_waker<T>(waker: &Waker, f: impl FnMut(&Caller<'_>) -> T) -> T {
    let branch = match vtable(waker) {
        vtable if ROOT_VTABLES.contains(&vtable) => Branch::Root,
        stream => Branch::Child { stream, child: waker.data().addr() },
    };
    with_branch(branch, f)
}

/// Calls `f` with the caller of a plain function, which has no waker to tell its branch by.
#[inline]
pub(super) fn with_task<T>(f: impl FnMut(&Caller<'_>) -> T) -> T {
    with_branch(Branch::Root, f)
}

#[inline]
fn with_branch<T>(branch: Branch, mut f: impl FnMut(&Caller<'_>) -> T) -> T {
    thread_local!(static THREAD: u64 = next_stamp());
    let id = tokio::task::try_id();
    let in_body = BODY.try_with(|body| {
        (body.poller.get() == id).then(|| f(&Caller { task: body.task, branch, bodies: &body.ids }))
    });
    in_body.ok().flatten().unwrap_or_else(|| {
        let task = id.map_or_else(|| Task::Thread(THREAD.with(|id| *id)), Task::Tokio);
        f(&Caller { task, branch, bodies: &[] })
    })
}

#[inline]
fn vtable(waker: &Waker) -> NonZeroUsize {
    NonNull::from(waker.vtable()).addr()
}

/// The three kinds of waker that tokio gives a task itself, as a private runtime shows them. A root that is
/// not recognised, as under another executor, counts as a child. That lets fewer in, never more.
static ROOT_VTABLES: LazyLock<[NonZeroUsize; 3]> = LazyLock::new(|| {
    let probe = || {
        let own = || poll_fn(|cx| Poll::Ready(vtable(cx.waker())));
        let runtime = tokio::runtime::Builder::new_current_thread().build().ok()?;
        let spawned = runtime.block_on(runtime.spawn(own())).ok()?;
        Some([spawned, runtime.block_on(own()), runtime.handle().block_on(own())])
    };
    // One runtime cannot be run from inside another.
    let thread = std::thread::Builder::new().spawn(probe);
    thread.ok().and_then(|thread| thread.join().ok()?).unwrap_or([NonZeroUsize::MAX; 3])
});
