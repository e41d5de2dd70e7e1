//! A server that lets in only those who have a Kerberos ticket.

use zookeeper_testkit::{Kdc, Server};

use crate::support::{Running, ZKLOCK, bare};

#[tokio::test]
async fn a_keytab_gets_the_lock_and_a_missing_ticket_is_named() {
    let kdc = Kdc::start().await;
    let strict = Server::builder().kerberos(&kdc).property("zookeeper.sessionRequireClientSASLAuth", true);
    let server = strict.start().await;
    let mut command = bare(ZKLOCK);
    command.args(["--hosts", &server.connect_string(), "run", "/lock", "--", "echo", "in"]);
    command.env("ZOOKEEPER_AUTH_SCHEME", "kerberos").env("ZOOKEEPER_CONNECTION_TIMEOUT", "60s");
    command.env("KRB5_CONFIG", kdc.config_file()).env("KRB5CCNAME", kdc.cache_file());

    let no_keytab = kdc.cache_file().with_extension("missing");
    let ended = Running::start(command.env("KRB5_CLIENT_KTNAME", no_keytab)).end().await;
    ended.assert(77, "there is no Kerberos ticket");
    command.env("KRB5_CLIENT_KTNAME", kdc.add_principal("cron")).env("KRB5CCNAME", "MEMORY:cron");
    assert_eq!(Running::start(&mut command).end().await.success(), "in\n");
}
