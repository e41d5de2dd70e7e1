//! Bad input gets a typed error before anything is sent, and input at a limit works.

use std::time::Duration;

use zookeeper_recipes::{
    CreateMode, DeleteOptions, Error, InterProcessMutex, KeyedMutex, MAX_REQUEST_BYTES, RetryPolicy,
    Transaction, path,
};
use zookeeper_testkit::{Proxy, Server};

use super::put;
use crate::support::{World, builder};

#[tokio::test]
async fn a_bad_setting_is_named_with_its_cause_before_any_connection() {
    let proxy = Proxy::start(Server::shared().await.address()).await;
    let host = proxy.connect_string();
    let (good, second) = (|| builder(host.clone()), Duration::from_secs(1));
    let policy = |policy| good().retry_policy(policy);
    let cases = [
        (builder(String::new()), "InvalidConnectString", ["\"\"", "no host"]),
        (builder(format!("{host},127.0.0.1:x")), "InvalidConnectString", ["127.0.0.1:x", "port"]),
        (builder(format!("{host}/a//b")), "InvalidConnectString", ["/a//b", "empty segment"]),
        (good().namespace("a/../b"), "InvalidNamespace", ["a/../b", "not allowed"]),
        (good().namespace("🔒"), "InvalidNamespace", ["🔒", "forbids"]),
        (good().session_timeout(Duration::ZERO), "InvalidSetting", ["session timeout", "0ns"]),
        (good().connection_timeout(Duration::MAX), "InvalidSetting", ["connection", "24 days"]),
        (policy(RetryPolicy::default().with_jitter(f64::NAN)), "InvalidRetryPolicy", ["jitter", "NaN"]),
        (policy(RetryPolicy::fixed(2 * second, 1).with_cap(second)), "InvalidRetryPolicy", ["cap", "1s"]),
        (policy(RetryPolicy::exponential_backoff(Duration::ZERO, 1)), "InvalidRetryPolicy", ["base", "0ns"]),
    ];
    for (settings, variant, words) in cases {
        let error = settings.clone().connect().await.unwrap_err();
        assert!(format!("{error:?}").starts_with(variant), "{error:?}");
        assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
        assert_eq!(settings.start().unwrap_err(), error);
    }
    let client = good().connect().await.unwrap();
    assert!(matches!(client.using_namespace(".."), Err(Error::InvalidNamespace { .. })));
    assert_eq!(proxy.connection_count(), 1);
}

#[tokio::test]
async fn every_operation_refuses_a_bad_path_before_sending() {
    let (client, proxy) = World::new().await.proxied().await;
    let before = (proxy.request_count(), proxy.connection_count());
    for (path, cause) in [
        ("", "start with a slash"),
        ("a", "start with a slash"),
        ("/a/", "end with a slash"),
        ("/a//b", "empty segment"),
        ("/a/.", "not allowed"),
        ("/a/..", "not allowed"),
        ("/a\0", "forbids"),
        ("/a\r\n", "forbids"),
        ("/🔒", "forbids"),
    ] {
        let (mode, many) = (CreateMode::Persistent, ["/fine".into(), path.into()]);
        for result in [
            client.get(path).await.map(drop),
            client.exists(path).await.map(drop),
            client.children(path).await.map(drop),
            client.get_many(&many).await.map(drop),
            client.children_many(&many).await.map(drop),
            client.set(path, b"").await.map(drop),
            client.create(path, b"", mode.with_parents().protected()).await.map(drop),
            client.delete_with(path, DeleteOptions::new().guaranteed()).await,
            client.commit(Transaction::new().set("/fine", b"").delete(path)).await.map(drop),
            client.get_and_watch(path).await.map(drop),
            client.exists_and_watch(path).await.map(drop),
            client.children_and_watch(path).await.map(drop),
            client.watch_tree(path).await.map(drop),
            InterProcessMutex::new(&client, path).map(drop),
            KeyedMutex::new(&client, path).map(drop),
        ] {
            let Err(Error::InvalidPath { path: named, reason }) = result else {
                panic!("{path:?} gave {result:?}")
            };
            assert!(named == path && reason.contains(cause), "{named:?}: {reason}");
        }
    }
    client.exists("/fine").await.unwrap();
    assert_eq!((proxy.request_count(), proxy.connection_count()), (before.0 + 1, before.1));
}

#[tokio::test]
async fn what_is_past_a_limit_is_refused_before_sending() {
    let (client, proxy) = World::new().await.proxied().await;
    let before = proxy.request_count();
    let data = vec![0; MAX_REQUEST_BYTES + 1 - client.full_path("/a").unwrap().len()];
    let (size, limit) = (MAX_REQUEST_BYTES + 1, MAX_REQUEST_BYTES);
    let too_large = Error::TooLarge { path: "/a".into(), size, limit };
    assert_eq!(client.create("/a", &data, CreateMode::Persistent).await, Err(too_large.clone()));
    assert_eq!(client.set("/a", &data).await, Err(too_large));

    let half = &data[..MAX_REQUEST_BYTES / 2];
    let halves = Transaction::new().set("/a", half).set("/a", half);
    let crumbs = (0..50_000).fold(Transaction::new(), |all, _| all.check_exists("/a"));
    for transaction in [halves, crumbs] {
        assert!(matches!(client.commit(transaction).await, Err(Error::TooLarge { .. })));
    }
    let error = client.get(&"/a".repeat(path::MAX_BYTES)).await.unwrap_err();
    assert!(matches!(error, Error::InvalidPath { .. }) && error.to_string().len() < 400);
    for ttl in [Duration::ZERO, Duration::MAX] {
        let result = client.create("/a", b"", CreateMode::Ttl(ttl)).await;
        assert!(matches!(result, Err(Error::InvalidSetting { .. })), "{result:?}");
    }
    client.exists("/a").await.unwrap();
    assert_eq!(proxy.request_count(), before + 1);
}

#[tokio::test]
async fn the_largest_requests_that_are_accepted_work() {
    let (client, proxy) = World::new().await.proxied().await;
    let data = vec![7; MAX_REQUEST_BYTES - client.full_path("/a").unwrap().len()];
    let connections = proxy.connection_count();
    // Protection adds 40 bytes to the name.
    let protected = client.create("/p", &data[40..], CreateMode::Ephemeral.protected());
    let protected = protected.await.unwrap();
    assert!(client.get(&protected).await.unwrap().0 == data[40..]);
    client.create("/a", &data, CreateMode::Ephemeral).await.unwrap();
    client.set("/a", &data).await.unwrap();
    for read in client.get_many(&vec!["/a".into(); 3]).await.unwrap() {
        assert!(read.unwrap().0 == data);
    }
    client.commit(Transaction::new().set("/a", &data[128..])).await.unwrap();
    assert!(client.get("/a").await.unwrap().0 == data[128..]);

    let longest = format!("/{}", "a".repeat(path::MAX_BYTES - 1));
    put(&client, &longest, "").await;
    let reads = client.get_many(&vec![longest.clone(); 20]).await.unwrap();
    assert!(reads.iter().all(Result::is_ok));
    client.delete(&longest).await.unwrap();
    assert_eq!(proxy.connection_count(), connections);
}
