//! Which architectures to check, and which to ship.

use nvocc_core::{Arch, Config, Result, Target, error, text};

use crate::env;
use crate::tools::toolkit::{Toolkit, local_gpus};

/// The oldest that CUDA 13 builds for, so its PTX runs on every GPU that CUDA 13 supports.
pub const DEFAULT: Arch = Arch::new(75, None);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChosenBy {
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
    pub chosen_by: ChosenBy,
    /// GPUs of this machine that the toolkit cannot build for.
    too_old: Vec<Arch>,
}

const OWN: ChosenBy = ChosenBy::Variable("NVOCC_ARCHS");
const CMAKE: ChosenBy = ChosenBy::Variable("CUDAARCHS");
const COMPUTE_CAP: ChosenBy = ChosenBy::Variable("CUDA_COMPUTE_CAP");

pub fn to_check(given: &[Arch], target: &Target) -> Result<Choice> {
    first(&[ChosenBy::Given, OWN, ChosenBy::Archs, CMAKE, COMPUTE_CAP, ChosenBy::Gpu], given, target)
}

/// Whoever builds a dependency wants their own GPU, not the list that its author checks.
pub fn to_ship(given: &[Arch], target: &Target, as_dependency: bool) -> Result<Choice> {
    let [earlier, later] =
        if as_dependency { [ChosenBy::Gpu, ChosenBy::Archs] } else { [ChosenBy::Archs, ChosenBy::Gpu] };
    first(&[ChosenBy::Given, OWN, ChosenBy::BuildArchs, CMAKE, COMPUTE_CAP, earlier, later], given, target)
}

/// What the helper's modules must load on. Those `given` by the build script replace `archs`, but not `gpus`.
pub fn to_load(given: &[Arch], config: &Config, target: &Target) -> Vec<Arch> {
    let is_named = |arch: &&Arch| given.is_empty() || config.gpus.iter().any(|gpu| gpu.part.arch == arch.base());
    target.archs.iter().filter(is_named).chain(given).copied().collect()
}

fn first(order: &[ChosenBy], given: &[Arch], target: &Target) -> Result<Choice> {
    let mut too_old = Vec::new();
    for chosen_by in order.iter().copied() {
        let mut archs = match chosen_by {
            ChosenBy::Given => given.to_vec(),
            ChosenBy::Variable(name) => from_variable(name, &mut too_old)?,
            ChosenBy::Archs => target.archs.clone(),
            ChosenBy::BuildArchs => target.build_archs.clone(),
            ChosenBy::Gpu | ChosenBy::Default => usable_gpus(&mut too_old),
        };
        archs.sort();
        archs.dedup();
        if !archs.is_empty() {
            return Ok(Choice { archs, chosen_by, too_old });
        }
    }
    Ok(Choice { archs: vec![DEFAULT], chosen_by: ChosenBy::Default, too_old })
}

/// This machine's GPUs, less those that the toolkit has dropped, which go to `too_old`.
fn usable_gpus(too_old: &mut Vec<Arch>) -> Vec<Arch> {
    let mut gpus = local_gpus();
    gpus.sort();
    gpus.dedup();
    // Every toolkit builds for the default, so only an older GPU is worth a question.
    if gpus.first().is_some_and(|oldest| *oldest < DEFAULT)
        && let Ok(supported) = Toolkit::find().and_then(|toolkit| toolkit.archs())
    {
        *too_old = gpus.extract_if(.., |gpu| *gpu < supported[0]).collect();
    }
    gpus
}

/// Also takes CMake's forms: `80-real;90-virtual`, its keywords and its false constants.
fn from_variable(name: &'static str, too_old: &mut Vec<Arch>) -> Result<Vec<Arch>> {
    let value = env::var(name).unwrap_or_default().replace("-real", "").replace("-virtual", "").replace("+PTX", "");
    match value.as_str() {
        "native" => Ok(usable_gpus(too_old)),
        "all" => Toolkit::find()?.archs(),
        "all-major" => {
            // As in nvcc, the lowest counts too, even if it is a minor version.
            let mut archs = Toolkit::find()?.archs()?;
            let lowest = archs[0];
            archs.retain(|arch| *arch == lowest || arch.number() % 10 == 0);
            Ok(archs)
        }
        _ if ChosenBy::Variable(name) == CMAKE && is_false_in_cmake(&value) => Ok(Vec::new()),
        _ => Arch::parse_list(&value).map_err(|problem| error!("{name}: {problem}")),
    }
}

fn is_false_in_cmake(value: &str) -> bool {
    let value = value.to_ascii_uppercase();
    ["0", "OFF", "NO", "FALSE", "N", "IGNORE", "NOTFOUND"].contains(&value.as_str()) || value.ends_with("-NOTFOUND")
}

impl Choice {
    /// Says so when nothing chose the architecture, or a GPU was passed over.
    pub fn note(&self) -> Option<String> {
        if !self.too_old.is_empty() {
            return Some(format!(
                "this machine's {} is too old for the toolkit, so {} is used; for that GPU, set NVCC to a CUDA 12 compiler (`cargo nvocc toolkit install 12` says where to get one)",
                text::list(&self.too_old),
                text::list(&self.archs)
            ));
        }
        (self.chosen_by == ChosenBy::Default).then(|| format!("no architecture was given and no GPU was found, so the default, {DEFAULT}, is used; set `archs` in nvocc.toml"))
    }

    /// Whether this machine or its environment chose, so that another build gets other architectures.
    pub fn follows_machine(&self) -> bool {
        matches!(self.chosen_by, ChosenBy::Variable(_) | ChosenBy::Gpu | ChosenBy::Default)
    }

    /// Whether it holds all that the config checks.
    pub fn covers(&self, target: &Target) -> bool {
        target.archs.iter().all(|wanted| self.archs.iter().any(|arch| arch.base() == wanted.base()))
    }
}
