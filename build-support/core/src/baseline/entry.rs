//! One line of a baseline.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::launches::{self, Launched};
use crate::kernel::Identity;
use crate::key::Key;
use crate::model::Arch;
use crate::rules::{BuiltIn, Level, Limit, Quantity, Rule};
use crate::text;
use crate::verdict::{BlockSizeFrom, Figure, Verdict};

/// Longer signatures end in a hash, so that CUTLASS does not make the file unreadable.
const MAX_SIGNATURE_CHARS: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    pub unit: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    /// A digest of the flags that name no path. A lone compile has no variant, so this finds it once it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flags: Option<String>,
    /// The cargo features that were on. `None` where none can bear on the kernel, or where that was not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub features: Option<Vec<String>>,
    /// The signature.
    pub kernel: String,
    /// The name without parameters, where the signature is too abridged to show it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub arch: Option<Arch>,
    pub registers: Option<u32>,
    pub occupancy: Option<f64>,
    pub block_size: Option<u32>,
    /// `None` in an entry from version 1, which did not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block_size_from: Option<BlockSizeFrom>,
    pub blocks: Option<u32>,
    /// With callees.
    pub spill_stores: Option<u64>,
    pub spill_loads: Option<u64>,
    pub stack: Option<u64>,
    pub static_shared: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dynamic_shared: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub barriers: Option<u32>,
    /// It has `__cluster_dims__`, which can cost block slots.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub declares_cluster: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub launches: Vec<Launched>,
    /// How many of its launches in the host code have a computed figure. `None` before version 3, and with no known launch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub computed_launches: Option<u32>,
    /// The most dynamic shared memory that a launch of unknown size is known to have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_at_unknown_size: Option<u64>,
    /// The rules that it broke when it was recorded.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub excused: BTreeSet<Rule>,
    /// The shapes of the launches that could not start.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excused_launches: Vec<String>,
    /// What the command read in its machine code, in the command's own form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<serde_json::Value>,
    pub toolkit: Option<String>,
}

fn abridged(name: &str) -> String {
    if name.chars().count() <= MAX_SIGNATURE_CHARS {
        return name.to_owned();
    }
    format!("{} #{}", text::shorten(name, MAX_SIGNATURE_CHARS), &Key::of(name.as_bytes()).hex()[..16])
}

/// Paths are left out, since they differ between machines.
fn digest_of_flags(settings: &[String]) -> Option<String> {
    let mut portable = settings.iter().filter(|flag| !flag.contains(['/', '\\']) && !flag.starts_with("-I")).peekable();
    portable.peek()?;
    Some(Key::of(b"flags").with_all(portable).hex()[..8].to_owned())
}

pub(super) fn rounded(percent: f64) -> f64 {
    (percent * 100.0).round() / 100.0
}

impl Entry {
    pub fn of(verdict: &Verdict) -> Self {
        let (id, figures, at) = (&verdict.kernel.id, &verdict.kernel.figures, verdict.occupancy.as_ref());
        let (kernel, launches) = (abridged(&id.signature), launches::of(verdict));
        let broken = verdict.findings.iter().filter(|finding| finding.level > Level::Note).map(|finding| finding.rule);
        Self {
            package: id.package.clone(),
            unit: id.unit.clone(),
            variant: id.variant.clone(),
            flags: digest_of_flags(&verdict.kernel.provenance.settings),
            name: (kernel != id.signature).then(|| abridged(&verdict.kernel.name)),
            kernel,
            arch: id.arch,
            registers: figures.registers,
            occupancy: at.map(|at| rounded(at.percent)),
            block_size: at.map(|at| at.block_size),
            block_size_from: at.map(|at| at.block_size_from),
            blocks: at.map(|at| at.blocks_per_sm),
            spill_stores: figures.total_spill_stores(),
            spill_loads: figures.total_spill_loads(),
            stack: figures.stack,
            static_shared: figures.static_shared,
            dynamic_shared: at.and_then(|at| at.dynamic_shared),
            barriers: figures.barriers,
            declares_cluster: figures.cluster.is_some_and(|cluster| cluster.count() > 1),
            features: None,
            computed_launches: (!launches.is_empty()).then(|| launches::computed(verdict)),
            launches,
            shared_at_unknown_size: launches::shared_at_unknown_size(verdict),
            excused_launches: launches::obstructed(verdict),
            excused: BTreeSet::from_iter(broken.filter(|rule| rule.excused_while_steady().is_some())),
            code: verdict.code.clone(),
            toolkit: figures.toolkit.clone(),
        }
    }

    /// With its signature as the file holds it.
    pub fn id(&self) -> Identity {
        let Self { package, variant, kernel, .. } = self;
        let (package, variant) = (package.clone(), variant.clone());
        Identity { package, unit: self.unit.clone(), variant, signature: kernel.clone(), arch: self.arch }
    }

    /// The same figures for the kernel that `other` names.
    pub(super) fn renamed(&self, other: &Self) -> Self {
        let Self { package, unit, variant, flags, kernel, name, .. } = other.clone();
        Self { package, unit, variant, flags, kernel, name, ..self.clone() }
    }

    pub fn figure(&self, figure: Figure) -> Option<f64> {
        let bytes = |figure: Option<u64>| figure.map(|bytes| bytes as f64);
        match figure {
            Figure::Occupancy => self.occupancy,
            Figure::SpillStores => bytes(self.spill_stores),
            Figure::SpillLoads => bytes(self.spill_loads),
            Figure::Stack => bytes(self.stack),
            Figure::Registers => self.registers.map(f64::from),
            Figure::StaticShared => bytes(self.static_shared),
        }
    }

    /// Whether both can be of one set of features.
    pub(super) fn has_features(&self, features: &Option<Vec<String>>) -> bool {
        self.features.is_none() || features.is_none() || self.features == *features
    }

    /// Whether it records the rule. A broken spill limit stands for every rule about spills.
    pub fn excuses(&self, rule: Rule) -> bool {
        let holds_spills = |limit: Limit| limit.quantities().iter().copied().all(Quantity::is_spill);
        let is_spill_limit = |rule: &Rule| matches!(rule, Rule::Limit(limit) if holds_spills(*limit));
        let is_about_spills = rule == BuiltIn::Spill.into() || is_spill_limit(&rule);
        self.excused.contains(&rule) || is_about_spills && self.excused.iter().any(is_spill_limit)
    }
}
