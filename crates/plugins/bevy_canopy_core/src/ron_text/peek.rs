//! Reading one top-level field ahead of the rest.

use std::fmt;

use serde::{
    Deserializer,
    de::{DeserializeOwned, DeserializeSeed, Error, IgnoredAny, MapAccess, Visitor},
};

use super::{RonError, RonReader, patch::Identifier};

/// The value of a top-level field, with an error at its position whose cause is yet to be given.
/// `None` if the field is absent, or if the text is damaged before it.
pub fn peek_field<T: DeserializeOwned>(text: &str, field: &str) -> Option<(T, RonError)> {
    let mut found = None;
    let text = &super::plain(text);
    let start = RonReader::options().from_str_seed(text, Peek { field, found: &mut found }).err()?.span.start;
    Some((found?, RonError { line: start.line, column: start.col, field: field.to_owned(), cause: String::new() }))
}

struct Peek<'a, T> {
    field: &'a str,
    found: &'a mut Option<T>,
}

impl<'de, T: DeserializeOwned> DeserializeSeed<'de> for Peek<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de, T: DeserializeOwned> Visitor<'de> for Peek<'_, T> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("named fields")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(name) = entries.next_key_seed(Identifier)? {
            if name == self.field {
                *self.found = Some(entries.next_value()?);
                // The parser tells its position only with an error.
                return Err(Error::custom("found"));
            }
            entries.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}
