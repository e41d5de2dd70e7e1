//! The blocking API. These tests run on threads that have no runtime, unless they say otherwise.

mod rayon_jobs;
mod threads;

use zookeeper_recipes::blocking::{Client, InterProcessMutex};

use crate::support::stage::LOCK;
use crate::support::{World, builder};

/// Two clients in a namespace of their own.
fn clients() -> [Client; 2] {
    let world =
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(World::new());
    [(); 2].map(|()| {
        Client::connect(builder(world.server.connect_string()).namespace(&world.namespace)).unwrap()
    })
}

fn mutex(client: &Client) -> InterProcessMutex {
    InterProcessMutex::new(client, LOCK).unwrap()
}
