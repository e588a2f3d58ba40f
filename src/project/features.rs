//! Which cargo features are on, and which may hide a package's kernels.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use nvocc_core::{CargoOptions, Config, Gap, text};

use super::{Member, Workspace};
use crate::cli::Common;
use crate::{Result, bail};

/// The default of every command but `build`, since cc adds `-G` in a profile with debug info.
pub const DEFAULT_PROFILE: &str = "release";
/// In the name of a feature, or of something that it turns on.
const SIGNS_OF_CUDA: [&str; 6] = ["cuda", "nvcc", "nvidia", "cublas", "cudnn", "gpu"];
const MOST_SUGGESTED: usize = 3;

/// Those of the command line, with what the config's `[build]` adds.
pub fn cargo_options(common: &Common, config: &Config) -> CargoOptions {
    let mut options = common.cargo_options();
    if let Some(build) = config.build.as_ref().filter(|build| build.exec.is_none()) {
        options.profile.get_or_insert(build.profile.clone().unwrap_or(DEFAULT_PROFILE.to_owned()));
        options.features =
            BTreeSet::from_iter(options.features.iter().chain(&build.features)).into_iter().cloned().collect();
        options.no_default_features |= build.skips_default_features;
    }
    options
}

/// The first of `named` that none of the members has, with what to write in its place.
fn unknown<'a>(named: &'a [String], members: &[&Member]) -> Option<(&'a str, String)> {
    let known: Vec<&str> = members.iter().flat_map(|member| member.features.keys()).map(String::as_str).collect();
    let name = named.iter().find(|name| !name.contains('/') && !known.contains(&name.as_str()))?;
    let advice =
        if known.is_empty() { ", or any other".to_owned() } else { format!("; {}", text::suggest(name, &known)) };
    Some((name, advice))
}

pub fn check_named(options: &CargoOptions, members: &[&Member]) -> Result<()> {
    match unknown(&options.features, members) {
        Some((name, advice)) => bail!("no selected package has a feature `{name}`{advice}"),
        None => Ok(()),
    }
}

/// Under a workspace's config, a feature applies to the packages that have it.
pub fn check_configured(config: &Config, workspace: &Workspace) -> Result<()> {
    let Some(build) = &config.build else { return Ok(()) };
    match unknown(&build.features, &Vec::from_iter(&workspace.members)) {
        Some((name, advice)) => bail!("{}: no package has a feature `{name}`{advice}", config.place(build.line)),
        None => Ok(()),
    }
}

impl Member {
    pub fn has_feature(&self, name: &str) -> bool {
        self.features.contains_key(name)
    }

    pub fn enabled_features(&self, options: &CargoOptions) -> Vec<String> {
        let own = format!("{}/", self.name);
        let mut pending = Vec::from_iter(options.features.iter().map(|name| name.strip_prefix(&own).unwrap_or(name)));
        if !options.no_default_features {
            pending.push("default");
        }
        if options.all_features {
            pending.extend(self.features.keys().map(String::as_str));
        }
        let mut enabled = BTreeSet::new();
        while let Some(name) = pending.pop() {
            // `dependency/feature` also turns on an optional dependency's own feature.
            let name = name.split('/').next().unwrap_or(name);
            if let Some(implied) = self.features.get(name)
                && enabled.insert(name.to_owned())
            {
                pending.extend(implied.iter().map(String::as_str));
            }
        }
        enabled.into_iter().collect()
    }

    pub fn has_every_feature(&self, enabled: &[String]) -> bool {
        enabled.len() == self.features.len()
    }

    /// For a package whose build compiled no kernel: the features that are off, and most likely to be why.
    pub fn feature_off(&self, enabled: &[String]) -> Option<Gap> {
        let script = self.script_code();
        let is_cuda = |name: &str| SIGNS_OF_CUDA.iter().any(|sign| name.to_lowercase().contains(sign));
        let mut ranked = Vec::new();
        for (name, implied) in self.features.iter().filter(|(name, _)| !enabled.contains(name)) {
            let is_read = script.reads_feature(name) && self.other_builder().is_some();
            let suggests_cuda = is_cuda(name) || implied.iter().any(|other| is_cuda(other));
            if suggests_cuda || is_read {
                // The strongest sign comes first.
                let signs = (suggests_cuda, is_read, is_cuda(name), name == "cuda");
                ranked.push((Reverse(signs), name.len(), name));
            }
        }
        ranked.sort();
        let (best, ..) = *ranked.first()?;
        let features = ranked.iter().filter(|(signs, ..)| *signs == best).map(|(.., name)| (*name).clone());
        Some(Gap::FeatureOff { package: self.name.clone(), features: features.take(MOST_SUGGESTED).collect() })
    }
}
