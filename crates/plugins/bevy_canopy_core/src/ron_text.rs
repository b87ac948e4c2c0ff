//! The RON form of settings, which follows from their reflection.
//!
//! RON text is a patch: only the fields that it names change. Vectors are `(x, y, z)`, colours are
//! `"#rrggbb"` or linear `(r, g, b)`, and `Some` may be left out. A list is replaced whole, and a
//! map is patched entry by entry. A struct may start with `preset: "name"`.

mod edit;
mod patch;
mod peek;
mod write;

use std::{cell::RefCell, ops::RangeInclusive};

use bevy::{
    prelude::*,
    reflect::{GetTypeRegistration, ReflectMut, TypeRegistry},
};
pub use patch::field_at;
use patch::{Patch, fill_option, map_entry};
pub use peek::peek_field;
use ron::{Options, extensions::Extensions};

use crate::limits;

/// A mistake in RON text.
#[derive(thiserror::Error, Clone, Debug, PartialEq)]
#[error("{line}:{column}: {}", self.describe())]
pub struct RonError {
    /// The line, from 1.
    pub line: usize,
    /// The column, from 1.
    pub column: usize,
    /// The field, as a path of names joined by dots. Empty at the top level.
    pub field: String,
    /// What is wrong.
    pub cause: String,
}

impl RonError {
    /// The field and the cause, without the position.
    pub fn describe(&self) -> String {
        if self.field.is_empty() { self.cause.clone() } else { format!("{}: {}", self.field, self.cause) }
    }
}

/// Patches `value` with RON text. On an error it is left as it was.
pub fn apply_ron<T: Reflect + GetTypeRegistration + Clone>(value: &mut T, text: &str) -> Result<(), RonError> {
    RonReader::new::<T>().apply(value, text)
}

/// A type's default, patched with RON that ships with the suite.
///
/// # Panics
/// If the text has a mistake. A test reads each shipped file.
pub fn built_in<T: Reflect + GetTypeRegistration + Clone + Default>(text: &str) -> T {
    let mut value = T::default();
    apply_ron(&mut value, text).expect("a built-in preset is valid");
    value
}

/// Reads RON into one type of settings, and knows the presets that it may name.
pub struct RonReader {
    registry: TypeRegistry,
    presets: Vec<(&'static str, Box<dyn Reflect>)>,
}

impl RonReader {
    /// A reader for `T` and everything inside it.
    pub fn new<T: GetTypeRegistration>() -> Self {
        let mut registry = TypeRegistry::new();
        registry.register::<T>();
        Self { registry, presets: Vec::new() }
    }

    /// Lets any struct of this value's type start from it, with `preset: "name"`.
    pub fn add_preset(&mut self, name: &'static str, value: impl Reflect) {
        self.presets.push((name, Box::new(value)));
    }

    /// Patches `value` with RON text. On an error it is left as it was.
    pub fn apply<T: Reflect + Clone>(&self, value: &mut T, text: &str) -> Result<(), RonError> {
        self.set(value, "", text)
    }

    /// Patches the field at a dotted `path` with RON text, in which a string needs no quotes.
    pub fn set<T: Reflect + Clone>(&self, value: &mut T, path: &str, text: &str) -> Result<(), RonError> {
        let mut patched = value.clone();
        let trail = RefCell::new(Vec::new());
        let names: Vec<&str> = path.split('.').filter(|name| !name.is_empty()).collect();
        let text = &plain(text);
        let patch = Patch { target: &mut patched, limits: None, reader: self, trail: &trail };
        patch.descend(&names, text).map_err(|(line, column, cause)| RonError {
            line,
            column,
            field: trail.borrow().join("."),
            cause,
        })?;
        *value = patched;
        Ok(())
    }

    /// The options that all of the suite's RON is parsed with.
    pub fn options() -> Options {
        Options::default().with_default_extension(Extensions::IMPLICIT_SOME).with_recursion_limit(64)
    }
}

impl Patch<'_> {
    /// Walks down `names`, then parses `text` there. An error is a line, a column and a cause.
    fn descend(mut self, names: &[&str], text: &str) -> Result<(), (usize, usize, String)> {
        let Some((&name, rest)) = names.split_first() else {
            let bare = self.takes_string() && !text.starts_with(['"', '(']) && text != "None";
            let text = if bare { &format!("{text:?}") } else { text };
            return RonReader::options()
                .from_str_seed(text, self)
                .map_err(|error| (error.span.start.line, error.span.start.col, error.code.to_string()));
        };
        let at_start = |cause: String| (1, 1, cause);
        if self.is_option() {
            let target = fill_option(self.target, self.reader).map_err(at_start)?;
            return Patch { target, ..self }.descend(names, text);
        }
        if name == "preset" && rest.is_empty() {
            return self.reader.load_preset(self.target, text.trim_matches('"')).map_err(at_start);
        }
        self.trail.borrow_mut().push(name.to_owned());
        if let ReflectMut::Map(_) = self.target.reflect_mut() {
            let target = map_entry(self.target, name, None).map_err(at_start)?;
            return Patch { target, ..self }.descend(rest, text);
        }
        let index = self.field_index(name).map_err(at_start)?;
        self.field(index).map_err(at_start)?.descend(rest, text)
    }

    /// The limits of the field at `index`: its own, or else those of the field around it.
    fn limits_at(&self, index: usize) -> Option<RangeInclusive<f32>> {
        limits(self.target, index).or_else(|| self.limits.clone())
    }
}

/// Text without a byte order mark, whose lines all end as the parser needs them to.
fn plain(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// Says that `found` is not a known `kind` of thing, and offers the nearest name, or all of them.
pub fn unknown_name<'a>(kind: &str, found: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let found: String = found.chars().take(64).collect();
    let likeness = |name: &str| strsim::jaro_winkler(&found.to_lowercase(), &name.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) > 0.8 => format!("unknown {kind} `{found}`; did you mean `{nearest}`?"),
        Some(_) => format!("unknown {kind} `{found}`; expected one of: {}", known.join(", ")),
        None => format!("unknown {kind} `{found}`; there are none here"),
    }
}

/// Gives a type one constructor for each file in its crate's `presets` folder, and a list of them all.
#[macro_export]
macro_rules! presets {
    ($settings:ty: $($(#[$doc:meta])* $name:ident,)*) => {
        impl $settings {
            $($(#[$doc])* pub fn $name() -> Self {
                $crate::built_in(include_str!(concat!("../presets/", stringify!($name), ".canopy.ron")))
            })*

            /// Every preset, with its name.
            pub fn presets() -> Vec<(&'static str, Self)> {
                vec![$((stringify!($name), Self::$name())),*]
            }
        }
    };
}
