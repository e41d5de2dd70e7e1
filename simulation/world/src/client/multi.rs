//! Requests of many operations, and the options of a create.

use std::time::Duration;

use futures_util::{FutureExt, TryFutureExt};

use super::{Acls, Client, Error, MultiReadResult, MultiWriteError, MultiWriteResult, Result, Stat};
use crate::ensemble::protocol::{Op, Read, Reply, Request};

/// What a create inside a transaction gives before ZooKeeper 3.8.2.
const NO_STAT: Stat = Stat {
    czxid: -1,
    mzxid: -1,
    pzxid: -1,
    ctime: 0,
    mtime: 0,
    version: -1,
    cversion: -1,
    aversion: -1,
    ephemeral_owner: 0,
    data_length: 0,
    num_children: 0,
};

/// The real crate's options do not show their mode, so these stand in for them.
#[derive(Clone, Copy, Debug)]
pub struct CreateMode(zookeeper_client::CreateMode);

#[derive(Clone, Debug)]
pub struct CreateOptions<'a> {
    mode: CreateMode,
    has_ttl: bool,
    _acls: Acls<'a>,
}

#[derive(Clone, Copy, Debug)]
pub struct CreateSequence(pub(super) i64);

pub struct MultiReader<'a>(&'a Client, Vec<Read>);

pub struct MultiWriter<'a>(&'a Client, Vec<Op>);

#[expect(non_upper_case_globals)]
impl CreateMode {
    pub const Persistent: Self = Self(zookeeper_client::CreateMode::Persistent);
    pub const PersistentSequential: Self = Self(zookeeper_client::CreateMode::PersistentSequential);
    pub const Ephemeral: Self = Self(zookeeper_client::CreateMode::Ephemeral);
    pub const EphemeralSequential: Self = Self(zookeeper_client::CreateMode::EphemeralSequential);
    pub const Container: Self = Self(zookeeper_client::CreateMode::Container);

    pub fn with_acls(self, acls: Acls<'_>) -> CreateOptions<'_> {
        CreateOptions { mode: self, has_ttl: false, _acls: acls }
    }
}

impl CreateOptions<'_> {
    pub fn with_ttl(self, _ttl: Duration) -> Self {
        Self { has_ttl: true, ..self }
    }

    /// TTL nodes are off, as they are by default.
    pub(super) fn create(&self, path: &str, data: &[u8]) -> Result<Op> {
        match self.has_ttl {
            true => Err(Error::Unimplemented),
            false => Ok(Op::Create { path: path.into(), data: data.into(), mode: self.mode.0 }),
        }
    }
}

impl CreateSequence {
    pub fn into_i64(self) -> i64 {
        self.0
    }
}

impl Client {
    pub fn new_multi_reader(&self) -> MultiReader<'_> {
        MultiReader(self, Vec::new())
    }

    pub fn new_multi_writer(&self) -> MultiWriter<'_> {
        MultiWriter(self, Vec::new())
    }
}

impl MultiReader<'_> {
    pub fn add_get_data(&mut self, path: &str) -> Result<()> {
        self.1.push(Read::Data(path.into()));
        Ok(())
    }

    pub fn add_get_children(&mut self, path: &str) -> Result<()> {
        self.1.push(Read::Children(path.into()));
        Ok(())
    }

    pub fn commit(&mut self) -> impl Future<Output = Result<Vec<MultiReadResult>>> + use<> {
        self.0.send(Request::Read(std::mem::take(&mut self.1))).map_ok(|(reply, _)| match reply {
            Reply::Read(results) => results,
            _ => unreachable!(),
        })
    }
}

impl MultiWriter<'_> {
    pub fn add_create(&mut self, path: &str, data: &[u8], options: &CreateOptions<'_>) -> Result<()> {
        self.add(options.create(path, data)?)
    }

    pub fn add_set_data(&mut self, path: &str, data: &[u8], version: Option<i32>) -> Result<()> {
        self.add(Op::Set { path: path.into(), data: data.into(), version })
    }

    pub fn add_delete(&mut self, path: &str, version: Option<i32>) -> Result<()> {
        self.add(Op::Delete { path: path.into(), version })
    }

    pub fn add_check_version(&mut self, path: &str, version: i32) -> Result<()> {
        self.add(Op::Check { path: path.into(), version: Some(version) })
    }

    pub fn commit(&mut self) -> impl Future<Output = Result<Vec<MultiWriteResult>, MultiWriteError>> + use<> {
        self.0.send(Request::Write(std::mem::take(&mut self.1))).map(|answer| {
            let (Reply::Written(results), _) = answer? else { unreachable!() };
            let strip = |result| match result {
                MultiWriteResult::Create { path, .. } => MultiWriteResult::Create { path, stat: NO_STAT },
                other => other,
            };
            Ok(results?.into_iter().map(strip).collect())
        })
    }

    fn add(&mut self, op: Op) -> Result<()> {
        self.1.push(op);
        Ok(())
    }
}
