//! Which ephemeral nodes a session has or may get, and what their paths weigh. Nothing here does I/O.
//!
//! Replies are handled by many tasks, in any order. So each fact carries the time at which it was noted, and
//! an answer overrules only what was known when its request was sent. The count can be too high until the next
//! listing, but not too low.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::connection::flow::Suspect;
use crate::platform::Instant;

/// What a path takes in the transaction that ends a session, besides its own bytes.
pub(super) const LENGTH_BYTES: usize = 4;

/// For how long a create in doubt counts, in a session with this `timeout`. It must stop counting, or one lost
/// connection could leave a session unable to create for good. A leader drops a server that stalls, and its writes
/// with it, after `syncLimit` ticks, which is usually 5. No session is shorter than two ticks, so this allows for
/// 60. The least of a minute is for servers whose `minSessionTimeout` has been lowered.
fn doubt_counts_for(timeout: Duration) -> Duration {
    (timeout * 30).max(Duration::from_secs(60))
}

/// A point in the order of what the book has noted.
pub(crate) type Mark = u64;

/// The path that a create asked for, without any number, and when it began.
pub(super) type CreateId = (String, Mark);

/// Tells one connection from another, and keeps none alive.
pub(crate) type LinkId = Weak<dyn Send + Sync>;

#[derive(Default)]
pub(super) struct Book {
    clock: Mark,
    /// The nodes that were last known to exist, and since when.
    nodes: BTreeMap<Arc<str>, Mark>,
    unanswered: BTreeMap<CreateId, Create>,
    /// The weight of both together.
    bytes: usize,
}

#[derive(Default)]
struct Create {
    bytes: usize,
    /// `None` while its answer is awaited.
    doubt: Option<Doubt>,
    /// The request that it went out in.
    request: Option<Suspect>,
}

struct Doubt {
    link: LinkId,
    noted: Mark,
    since: Instant,
}

impl Book {
    pub(super) fn mark(&mut self) -> Mark {
        self.clock += 1;
        self.clock
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Notes a create that is about to be sent. It weighs nothing until it is charged.
    pub(super) fn begin(&mut self, path: &str) -> CreateId {
        let id = (path.to_owned(), self.mark());
        self.unanswered.insert(id.clone(), Create::default());
        id
    }

    pub(super) fn charge(&mut self, id: &CreateId, bytes: usize) {
        if let Some(create) = self.unanswered.get_mut(id) {
            create.bytes += bytes;
            self.bytes += bytes;
        }
    }

    /// The create was answered, or was never sent.
    pub(super) fn settle(&mut self, id: &CreateId) {
        self.bytes -= self.unanswered.remove(id).map_or(0, |create| create.bytes);
    }

    /// The create went out on `link`, and its answer will not be seen.
    pub(super) fn doubt(&mut self, id: &CreateId, link: LinkId, since: Instant) {
        let noted = self.mark();
        if let Some(create) = self.unanswered.get_mut(id) {
            create.doubt = Some(Doubt { link, noted, since });
        }
    }

    pub(super) fn sent_in(&mut self, id: &CreateId, request: Suspect) {
        if let Some(create) = self.unanswered.get_mut(id) {
            create.request = Some(request);
        }
    }

    /// The unanswered request that had a create of `path`.
    pub(super) fn request_for(&self, path: &str) -> Option<Suspect> {
        self.creates_of(path).find_map(|(_, create)| create.request)
    }

    /// The one create that was ever sent for `path` has been applied.
    pub(super) fn settle_unique(&mut self, path: &str) {
        let ids: Vec<_> = self.creates_of(path).map(|(id, _)| id.clone()).collect();
        ids.iter().for_each(|id| self.settle(id));
    }

    pub(super) fn created(&mut self, node: &str) {
        let mark = self.mark();
        if self.nodes.insert(node.into(), mark).is_none() {
            self.bytes += weight(node);
        }
    }

    /// A request that was sent at `sent` left no node at `path`. `false` if one has been created since.
    pub(super) fn deleted(&mut self, path: &str, sent: Mark) -> bool {
        match self.nodes.get(path) {
            Some(&created) if created > sent => return false,
            Some(_) => self.bytes -= weight(path),
            None => return true,
        }
        self.nodes.remove(path);
        true
    }

    /// Takes in the server's list of the session's nodes that start with `prefix`.
    pub(super) fn listed(&mut self, prefix: &str, listing: &Listing, timeout: Duration, now: Instant) {
        let Listing { paths, link, sent } = listing;
        let gone: Vec<_> =
            self.nodes_from(prefix).filter(|node| !paths.contains(&***node)).cloned().collect();
        for node in gone {
            self.deleted(&node, *sent);
        }
        for node in paths {
            if !self.nodes.contains_key(node.as_str()) {
                self.created(node);
            }
        }
        self.unanswered.retain(|(path, _), Create { bytes, doubt, .. }| {
            let Some(doubt) = doubt else { return true };
            // A link serves requests in order, so the listing shows what came of its own earlier ones.
            let is_settled = doubt.link.ptr_eq(link) && doubt.noted < *sent && path.starts_with(prefix);
            if is_settled || now.duration_since(doubt.since) >= doubt_counts_for(timeout) {
                self.bytes -= std::mem::take(bytes);
            }
            !is_settled
        });
    }

    /// The known nodes whose paths start with `prefix`, in order.
    pub(super) fn nodes_from<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a Arc<str>> {
        self.nodes
            .range::<str, _>((Bound::Included(prefix), Bound::Unbounded))
            .map(|(node, _)| node)
            .take_while(move |n| n.starts_with(prefix))
    }

    /// The book's own copy of a known node's path.
    pub(super) fn path(&self, node: &str) -> Option<Arc<str>> {
        self.nodes.get_key_value(node).map(|(path, _)| path.clone())
    }

    /// Whether a create of `path` may yet be applied.
    pub(super) fn is_unanswered(&self, path: &str) -> bool {
        !self.unanswered.is_empty() && self.creates_of(path).next().is_some()
    }

    /// Whether someone waits for the answer to a create of `path`.
    pub(super) fn is_awaited(&self, path: &str) -> bool {
        self.creates_of(path).any(|(_, create)| create.doubt.is_none())
    }

    fn creates_of(&self, path: &str) -> impl Iterator<Item = (&CreateId, &Create)> {
        self.unanswered.range((path.to_owned(), 0)..=(path.to_owned(), Mark::MAX))
    }
}

/// A server's answer to which ephemeral nodes the session has.
pub(crate) struct Listing {
    pub(crate) paths: BTreeSet<String>,
    pub(crate) link: LinkId,
    pub(crate) sent: Mark,
}

fn weight(node: &str) -> usize {
    node.len() + LENGTH_BYTES
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use proptest::prelude::*;

    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(10);

    fn new_link() -> LinkId {
        Arc::downgrade(&Arc::new(())) as _
    }

    fn list(book: &mut Book, link: &LinkId, paths: &[&str], now: Instant) {
        let paths = paths.iter().map(|&path| path.into()).collect();
        let listing = Listing { paths, link: link.clone(), sent: book.mark() };
        book.listed("/", &listing, TIMEOUT, now);
    }

    #[test]
    fn a_doubt_counts_until_its_own_link_answers_or_thirty_timeouts_have_passed() {
        let (mut book, old, new, now) = (Book::default(), new_link(), new_link(), Instant::now());
        for (path, link) in [("/lost", &old), ("/cancelled", &new)] {
            let id = book.begin(path);
            book.charge(&id, 100);
            book.doubt(&id, link.clone(), now);
        }
        list(&mut book, &new, &[], now + 29 * TIMEOUT);
        assert_eq!((book.bytes(), book.is_unanswered("/cancelled")), (100, false));
        list(&mut book, &new, &[], now + 30 * TIMEOUT);
        assert_eq!((book.bytes(), book.is_unanswered("/lost")), (0, true));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        /// The server applies the requests in order, and the client takes their answers up in any order.
        #[test]
        fn the_count_is_never_too_low_and_a_listing_makes_it_exact(
            requests in prop::collection::vec((0..3, "/a{1,3}", any::<u8>()), 0..12),
        ) {
            let (mut book, link, now) = (Book::default(), new_link(), Instant::now());
            let (mut server, mut answers) = (BTreeSet::new(), Vec::new());
            for (kind, path, turn) in requests {
                let (id, sent) = (book.begin(&path), book.mark());
                match kind {
                    0 => {
                        book.charge(&id, weight(&path));
                        server.insert(path.clone());
                    }
                    1 => drop(server.remove(&path)),
                    _ => {}
                }
                answers.push((kind, id, Listing { paths: server.clone(), link: link.clone(), sent }));
                while turn % 2 == 0 && !answers.is_empty() {
                    let (kind, id, listing) = answers.swap_remove(usize::from(turn / 2) % answers.len());
                    book.settle(&id);
                    match kind {
                        0 => book.created(&id.0),
                        1 => drop(book.deleted(&id.0, listing.sent)),
                        _ => book.listed("/", &listing, TIMEOUT, now),
                    }
                    prop_assert!(book.bytes() >= server.iter().map(|node| weight(node)).sum());
                }
            }
            answers.iter().for_each(|(_, id, _)| book.settle(id));
            list(&mut book, &link, &server.iter().map(String::as_str).collect::<Vec<_>>(), now);
            prop_assert_eq!(book.bytes(), server.iter().map(|node| weight(node)).sum::<usize>());
        }
    }
}
