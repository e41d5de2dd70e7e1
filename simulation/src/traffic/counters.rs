//! Counters that are raised by one. Each acknowledged raise counts once, and each refused one not at all.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use world::ensemble::inspect;
use zookeeper_recipes::{DistributedAtomicLong, Error, Result, SharedCount};

use super::{NAMESPACE, Turn};
use crate::checks;

const ATOMIC: &str = "/counters/atomic";
const SHARED: &str = "/counters/shared";

#[derive(Default)]
struct Raises {
    /// The values that callers were told they had raised the counter to.
    acknowledged: BTreeSet<i64>,
    /// Those that are under way, were cancelled, or ended in `OutcomeUnknown`.
    in_doubt: i64,
}

thread_local! {
    static RAISES: RefCell<BTreeMap<&'static str, Raises>> = const { RefCell::new(BTreeMap::new()) };
}

pub async fn atomic_long(turn: &Turn) -> Result<()> {
    let counter = DistributedAtomicLong::new(turn.client(), ATOMIC)?;
    match fastrand::u8(..4) {
        0 => {
            let seen = counter.get().await?;
            raise(ATOMIC, async { Ok(counter.compare_and_set(seen, seen + 1).await?.then_some(seen + 1)) })
                .await
        }
        1 => raise(ATOMIC, async { Ok(Some(counter.subtract(-1).await?.after)) }).await,
        _ => raise(ATOMIC, async { Ok(Some(counter.increment().await?.after)) }).await,
    }
}

pub async fn shared_count(turn: &Turn) -> Result<()> {
    let count = SharedCount::open(turn.client(), SHARED, 0).await?;
    for _ in 0..2 {
        let seen = count.get()?;
        let next = seen.value + 1;
        raise(SHARED, async { Ok(count.try_set(&seen, next).await?.then_some(next.into())) }).await?;
    }
    Ok(())
}

/// `attempt` gives the value that it raised the counter to, or `None` if another was first.
async fn raise(path: &'static str, attempt: impl Future<Output = Result<Option<i64>>>) -> Result<()> {
    RAISES.with_borrow_mut(|raises| raises.entry(path).or_default().in_doubt += 1);
    let result = attempt.await;
    RAISES.with_borrow_mut(|raises| {
        let raises = raises.entry(path).or_default();
        raises.in_doubt -= i64::from(!matches!(result, Err(Error::OutcomeUnknown { .. })));
        if let Ok(Some(value)) = result
            && (!raises.acknowledged.insert(value) || committed(path) < value)
        {
            checks::violation(format!("{path} was said to be raised to {value}: twice, or before it was"));
        }
    });
    result.map(drop)
}

fn committed(path: &str) -> i64 {
    let data = inspect::node(&[NAMESPACE, path].concat()).map(|(data, _)| data).unwrap_or_default();
    data.into_iter().fold(0, |value, byte| (value << 8) | i64::from(byte))
}

pub fn reset() {
    RAISES.take();
}

pub fn check_totals() {
    RAISES.with_borrow(|raises| {
        for (path, Raises { acknowledged, in_doubt }) in raises {
            let (total, certain) = (committed(path), acknowledged.len() as i64);
            if !(certain..=certain + in_doubt).contains(&total) {
                checks::violation(format!(
                    "{path} is {total} after {certain} raises, and {in_doubt} in doubt"
                ));
            }
        }
    });
}
