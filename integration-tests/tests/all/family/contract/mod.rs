//! One suite, written against [`InterProcessLock`] and run over every lock.

mod closing;
mod faults;
mod holding;
mod ordinary;
mod waiting;

use zookeeper_recipes::{
    Client, InterProcessLock, InterProcessMultiLock, InterProcessMutex, InterProcessReadWriteLock,
    InterProcessSemaphore,
};

use crate::support::World;

/// A kind of lock, and where it keeps its nodes.
trait Subject: 'static {
    type Lock: InterProcessLock + Clone + 'static;

    /// Where a holder has one node, and the first waiter another.
    const QUEUE: &str = "/lock";
    const OTHER_QUEUES: &[&str] = &[];
    const REENTERS: bool = true;

    /// The lock with `prefix` before its paths.
    fn open_under(client: &Client, prefix: &str) -> Self::Lock;

    fn open(client: &Client) -> Self::Lock {
        Self::open_under(client, "")
    }

    /// A lock that cannot be held together with this one, nor with itself.
    fn rival(client: &Client) -> Self::Lock {
        Self::open(client)
    }

    async fn node_count(world: &World) -> usize {
        let mut count = world.nodes(Self::QUEUE).await.len();
        for queue in Self::OTHER_QUEUES {
            count += world.nodes(queue).await.len();
        }
        count
    }

    async fn await_node_count(world: &World, count: usize) {
        let what = format!("the lock has {count} nodes");
        zookeeper_testkit::eventually(&what, async || Self::node_count(world).await == count).await;
    }
}

struct Mutex;
struct StrictMutex;
struct ReadSide;
struct WriteSide;
struct Semaphore;
struct MultiLock;

impl Subject for Mutex {
    type Lock = InterProcessMutex;

    fn open_under(client: &Client, prefix: &str) -> Self::Lock {
        InterProcessMutex::new(client, &format!("{prefix}/lock")).unwrap()
    }
}

impl Subject for StrictMutex {
    type Lock = InterProcessMutex;

    fn open_under(client: &Client, prefix: &str) -> Self::Lock {
        Mutex::open_under(client, prefix).strict()
    }
}

impl Subject for ReadSide {
    type Lock = InterProcessMutex;

    fn open_under(client: &Client, prefix: &str) -> Self::Lock {
        InterProcessReadWriteLock::new(client, &format!("{prefix}/lock")).unwrap().read_lock().clone()
    }

    fn rival(client: &Client) -> Self::Lock {
        WriteSide::open(client)
    }
}

impl Subject for WriteSide {
    type Lock = InterProcessMutex;

    fn open_under(client: &Client, prefix: &str) -> Self::Lock {
        InterProcessReadWriteLock::new(client, &format!("{prefix}/lock")).unwrap().write_lock().clone()
    }
}

impl Subject for Semaphore {
    type Lock = InterProcessSemaphore;

    const QUEUE: &str = "/lock/leases";
    const OTHER_QUEUES: &[&str] = &["/lock/locks"];
    const REENTERS: bool = false;

    fn open_under(client: &Client, prefix: &str) -> Self::Lock {
        InterProcessSemaphore::new(client, &format!("{prefix}/lock"), 1).unwrap()
    }
}

impl Subject for MultiLock {
    type Lock = InterProcessMultiLock;

    const OTHER_QUEUES: &[&str] = &["/second"];

    fn open_under(client: &Client, prefix: &str) -> Self::Lock {
        InterProcessMultiLock::from_paths(client, ["/second", "/lock"].map(|path| [prefix, path].concat()))
            .unwrap()
    }
}

/// Makes a module for each claim, with a test of it for each subject.
macro_rules! for_every_lock {
    ($($claim:ident),+ $(,)?) => {$(
        mod $claim {
            $crate::family::contract::for_every_lock!(@tests $claim:
                mutex Mutex, strict_mutex StrictMutex, read_side ReadSide, write_side WriteSide,
                semaphore Semaphore, multi_lock MultiLock);
        }
    )+};
    (@tests $claim:ident: $($name:ident $subject:ident),+) => {$(
        #[tokio::test]
        async fn $name() {
            let world = $crate::support::World::new().await;
            super::$claim::<$crate::family::contract::$subject>(&world).await;
        }
    )+};
}
use for_every_lock;
