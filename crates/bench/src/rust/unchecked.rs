//! A lock with no checks, on our framework, which shows how much of a hand-over's cost is for safety.
//!
//! It lists once, and takes the going of the node ahead for its grant. That is wrong as soon as a waiter quits
//! or a node is deleted, neither of which happens here.

use std::sync::Arc;

use anyhow::{Result, bail};
use zookeeper_recipes::unstable::RecipeSupport;
use zookeeper_recipes::unstable::background;
use zookeeper_recipes::unstable::session::{Directory, Ephemeral, Session};
use zookeeper_recipes::{Client, Error, path};

use super::{Library, Stopwatch};
use crate::contender::Contender;
use crate::workload::{Operation, Workload};

#[derive(Clone)]
pub(crate) struct Unchecked(Session);

impl Library for Unchecked {
    type Handle = Arc<Directory>;

    async fn connect(_: Contender, connect_string: &str) -> Result<Self> {
        Ok(Self(Client::builder(connect_string).connect().await?.session().await?))
    }

    fn open(&self, _: &Workload, path: String) -> Result<Self::Handle> {
        Ok(Arc::new(Directory::new(&self.0, &path)?))
    }

    /// Like the real lock, it works on the thread that the replies arrive on.
    async fn take(&self, directory: &mut Self::Handle, watch: &mut Stopwatch) -> Result<()> {
        let node = background::spawn(acquire(self.0.clone(), directory.clone())).await?;
        watch.hold().await;
        background::spawn(async move { node.delete().await }).await?;
        Ok(())
    }

    async fn operate(&self, operation: Operation, _: &str) -> Result<()> {
        bail!("the unchecked lock has no {operation:?}")
    }

    async fn close(self) {
        self.0.close().await;
    }
}

async fn acquire(session: Session, directory: Arc<Directory>) -> Result<Ephemeral> {
    let node = directory.add(&session, "lock-", &[]).await?;
    let names = session.children(directory.path()).await?;
    let ahead =
        names.iter().filter(|name| number(name) < number(node.name())).max_by_key(|name| number(name));
    if let Some(ahead) = ahead {
        match session.get_and_watch(&path::join(directory.path(), ahead)).await {
            Ok((_, _, watch)) => drop(watch.await),
            Err(Error::NoNode { .. }) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(node)
}

/// The server pads it with zeros, so the text sorts as the number does.
fn number(name: &str) -> &str {
    &name[name.len() - 10..]
}
