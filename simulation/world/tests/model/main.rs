//! Tests of the model itself.

mod differential;
mod ensemble;

use spawns_core::{Spawn, Task};
use world::ensemble::Settings;
use world::machine::{Process, Thread};

/// Runs `main` in a new world. It is given the address of each server.
fn in_world<T: 'static>(
    seed: u64,
    settings: Settings,
    main: impl AsyncFnOnce(Vec<String>) -> T + 'static,
) -> T {
    struct Spawner;
    impl Spawn for Spawner {
        fn spawn(&self, task: Task) {
            Process::OUTSIDE.spawn(Thread::Library, Box::into_pin(task.future)).detach();
        }
    }
    let _scope = spawns_core::enter(&Spawner);
    world::run(seed, async move {
        main(world::ensemble::start(settings).split(',').map(String::from).collect()).await
    })
}
