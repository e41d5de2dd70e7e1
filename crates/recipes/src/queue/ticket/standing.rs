//! How far a ticket has come, and every shortcut by which it may hold without listing its queue again.
//!
//! Nothing here touches the network.

use crate::queue::name::LAST_NUMBER;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::queue) enum Standing {
    /// Nobody has been seen ahead of it yet.
    New,
    Waiting,
    /// A listing showed nobody ahead who excludes it. This is the classic recipe, and the rest are shortcuts.
    Listed {
        is_first: bool,
        has_waited: bool,
    },
    /// Its number is 0, so its directory had no numbered node before it.
    NumberedZero,
    /// Its number follows that of our own last node, which had nobody ahead and which we have deleted. A watch
    /// shows that the directory has not been made anew since, so the numbers are from one count.
    NextAfterOwn,
    /// It has seen the deletion of all who excluded it, with its own node still there. Nobody joins ahead.
    HandedOver {
        is_reader: bool,
    },
    /// It is a read node in the place of our own write node, which held when it was made.
    BesideWriter,
}

impl Standing {
    /// That of a new node. `previous` is the number of our last, if all that
    /// [`NextAfterOwn`](Self::NextAfterOwn) says of that one is so.
    pub(super) fn on_joining(number: u32, previous: Option<u32>) -> Self {
        match number {
            0 => Self::NumberedZero,
            // The server's counter has stuck, and gives this number to everyone.
            LAST_NUMBER => Self::New,
            _ if previous == Some(number - 1) => Self::NextAfterOwn,
            _ => Self::New,
        }
    }

    pub(in crate::queue) fn is_granted(self) -> bool {
        !matches!(self, Self::New | Self::Waiting)
    }

    /// Whether it is known to have nobody ahead, not even a fellow reader.
    pub(super) fn is_first(self) -> bool {
        match self {
            Self::New | Self::Waiting | Self::BesideWriter => false,
            Self::NumberedZero | Self::NextAfterOwn => true,
            Self::Listed { is_first, .. } => is_first,
            Self::HandedOver { is_reader } => !is_reader,
        }
    }

    pub(super) fn has_waited(self) -> bool {
        matches!(self, Self::Waiting | Self::HandedOver { .. } | Self::Listed { has_waited: true, .. })
    }

    /// Whether it was first from the start.
    pub(super) fn is_uncontended(self) -> bool {
        matches!(
            self,
            Self::NumberedZero | Self::NextAfterOwn | Self::Listed { is_first: true, has_waited: false }
        )
    }
}

#[cfg(test)]
mod tests {
    use super::Standing::*;
    use super::*;

    #[test]
    fn only_the_first_number_and_the_one_after_our_own_skip_the_listing() {
        assert_eq!(Standing::on_joining(0, None), NumberedZero);
        assert_eq!(Standing::on_joining(8, Some(7)), NextAfterOwn);
        for (number, previous) in
            [(1, None), (9, Some(7)), (7, Some(7)), (LAST_NUMBER, Some(LAST_NUMBER - 1))]
        {
            assert_eq!(Standing::on_joining(number, previous), New);
        }
    }
}
