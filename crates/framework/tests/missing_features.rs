//! A build with the default features names the one that a setting needs.

use zookeeper_framework::Config;

#[test]
fn a_missing_feature_is_asked_for_by_name() {
    for (feature, settings) in [
        ("tls", &[("TLS_CA_FILE", "ca.pem")][..]),
        ("sasl", &[("AUTH_SCHEME", "sasl"), ("USER", "ann"), ("PASSWORD", "secret")]),
        ("kerberos", &[("AUTH_SCHEME", "kerberos")]),
    ] {
        let settings = settings.iter().chain(&[("HOSTS", "127.0.0.1:1")]);
        let config = Config::from_vars(settings.map(|(name, value)| (format!("ZOOKEEPER_{name}"), value)));
        let message = config.unwrap().builder().unwrap().start().unwrap_err().to_string();
        assert!(message.contains(&format!("built without the cargo feature `{feature}`")), "{message}");
    }
}
