//! Shard groups, and a board on which their members' work signs in and out.

mod balance;
mod work;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use zookeeper_recipes::{Client, Hold, Result, ShardGroup};
use zookeeper_testkit::eventually;

use crate::support::soon;

const GROUP: &str = "/shards/orders";
const MEMBERS: &str = "/shards/orders/members";

fn group(client: &Client, shards: usize) -> ShardGroup {
    ShardGroup::new(client, GROUP, shards).unwrap()
}

#[derive(Clone, Default)]
struct Board(Arc<Mutex<Record>>);

#[derive(Default)]
struct Record {
    /// Each shard's latest owner.
    owners: BTreeMap<usize, (char, Hold)>,
    starts: usize,
    faults: Vec<String>,
}

/// A member whose work ends when it is revoked.
struct Member {
    task: JoinHandle<Result<()>>,
    shutdown: oneshot::Sender<()>,
}

impl Board {
    fn join(&self, client: &Client, name: char, shards: usize) -> Member {
        let (board, (shutdown, asked)) = (self.clone(), oneshot::channel());
        let run = group(client, shards).run_until(async { drop(asked.await) }, move |shard, hold| {
            board.sign_in(name, shard, &hold);
            async move { hold.revoked().await }
        });
        Member { task: tokio::spawn(run), shutdown }
    }

    fn sign_in(&self, name: char, shard: usize, hold: &Hold) {
        let mut record = self.0.lock().unwrap();
        record.starts += 1;
        if let Some((last, earlier)) = record.owners.insert(shard, (name, hold.clone()))
            && (earlier.is_held() || earlier.token() >= hold.token())
        {
            record.faults.push(format!("{name} has {hold:?} beside or before {last}'s {earlier:?}"));
        }
    }

    /// Waits until the members `names` share all `shards` evenly. Returns how many starts it took.
    async fn settled(&self, names: &str, shards: usize) -> usize {
        eventually(&format!("{names} share {shards} shards"), async || {
            let loads: Vec<_> = names.chars().map(|name| self.load(name)).collect();
            loads.iter().sum::<usize>() == shards
                && loads.iter().max().unwrap() - loads.iter().min().unwrap() <= 1
        })
        .await;
        let mut record = self.0.lock().unwrap();
        assert_eq!(record.faults, [""; 0]);
        std::mem::take(&mut record.starts)
    }

    fn load(&self, name: char) -> usize {
        let record = self.0.lock().unwrap();
        record.owners.values().filter(|(owner, hold)| *owner == name && hold.is_held()).count()
    }
}

impl Member {
    async fn leave(self) {
        self.shutdown.send(()).unwrap();
        soon(self.task).await.unwrap().unwrap();
    }

    async fn outcome(self) -> Result<()> {
        soon(self.task).await.unwrap()
    }
}
