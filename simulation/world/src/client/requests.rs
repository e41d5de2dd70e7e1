//! Single requests. Each is queued when its method is called, and is sent even if its future is dropped.

use std::time::Duration;

use futures_channel::oneshot;
use futures_util::{FutureExt, TryFutureExt};

use super::driver::{Answer, Command, Commands};
use super::{
    Acl, Acls, AddWatchMode, Connector, CreateOptions, CreateSequence, Error, MultiReadResult,
    MultiWriteResult, OneshotWatcher, PersistentWatcher, Result, SessionInfo, SessionState, Stat,
    StateWatcher,
};
use crate::ensemble::protocol::{Op, Read, Reply, Request};

#[derive(Clone, Debug)]
pub struct Client {
    pub(super) session: SessionInfo,
    pub(super) timeout: Duration,
    pub(super) state: StateWatcher,
    pub(super) commands: Commands,
}

impl Client {
    pub fn connector() -> Connector {
        Connector::default()
    }

    pub fn session(&self) -> &SessionInfo {
        &self.session
    }

    pub fn session_timeout(&self) -> Duration {
        self.timeout
    }

    pub fn state(&self) -> SessionState {
        self.state.peek_state()
    }

    pub fn state_watcher(&self) -> StateWatcher {
        self.state.clone()
    }

    pub fn sync(&self, _path: &str) -> impl Future<Output = Result<()>> {
        self.send(Request::Sync).map_ok(drop)
    }

    pub fn get_data(&self, path: &str) -> impl Future<Output = Result<(Vec<u8>, Stat)>> {
        self.read(Read::Data(path.into())).map(|result| data(result?))
    }

    pub fn check_stat(&self, path: &str) -> impl Future<Output = Result<Option<Stat>>> {
        self.read(Read::Exists(path.into())).map_ok(stat)
    }

    pub fn list_children(&self, path: &str) -> impl Future<Output = Result<Vec<String>>> {
        self.read(Read::Children(path.into())).map(|result| children(result?))
    }

    pub fn list_ephemerals(&self, prefix: &str) -> impl Future<Output = Result<Vec<String>>> {
        self.send(Request::Ephemerals(prefix.into())).map(|answer| children(only_read(answer?.0)))
    }

    /// Every node of the model is open to all.
    pub fn get_acl(&self, path: &str) -> impl Future<Output = Result<(Vec<Acl>, Stat)>> {
        self.get_data(path).map_ok(|(_, stat)| (Acls::anyone_all().to_vec(), stat))
    }

    /// The model keeps no ACLs, and no recipe sets one.
    pub fn set_acl(&self, _: &str, _: &[Acl], _: Option<i32>) -> impl Future<Output = Result<Stat>> {
        std::future::ready(Err(Error::Unimplemented))
    }

    pub fn get_and_watch_data(
        &self,
        path: &str,
    ) -> impl Future<Output = Result<(Vec<u8>, Stat, OneshotWatcher)>> {
        self.read_and_watch(Read::Data(path.into()), data)
            .map_ok(|((data, stat), watcher)| (data, stat, watcher))
    }

    pub fn check_and_watch_stat(
        &self,
        path: &str,
    ) -> impl Future<Output = Result<(Option<Stat>, OneshotWatcher)>> {
        self.read_and_watch(Read::Exists(path.into()), |result| Ok(stat(result)))
    }

    pub fn list_and_watch_children(
        &self,
        path: &str,
    ) -> impl Future<Output = Result<(Vec<String>, OneshotWatcher)>> {
        self.read_and_watch(Read::Children(path.into()), children)
    }

    /// The model takes two requests for this.
    pub fn get_and_watch_children(
        &self,
        path: &str,
    ) -> impl Future<Output = Result<(Vec<String>, Stat, OneshotWatcher)>> {
        let (listing, read) = (self.list_and_watch_children(path), self.get_data(path));
        async move {
            let (names, watcher) = listing.await?;
            Ok((names, read.await?.1, watcher))
        }
    }

    pub fn watch(&self, path: &str, mode: AddWatchMode) -> impl Future<Output = Result<PersistentWatcher>> {
        assert_eq!(mode, AddWatchMode::PersistentRecursive, "the model has no other persistent watch");
        self.send(Request::WatchTree(path.into())).map_ok(|(_, watcher)| PersistentWatcher(watcher.unwrap()))
    }

    pub fn create(
        &self,
        path: &str,
        data: &[u8],
        options: &CreateOptions<'_>,
    ) -> impl Future<Output = Result<(Stat, CreateSequence)>> {
        let (created, prefix) = (options.create(path, data).map(|op| self.write(op)), path.len());
        async move {
            let MultiWriteResult::Create { path, stat } = created?.await? else { unreachable!() };
            Ok((stat, CreateSequence(path[prefix..].parse().unwrap_or(-1))))
        }
    }

    pub fn set_data(
        &self,
        path: &str,
        data: &[u8],
        version: Option<i32>,
    ) -> impl Future<Output = Result<Stat>> {
        self.write(Op::Set { path: path.into(), data: data.into(), version }).map_ok(|result| match result {
            MultiWriteResult::SetData { stat } => stat,
            _ => unreachable!(),
        })
    }

    pub fn delete(&self, path: &str, version: Option<i32>) -> impl Future<Output = Result<()>> {
        self.write(Op::Delete { path: path.into(), version }).map_ok(drop)
    }

    pub(super) fn send(&self, request: Request) -> impl Future<Output = Answer> + use<> {
        let (caller, answer) = oneshot::channel();
        let _ = self.commands.unbounded_send(Command::Send(request, caller));
        answer
            .map(|answer| answer.unwrap_or_else(|_| Err(Error::UnexpectedError("the driver is gone".into()))))
    }

    fn read(&self, read: Read) -> impl Future<Output = Result<MultiReadResult>> + use<> {
        self.send(Request::Read(vec![read])).map_ok(|(reply, _)| only_read(reply))
    }

    fn read_and_watch<T>(
        &self,
        read: Read,
        pick: fn(MultiReadResult) -> Result<T>,
    ) -> impl Future<Output = Result<(T, OneshotWatcher)>> + use<T> {
        self.send(Request::Watch(read)).map(move |answer| {
            let (reply, watcher) = answer?;
            Ok((pick(only_read(reply))?, OneshotWatcher(watcher.unwrap())))
        })
    }

    fn write(&self, op: Op) -> impl Future<Output = Result<MultiWriteResult>> + use<> {
        self.send(Request::Write(vec![op])).map(|answer| {
            let (Reply::Written(results), _) = answer? else { unreachable!() };
            Ok(results?.remove(0))
        })
    }
}

fn only_read(reply: Reply) -> MultiReadResult {
    let Reply::Read(mut results) = reply else { unreachable!() };
    results.remove(0)
}

fn data(result: MultiReadResult) -> Result<(Vec<u8>, Stat)> {
    if let MultiReadResult::Data { data, stat } = result { Ok((data, stat)) } else { Err(Error::NoNode) }
}

fn stat(result: MultiReadResult) -> Option<Stat> {
    data(result).ok().map(|(_, stat)| stat)
}

fn children(result: MultiReadResult) -> Result<Vec<String>> {
    if let MultiReadResult::Children { children } = result { Ok(children) } else { Err(Error::NoNode) }
}
