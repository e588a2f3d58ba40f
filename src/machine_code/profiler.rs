//! Profiles kernels, with one run of nvdisasm for each cubin, and keeps the profiles in the cache.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::OnceLock;

use nvocc_core::{Key, grouped};
use nvocc_engine::{Cache, parallel_map};
use serde::Deserialize;

use super::cubins::{self, Found};
use super::disassembler::{Detail, Disassembler, INSTALL};
use super::subject::Subject;
use crate::context::Context;
use crate::sass::listing::{Code, Listing};
use crate::sass::profile::{FIRST_ARCH, Profile};
use crate::{Error, Result, console};

/// Raise it when a profile of the same code would differ.
const FORMAT: &str = "profile 1";

/// Why a kernel's machine code was not read.
#[derive(Clone, Debug)]
pub enum Unread {
    NotInInput,
    OldArch,
    NoDisassembler,
    /// What nvdisasm said.
    Failed(String),
}

impl Unread {
    pub fn advice(&self) -> String {
        match self {
            Self::NotInInput => "check its source, PTX or binary, or save the report with --sass".to_owned(),
            Self::OldArch => format!("give the budget `archs = \">=sm_{FIRST_ARCH}\"`"),
            Self::NoDisassembler => INSTALL.to_owned(),
            Self::Failed(_) => "put the nvdisasm of the toolkit that compiled it beside nvcc".to_owned(),
        }
    }
}

impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotInInput => f.write_str("this input does not hold its machine code"),
            Self::OldArch => write!(f, "machine code is read only from sm_{FIRST_ARCH}"),
            Self::NoDisassembler => f.write_str("nvdisasm is not beside nvcc or on PATH"),
            Self::Failed(problem) => f.write_str(problem),
        }
    }
}

impl From<Unread> for Error {
    fn from(unread: Unread) -> Self {
        Self::new(format!("{unread}; {}", unread.advice()))
    }
}

pub type Reading<T = Profile> = std::result::Result<T, Unread>;

pub struct Profiler<'a> {
    context: &'a Context,
    cache: Cache,
    disassembler: OnceLock<Reading<Disassembler>>,
}

impl<'a> Profiler<'a> {
    pub fn new(context: &'a Context) -> Result<Self> {
        Ok(Self { context, cache: Cache::open(!context.common.no_cache)?, disassembler: OnceLock::new() })
    }

    pub fn close(self) -> Result<()> {
        self.cache.close().map(drop)
    }

    pub fn disassembler(&self) -> Reading<&Disassembler> {
        let toolkit = || self.context.session().ok().map(|session| &session.toolkit);
        let found = self.disassembler.get_or_init(|| Disassembler::find(toolkit()).map_err(|_| Unread::NoDisassembler));
        found.as_ref().map_err(Clone::clone)
    }

    /// One for each subject. Only a saved report's can have lines.
    pub fn profiles(&self, subjects: &[Subject<'_>]) -> Result<Vec<Reading>> {
        let mut readings: Vec<Option<Reading>> = subjects.iter().map(|subject| self.at_hand(subject)).collect();
        let twins =
            grouped((0..subjects.len()).filter(|index| readings[*index].is_none()), |index| key(&subjects[*index]));
        let wanted: Vec<Subject<'_>> = twins.iter().map(|twins| subjects[twins[0]]).collect();
        for (twins, reading) in twins.iter().zip(self.read(&wanted, |subject, code| subject.profile(code))?) {
            reading.iter().for_each(|profile| self.cache.put(key(&subjects[twins[0]]), profile));
            twins.iter().for_each(|index| readings[*index] = Some(reading.clone()));
        }
        Ok(readings.into_iter().flatten().collect())
    }

    /// `None` where it takes nvdisasm.
    fn at_hand(&self, subject: &Subject<'_>) -> Option<Reading> {
        if let Some(saved) = subject.saved {
            let damaged = |problem| Unread::Failed(format!("the report's profile is damaged: {problem}"));
            return Some(Profile::deserialize(saved).map_err(damaged));
        }
        match (&subject.figures.digest, subject.figures.arch) {
            (None, _) | (_, None) => Some(Err(Unread::NotInInput)),
            (_, Some(arch)) if arch.number() < FIRST_ARCH => Some(Err(Unread::OldArch)),
            _ => self.cache.get(key(subject)).map(Ok),
        }
    }

    /// The same profiles with lines. `None` where `-lineinfo` changes the code, or the kernel cannot be compiled again.
    pub fn with_lines(&self, subjects: &[Subject<'_>]) -> Result<Vec<Option<Profile>>> {
        if subjects.is_empty() || self.disassembler().is_err() {
            return Ok(vec![None; subjects.len()]);
        }
        let found = cubins::find_with_lines(self.context, subjects)?;
        let key = |index: usize, found: &Found| {
            let root = subjects[index].home.map(|(part, _)| Key::of_path(part.project.root())).unwrap_or_default();
            key(&subjects[index]).and(found.cubin.key).with(&found.functions[0]).and(root)
        };
        let keys: Vec<Option<Key>> =
            found.iter().enumerate().map(|(index, found)| Some(key(index, found.as_ref()?))).collect();
        let mut profiles: Vec<Option<Profile>> = keys.iter().map(|key| self.cache.get((*key)?)).collect();
        let wanted: Vec<_> =
            found.into_iter().zip(&profiles).map(|(found, known)| found.filter(|_| known.is_none())).collect();
        let readings = self.disassemble(subjects, &wanted, Detail::Lines, |subject, code| subject.profile(code));
        for ((reading, key), profile) in readings.into_iter().zip(keys).zip(&mut profiles) {
            if let Some((read, key)) = reading.ok().zip(key) {
                self.cache.put(key, profile.insert(read));
            }
        }
        Ok(profiles)
    }

    /// What `take` makes of each subject's code.
    pub fn read<T: Send + Sync>(
        &self,
        subjects: &[Subject<'_>],
        take: impl Fn(&Subject<'_>, &Code<'_>) -> Option<T> + Sync,
    ) -> Result<Vec<Reading<T>>> {
        if subjects.is_empty() {
            return Ok(Vec::new());
        }
        let found = match self.disassembler() {
            Ok(_) => cubins::find(self.context, &self.cache, subjects)?,
            Err(unread) => return Ok(subjects.iter().map(|_| Err(unread.clone())).collect()),
        };
        Ok(self.disassemble(subjects, &found, Detail::None, take))
    }

    fn disassemble<T: Send + Sync>(
        &self,
        subjects: &[Subject<'_>],
        found: &[Option<Found>],
        detail: Detail,
        take: impl Fn(&Subject<'_>, &Code<'_>) -> Option<T> + Sync,
    ) -> Vec<Reading<T>> {
        let kernels = found.iter().enumerate().filter_map(|(index, found)| Some((index, found.as_ref()?)));
        let mut runs = grouped(kernels, |(_, found)| found.cubin.key);
        runs.sort_by_key(|run| Reverse(run[0].1.cubin.bytes.len()));
        let bar = console::progress(runs.len());
        let taken = parallel_map(&runs, self.context.jobs(), |run| {
            let functions: BTreeSet<&str> =
                run.iter().flat_map(|(_, found)| found.functions.iter().map(String::as_str)).collect();
            let failed = |problem: Error| Unread::Failed(nvocc_core::text::one_line(&problem.to_string()));
            let text = self
                .disassembler()
                .and_then(|tool| tool.list(&run[0].1.cubin.bytes, &functions, detail).map_err(failed));
            let listing = text.as_deref().map(Listing::parse);
            let of_kernel = |(index, found): &(usize, &Found)| {
                let (subject, listing) = (&subjects[*index], listing.as_ref().map_err(|unread| (*unread).clone())?);
                let read = code_of(listing, subject, &found.functions).and_then(|code| take(subject, &code));
                read.ok_or_else(|| Unread::Failed("nvdisasm printed no code in a form that we know".to_owned()))
            };
            bar.inc(1);
            Vec::from_iter(run.iter().map(|kernel| (kernel.0, of_kernel(kernel))))
        });
        bar.finish_and_clear();
        let mut readings: Vec<Reading<T>> = subjects.iter().map(|_| Err(Unread::NotInInput)).collect();
        taken.into_iter().flatten().for_each(|(index, reading)| readings[index] = reading);
        readings
    }
}

pub fn code_of<'a>(listing: &Listing<'a>, subject: &Subject<'_>, functions: &[String]) -> Option<Code<'a>> {
    let mut code = listing.code(functions)?;
    if subject.has_unmarked_spills() && !code.instructions.iter().any(|own| own.is_spill) {
        code.take_fixed_slots_for_spills();
    }
    Some(code)
}

fn key(subject: &Subject<'_>) -> Key {
    let digest = subject.figures.digest.as_deref().unwrap_or_default();
    Key::new(FORMAT).with(digest).with(format!("{:?}", (subject.launch, subject.has_unmarked_spills())))
}
