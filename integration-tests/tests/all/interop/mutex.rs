//! Locks that one holds alone: both sides take turns, and no update is lost.

use std::cell::Cell;
use std::path::Path;
use std::time::Duration;

use futures::future::join_all;
use peers::Language;
use zookeeper_recipes::{
    InterProcessLock, InterProcessMultiLock, InterProcessMutex, InterProcessReadWriteLock,
    InterProcessSemaphore,
};

use super::{Guest, world};
use crate::support::stage::Waiter;
use crate::support::{Attempt, World, soon};

/// One lock, as each side knows it.
struct Contest<'a, L> {
    world: &'a World,
    ours: L,
    /// The first word of the peers' commands, and their path.
    theirs: (&'a str, &'a str),
    /// Where a holder has one node, and the first waiter another.
    queue: &'a str,
}

impl<'a> Contest<'a, InterProcessMutex> {
    fn for_mutex(world: &'a World, path: &'a str) -> Self {
        let ours = InterProcessMutex::new(&world.witness, path).unwrap();
        Self { world, ours, theirs: ("mutex", path), queue: path }
    }
}

impl<L: InterProcessLock + Clone + 'static> Contest<'_, L> {
    fn command(&self, verb: &str) -> String {
        format!("{} {verb} {}", self.theirs.0, self.theirs.1)
    }

    async fn run(&self, guests: &mut [Guest]) {
        for guest in guests.iter_mut() {
            self.take_turns(guest).await;
        }
        self.update_together(guests).await;
        self.world.await_nodes(self.queue, 0).await;
    }

    /// Each side waits for the other, and is woken by its release.
    async fn take_turns(&self, guest: &mut Guest) {
        let mut guard = soon(self.ours.lock_owned()).await.unwrap();
        for _ in 0..2 {
            guest.begin(&self.command("acquire")).await;
            self.world.await_nodes(self.queue, 2).await;
            guest.stays_out().await;
            let token = guard.token();
            guard.unlock().await.unwrap();
            guest.finish().await;

            assert!(self.ours.try_lock().await.is_busy());
            let waiter = Waiter::ask(&self.ours).await;
            self.world.await_nodes(self.queue, 2).await;
            waiter.stays_out().await;
            guest.ask(&self.command("release")).await;
            guard = waiter.granted().await;
            assert!(guard.token() > token);
        }
        guard.unlock().await.unwrap();
    }

    /// Our tasks press on for as long as the guests have updates to make, so a round ends only if they
    /// let every guest through. It begins with the lock in our hands, so the sides alternate.
    async fn update_together(&self, guests: &mut [Guest]) {
        const ROUNDS: usize = 3;
        const UPDATES: usize = 10;
        let counter = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        std::fs::write(&counter, "0").unwrap();
        let command = format!("{} {UPDATES} {}", self.command("update"), counter.display());
        let our_updates = Cell::new(0);

        for round in 1..=ROUNDS {
            let guard = soon(self.ours.lock_owned()).await.unwrap();
            join_all(guests.iter_mut().map(|guest| guest.begin(&command))).await;
            self.world.await_nodes(self.queue, 1 + guests.len()).await;
            increment(&counter).await;
            our_updates.set(our_updates.get() + 1);
            drop(guard);

            let guests_are_done = Cell::new(false);
            let press_on = async || {
                while !guests_are_done.get() {
                    self.ours.with_lock(|_| increment(&counter)).await.unwrap();
                    our_updates.set(our_updates.get() + 1);
                }
            };
            tokio::join!(press_on(), press_on(), press_on(), async {
                join_all(guests.iter_mut().map(Guest::finish)).await;
                guests_are_done.set(true);
            });
            assert_eq!(read(&counter), our_updates.get() + round * UPDATES * guests.len());
        }
    }
}

fn read(counter: &Path) -> usize {
    std::fs::read_to_string(counter).unwrap().parse().unwrap()
}

/// Slow enough that an update by anyone else meanwhile would be lost.
async fn increment(counter: &Path) {
    let value = read(counter);
    tokio::time::sleep(Duration::from_millis(2)).await;
    std::fs::write(counter, (value + 1).to_string()).unwrap();
}

async fn shares_a_mutex_with(language: Language) {
    let (world, path) = (world().await, format!("/mutex/{language:?}"));
    let guest = Guest::of(language, &world).await;
    Contest::for_mutex(&world, &path).run(&mut [guest]).await;
}

#[tokio::test]
async fn a_mutex_is_shared_with_curator() {
    shares_a_mutex_with(Language::Java).await;
}

#[tokio::test]
async fn a_mutex_is_shared_with_go_zookeeper() {
    shares_a_mutex_with(Language::Go).await;
}

#[tokio::test]
async fn a_mutex_is_shared_with_kazoo() {
    shares_a_mutex_with(Language::Python).await;
}

#[tokio::test]
async fn a_mutex_is_shared_by_all_four_at_once() {
    let (world, java) = Guest::curator().await;
    let go = Guest::of(Language::Go, &world).await;
    let mut python = Guest::of(Language::Python, &world).await;
    // The other two cannot read kazoo's own names.
    python.ask("mutex rename-nodes /mutex/all").await;
    Contest::for_mutex(&world, "/mutex/all").run(&mut [java, go, python]).await;
}

#[tokio::test]
async fn a_write_lock_is_shared_with_curator() {
    let (world, curator) = Guest::curator().await;
    let pair = InterProcessReadWriteLock::new(&world.witness, "/writers").unwrap();
    let (ours, theirs) = (pair.write_lock().clone(), ("write", "/writers"));
    Contest { world: &world, ours, theirs, queue: "/writers" }.run(&mut [curator]).await;
}

#[tokio::test]
async fn a_semaphore_of_one_is_curators_semaphore_mutex() {
    let (world, curator) = Guest::curator().await;
    let ours = InterProcessSemaphore::new(&world.witness, "/single", 1).unwrap();
    let theirs = ("semaphore-mutex", "/single");
    Contest { world: &world, ours, theirs, queue: "/single/leases" }.run(&mut [curator]).await;
}

#[tokio::test]
async fn a_multi_lock_in_any_order_is_shared_with_curators_sorted_one() {
    let (world, curator) = Guest::curator().await;
    let ours = InterProcessMultiLock::from_paths(&world.witness, ["/multi/b", "/multi/a"]).unwrap();
    let theirs = ("multi", "/multi/a,/multi/b");
    Contest { world: &world, ours, theirs, queue: "/multi/a" }.run(&mut [curator]).await;
}

#[tokio::test]
async fn a_kept_mutex_is_given_up_to_each_of_the_others() {
    let (world, java) = Guest::curator().await;
    let guests = [java, Guest::of(Language::Go, &world).await, Guest::of(Language::Python, &world).await];
    let ours =
        InterProcessMutex::new(&world.witness, "/mutex/kept").unwrap().keep_for(Duration::from_secs(3600));
    for mut guest in guests {
        // While we are inside, its name must keep the guest out.
        let guard = soon(ours.lock_owned()).await.unwrap();
        guest.begin("mutex acquire /mutex/kept").await;
        world.await_nodes("/mutex/kept", 2).await;
        guest.stays_out().await;
        drop(guard);
        guest.finish().await;
        guest.ask("mutex release /mutex/kept").await;

        ours.with_lock(async |_| ()).await.unwrap();
        guest.ask("mutex acquire /mutex/kept").await;
        assert!(ours.try_lock().await.is_busy());
        guest.ask("mutex release /mutex/kept").await;
    }
}

/// Each new client tries both locks at once, while Curator goes in order.
#[tokio::test]
async fn a_multi_lock_that_tries_all_at_once_does_not_deadlock_with_curators() {
    let (world, mut curator) = Guest::curator().await;
    let counter = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    std::fs::write(&counter, "0").unwrap();
    curator.begin(&format!("multi update /at-once/a,/at-once/b 100 {}", counter.display())).await;
    for _ in 0..30 {
        let ours =
            InterProcessMultiLock::from_paths(&world.client().await, ["/at-once/b", "/at-once/a"]).unwrap();
        soon(ours.with_lock(|_| increment(&counter))).await.unwrap();
    }
    curator.finish().await;
    assert_eq!(read(&counter), 130);
}
