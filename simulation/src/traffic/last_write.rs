//! A barrier and a value that one caller at a time writes. Each must stay as the last call that returned `Ok`
//! left it: no earlier write, whose reply was lost, may be applied after that.

use std::cell::RefCell;
use std::collections::VecDeque;

use world::ensemble::inspect;
use zookeeper_recipes::{DistributedAtomicLong, DistributedBarrier, Result};

use super::{NAMESPACE, Turn};
use crate::checks;

struct Written {
    path: String,
    is_barrier: bool,
    /// `None` if there is no node.
    data: Option<Vec<u8>>,
}

thread_local! {
    /// Those that nobody is writing. One whose write failed or was cancelled never comes back.
    static IDLE: RefCell<VecDeque<Written>> = const { RefCell::new(VecDeque::new()) };
}

pub async fn write(turn: &Turn) -> Result<()> {
    let mut node = IDLE.with_borrow_mut(VecDeque::pop_front).unwrap_or_else(|| Written {
        path: format!("/written/{}", fastrand::u32(..)),
        is_barrier: fastrand::bool(),
        data: None,
    });
    node.check();
    for _ in 0..2 {
        node.write(turn).await?;
    }
    IDLE.with_borrow_mut(|idle| idle.push_back(node));
    Ok(())
}

impl Written {
    async fn write(&mut self, turn: &Turn) -> Result<()> {
        let barrier = DistributedBarrier::new(turn.client(), &self.path)?;
        self.data = if !self.is_barrier {
            let value = fastrand::i64(..);
            DistributedAtomicLong::new(turn.client(), &self.path)?.set(value).await?;
            Some(value.to_be_bytes().into())
        } else if fastrand::bool() {
            barrier.set().await.map(|()| Some(Vec::new()))?
        } else {
            barrier.remove().await.map(|()| None)?
        };
        Ok(())
    }

    fn check(&self) {
        let Self { path, data, .. } = self;
        let found = inspect::node(&[NAMESPACE, path].concat()).map(|(data, _)| data);
        if found != *data {
            checks::violation(format!("{path} was left as {data:?}, and is {found:?}"));
        }
    }
}

pub fn reset() {
    IDLE.take();
}

pub fn check_all() {
    IDLE.take().iter().for_each(Written::check);
}
