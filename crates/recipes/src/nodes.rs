//! Reading nodes that may not exist.

use crate::{Client, Error, Result, Watch};

/// Turns "no such node" into `None`.
pub(crate) fn existing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::NoNode { .. }) => Ok(None),
        result => result.map(Some),
    }
}

/// The children of `path`, with a watch that fires when they change. A missing node has none.
pub(crate) async fn watch_children(client: &Client, path: &str) -> Result<(Vec<String>, Watch)> {
    loop {
        if let Some(listing) = existing(client.children_and_watch(path).await)? {
            return Ok(listing);
        }
        if let (None, created) = client.exists_and_watch(path).await? {
            return Ok((Vec::new(), created));
        }
    }
}
