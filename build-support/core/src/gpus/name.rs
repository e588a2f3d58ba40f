//! A GPU's name, reduced to what tells parts apart.

use std::collections::BTreeSet;

pub const LAPTOP: &str = "laptop";
/// Mostly a laptop part, but also a workstation card.
pub const MAX_Q: &str = "maxq";

const NOISE: [&str; 10] =
    ["nvidia", "geforce", "tesla", "jetson", "generation", "gpu", "with", "design", "collectors", "edition"];
const VARIANTS: [&str; 13] =
    [LAPTOP, MAX_Q, "pcie", "nvl", "workstation", "server", "dgxs", "fhhl", "active", "ac", "3e", "core", "216"];

#[derive(Debug)]
pub struct Name {
    /// Every word that is neither noise nor a qualifier, run together: `rtx4070tisuper`. So a word that is not
    /// understood makes an unknown model, and is never dropped.
    pub model: String,
    /// Memory, socket and form, which are written in any order: `80gb`, `sxm`, `laptop`.
    pub qualifiers: BTreeSet<String>,
}

impl Name {
    pub fn parse(text: &str) -> Self {
        let mut name = Self { model: String::new(), qualifiers: BTreeSet::new() };
        for word in words(text) {
            if let Some(size) = memory(&word) {
                name.qualifiers.insert(format!("{size}gb"));
            } else if let Some(qualifier) = qualifier(&word) {
                name.qualifiers.insert(qualifier.to_owned());
            } else if !NOISE.contains(&word.as_str()) {
                name.model += &word;
            }
        }
        name
    }

    pub fn has(&self, qualifier: &str) -> bool {
        self.qualifiers.contains(qualifier)
    }

    pub fn is_laptop(&self) -> bool {
        self.has(LAPTOP)
    }

    pub fn may_be_laptop(&self) -> bool {
        self.has(LAPTOP) || self.has(MAX_Q)
    }

    /// `written` may leave out the series where a number remains: `4090` is one GPU, and `Titan` is not.
    pub fn has_model_of(&self, written: &Name) -> bool {
        match self.model.strip_suffix(&written.model) {
            Some("") => true,
            Some("rtx" | "gtx") => written.model.contains(|c: char| c.is_ascii_digit()),
            _ => false,
        }
    }
}

/// In lower case. Some terms are also written with a gap: `12 GB`, `Max-Q`, `PCI-E`.
fn words(text: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for word in text.to_lowercase().split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        let continues = |last: &str| match word {
            "gb" | "gib" => is_size(last),
            _ => matches!((last, word), ("max", "q") | ("pci", "e")),
        };
        match words.last_mut() {
            Some(last) if continues(last) => last.push_str(word),
            _ => words.push(word.to_owned()),
        }
    }
    words
}

fn is_size(digits: &str) -> bool {
    (1..=3).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// The number in `12gb`.
fn memory(word: &str) -> Option<&str> {
    ["gib", "gb", "g"].into_iter().find_map(|unit| word.strip_suffix(unit)).filter(|digits| is_size(digits))
}

fn qualifier(word: &str) -> Option<&str> {
    match word {
        "mobile" | "notebook" => Some(LAPTOP),
        _ if word.trim_end_matches(|c: char| c.is_ascii_digit()) == "sxm" => Some("sxm"),
        _ if word.starts_with("hbm") || VARIANTS.contains(&word) => Some(word),
        _ => None,
    }
}
