//! What a request's own task already holds, and whether that lets it in.

use super::Part;
use super::owner::Asker;
use super::seating::Seating;
use super::tenure::{Key, Standing};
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
    /// Re-enters if the asker may, with no I/O. This is the whole of a nested `acquire`.
    #[inline]
    pub(crate) fn reenter(&self, key: Key, asker: &Asker<'_>) -> Result<bool> {
        self.gate.with(|seating| match self.reentry(seating, key, asker)? {
            Reentry::Open(index) => {
                seating.tenures[index].push(key, asker);
                Ok(true)
            }
            _ => Ok(false),
        })
    }

    #[inline]
    pub(super) fn reentry(
        &self,
        seating: &mut Seating,
        key: Key,
        asker: &Asker<'_>,
    ) -> Result<Reentry> {
        if key == Key::Owned {
            return Ok(Reentry::Closed);
        }
        let (mut found, mut is_reader) = (Reentry::Closed, false);
        for index in (0..seating.tenures.len()).rev() {
            let tenure = &mut seating.tenures[index];
            let standing = tenure.standing(asker);
            if standing == Standing::Outside {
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
            match (tenure.grant.terms.mode, self.terms.mode, standing) {
                (Mode::Read, Mode::Read, _) => return Ok(Reentry::Open(index)),
                (held, wanted, Standing::Inside) if held == wanted => {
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
