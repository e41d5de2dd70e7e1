//! Cuts between a holder's server and the rest of the ensemble. The holder's connection stays up.

use zookeeper_testkit::Ensemble;

use super::{short_lived, warned_in_time};
use crate::support::builder;

#[tokio::test]
async fn a_holder_on_a_follower_without_a_quorum_is_warned_in_time() {
    let ensemble = Ensemble::start().await;
    isolate_with_holder(&ensemble, ensemble.followers().await[0]).await;
}

#[tokio::test]
async fn a_holder_on_a_leader_that_is_cut_off_is_warned_in_time() {
    let ensemble = Ensemble::start().await;
    isolate_with_holder(&ensemble, ensemble.leader().await).await;
}

async fn isolate_with_holder(ensemble: &Ensemble, member: usize) {
    let on = |member| builder(ensemble.server(member % 3).connect_string());
    let rival = on(member + 1).connect().await.unwrap();
    let holder = short_lived(on(member)).connect().await.unwrap();
    warned_in_time(&holder, &rival, || ensemble.isolate(member)).await;
}
