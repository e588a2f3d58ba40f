//! Which architectures to check, and which to ship.

use crate::engine::config::Target;
use crate::engine::env;
use crate::engine::error::Result;
use crate::engine::model::Arch;
use crate::engine::tools::toolkit::local_gpus;
use crate::error;

/// The oldest that CUDA 13 builds for, so its PTX runs on every GPU that CUDA 13 supports.
pub const DEFAULT: Arch = Arch::new(75, None);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Given,
    Variable(&'static str),
    Archs,
    BuildArchs,
    Gpu,
    Default,
}

#[derive(Clone, Debug)]
pub struct Choice {
    pub archs: Vec<Arch>,
    pub origin: Origin,
}

const OWN: Origin = Origin::Variable("NVOCC_ARCHS");
const CMAKE: Origin = Origin::Variable("CUDAARCHS");
const COMPUTE_CAP: Origin = Origin::Variable("CUDA_COMPUTE_CAP");

pub fn to_check(given: &[Arch], target: &Target) -> Result<Choice> {
    first(&[Origin::Given, OWN, Origin::Archs, CMAKE, COMPUTE_CAP, Origin::Gpu], given, target)
}

/// Whoever builds a dependency wants their own GPU, not the list that its author checks.
pub fn to_ship(given: &[Arch], target: &Target, as_dependency: bool) -> Result<Choice> {
    let [earlier, later] = if as_dependency { [Origin::Gpu, Origin::Archs] } else { [Origin::Archs, Origin::Gpu] };
    first(&[Origin::Given, OWN, Origin::BuildArchs, CMAKE, COMPUTE_CAP, earlier, later], given, target)
}

fn first(order: &[Origin], given: &[Arch], target: &Target) -> Result<Choice> {
    for origin in order.iter().copied() {
        let mut archs = match origin {
            Origin::Given => given.to_vec(),
            Origin::Variable(name) => from_variable(name)?,
            Origin::Archs => target.archs.clone(),
            Origin::BuildArchs => target.build_archs.clone(),
            Origin::Gpu | Origin::Default => local_gpus(),
        };
        archs.sort();
        archs.dedup();
        if !archs.is_empty() {
            return Ok(Choice { archs, origin });
        }
    }
    Ok(Choice { archs: vec![DEFAULT], origin: Origin::Default })
}

/// Also takes CMake's `80-real;90-virtual` and `native`.
fn from_variable(name: &'static str) -> Result<Vec<Arch>> {
    let value = env::var(name).unwrap_or_default().replace("-real", "").replace("-virtual", "").replace("+PTX", "");
    if value == "native" {
        return Ok(local_gpus());
    }
    Arch::parse_list(&value).map_err(|problem| error!("{name}: {problem}"))
}

impl Choice {
    /// Says so when nothing chose the architecture.
    pub fn note(&self) -> Option<String> {
        (self.origin == Origin::Default).then(|| format!("no architecture was given and no GPU was found, so the default, {DEFAULT}, is used; set `archs` in nvocc.toml"))
    }

    /// Whether it holds all that the config checks.
    pub fn covers(&self, target: &Target) -> bool {
        target.archs.iter().all(|wanted| self.archs.iter().any(|arch| arch.base() == wanted.base()))
    }
}
