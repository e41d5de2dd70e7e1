//! The changes to a service, as the difference between what a reader was told and what there is now.

use std::cmp::Ordering;
use std::sync::Arc;

use futures_util::{StreamExt, stream};

use crate::follow::{Snapshot, Snapshots};
use crate::{Changes, ServiceInstance};

/// A change to the instances that are in service. Their [node names](ServiceInstance::node_name) tell
/// them apart.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ServiceChange {
    /// The instance is new, or back in service.
    Added(ServiceInstance),
    /// The instance stays in service, and now has these details.
    Updated(ServiceInstance),
    /// The instance, given as it was last told, is gone or out of service.
    Removed(ServiceInstance),
}

/// The stream of [`ServiceWatch::changes`](crate::ServiceWatch::changes). It keeps the watch going,
/// sits out outages, and ends for good when the client is closed or the server refuses the watch.
///
/// Nothing piles up for a slow reader. It gets the net change, and so may not hear of an instance that
/// came and went.
pub type ServiceChanges = Changes<ServiceChange>;

/// The changes from one of `snapshots` to the next. The stream keeps `watch` alive.
pub(crate) fn between(snapshots: Snapshots, watch: impl Send + 'static) -> ServiceChanges {
    let batches = stream::unfold((snapshots, None, watch), |(mut snapshots, told, watch)| async move {
        if told.is_some() {
            snapshots.changed().await.ok()?;
        }
        let told: Arc<Snapshot> = told.unwrap_or_default();
        let now = snapshots.borrow_and_update().clone();
        Some((difference(&told.in_service, &now.in_service), (snapshots, Some(now), watch)))
    });
    Changes::new(batches.flat_map(stream::iter))
}

/// What turns `old` into `new`, both in the order of their node names. Removals come last, so that a
/// reader is not left with nothing while one instance replaces another.
fn difference(mut old: &[ServiceInstance], mut new: &[ServiceInstance]) -> Vec<ServiceChange> {
    let (mut changes, mut removed) = (Vec::new(), Vec::new());
    while let ([before, old_rest @ ..], [after, new_rest @ ..]) = (old, new) {
        match before.node_name().cmp(after.node_name()) {
            Ordering::Less => {
                removed.push(before);
                old = old_rest;
            }
            Ordering::Greater => {
                changes.push(ServiceChange::Added(after.clone()));
                new = new_rest;
            }
            Ordering::Equal => {
                changes.extend((before != after).then(|| ServiceChange::Updated(after.clone())));
                (old, new) = (old_rest, new_rest);
            }
        }
    }
    changes.extend(new.iter().cloned().map(ServiceChange::Added));
    changes.extend(removed.into_iter().chain(old).cloned().map(ServiceChange::Removed));
    changes
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(2181), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_changes_lead_from_the_old_instances_to_the_new_and_none_is_needless(
            old in prop::collection::btree_map("[a-h]", 1..3u16, 0..8),
            new in prop::collection::btree_map("[a-h]", 1..3u16, 0..8),
        ) {
            let template = ServiceInstance::new("orders", "host", 80);
            let instances = |ports: &BTreeMap<String, u16>| -> Vec<_> {
                ports.iter().map(|(id, &port)| template.clone().with_id(id).with_ssl_port(port)).collect()
            };
            let mut told = old.clone();
            for change in difference(&instances(&old), &instances(&new)) {
                match change {
                    ServiceChange::Added(it) => {
                        prop_assert_eq!(told.insert(it.id().into(), it.ssl_port().unwrap()), None);
                    }
                    ServiceChange::Updated(it) => {
                        let before = told.insert(it.id().into(), it.ssl_port().unwrap());
                        prop_assert!(before.is_some() && before != it.ssl_port());
                    }
                    ServiceChange::Removed(it) => prop_assert_eq!(told.remove(it.id()), it.ssl_port()),
                }
                prop_assert!(!told.is_empty() || new.is_empty());
            }
            prop_assert_eq!(told, new);
        }
    }
}
