//! What a run looked at, which tells a kernel that is gone from one that was out of its sight.

use std::collections::{BTreeSet, HashMap};

use crate::kernel::Identity;
use crate::lists::extend_unique;
use crate::model::Arch;

#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// Architectures are without their suffix.
    units: HashMap<String, Vec<Option<Arch>>>,
    archs: Vec<Option<Arch>>,
    /// Units of the baseline whose files no longer exist.
    pub deleted: BTreeSet<String>,
    /// Kernels of the baseline that the text of their unit no longer names, though the run did not compile it.
    pub moved_out: Vec<Identity>,
    /// What the baseline calls the package, where that is no member's name any more.
    pub former_name: Option<String>,
    /// It has the calls of a real build.
    pub is_of_a_build: bool,
    /// Some outputs of that build were read as files.
    pub has_unrecorded_outputs: bool,
    /// The run took in every unit of the package, with every feature that adds any.
    pub every_unit: bool,
    /// It also had every architecture, and every package that shares the config.
    pub whole_config: bool,
    /// No other package can have entries in its baseline.
    pub only_package: bool,
}

impl Coverage {
    pub fn add(&mut self, unit: &str, arch: Option<Arch>) {
        self.add_arch(arch);
        if !self.has(unit, arch) {
            self.units.entry(unit.to_owned()).or_default().push(arch.map(Arch::base));
        }
    }

    /// An architecture that was asked for counts even if no unit is left to compile for it.
    pub fn add_arch(&mut self, arch: Option<Arch>) {
        extend_unique(&mut self.archs, [arch.map(Arch::base)]);
    }

    pub fn keep_archs(&mut self, wanted: &[Arch]) {
        self.archs.retain(|arch| wanted.iter().any(|own| Some(own.base()) == *arch));
    }

    pub(super) fn absorb(&mut self, other: Self) {
        extend_unique(&mut self.archs, other.archs);
        for (unit, archs) in other.units {
            extend_unique(self.units.entry(unit).or_default(), archs);
        }
    }

    /// Part of the run failed or was left to another, so a kernel's absence from it means nothing.
    /// `None` is any unit.
    pub fn forget(&mut self, unit: Option<&str>) {
        (self.every_unit, self.whole_config) = (false, false);
        self.units.retain(|known, _| unit.is_some_and(|unit| unit != known));
    }

    pub fn is_empty(&self) -> bool {
        self.units.is_empty()
    }

    pub fn has_unit(&self, unit: &str) -> bool {
        self.units.contains_key(unit)
    }

    fn has(&self, unit: &str, arch: Option<Arch>) -> bool {
        self.units.get(unit).is_some_and(|archs| archs.contains(&arch.map(Arch::base)))
    }

    /// A build's kernel goes by its source or by its object, as its compile was recorded or not.
    pub fn may_know_by_another_unit(&self, unit: &str) -> bool {
        self.has_unrecorded_outputs || self.is_of_a_build && !unit.ends_with(".cu") && !unit.ends_with(".rs")
    }

    /// Whether the run would have seen this kernel of its package, were it still where it was.
    pub fn would_see(&self, id: &Identity) -> bool {
        self.archs.contains(&id.base_arch())
            && (self.every_unit || self.has(&id.unit, id.arch) || self.deleted.contains(&id.unit))
    }
}
