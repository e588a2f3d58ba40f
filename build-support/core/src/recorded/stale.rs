//! Tells which recorded launches are older than the host code that names their kernels.

use std::collections::{BTreeMap, BTreeSet};

use super::{Entry, HostFile, Recorded};
use crate::names::Name;

/// For the identifier of each kernel, the files that name it, with their digests.
pub type Naming = BTreeMap<String, BTreeMap<String, String>>;

/// A kernel, by its identifier, on one real or simulated GPU.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sighting {
    pub kernel: String,
    pub gpu: String,
    pub simulated: bool,
}

impl Entry {
    pub fn sighting(&self) -> Sighting {
        Sighting { kernel: Name::of(&self.symbol).identifier(), gpu: self.gpu.clone(), simulated: self.simulated }
    }
}

impl Recorded {
    /// The files that named each kernel when it was seen. One that no file named is not among them.
    fn files_then(&self) -> BTreeMap<Sighting, BTreeSet<(&str, &str)>> {
        let mut then: BTreeMap<Sighting, BTreeSet<_>> = BTreeMap::new();
        for HostFile { file, digest, gpu, simulated, kernels } in &self.host_code {
            for kernel in kernels {
                let sighting = Sighting { kernel: kernel.clone(), gpu: gpu.clone(), simulated: *simulated };
                then.entry(sighting).or_default().insert((file.as_str(), digest.as_str()));
            }
        }
        then
    }

    /// Each sighting whose host code has changed, with a file that has changed, come or gone.
    pub fn stale(&self, now: &Naming) -> BTreeMap<Sighting, String> {
        let mut stale = BTreeMap::new();
        for (sighting, then) in self.files_then() {
            let files = now.get(&sighting.kernel).into_iter().flatten();
            let now = BTreeSet::from_iter(files.map(|(file, digest)| (file.as_str(), digest.as_str())));
            stale.extend(then.symmetric_difference(&now).next().map(|(file, _)| (sighting, (*file).to_owned())));
        }
        stale
    }

    /// Makes room for a run that made these sightings: their stale launches go, and their host code becomes today's.
    pub fn renew(&mut self, seen: &BTreeSet<Sighting>, now: &Naming) {
        let stale = self.stale(now);
        self.entries.retain(|entry| {
            let sighting = entry.sighting();
            !(seen.contains(&sighting) && stale.contains_key(&sighting))
        });
        let mut files = self.files_then();
        for sighting in seen {
            let own = now.get(&sighting.kernel).into_iter().flatten();
            files.insert(sighting.clone(), own.map(|(file, digest)| (file.as_str(), digest.as_str())).collect());
        }
        let mut kernels: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
        for (Sighting { kernel, gpu, simulated }, own) in files {
            for (file, digest) in own {
                let key = (file.to_owned(), digest.to_owned(), gpu.clone(), simulated);
                kernels.entry(key).or_default().insert(kernel.clone());
            }
        }
        let row = |((file, digest, gpu, simulated), kernels)| HostFile { file, digest, gpu, simulated, kernels };
        self.host_code = kernels.into_iter().map(row).collect();
    }
}
