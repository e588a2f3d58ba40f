//! Profiles kernels, and keeps the profiles in the cache.

use std::sync::OnceLock;

use nvocc_core::{Key, grouped};
use nvocc_engine::Cache;
use serde::Deserialize;

use super::cubins::{self, Found};
use super::disassembler::{Detail, Disassembler, Reading, Unread};
use super::listings::{Lister, Wanted};
use super::subject::Subject;
use crate::Result;
use crate::context::Context;
use crate::sass::profile::{FIRST_ARCH, Profile};

/// Raise it when a profile of the same code would differ.
const FORMAT: &str = "profile 1";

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
    pub fn profiles(&self, subjects: &[Subject<'_>]) -> Result<Vec<Reading<Profile>>> {
        let mut readings: Vec<Option<Reading<Profile>>> =
            subjects.iter().map(|subject| self.at_hand(subject)).collect();
        let twins =
            grouped((0..subjects.len()).filter(|index| readings[*index].is_none()), |index| key(&subjects[*index]));
        let wanted: Vec<Subject<'_>> = twins.iter().map(|twins| subjects[twins[0]]).collect();
        let read =
            self.read(&wanted, |lister, found| lister.list_briefly(found, &|index, code| wanted[index].profile(code)))?;
        for (twins, reading) in twins.iter().zip(read) {
            reading.iter().for_each(|profile| self.cache.put(key(&subjects[twins[0]]), profile));
            twins.iter().for_each(|index| readings[*index] = Some(reading.clone()));
        }
        Ok(readings.into_iter().flatten().collect())
    }

    /// The answer from a saved report or the cache, or why there can be none. `None` where nvdisasm must run.
    fn at_hand(&self, subject: &Subject<'_>) -> Option<Reading<Profile>> {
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
        if subjects.is_empty() {
            return Ok(Vec::new());
        }
        let Ok(lister) = self.lister() else { return Ok(vec![None; subjects.len()]) };
        let found = cubins::find_with_lines(self.context, subjects)?;
        let key = |(index, found): &Wanted<'_>| {
            let root =
                subjects[*index].home.map(|(package, _)| Key::of_path(package.project.root())).unwrap_or_default();
            key(&subjects[*index]).and(found.cubin.key).with(&found.functions[0]).and(root)
        };
        let mut profiles = vec![None; subjects.len()];
        let mut wanted = positioned(&found);
        wanted.iter().for_each(|kernel| profiles[kernel.0] = self.cache.get(key(kernel)));
        wanted.retain(|(index, _)| profiles[*index].is_none());
        for (index, reading) in lister.list(&wanted, Detail::Lines, &|index, code| subjects[index].profile(code)) {
            profiles[index] = reading.ok();
        }
        wanted.iter().for_each(|kernel| self.cache.put(key(kernel), &profiles[kernel.0]));
        Ok(profiles)
    }

    /// Each subject's instructions, without what an unrelated edit changes.
    pub fn normalized(&self, subjects: &[Subject<'_>]) -> Result<Vec<Reading<Vec<String>>>> {
        self.read(subjects, |lister, wanted| lister.list(wanted, Detail::None, &|_, code| Some(code.normalized())))
    }

    fn lister(&self) -> Reading<Lister<'_>> {
        Ok(Lister { tool: self.disassembler()?, jobs: self.context.jobs() })
    }

    fn read<T>(
        &self,
        subjects: &[Subject<'_>],
        list: impl Fn(&Lister<'_>, &[Wanted<'_>]) -> Vec<(usize, Reading<T>)>,
    ) -> Result<Vec<Reading<T>>> {
        if subjects.is_empty() {
            return Ok(Vec::new());
        }
        let lister = match self.lister() {
            Ok(lister) => lister,
            Err(unread) => return Ok(subjects.iter().map(|_| Err(unread.clone())).collect()),
        };
        let found = cubins::find(self.context, &self.cache, subjects)?;
        let mut readings: Vec<Reading<T>> = subjects.iter().map(|_| Err(Unread::NotInInput)).collect();
        for (index, reading) in list(&lister, &positioned(&found)) {
            readings[index] = reading;
        }
        Ok(readings)
    }
}

fn positioned(found: &[Option<Found>]) -> Vec<Wanted<'_>> {
    found.iter().enumerate().filter_map(|(index, found)| Some((index, found.as_ref()?))).collect()
}

fn key(subject: &Subject<'_>) -> Key {
    let digest = subject.figures.digest.as_deref().unwrap_or_default();
    Key::new(FORMAT).with(digest).with(format!("{:?}", (subject.launch, subject.has_unmarked_spills())))
}
