//! Where everything is.

use zookeeper_recipes::path;

use crate::plan::Plan;

pub const NAMESPACE: &str = "/app";

/// The parent of the counters that holders raise through guarded writes.
pub const GUARDED: &str = "/guarded";

pub const MUTEX: &str = "mutex";
pub const KEYED: &str = "keyed";
pub const READ_WRITE: &str = "read-write";
pub const SEMAPHORE: &str = "semaphore";
pub const LATCH: &str = "latch";
pub const SELECTOR: &str = "selector";
pub const ACCOUNTS: [&str; 2] = ["accounts/bob", "accounts/ann"];
pub const KEYS: [&str; 4] = ["order-7", "a/b", "..", "🔒"];

/// The path of the lock with this name. Old directories are persistent, and so are kept apart.
pub fn lock(plan: &Plan, name: &str) -> String {
    [if plan.has_old_directories { "/old/" } else { "/locks/" }, name].concat()
}

/// The path of every lock.
pub fn locks(plan: &Plan) -> impl Iterator<Item = String> {
    let keyed = KEYS.map(|key| path::join(&lock(plan, KEYED), &path::segment(key)));
    let names = [MUTEX, READ_WRITE, SEMAPHORE, LATCH, SELECTOR].into_iter().chain(ACCOUNTS);
    names.map(|name| lock(plan, name)).chain(keyed)
}

/// The directories whose sequence counters are near their end, in a run that has such.
pub fn old_directories(plan: &Plan) -> [String; 6] {
    [MUTEX, READ_WRITE, LATCH, SELECTOR, "semaphore/locks", "semaphore/leases"].map(|name| lock(plan, name))
}

/// Whether a full path is that of a container which must go once its locks are idle.
pub fn is_lock_directory(path: &str) -> bool {
    path.strip_prefix(NAMESPACE).is_some_and(|path| path.starts_with("/locks"))
}

pub fn guarded_counter(lock: &str) -> String {
    [GUARDED, "/", &lock.replace('/', "_")].concat()
}
