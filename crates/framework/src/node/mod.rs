//! Operations on nodes, as methods of [`Client`](crate::Client).

mod create;
mod delete;
mod protected;
mod read;
mod set;
mod transaction;
mod watch;

pub use self::create::{CreateMode, CreateOptions};
pub use self::delete::DeleteOptions;
pub(crate) use self::protected::Protected;
pub(crate) use self::transaction::{Action, Op, check_size};
pub use self::transaction::{MAX_REQUEST_BYTES, Outcome, Transaction};
pub use self::watch::{Event, EventKind, TreeWatch, Watch};
