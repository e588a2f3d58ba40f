//! Finds the names that a pattern matches, without trying it on each.

use std::ops::Range;

use memchr::memmem::Finder;

use super::pattern::wildcard_match;
use super::{Pattern, Spellings};

pub struct Index {
    /// Every spelling, in sorted order. One piece of memory is far quicker to search than many.
    text: String,
    /// Where each is in `text`, with the number of its name.
    spellings: Vec<(Range<usize>, usize)>,
}

impl Index {
    /// Numbers the names from 0.
    pub fn new(names: impl IntoIterator<Item = Spellings>) -> Self {
        let mut sorted = Vec::new();
        for (number, Spellings(own)) in names.into_iter().enumerate() {
            sorted.extend(own.into_iter().map(|spelling| (spelling, number)));
        }
        sorted.sort_unstable();
        let mut index = Self { text: String::new(), spellings: Vec::with_capacity(sorted.len()) };
        for (spelling, number) in sorted {
            let start = index.text.len();
            index.text += &spelling;
            index.spellings.push((start..index.text.len(), number));
        }
        index
    }

    /// The numbers of the names that it matches, in rising order.
    pub fn matching(&self, pattern: &Pattern) -> Vec<usize> {
        let mut numbers = Vec::new();
        for form in &pattern.forms {
            let mut pieces = form.split('*');
            let mut candidates = self.starting_with(pieces.next().unwrap_or_default());
            let finder = Finder::new(pieces.max_by_key(|piece| piece.len()).unwrap_or_default());
            while let Some(position) = self.first_holding(&finder, candidates) {
                let (range, number) = &candidates[position];
                numbers.extend(wildcard_match(form, &self.text[range.clone()]).then_some(*number));
                candidates = &candidates[position + 1..];
            }
        }
        numbers.sort_unstable();
        numbers.dedup();
        numbers
    }

    fn starting_with(&self, prefix: &str) -> &[(Range<usize>, usize)] {
        let rest = &self.spellings[self.spellings.partition_point(|(range, _)| &self.text[range.clone()] < prefix)..];
        &rest[..rest.partition_point(|(range, _)| self.text[range.clone()].starts_with(prefix))]
    }

    /// The position of the first candidate in which the finder's text starts.
    fn first_holding(&self, finder: &Finder<'_>, candidates: &[(Range<usize>, usize)]) -> Option<usize> {
        let (start, end) = (candidates.first()?.0.start, candidates.last()?.0.end);
        match finder.find(&self.text.as_bytes()[start..end])? {
            0 => Some(0),
            offset => Some(candidates.partition_point(|(range, _)| range.end <= start + offset)),
        }
    }
}
