//! Tells apart the kernels that share a unit and a name, by what differs between them and never by their order.

use std::collections::BTreeSet;
use std::path::Path;

use super::redact::redact;
use super::{Figures, Measurement};
use crate::lists::extend_unique;
use crate::{grouped, text};

/// How a kernel was built.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Provenance {
    /// The flags of its compile, and the link that it is in. Kernels that differ here are always variants.
    pub settings: Vec<String>,
    /// The output or archive member that holds it. It makes a variant only where figures differ.
    pub product: Option<String>,
}

/// Leaves every identity unique. Copies that nothing tells apart become one.
pub fn name_variants(kernels: &mut Vec<Measurement>, root: &Path) {
    by_settings(kernels, root);
    let namesakes = grouped(0..kernels.len(), |index| &kernels[*index].id);
    let mut is_copy = vec![false; kernels.len()];
    for mut group in namesakes.into_iter().filter(|group| group.len() > 1) {
        group.sort_by_cached_key(|index| {
            (format!("{:?}", kernels[*index].figures), kernels[*index].provenance.product.clone())
        });
        group.dedup_by(|later, first| {
            is_copy[*later] = kernels[*later].figures == kernels[*first].figures;
            if is_copy[*later] {
                let launches = std::mem::take(&mut kernels[*later].launches);
                extend_unique(&mut kernels[*first].launches, launches);
            }
            is_copy[*later]
        });
        if group.len() > 1 {
            by_outcome(kernels, &group);
        }
    }
    let mut is_copy = is_copy.into_iter();
    kernels.retain(|_| is_copy.next() == Some(false));
}

fn by_settings(kernels: &mut [Measurement], root: &Path) {
    for unit in grouped(0..kernels.len(), |index| (&kernels[*index].id.unit, kernels[*index].id.arch)) {
        let mut ways: Vec<Vec<String>> = Vec::new();
        extend_unique(&mut ways, unit.iter().map(|index| kernels[*index].provenance.settings.clone()));
        if ways.len() < 2 {
            continue;
        }
        for index in unit {
            let kernel = &mut kernels[index];
            let is_special = |setting: &&String| ways.iter().any(|way| !way.contains(setting));
            let special = kernel.provenance.settings.iter().filter(is_special);
            let special = text::join(special.map(|setting| redact(setting, root)), " ");
            if !special.is_empty() {
                kernel.id.variant = Some(special);
            }
        }
    }
}

/// Takes the first description that differs for each of the group.
fn by_outcome(kernels: &mut [Measurement], group: &[usize]) {
    let descriptions: [fn(&Measurement) -> String; 4] = [
        |kernel| kernel.provenance.product.clone().unwrap_or_default(),
        |kernel| format!("{} registers", kernel.figures.registers.unwrap_or(0)),
        |kernel| main_figures(&kernel.figures),
        |kernel| format!("{:08x}", xxhash_rust::xxh3::xxh3_64(format!("{:?}", kernel.figures).as_bytes()) >> 16),
    ];
    for describe in descriptions {
        let labels: Vec<String> = group.iter().map(|index| describe(&kernels[*index])).collect();
        if BTreeSet::from_iter(labels.clone()).len() < group.len() {
            continue;
        }
        for (index, label) in group.iter().zip(labels) {
            let variant = &mut kernels[*index].id.variant;
            *variant = Some(text::join(variant.take().into_iter().chain([label]), " "));
        }
        return;
    }
}

fn main_figures(figures: &Figures) -> String {
    let [stack, shared] = [figures.stack, figures.static_shared].map(Option::unwrap_or_default);
    let (registers, spill) = (figures.registers.unwrap_or(0), figures.least_spills()[0]);
    format!("{registers} registers, {spill} spill, {stack} stack, {shared} shared")
}
