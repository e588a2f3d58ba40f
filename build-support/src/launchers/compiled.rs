//! Launchers for the kernels that were compiled. Each signature is held to the PTX of every architecture.

use std::collections::BTreeMap;

use nvocc_core::{Arch, Slot, Verdict, grouped};
use nvocc_engine::parse::signatures::{Parameter, Signatures, Type};
use nvocc_engine::{Artifact, Kind, Unit};

use super::{Kernel, Launchers};

pub fn of_compiled<'a>(unit: &Unit, artifacts: &[Artifact], verdicts: &'a [Verdict]) -> Launchers<'a> {
    let is_own =
        |artifact: &&Artifact| artifact.kind == Kind::Signatures && artifact.unit.as_ref() == Some(&unit.source);
    let load = |artifact: &Artifact| Some((artifact.arch?, Signatures::from_json(&artifact.blob.bytes)?));
    let signatures = artifacts.iter().filter(is_own).filter_map(load).collect();
    let own = verdicts.iter().filter(|verdict| verdict.kernel.id.unit == unit.source);
    of_verdicts(&unit.source, &unit.archs(), &signatures, own)
}

pub(super) fn of_verdicts<'a>(
    source: &str,
    archs: &[Arch],
    signatures: &BTreeMap<Arch, Signatures>,
    verdicts: impl Iterator<Item = &'a Verdict>,
) -> Launchers<'a> {
    let mut launchers = Launchers { source: source.to_owned(), variants: archs.len(), ..Launchers::default() };
    let mut kernels = Vec::new();
    for group in grouped(verdicts, |verdict| &verdict.kernel.id.signature) {
        let on = |arch: &Arch| group.iter().copied().find(|verdict| verdict.kernel.id.arch == Some(*arch));
        let kernel = Kernel {
            name: group[0].kernel.name.clone(),
            parameters: Vec::new(),
            needs_cluster: group.iter().any(|verdict| verdict.kernel.figures.needs_cluster),
            verdicts: archs.iter().map(on).collect(),
        };
        match parameters(&group, signatures) {
            Ok(parameters) => kernels.push(Kernel { parameters, ..kernel }),
            Err(why) => launchers.untyped.push((kernel, why)),
        }
    }
    launchers.add(kernels);
    launchers.enums.extend(signatures.values().flat_map(|own| own.enums.clone()));
    launchers
}

/// Those that one kernel has on every architecture, or why Rust cannot express them.
fn parameters(verdicts: &[&Verdict], signatures: &BTreeMap<Arch, Signatures>) -> Result<Vec<Parameter>, String> {
    let mut agreed: Option<(&[Parameter], Vec<Slot>)> = None;
    for Verdict { kernel, .. } in verdicts {
        if kernel.figures.sets_own_block {
            return Err("it sets its own block, with `__block_size__`".to_owned());
        }
        let listed = kernel.id.arch.and_then(|arch| signatures.get(&arch)?.kernels.get(&kernel.figures.symbol));
        let slots = kernel.figures.ptx_parameters.as_deref().and_then(Slot::parse_list);
        let (listed, slots) = listed.zip(slots).ok_or("the compiler lists it in a form that we do not know")?;
        check(listed, &slots)?;
        let (first, first_slots) = agreed.get_or_insert((listed, slots.clone()));
        let has_same_types = first.iter().map(|own| &own.kind).eq(listed.iter().map(|own| &own.kind));
        if !has_same_types || !first_slots.iter().map(|slot| slot.size).eq(slots.iter().map(|slot| slot.size)) {
            return Err("its parameters differ between architectures".to_owned());
        }
    }
    Ok(agreed.map(|(listed, _)| listed.to_vec()).unwrap_or_default())
}

fn check(parameters: &[Parameter], slots: &[Slot]) -> Result<(), String> {
    if parameters.len() != slots.len() {
        return Err(format!("it has {} parameters in C++, and {} in the PTX", parameters.len(), slots.len()));
    }
    for (index, (Parameter { name, kind }, slot)) in parameters.iter().zip(slots).enumerate() {
        let which = name.as_ref().map_or(format!("parameter {}", index + 1), |name| format!("`{name}`"));
        match (kind, kind.innermost(), kind.bytes()) {
            (_, Type::Function, _) => return Err(format!("{which} points to a function, which Rust has no type for")),
            (Type::Other(what), ..) => return Err(format!("{which} is a `{what}`, which Rust has no type for")),
            // The PTX alone knows a struct's size for sure.
            (Type::Struct { .. }, ..) => {}
            (.., Some(bytes)) if bytes == slot.size => {}
            _ => return Err(format!("{which} seems to be a `{kind}`, but takes {} bytes in the PTX", slot.size)),
        }
    }
    Ok(())
}
