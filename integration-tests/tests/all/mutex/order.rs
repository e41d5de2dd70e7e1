//! Who is served next.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::join_all;
use futures::poll;
use tokio::task::JoinSet;
use zookeeper_recipes::InterProcessMutex;

use super::{AGES, Form, PATH, await_queue, mutex_of, setup};
use crate::support::World;

on_every_runtime!(
    processes_are_served_in_the_order_of_their_nodes,
    tasks_are_served_in_the_order_they_asked,
    requests_for_a_new_lock_are_served_in_the_order_they_were_made,
    within_its_slice_a_process_passes_the_lock_among_its_tasks,
    after_its_slice_a_process_goes_to_the_back,
    a_busy_process_does_not_starve_another,
    strict_serves_the_tasks_of_all_processes_in_one_order,
);

/// Tasks that each take the lock once, numbered in the order they asked.
#[derive(Default)]
struct Queue {
    tasks: JoinSet<()>,
    served: Arc<Mutex<Vec<usize>>>,
}

impl Queue {
    /// Returns once a new task has asked for the lock.
    async fn ask(&mut self, mutex: &InterProcessMutex) {
        let (mutex, served, number) = (mutex.clone(), self.served.clone(), self.tasks.len());
        let (asked, has_asked) = tokio::sync::oneshot::channel();
        self.tasks.spawn(async move {
            let form = Form::ALL[number % Form::ALL.len()];
            let mut turn = Box::pin(form.run(&mutex, async { served.lock().unwrap().push(number) }));
            assert!(poll!(&mut turn).is_pending());
            asked.send(()).unwrap();
            turn.await;
        });
        has_asked.await.unwrap();
    }

    async fn served(self) -> Vec<usize> {
        self.tasks.join_all().await;
        self.served.lock().unwrap().clone()
    }
}

async fn processes_are_served_in_the_order_of_their_nodes() {
    let (world, holder) = setup().await;
    let (guard, mut queue) = (holder.lock().await.unwrap(), Queue::default());
    for nodes in 2..8 {
        queue.ask(&mutex_of(&world.client().await)).await;
        await_queue(&world, nodes).await;
    }
    drop(guard);
    assert_eq!(queue.served().await, [0, 1, 2, 3, 4, 5]);
}

async fn tasks_are_served_in_the_order_they_asked() {
    let (_world, mutex) = setup().await;
    for slice in [AGES, Duration::from_micros(20), Duration::ZERO] {
        let mutex = mutex.clone().time_slice(slice);
        let (guard, mut queue) = (mutex.lock().await.unwrap(), Queue::default());
        for _ in 0..20 {
            queue.ask(&mutex).await;
        }
        drop(guard);
        assert_eq!(queue.served().await, Vec::from_iter(0..20), "with a slice of {slice:?}");
    }
}

/// The first creates fail for want of parents, and their repeats must not overtake each other.
async fn requests_for_a_new_lock_are_served_in_the_order_they_were_made() {
    for slice in [AGES, Duration::ZERO] {
        let (_world, mutex) = setup().await;
        let mutex = mutex.time_slice(slice);
        let turns = (0..20).map(|_| mutex.with_lock(|hold| async move { hold.token() }));
        let tokens: Vec<_> = join_all(turns).await.into_iter().map(Result::unwrap).collect();
        assert!(tokens.is_sorted(), "with a slice of {slice:?}: {tokens:?}");
    }
}

/// While `mutex` is held for `hold`, another process asks (0), and then two local tasks (1 and 2).
async fn served_around(world: &World, mutex: InterProcessMutex, hold: Duration) -> Vec<usize> {
    let (guard, mut queue) = (mutex.lock().await.unwrap(), Queue::default());
    queue.ask(&mutex_of(&world.witness)).await;
    await_queue(world, 2).await;
    queue.ask(&mutex).await;
    queue.ask(&mutex).await;
    tokio::time::sleep(hold).await;
    assert!(guard.is_held(), "the end of a slice cut a hold short");
    assert_eq!(world.nodes(PATH).await.len(), 2);
    drop(guard);
    queue.served().await
}

async fn within_its_slice_a_process_passes_the_lock_among_its_tasks() {
    let (world, mutex) = setup().await;
    let served = served_around(&world, mutex.time_slice(AGES), Duration::from_millis(20)).await;
    assert_eq!(served, [1, 2, 0]);
}

async fn after_its_slice_a_process_goes_to_the_back() {
    let (world, mutex) = setup().await;
    assert_eq!(served_around(&world, mutex, Duration::from_millis(10)).await, [0, 1, 2]);
}

async fn a_busy_process_does_not_starve_another() {
    let (world, mutex) = setup().await;
    let mut crowd = JoinSet::new();
    for _ in 0..4 {
        let mutex = mutex.clone();
        crowd.spawn(async move {
            loop {
                mutex.with_lock(|_| tokio::time::sleep(Duration::from_millis(1))).await.unwrap();
            }
        });
    }
    await_queue(&world, 1).await;
    for _ in 0..3 {
        let body = |_| async { mutex.is_acquired_in_this_process() };
        assert_eq!(mutex_of(&world.witness).with_lock(body).await, Ok(false));
    }
    assert!(crowd.try_join_next().is_none(), "the crowd stopped asking");
}

async fn strict_serves_the_tasks_of_all_processes_in_one_order() {
    let (world, mutex) = setup().await;
    let processes = [mutex.strict(), mutex_of(&world.witness).strict()];
    let (guard, mut queue) = (processes[0].lock().await.unwrap(), Queue::default());
    for (nodes, process) in (2..).zip([0, 1, 0, 0, 1, 0]) {
        queue.ask(&processes[process]).await;
        await_queue(&world, nodes).await;
    }
    drop(guard);
    assert_eq!(queue.served().await, [0, 1, 2, 3, 4, 5]);
}
