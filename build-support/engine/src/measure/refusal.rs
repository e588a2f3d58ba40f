//! Says in plain words why cicc, ptxas or nvlink refused a module.

use nvocc_core::text::line_at;
use nvocc_core::{Error, ErrorKind};

use super::Compiled;
use super::job::Job;
use super::translate::Translation;
use crate::parse::log::refusal::{self, Setting};
use crate::parse::ptx;

const UNRECORDED_OBJECT: &str = "The link was repeated with the recorded objects alone. If the build links others too, have it \
    compile them through NVCC or PATH, and run `build` again.";

impl Job<'_> {
    /// `problem` holds the words of ptxas.
    pub fn explain_refusal(&self, problem: Error, translation: &Translation) -> Error {
        let is_given_ptx = translation.reads.inputs.paths.is_empty() && translation.locations.is_empty();
        let text: &[u8] = match translation.ptx() {
            Some(blob) if is_given_ptx => &blob.bytes,
            _ => &[],
        };
        let entries = ptx::parse(text).unwrap_or_default().entries;
        let place = |symbol: &str| match entries.iter().find(|entry| entry.symbol == symbol) {
            Some(entry) => Some(format!("line {} of the PTX", line_at(text, entry.span.start))),
            None => definition(self, translation, symbol),
        };
        let setting = Setting { arch: Some(self.arch), place: &place, is_given_ptx };
        refusal::reword(&problem.to_string(), &setting)
            .map_or(problem, |why| Error::new(why).of_kind(ErrorKind::Refused))
    }
}

/// `problem` holds the words of cicc, which name the place themselves.
pub fn of_front_end(problem: Error) -> Error {
    let setting = Setting { arch: None, place: &|_| None, is_given_ptx: false };
    refusal::reword(&problem.to_string(), &setting).map_or(problem, Error::new)
}

/// `problem` holds the words of nvlink on these units.
pub fn of_link(problem: String, units: &[&(Job<'_>, Compiled)]) -> Error {
    let (first, _) = units[0];
    if first.plan().link_flags.is_some() && problem.contains("Undefined reference") {
        return Error::new(format!("{problem}\n{UNRECORDED_OBJECT}"));
    }
    let place = |symbol: &str| units.iter().find_map(|(job, compiled)| definition(job, &compiled.translation, symbol));
    let setting = Setting { arch: Some(first.arch), place: &place, is_given_ptx: false };
    Error::new(refusal::reword(&problem, &setting).unwrap_or(problem))
}

fn definition(job: &Job<'_>, translation: &Translation, symbol: &str) -> Option<String> {
    let at = translation.locations.get(symbol)?;
    Some(format!("{}:{}", job.name(&at.file), at.line))
}
