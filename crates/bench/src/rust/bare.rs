//! The cycles of `zookeeper-client` by itself.

use anyhow::{Result, bail};
use zookeeper_client::{Acls, Client, CreateMode, LockOptions, LockPrefix};

use super::{Library, Stopwatch, time_operation};
use crate::contender::Contender;
use crate::workload::{Operation, PAYLOAD, Recipe, Workload};

#[derive(Clone)]
pub(crate) struct Bare(Client);

impl Library for Bare {
    type Handle = (Recipe, String);

    async fn connect(_: Contender, connect_string: &str) -> Result<Self> {
        let timeout = std::time::Duration::from_secs(60);
        Ok(Self(Client::connector().with_session_timeout(timeout).connect(connect_string).await?))
    }

    fn open(&self, workload: &Workload, path: String) -> Result<Self::Handle> {
        Ok((workload.recipe, path))
    }

    async fn take(&self, (recipe, path): &mut Self::Handle, watch: &mut Stopwatch) -> Result<()> {
        match *recipe {
            Recipe::Mutex => {
                let parents = CreateMode::Container.with_acls(Acls::anyone_all());
                let options = LockOptions::new(Acls::anyone_all()).with_ancestor_options(parents)?;
                let lock = self.0.lock(LockPrefix::new_curator(path, "lock-")?, &[], options).await?;
                watch.hold().await;
                // Its only release is a drop, which cannot be awaited and would delete the node a second time.
                self.0.delete(lock.lock_path(), None).await?;
                std::mem::forget(lock);
                Ok(())
            }
            Recipe::Node(operation) => time_operation(self, operation, path, watch).await,
            other => bail!("zookeeper-client has no {other:?}"),
        }
    }

    async fn operate(&self, operation: Operation, path: &str) -> Result<()> {
        let persistent = CreateMode::Persistent.with_acls(Acls::anyone_all());
        match operation {
            Operation::Create => self.0.create(path, &PAYLOAD, &persistent).await.map(drop)?,
            Operation::Get => self.0.get_data(path).await.map(drop)?,
            Operation::Set => self.0.set_data(path, &PAYLOAD, None).await.map(drop)?,
            Operation::Exists => self.0.check_stat(path).await.map(drop)?,
            Operation::Children => self.0.list_children(path).await.map(drop)?,
            Operation::Delete => self.0.delete(path, None).await?,
        }
        Ok(())
    }

    /// The session ends with the last clone.
    async fn close(self) {}
}
