//! The ways in which `zklock` ends.

use std::fmt::Display;
use std::io;

use nix::sys::signal::Signal;
use zookeeper_recipes::Error;

// Those of sysexits.h, as in flock(1), and then the shell's.
pub(crate) const USAGE: u8 = 64;
pub(crate) const UNREACHABLE: u8 = 69;
pub(crate) const REFUSED: u8 = 70;
pub(crate) const SYSTEM: u8 = 71;
pub(crate) const OUTPUT: u8 = 74;
pub(crate) const LOST: u8 = 75;
pub(crate) const DENIED: u8 = 77;
pub(crate) const SETTINGS: u8 = 78;
pub(crate) const NOT_EXECUTABLE: u8 = 126;
pub(crate) const NOT_FOUND: u8 = 127;

/// An end that needs no explanation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Code(u8),
    /// The command died of this signal, or `zklock` got it while it waited.
    Signal(i32),
}

impl Exit {
    pub(crate) const SUCCESS: Self = Self::Code(0);
    pub(crate) const INTERRUPTED: Self = Self::Signal(Signal::SIGINT as i32);

    pub(crate) fn code(self) -> u8 {
        match self {
            Self::Code(code) => code,
            Self::Signal(number) => 128 | number as u8,
        }
    }
}

/// An end with a message for standard error.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) code: u8,
    pub(crate) message: String,
}

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

impl Failure {
    pub(crate) fn new(code: u8, message: impl Display) -> Self {
        Self { code, message: message.to_string() }
    }

    /// For `map_err`, where the operating system would not let us do `what`.
    pub(crate) fn cannot<E: Into<io::Error>>(what: &str) -> impl FnOnce(E) -> Self {
        move |error| Self::new(SYSTEM, format_args!("cannot {what}: {}", error.into()))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::InvalidPath { .. } | Error::TooLarge { .. } => USAGE,
            Error::InvalidNamespace { .. }
            | Error::InvalidConnectString { .. }
            | Error::InvalidRetryPolicy { .. }
            | Error::InvalidSetting { .. } => SETTINGS,
            Error::Unreachable { .. }
            | Error::ConnectionLoss { .. }
            | Error::OutcomeUnknown { .. }
            | Error::SessionExpired { .. } => UNREACHABLE,
            Error::AuthFailed { .. } | Error::NoAuth { .. } => DENIED,
            Error::LockLost { .. } => LOST,
            _ => REFUSED,
        };
        Self::new(code, error)
    }
}
