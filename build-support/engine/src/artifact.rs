//! Kernels from PTX that something else made.

use std::collections::BTreeMap;
use std::path::Path;

use nvocc_core::{Arch, Location, Measurement, Result, bail, text};

use crate::files;
use crate::measure::{Artifact, Blob, Keep, Kind, Outcome, Session};
use crate::parse::log::refusal;
use crate::parse::ptx;
use crate::plan::archs::DEFAULT;
use crate::tools::parallel_map;

/// PTX as ptxas takes it: no byte-order mark, UTF-16 or closing NUL.
pub fn clean_ptx(bytes: &[u8]) -> Blob {
    Blob::new(text::decode(bytes).trim_end_matches('\0').into())
}

/// A module, and the name that it has in the report.
pub struct GivenPtx<'a> {
    pub blob: &'a Blob,
    pub package: Option<&'a str>,
    pub unit: &'a str,
    /// The folder that the report's paths are relative to.
    pub root: &'a Path,
}

impl GivenPtx<'_> {
    /// Assembles it for those of `wanted` that can run it. With none wanted, that is its own target, or the default if the
    /// toolkit has dropped that. `flags` are nvcc's.
    pub fn measure(&self, session: &Session, wanted: &[Arch], flags: &[String], keep: Keep) -> Result<Outcome> {
        self.measure_parsed(session, &ptx::parse(&self.blob.bytes)?, wanted, flags, keep)
    }

    /// The same for a file of its own, which is also a module. One that none of `wanted` can run gets its own target.
    pub fn measure_file(
        &self,
        session: &Session,
        parsed: &ptx::Ptx,
        wanted: &[Arch],
        flags: &[String],
        keep: Keep,
    ) -> Result<Outcome> {
        let module = parsed.module(self.unit);
        let archs = if wanted.iter().any(|gpu| module.runs_on(*gpu)) { wanted } else { &[] };
        let mut outcome = self.measure_parsed(session, parsed, archs, flags, keep)?;
        outcome.survey.modules.push(module);
        Ok(outcome)
    }

    /// The same for a module that has been parsed.
    pub fn measure_parsed(
        &self,
        session: &Session,
        module: &ptx::Ptx,
        wanted: &[Arch],
        flags: &[String],
        keep: Keep,
    ) -> Result<Outcome> {
        let Some(target) = module.target else { bail!("the PTX has no .target") };
        let assemble = |archs: &[Arch]| self.assemble(session, module, archs, flags, keep);
        if !wanted.is_empty() {
            let mut archs: Vec<Arch> = wanted.iter().filter_map(|arch| target.assembled_for(*arch)).collect();
            archs.dedup();
            if archs.is_empty() {
                let wanted = text::list(wanted);
                bail!("this PTX is for {target} and cannot run on {wanted}; check it with --arch {target}");
            }
            return assemble(&archs);
        }
        match assemble(&[target]) {
            Err(problem) if refusal::unknown_architecture(&problem.to_string()).is_some() => {}
            other => return other,
        }
        if target >= DEFAULT {
            bail!("{}", refusal::unknown_target(target));
        }
        let mut outcome = assemble(&[DEFAULT])?;
        outcome.survey.note(format!(
            "this toolkit does not build for {target}, so PTX for it was assembled for {DEFAULT}; --arch names another"
        ));
        Ok(outcome)
    }

    fn assemble(
        &self,
        session: &Session,
        module: &ptx::Ptx,
        archs: &[Arch],
        flags: &[String],
        keep: Keep,
    ) -> Result<Outcome> {
        let mut definitions = BTreeMap::new();
        for entry in &module.entries {
            if let Some((file, line)) = module.location(entry) {
                let file = files::relative(Path::new(file), self.root);
                definitions.insert(entry.symbol.clone(), Location { file, line });
            }
        }

        let assemble = |arch: &Arch| session.measure_ptx(self.blob, Path::new(self.unit), *arch, flags, keep);
        let mut outcome = Outcome::default();
        for (arch, assembled) in archs.iter().zip(parallel_map(archs, archs.len(), assemble)) {
            let assembled = assembled?;
            outcome.warn(&assembled.warnings);
            let place = |figures| {
                let kernel = Measurement::new(figures, self.package, self.unit);
                Measurement { definition: definitions.get(&kernel.figures.symbol).cloned(), ..kernel }
            };
            outcome.survey.kernels.extend(assembled.kernels.into_iter().map(place));
            if let Some(cubin) = assembled.cubin {
                outcome.artifacts.push(Artifact::new(Kind::Ptx, self.blob.clone(), Some(self.unit), Some(*arch)));
                outcome.artifacts.push(Artifact::new(Kind::Cubin, cubin, Some(self.unit), Some(*arch)));
            }
        }
        Ok(outcome)
    }
}
