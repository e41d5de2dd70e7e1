//! What exists only for writing recipes. **Any release may change it.**
//!
//! Applications need none of this.

mod recipe_support;

pub use self::recipe_support::RecipeSupport;

/// The library's own thread, and timers that work on any runtime.
pub mod background {
    pub use crate::background::{
        Cleanup, EXITING, Gathering, Instant, Signal, Task, catch_panic, sleep, spawn, spawn_cleanup,
        task_count, timeout, uuid, yield_now,
    };
}

/// Work that is tied to one session, and the ephemeral nodes that it owns.
pub mod session {
    pub use crate::session::{
        BatchHold, DeleteOnDrop, Directory, Ephemeral, Extension, Fence, Lease, LeaseKeeper, Leftover,
        Session,
    };
}
