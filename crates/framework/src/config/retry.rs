//! A retry policy as data.

use std::time::Duration;

use super::required;
use crate::{Error, Result, RetryPolicy};

const DEFAULT_PAUSE: Duration = Duration::from_millis(100);
const DEFAULT_RETRIES: u32 = 3;

/// The `retry` table of a [`Config`](super::Config). A key that its policy has no use for is an error.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RetryConfig {
    /// The kind of policy. Default: exponential.
    pub policy: Option<RetryKind>,
    /// The pause between attempts; the first one, if they grow. Default: 100 ms.
    pub pause: Option<Duration>,
    /// How many retries an exponential or fixed policy makes. Default: 3.
    pub retries: Option<u32>,
    /// How long [`RetryKind::UntilElapsed`] goes on, which requires it.
    pub limit: Option<Duration>,
    /// See [`RetryPolicy::with_cap`].
    pub cap: Option<Duration>,
    /// See [`RetryPolicy::with_jitter`].
    pub jitter: Option<f64>,
}

/// Which constructor of [`RetryPolicy`] a [`RetryConfig`] stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum RetryKind {
    /// `exponential`: [`RetryPolicy::exponential_backoff`].
    #[default]
    Exponential,
    /// `fixed`: [`RetryPolicy::fixed`].
    Fixed,
    /// `until_elapsed`: [`RetryPolicy::until_elapsed`].
    UntilElapsed,
    /// `forever`: [`RetryPolicy::forever`].
    Forever,
    /// `never`: [`RetryPolicy::never`].
    Never,
}

impl RetryKind {
    pub(super) const NAMES: &[(&str, Self)] = &[
        ("exponential", Self::Exponential),
        ("fixed", Self::Fixed),
        ("until_elapsed", Self::UntilElapsed),
        ("forever", Self::Forever),
        ("never", Self::Never),
    ];
}

impl RetryConfig {
    pub(super) fn or(self, fallback: Self) -> Self {
        if self.policy.is_some_and(|kind| kind != fallback.policy.unwrap_or_default()) {
            return self;
        }
        Self {
            policy: self.policy.or(fallback.policy),
            pause: self.pause.or(fallback.pause),
            retries: self.retries.or(fallback.retries),
            limit: self.limit.or(fallback.limit),
            cap: self.cap.or(fallback.cap),
            jitter: self.jitter.or(fallback.jitter),
        }
    }

    /// The policy that this describes.
    ///
    /// # Errors
    /// [`Error::InvalidRetryPolicy`], or [`Error::InvalidSetting`] for a missing limit.
    pub fn to_policy(&self) -> Result<RetryPolicy> {
        use RetryKind::*;
        let kind = self.policy.unwrap_or_default();
        let keys = [
            ("pause", self.pause.is_some(), kind != Never),
            ("retries", self.retries.is_some(), matches!(kind, Exponential | Fixed)),
            ("limit", self.limit.is_some(), kind == UntilElapsed),
            ("cap", self.cap.is_some(), kind != Never),
            ("jitter", self.jitter.is_some(), kind != Never),
        ];
        if let Some((key, ..)) = keys.iter().find(|&&(_, is_set, is_used)| is_set && !is_used) {
            let reason = format!("retry.{key} means nothing to the policy {kind:?}");
            return Err(Error::InvalidRetryPolicy { reason });
        }

        let pause = self.pause.unwrap_or(DEFAULT_PAUSE);
        let retries = self.retries.unwrap_or(DEFAULT_RETRIES);
        let mut policy = match kind {
            Exponential => RetryPolicy::exponential_backoff(pause, retries),
            Fixed => RetryPolicy::fixed(pause, retries),
            UntilElapsed => RetryPolicy::until_elapsed(pause, *required(&self.limit, "retry.limit")?),
            Forever => RetryPolicy::forever(pause),
            Never => RetryPolicy::never(),
        };
        if let Some(cap) = self.cap {
            policy = policy.with_cap(cap);
        }
        if let Some(jitter) = self.jitter {
            policy = policy.with_jitter(jitter);
        }
        policy.validate().map(|()| policy)
    }
}
