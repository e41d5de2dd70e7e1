//! When to try again. This is the only file that knows the `backoff` crate.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use backoff::backoff::Backoff;
use backoff::{ExponentialBackoff, ExponentialBackoffBuilder};

use crate::{Error, Result};

/// How often, and after what pauses, an operation is tried again when ZooKeeper cannot be reached.
///
/// Each attempt first waits up to the connection timeout for a connection. Answers such as "no such
/// node" are never retried. The default is `exponential_backoff(100 ms, 3)`.
///
/// ```
/// use std::time::Duration;
/// use zookeeper_framework::RetryPolicy;
///
/// let policy = RetryPolicy::exponential_backoff(Duration::from_millis(100), 4)
///     .with_cap(Duration::from_millis(500))
///     .with_jitter(0.0);
/// let pauses: Vec<_> = policy.pauses().map(|pause| pause.as_millis()).collect();
/// assert_eq!(pauses, [100, 200, 400, 500]);
/// ```
#[derive(Clone, Debug)]
pub struct RetryPolicy {
    base: Duration,
    growth: f64,
    cap: Duration,
    jitter: f64,
    limit: Limit,
}

#[derive(Clone, Debug)]
enum Limit {
    Retries(u32),
    Elapsed(Duration),
    None,
    Custom(Decide),
}

#[derive(Clone)]
struct Decide(Arc<dyn Fn(u32, Duration) -> Option<Duration> + Send + Sync>);

impl RetryPolicy {
    /// Up to `retries` retries, after pauses that start at `base` and double. They are capped at 30 s
    /// (or `base`, if longer) and have a jitter of 0.5.
    pub fn exponential_backoff(base: Duration, retries: u32) -> Self {
        let cap = base.max(Duration::from_secs(30));
        Self { base, growth: 2.0, cap, jitter: 0.5, limit: Limit::Retries(retries) }
    }

    /// Up to `retries` retries, each after `pause`.
    pub fn fixed(pause: Duration, retries: u32) -> Self {
        Self::steady(pause, Limit::Retries(retries))
    }

    /// A retry after each `pause`, until `limit` has passed since the operation began.
    pub fn until_elapsed(pause: Duration, limit: Duration) -> Self {
        Self::steady(pause, Limit::Elapsed(limit))
    }

    /// A retry after each `pause`, until the client is closed.
    pub fn forever(pause: Duration) -> Self {
        Self::steady(pause, Limit::None)
    }

    /// One attempt and no retry.
    pub fn never() -> Self {
        Self::fixed(Duration::ZERO, 0)
    }

    /// Your own policy. `decide` gets the number of retries so far and the time since the operation
    /// began, and returns the next pause, or `None` to give up. It must not block.
    pub fn custom(decide: impl Fn(u32, Duration) -> Option<Duration> + Send + Sync + 'static) -> Self {
        Self::steady(Duration::ZERO, Limit::Custom(Decide(Arc::new(decide))))
    }

    /// No pause is longer than `cap`, jitter included.
    #[must_use]
    pub fn with_cap(self, cap: Duration) -> Self {
        Self { cap, ..self }
    }

    /// Spreads each pause at random by up to this fraction of it, from 0 to 1, either way.
    /// A [`custom`](Self::custom) policy's pauses are not spread.
    #[must_use]
    pub fn with_jitter(self, jitter: f64) -> Self {
        Self { jitter, ..self }
    }

    /// The pauses of an operation whose attempts all fail at once. Empty if the policy is invalid.
    pub fn pauses(&self) -> impl Iterator<Item = Duration> {
        let mut schedule = self.validate().ok().map(|()| self.schedule());
        let mut elapsed = Duration::ZERO;
        std::iter::from_fn(move || {
            schedule.as_mut()?.next(elapsed).inspect(|&pause| elapsed = elapsed.saturating_add(pause))
        })
    }

    fn steady(pause: Duration, limit: Limit) -> Self {
        Self { base: pause, growth: 1.0, cap: Duration::MAX, jitter: 0.0, limit }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let Self { base, growth, cap, jitter, .. } = *self;
        let reason = if !(0.0..=1.0).contains(&jitter) {
            format!("the jitter is {jitter}, and must be from 0 to 1")
        } else if cap < base {
            format!("the cap of {cap:?} is below the first pause of {base:?}")
        } else if growth > 1.0 && base.is_zero() {
            format!("a base of {base:?} cannot grow")
        } else {
            return Ok(());
        };
        Err(Error::InvalidRetryPolicy { reason })
    }

    pub(crate) fn schedule(&self) -> Schedule<'_> {
        // The jitter is added after `backoff`'s cap, so that cap leaves room for it. Left to itself `backoff`
        // gives up after 15 minutes, counts no retries, and draws its jitter from a source with no seed.
        let room =
            Duration::try_from_secs_f64(self.cap.as_secs_f64() / (1.0 + self.jitter)).unwrap_or(self.cap);
        let backoff = ExponentialBackoffBuilder::new()
            .with_initial_interval(self.base)
            .with_multiplier(self.growth)
            .with_randomization_factor(0.0)
            .with_max_interval(room.max(self.base))
            .with_max_elapsed_time(None)
            .build();
        Schedule { policy: self, backoff, retries: 0 }
    }
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self::exponential_backoff(Duration::from_millis(100), 3)
    }
}

impl fmt::Debug for Decide {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// One operation's way through a policy.
pub(crate) struct Schedule<'a> {
    policy: &'a RetryPolicy,
    backoff: ExponentialBackoff,
    retries: u32,
}

impl Schedule<'_> {
    /// The pause before the next attempt, if there is to be one.
    pub(crate) fn next(&mut self, elapsed: Duration) -> Option<Duration> {
        let pause = match &self.policy.limit {
            Limit::Retries(most) if self.retries >= *most => None,
            Limit::Elapsed(limit) if elapsed >= *limit => None,
            Limit::Custom(Decide(decide)) => decide(self.retries, elapsed),
            _ => self.backoff.next_backoff().map(|pause| spread(pause, self.policy.jitter)),
        }?;
        self.retries = self.retries.saturating_add(1);
        Some(pause.min(self.policy.cap))
    }
}

/// Moves `pause` at random by up to the fraction `jitter` of it, either way.
fn spread(pause: Duration, jitter: f64) -> Duration {
    let factor = 1.0 + jitter * (2.0 * fastrand::f64() - 1.0);
    Duration::try_from_secs_f64(pause.as_secs_f64() * factor).unwrap_or(Duration::MAX)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const MS: Duration = Duration::from_millis(1);

    fn millis(policy: &RetryPolicy) -> Vec<u128> {
        policy.pauses().take(5).map(|pause| pause.as_millis()).collect()
    }

    #[test]
    fn each_policy_pauses_as_named() {
        assert_eq!(millis(&RetryPolicy::fixed(7 * MS, 2)), [7, 7]);
        assert_eq!(millis(&RetryPolicy::until_elapsed(4 * MS, 10 * MS)), [4, 4, 4]);
        assert_eq!(millis(&RetryPolicy::never()), []);
        assert_eq!(millis(&RetryPolicy::custom(|retries, _| (retries < 3).then(|| retries * MS))), [0, 1, 2]);
    }

    #[test]
    fn forever_outlasts_a_quarter_of_an_hour() {
        let policy = RetryPolicy::forever(MS);
        let mut schedule = policy.schedule();
        schedule.backoff.start_time = schedule.backoff.start_time.checked_sub(1_000_000 * MS).unwrap();
        assert!(schedule.next(1_000_000 * MS).is_some());
    }

    #[test]
    fn a_contradictory_policy_is_refused_with_its_value() {
        let policy = RetryPolicy::exponential_backoff(10 * MS, 1);
        for (policy, value) in [
            (policy.clone().with_jitter(f64::NAN), "NaN"),
            (policy.clone().with_jitter(-1.0), "-1"),
            (policy.with_cap(MS), "1ms"),
            (RetryPolicy::exponential_backoff(Duration::ZERO, 1), "0ns"),
        ] {
            assert!(policy.validate().unwrap_err().to_string().contains(value));
            assert_eq!(policy.pauses().count(), 0);
        }
    }

    #[test]
    fn the_longest_pauses_do_not_overflow() {
        assert_eq!(RetryPolicy::exponential_backoff(Duration::MAX, 3).pauses().count(), 3);
        assert_eq!(RetryPolicy::exponential_backoff(MS, 200).with_cap(Duration::MAX).pauses().count(), 200);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn backoff_keeps_its_count_its_cap_and_its_jitter(
            base in 1..1000u32, above in 0..100_000u32, retries in 0..80u32, jitter in 0.0..=1.0,
        ) {
            let (base, cap) = (base * MS, (base + above) * MS);
            let policy = RetryPolicy::exponential_backoff(base, retries).with_cap(cap).with_jitter(jitter);
            prop_assert_eq!(policy.pauses().count(), retries as usize);
            for (n, pause) in (0..).zip(policy.pauses()) {
                let middle = (base.as_secs_f64() * 2f64.powi(n)).min(cap.as_secs_f64() / (1.0 + jitter));
                prop_assert!(pause <= cap && pause.as_secs_f64() >= middle * (1.0 - jitter) - 1e-6);
            }
        }
    }
}
