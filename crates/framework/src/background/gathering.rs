//! Many small jobs on one timer.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{sleep, spawn};

/// Collects the items that arrive close together, so that they can be dealt with at once.
pub struct Gathering<T>(Arc<Mutex<Vec<T>>>);

impl<T> Default for Gathering<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Send + 'static> Gathering<T> {
    /// Adds `item`. If it is the first, `then` is run after `delay`, with all that have come by that time.
    pub fn add<F>(&self, item: T, delay: Duration, then: impl FnOnce(Vec<T>) -> F + Send + 'static)
    where
        F: Future + Send,
    {
        let mut items = self.0.lock().unwrap();
        items.push(item);
        if items.len() == 1 {
            let items = self.0.clone();
            spawn(async move {
                sleep(delay).await;
                let items = std::mem::take(&mut *items.lock().unwrap());
                then(items).await;
            })
            .detach();
        }
    }
}
