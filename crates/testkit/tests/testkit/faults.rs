//! The proxy between plain sockets, which show exactly what arrives.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use zookeeper_testkit::{Direction, Port, Proxy, Server};

const FRAME: &[u8] = b"\0\0\0\x08whole...";

struct Wire {
    proxy: Proxy,
    client: TcpStream,
    server: TcpStream,
    listener: TcpListener,
}

async fn wire() -> Wire {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = Proxy::start(listener.local_addr().unwrap()).await;
    let client = TcpStream::connect(proxy.address()).unwrap();
    send(&client);
    let (server, _) = listener.accept().unwrap();
    assert_eq!(next(&server).unwrap(), FRAME);
    Wire { proxy, client, server, listener }
}

fn send(mut socket: &TcpStream) {
    socket.write_all(FRAME).unwrap();
}

/// A frame's worth of bytes, or fewer if the peer closes.
fn next_within(socket: &TcpStream, limit: Duration) -> Result<Vec<u8>, ErrorKind> {
    _ = socket.set_read_timeout(Some(limit));
    let mut bytes = Vec::new();
    socket.take(FRAME.len() as u64).read_to_end(&mut bytes).map_err(|error| error.kind())?;
    Ok(bytes)
}

fn next(socket: &TcpStream) -> Result<Vec<u8>, ErrorKind> {
    next_within(socket, Duration::from_secs(60))
}

fn is_silent(socket: &TcpStream) -> bool {
    next_within(socket, Duration::from_millis(100)) == Err(ErrorKind::WouldBlock)
}

fn is_refused(proxy: &Proxy) -> bool {
    let newcomer = TcpStream::connect(proxy.address()).map_err(|error| error.kind());
    newcomer.and_then(|socket| next(&socket)) == Err(ErrorKind::ConnectionReset)
}

fn gets_through(proxy: &Proxy, listener: &TcpListener) -> bool {
    let newcomer = TcpStream::connect(proxy.address()).unwrap();
    send(&newcomer);
    next(&listener.accept().unwrap().0).unwrap() == FRAME
}

#[tokio::test]
async fn reset_aborts_and_disconnect_closes() {
    let Wire { proxy, client, server, .. } = wire().await;
    proxy.reset();
    assert_eq!([next(&client), next(&server)], [const { Err(ErrorKind::ConnectionReset) }; 2]);

    let Wire { proxy, client, server, .. } = wire().await;
    proxy.disconnect();
    assert_eq!([next(&client), next(&server)], [Ok(vec![]), Ok(vec![])]);
}

#[tokio::test]
async fn swallow_cuts_one_direction_and_heals_with_a_reset() {
    for direction in [Direction::Requests, Direction::Replies] {
        let Wire { proxy, client, server, .. } = wire().await;
        let (mute, deaf) = if direction == Direction::Requests { (client, server) } else { (server, client) };
        proxy.swallow(direction);
        send(&mute);
        // The proxy reads both sockets at once, so two frames later it has swallowed that one.
        for _ in 0..2 {
            send(&deaf);
            assert_eq!(next(&mute).unwrap(), FRAME);
        }
        assert!(is_silent(&deaf));

        proxy.heal();
        assert_eq!(next(&deaf), Err(ErrorKind::ConnectionReset));
    }
}

#[tokio::test]
async fn neither_a_close_nor_a_new_connection_crosses_a_black_hole() {
    let Wire { proxy, client, server, listener } = wire().await;
    proxy.swallow(Direction::Both);
    drop(server);
    let newcomer = TcpStream::connect(proxy.address()).unwrap();
    send(&newcomer);
    assert!(is_silent(&client) && is_silent(&newcomer));
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[tokio::test]
async fn stall_delivers_everything_in_order_when_healed() {
    let Wire { proxy, mut client, mut server, .. } = wire().await;
    proxy.stall();
    let body = vec![7; 8 << 20];
    let sent = [FRAME, &(body.len() as u32).to_be_bytes(), &body, FRAME].concat();
    client.write_all(&sent).unwrap();
    drop(client);
    assert!(is_silent(&server));

    proxy.heal();
    server.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let mut received = Vec::new();
    server.read_to_end(&mut received).unwrap();
    assert!(received == sent);
}

#[tokio::test]
async fn refuse_turns_away_only_new_connections() {
    let Wire { proxy, client, server, listener } = wire().await;
    proxy.refuse();
    assert!(is_refused(&proxy));
    send(&client);
    assert_eq!(next(&server).unwrap(), FRAME);

    proxy.heal();
    assert!(gets_through(&proxy, &listener));
    assert_eq!(proxy.connection_count(), 3);
}

#[tokio::test]
async fn nothing_arrives_before_its_delay() {
    let Wire { proxy, client, server, .. } = wire().await;
    let delay = Duration::from_millis(30);
    proxy.delay(delay);
    for (from, to) in [(&client, &server), (&server, &client)] {
        let sent = Instant::now();
        send(from);
        assert_eq!(next(to).unwrap(), FRAME);
        assert!(sent.elapsed() >= delay);
    }
}

#[tokio::test]
async fn throttle_limits_both_directions_until_healed() {
    let Wire { proxy, client, server, .. } = wire().await;
    let frame = [&20_000_u32.to_be_bytes()[..], &[7; 20_000]].concat();
    let mut received = vec![0; frame.len()];
    proxy.throttle(100_000);
    for (mut from, mut to) in [(&client, &server), (&server, &client)] {
        let sent = Instant::now();
        from.write_all(&frame).unwrap();
        to.read_exact(&mut received).unwrap();
        assert!(received == frame);
        assert!(sent.elapsed() >= Duration::from_millis(170));
    }

    proxy.throttle(1);
    (&client).write_all(&frame).unwrap();
    (&server).read_exact(&mut received[..1]).unwrap();
    proxy.heal();
    (&server).read_exact(&mut received[1..]).unwrap();
    assert!(received == frame);
}

#[tokio::test]
async fn opaque_proxy_passes_bytes_that_are_no_frame() {
    let proxy = Proxy::start_opaque(Server::shared().await.address()).await;
    let mut client = TcpStream::connect(proxy.address()).unwrap();
    client.write_all(b"ruok").unwrap();
    assert_eq!(next(&client).unwrap(), b"imok");
}

#[tokio::test]
async fn client_is_reset_when_the_server_is_down() {
    let nobody = Port::reserve();
    let proxy = Proxy::start(nobody.address()).await;
    let client = TcpStream::connect(proxy.address()).unwrap();
    send(&client);
    assert_eq!(next(&client), Err(ErrorKind::ConnectionReset));
}

#[tokio::test]
async fn clients_are_kept_out_until_an_expiry_ends_or_is_cancelled() {
    let Wire { proxy, client, server, listener } = wire().await;
    let granted = [&[0, 0, 0, 20][..], &[1; 16], &[0; 4]].concat();
    (&server).write_all(&granted).unwrap();
    (&client).read_exact(&mut [0; 24]).unwrap();

    // Nobody answers the proxy's attempt to attach, so the expiry stays under way.
    let mut expiry = Box::pin(proxy.expire_sessions());
    tokio::time::timeout(Duration::from_millis(10), &mut expiry).await.unwrap_err();
    let _attempt = listener.accept().unwrap();
    assert_eq!(next(&client), Err(ErrorKind::ConnectionReset));
    assert!(is_refused(&proxy));

    drop(expiry);
    assert!(gets_through(&proxy, &listener));
}
