use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use zookeeper_recipes::Config;

use super::environment;
use crate::support::{Child, role};

#[tokio::test]
async fn the_variables_of_the_process_are_read() {
    if role().is_some() {
        return assert_eq!(Config::from_env().unwrap().hosts.unwrap(), "zk7");
    }
    Child::start_under(&["ZOOKEEPER_HOSTS=zk7"], "reader").passes().await;
}

#[test]
fn empty_variables_and_those_of_other_programs_are_ignored() {
    let theirs = [
        "HOME",
        "PREFIX",
        "CONF",
        "VERSION",
        "CLIENT_PORT",
        "TICK_TIME",
        "SERVERS",
        "SERVER_ID",
        "SERVICE_HOST",
        "PORT",
        "PORT_2181_TCP",
        "SSL_KEYSTORE_PASSWORD",
        "INIT_LIMIT",
    ];
    assert_eq!(environment(&theirs.map(|name| (name, "x"))), Ok(Config::default()));
    assert_eq!(environment(&[("USER", ""), ("TLS_CA_FILE", " \r")]), Ok(Config::default()));
}

#[test]
fn a_bad_value_names_its_variable() {
    let message = environment(&[("SESSION_TIMEOUT", "30")]).unwrap_err();
    assert!(message.contains(r#""ZOOKEEPER_SESSION_TIMEOUT": 30 has no unit"#), "{message}");

    let latin1 = OsStr::from_bytes(b"caf\xe9");
    let message = Config::from_vars([("ZOOKEEPER_NAMESPACE", latin1)]).unwrap_err().to_string();
    assert!(message.contains("ZOOKEEPER_NAMESPACE") && message.contains("UTF-8"), "{message}");
    assert_eq!(Config::from_vars([(latin1, latin1)]), Ok(Config::default()));
}
