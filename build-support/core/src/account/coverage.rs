//! What a run looked at, which tells a kernel that is gone from one that was out of its sight.

use std::collections::{BTreeSet, HashMap};

use crate::kernel::Identity;
use crate::model::Arch;

#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// Architectures are without their suffix.
    pub(super) units: HashMap<String, BTreeSet<Option<Arch>>>,
    pub(super) archs: BTreeSet<Option<Arch>>,
    /// The files that should have been measured, and were not, or not in full.
    pub(super) unmeasured: BTreeSet<String>,
    /// It has the calls of a real build.
    pub(super) is_of_a_build: bool,
    /// Some outputs of that build were read as files.
    pub(super) has_unrecorded_outputs: bool,
    pub(super) every_unit: bool,
    pub(super) whole_config: bool,
}

/// What has become, on disk, of the packages, units and kernels that a baseline names.
#[derive(Clone, Debug, Default)]
pub struct Whereabouts {
    /// Units whose files no longer exist.
    pub deleted: BTreeSet<String>,
    /// Kernels that the text of their unit no longer names, though the run did not compile it.
    pub moved_out: Vec<Identity>,
    /// What the baseline calls the package, where that is no member's name any more.
    pub former_name: Option<String>,
    /// No other package can have entries in the baseline.
    pub is_only_package: bool,
}

impl Coverage {
    pub(super) fn add(&mut self, unit: &str, arch: Option<Arch>) {
        let arch = arch.map(Arch::base);
        self.archs.insert(arch);
        self.units.entry(unit.to_owned()).or_default().insert(arch);
    }

    /// Whether the run took in every unit of the package, with every feature that adds any.
    pub fn has_every_unit(&self) -> bool {
        self.every_unit
    }

    /// Whether it also had every architecture, and every package that shares the config.
    pub fn has_whole_config(&self) -> bool {
        self.whole_config
    }

    pub fn has_unit(&self, unit: &str) -> bool {
        self.units.contains_key(unit)
    }

    /// A build's kernel goes by its source or by its object, as its compile was recorded or not.
    pub fn may_know_by_another_unit(&self, unit: &str) -> bool {
        self.has_unrecorded_outputs || self.is_of_a_build && !unit.ends_with(".cu") && !unit.ends_with(".rs")
    }

    /// Whether the run would have seen this kernel of its package, were it still where it was.
    pub fn would_see(&self, id: &Identity, whereabouts: &Whereabouts) -> bool {
        let arch = id.base_arch();
        let was_measured = self.units.get(&id.unit).is_some_and(|archs| archs.contains(&arch));
        self.archs.contains(&arch)
            && !self.unmeasured.contains(&id.unit)
            && (self.every_unit || was_measured || whereabouts.deleted.contains(&id.unit))
    }
}
