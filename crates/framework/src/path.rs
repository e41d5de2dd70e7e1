//! ZooKeeper paths: the server's rules, and how to make a path out of any text.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::Arc;

use crate::{Error, Result};

/// The longest path that is accepted, in bytes.
pub const MAX_BYTES: usize = 64 * 1024;

/// Checks `path` by the server's rules, which are stricter than `zookeeper-client`'s.
///
/// # Errors
/// [`Error::InvalidPath`], which says what is wrong.
pub fn validate(path: &str) -> Result<()> {
    validate_within(path, MAX_BYTES)
}

pub(crate) fn validate_within(path: &str, limit: usize) -> Result<()> {
    flaw(path, limit).map_or(Ok(()), |reason| Err(Error::InvalidPath { path: shortened(path), reason }))
}

/// The path of `parent`'s child `name`.
pub fn join(parent: &str, name: &str) -> String {
    [parent.trim_end_matches('/'), "/", name].concat()
}

/// Splits a path into its parent and its last segment.
pub fn split(path: &str) -> (&str, &str) {
    match path.rsplit_once('/') {
        Some(("", name)) => ("/", name),
        Some(parts) => parts,
        None => ("/", path),
    }
}

/// Turns any text into one path segment. Different keys give different segments.
///
/// A key that is a valid segment and has no `%` stays as it is. Otherwise `%`, `/`, the characters that
/// ZooKeeper forbids and the dots of `.` and `..` become `%XX` for each UTF-8 byte. The empty key is `%`.
///
/// ```
/// use zookeeper_framework::path::segment;
///
/// assert_eq!(segment("ann@example.com"), "ann@example.com");
/// assert_eq!(segment("a/b"), "a%2Fb");
/// assert_eq!(segment(".."), "%2E%2E");
/// ```
pub fn segment(key: &str) -> Cow<'_, str> {
    let needs_escape = |c| matches!(c, '%' | '/') || is_forbidden(c) || is_relative(key);
    if key.is_empty() {
        return "%".into();
    }
    if !key.contains(needs_escape) {
        return key.into();
    }
    let mut segment = String::new();
    for c in key.chars() {
        if needs_escape(c) {
            for byte in c.encode_utf8(&mut [0; 4]).bytes() {
                let _ = write!(segment, "%{byte:02X}");
            }
        } else {
            segment.push(c);
        }
    }
    segment.into()
}

/// Undoes [`segment`]. A name that it could not have made is its own key.
pub fn key(name: &str) -> String {
    let unescaped = || {
        let mut parts = name.split('%');
        let mut bytes = parts.next()?.as_bytes().to_vec();
        for part in parts.filter(|part| !part.is_empty()) {
            let (digits, rest) = part.split_at_checked(2)?;
            bytes.push(u8::from_str_radix(digits, 16).ok()?);
            bytes.extend_from_slice(rest.as_bytes());
        }
        String::from_utf8(bytes).ok()
    };
    unescaped().filter(|key| segment(key) == name).unwrap_or_else(|| name.into())
}

/// Turns a namespace or chroot, with or without its slashes, into a prefix: `/a/b`, or nothing.
pub(crate) fn prefix(text: &str) -> Result<String, String> {
    match trimmed(text).trim_matches('/') {
        "" => Ok(String::new()),
        inner => {
            let prefix = format!("/{inner}");
            flaw(&prefix, MAX_BYTES).map_or(Ok(prefix), Err)
        }
    }
}

/// A setting without the white space and byte order mark that editors leave around it.
pub(crate) fn trimmed(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

fn flaw(path: &str, limit: usize) -> Option<String> {
    if path.len() > limit {
        return Some(format!("it has {} bytes, and the limit is {limit}", path.len()));
    }
    if let Some(c) = path.chars().find(|&c| is_forbidden(c)) {
        return Some(format!("ZooKeeper forbids the character {c:?}"));
    }
    let reason = match path.strip_prefix('/') {
        None => "it must start with a slash",
        Some("") => return None,
        Some(rest) if rest.ends_with('/') => "it must not end with a slash",
        Some(rest) if rest.split('/').any(str::is_empty) => "it has an empty segment",
        Some(rest) if rest.split('/').any(is_relative) => "`.` and `..` are not allowed",
        Some(_) => return None,
    };
    Some(reason.into())
}

/// The server checks UTF-16 units, so it refuses all that is outside the Basic Multilingual Plane.
fn is_forbidden(c: char) -> bool {
    matches!(c, '\0'..='\u{1f}' | '\u{7f}'..='\u{9f}' | '\u{e000}'..='\u{f8ff}' | '\u{fff0}'..)
}

fn is_relative(segment: &str) -> bool {
    matches!(segment, "." | "..")
}

fn shortened(path: &str) -> String {
    path.char_indices().nth(200).map_or_else(|| path.into(), |(end, _)| format!("{}…", &path[..end]))
}

/// A valid path as the server knows it, which remembers where the caller's part begins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct NodePath {
    full: Arc<str>,
    root_len: usize,
}

impl NodePath {
    pub(crate) fn new(root: &str, path: &str) -> Result<Self> {
        validate(path)?;
        let full = if path == "/" && !root.is_empty() { root.into() } else { [root, path].concat().into() };
        Ok(Self { full, root_len: root.len() })
    }

    /// The server's own root.
    pub(crate) fn top() -> Self {
        Self { full: "/".into(), root_len: 0 }
    }

    /// Another path that the server gave us, seen from the same namespace.
    pub(crate) fn with_full(&self, full: impl Into<Arc<str>>) -> Self {
        Self { full: full.into(), root_len: self.root_len }
    }

    pub(crate) fn full(&self) -> &str {
        &self.full
    }

    /// The same as [`full`](Self::full), and no copy of it.
    pub(crate) fn shared(&self) -> Arc<str> {
        self.full.clone()
    }

    /// The path without the namespace. The namespace's own nodes read as `/`.
    pub(crate) fn local(&self) -> &str {
        if self.is_root() { "/" } else { &self.full[self.root_len..] }
    }

    /// Whether this is the namespace's node or one above it.
    pub(crate) fn is_root(&self) -> bool {
        self.full.len() <= self.root_len.max(1)
    }

    pub(crate) fn root(&self) -> Self {
        self.with_full(&self.full[..self.root_len.max(1)])
    }

    pub(crate) fn parent(&self) -> Self {
        self.with_full(split(&self.full).0)
    }

    /// The node that is `height` levels above this one.
    pub(crate) fn ancestor(&self, height: usize) -> Self {
        self.with_full((0..height).fold(self.full(), |path, _| split(path).0))
    }

    /// How many levels it is below the server's own root.
    pub(crate) fn depth(&self) -> usize {
        self.full.trim_end_matches('/').matches('/').count()
    }

    pub(crate) fn name(&self) -> &str {
        split(&self.full).1
    }

    pub(crate) fn child(&self, name: &str) -> Self {
        self.with_full(join(&self.full, name))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_name_that_no_key_gives_is_its_own_key() {
        for name in ["50%", "%41", "%zz", "%2f", "%€", "%FF"] {
            assert_eq!(key(name), name);
        }
    }

    #[test]
    fn paths_that_the_server_refuses_are_refused() {
        for path in
            ["", "a", "/a/", "//", "/a//b", "/.", "/a/..", "/a/./b", "/\0", "/🔒", "/\u{e000}", "/\u{85}"]
        {
            assert!(matches!(validate(path), Err(Error::InvalidPath { .. })), "{path:?}");
        }
        for path in ["/", "/a", "/a/.b", "/...", "/a b/ü/鍵"] {
            assert_eq!(validate(path), Ok(()));
        }
    }

    #[test]
    fn an_endless_path_gets_a_short_message() {
        let message = validate(&"/a".repeat(MAX_BYTES)).unwrap_err().to_string();
        assert!(message.len() < 300 && message.contains("limit is 65536"), "{message}");
    }

    #[test]
    fn a_namespace_works_with_or_without_its_slashes() {
        for text in ["a/b", "/a/b", "a/b/", "\u{feff} /a/b/\r\n"] {
            assert_eq!(prefix(text).unwrap(), "/a/b");
        }
        assert_eq!(prefix("/").unwrap(), "");
        assert!(prefix("a/../b").is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_key_is_one_valid_segment_and_can_be_read_back(key in "(?s:.{0,8})|[./%2EF]{0,4}") {
            let segment = segment(&key);
            prop_assert!(!segment.contains('/') && !segment.is_empty());
            prop_assert_eq!(validate(&join("/", &segment)), Ok(()));
            prop_assert_eq!(super::key(&segment), key.as_str());
        }

        #[test]
        fn no_path_leaves_its_namespace(path in "[/.a]{0,8}") {
            if let Ok(node) = NodePath::new("/shop", &path) {
                prop_assert!(node.full() == "/shop" || node.full().starts_with("/shop/"));
                prop_assert!(!node.full().split('/').any(is_relative));
                prop_assert_eq!(node.local(), path);
            }
        }
    }
}
