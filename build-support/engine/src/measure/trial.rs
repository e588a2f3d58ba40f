//! Tries other launch bounds on a kernel by rewriting preprocessed text, never the user's files.

use nvocc_core::{Arch, Measurement, Name, Result, bail, text};
use serde::{Deserialize, Serialize};

use super::job::Job;
use crate::env;
use crate::nvcc::CommandLine;
use crate::parse::definitions::{self, Declaration, declarations};
use crate::plan::{Flags, Plan};

/// Carries a [`Trial`] from `tune --bench` to the helper.
pub const VARIABLE: &str = "NVOCC_TUNE";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trial {
    pub package: Option<String>,
    pub unit: String,
    /// `None` is every architecture.
    pub arch: Option<Arch>,
    /// The kernel's name as its definition spells it, and where that stands.
    pub identifier: String,
    pub file: String,
    pub line: u32,
    /// Which of the definitions of that name on that line, from 0.
    pub overload: usize,
    /// Threads and blocks; `None` leaves the kernel's own bounds.
    pub bounds: Option<(u32, u32)>,
    /// A `-maxrregcount` for the whole unit.
    pub max_registers: Option<u32>,
    /// `NAME=VALUE`, in place of the plan's own value, for every unit of the plan.
    pub defines: Vec<String>,
    /// Empties every other kernel, which spares most of the compile.
    pub isolate: bool,
    /// A file that the helper creates once it has built this, so that a benchmark cannot time the wrong code.
    pub receipt: Option<String>,
}

impl<'a> Job<'a> {
    /// The request's trial, if it is about this job.
    pub fn trial(&self) -> Option<&'a Trial> {
        let trial = self.request.trial?;
        let is_mine = trial.package == self.plan().package && trial.unit == self.unit.source;
        (is_mine && trial.arch.is_none_or(|arch| arch == self.arch)).then_some(trial)
    }
}

impl Trial {
    /// A trial of this kernel that changes nothing yet.
    pub fn of(kernel: &Measurement) -> Self {
        let Measurement { id, definition, figures, .. } = kernel;
        Self {
            package: id.package.clone(),
            unit: id.unit.clone(),
            arch: id.arch,
            identifier: Name::of(&figures.symbol).identifier(),
            file: definition.as_ref().map(|place| place.file.clone()).unwrap_or_default(),
            line: definition.as_ref().map_or(0, |place| place.line),
            ..Self::default()
        }
    }

    pub fn from_environment() -> Result<Option<Self>> {
        let parse = |text: String| {
            serde_json::from_slice(text.as_bytes()).map_err(|problem| {
                nvocc_core::error!(
                    "{VARIABLE} is not what this version of `cargo nvocc tune` sets ({problem}); unset it"
                )
            })
        };
        env::var(VARIABLE).map(parse).transpose()
    }

    /// The fields that change the source text, for a cache key.
    pub(crate) fn edit_key(&self) -> String {
        format!("{:?}", (&self.identifier, &self.file, self.line, self.overload, self.bounds, self.isolate))
    }

    /// Adds its flags to the plan, and says whether the plan holds its kernel.
    pub fn amend(&self, plan: &mut Plan) -> bool {
        let mut applies = false;
        for unit in plan.units.iter_mut().filter(|unit| plan.package == self.package && unit.source == self.unit) {
            for (_, flags) in unit.builds.iter_mut().filter(|(arch, _)| self.arch.is_none_or(|own| own == *arch)) {
                flags.nvcc.extend(self.max_registers.map(|most| format!("-maxrregcount={most}")));
                applies = true;
            }
        }
        if applies {
            for flags in plan.flags_mut() {
                self.defines.iter().for_each(|define| redefine(flags, define));
            }
        }
        applies
    }

    /// The definition that is meant, among the declarations of its name.
    fn target<'a>(&self, namesakes: &[&'a Declaration], name: &dyn Fn(&str) -> String) -> Option<&'a Declaration> {
        let mut in_file = namesakes.to_vec();
        in_file.retain(|found| found.body.is_some() && name(&found.location.file) == self.file);
        let line = in_file.iter().map(|found| found.location.line).min_by_key(|line| line.abs_diff(self.line))?;
        in_file.into_iter().filter(|found| found.location.line == line).nth(self.overload)
    }

    pub(super) fn rewrite(&self, source: &[u8], name: &dyn Fn(&str) -> String) -> Result<Vec<u8>> {
        let all = declarations(source);
        let namesakes: Vec<&Declaration> = all.iter().filter(|found| found.identifier == self.identifier).collect();
        let definitions = namesakes.iter().filter(|found| found.body.is_some());
        let Some(target) = self.target(&namesakes, name) else {
            bail!("cannot find the definition of `{}` in {}", self.identifier, self.file);
        };
        let mut edits = Vec::new();
        if let Some((threads, blocks)) = self.bounds {
            // A declaration's old bounds would contradict the new ones, unless it belongs to an overload.
            let sole = definitions.count() == 1;
            let own = namesakes.iter().filter(|found| std::ptr::eq(**found, target) || sole && found.body.is_none());
            edits.extend(own.flat_map(|found| &found.bounds).map(|range| definitions::emptied(source, range.clone())));
            let [open, close] = if cfg!(windows) { ["__declspec(", ")"] } else { ["__attribute__((", "))"] };
            let attribute = format!(" {open}launch_bounds({threads}, {blocks}){close} ");
            edits.push((target.attribute_at..target.attribute_at, attribute.into()));
        }
        let source = definitions::edited(source, edits);
        Ok(if self.isolate { definitions::isolate(&source, &[&self.identifier]) } else { source })
    }
}

/// A second `-D` of one name would draw a warning, which `-Werror` makes fatal.
fn redefine(flags: &mut Flags, define: &str) {
    let differs = |other: &str| other.split('=').next() != define.split('=').next();
    flags.defines.retain(|other| differs(other));
    flags.defines.push(define.to_owned());
    let mut kept = Vec::new();
    for argument in CommandLine::parse(&flags.nvcc).0 {
        match &argument.value {
            Some(list) if argument.name == "D" && !list.split(',').all(differs) => {
                let others = text::join(list.split(',').filter(|other| differs(other)), ",");
                kept.extend((!others.is_empty()).then(|| argument.with_value(others)));
            }
            _ => kept.push(argument),
        }
    }
    flags.nvcc = CommandLine(kept).words();
}
