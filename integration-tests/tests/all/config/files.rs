use std::time::Duration;

use zookeeper_recipes::{Acl, AuthScheme, Config, CreateMode, Permission};

use super::{environment, file, refusal};
use crate::support::World;

#[test]
fn a_file_and_the_environment_say_the_same_things() {
    let from_file = file(
        r#"
        hosts = ["zk1", "zk2:2182"]
        follow_ensemble = true
        namespace = "shop"
        session_timeout = "1m 30s"
        connection_timeout = "250ms"
        jute_maxbuffer = 4194304
        acl = ["auth::cdrwa", "x509:CN=ann,O=shop:r"]
        retry = { policy = "fixed", pause = "1.5s", retries = 4, limit = "1h", cap = "2s", jitter = 0.5 }
        credentials = { scheme = "sasl", user = "ann", password = "a b", password_file = "p", service = "zk" }
        tls = { ca_file = "ca", cert_file = "cert", key_file = "key" }
        "#,
    );
    let from_environment = environment(&[
        ("HOSTS", " zk1,zk2:2182\r"),
        ("FOLLOW_ENSEMBLE", " Yes\r"),
        ("NAMESPACE", "\u{feff}shop"),
        ("SESSION_TIMEOUT", "90 S"),
        ("CONNECTION_TIMEOUT", "250ms\r\n"),
        ("JUTE_MAXBUFFER", " 0X400000\r"),
        ("ACL", "Auth::CDRWA; x509:CN=ann,O=shop:r;"),
        ("RETRY_POLICY", "Fixed"),
        ("RETRY_PAUSE", "1500ms"),
        ("RETRY_RETRIES", " 4"),
        ("RETRY_LIMIT", "60M"),
        ("RETRY_CAP", "2s"),
        ("RETRY_JITTER", ".5"),
        ("AUTH_SCHEME", "SASL"),
        ("USER", "ann "),
        ("PASSWORD", "a b\r"),
        ("PASSWORD_FILE", "p"),
        ("KERBEROS_SERVICE", " zk"),
        ("TLS_CA_FILE", "ca"),
        ("TLS_CERT_FILE", "cert"),
        ("TLS_KEY_FILE", "key"),
    ]);
    assert_eq!(from_file, from_environment);

    let config = from_file.unwrap();
    assert_eq!(config.session_timeout, Some(Duration::from_secs(90)));
    assert_eq!(config.jute_maxbuffer, Some(4 << 20));
    assert_eq!(config.credentials.unwrap().scheme, Some(AuthScheme::Sasl));
    assert_eq!(config.acl.unwrap()[1], Acl::new("x509", "CN=ann,O=shop", Permission::READ));
    assert_eq!(config.tls.unwrap().key_file, Some("key".into()));
}

#[tokio::test]
async fn a_client_has_the_settings_of_its_file() {
    let world = World::new().await;
    let (address, namespace) = (world.server.address(), &world.namespace);
    let text = format!(
        "\u{feff}hosts = ' {address} , '\r\nnamespace = '/{namespace}/'\r\nsession_timeout = '47s'\r\n\
         connection_timeout = '1m'\r\nacl = 'world:anyone:crd'\r\n"
    );
    let client = file(&text).unwrap().builder().unwrap().connect().await.unwrap();
    client.create("/node", b"", CreateMode::Ephemeral).await.unwrap();

    assert_eq!(client.session_timeout(), Some(Duration::from_secs(47)));
    assert_eq!(world.witness.acl("/node").await, Ok(vec!["world:anyone:crd".parse().unwrap()]));
}

#[test]
fn a_null_sets_nothing() {
    for json in ["null", r#"{"hosts": null, "tls": null, "retry": null}"#] {
        assert_eq!(serde_json::from_str::<Config>(json).unwrap(), Config::default(), "{json}");
    }
}

#[test]
fn a_mistake_is_refused_by_name() {
    for (text, message) in [
        ("sesion_timeout = '1s'", r#"unknown key "sesion_timeout", expected one of hosts, "#),
        ("retry.tries = 1", r#"unknown key "retry.tries", expected one of policy, "#),
        ("session_timeout = 30", "invalid session_timeout: 30 has no unit"),
        ("retry.pause = '0'", "invalid retry.pause: 0 has no unit"),
        ("connection_timeout = '-1s'", r#"invalid connection_timeout: "-1s" is not a duration"#),
        ("session_timeout = '99999999999999999999999h'", "invalid session_timeout"),
        ("jute_maxbuffer = '4M'", r#"invalid jute_maxbuffer: "4M" is not a number of bytes"#),
        ("jute_maxbuffer = 4", "invalid jute_maxbuffer: 4 is not between"),
        ("jute_maxbuffer = 2147483648", "invalid jute_maxbuffer: 2147483648 is not between"),
        ("session_timeout = '0s'", "invalid session timeout"),
        ("namespace = ['a']", "invalid namespace: it must be a single value"),
        ("retry = 3", "retry must be a table of policy, "),
        ("retry.retries = -1", r#"invalid retry.retries: "-1" is not a count"#),
        ("retry.policy = 'often'", "one of exponential, fixed, until_elapsed, forever, never"),
        ("retry.policy = 'until-elapsed'", "retry.limit (ZOOKEEPER_RETRY_LIMIT) is not set"),
        ("retry = { policy = 'forever', retries = 3 }", "retry.retries means nothing"),
        ("retry.jitter = 2", "the jitter is 2"),
        ("credentials.user = 'ann'", "credentials.password (ZOOKEEPER_PASSWORD) is not set"),
        ("credentials.password = 'x'", "credentials.user (ZOOKEEPER_USER) is not set"),
        ("credentials = { scheme = 'kerberos', user = 'ann' }", "Kerberos takes no user or password"),
        ("credentials.service = 'zk'", "the scheme is not kerberos"),
        ("follow_ensemble = 'maybe'", "invalid follow_ensemble: it must be one of true, "),
        ("[tls]", "tls.ca_file (ZOOKEEPER_TLS_CA_FILE) is not set"),
        ("tls = { ca_file = 'a', cert_file = 'b' }", "tls.key_file"),
        ("acl = 'world:anyone:x'", "invalid acl: write scheme:id:permissions"),
        ("acl = []", "invalid acl: it has no entry"),
    ] {
        let refusal = refusal(&format!("hosts = '127.0.0.1:1'\n{text}"));
        assert!(refusal.contains(message), "{text}: {refusal}");
    }
    assert!(refusal("").contains("hosts (ZOOKEEPER_HOSTS) is not set"));
}

#[test]
fn each_retry_table_gives_the_policy_that_it_names() {
    for (table, millis) in [
        ("jitter = 0", &[100, 200, 400][..]),
        ("pause = '10ms', retries = 4, cap = '30ms', jitter = 0", &[10, 20, 30, 30]),
        ("policy = 'fixed', pause = '7ms', retries = 2", &[7, 7]),
        ("policy = 'until_elapsed', pause = '4ms', limit = '10ms'", &[4, 4, 4]),
        ("policy = 'forever', pause = '1ms'", &[1; 5]),
        ("policy = 'never'", &[]),
    ] {
        let retry = file(&format!("retry = {{ {table} }}")).unwrap().retry.unwrap();
        let policy = retry.to_policy().unwrap();
        let pauses: Vec<_> = policy.pauses().take(5).map(|pause| pause.as_millis()).collect();
        assert_eq!(pauses, millis, "{table}");
    }
}

#[test]
fn layers_are_merged_key_by_key() {
    let flags = Config { namespace: Some("flag".into()), ..Config::default() };
    let variables = environment(&[
        ("NAMESPACE", "variable"),
        ("PASSWORD", "new"),
        ("RETRY_POLICY", "never"),
        ("TLS_CA_FILE", "new"),
    ]);
    let saved = file(
        "hosts = 'zk1'
         namespace = 'file'
         retry.retries = 9
         credentials = { user = 'ann', password_file = 'old' }
         tls = { ca_file = 'old', cert_file = 'cert' }",
    );
    let merged = file(
        "hosts = 'zk1'
         namespace = 'flag'
         retry.policy = 'never'
         credentials = { user = 'ann', password = 'new' }
         tls = { ca_file = 'new', cert_file = 'cert' }",
    );
    assert_eq!(Ok(flags.or(variables.unwrap()).or(saved.unwrap())), merged);
}

#[test]
fn a_scheme_takes_nothing_that_it_cannot_use_from_a_lower_layer() {
    let kerberos = file("credentials = { scheme = 'Kerberos', service = 'zk' }").unwrap();
    let password = file("credentials = { scheme = 'sasl', user = 'ann', password = 'x' }").unwrap();
    assert_eq!(kerberos.clone().or(password.clone()), kerberos);
    assert_eq!(password.clone().or(kerberos), password);
}
