//! Kernels from a cubin, or from PTX that something else made.

use std::path::Path;

use super::error::{Error, Result};
use super::files;
use super::measure::{Blob, Keep, Session};
use super::model::Arch;
use super::names::Name;
use super::parse::ptx;
use super::report::Kernel;
use super::text;
use crate::bail;

/// Names kernels that came without a source.
pub fn place(kernels: &mut [Kernel], package: Option<&str>, unit: &str) {
    for kernel in kernels {
        if kernel.name.is_empty() {
            kernel.name = Name::of(&kernel.symbol).readable;
        }
        (kernel.package, kernel.unit) = (package.map(str::to_owned), unit.to_owned());
    }
}

/// PTX as ptxas takes it: no byte-order mark, UTF-16 or closing NUL.
pub fn clean_ptx(bytes: &[u8]) -> Blob {
    Blob::new(text::decode(bytes).trim_end_matches('\0').into())
}

/// Assembles PTX for those of `wanted` that can run it; with none wanted, for its own target.
pub fn measure_ptx(
    session: &Session,
    blob: &Blob,
    source: &Path,
    root: &Path,
    wanted: &[Arch],
    flags: &[String],
    keep: Keep,
) -> Result<Vec<super::measure::Assembled>> {
    let module = ptx::parse(&blob.bytes).map_err(Error::new)?;
    let Some(target) = module.target else { bail!("the PTX has no .target") };
    let mut archs: Vec<Arch> = wanted.iter().filter_map(|arch| target.assembled_for(*arch)).collect();
    archs.dedup();
    if archs.is_empty() && !wanted.is_empty() {
        bail!("this PTX is for {target} and cannot run on {}; check it with --arch {target}", text::join(wanted, ", "));
    }
    archs.extend(wanted.is_empty().then_some(target));
    let locations: std::collections::HashMap<&str, (u32, u32)> =
        module.entries.iter().filter_map(|entry| Some((entry.symbol.as_str(), entry.location?))).collect();
    let assemble = |arch: &Arch| {
        let mut assembled = session.measure_ptx(blob, source, *arch, flags, keep)?;
        for kernel in &mut assembled.kernels {
            let location =
                locations.get(kernel.symbol.as_str()).and_then(|(file, line)| Some((module.files.get(file)?, *line)));
            (kernel.file, kernel.line) = location
                .filter(|(_, line)| *line > 0)
                .map(|(file, line)| (files::relative(Path::new(file), root), line))
                .unzip();
        }
        Ok(assembled)
    };
    super::tools::parallel_map(&archs, archs.len(), assemble).into_iter().collect()
}
