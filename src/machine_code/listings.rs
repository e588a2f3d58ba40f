//! Lists many kernels with as little work of nvdisasm as their use allows.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use nvocc_core::{Arch, Key, grouped, text};
use nvocc_engine::parallel_map;

use super::cubins::Found;
use super::disassembler::{Detail, Disassembler, Reading, Unread};
use crate::sass::dictionary::Dictionary;
use crate::sass::listing::{Code, Listing};
use crate::sass::text::{Text, Word, of_cubin};
use crate::{Error, console};

/// nvdisasm takes about as long on this many instructions as it takes to start.
const FEWEST_FOR_A_RUN: usize = 25_000;

/// A kernel, and its position among those of the caller.
pub type Wanted<'a> = (usize, &'a Found);

/// What is made of the code of the kernel at a position.
pub type Take<'a, T> = &'a (dyn Fn(usize, Code<'_>) -> Option<T> + Sync);

pub struct Lister<'a> {
    pub tool: &'a Disassembler,
    pub jobs: usize,
}

impl Lister<'_> {
    /// With one run for each cubin.
    pub fn list<T: Send + Sync>(
        &self,
        kernels: &[Wanted<'_>],
        detail: Detail,
        take: Take<'_, T>,
    ) -> Vec<(usize, Reading<T>)> {
        let mut runs = grouped(kernels, |(_, found)| found.cubin.key);
        runs.sort_by_key(|run| Reverse(run[0].1.cubin.bytes.len()));
        let bar = console::progress(runs.len());
        let taken = parallel_map(&runs, self.jobs, |run| {
            let functions: BTreeSet<&str> =
                run.iter().flat_map(|(_, found)| found.functions.iter().map(String::as_str)).collect();
            let failed = |problem: Error| Unread::Failed(text::one_line(&problem.to_string()));
            let text = self.tool.list(&run[0].1.cubin.bytes, &functions, detail).map_err(failed);
            let listing = text.as_deref().map(Listing::parse);
            let of_kernel = |(index, found): &Wanted<'_>| {
                let code = listing.as_ref().map_err(|unread| (*unread).clone())?.code(&found.functions);
                let unknown = || Unread::Failed("nvdisasm printed no code in a form that we know".to_owned());
                code.and_then(|code| take(*index, code)).ok_or_else(unknown)
            };
            bar.inc(1);
            Vec::from_iter(run.iter().map(|kernel| (kernel.0, of_kernel(kernel))))
        });
        bar.finish_and_clear();
        taken.into_iter().flatten().collect()
    }

    /// The same without detail, through a [`Dictionary`] for each architecture. What that cannot list is listed whole.
    pub fn list_briefly<T: Send + Sync>(&self, kernels: &[Wanted<'_>], take: Take<'_, T>) -> Vec<(usize, Reading<T>)> {
        let mut texts: HashMap<Key, _> = HashMap::new();
        for (_, found) in kernels {
            texts.entry(found.cubin.key).or_insert_with(|| of_cubin(&found.cubin.bytes).unwrap_or_default());
        }
        let text_of = |found: &Found| match &found.functions[..] {
            [only] => texts[&found.cubin.key].get(only.as_str()),
            _ => None,
        };
        let mut runs: Vec<(Arch, Vec<Word>)> = Vec::new();
        for own in grouped(kernels, |(_, found)| found.arch) {
            let distinct = distinct_words(own.iter().filter_map(|(_, found)| text_of(found)));
            let share = distinct.len().div_ceil(self.jobs).max(FEWEST_FOR_A_RUN);
            runs.extend(distinct.chunks(share).map(|words| (own[0].1.arch, words.to_vec())));
        }
        let listings = parallel_map(&runs, self.jobs, |(arch, words)| self.tool.list_raw(*arch, words.as_flattened()));
        let mut dictionaries: HashMap<Arch, Dictionary<'_>> = HashMap::new();
        for ((arch, words), listing) in runs.iter().zip(&listings) {
            dictionaries.entry(*arch).or_default().add(words, listing.as_deref().unwrap_or_default());
        }
        let taken = parallel_map(kernels, self.jobs, |(index, found)| {
            let listing = dictionaries.get(&found.arch)?.listing(&found.functions[0], text_of(found)?)?;
            take(*index, Listing::parse(&listing).code(&found.functions)?)
        });
        let rest =
            Vec::from_iter(kernels.iter().zip(&taken).filter(|(_, own)| own.is_none()).map(|(kernel, _)| *kernel));
        let listed = kernels.iter().zip(taken).filter_map(|((index, _), own)| Some((*index, Ok(own?))));
        listed.chain(self.list(&rest, Detail::None, take)).collect()
    }
}

fn distinct_words<'t>(texts: impl Iterator<Item = &'t Text<'t>>) -> Vec<Word> {
    let mut seen = HashSet::new();
    texts.flat_map(|text| text.words).copied().filter(|word| seen.insert(*word)).collect()
}
