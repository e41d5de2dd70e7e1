//! The ephemeral nodes that one session has, or may have. This serves two ends.
//!
//! **A budget.** The servers end a session in one transaction that names all its ephemeral nodes. If that is
//! too large, followers cannot read it and a server cannot load its own log. So a create is charged before it
//! is sent, and stays charged while it is in doubt.
//!
//! **Late creates.** A create that was left in a stalled server can be applied at any time until the session
//! ends, even after writes on later links. So a name that was given up unanswered is remembered as a stray,
//! and a node that turns up under it is deleted.

mod book;
mod recount;
mod strays;

use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use self::book::{Book, CreateId, LENGTH_BYTES};
pub(crate) use self::book::{LinkId, Listing, Mark};
use self::recount::Recounts;
pub(crate) use self::strays::Stray;
use self::strays::Strays;
use super::flow::Suspect;
use crate::path::NodePath;
use crate::platform::Instant;

/// The most that the server adds to a sequential node's name: ten digits, and a sign once its counter is spent.
const NUMBER_BYTES: usize = 11;

#[derive(Default)]
pub(crate) struct Ledger {
    pages: Mutex<(Book, Strays)>,
    pub(super) recounts: Recounts,
}

/// The ephemeral creates of one request. If it is dropped between sending and the answer, they are in doubt.
pub(super) struct Creates<'a> {
    ledger: &'a Ledger,
    /// Each with its weight.
    ids: Vec<(CreateId, usize)>,
    sent: OnceLock<(LinkId, Suspect)>,
}

impl Ledger {
    /// To be taken before a request is sent, and given back with its answer.
    pub(crate) fn mark(&self) -> Mark {
        self.lock().0.mark()
    }

    /// Notes creates by their paths and whether they are sequential.
    pub(super) fn begin<'a>(&self, creates: impl Iterator<Item = (&'a str, bool)>) -> Creates<'_> {
        let begin = |(path, is_sequential): (&str, bool)| {
            let number = if is_sequential { NUMBER_BYTES } else { 0 };
            (self.lock().0.begin(path), path.len() + number + LENGTH_BYTES)
        };
        Creates { ledger: self, ids: creates.map(begin).collect(), sent: OnceLock::new() }
    }

    /// A request that was sent at `sent` left no node at `path`. A late create must not bring it back.
    pub(crate) fn deleted(&self, path: &str, sent: Mark) {
        let (book, strays) = &mut *self.lock();
        if book.deleted(path, sent) {
            strays.add(book, path, Stray::Reusable);
        }
    }

    /// The unanswered create of the unique `name` turns out to have made `node`. Gives its request.
    pub(super) fn found(&self, name: &str, node: &str) -> Option<Suspect> {
        let (book, _) = &mut *self.lock();
        let request = book.request_for(name);
        book.settle_unique(name);
        book.created(node);
        request
    }

    /// The same path. If it is that of a known node, the two share their text.
    pub(crate) fn intern(&self, path: NodePath) -> NodePath {
        self.lock().0.path(path.full()).map(|full| path.with_full(full)).unwrap_or(path)
    }

    /// Has a node that turns up under `name` deleted.
    pub(crate) fn abandon(&self, name: &str, kind: Stray) {
        let (book, strays) = &mut *self.lock();
        strays.add(book, name, kind);
    }

    pub(super) fn listed(&self, prefix: &str, listing: &Listing, timeout: Duration) {
        self.lock().0.listed(prefix, listing, timeout, Instant::now());
    }

    pub(super) fn bytes(&self) -> usize {
        self.lock().0.bytes()
    }

    /// Whether a stray has been added since the last call.
    pub(super) fn has_new_strays(&self) -> bool {
        std::mem::take(&mut self.lock().1.has_news)
    }

    /// Where to look for strays: one prefix for all the ephemeral ones, and the names of the others.
    pub(super) fn strays(&self) -> Option<(Option<String>, Vec<String>)> {
        let (book, strays) = &mut *self.lock();
        strays.prune(book).then(|| (strays.common_prefix(), strays.persistent()))
    }

    /// The ephemeral strays that are known to exist.
    pub(super) fn stray_nodes(&self) -> Vec<String> {
        let (book, strays) = &mut *self.lock();
        strays.found(book)
    }

    pub(super) fn forget_stray(&self, name: &str) {
        self.lock().1.remove(name);
    }

    fn lock(&self) -> MutexGuard<'_, (Book, Strays)> {
        self.pages.lock().unwrap()
    }
}

impl Creates<'_> {
    /// Charges them all, unless that would take the session past `limit` bytes.
    pub(super) fn try_charge(&self, limit: usize) -> bool {
        if self.ids.is_empty() {
            return true;
        }
        let (book, _) = &mut *self.ledger.lock();
        let fits = book.bytes() + self.ids.iter().map(|(_, bytes)| bytes).sum::<usize>() <= limit;
        if fits {
            self.ids.iter().for_each(|(id, bytes)| book.charge(id, *bytes));
        }
        fits
    }

    pub(super) fn sent_on(&self, link_and_request: impl FnOnce() -> (LinkId, Suspect)) {
        if !self.ids.is_empty() {
            self.sent.get_or_init(link_and_request);
        }
    }

    /// The server made `nodes`, which are none if it refused.
    pub(super) fn answered<'a>(mut self, nodes: impl IntoIterator<Item = &'a str>) {
        if self.ids.is_empty() {
            return;
        }
        let (book, strays) = &mut *self.ledger.lock();
        self.ids.drain(..).for_each(|(id, _)| book.settle(&id));
        for node in nodes {
            book.created(node);
            strays.wanted_again(node);
        }
    }
}

impl Drop for Creates<'_> {
    fn drop(&mut self) {
        for (id, _) in &self.ids {
            let (book, strays) = &mut *self.ledger.lock();
            match self.sent.get() {
                None => book.settle(id),
                Some((link, request)) => {
                    book.sent_in(id, *request);
                    book.doubt(id, link.clone(), Instant::now());
                    strays.wanted_again(&id.0);
                }
            }
        }
    }
}
