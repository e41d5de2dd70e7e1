//! Operations on nodes, as methods of [`Client`](crate::Client).

mod acl;
mod create;
mod delete;
mod delete_on_drop;
mod parents;
mod protected;
mod read;
mod set;
mod transaction;
mod watch;

pub use self::create::CreateOptions;
pub use self::delete::DeleteOptions;
pub use self::delete_on_drop::{DeleteOnDrop, Leftover};
pub(crate) use self::protected::Protected;
pub use self::transaction::Transaction;
pub use self::watch::{Event, EventKind, TreeWatch, Watch};
