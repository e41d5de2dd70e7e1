//! The duty to delete a node, which outlives whoever had it.

use std::ops::Deref;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::background::spawn_cleanup;

/// A node that exists or may come to, and must not be left behind.
pub trait Leftover {
    /// The work of deleting it, or `None` if there is nothing to do. It is called once, by a `drop`.
    fn deletion(&mut self) -> Option<impl Future + Send + 'static>;
}

/// Deletes a node in the background when it is dropped. A process that exits waits a moment for that.
#[derive(Debug)]
pub struct DeleteOnDrop<T: Leftover> {
    node: T,
    is_armed: AtomicBool,
}

impl<T: Leftover> DeleteOnDrop<T> {
    /// Takes on the duty to delete `node`.
    pub fn new(node: T) -> Self {
        Self { node, is_armed: true.into() }
    }

    /// Ends the duty, because the node is gone.
    pub fn disarm(&self) {
        self.is_armed.store(false, Relaxed);
    }
}

impl<T: Leftover> Deref for DeleteOnDrop<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.node
    }
}

impl<T: Leftover> Drop for DeleteOnDrop<T> {
    fn drop(&mut self) {
        if *self.is_armed.get_mut()
            && let Some(deletion) = self.node.deletion()
        {
            spawn_cleanup(deletion);
        }
    }
}
