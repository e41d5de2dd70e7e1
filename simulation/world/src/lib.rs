//! A world for the libraries to run in: on one thread, in virtual time, and the same for the same seed.
//!
//! Each thread has a world of its own, which lasts for one call of [`run`]. All chance comes from the
//! thread's `fastrand` generator.

pub mod client;
pub mod ensemble;
pub mod machine;
pub mod network;
pub mod platform;

/// Runs `main` to its end in a new world, outside any process.
///
/// # Panics
/// If anything but a tokio task panics, or if tasks spin.
pub fn run<T: 'static>(seed: u64, main: impl Future<Output = T> + 'static) -> T {
    struct Sweep;
    impl Drop for Sweep {
        fn drop(&mut self) {
            machine::drop_tasks();
            ensemble::clear();
            network::clear();
            machine::clear();
        }
    }
    fastrand::seed(seed);
    let _sweep = Sweep;
    machine::block_on(main)
}
