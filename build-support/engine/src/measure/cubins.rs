//! Finds a kernel's machine code in the cache, by its digest.

use nvocc_core::{Figures, Key};

use super::Blob;
use crate::tools::cache::Cache;

fn index(digest: &str) -> Key {
    Key::new("cubin").with(digest)
}

pub(super) fn save(cache: &Cache, cubin: &Blob, kernels: &[Figures]) {
    let key = cubin.save(cache);
    kernels.iter().flat_map(|kernel| &kernel.digest).for_each(|digest| cache.put(index(digest), &key));
}

/// The key of a cubin that has a kernel with this digest, perhaps under another name.
pub fn find(cache: &Cache, digest: &str) -> Option<Key> {
    cache.get(index(digest))
}
