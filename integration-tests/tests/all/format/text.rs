//! Tokens and settings.

use std::time::Duration;

use zookeeper_recipes::{
    Acl, AuthScheme, Config, CredentialsConfig, FencingToken, Permission, RetryKind, TlsConfig,
};

use super::rows;

#[test]
fn tokens_are_read_and_written_the_same_and_keep_their_order() {
    let tokens: Vec<_> = rows(include_str!("v1/tokens.txt"))
        .map(|[text, number]| {
            let token: FencingToken = text.parse().unwrap();
            assert_eq!([token.to_string(), u128::from(token).to_string()], [text, number]);
            token
        })
        .collect();
    assert!(tokens.len() == 5 && tokens.is_sorted_by(|a, b| a < b));
}

#[test]
fn every_key_of_a_config_file_is_read() {
    let config: Config = toml::from_str(include_str!("v1/config.toml")).unwrap();
    let millis = |millis| Some(Duration::from_millis(millis));
    assert_eq!(config.hosts.unwrap(), "zk1:2181,zk2:2181,zk3:2181/apps");
    assert_eq!(config.namespace.unwrap(), "shop");
    assert_eq!((config.session_timeout, config.connection_timeout), (millis(10_000), millis(90_000)));
    assert_eq!(config.acl.unwrap(), [Acl::creator(Permission::ALL), Acl::anyone(Permission::READ)]);

    let retry = config.retry.unwrap();
    assert_eq!(
        (retry.policy, retry.retries, retry.jitter),
        (Some(RetryKind::Exponential), Some(5), Some(0.25))
    );
    assert_eq!([retry.pause, retry.limit, retry.cap], [250, 120_000, 1500].map(millis));

    let CredentialsConfig { scheme, user, password_file, .. } = config.credentials.unwrap();
    assert_eq!((scheme, user), (Some(AuthScheme::Sasl), Some("shop".into())));
    assert_eq!(password_file, Some("/run/secrets/zookeeper".into()));
    let TlsConfig { ca_file, cert_file, key_file, .. } = config.tls.unwrap();
    assert_eq!(
        [ca_file, cert_file, key_file],
        ["ca.pem", "client.pem", "client.key"].map(|name| Some(name.into()))
    );
}
