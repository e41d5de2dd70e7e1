//! Makes a write late on demand, where a stalled server does so only by chance.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::OwnedReadHalf;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use zookeeper_recipes::Client;
use zookeeper_testkit::eventually;

use crate::support::stage::look_on;
use crate::support::{World, builder};

/// The wire's codes for a create, a delete, a write of data, a transaction, and a create that returns a stat.
const WRITES: [i32; 5] = [1, 2, 5, 14, 15];

const SYNC: i32 = 9;

/// The id of a late request, by which its reply is kept from the client.
const LATE: [u8; 4] = i32::MAX.to_be_bytes();

/// A relay that takes one write out of its connection, drops that, and later slips the write into the next.
/// The server applies it in the client's session, and the client sees no sign of it.
#[derive(Clone, Default)]
pub(super) struct Laggard(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    wanted: Option<&'static str>,
    detained: Option<Vec<u8>>,
    /// The way into the connection of the latest `sync`. The client's survey of the servers opens others.
    to_server: Option<mpsc::UnboundedSender<Vec<u8>>>,
    is_answered: bool,
    is_refusing: bool,
}

impl Laggard {
    pub(super) async fn start(world: &World) -> (Client, Self) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = builder(listener.local_addr().unwrap().to_string())
            .namespace(&world.namespace)
            .session_timeout(Duration::from_secs(20));
        let (laggard, server) = (Self::default(), world.server.address());
        let relay = laggard.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                if !relay.0.lock().unwrap().is_refusing {
                    tokio::spawn(relay.clone().carry(client, server));
                }
            }
        });
        (client.connect().await.unwrap(), laggard)
    }

    /// Detains the next write that has `text` in its paths or data.
    pub(super) fn detain(&self, text: &'static str) {
        self.0.lock().unwrap().wanted = Some(text);
    }

    /// Detains a write of `work` as [`detain`](Self::detain) does, and drops `work` before it can reconnect.
    pub(super) async fn cancel_at(&self, text: &'static str, work: impl Future) {
        self.0.lock().unwrap().is_refusing = true;
        self.detain(text);
        tokio::select! {
            _ = work => panic!("it ended without the write"),
            () = eventually("a write is detained", async || self.0.lock().unwrap().detained.is_some()) => {}
        }
        self.0.lock().unwrap().is_refusing = false;
    }

    /// Hands the detained write to the server through `client`'s connection, and waits until it is answered.
    pub(super) async fn deliver(&self, client: &Client) {
        // Meanwhile the client looks for what came of the write, and finds nothing.
        client.sync().await.unwrap();
        look_on().await;
        {
            let mut state = self.0.lock().unwrap();
            let mut write = state.detained.take().expect("no write was detained");
            write[..4].copy_from_slice(&LATE);
            state.to_server.as_ref().unwrap().send(write).unwrap();
        }
        let is_answered = async || std::mem::take(&mut self.0.lock().unwrap().is_answered);
        eventually("the late write is answered", is_answered).await;
    }

    async fn carry(self, client: TcpStream, server: SocketAddr) -> std::io::Result<()> {
        let (mut from_client, mut to_client) = client.into_split();
        let (mut from_server, mut to_server) = TcpStream::connect(server).await?.into_split();
        let (sender, mut outbox) = mpsc::unbounded_channel();
        let requests = async {
            while let Some(request) = self.let_pass(read_frame(&mut from_client).await?) {
                if request[4..8] == SYNC.to_be_bytes() {
                    self.0.lock().unwrap().to_server = Some(sender.clone());
                }
                sender.send(request).unwrap();
            }
            Ok(())
        };
        let sending = async {
            while let Some(request) = outbox.recv().await {
                to_server.write_all(&framed(&request)).await?;
            }
            Ok(())
        };
        let replies = async {
            loop {
                match read_frame(&mut from_server).await? {
                    reply if reply.starts_with(&LATE) => self.0.lock().unwrap().is_answered = true,
                    reply => to_client.write_all(&framed(&reply)).await?,
                }
            }
        };
        tokio::select! { end = requests => end, end = sending => end, end = replies => end }
    }

    fn let_pass(&self, request: Vec<u8>) -> Option<Vec<u8>> {
        let mut state = self.0.lock().unwrap();
        let is_write = WRITES.iter().any(|code| request[4..8] == code.to_be_bytes());
        if state
            .wanted
            .take_if(|text| is_write && String::from_utf8_lossy(&request).contains(*text))
            .is_none()
        {
            return Some(request);
        }
        state.detained = Some(request);
        None
    }
}

async fn read_frame(stream: &mut OwnedReadHalf) -> std::io::Result<Vec<u8>> {
    let mut frame = vec![0; stream.read_u32().await? as usize];
    stream.read_exact(&mut frame).await?;
    Ok(frame)
}

fn framed(frame: &[u8]) -> Vec<u8> {
    [&(frame.len() as u32).to_be_bytes(), frame].concat()
}
