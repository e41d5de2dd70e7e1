//! State that recipes keep with a client, one value of each type.

use std::any::Any;
use std::sync::{Arc, RwLock};
use std::task::Waker;

use futures_util::future::BoxFuture;

/// What a recipe keeps for each client. See [`extension`](crate::unstable::RecipeSupport::extension).
pub trait Extension: Any + Send + Sync {
    /// Is called by [`Client::close`](crate::Client::close), in its caller's task. If that caller holds
    /// something which the client would wait for, this gives a future for the end of all that others hold.
    fn all_but_callers_released(&self, _caller: &Waker) -> Option<BoxFuture<'static, ()>> {
        None
    }

    /// Is called when the session has no room for another ephemeral node. If this extension has nodes that it
    /// can do without, it gives them up, and gives a future for their deletion.
    fn make_room(&self) -> Option<BoxFuture<'static, ()>> {
        None
    }
}

#[derive(Default)]
pub(crate) struct Extensions(RwLock<Vec<Arc<dyn Extension>>>);

impl Extensions {
    pub(crate) fn get<T: Extension + Default>(&self) -> Arc<T> {
        let find = |all: &[Arc<dyn Extension>]| {
            all.iter().find_map(|extension| (extension.clone() as Arc<dyn Any + Send + Sync>).downcast().ok())
        };
        if let Some(extension) = find(&self.0.read().unwrap()) {
            return extension;
        }
        let mut all = self.0.write().unwrap();
        find(&all).unwrap_or_else(|| {
            let extension = Arc::<T>::default();
            all.push(extension.clone());
            extension
        })
    }

    /// The first answer that any extension has to `ask`.
    pub(crate) fn find<T>(&self, ask: impl Fn(&dyn Extension) -> Option<T>) -> Option<T> {
        let all = self.0.read().unwrap().clone();
        all.iter().find_map(|extension| ask(&**extension))
    }
}
