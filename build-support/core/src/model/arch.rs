//! Architecture names in every spelling, and selectors over them.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

/// A GPU architecture. It prints as `sm_90a` and parses from `sm_86`, `86`, `8.6` or `compute_86`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch {
    pub(crate) number: u32,
    pub(crate) suffix: Option<char>,
}

#[doc(hidden)]
impl Arch {
    pub fn suffix(self) -> Option<char> {
        self.suffix
    }

    pub const fn new(number: u32, suffix: Option<char>) -> Self {
        Self { number, suffix }
    }

    /// 86 for `sm_86`.
    pub fn number(self) -> u32 {
        self.number
    }

    pub fn base(self) -> Self {
        Self::new(self.number, None)
    }

    /// The name after `sm_` or `compute_`.
    pub fn code(self) -> String {
        format!("{}{}", self.number, self.suffix.map(String::from).unwrap_or_default())
    }

    /// What PTX written for `self` is assembled as on `gpu`, if it can run there at all.
    pub fn assembled_for(self, gpu: Arch) -> Option<Arch> {
        match self.suffix {
            None => (gpu.number >= self.number).then_some(gpu),
            Some('f') => self.runs_on(gpu).then(|| Arch::new(gpu.number, gpu.suffix.or(self.suffix))),
            Some(_) => (gpu.number == self.number).then_some(self),
        }
    }

    /// Whether machine code for `self` runs on `gpu`. That for an embedded part runs on no other, nor any other on it.
    pub fn runs_on(self, gpu: Arch) -> bool {
        const EMBEDDED: [u32; 6] = [32, 53, 62, 72, 87, 101];
        let is_portable =
            self.suffix != Some('a') && !EMBEDDED.contains(&self.number) && !EMBEDDED.contains(&gpu.number);
        self.number == gpu.number || is_portable && gpu.number / 10 == self.number / 10 && gpu.number > self.number
    }

    /// Reads a list split by commas, semicolons or spaces.
    pub fn parse_list(text: &str) -> Result<Vec<Arch>, String> {
        text.split([',', ';', ' ']).filter(|name| !name.is_empty()).map(str::parse).collect()
    }
}

impl FromStr for Arch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A log has this spelling once for each kernel.
        if let Some(Ok(number @ 10..1000)) = text.strip_prefix("sm_").map(str::parse) {
            return Ok(Self::new(number, None));
        }
        let lower = text.trim().to_ascii_lowercase();
        let name =
            ["sm_", "sm-", "sm", "compute_"].iter().find_map(|prefix| lower.strip_prefix(prefix)).unwrap_or(&lower);
        let digits = name.strip_suffix(['a', 'f']).unwrap_or(name);
        let digits = match digits.split_once('.') {
            Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}"),
            _ => digits.to_owned(),
        };
        match digits.parse() {
            Ok(number @ 10..1000) => Ok(Self::new(number, name.chars().last().filter(char::is_ascii_alphabetic))),
            _ => Err(format!("`{text}` is not an architecture; write it like sm_86, 86 or 8.6")),
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("sm_{}", self.code()))
    }
}

impl fmt::Debug for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl serde::Serialize for Arch {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Arch {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(feature = "schema")]
impl schemars::JsonSchema for Arch {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Arch".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "pattern": "^sm_[0-9]{2,3}[af]?$" })
    }
}

/// `sm_90`, `>=sm_80`, or several comparisons that must all hold: `>=sm_80, <sm_90`.
#[derive(Clone, Debug)]
pub struct ArchSelector(Vec<(&'static [Ordering], Arch)>);

const EQUAL: &[Ordering] = &[Ordering::Equal];

impl ArchSelector {
    pub fn exactly(arch: Arch) -> Self {
        Self(vec![(EQUAL, arch)])
    }

    pub fn matches(&self, arch: Arch) -> bool {
        self.0.iter().all(|(accepted, bound)| {
            let by_suffix = if bound.suffix.is_some() { arch.suffix.cmp(&bound.suffix) } else { Ordering::Equal };
            accepted.contains(&arch.number.cmp(&bound.number).then(by_suffix))
        })
    }

    /// The architecture that it names outright, without a comparison.
    pub fn named(&self) -> Option<Arch> {
        self.0.iter().find(|(accepted, _)| *accepted == EQUAL).map(|(_, arch)| *arch)
    }
}

impl FromStr for ArchSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        use Ordering::{Equal, Greater, Less};
        const OPERATORS: [(&str, &[Ordering]); 7] = [
            (">=", &[Greater, Equal]),
            ("<=", &[Less, Equal]),
            ("!=", &[Less, Greater]),
            ("==", EQUAL),
            (">", &[Greater]),
            ("<", &[Less]),
            ("=", EQUAL),
        ];
        let term = |term: &str| {
            let term = term.trim();
            let split = OPERATORS.iter().find_map(|(sign, accepted)| Some((*accepted, term.strip_prefix(sign)?)));
            let (accepted, name) = split.unwrap_or((EQUAL, term));
            Ok((accepted, name.parse()?))
        };
        let selector = Self(text.split(',').map(term).collect::<Result<_, String>>()?);
        if selector.0.len() > 1 && selector.named().is_some() {
            return Err(format!(
                "`{text}` matches nothing; write alternatives as a list, such as [\"sm_80\", \"sm_90\"]"
            ));
        }
        Ok(selector)
    }
}
