//! Operations on nodes, as methods of [`Client`](crate::Client).

mod create;
mod delete;
mod delete_on_drop;
mod limits;
mod parents;
mod protected;
mod read;
mod set;
mod transaction;
mod watch;

pub use self::create::{CreateMode, CreateOptions};
pub use self::delete::DeleteOptions;
pub use self::delete_on_drop::{DeleteOnDrop, Leftover};
pub use self::limits::MAX_REQUEST_BYTES;
pub(crate) use self::protected::Protected;
pub(crate) use self::transaction::{Action, Op};
pub use self::transaction::{Outcome, Transaction};
pub use self::watch::{Event, EventKind, TreeWatch, Watch};
