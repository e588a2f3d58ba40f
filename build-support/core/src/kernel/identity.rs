//! What tells a kernel from every other.

use crate::model::Arch;

/// Unique within a run, and the same in every checkout. Symbols are neither.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    pub package: Option<String>,
    /// The file that was compiled or read, relative to the package.
    pub unit: String,
    /// Set where the unit was compiled or linked in several ways.
    pub variant: Option<String>,
    pub signature: String,
    pub arch: Option<Arch>,
}

impl Identity {
    /// Without its suffix, which builders add or leave out as they please.
    pub fn base_arch(&self) -> Option<Arch> {
        self.arch.map(Arch::base)
    }

    /// `k.cu`, or `k.cu [-DN=4]`.
    pub fn place(&self) -> String {
        match &self.variant {
            Some(variant) => format!("{} [{variant}]", self.unit),
            None => self.unit.clone(),
        }
    }

    /// Version 1 of the baseline and the report numbered a unit's namesakes, as in `lib.a#2`.
    pub fn move_number_to_variant(&mut self) {
        let Some((unit, number)) = self.unit.rsplit_once('#') else { return };
        if number.parse::<u32>().is_ok_and(|number| number > 1) && self.variant.is_none() {
            (self.unit, self.variant) = (unit.to_owned(), Some(format!("#{number}")));
        }
    }
}
