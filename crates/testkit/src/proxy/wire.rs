//! As much of ZooKeeper's encoding as the proxy needs.

/// The transaction id of a watch event.
pub(super) const EVENT_XID: i32 = -1;

/// How a stream divides into the units that are delivered whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Framing {
    /// Frames that begin with their length.
    Client,
    /// Bytes that mean nothing to the proxy.
    Opaque,
    /// A greeting from one member of an ensemble to another, and then opaque bytes.
    Election,
}

impl Framing {
    /// Takes the next unit off `bytes`, if all of it has arrived.
    pub(super) fn split<'a>(&mut self, bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
        let mut reader = Reader(bytes);
        let unit = match self {
            Self::Client => {
                let length = reader.buffer()?.len();
                &bytes[..4 + length]
            }
            Self::Opaque => reader.take(bytes.len().max(1))?,
            // The greeting carries the caller's real address, at which its peer would call back,
            // around the proxy. Given the older form, a bare id, the peer uses its own settings.
            Self::Election => {
                let (_version, id, _address) = (reader.long()?, reader.take(8)?, reader.buffer()?);
                *self = Self::Opaque;
                id
            }
        };
        *bytes = reader.0;
        Some(unit)
    }
}

/// Reads big-endian fields, and gives `None` at the end of the input.
pub(super) struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    /// Starts after the frame's length.
    pub(super) fn of_frame(frame: &'a [u8]) -> Self {
        Self(frame.get(4..).unwrap_or_default())
    }

    pub(super) fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    pub(super) fn flag(&mut self) -> Option<bool> {
        Some(self.take(1)? != [0])
    }

    pub(super) fn int(&mut self) -> Option<i32> {
        Some(i32::from_be_bytes(self.take(4)?.try_into().ok()?))
    }

    pub(super) fn long(&mut self) -> Option<i64> {
        Some(i64::from_be_bytes(self.take(8)?.try_into().ok()?))
    }

    /// A length or a count, where a negative one stands for null.
    pub(super) fn count(&mut self) -> Option<usize> {
        Some(self.int()?.try_into().unwrap_or(0))
    }

    pub(super) fn buffer(&mut self) -> Option<&'a [u8]> {
        let length = self.count()?;
        self.take(length)
    }

    pub(super) fn string(&mut self) -> Option<String> {
        Some(String::from_utf8_lossy(self.buffer()?).into_owned())
    }
}

/// Joins fields, and puts their length in front.
pub(super) fn frame(fields: &[&[u8]]) -> Vec<u8> {
    let body = fields.concat();
    [&(body.len() as u32).to_be_bytes()[..], &body].concat()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::{Framing, frame};
    use crate::Request;

    #[test]
    fn election_greeting_loses_its_address() {
        let id = 3_i64.to_be_bytes();
        let version = (-65_536_i64).to_be_bytes();
        let stream = [&version[..], &id, &frame(&[b"127.0.0.1:3888"]), b"vote"].concat();
        let (mut framing, mut rest) = (Framing::Election, &stream[..]);
        assert_eq!(framing.split(&mut &stream[..25]), None);
        assert_eq!(framing.split(&mut rest), Some(&id[..]));
        assert_eq!(framing.split(&mut rest), Some(&b"vote"[..]));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn frames_come_out_whole_however_the_stream_is_cut(
            bodies in vec(vec(any::<u8>(), 0..40), 0..10),
            chunk in 1..60_usize,
        ) {
            let sent: Vec<_> = bodies.iter().map(|body| frame(&[body])).collect();
            let (mut pending, mut received) = (Vec::new(), Vec::new());
            for chunk in sent.concat().chunks(chunk) {
                pending.extend_from_slice(chunk);
                let mut rest = &pending[..];
                while let Some(unit) = Framing::Client.split(&mut rest) {
                    received.push(unit.to_vec());
                }
                pending = rest.to_vec();
            }
            prop_assert_eq!(received, sent);
        }

        #[test]
        fn request_with_any_body_keeps_its_xid(
            xid: i32,
            code in -11..110_i32,
            body in vec(prop_oneof![Just(0), any::<u8>()], 0..60),
        ) {
            let parsed = Request::parse(&frame(&[&xid.to_be_bytes(), &code.to_be_bytes(), &body]));
            prop_assert_eq!(parsed.map(|(xid, _)| xid), Some(xid));
        }
    }
}
