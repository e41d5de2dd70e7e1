//! Finds the requests that end their connection each time, so that they are not sent for ever.
//!
//! A server closes the connection, without a word, on a request that is over its `jute.maxbuffer`. Every
//! request in flight then fails alike, as in an outage. So each lost connection blames just one: the largest,
//! if none so large has ever been answered, and otherwise the one that was next to be answered. An answer
//! clears a request of all blame, and so does finding the node that it made.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Lane, Load, Route};
use crate::path::NodePath;
use crate::platform::Instant;

/// No server is set up to refuse a request of this size.
const HARMLESS_BYTES: usize = 1024;
const TRIES_IF_LARGE: usize = 3;
/// Bad luck can explain more here, so it takes more.
const TRIES_OTHERWISE: usize = 5;

/// A request, as far as blame goes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Suspect {
    pub(super) route: Route,
    pub(super) load: Load,
    pub(super) fingerprint: u64,
}

/// What a client's lost connections have been blamed on.
#[derive(Clone, Debug, Default)]
pub(crate) struct Suspects {
    largest_answered: usize,
    /// The size of each request that was blamed for its size.
    sizes: Vec<usize>,
    /// How often each other request was blamed, by fingerprint.
    others: BTreeMap<u64, usize>,
    /// When all blame is dropped, so that a mistake or a changed server does not count for ever.
    until: Option<Instant>,
}

impl Suspects {
    /// Notes a connection that ended with these requests unanswered, oldest first. Blame lasts for `memory`.
    pub(super) fn blame(&mut self, unanswered: &[Suspect], now: Instant, memory: Duration) {
        self.forget(now);
        let Some(first) = unanswered.first() else { return };
        match unanswered.iter().map(|suspect| suspect.load.request()).max() {
            Some(size) if size > self.largest_answered.max(HARMLESS_BYTES) => self.sizes.push(size),
            _ if first.can_be_given_up() => *self.others.entry(first.fingerprint).or_default() += 1,
            _ => return,
        }
        self.until = Some(now + memory);
    }

    pub(super) fn clear(&mut self, answered: Suspect) {
        self.largest_answered = self.largest_answered.max(answered.load.request());
        self.sizes.retain(|&size| size > self.largest_answered);
        self.others.remove(&answered.fingerprint);
    }

    /// Why `suspect` is not to be sent, if it is not.
    pub(super) fn verdict(&mut self, suspect: Suspect, now: Instant) -> Option<String> {
        self.forget(now);
        let size = suspect.load.request();
        if self.sizes.iter().filter(|&&blamed| blamed <= size).count() >= TRIES_IF_LARGE {
            return Some(format!(
                "the connection ended each of the {TRIES_IF_LARGE} times that a request of about {size} bytes \
                 was sent. If the servers' jute.maxbuffer is lower than that, raise it or send less, and give \
                 the client the same jute_maxbuffer"
            ));
        }
        let blamed = self.others.get(&suspect.fingerprint).copied().unwrap_or_default();
        // Within one call, the user's policy says how much bad luck to sit out.
        (blamed >= TRIES_OTHERWISE && suspect.can_be_given_up() && !suspect.route.is_retry_by_policy).then(|| {
            format!(
                "the connection ended each of the {TRIES_OTHERWISE} times that this request was sent. The \
                 network may be too slow for its data, or a server or a proxy may fail on it"
            )
        })
    }

    fn forget(&mut self, now: Instant) {
        if self.until.take_if(|until| *until <= now).is_some() {
            self.sizes.clear();
            self.others.clear();
        }
    }
}

impl Suspect {
    pub(super) fn new(route: Route, load: Load, path: &NodePath) -> Self {
        Self { route, load, fingerprint: load.fingerprint(path) }
    }

    /// A release, or the search for a node to delete, must outlast any run of bad luck.
    fn can_be_given_up(self) -> bool {
        matches!(self.route.lane, Lane::User | Lane::SessionReads) || matches!(self.load, Load::Store(_))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn request(lane: Lane, size: usize) -> Suspect {
        Suspect { route: lane.into(), load: Load::Plain(size), fingerprint: size as u64 }
    }

    /// Which of `requests` are refused after `losses` connections have ended with them in flight.
    fn refused(mut suspects: Suspects, requests: &[Suspect], losses: usize, later: Duration) -> Vec<bool> {
        let now = Instant::now();
        (0..losses).for_each(|_| suspects.blame(requests, now, MINUTE));
        requests.iter().map(|&request| suspects.verdict(request, now + later).is_some()).collect()
    }

    #[test]
    fn only_the_largest_is_refused_and_only_for_a_while() {
        let requests = [10, 9000, 5000].map(|size| request(Lane::User, size));
        assert_eq!(refused(Suspects::default(), &requests, 2, Duration::ZERO), [false; 3]);
        assert_eq!(refused(Suspects::default(), &requests, 9, Duration::ZERO), [false, true, false]);
        assert_eq!(refused(Suspects::default(), &requests, 9, MINUTE), [false; 3]);
    }

    #[test]
    fn where_no_size_is_new_only_the_first_is_refused() {
        let requests = [10, 9000].map(|size| request(Lane::User, size));
        let mut suspects = Suspects::default();
        suspects.clear(requests[1]);
        assert_eq!(refused(suspects.clone(), &requests, 4, Duration::ZERO), [false; 2]);
        assert_eq!(refused(suspects, &requests, 5, Duration::ZERO), [true, false]);
    }

    #[test]
    fn a_release_is_never_refused() {
        for lane in [Lane::Direct, Lane::SessionWrites, Lane::Cleanup] {
            assert_eq!(refused(Suspects::default(), &[request(lane, 200)], 100, Duration::ZERO), [false]);
        }
    }
}
