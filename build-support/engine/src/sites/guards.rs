//! Tells the launches that a program may make only where they fit.

use std::collections::HashMap;

use nvocc_core::Name;

use super::Site;

/// The runtime's and the driver's ways to ask which GPU there is. Some end in a version.
const DEVICE_QUERIES: [&str; 3] = ["cudaGetDeviceProperties", "cudaDeviceGetAttribute", "cuDeviceGetAttribute"];

pub fn is_device_query(function: &[u8]) -> bool {
    DEVICE_QUERIES.iter().any(|query| function.starts_with(query.as_bytes()))
}

/// `is_asked_about` says whether the file can know a kernel's limits, by its symbol. The fallback can be another
/// instance of its template.
pub fn mark(sites: &mut [Site], is_asked_about: &dyn Fn(&str) -> bool) {
    if !sites.iter().any(|site| is_asked_about(&site.symbol)) {
        return;
    }
    let least_threads =
        |site: &Site| site.block_sides.iter().fold(1, |all: u64, side| all.saturating_mul(side.unwrap_or(1).into()));
    let templates: Vec<String> = sites.iter().map(|site| Name::of(&site.symbol).without_arguments()).collect();
    let mut smallest: HashMap<&str, u64> = HashMap::new();
    for (site, template) in sites.iter().zip(&templates) {
        let known = smallest.entry(template).or_insert(u64::MAX);
        *known = least_threads(site).min(*known);
    }
    for (site, template) in sites.iter_mut().zip(&templates) {
        site.guarded = is_asked_about(&site.symbol) && smallest[template.as_str()] < least_threads(site);
    }
}
