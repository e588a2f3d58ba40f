//! Writes the images, and the Rust source that embeds them.

use std::collections::BTreeMap;
use std::path::Path;

use nvocc_core::{Arch, Output, Result, Verdict, bail, text};
use nvocc_engine::{Artifact, Kind, Plan, Unit, files};

/// The types and methods, the same in every generated file.
const RUNTIME: &str = include_str!("runtime.rs.in");

pub fn constant(source: &str) -> String {
    let stem = Path::new(source).file_stem().unwrap_or_default().to_string_lossy();
    let name = stem.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) || name.len() > 1 && name.starts_with('_') {
        name
    } else {
        format!("_{name}")
    }
}

/// Beyond four digits, with `_` between thousands, as clippy wants.
pub fn literal(number: impl Into<i128>) -> String {
    let mut text = number.into().to_string();
    let end = text.len();
    let digits = text.trim_start_matches('-').len();
    if digits > 4 {
        for from_end in (3..digits).step_by(3) {
            text.insert(end - from_end, '_');
        }
    }
    text
}

pub fn check_stems(plan: &Plan) -> Result<()> {
    let mut seen = BTreeMap::new();
    for unit in &plan.units {
        if let Some(other) = seen.insert(constant(&unit.source), unit.source.clone()) {
            let advice = "rename one, or put them in different targets";
            bail!("{other} and {} would both become the constant `{}`; {advice}", unit.source, constant(&unit.source));
        }
    }
    Ok(())
}

/// With nothing measured, as on docs.rs, the modules are empty. `more` is Rust to put beside them.
pub fn write(
    name: &str,
    plan: &Plan,
    (artifacts, verdicts): (&[Artifact], &[Verdict]),
    more: &str,
    out_dir: &Path,
) -> Result<()> {
    let module = format!("__nvocc_{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
    let mut statics = String::new();
    let mut constants = String::new();
    let mut embedded = Vec::new();
    for (index, artifact) in artifacts.iter().enumerate().filter(|(_, artifact)| is_embedded(plan, artifact)) {
        let stem = artifact.unit.as_deref().map_or("linked".to_owned(), |unit| constant(unit).to_lowercase());
        let extension = format!("{:?}", artifact.kind).to_lowercase();
        let file = format!("{name}.nvocc/{stem}{}.{extension}", text::if_any(".", artifact.arch, ""));
        files::write(&out_dir.join(&file), &artifact.blob.bytes)?;
        statics += &match artifact.kind {
            // The driver reads PTX up to a NUL.
            Kind::Ptx => format!("const DATA_{index}: &str = concat!(include_str!({file:?}), \"\\0\");\n"),
            _ => format!("const DATA_{index}: &Aligned<[u8]> = &Aligned(*include_bytes!({file:?}));\n"),
        };
        embedded.push((index, artifact));
    }
    for unit in &plan.units {
        constants += &module_constant(plan, unit, &embedded, verdicts);
    }
    let source = format!(
        "// Written by nvocc-build; edits are lost.\n\
         #[allow(unused_imports)]\npub use self::{module}::*;\n\n\
         #[allow(dead_code, unreachable_pub, clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]\n\
         mod {module} {{\n{RUNTIME}\n{statics}{constants}{more}}}\n"
    );
    files::write(&out_dir.join(format!("{name}.rs")), source.as_bytes())
}

/// The images, and the PTX of each source's lowest architecture.
fn is_embedded(plan: &Plan, artifact: &Artifact) -> bool {
    let is_lowest =
        |unit: &Unit| Some(&unit.source) == artifact.unit.as_ref() && unit.archs().first() == artifact.arch.as_ref();
    image_kind(plan) == Some(artifact.kind) || artifact.kind == Kind::Ptx && plan.units.iter().any(is_lowest)
}

fn image_kind(plan: &Plan) -> Option<Kind> {
    match plan.output {
        Output::Ptx => Some(Kind::Ptx),
        Output::Cubin => Some(Kind::Cubin),
        Output::Fatbin => Some(Kind::Fatbin),
        _ => None,
    }
}

fn target(arch: Arch) -> String {
    format!("Target({}, b'{}')", arch.number(), arch.suffix().unwrap_or(' '))
}

fn module_constant(plan: &Plan, unit: &Unit, embedded: &[(usize, &Artifact)], verdicts: &[Verdict]) -> String {
    let find = |kind: Kind, arch: Arch| {
        let fits = |artifact: &Artifact| {
            artifact.kind == kind
                && artifact.unit.as_ref().is_none_or(|own| *own == unit.source)
                && artifact.arch.is_none_or(|own| own == arch)
        };
        embedded.iter().find(|(_, artifact)| fits(artifact)).map(|(index, _)| *index)
    };
    let mut variants = String::new();
    for arch in unit.archs() {
        let image = match image_kind(plan).and_then(|kind| find(kind, arch)) {
            Some(index) if plan.output == Output::Ptx => format!("DATA_{index}.as_bytes()"),
            Some(index) => format!("&DATA_{index}.0"),
            None => "&[]".to_owned(),
        };
        let own = verdicts
            .iter()
            .filter(|verdict| verdict.kernel.id.unit == unit.source && verdict.kernel.id.arch == Some(arch));
        let has_code = plan.output != Output::Ptx;
        let has_ptx = !has_code || plan.packs_ptx() && unit.ships_ptx_for(arch);
        variants += &format!(
            "    Variant {{ target: {}, has_code: {has_code}, has_ptx: {has_ptx}, image: {image}, kernels: &[\n{}    ] }},\n",
            target(arch),
            own.map(kernel_literal).collect::<String>()
        );
    }
    let ptx = unit.archs().first().and_then(|lowest| find(Kind::Ptx, *lowest));
    let ptx = ptx.map_or("\"\"".to_owned(), |index| format!("DATA_{index}"));
    let described = text::one_line(&unit.source).replace('`', "'");
    let (doc, name) = (format!("The kernels of `{described}`."), constant(&unit.source));
    format!("\n#[doc = {doc:?}]\npub const {name}: Module = Module {{ ptx: {ptx}, variants: &[\n{variants}] }};\n")
}

fn kernel_literal(verdict: &Verdict) -> String {
    let (kernel, figures) = (&verdict.kernel, &verdict.kernel.figures);
    let occupancy = verdict.occupancy.clone().unwrap_or_default();
    format!(
        "        Kernel {{ name: {:?}, symbol: {:?}, signature: {:?}, registers: {}, static_shared: {}, max_block_size: {}, suggested_block_size: {}, block_size: {}, dynamic_shared: {} }},\n",
        kernel.name,
        figures.symbol,
        kernel.id.signature,
        figures.registers.unwrap_or(0),
        literal(figures.static_shared.unwrap_or(0)),
        verdict.max_block_size.unwrap_or(0),
        verdict.suggested_block_size.unwrap_or(0),
        occupancy.block_size,
        literal(occupancy.dynamic_shared.unwrap_or(0).min(u32::MAX.into())),
    )
}
