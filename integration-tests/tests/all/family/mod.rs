//! The read-write lock, the semaphore, the multi-lock and the elections, and what all locks share.

mod contract;
mod downgrade;
mod latch;
mod multi_lock;
mod observer;
mod read_write;
mod revocation;
mod selector;
mod semaphore;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use zookeeper_recipes::{ClientBuilder, Participant};

use crate::support::stage::{LONG_SLICE, Waiter, leave_an_opening, look_on};
use crate::support::{World, soon};

/// A short wait.
const GLANCE: Duration = Duration::from_millis(100);

/// Counts who is inside a section.
#[derive(Clone, Default)]
struct Room(Arc<AtomicUsize>);

/// Some places in a [`Room`], which are given back on drop.
struct Visit(Room, usize);

impl Room {
    /// The capacity for a read-write lock: a reader takes one place, and a writer all.
    const ALL: usize = 1000;

    /// Takes `places`, and panics if more than `capacity` are then taken.
    fn enter(&self, places: usize, capacity: usize) -> Visit {
        let taken = self.0.fetch_add(places, SeqCst) + places;
        assert!(taken <= capacity, "{taken} places of {capacity} are taken");
        Visit(self.clone(), places)
    }

    /// Stays long enough for an intruder to be seen.
    async fn visit(&self, places: usize, capacity: usize) {
        let _visit = self.enter(places, capacity);
        leave_an_opening().await;
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.0.0.fetch_sub(self.1, SeqCst);
    }
}

/// Runs each in a task of its own, to the end.
async fn run_all(tasks: impl IntoIterator<Item: Future<Output = ()> + Send + 'static>) {
    soon(futures::future::try_join_all(tasks.into_iter().map(tokio::spawn))).await.unwrap();
}

pub(crate) fn ids(participants: Vec<Participant>) -> Vec<String> {
    participants.into_iter().map(|participant| participant.id).collect()
}

/// For a client that is to be cut off until its session ends.
fn short_session(builder: ClientBuilder) -> ClientBuilder {
    builder.session_timeout(Duration::from_secs(2))
}

/// The paths of the nodes in the queue at `path`, from the front.
async fn queue(world: &World, path: &str) -> Vec<String> {
    let mut names = world.nodes(path).await;
    names.sort_by_key(|name| name[name.len() - 10..].to_owned());
    names.iter().map(|name| format!("{path}/{name}")).collect()
}

/// Deletes the node at `place` in the queue at `path`, as an operator might.
async fn delete_node(world: &World, path: &str, place: usize) {
    world.witness.delete(&queue(world, path).await[place]).await.unwrap();
}

/// Waits until the deleted node at `place` has been replaced, and the queue is as long as it was.
async fn delete_and_await_return(world: &World, path: &str, place: usize) {
    let length = world.nodes(path).await.len();
    delete_node(world, path, place).await;
    world.await_nodes(path, length).await;
}
