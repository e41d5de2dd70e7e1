use std::error::Error;
use std::{fs, io};

use zookeeper_recipes::{Config, Secret};

use super::{file, refusal};

#[test]
fn a_password_file_is_read_however_it_was_saved() {
    let saved = tempfile::NamedTempFile::new().unwrap();
    for text in [" a b ", " a b \n", " a b \r\n", "\u{feff} a b \r\n\r\n"] {
        fs::write(&saved, text).unwrap();
        assert_eq!(Secret::from_file(&saved), Ok(" a b ".into()), "{text:?}");
    }
}

#[test]
fn an_unusable_password_file_is_named_with_the_cause() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("password");
    let cause = || Secret::from_file(&path).unwrap_err().to_string();
    assert!(cause().contains(path.to_str().unwrap()) && cause().contains("No such file"));
    for (bytes, expected) in
        [(&b"\r\n"[..], "empty"), (b"\xff\xfea\0", "not UTF-8"), (&[b'a'; 2 << 20], "over 1 MiB")]
    {
        fs::write(&path, bytes).unwrap();
        assert!(cause().contains(expected), "{}", cause());
    }
}

#[test]
fn an_unreadable_file_keeps_its_io_error_and_can_be_compared() {
    let directory = tempfile::tempdir().unwrap();
    let read = || Secret::from_file(directory.path().join("password")).unwrap_err();
    let error = read();
    let source = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
    assert_eq!(source.kind(), io::ErrorKind::NotFound);
    assert_eq!(error, read());
}

#[test]
fn debug_shows_the_user_and_no_secret() {
    let config = file(
        "hosts = 'zk1'
         acl = 'digest:bob:hunter2=:r'
         credentials = { user = 'ann', password = 'hunter2' }",
    )
    .unwrap();
    for shown in [format!("{config:?}"), format!("{:#?}", config.builder().unwrap())] {
        assert!(shown.contains("ann") && !shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn a_password_in_the_wrong_place_or_shape_is_not_repeated() {
    for text in [
        "credentials = 'ann:73519'",
        "credentials = ['ann', '73519']",
        "credentials = { user = 'ann', password = 73519 }",
        "credentials = { user = 'ann', password = 73519.5 }",
        "credentials = { user = 'ann', password = ['73519'] }",
        "credentials = { user = 'ann', pasword = '73519' }",
        "credentials = { user = 'ann:73519', password = 'x' }",
        "credentials = { scheme = 'digest:ann:73519' }",
        "credentials = { user = 'ann', password = '73519', password_file = 'p' }",
        "password = '73519'",
        "acl = 'digest:ann:73519'",
        "tls = '73519'",
    ] {
        let message = refusal(&format!("hosts = '127.0.0.1:1'\n{text}"));
        assert!(!message.contains("73519"), "{text}: {message}");
        let printed = toml::from_str::<Config>(text).err().map(|error| error.to_string());
        assert!(!printed.unwrap_or_default().contains("73519"), "{text}");
    }
    for json in [r#"{"credentials": "ann:73519"}"#, r#"{"credentials": {"password": 73519}}"#] {
        let message = format!("{:?}", serde_json::from_str::<Config>(json).unwrap_err());
        assert!(message.contains("credentials") && !message.contains("73519"), "{message}");
    }
    for json in ["73519", r#""ann:73519""#, r#"["73519"]"#] {
        let message = serde_json::from_str::<Config>(json).unwrap_err().to_string();
        assert!(message.contains("must be a table") && !message.contains("73519"), "{message}");
    }
}
