//! The part of `zookeeper-client` that the framework uses, speaking to the model.
//!
//! Each item stands for the one of the same name in that crate, and its plain data types are used as they
//! are. Like the crate as the framework runs it, a client has one connection and never reconnects.
#![allow(missing_docs)]

mod connector;
mod driver;
mod multi;
mod requests;
mod watchers;

pub use zookeeper_client::{
    Acl, Acls, AddWatchMode, AuthId, Error, EventType, MultiReadResult, MultiWriteError, MultiWriteResult,
    Permission, SessionId, SessionState, Stat, WatchedEvent,
};

pub use self::connector::{Connector, SessionInfo, StateWatcher};
pub use self::multi::{CreateMode, CreateOptions, CreateSequence, MultiReader, MultiWriter};
pub use self::requests::Client;
pub use self::watchers::{OneshotWatcher, PersistentWatcher};

type Result<T, E = Error> = std::result::Result<T, E>;
