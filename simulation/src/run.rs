//! One run: start the servers and the workers, let faults and calms take turns, and then wind down.

use std::hash::{DefaultHasher, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;

use world::ensemble::{self, inspect};
use world::machine::{set_scheduling_delay, sleep, up_to};

use crate::checks::{self, Counts};
use crate::faults;
use crate::plan::{Plan, one_in};
use crate::traffic::{self, Fleet};

pub struct Outcome {
    pub seed: u64,
    pub plan: Arc<Plan>,
    pub violations: Vec<String>,
    pub counts: Counts,
    /// Of every hold and every transaction, with their times.
    pub digest: u64,
}

pub fn run(seed: u64) -> Outcome {
    fastrand::seed(seed);
    let plan = Arc::new(Plan::draw());
    checks::begin(plan.clone());
    let story = || world::run(fastrand::u64(..), story(plan.clone()));
    // A panic has been noted as a violation already.
    let mut digest = catch_unwind(AssertUnwindSafe(story)).unwrap_or_default();
    let (violations, counts) = checks::verdict(&mut digest);
    Outcome { seed, plan, violations, counts, digest: digest.finish() }
}

async fn story(plan: Arc<Plan>) -> DefaultHasher {
    set_scheduling_delay(plan.scheduling_delay);
    let connect_string = ensemble::start(plan.ensemble);
    traffic::prepare(&plan, &connect_string).await;
    let fleet = Rc::new(Fleet::start(plan.clone(), connect_string));

    for _ in 0..plan.steps {
        sleep(up_to(if one_in(12) { 8 * plan.session_timeout } else { plan.beat })).await;
        faults::strike(&fleet).await;
        if !checks::recovery(&fleet).await {
            break;
        }
    }
    checks::wind_down(&fleet).await;

    let mut digest = DefaultHasher::new();
    checks::count("transactions", inspect::digest_log(&mut digest));
    digest
}
