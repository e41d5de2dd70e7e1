use std::time::Duration;

use zookeeper_client::{Acls, CreateMode};
use zookeeper_testkit::{Op, Request};

use crate::{EPHEMERAL, Scene, scene};

fn work(mut requests: Vec<Request>) -> Vec<Request> {
    requests.retain(|request| !request.is_heartbeat());
    requests
}

#[tokio::test]
async fn log_shows_each_operation_of_a_multi() {
    let Scene { proxy, client, .. } = scene().await;
    let container = CreateMode::Container.with_acls(Acls::anyone_all());
    let ttl = CreateMode::Persistent.with_acls(Acls::anyone_all()).with_ttl(Duration::from_secs(1));
    let mut multi = client.new_multi_writer();
    multi.add_create("/log", b"data", &container).unwrap();
    multi.add_create("/log/ttl", b"", &ttl).unwrap();
    multi.add_create("/log/a", b"", &EPHEMERAL).unwrap();
    multi.add_set_data("/log/b", b"data", None).unwrap();
    multi.add_check_version("/log/c", 1).unwrap();
    multi.add_delete("/log/d", None).unwrap();
    multi.commit().await.unwrap_err();
    let _watcher = client.check_and_watch_stat("/log").await.unwrap();

    let [connect, multi, watch] = work(proxy.take_requests()).try_into().unwrap();
    assert_eq!((connect.op, multi.op, watch.op), (Op::Connect, Op::Multi, Op::Exists));
    assert_eq!((multi.watch, watch.watch), (false, true));
    assert_eq!(multi.paths, ["/log", "/log/ttl", "/log/a", "/log/b", "/log/c", "/log/d"]);
    let ops: Vec<_> = multi.ops.iter().map(|inner| inner.op).collect();
    assert_eq!(ops, [Op::CreateContainer, Op::Create, Op::Create, Op::SetData, Op::Check, Op::Delete]);
    assert_eq!(work(proxy.requests()), []);
}

#[tokio::test]
async fn only_a_sync_or_lone_check_of_the_root_is_a_heartbeat() {
    let Scene { proxy, client, .. } = scene().await;
    for (path, counted) in [("/", 0), ("/zookeeper", 2)] {
        let before = proxy.request_count();
        client.sync(path).await.unwrap();
        let mut multi = client.new_multi_writer();
        multi.add_check_version(path, -1).unwrap();
        multi.commit().await.unwrap();
        assert_eq!(proxy.request_count() - before, counted);
    }
}

#[tokio::test]
async fn log_is_bounded_and_the_count_is_not() {
    let Scene { proxy, client, .. } = scene().await;
    proxy.keep_requests(3);
    for _ in 0..10 {
        client.check_stat("/bounded").await.unwrap();
    }
    assert_eq!((proxy.requests().len(), proxy.request_count()), (3, 11));
}
