//! What a request's own task already holds, and whether that lets it in.

use super::owner::Asker;
use super::seating::Seating;
use super::tenure::{Key, Standing, Tenure};
use super::{Entry, Part, Request};
use crate::queue::Mode;
use crate::{Error, Result};

/// Each index is that of a tenure.
pub(super) enum Reentry {
    /// The request is inside this tenure.
    Open(usize),
    /// It is inside this tenure, but a future beside it has gone further in.
    Crowded(usize),
    /// It is a read request from inside this writer's tenure.
    Downgrade(usize),
    /// It must queue like anyone else.
    Closed,
}

impl Part {
    /// The usual nested `acquire`, at the least cost. `false` leaves the decision to [`Part::enter`].
    pub(crate) fn try_nest(&self, key: Key, asker: &Asker<'_>) -> bool {
        self.in_open_tenure(key, asker, |tenure| tenure.push(key, asker)).is_some()
    }

    /// As [`try_nest`](Self::try_nest), for a guard.
    #[inline]
    pub(crate) fn try_reenter(&self, key: Key, asker: &Asker<'_>) -> Option<Entry> {
        self.in_open_tenure(key, asker, |tenure| Entry::new(tenure, key, asker))
    }

    /// The usual nested `release`. `false` leaves the decision to [`Part::release`].
    pub(crate) fn try_unnest(&self, key: Key, asker: &Asker<'_>) -> bool {
        self.gate.with(|seating| {
            let tenure = seating.tenures.last_mut();
            tenure.is_some_and(|tenure| tenure.is_open_to(self.terms.mode, asker) && tenure.pop_nested(key))
        })
    }

    #[inline]
    fn in_open_tenure<T>(&self, key: Key, asker: &Asker<'_>, f: impl FnOnce(&mut Tenure) -> T) -> Option<T> {
        let is_open = |tenure: &&mut Tenure| {
            key != Key::Owned && tenure.is_open_to(self.terms.mode, asker) && tenure.grant.is_held()
        };
        self.gate.with(|seating| seating.tenures.last_mut().filter(is_open).map(f))
    }

    #[inline]
    pub(super) fn reentry(
        &self,
        seating: &mut Seating,
        request: &Request,
        asker: &Asker<'_>,
    ) -> Result<Reentry> {
        let (mut found, mut is_reader) = (Reentry::Closed, false);
        for index in (0..seating.tenures.len()).rev() {
            let tenure = &mut seating.tenures[index];
            let standing = tenure.standing(asker);
            if standing == Standing::Outside || tenure.began > request.began {
                continue;
            }
            let (held, wanted) = (tenure.grant.terms.mode, self.terms.mode);
            if request.key == Key::Owned {
                is_reader |= (held, wanted) == (Mode::Read, Mode::Write) && tenure.grant.is_held();
                continue;
            }
            if let Err(lost) = tenure.grant.check() {
                if !std::mem::replace(&mut tenure.is_told, true) {
                    return Err(lost);
                }
                // The owner knows, and starts afresh. Its old node need not wait for it any longer.
                let seat = tenure.seat;
                seating.evict(seat);
                continue;
            }
            match (held, wanted, standing) {
                (Mode::Read, Mode::Read, _) => return Ok(Reentry::Open(index)),
                (_, _, Standing::Inside) if held == wanted => {
                    return Ok(Reentry::Open(index));
                }
                (Mode::Read, Mode::Write, _) => is_reader = true,
                (Mode::Write, Mode::Read, Standing::Inside) => found = Reentry::Downgrade(index),
                (_, _, Standing::Beside) => found = Reentry::Crowded(index),
                _ => {}
            }
        }
        match found {
            Reentry::Closed if is_reader => Err(Error::Upgrade { path: self.terms.path.clone() }),
            found => Ok(found),
        }
    }
}
