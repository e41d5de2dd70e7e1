//! Reads one value of a file as the text that it would be in the environment.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::parse::Parsed;

/// How a value may be written.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// As text, a number or a truth value.
    Single,
    /// As text only, because a parser does not keep the spelling of a number.
    Quoted,
    /// As a single value, or as a list whose items are joined with this separator.
    List(&'static str),
}

/// Reads the value of `key`. A null is `None`.
pub(super) fn read<'de, D: Deserializer<'de>, T>(
    value: D,
    key: &'static str,
    shape: Shape,
    parse: fn(&str) -> Parsed<T>,
) -> Result<Option<T>, D::Error> {
    let reader = Text { key, shape };
    reader.deserialize(value)?.map(|text| parse(&text)).transpose().map_err(|reason| reader.refuse(&reason))
}

#[derive(Clone, Copy)]
struct Text {
    key: &'static str,
    shape: Shape,
}

const NOT_SINGLE: &str = "it must be a single value";

impl Text {
    fn refuse<E: Error>(self, reason: &str) -> E {
        E::custom(format!("invalid {}: {reason}", self.key))
    }
}

impl<'de> DeserializeSeed<'de> for Text {
    type Value = Option<String>;

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<Self::Value, D::Error> {
        value.deserialize_any(self)
    }
}

macro_rules! visit_unquoted {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E: Error>(self, value: $type) -> Result<Self::Value, E> {
            match self.shape {
                Shape::Quoted => Err(self.refuse("put it in quotes")),
                Shape::Single | Shape::List(_) => Ok(Some(value.to_string())),
            }
        }
    )*};
}

impl<'de> Visitor<'de> for Text {
    type Value = Option<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a value for {}", self.key)
    }

    visit_unquoted!(visit_bool: bool, visit_f64: f64);
    visit_unquoted!(visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128);

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Some(text.into()))
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_none<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_some<D: Deserializer<'de>>(self, value: D) -> Result<Self::Value, D::Error> {
        self.deserialize(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let Shape::List(separator) = self.shape else { return Err(self.refuse(NOT_SINGLE)) };
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(Self { shape: Shape::Single, ..self })? {
            items.push(item.ok_or_else(|| self.refuse::<A::Error>("an item is null"))?);
        }
        Ok(Some(items.join(separator)))
    }

    fn visit_map<A: MapAccess<'de>>(self, _: A) -> Result<Self::Value, A::Error> {
        Err(self.refuse(NOT_SINGLE))
    }
}
