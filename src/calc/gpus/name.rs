//! A GPU's name, reduced to what tells parts apart.

use std::collections::BTreeSet;

pub const LAPTOP: &str = "laptop";
/// Mostly a laptop part, but also a workstation card.
pub const MAX_Q: &str = "maxq";

const NOISE: [&str; 9] = ["nvidia", "geforce", "tesla", "jetson", "generation", "gpu", "with", "design", "edition"];
const VARIANTS: [&str; 12] =
    [LAPTOP, MAX_Q, "pcie", "nvl", "workstation", "server", "dgxs", "fhhl", "ac", "3e", "core", "216"];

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
        // A word, or one of the terms that are also written with a gap: `12 GB`, `Max-Q`, `PCI-E`.
        let words = regex::regex!(r"(?<memory>[0-9]{1,3})(?: ?gi?b|g)\b|max[ -]q\b|pci[ -]e\b|\w+");
        for found in words.captures_iter(&text.to_lowercase().replace('_', " ")) {
            let word = found[0].replace([' ', '-'], "");
            if let Some(size) = found.name("memory") {
                name.qualifiers.insert(format!("{}gb", size.as_str()));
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

fn qualifier(word: &str) -> Option<&str> {
    match word {
        "mobile" | "notebook" => Some(LAPTOP),
        _ if word.trim_end_matches(|c: char| c.is_ascii_digit()) == "sxm" => Some("sxm"),
        _ if word.starts_with("hbm") || VARIANTS.contains(&word) => Some(word),
        _ => None,
    }
}
