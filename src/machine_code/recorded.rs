//! What a baseline holds of a kernel's machine code.

use std::collections::BTreeSet;

use nvocc_core::Feature;
use serde::{Deserialize, Serialize};

use super::subject::Subject;
use crate::sass::profile::{Launch, Profile};
use crate::sass::regressions;
use crate::sass::summary::{Accesses, Summary, is_default};

const DIGEST_CHARS: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recorded {
    /// The digest of the code that it was made from. A kernel that still has it needs no new profile.
    digest: String,
    #[serde(default, skip_serializing_if = "is_default")]
    block: Option<String>,
    #[serde(rename = "has")]
    pub summary: Summary,
    /// The words of `forbid` and `require` that it broke.
    #[serde(default, skip_serializing_if = "is_default")]
    pub excused: BTreeSet<Feature>,
}

fn digest_of(subject: &Subject<'_>) -> String {
    subject.figures.digest.iter().flat_map(|digest| digest.chars().take(DIGEST_CHARS)).collect()
}

fn block_of(subject: &Subject<'_>) -> Option<String> {
    match subject.launch {
        Launch::Unknown => None,
        Launch::Threads(threads) => Some(threads.to_string()),
        Launch::Block(block) => Some(block.to_string()),
    }
}

impl Recorded {
    pub fn new(subject: &Subject<'_>, profile: &Profile) -> Self {
        let (digest, block) = (digest_of(subject), block_of(subject));
        Self { digest, block, summary: Summary::of(profile), excused: BTreeSet::new() }
    }

    pub fn excusing(self, excused: BTreeSet<Feature>) -> Self {
        Self { excused, ..self }
    }

    pub fn is_of(&self, subject: &Subject<'_>) -> bool {
        self.digest == digest_of(subject) && self.block == block_of(subject)
    }

    /// Requests are compared only where both blocks are known.
    pub fn may_differ_from(&self, subject: &Subject<'_>) -> bool {
        self.digest != digest_of(subject) || self.block.is_some() && block_of(subject).is_some() && !self.is_of(subject)
    }

    /// Whether `newer` would catch nothing that this does not, so that the file can stay as it is.
    pub fn stands_for(&self, newer: &Self) -> bool {
        let (own, newer) = (&self.summary, &newer.summary);
        let knows_some = |own: &Accesses| own.ideal > 0 || !own.wasteful.is_empty();
        let knows_as_much =
            |summary: &Summary| summary.requests.as_ref().map(|own| [&own.global, &own.shared].map(knows_some));
        regressions::between(own, newer).is_empty()
            && regressions::between(newer, own).is_empty()
            && own.kinds.keys().eq(newer.kinds.keys())
            && own.depth == newer.depth
            && [&own.loads, &own.stores].map(|own| own.keys().last())
                == [&newer.loads, &newer.stores].map(|own| own.keys().last())
            && knows_as_much(own) == knows_as_much(newer)
    }
}
