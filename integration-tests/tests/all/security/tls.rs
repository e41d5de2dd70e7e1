use std::fs;
use std::time::Duration;

use zookeeper_recipes::{
    Acl, Config, ConnectionState, CreateMode, Credentials, Error, InterProcessMutex, Permission, Tls,
};
use zookeeper_testkit::{Port, Proxy, Server, eventually};

use super::authority::Authority;
use super::{PASSWORD, keeps_its_identity, logged_by, reaches, reconnect, refusal};
use crate::support::{Attempt, builder, soon};

#[tokio::test]
async fn tls_with_a_password_lasts_through_a_reconnect_and_a_new_session() {
    let authority = Authority::new("ours");
    let secure = authority.serve(Server::builder().setting("ssl.clientAuth", "none")).await;
    let proxy = Proxy::start_opaque(secure.port.address()).await;
    let pem = fs::read_to_string(authority.file("ca")).unwrap();
    let tls = Tls::with_ca_pem(format!("\u{feff}{}", pem.replace('\n', "\r\n")));

    let stranger = builder(secure.hosts()).tls(tls.clone()).namespace("shop").connect().await.unwrap();
    let ann = builder(proxy.connect_string()).tls(tls).credentials(Credentials::digest("ann", PASSWORD));
    keeps_its_identity(ann, &proxy, "digest:ann:<secret>", &stranger).await;
}

#[tokio::test]
async fn mutual_tls_lasts_through_a_reconnect_and_a_new_session() {
    let authority = Authority::new("ours");
    let secure = authority.serve(Server::builder()).await;
    let proxy = Proxy::start_opaque(secure.port.address()).await;
    let bob = builder(secure.hosts()).tls(authority.trust_as(&authority.issue("bob")));
    let ann = builder(proxy.connect_string())
        .tls(authority.trust_as(&authority.issue("ann")))
        .acl([Acl::creator(Permission::ALL)]);
    let bob = bob.namespace("shop").connect().await.unwrap();
    keeps_its_identity(ann, &proxy, "x509:CN=ann", &bob).await;
}

#[tokio::test]
async fn replicas_with_a_certificate_each_share_locks_and_large_nodes() {
    let authority = Authority::new("ours");
    let secure = authority.serve(Server::builder()).await;
    let replica = |name| {
        let config = Config::from_vars([
            ("ZOOKEEPER_HOSTS", secure.hosts().into()),
            ("ZOOKEEPER_TLS_CA_FILE", authority.file("ca")),
            ("ZOOKEEPER_TLS_CERT_FILE", authority.issue(name)),
            ("ZOOKEEPER_TLS_KEY_FILE", authority.file(name)),
        ]);
        config.unwrap().builder().unwrap().start().unwrap()
    };
    let (one, two) = (replica("one"), replica("two"));
    let mutex = InterProcessMutex::new(&one, "/lock").unwrap();
    let guard = mutex.lock().await.unwrap();
    assert!(InterProcessMutex::new(&two, "/lock").unwrap().try_acquire().await.is_busy());

    let data = vec![7; 900_000];
    one.create("/large", &data, CreateMode::Ephemeral).await.unwrap();
    assert!(two.get("/large").await.unwrap().0 == data);
    drop(guard);
    one.close().await;
    assert_eq!(secure.server.ephemeral_count().await, 0);
}

#[tokio::test]
async fn a_wrong_certificate_on_either_side_stops_a_new_client() {
    let (ours, theirs) = (Authority::new("ours"), Authority::new("theirs"));
    for protocol in ["TLSv1.2", "TLSv1.3"] {
        let server = Server::builder()
            .setting("ssl.protocol", protocol)
            .setting("ssl.enabledProtocols", protocol)
            .setting("ssl.ciphersuites", "TLS_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256");
        let secure = ours.serve(server).await;
        let (ann, by_name) = (ours.issue("ann"), format!("localhost:{}", secure.port.number()));
        for (hosts, tls, expected) in [
            (secure.hosts(), theirs.trust_as(&ann), "server's certificate is not trusted"),
            (by_name, ours.trust_as(&ann), "not valid for name \"localhost\""),
            (secure.hosts(), ours.trust(), "wants a client certificate"),
            (secure.hosts(), ours.trust_as(&theirs.issue("ann")), "refused our certificate"),
            (secure.hosts(), ours.trust_as(&ours.issue_expired("old")), "refused our certificate"),
        ] {
            let cause = refusal(builder(hosts).tls(tls)).await;
            assert!(cause.contains(expected), "{protocol}: {cause}");
        }
        builder(secure.hosts()).tls(ours.trust_as(&ann)).connect().await.unwrap();
    }
}

#[tokio::test]
async fn a_running_client_passes_a_bad_server_and_takes_up_a_renewed_certificate() {
    let (ours, theirs) = (Authority::new("ours"), Authority::new("theirs"));
    let (secure, foreign) = tokio::join!(ours.serve(Server::builder()), theirs.serve(Server::builder()));
    let good = Proxy::start_opaque(secure.port.address()).await;
    let hosts = format!("{},{}", good.address(), foreign.hosts());
    let client = builder(hosts).tls(ours.trust_as(&ours.issue("ann"))).connect().await.unwrap();
    let mutex = InterProcessMutex::new(&client, "/lock").unwrap();
    let guard = mutex.lock().await.unwrap();

    // The failures on the foreign server make the client read this, and then both servers refuse it.
    ours.issue_expired("ann");
    let mut states = client.state_changes();
    let refusals = || foreign.server.output().matches("Unsuccessful handshake").count();
    let before = refusals();
    good.refuse();
    good.reset();
    eventually("the foreign server was tried", async || refusals() >= before + 4).await;
    good.heal();
    let is_refused = async || secure.server.output().contains("CertificateExpired");
    eventually("the expired certificate was refused", is_refused).await;

    ours.issue("ann");
    reaches(&mut states, ConnectionState::Reconnected).await;
    guard.unlock().await.unwrap();
}

#[tokio::test]
async fn tls_to_a_plain_port_times_out_with_a_hint() {
    let authority = Authority::new("ours");
    let plain = builder(Server::shared().await.connect_string()).tls(authority.trust());
    let error = soon(plain.connection_timeout(Duration::from_secs(5)).connect()).await.unwrap_err();
    assert!(matches!(error, Error::Unreachable { .. }), "{error}");
    assert!(error.to_string().contains("is this the secure port?"), "{error}");
}

#[test]
fn unusable_certificates_are_refused_before_connecting_and_never_quoted() {
    let authority = Authority::new("ours");
    let (ca, ann, bob) = (authority.file("ca"), authority.issue("ann"), authority.issue("bob"));
    let pem = fs::read_to_string(&ann).unwrap();
    let key_line = pem.lines().nth(2).unwrap();
    let identity = |cert, key| authority.trust().identity_files(cert, key);
    for (host, tls, expected) in [
        ("127.0.0.1:1", Tls::with_ca_file(authority.file("none")), "none.pem"),
        ("127.0.0.1:1", Tls::with_ca_pem("rubbish"), "authority: the text holds no certificate"),
        ("127.0.0.1:1", identity(ann.clone(), ca), "ca.pem\" holds no unencrypted private key"),
        ("127.0.0.1:1", identity(ann.clone(), bob), "does not go with the certificate"),
        ("127.0.0.1:1", identity(ann, pem.clone().into()), "the name of a file"),
        ("127.0.0.1:1", authority.trust().identity_pem(&*pem, pem.replace('\n', " ")), "private key"),
        ("127..1:1", authority.trust(), "no certificate can name"),
    ] {
        let error = builder(host.into()).tls(tls).start().unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
        assert!(!format!("{error:?}").contains(key_line));
    }
    assert!(!format!("{:?}", authority.trust().identity_pem(&*pem, &*pem)).contains(key_line));
}

/// In its own process this is also the first use of rustls, which has two providers to choose from.
#[tokio::test]
async fn the_key_reaches_no_log() {
    let authority = Authority::new("ours");
    let ann = authority.issue("ann");
    let work = async {
        let secure = authority.serve(Server::builder()).await;
        let proxy = Proxy::start_opaque(secure.port.address()).await;
        let client = builder(proxy.connect_string()).tls(authority.trust_as(&ann));
        reconnect(&client.connect().await.unwrap(), &proxy).await;
    };
    if let Some(log) = logged_by(work).await {
        assert!(!log.contains(fs::read_to_string(ann).unwrap().lines().nth(2).unwrap()));
    }
}

#[tokio::test]
async fn a_new_host_that_no_certificate_can_name_is_refused() {
    let (authority, nobody) = (Authority::new("ours"), Port::reserve());
    let hosts = nobody.address().to_string();
    let client = builder(hosts.clone()).tls(authority.trust()).start().unwrap();
    let message = client.set_hosts("zk..test").unwrap_err().to_string();
    assert!(message.contains("no certificate can name"), "{message}");
    assert_eq!(client.hosts(), [hosts]);
}
