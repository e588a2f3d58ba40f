//! The rule for what a build reports: this run's calls, and the same build's earlier calls whose source and output
//! still exist. Pure.

use std::path::{Path, PathBuf};

use nvocc_core::Key;
use serde::{Deserialize, Serialize};

/// What the rule knows of a call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Footprint {
    /// A source that the build deleted has only its file name here.
    pub sources: Vec<PathBuf>,
    pub output: PathBuf,
    /// The build tree that holds the output, or else its folder.
    pub folder: PathBuf,
    /// The build moved, deleted or overwrote the output.
    pub is_temporary: bool,
    pub flags: Key,
    /// Of the content of all that it read.
    pub inputs: Key,
    /// The digests of the objects that it made, and of those that it linked.
    pub objects: Vec<Key>,
    pub linked: Vec<Key>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Standing {
    /// The last run made it.
    Fresh,
    Earlier,
    /// Its output cannot be found, though the build may have skipped it as up to date.
    OutputLost,
    SourceGone,
}

impl Standing {
    /// Whether the call's kernels are reported.
    pub fn counts(self) -> bool {
        matches!(self, Self::Fresh | Self::Earlier)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunKind {
    /// It may skip what is up to date.
    Incremental,
    /// A build script that started with an empty `OUT_DIR`.
    WholeScript,
    Failed,
}

/// An earlier call, and what is left of it.
pub struct Remains<'a> {
    pub call: &'a Footprint,
    pub standing: Standing,
    pub has_sources: bool,
    /// In its place, or by its content anywhere in the build.
    pub has_output: bool,
}

/// An earlier build.
pub struct Candidate<'a> {
    pub calls: Vec<&'a Footprint>,
    /// This run's command has run it before.
    pub has_command: bool,
}

/// Which of the candidates a run continues. Several become one.
#[derive(Debug, PartialEq)]
pub enum Continues {
    Certainly(Vec<usize>),
    /// The evidence does not decide, so it is the latest of the likeliest.
    Presumably(usize),
}

impl Footprint {
    fn overwrites(&self, earlier: &Self) -> bool {
        self.output == earlier.output && !earlier.is_temporary
    }

    fn replaces(&self, Remains { call: earlier, has_output, .. }: &Remains<'_>) -> bool {
        let takes_its_place = earlier.is_temporary && (!has_output || self.flags == earlier.flags);
        self.sources == earlier.sources && (self.overwrites(earlier) || takes_its_place)
    }

    pub fn repeats(&self, earlier: &Self) -> bool {
        !self.sources.is_empty()
            && (&self.sources, self.flags, self.inputs) == (&earlier.sources, earlier.flags, earlier.inputs)
    }
}

impl Candidate<'_> {
    fn any_pair(&self, calls: &[&Footprint], holds: impl Fn(&Footprint, &Footprint) -> bool) -> bool {
        calls.iter().any(|new| self.calls.iter().any(|old| holds(new, old)))
    }

    /// Whether the run compiles one of its sources for another folder, or in the same folder for another profile.
    fn is_rival(&self, calls: &[&Footprint]) -> bool {
        let links_its_objects = self.any_pair(calls, |new, old| old.objects.iter().any(|own| new.linked.contains(own)));
        let is_same_profile = self.has_command || links_its_objects;
        self.any_pair(calls, |new, old| {
            let both_last = !new.is_temporary && !old.is_temporary;
            both_last
                && !new.sources.is_empty()
                && new.sources == old.sources
                && (new.folder != old.folder || !is_same_profile)
        })
    }
}

/// `candidates` have the latest last. `named` are the folders that the command names.
pub fn continues(candidates: &[Candidate<'_>], calls: &[&Footprint], named: &[PathBuf]) -> Continues {
    let all = 0..candidates.len();
    let overwritten: Vec<usize> =
        all.clone().filter(|at| candidates[*at].any_pair(calls, Footprint::overwrites)).collect();
    if !overwritten.is_empty() {
        return Continues::Certainly(overwritten);
    }
    let is_named = |output: &Path| named.iter().any(|dir| output.starts_with(dir));
    let evidence = |at: &usize| {
        let candidate = &candidates[*at];
        let shares_a_folder = candidate.any_pair(calls, |new, old| !old.is_temporary && new.folder == old.folder);
        [shares_a_folder, candidate.calls.iter().any(|old| is_named(&old.output)), candidate.has_command]
    };
    let possible: Vec<usize> = all.filter(|at| !candidates[*at].is_rival(calls)).collect();
    let Some(best) = possible.iter().copied().max_by_key(evidence) else { return Continues::Certainly(Vec::new()) };
    let has_evidence = evidence(&best).contains(&true);
    if has_evidence && possible.iter().all(|other| *other == best || evidence(other) != evidence(&best)) {
        Continues::Certainly(vec![best])
    } else if has_evidence || calls.is_empty() && named.is_empty() {
        Continues::Presumably(best)
    } else {
        Continues::Certainly(Vec::new())
    }
}

/// The standing of each earlier call of a build after a run that made `calls`; `None` for one that is forgotten.
pub fn standings(earlier: &[Remains<'_>], calls: &[&Footprint], kind: RunKind) -> Vec<Option<Standing>> {
    // A run that repeats an unchanged compile is not incremental, so it has dropped the calls that it did not make.
    let repeated: Vec<&Footprint> =
        calls.iter().copied().filter(|new| earlier.iter().any(|old| new.repeats(old.call))).collect();
    let standing = |old: &Remains<'_>| {
        let unchanged = if old.standing == Standing::Fresh { Standing::Earlier } else { old.standing };
        if calls.iter().any(|new| new.replaces(old)) {
            None
        } else if kind == RunKind::Failed {
            Some(unchanged)
        } else if old.has_output && !old.has_sources {
            Some(Standing::SourceGone)
        } else if old.has_output {
            let is_dropped = kind == RunKind::WholeScript && repeated.iter().any(|new| new.folder == old.call.folder);
            (!is_dropped).then_some(Standing::Earlier)
        } else if !old.call.is_temporary || !old.has_sources || kind == RunKind::WholeScript || !repeated.is_empty() {
            None
        } else if calls.is_empty() || old.call.sources.is_empty() {
            Some(unchanged)
        } else {
            Some(Standing::OutputLost)
        }
    };
    earlier.iter().map(standing).collect()
}

#[cfg(test)]
mod tests;
