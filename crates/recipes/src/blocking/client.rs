//! The blocking client.

use super::wait;
use crate::{
    ClientBuilder, ConnectionState, CreateOptions, DeleteOptions, Outcome, Result, Stat, Transaction,
};

/// A [`Client`](crate::Client) whose calls block. Clones are cheap and share one session.
///
/// `Client::from` gives async code's client to blocking code, and [`as_async`](Self::as_async) goes the other way.
#[derive(Clone, Debug)]
pub struct Client(crate::Client);

macro_rules! operations {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        #[doc = concat!("As [`Client::", stringify!($name), "`](crate::Client::", stringify!($name), ").")]
        #[track_caller]
        pub fn $name(&self, $($argument: $type),*) -> $output {
            wait(self.0.$name($($argument),*))
        }
    )*};
}

impl Client {
    /// As [`ClientBuilder::connect`].
    #[track_caller]
    pub fn connect(settings: ClientBuilder) -> Result<Self> {
        wait(settings.connect()).map(Self)
    }

    /// The same client, for the calls and recipes that have no blocking form. See [`wait`].
    pub fn as_async(&self) -> &crate::Client {
        &self.0
    }

    /// As [`Client::using_namespace`](crate::Client::using_namespace).
    pub fn using_namespace(&self, namespace: &str) -> Result<Self> {
        self.0.using_namespace(namespace).map(Self)
    }

    /// The state of the connection now.
    pub fn state(&self) -> ConnectionState {
        self.0.state()
    }

    operations! {
        fn create(path: &str, data: &[u8], options: impl Into<CreateOptions>) -> Result<String>;
        fn get(path: &str) -> Result<(Vec<u8>, Stat)>;
        fn exists(path: &str) -> Result<Option<Stat>>;
        fn children(path: &str) -> Result<Vec<String>>;
        fn set(path: &str, data: &[u8]) -> Result<Stat>;
        fn set_if(path: &str, data: &[u8], version: i32) -> Result<Stat>;
        fn delete(path: &str) -> Result<()>;
        fn delete_with(path: &str, options: DeleteOptions) -> Result<()>;
        fn commit(transaction: Transaction) -> Result<Vec<Outcome>>;
        fn sync() -> Result<()>;
        fn connected() -> Result<()>;
        fn close() -> ();
    }
}

impl From<crate::Client> for Client {
    fn from(client: crate::Client) -> Self {
        Self(client)
    }
}
