//! With a standard error that nobody reads.

use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use crate::support::{Running, World};

#[tokio::test]
async fn messages_that_cannot_be_written_do_not_keep_the_lock() {
    let world = World::new().await;
    let (mut full, _unread) = UnixStream::pair().unwrap();
    full.set_nonblocking(true).unwrap();
    while full.write(&[0; 1024]).is_ok() {}
    full.set_nonblocking(false).unwrap();
    let mut command = world.zklock("run -v /lock -- sh -c");
    let mut run = Running::start(command.arg("echo in; exec cat").stderr(OwnedFd::from(full)));
    assert_eq!(run.line().await, "in");
    world.output("revoke /lock").await.success();
    let _next = world.lock().await;
    assert_eq!(run.end().await.code, Some(143));
}
