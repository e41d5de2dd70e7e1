//! One server's nodes. Every server applies the same transactions in the same order.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use zookeeper_client::{
    CreateMode, Error, EventType, MultiReadResult, MultiWriteError, MultiWriteResult, Stat,
};

use super::log::Stamp;
use super::node::Node;
use super::protocol::{Op, Read, SessionId};

/// What a transaction did, in the order in which watches hear of it.
pub(super) type Changes = Vec<(EventType, String)>;

pub(super) struct Tree {
    nodes: FxHashMap<String, Node>,
    /// Apart from the nodes, so that those are cheap to save and put back.
    children: FxHashMap<String, BTreeSet<String>>,
}

/// The nodes that a transaction has replaced so far, and what it has done.
#[derive(Default)]
struct Work {
    saved: Vec<(String, Option<Node>)>,
    changes: Changes,
}

impl Tree {
    /// `config` is the list of the ensemble's members.
    pub(super) fn new(config: &str) -> Self {
        let root = Node::new(&Stamp::default(), &[], CreateMode::Persistent);
        let mut tree =
            Self { nodes: FxHashMap::from_iter([("/".into(), root)]), children: FxHashMap::default() };
        let create = |(path, data): (&str, &str)| Op::Create {
            path: path.into(),
            data: data.into(),
            mode: CreateMode::Persistent,
        };
        tree.write(&Stamp::default(), &[("/zookeeper", ""), ("/zookeeper/config", config)].map(create))
            .unwrap();
        tree
    }

    pub(super) fn read(&self, read: &Read) -> MultiReadResult {
        let (Read::Data(path) | Read::Exists(path) | Read::Children(path)) = read;
        match (self.nodes.get(path), read) {
            (None, _) => MultiReadResult::Error { err: Error::NoNode },
            (Some(_), Read::Children(_)) => MultiReadResult::Children {
                children: self.children.get(path).into_iter().flatten().cloned().collect(),
            },
            (Some(node), _) => MultiReadResult::Data { data: node.data.to_vec(), stat: node.stat },
        }
    }

    /// The nodes that `is_wanted` picks, in order of path.
    pub(super) fn select(&self, is_wanted: impl Fn(&Node) -> bool) -> BTreeMap<String, Stat> {
        let wanted = self.nodes.iter().filter(|(_, node)| is_wanted(node));
        wanted.map(|(path, node)| (path.clone(), node.stat)).collect()
    }

    /// Applies all of `ops`, or none.
    pub(super) fn write(
        &mut self,
        stamp: &Stamp,
        ops: &[Op],
    ) -> Result<(Vec<MultiWriteResult>, Changes), MultiWriteError> {
        let mut work = Work::default();
        let apply = |(index, op)| {
            self.apply(stamp, op, &mut work)
                .map_err(|source| MultiWriteError::OperationFailed { index, source })
        };
        match ops.iter().enumerate().map(apply).collect() {
            Ok(results) => Ok((results, work.changes)),
            Err(error) => {
                work.saved.into_iter().rev().for_each(|(path, node)| _ = self.put(&path, node));
                Err(error)
            }
        }
    }

    /// Deletes a session's ephemeral nodes.
    pub(super) fn end_session(&mut self, stamp: &Stamp, session: SessionId) -> Changes {
        let paths = self.select(|node| node.stat.ephemeral_owner == session).into_keys();
        let ops: Vec<_> = paths.map(|path| Op::Delete { path, version: None }).collect();
        self.write(stamp, &ops).expect("ephemeral nodes have no children").1
    }

    /// Deletes a container, unless it has a child again or is no longer a container.
    pub(super) fn reap(&mut self, stamp: &Stamp, path: &str) -> Changes {
        if !self.nodes.get(path).is_some_and(|node| node.is_container) {
            return Changes::new();
        }
        let delete = Op::Delete { path: path.into(), version: None };
        self.write(stamp, &[delete]).map(|(_, changes)| changes).unwrap_or_default()
    }

    pub(super) fn set_counter(&mut self, path: &str, next: i32) {
        self.nodes.get_mut(path).expect("a node to count for").set_counter(next);
    }

    fn apply(&mut self, stamp: &Stamp, op: &Op, work: &mut Work) -> Result<MultiWriteResult, Error> {
        match op {
            Op::Check { path, version } => self.expect(path, *version).map(|_| MultiWriteResult::Check),
            Op::Set { path, data, version } => {
                let node = self.expect(path, *version)?.clone().written(stamp, data);
                let stat = node.stat;
                self.change(work, path, Some(node), EventType::NodeDataChanged);
                Ok(MultiWriteResult::SetData { stat })
            }
            Op::Create { path, data, mode } => {
                let parent_path = split(path).0;
                let mut parent = self.expect(parent_path, None)?.clone();
                let number = parent.add_child(stamp);
                let path = match mode {
                    CreateMode::PersistentSequential | CreateMode::EphemeralSequential => {
                        format!("{path}{number:010}")
                    }
                    _ => path.clone(),
                };
                if self.nodes.contains_key(&path) {
                    return Err(Error::NodeExists);
                } else if parent.stat.ephemeral_owner != 0 {
                    return Err(Error::NoChildrenForEphemerals);
                }
                let node = Node::new(stamp, data, *mode);
                let stat = node.stat;
                self.change(work, &path, Some(node), EventType::NodeCreated);
                self.change(work, parent_path, Some(parent), EventType::NodeChildrenChanged);
                Ok(MultiWriteResult::Create { path, stat })
            }
            Op::Delete { path, version } => {
                if self.expect(path, *version)?.stat.num_children > 0 {
                    return Err(Error::NotEmpty);
                }
                let parent_path = split(path).0;
                let mut parent = self.nodes[parent_path].clone();
                parent.remove_child(stamp);
                self.change(work, path, None, EventType::NodeDeleted);
                self.change(work, parent_path, Some(parent), EventType::NodeChildrenChanged);
                Ok(MultiWriteResult::Delete)
            }
        }
    }

    fn expect(&self, path: &str, version: Option<i32>) -> Result<&Node, Error> {
        let node = self.nodes.get(path).ok_or(Error::NoNode)?;
        match version {
            Some(version) if version != -1 && version != node.stat.version => Err(Error::BadVersion),
            _ => Ok(node),
        }
    }

    fn change(&mut self, work: &mut Work, path: &str, node: Option<Node>, event: EventType) {
        work.saved.push((path.into(), self.put(path, node)));
        work.changes.push((event, path.into()));
    }

    /// Adds, replaces or removes a node, and gives the one that was there.
    fn put(&mut self, path: &str, node: Option<Node>) -> Option<Node> {
        let (parent, name) = split(path);
        let Some(node) = node else {
            self.children.remove(path);
            self.children.get_mut(parent).map(|names| names.remove(name));
            return self.nodes.remove(path);
        };
        if let Some(old) = self.nodes.get_mut(path) {
            return Some(std::mem::replace(old, node));
        }
        self.children.entry(parent.into()).or_default().insert(name.into());
        self.nodes.insert(path.into(), node)
    }
}

/// A path's parent and name.
fn split(path: &str) -> (&str, &str) {
    let (parent, name) = path.rsplit_once('/').expect("an absolute path");
    (if parent.is_empty() { "/" } else { parent }, name)
}
