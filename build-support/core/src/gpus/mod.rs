//! GPUs by name. A new one is one row of `gpus.csv`.

mod name;

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use crate::model::{Arch, Device};
use crate::text::{self, count};
use crate::{Result, bail};
use name::Name;

const ALL_NAMES: &str = "`cargo nvocc calc --list-gpus` shows all";
const MOST_CANDIDATES: usize = 8;

/// The GPU that a question is about.
#[derive(Clone, Debug, PartialEq)]
pub struct Gpu {
    pub name: Option<String>,
    pub arch: Arch,
    pub sms: Option<u32>,
}

/// A row of the table.
#[derive(Debug)]
pub struct Part {
    pub name: &'static str,
    pub arch: Arch,
    pub sms: u32,
    key: Name,
    /// The qualifiers that may be added to its name, such as its memory sizes.
    also: Vec<&'static str>,
    /// The SMs in each GPC; empty where nobody has measured them.
    gpcs: Vec<u32>,
}

static PARTS: LazyLock<Vec<Part>> = LazyLock::new(|| {
    let rows = include_str!("gpus.csv").lines().skip(1);
    rows.map(|row| Part::parse(row).expect("gpus.csv is well formed")).collect()
});

/// A GPU that a project is to run on.
#[derive(Clone, Copy, Debug)]
pub struct NamedGpu {
    pub part: &'static Part,
    /// In bytes, as it is advertised.
    pub memory: Option<u64>,
}

impl FromStr for NamedGpu {
    type Err = crate::Error;

    fn from_str(text: &str) -> Result<Self> {
        let part = named(text)?;
        Ok(Self { part, memory: part.memory(&Name::parse(text)) })
    }
}

impl Gpu {
    pub fn device(&self) -> Device<'static> {
        let Some(sms) = self.sms else { return Device::Unknown };
        match self.name.as_deref().and_then(|name| gpc_layout(name, sms)) {
            Some(gpcs) => Device::Gpcs(gpcs),
            None => Device::Sms(sms),
        }
    }
}

impl Part {
    fn parse(row: &'static str) -> Option<Self> {
        let [name, arch, sms, also, gpcs, _source] = row.split(',').collect::<Vec<_>>()[..] else { return None };
        Some(Self {
            name,
            arch: arch.parse().ok()?,
            sms: sms.parse().ok()?,
            key: Name::parse(name),
            also: also.split_whitespace().collect(),
            gpcs: gpcs.split_whitespace().map(|sms| sms.parse().ok()).collect::<Option<_>>()?,
        })
    }

    pub fn gpu(&self) -> Gpu {
        Gpu { name: Some(self.name.to_owned()), arch: self.arch, sms: Some(self.sms) }
    }

    /// In bytes: the size that `written` gives, or else the least that the part is sold with.
    fn memory(&self, written: &Name) -> Option<u64> {
        let gibibytes = |word: &str| word.strip_suffix("gb")?.parse::<u64>().ok();
        let stated = written.qualifiers.iter().chain(&self.key.qualifiers).find_map(|word| gibibytes(word));
        stated.or_else(|| self.also.iter().copied().filter_map(gibibytes).min()).map(|size| size << 30)
    }

    /// Whether everything that the name says is true of this part.
    fn fits(&self, name: &Name) -> bool {
        let is_true = |word: &str| self.key.has(word) || self.also.contains(&word);
        let is_laptop_edition = |word: &str| word == name::MAX_Q && self.key.is_laptop();
        self.key.has_model_of(name) && name.qualifiers.iter().all(|word| is_true(word) || is_laptop_edition(word))
    }

    /// Whether the name has all of this part's own qualifiers. Without them it may be a part that the table lacks.
    fn is_spelled_out_in(&self, name: &Name) -> bool {
        self.key.qualifiers.iter().all(|word| name.has(word) || word == name::LAPTOP && name.may_be_laptop())
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name, count(self.sms, "SM"))
    }
}

pub fn all() -> &'static [Part] {
    &PARTS
}

/// Takes names as people and nvidia-smi write them: `4090`, `rtx4090`, `NVIDIA A100-SXM4-80GB`.
pub fn named(text: &str) -> Result<&'static Part> {
    let name = Name::parse(text);
    let mut fitting = Vec::new();
    for part in all() {
        // A laptop part is meant only where the name says so.
        if !part.fits(&name) || part.key.is_laptop() && !name.may_be_laptop() {
            continue;
        }
        if part.key.qualifiers == name.qualifiers {
            return Ok(part);
        }
        fitting.push(part);
    }
    let text = text::shorten(&text::one_line(text), 80);
    match fitting[..] {
        [part] if part.is_spelled_out_in(&name) => Ok(part),
        [] | [_] => match candidates(&name)[..] {
            [] => bail!("unknown GPU `{text}`\n{ALL_NAMES}"),
            ref near => bail!("`{text}` is not the name of one known GPU. The nearest are:{}\n{ALL_NAMES}", list(near)),
        },
        _ => bail!("`{text}` could be several GPUs. Name one of:{}\n{ALL_NAMES}", list(&fitting)),
    }
}

/// `sm_75 (T4)` where `gpus` has such a GPU, and else `sm_75`.
pub fn with_names(arch: Arch, gpus: &[NamedGpu]) -> String {
    let mut names = Vec::new();
    crate::extend_unique(&mut names, gpus.iter().filter(|gpu| gpu.part.arch == arch).map(|gpu| gpu.part.name));
    if names.is_empty() { arch.to_string() } else { format!("{arch} ({})", text::list(names)) }
}

/// The part that stands for an architecture: a common one, or else any.
pub fn typical(arch: Arch) -> Option<NamedGpu> {
    const COMMON: [&str; 9] = ["P100", "GTX 1080", "V100", "T4", "A100", "RTX 3090", "RTX 4090", "H100", "RTX 5090"];
    let mut parts = COMMON.into_iter().filter_map(|name| named(name).ok()).chain(all());
    parts.find(|part| part.arch == arch.base())?.name.parse().ok()
}

/// The parts with other SM counts whose owners may call them by the name that resolved to `chosen`.
pub fn namesakes(text: &str, chosen: &Part) -> Vec<&'static Part> {
    let name = Name::parse(text);
    let mut others = Vec::new();
    for part in all() {
        // From sm_80, the driver's name for a laptop part says so.
        let is_told_apart = part.key.is_laptop() && !name.may_be_laptop() && part.arch.number() >= 80;
        if part.fits(&name) && part.sms != chosen.sms && !is_told_apart {
            others.push(part);
        }
    }
    others
}

/// The SMs in each GPC of a device, by the name and SM count that its driver gives. `None` where they are unknown,
/// as they are for a slice of a known GPU.
pub fn gpc_layout(name: &str, sms: u32) -> Option<&'static [u32]> {
    let part = named(name).ok()?;
    (part.sms == sms && !part.gpcs.is_empty()).then_some(&part.gpcs)
}

/// The variants of the model if it is known, and otherwise the parts that are spelled most like it.
fn candidates(name: &Name) -> Vec<&'static Part> {
    let mut parts: Vec<&Part> = all().iter().filter(|part| part.key.has_model_of(name)).collect();
    if parts.is_empty() {
        parts.extend(all().iter().filter(|part| name.model.len() > 2 && part.key.model.contains(&name.model)));
    }
    if parts.is_empty() {
        for model in text::near_matches(&name.model, all().iter().map(|part| part.key.model.as_str())) {
            parts.extend(all().iter().filter(|part| part.key.model == model));
        }
    }
    parts.truncate(MOST_CANDIDATES);
    parts
}

fn list(parts: &[&Part]) -> String {
    parts.iter().map(|part| format!("\n    {part}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_names_that_drivers_give_are_known() {
        for (name, arch, sms) in [
            ("NVIDIA GeForce GTX 1650 Ti", 75, 16),
            ("GeForce GTX 1650 Ti with Max-Q Design", 75, 16),
            ("NVIDIA GeForce GTX 1650 SUPER", 75, 20),
            ("NVIDIA GeForce RTX 2080 Super with Max-Q Design", 75, 48),
            ("Quadro RTX 3000", 75, 30),
            ("Quadro T2000 with Max-Q Design", 75, 16),
            ("Quadro P3200", 61, 14),
            ("Quadro P4000 with Max-Q Design", 61, 14),
            ("NVIDIA T600", 75, 10),
            ("NVIDIA T600 Laptop GPU", 75, 14),
            ("NVIDIA T1000 8GB", 75, 14),
            ("NVIDIA TITAN X (Pascal)", 61, 28),
            ("TITAN Xp COLLECTORS EDITION", 61, 30),
            ("NVIDIA A800 40GB Active", 80, 108),
            ("NVIDIA RTX A2000 8GB Laptop GPU", 86, 20),
            ("NVIDIA RTX 2000 Ada Generation Embedded GPU", 89, 24),
            ("NVIDIA RTX PRO 5000 72GB Blackwell", 120, 110),
        ] {
            assert_eq!(named(name).map(|part| (part.arch.number(), part.sms)).ok(), Some((arch, sms)), "{name}");
        }
    }

    /// Before sm_80 the driver's name need not say that a part is a laptop's, so the rest of the name must be known.
    #[test]
    fn an_old_laptop_part_is_reached_by_its_bare_name() {
        let says_so = ["T550 Laptop", "T1200 Laptop"];
        let old = all().iter().filter(|part| part.arch.number() < 80 && !says_so.contains(&part.name));
        for (part, bare) in old.filter_map(|part| Some((part, part.name.strip_suffix(" Laptop")?))) {
            let chosen = named(bare).unwrap();
            assert_eq!(chosen.arch, part.arch, "{bare}");
            assert!(
                chosen.sms == part.sms || namesakes(bare, chosen).iter().any(|own| own.name == part.name),
                "{bare}"
            );
        }
    }
}
