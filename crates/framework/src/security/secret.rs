//! Text that must not be shown, and the files that it comes from.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::{invalid, invalid_because};
use crate::Result;

/// Room for a bundle of every public authority, and a quick end for `/dev/zero`.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// A password or a private key. It has no `Display`, and its `Debug` hides it.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// Reads a file, less any byte order mark and the line ends after the text. Spaces are kept.
    ///
    /// # Errors
    /// [`Error::InvalidSetting`](crate::Error::InvalidSetting) if the file cannot be read, is empty, is
    /// not UTF-8 or has over 1 MiB.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        Self::read("password file", path.as_ref())
    }

    pub(super) fn read(setting: &'static str, path: &Path) -> Result<Self> {
        let refuse = |reason: &str| invalid(setting, format!("cannot use {path:?}: {reason}"));
        if path.to_string_lossy().contains("-----BEGIN") {
            return Err(invalid(setting, "it must be the name of a file, and not its content"));
        }
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| invalid_because(setting, &format!("cannot use {path:?}"), error))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(refuse("it has over 1 MiB"));
        }
        match str::from_utf8(&bytes).map(Self::from_line) {
            Ok(secret) if secret.0.is_empty() => Err(refuse("it is empty")),
            Ok(secret) => Ok(secret),
            Err(_) => Err(refuse("it is not UTF-8 text")),
        }
    }

    pub(crate) fn from_line(line: &str) -> Self {
        line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).into()
    }

    pub(super) fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}
