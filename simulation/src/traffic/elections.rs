//! Both kinds of election.

use std::ops::ControlFlow;

use zookeeper_recipes::{Hold, LeaderLatch, LeaderSelector, Result};

use super::Turn;
use super::paths::{LATCH, SELECTOR, lock};
use crate::checker::events::Mode::Exclusive;
use crate::plan::one_in;

pub async fn latch(turn: &Turn) -> Result<()> {
    let latch = LeaderLatch::join(turn.client(), &lock(turn.plan(), LATCH), "candidate")?;
    // After a loss the latch stands again by itself.
    loop {
        let term = latch.await_leadership().await?;
        turn.section(&term, Exclusive).await?;
        if term.is_held() {
            break;
        }
    }
    if one_in(3) { Ok(()) } else { latch.resign().await }
}

pub async fn selector(turn: &Turn) -> Result<()> {
    let selector = LeaderSelector::new(turn.client(), &lock(turn.plan(), SELECTOR), "candidate")?;
    if one_in(2) {
        return selector.lead(|term| async move { turn.section(&term, Exclusive).await }).await?;
    }
    let lead = |term: Hold| async move {
        match turn.section(&term, Exclusive).await {
            Ok(()) if one_in(3) => ControlFlow::Continue(()),
            result => ControlFlow::Break(result),
        }
    };
    selector.lead_repeatedly(lead).await?
}
