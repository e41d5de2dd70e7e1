//! Stands between a parser and a derived struct, to refuse unknown keys and whatever is not a table.
//!
//! Its errors name the table and never quote a value, which may be a password in the wrong place. They
//! also lose the place that the parser has noted, because `toml` would print that whole line.

use std::cell::OnceCell;
use std::fmt;
use std::rc::Rc;

use serde::de::value::MapDeserializer;
use serde::de::{DeserializeSeed, Deserializer, Error, IntoDeserializer, MapAccess, SeqAccess, Visitor};

/// Wraps first the parser, then the struct's visitor, and then the table's entries.
pub(super) struct Table<T> {
    /// Empty for the top of the file.
    name: &'static str,
    keys: &'static [&'static str],
    /// The message of the error that ended the reading of the entries.
    failure: Rc<OnceCell<String>>,
    inner: T,
}

impl<T> Table<T> {
    pub(super) fn new(name: &'static str, parser: T) -> Self {
        Self { name, keys: &[], failure: Rc::default(), inner: parser }
    }

    fn not_a_table<E: Error>(&self) -> E {
        let name = if self.name.is_empty() { "the configuration" } else { self.name };
        E::custom(format!("{name} must be a table of {}", self.keys.join(", ")))
    }
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Table<D> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        let Self { name, keys, failure, inner: parser } = self;
        parser
            .deserialize_any(Table { name, keys, failure: failure.clone(), inner: visitor })
            .map_err(|error| failure.get().map_or(error, Error::custom))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        Self { keys, ..self }.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

macro_rules! refuse {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E: Error>(self, _: $type) -> Result<V::Value, E> {
            Err(self.not_a_table())
        }
    )*};
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Table<V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table")
    }

    refuse!(visit_str: &str, visit_bool: bool, visit_f64: f64);
    refuse!(visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128);

    fn visit_seq<A: SeqAccess<'de>>(self, _: A) -> Result<V::Value, A::Error> {
        Err(self.not_a_table())
    }

    /// An empty YAML file is a null.
    fn visit_unit<E: Error>(self) -> Result<V::Value, E> {
        self.visit_map(MapDeserializer::new(std::iter::empty::<(&str, ())>()))
    }

    fn visit_none<E: Error>(self) -> Result<V::Value, E> {
        self.visit_unit()
    }

    fn visit_some<D: Deserializer<'de>>(self, parser: D) -> Result<V::Value, D::Error> {
        parser.deserialize_any(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<V::Value, A::Error> {
        let Self { name, keys, failure, inner: visitor } = self;
        visitor.visit_map(Table { name, keys, failure: failure.clone(), inner: entries }).inspect_err(
            |error| {
                failure.get_or_init(|| error.to_string().lines().take(1).collect());
            },
        )
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Table<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        let Some(key) = self.inner.next_key::<String>()? else { return Ok(None) };
        if !self.keys.contains(&key.as_str()) {
            let path = if self.name.is_empty() { key } else { format!("{}.{key}", self.name) };
            let known = self.keys.join(", ");
            return Err(Error::custom(format!("unknown key {path:?}, expected one of {known}")));
        }
        seed.deserialize(key.into_deserializer()).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.inner.next_value_seed(seed)
    }
}
