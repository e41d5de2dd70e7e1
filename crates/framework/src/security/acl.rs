//! Who may use a node.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::str::FromStr;
use std::sync::Arc;

use super::invalid;
use crate::path::NodePath;
use crate::platform::zk::{self, Permission};
use crate::{Error, Result};

/// What [`Acl::creator`] is taken to grow to, when the server puts the client's identities in its place.
const CREATOR_BYTES: usize = 256;

/// One entry of a node's access control list: what someone may do.
///
/// It parses from `scheme:id:permissions`, as in ZooKeeper's shell.
///
/// ```
/// use zookeeper_framework::{Acl, Permission};
///
/// assert_eq!("world:anyone:r".parse(), Ok(Acl::anyone(Permission::READ)));
/// assert_eq!("sasl:ann:cdrwa".parse(), Ok(Acl::new("sasl", "ann", Permission::ALL)));
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Acl(pub(crate) zk::Acl);

impl Acl {
    /// Allows the identity `id` of a scheme such as `sasl`, `digest`, `x509` or `ip`.
    pub fn new(scheme: &str, id: &str, permission: Permission) -> Self {
        Self(zk::Acl::new(permission, zk::AuthId::new(scheme, id)))
    }

    /// Allows everyone.
    pub fn anyone(permission: Permission) -> Self {
        Self::new("world", "anyone", permission)
    }

    /// Allows each identity that the creating client has proved: its user, and its certificate's subject.
    pub fn creator(permission: Permission) -> Self {
        Self::new("auth", "", permission)
    }

    /// The scheme of the identity.
    pub fn scheme(&self) -> &str {
        self.0.scheme()
    }

    /// The identity.
    pub fn id(&self) -> &str {
        self.0.id()
    }

    /// What it may do.
    pub fn permission(&self) -> Permission {
        self.0.permission()
    }

    /// The reason never quotes `text`, which may hold a password or its hash.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text.split_once(':').unwrap_or_default();
        let (id, letters) = rest.rsplit_once(':').unwrap_or_default();
        let permission = letters.trim().chars().try_fold(Permission::NONE, |all, letter| {
            Some(match letter.to_ascii_lowercase() {
                'c' => all | Permission::CREATE,
                'd' => all | Permission::DELETE,
                'r' => all | Permission::READ,
                'w' => all | Permission::WRITE,
                'a' => all | Permission::ADMIN,
                _ => return None,
            })
        });
        match permission {
            Some(permission) if permission != Permission::NONE && !scheme.trim().is_empty() => {
                Ok(Self::new(&scheme.trim().to_lowercase(), id.trim(), permission))
            }
            _ => Err("write scheme:id:permissions, as in world:anyone:r or auth::cdrwa".into()),
        }
    }
}

impl FromStr for Acl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text).map_err(|reason| invalid("ACL", reason))
    }
}

impl fmt::Debug for Acl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, permission) = (self.scheme(), self.permission());
        match self.id().split_once(':') {
            Some((user, _secret)) if matches!(scheme, "digest" | "auth") => {
                write!(f, "{scheme}:{user}:<secret>:{permission}")
            }
            _ => write!(f, "{scheme}:{}:{permission}", self.id()),
        }
    }
}

type Choose = dyn Fn(&str) -> Vec<Acl> + Send + Sync;

/// Chooses the ACL of each new node.
#[derive(Clone)]
pub(crate) struct AclProvider(Arc<Choose>);

impl AclProvider {
    pub(crate) fn new(choose: impl Fn(&str) -> Vec<Acl> + Send + Sync + 'static) -> Self {
        Self(Arc::new(choose))
    }

    pub(crate) fn choose(&self, path: &NodePath) -> Result<Vec<zk::Acl>> {
        // This may run in the task that keeps the session alive, which must not die of a user's bug.
        let reason = match catch_unwind(AssertUnwindSafe(|| self.0(path.full()))) {
            Ok(acl) if !acl.is_empty() => return Ok(acl.into_iter().map(|acl| acl.0).collect()),
            Ok(_) => "it has no entry",
            Err(_) => "the provider panicked",
        };
        Err(invalid("ACL", format!("for {:?}, {reason}", path.local())))
    }

    /// The bytes that `acl` takes in a request, or in the transaction that the servers make of it.
    pub(crate) fn size(acl: &[zk::Acl]) -> usize {
        let size = |entry: &zk::Acl| match entry.scheme() {
            "auth" => CREATOR_BYTES,
            scheme => 12 + scheme.len() + entry.id().len(),
        };
        acl.iter().map(size).sum()
    }
}

impl fmt::Debug for AclProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}
