//! The one classification of `zookeeper-client`'s errors.

use crate::Error;
use crate::path::NodePath;
use crate::platform::zk;

const THROTTLED: &str = "the server is overloaded, and turned the request away";

/// Whether a request can change anything.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Read,
    Write,
}

pub(super) fn classify(error: zk::Error, path: &NodePath, effect: Effect) -> Error {
    use zk::Error as E;
    let path = path.local().into();
    match error {
        E::NoNode => Error::NoNode { path },
        E::NodeExists => Error::NodeExists { path },
        E::NotEmpty => Error::NotEmpty { path },
        E::BadVersion => Error::BadVersion { path },
        E::NoAuth => Error::NoAuth { path },
        E::Unimplemented => Error::Refused {
            path,
            cause: "it lacks the operation (TTL nodes need extendedTypesEnabled=true)".into(),
        },
        E::NoChildrenForEphemerals
        | E::InvalidAcl
        | E::QuotaExceeded
        | E::BadArguments(_)
        | E::MarshallingError
        | E::UnmarshalError { .. }
        | E::UnexpectedErrorCode(_) => Error::Refused { path, cause: error.to_string() },
        // These two turn a request away before it is processed.
        E::Throttled => Error::ConnectionLoss { path, cause: THROTTLED.into() },
        E::NotReadOnly => Error::ConnectionLoss { path, cause: error.to_string() },
        // The rest are whatever ended the connection, given to each request in flight: `ConnectionLoss`
        // for a close, `Custom` for a reset or a timeout, `UnexpectedError` for a wire that we dropped.
        _ => {
            let cause =
                if matches!(error, E::UnexpectedError(_)) { E::ConnectionLoss } else { error }.to_string();
            match effect {
                Effect::Read => Error::ConnectionLoss { path, cause },
                Effect::Write => Error::OutcomeUnknown { path, cause },
            }
        }
    }
}

/// Whether a classified error is an overloaded server's answer, on a connection that is still good.
pub(super) fn is_throttled(error: &Error) -> bool {
    matches!(error, Error::ConnectionLoss { cause, .. } if cause == THROTTLED)
}

/// Whether a classified error came from the server, and not from the end of the connection.
pub(super) fn is_answer(error: &Error) -> bool {
    !matches!(error, Error::ConnectionLoss { .. } | Error::OutcomeUnknown { .. }) || is_throttled(error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_write_that_may_have_been_processed_is_in_doubt() {
        let classify = |error, effect| classify(error, &NodePath::top(), effect);
        for error in [zk::Error::ConnectionLoss, zk::Error::SessionMoved, zk::Error::SessionExpired] {
            assert!(matches!(classify(error.clone(), Effect::Write), Error::OutcomeUnknown { .. }));
            assert!(matches!(classify(error, Effect::Read), Error::ConnectionLoss { .. }));
        }
        assert!(matches!(classify(zk::Error::Throttled, Effect::Write), Error::ConnectionLoss { .. }));
    }
}
