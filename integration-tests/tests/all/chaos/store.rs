//! The fenced store: counters outside ZooKeeper, which refuse a token below the greatest they have seen.
//!
//! It lives in the test's own process, where no fault reaches it. A file would need a lock, which a
//! stopped worker could keep.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;

use super::history::{Counter, Event, Store};

#[derive(Serialize, Deserialize)]
pub(super) struct Access {
    pub(super) path: String,
    pub(super) token: String,
    /// `None` only reads. That raises the fence too, so that no older holder can write after the read.
    pub(super) write: Option<u64>,
}

impl Access {
    /// The counter's value afterwards, or `None` if the token is stale.
    pub(super) async fn send(&self, socket: &Path) -> Option<u64> {
        let mut stream = UnixStream::connect(socket).await.unwrap();
        speak(&mut stream, self).await.unwrap();
        listen(&mut stream).await.unwrap()
    }
}

#[derive(Default)]
struct Cell {
    fence: String,
    value: u64,
    writes: u64,
}

type Cells = Arc<Mutex<BTreeMap<String, Cell>>>;

pub(super) struct FencedStore {
    pub(super) socket: PathBuf,
    cells: Cells,
    _server: JoinSet<()>,
    _directory: TempDir,
}

impl FencedStore {
    pub(super) fn start() -> Self {
        let (directory, cells) = (tempfile::tempdir().unwrap(), Cells::default());
        let socket = directory.path().join("store");
        let (listener, served) = (UnixListener::bind(&socket).unwrap(), cells.clone());
        let mut server = JoinSet::new();
        server.spawn(async move {
            loop {
                tokio::spawn(serve(listener.accept().await.unwrap().0, served.clone()));
            }
        });
        Self { socket, cells, _server: server, _directory: directory }
    }

    pub(super) fn totals(&self) -> Vec<Event> {
        let total = |(path, &Cell { value, writes, .. }): (&String, &Cell)| {
            let counter = Counter { store: Store::Fenced, path: path.clone() };
            Event::Total { counter, value, writes }
        };
        self.cells.lock().unwrap().iter().map(total).collect()
    }
}

/// It fails if the caller is killed or cancelled, which concerns nobody else.
async fn serve(mut stream: UnixStream, cells: Cells) -> io::Result<()> {
    let Access { path, token, write } = listen(&mut stream).await?;
    let answer = cells.lock().unwrap().entry(path).or_default().access(token, write);
    speak(&mut stream, &answer).await
}

impl Cell {
    fn access(&mut self, token: String, write: Option<u64>) -> Option<u64> {
        if token < self.fence {
            return None;
        }
        self.fence = token;
        self.value = write.unwrap_or(self.value);
        self.writes += u64::from(write.is_some());
        Some(self.value)
    }
}

async fn speak(stream: &mut UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all(&serde_json::to_vec(message)?).await?;
    stream.shutdown().await
}

async fn listen<T: serde::de::DeserializeOwned>(stream: &mut UnixStream) -> io::Result<T> {
    let mut message = Vec::new();
    stream.read_to_end(&mut message).await?;
    Ok(serde_json::from_slice(&message)?)
}
