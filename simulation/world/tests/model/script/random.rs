//! Random reads, writes and watches by several sessions, on so few paths that they keep meeting.

use std::pin::Pin;

use fastrand::Rng;
use futures_util::FutureExt;

use super::zk::{self, CreateMode, MultiReadResult, MultiWriteResult, Stat};
use super::{close, connect, open};

const OPERATIONS: usize = 400;

const MODES: [CreateMode; 6] = [
    CreateMode::Persistent,
    CreateMode::Persistent,
    CreateMode::Container,
    CreateMode::Ephemeral,
    CreateMode::EphemeralSequential,
    CreateMode::PersistentSequential,
];

/// The client that set a watch, and its event.
type Watch = (usize, Pin<Box<dyn Future<Output = zk::WatchedEvent>>>);

struct Script {
    rng: Rng,
    root: String,
    /// Zxids are shown from the root's, and sessions by their place here.
    first_zxid: i64,
    sessions: Vec<i64>,
    watches: Vec<Watch>,
}

pub async fn random(servers: &[String], seed: u64) -> Vec<String> {
    let (root, mut clients) = (format!("/{seed}"), Vec::new());
    for address in servers.iter().cycle().take(3) {
        clients.push(connect(address).await);
    }
    let observer = connect(&servers[0]).await;
    let mut tree = observer.watch(&root, zk::AddWatchMode::PersistentRecursive).await.unwrap();
    let first_zxid = observer.create(&root, &[], &open(CreateMode::Persistent)).await.unwrap().0.czxid;
    let sessions = clients.iter().map(|client| client.session().id().0).collect();
    let mut script = Script { rng: Rng::with_seed(seed), root, first_zxid, sessions, watches: Vec::new() };

    let mut transcript = Vec::new();
    for _ in 0..OPERATIONS {
        let index = script.rng.usize(..clients.len());
        if script.rng.u8(..50) == 0 {
            let next = connect(&servers[index % servers.len()]).await;
            script.sessions.push(next.session().id().0);
            script.watches.retain(|(owner, _)| *owner != index);
            close(std::mem::replace(&mut clients[index], next), &observer).await;
        } else {
            transcript.push(script.operate(index, &clients[index]).await);
        }
        // An event comes before the reply to any later request, so all are here after this.
        for client in clients.iter().chain([&observer]) {
            client.sync("/").await.unwrap();
        }
        let mut events: Vec<_> =
            std::iter::from_fn(|| tree.changed().now_or_never()).map(|event| (None, event)).collect();
        // A session's nodes go in no fixed order.
        events.sort_by_key(|(_, event)| event.path.clone());
        script.watches.retain_mut(|(owner, watch)| {
            watch.now_or_never().map(|event| events.push((Some(*owner), event))).is_none()
        });
        transcript.extend(
            events.iter().map(|(owner, event)| format!("{owner:?}: {} {}", event.event_type, event.path)),
        );
    }
    transcript
}

impl Script {
    async fn operate(&mut self, index: usize, client: &zk::Client) -> String {
        let (path, data, version, kind) = (self.path(), self.data(), self.version(), self.rng.u8(..20));
        let mut watcher = None;
        let mut keep = |new| watcher = Some(new);
        let answer = match kind {
            0..=4 => {
                let created = client.create(&path, &data, &open(self.mode())).await;
                created.map(|(stat, number)| format!("{} {}", self.stat(stat), number.into_i64()))
            }
            5 | 6 => client.delete(&path, version).await.map(|()| "deleted".into()),
            7 => client.set_data(&path, &data, version).await.map(|stat| self.stat(stat)),
            8 => client.get_data(&path).await.map(|(data, stat)| format!("{data:?} {}", self.stat(stat))),
            9 => client.check_stat(&path).await.map(|stat| format!("{:?}", stat.map(|stat| self.stat(stat)))),
            10 => client.list_children(&path).await.map(sorted),
            11 => client.list_ephemerals(&path).await.map(sorted),
            12 => client.get_and_watch_data(&path).await.map(|(_, _, new)| keep(new)).map(|()| "data".into()),
            13 => client.check_and_watch_stat(&path).await.map(|(_, new)| keep(new)).map(|()| "stat".into()),
            14 => client
                .list_and_watch_children(&path)
                .await
                .map(|(_, new)| keep(new))
                .map(|()| "children".into()),
            15 if !self.watches.is_empty() => {
                let (owner, _) = self.watches.remove(self.rng.usize(..self.watches.len()));
                Ok(format!("dropped a watch of {owner}"))
            }
            16 => self.read_many(client).await,
            _ => self.write_many(client).await,
        };
        self.watches
            .extend(watcher.map(|watcher: zk::OneshotWatcher| (index, watcher.changed().boxed_local())));
        format!("client {index}, operation {kind} on {path} at {version:?}: {answer:?}")
    }

    async fn read_many(&mut self, client: &zk::Client) -> Result<String, zk::Error> {
        let mut reader = client.new_multi_reader();
        for _ in 0..self.rng.usize(1..4) {
            let path = self.path();
            if self.rng.bool() { reader.add_get_data(&path) } else { reader.add_get_children(&path) }?;
        }
        let show = |result| match result {
            MultiReadResult::Data { data, stat } => format!("{data:?} {}", self.stat(stat)),
            MultiReadResult::Children { children } => sorted(children),
            other => format!("{other:?}"),
        };
        Ok(reader.commit().await?.into_iter().map(show).collect())
    }

    async fn write_many(&mut self, client: &zk::Client) -> Result<String, zk::Error> {
        let (mut writer, mut asked) = (client.new_multi_writer(), String::new());
        for _ in 0..self.rng.usize(1..4) {
            let (path, data, version, kind) = (self.path(), self.data(), self.version(), self.rng.u8(..5));
            asked += &format!("{kind} on {path}; ");
            match kind {
                0 | 1 => writer.add_create(&path, &data, &open(self.mode())),
                2 => writer.add_set_data(&path, &data, version),
                3 => writer.add_delete(&path, version),
                _ => writer.add_check_version(&path, version.unwrap_or(-1)),
            }?;
        }
        let show = |result| match result {
            // Whether it has a stat depends on the server's version.
            MultiWriteResult::Create { path, .. } => path,
            MultiWriteResult::SetData { stat } => self.stat(stat),
            other => format!("{other:?}"),
        };
        Ok(format!(
            "{asked}{:?}",
            writer.commit().await.map(|all| all.into_iter().map(show).collect::<Vec<_>>())
        ))
    }

    fn path(&mut self) -> String {
        let names = ["/a", "/a", "/a", "/b", "/b", "/a0000000000", "/b0000000001"];
        let depth = self.rng.choice([1, 1, 2, 2, 3]).unwrap();
        (0..depth).fold(self.root.clone(), |path, _| path + self.rng.choice(names).unwrap())
    }

    fn data(&mut self) -> Vec<u8> {
        vec![self.rng.u8(..); self.rng.usize(..3)]
    }

    fn version(&mut self) -> Option<i32> {
        self.rng.choice([None, None, None, Some(0), Some(1)]).unwrap()
    }

    fn mode(&mut self) -> CreateMode {
        self.rng.choice(MODES).unwrap()
    }

    fn stat(&self, stat: Stat) -> String {
        let zxids = [stat.czxid, stat.mzxid, stat.pzxid].map(|zxid| zxid - self.first_zxid);
        let owner = self.sessions.iter().position(|session| *session == stat.ephemeral_owner);
        format!(
            "{zxids:?} {owner:?} {:?}",
            [stat.version, stat.cversion, stat.data_length, stat.num_children]
        )
    }
}

fn sorted(mut names: Vec<String>) -> String {
    names.sort();
    names.join(" ")
}
