//! Every rule, with all that the config and the baseline need to know of it. `docs/rules.md` says when each fires.

/// An enum of rules, from a row for each: its name and a `detail`.
macro_rules! rules {
    ($(#[$outer:meta])* pub enum $kind:ident: $type:ty { $($value:ident($name:literal, $detail:expr),)* }) => {
        $(#[$outer])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $kind { $($value,)* }

        impl $kind {
            pub const ALL: &[Self] = &[$(Self::$value),*];

            pub const fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            pub(super) const fn detail(self) -> $type {
                match self { $(Self::$value => $detail,)* }
            }
        }
    };
}

mod built_in;
mod feature;
mod level;
mod limit;

use std::fmt;

pub use built_in::BuiltIn;
pub use feature::Feature;
pub use level::Level;
pub use limit::{Limit, Quantity, Scale};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rule {
    Limit(Limit),
    BuiltIn(BuiltIn),
}

impl Rule {
    pub fn all() -> impl Iterator<Item = Self> {
        let limits = Limit::ALL.iter().copied().map(Self::Limit);
        limits.chain(BuiltIn::ALL.iter().copied().map(Self::BuiltIn))
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|rule| rule.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Limit(limit) => limit.name(),
            Self::BuiltIn(rule) => rule.name(),
        }
    }

    pub fn default_level(self) -> Level {
        match self {
            Self::Limit(_) => Level::Error,
            Self::BuiltIn(rule) => rule.detail(),
        }
    }

    pub fn is_about_starting(self) -> bool {
        matches!(self, Self::BuiltIn(BuiltIn::CannotLaunch | BuiltIn::LaunchMayFail))
    }

    /// A baseline excuses the rule while these get no worse. `None` where no baseline can excuse it.
    pub fn excused_while_steady(self) -> Option<&'static [Quantity]> {
        match self {
            Self::Limit(limit) => Some(limit.quantities()),
            Self::BuiltIn(rule) => rule.excused_while_steady(),
        }
    }
}

impl From<Limit> for Rule {
    fn from(limit: Limit) -> Self {
        Self::Limit(limit)
    }
}

impl From<BuiltIn> for Rule {
    fn from(rule: BuiltIn) -> Self {
        Self::BuiltIn(rule)
    }
}

impl std::str::FromStr for Rule {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let hint = || crate::text::suggest(name, &Vec::from_iter(Self::all().map(Self::name)));
        Self::named(name).ok_or_else(|| format!("unknown rule `{name}`; {}", hint()))
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl serde::Serialize for Rule {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> serde::Deserialize<'de> for Rule {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
