//! Who is measured.

use clap::ValueEnum;
use peers::Language;

use crate::workload::{Recipe, Workload};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Contender {
    /// This library with its defaults, through `acquire` and `release`
    Ours,
    /// This library, through `lock` and `unlock`
    Lock,
    /// This library, through `with_lock`
    WithLock,
    /// This library, with a node for every acquisition
    Strict,
    /// Not a safe lock: one listing and one watch a cycle, and no checks
    Unchecked,
    /// Apache Curator
    Curator,
    /// go-zookeeper
    Go,
    /// kazoo
    Kazoo,
    /// zookeeper-client, with its own lock
    Bare,
}

impl Contender {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Ours => "Ours",
            Self::Lock => "Ours, `lock`",
            Self::WithLock => "Ours, `with_lock`",
            Self::Strict => "Ours, strict",
            Self::Unchecked => "No checks",
            Self::Curator => "Curator",
            Self::Go => "go-zookeeper",
            Self::Kazoo => "kazoo",
            Self::Bare => "zookeeper-client",
        }
    }

    /// The language of its child process, unless it runs in this one.
    pub(crate) fn language(self) -> Option<Language> {
        match self {
            Self::Curator => Some(Language::Java),
            Self::Go => Some(Language::Go),
            Self::Kazoo => Some(Language::Python),
            _ => None,
        }
    }

    pub(crate) fn is_peer(self) -> bool {
        self == Self::Bare || self.language().is_some()
    }

    pub(crate) fn supports(self, workload: &Workload) -> bool {
        match (self, workload.recipe) {
            (Self::Go | Self::Kazoo | Self::Bare, Recipe::Mutex) => workload.nested == 0,
            (Self::Unchecked, Recipe::Mutex) => matches!(workload.tasks[..], [1, _, ..]),
            (_, Recipe::Mutex) => true,
            (_, Recipe::Node(_)) => matches!(self, Self::Ours | Self::Bare),
            _ => matches!(self, Self::Ours | Self::Curator),
        }
    }
}
