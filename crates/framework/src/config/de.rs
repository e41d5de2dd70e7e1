//! Reads a [`Config`] through serde.
//!
//! A derived `Deserialize` would quote a value of the wrong type in its error, password or not, and would
//! not name the key. So any value is accepted first, and judged here.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::Config;
use super::keys::{self, KEYS, PASSWORD};

enum Value {
    Nothing,
    Text(String),
    /// A number or a truth value, which may not be spelt as it was in the file.
    Scalar(String),
    List(Vec<Value>),
    Table(Vec<(String, Value)>),
}

impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut config = Self::default();
        read_table(&mut config, "", Value::deserialize(deserializer)?).map_err(D::Error::custom)?;
        Ok(config)
    }
}

/// `prefix` is the table's name and a dot, or nothing at the top.
fn read_table(config: &mut Config, prefix: &str, table: Value) -> Result<(), String> {
    let known = || {
        let names = KEYS.iter().filter_map(|key| key.name.strip_prefix(prefix)?.split('.').next());
        let mut names: Vec<_> = names.collect();
        names.dedup();
        names
    };
    let entries = match table {
        Value::Nothing => return Ok(()),
        Value::Table(entries) => entries,
        _ => {
            let name = prefix.strip_suffix('.').unwrap_or("the configuration");
            return Err(format!("{name} must be a table of {}", known().join(", ")));
        }
    };
    if prefix == "tls." {
        // Even an empty table asks for TLS, and must not end in a plain connection.
        config.tls.get_or_insert_default();
    }
    for (name, value) in entries {
        let path = format!("{prefix}{name}");
        if !known().contains(&name.as_str()) {
            return Err(format!("unknown key {path:?}, expected one of {}", known().join(", ")));
        }
        match (keys::named(&path), value) {
            (_, Value::Nothing) => {}
            (None, table) => read_table(config, &format!("{path}."), table)?,
            (Some(key), value) => text(key.name, value)
                .and_then(|text| (key.set)(config, &text))
                .map_err(|reason| format!("invalid {path}: {reason}"))?,
        }
    }
    Ok(())
}

/// A value as it would be written in the environment.
fn text(key: &str, value: Value) -> Result<String, String> {
    let join = |items: Vec<Value>, separator| {
        let items = items.into_iter().map(|item| text("", item));
        items.collect::<Result<Vec<_>, _>>().map(|items| items.join(separator))
    };
    match (key, value) {
        (PASSWORD, Value::Scalar(_)) => Err("put it in quotes".into()),
        (_, Value::Text(text) | Value::Scalar(text)) => Ok(text),
        ("hosts", Value::List(items)) => join(items, ","),
        ("acl", Value::List(items)) => join(items, ";"),
        _ => Err("it must be a single value".into()),
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! visit_scalars {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E>(self, value: $type) -> Result<Value, E> {
            Ok(Value::Scalar(value.to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a number, a list or a table")
    }

    visit_scalars!(visit_bool: bool, visit_f64: f64);
    visit_scalars!(visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128);

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.into()))
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Nothing)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Nothing)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        Value::deserialize(deserializer)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Value, A::Error> {
        let entries = std::iter::from_fn(|| table.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Value::Table)
    }
}
