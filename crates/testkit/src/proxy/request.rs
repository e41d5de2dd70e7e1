//! What a client asked for.

use super::wire::Reader;

/// The kind of a [`Request`]. Variants of one operation on the wire share a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// The handshake that opens or resumes a session.
    Connect,
    /// Creates a node of any mode, other than a container.
    Create,
    /// Creates a container.
    CreateContainer,
    /// Deletes a node.
    Delete,
    /// Reads a node's `Stat`.
    Exists,
    /// Reads a node's data.
    GetData,
    /// Writes a node's data.
    SetData,
    /// Reads a node's ACL.
    GetAcl,
    /// Writes a node's ACL.
    SetAcl,
    /// Lists a node's children.
    GetChildren,
    /// Counts a node's descendants.
    CountDescendants,
    /// Lists the session's ephemeral nodes.
    GetEphemerals,
    /// Lets the server catch up with the leader.
    Sync,
    /// Keeps the connection alive.
    Ping,
    /// Checks a node's version, in a transaction.
    Check,
    /// A transaction.
    Multi,
    /// Several reads in one request.
    MultiRead,
    /// Adds a persistent watch.
    AddWatch,
    /// Removes watches.
    RemoveWatches,
    /// Restores watches after a reconnect.
    SetWatches,
    /// Presents credentials.
    Auth,
    /// A step of SASL authentication.
    Sasl,
    /// Ends the session.
    CloseSession,
    /// Anything else, by its code on the wire.
    Other(i32),
}

const CREATE_WITH_TTL: i32 = 21;

impl Op {
    fn from_code(code: i32) -> Self {
        match code {
            1 | 15 | CREATE_WITH_TTL => Self::Create,
            2 => Self::Delete,
            3 => Self::Exists,
            4 => Self::GetData,
            5 => Self::SetData,
            6 => Self::GetAcl,
            7 => Self::SetAcl,
            8 | 12 => Self::GetChildren,
            9 => Self::Sync,
            11 => Self::Ping,
            13 => Self::Check,
            14 => Self::Multi,
            18 => Self::RemoveWatches,
            19 => Self::CreateContainer,
            22 => Self::MultiRead,
            100 => Self::Auth,
            101 | 105 => Self::SetWatches,
            102 => Self::Sasl,
            103 => Self::GetEphemerals,
            104 => Self::CountDescendants,
            106 => Self::AddWatch,
            -11 => Self::CloseSession,
            _ => Self::Other(code),
        }
    }
}

/// A request that a client sent through a [`Proxy`](crate::Proxy). Data and credentials are left out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// Its kind.
    pub op: Op,
    /// The paths that it names, those of its inner operations included. They are the server's
    /// paths, with any chroot or namespace in front.
    pub paths: Vec<String>,
    /// Whether it, or an inner operation, sets a watch.
    pub watch: bool,
    /// The inner operations of a [`Multi`](Op::Multi) or [`MultiRead`](Op::MultiRead).
    pub ops: Vec<Request>,
}

impl Request {
    /// Whether this is an `op`, or a multi that contains one.
    pub fn has(&self, op: Op) -> bool {
        self.op == op || self.ops.iter().any(|inner| inner.op == op)
    }

    /// Whether this is, or contains, an `op` on a path that contains `text`.
    pub fn has_on(&self, op: Op, text: &str) -> bool {
        (self.op == op && self.paths.iter().any(|path| path.contains(text)))
            || self.ops.iter().any(|inner| inner.has_on(op, text))
    }

    /// Whether this only keeps a session or a lease alive: a ping, a `sync` of `/`, a read of
    /// `/zookeeper/config`, or a transaction
    /// of nothing but a check of `/` or `/zookeeper/config`.
    pub fn is_heartbeat(&self) -> bool {
        match self.op {
            Op::Ping => true,
            Op::Sync => self.paths == ["/"],
            Op::GetData => self.paths == ["/zookeeper/config"] && !self.watch,
            Op::Multi => (self.paths == ["/"] || self.paths == ["/zookeeper/config"]) && self.has(Op::Check),
            _ => false,
        }
    }

    pub(super) fn new(op: Op) -> Self {
        Self { op, paths: Vec::new(), watch: false, ops: Vec::new() }
    }

    /// Gives the transaction id and the request. One that is cut short keeps what could be read.
    pub(super) fn parse(frame: &[u8]) -> Option<(i32, Self)> {
        let mut reader = Reader::of_frame(frame);
        let (xid, code) = (reader.int()?, reader.int()?);
        let mut request = Self::new(Op::from_code(code));
        match request.op {
            Op::Multi | Op::MultiRead => request.read_inner_ops(&mut reader),
            _ => request.read_fields(code, &mut reader),
        };
        Some((xid, request))
    }

    fn read_inner_ops(&mut self, reader: &mut Reader) -> Option<()> {
        loop {
            let (code, done, _error) = (reader.int()?, reader.flag()?, reader.int()?);
            if done {
                return Some(());
            }
            let mut inner = Self::new(Op::from_code(code));
            inner.read_fields(code, reader)?;
            self.paths.extend_from_slice(&inner.paths);
            self.watch |= inner.watch;
            self.ops.push(inner);
        }
    }

    /// Reads to the end of each operation that a multi can contain, since the next one follows.
    fn read_fields(&mut self, code: i32, reader: &mut Reader) -> Option<()> {
        match self.op {
            Op::Ping | Op::Auth | Op::Sasl | Op::CloseSession | Op::Other(_) => return Some(()),
            Op::SetWatches => return self.read_watch_lists(reader),
            _ => self.paths.push(reader.string()?),
        }
        match self.op {
            Op::Exists | Op::GetData | Op::GetChildren => self.watch = reader.flag()?,
            Op::AddWatch => self.watch = true,
            Op::Delete | Op::Check => _ = reader.int()?,
            Op::SetData => _ = (reader.buffer()?, reader.int()?),
            Op::Create | Op::CreateContainer => {
                let _data = reader.buffer()?;
                for _ in 0..reader.count()? {
                    let _acl = (reader.int()?, reader.buffer()?, reader.buffer()?);
                }
                let _mode = reader.int()?;
                if code == CREATE_WITH_TTL {
                    reader.long()?;
                }
            }
            _ => {}
        }
        Some(())
    }

    fn read_watch_lists(&mut self, reader: &mut Reader) -> Option<()> {
        self.watch = true;
        let _zxid = reader.long()?;
        while let Some(count) = reader.count() {
            for _ in 0..count {
                self.paths.push(reader.string()?);
            }
        }
        Some(())
    }
}
