//! Puts the compilers' refusals of a kernel into plain words, each with the way out. Pure.

use nvocc_core::text::{self, between};
use nvocc_core::{Arch, Hardware, Name};

/// A template can be refused in every one of its instances.
const MOST_EXPLAINED: usize = 8;
const UNKNOWN_ARCHITECTURE: [&str; 2] = ["Unsupported gpu architecture", "is not defined for option 'gpu-name'"];
/// NVIDIA's packages for pip have nvcc only from CUDA 13 on.
pub const GET_CUDA_12: &str = "conda-forge has it:\n  \
    conda create -p ~/cuda12 -c conda-forge cuda-nvcc-impl=12.9 cuda-cudart-dev=12.9\n  export NVCC=~/cuda12/bin/nvcc";
const PASS_A_POINTER: &str = "Put them in device memory, and pass a pointer";

/// What is known of the compile that failed.
pub struct Setting<'a> {
    pub arch: Option<Arch>,
    /// Where the kernel with a symbol is defined.
    pub place: &'a dyn Fn(&str) -> Option<String>,
    /// The PTX is the input, so whatever wrote it decides its version.
    pub is_given_ptx: bool,
}

/// The tool's output with each error that we know in our words; `None` if it holds none.
pub fn reword(output: &str, setting: &Setting<'_>) -> Option<String> {
    let mut explained = Vec::new();
    let mut others = Vec::new();
    let mut features = Vec::new();
    let is_from_a_tool = |line: &str| line.starts_with("ptxas ") || line.starts_with("nvlink ");
    for line in output.lines() {
        if let Some(feature) = missing_feature(line) {
            features.push(feature);
        } else if let Some(explanation) = explain(line, setting) {
            explained.push(explanation);
        } else if is_from_a_tool(line) && !line.contains("aborted due to") && !line.contains("failed (") {
            others.push(line.to_owned());
        }
    }
    explained.extend(features.into_iter().max().map(|(version, feature)| needs_version(feature, version, setting)));
    explained.dedup();
    if explained.len() > MOST_EXPLAINED {
        let more = explained.split_off(MOST_EXPLAINED).len();
        explained.push(format!("and {} like these", text::count(more, "more error")));
    }
    (!explained.is_empty()).then(|| [explained, others].concat().join("\n"))
}

/// One error's line or message.
pub fn explain(error: &str, setting: &Setting<'_>) -> Option<String> {
    let readers = [too_much, too_many_parameters, too_few_registers];
    readers
        .iter()
        .find_map(|read| read(error, setting))
        .or_else(|| wrong_version(error))
        .or_else(|| needs_libdevice(error))
}

/// `Unresolved extern function '__nv_sinf'`
fn needs_libdevice(error: &str) -> Option<String> {
    let function = between(error, "Unresolved extern function '", "'").filter(|name| name.starts_with("__nv_"))?;
    Some(format!(
        "the PTX calls `{function}` of libdevice, which was not linked into it, so no driver can load it. Have its \
         compiler link the toolkit's nvvm/libdevice/libdevice.10.bc before it writes the PTX."
    ))
}

fn number_after(text: &str, before: &str) -> Option<u32> {
    text.split_once(before)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

impl Setting<'_> {
    fn named(&self, symbol: &str) -> String {
        let place = text::if_any(" at ", (self.place)(symbol), "");
        format!("`{}`{place}", text::shorten(&Name::of(symbol).readable, 100))
    }

    /// The most dynamic shared memory that a block can have.
    fn most_shared(&self) -> Option<(Arch, u64)> {
        let arch = self.arch?;
        Some((arch, Hardware::default().limits(arch).ok()?.shared_opt_in.into()))
    }
}

/// `uses too much shared data (0x4020 bytes + 0x10 bytes system, 0x4000 max)`
fn too_much(error: &str, setting: &Setting<'_>) -> Option<String> {
    let (resource, sizes) = error.split_once("uses too much ")?.1.split_once(" (")?;
    let sizes: Vec<u64> =
        sizes.split(' ').filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()).collect();
    let [parts @ .., most] = &sizes[..] else { return None };
    let used = parts.iter().copied().reduce(u64::saturating_add)?;
    let who = between(error, "unction '", "'").map_or("the file".to_owned(), |symbol| setting.named(symbol));
    let (what, way_out) = match resource {
        "shared data" => ("static shared memory", less_shared(used, setting)),
        "parameter space" => ("parameters", PASS_A_POINTER.to_owned()),
        "local data" => ("local memory for each thread", "Move its large arrays to global memory".to_owned()),
        "constant data" | "global constant data" => {
            ("constant memory", "Make the large tables `const __device__`, or split them among files".to_owned())
        }
        _ => return None,
    };
    Some(format!("{who} has {used} bytes of {what}, and the limit is {most}. {way_out}."))
}

/// cicc's `k.cu(2): Error: Formal parameter space overflowed (36008 bytes required, max 32764 bytes allowed) in function k`
fn too_many_parameters(error: &str, setting: &Setting<'_>) -> Option<String> {
    let used = number_after(error, "parameter space overflowed (")?;
    let most = number_after(error, "required, max ")?;
    let kernel = setting.named(error.rsplit_once(" in function ")?.1.trim());
    let place = error.split_once("): Error").and_then(|(place, _)| place.rsplit_once('('));
    let place = place.map(|(file, line)| format!(" at {file}:{line}")).unwrap_or_default();
    Some(format!("{kernel}{place} has {used} bytes of parameters, and the limit is {most}. {PASS_A_POINTER}."))
}

fn less_shared(used: u64, setting: &Setting<'_>) -> String {
    match setting.most_shared() {
        Some((arch, most)) if used > most => {
            format!("Use less: even with dynamic shared memory, a block on {arch} can have only {most}")
        }
        _ => "Use less, or make it dynamic: declare it `extern __shared__`, pass its size at the launch, and first \
              raise the kernel's cudaFuncAttributeMaxDynamicSharedMemorySize"
            .to_owned(),
    }
}

fn too_few_registers(error: &str, setting: &Setting<'_>) -> Option<String> {
    const LOOSEN: &str = "Loosen its __launch_bounds__, __maxnreg__ or -maxrregcount";
    if let Some(cap) = number_after(error, "with max regcount of ") {
        let kernel = setting.named(between(error, "unction '", "'")?);
        let callee = text::shorten(&Name::of(between(error, "calls function '", "'")?).readable, 100);
        let needed = number_after(error, "' with regcount of ")?;
        return Some(format!(
            "{kernel} may use {cap} registers (its max regcount), but calls `{callee}`, which takes {needed}. \
             {LOOSEN}, inline the function, or compile it with -maxrregcount={cap}."
        ));
    }
    if let Some(cap) = number_after(error, "Insufficient registers (") {
        let kernel = setting.named(between(error, " in function ", ". ")?);
        let needed = number_after(error, "register target of ")?;
        return Some(format!(
            "{kernel} may use {cap} registers, but one of its instructions needs {needed}. {LOOSEN}."
        ));
    }
    let cap = number_after(error, "Register allocation failed with register count of '")?;
    Some(format!("a kernel cannot be compiled with only {cap} registers, and ptxas does not say which. {LOOSEN}."))
}

/// Of PTX: major and minor.
type Version = (u32, u32);

fn version_after(text: &str, before: &str) -> Option<Version> {
    let rest = text.split_once(before)?.1;
    Some((rest.split('.').next()?.parse().ok()?, number_after(rest, ".")?))
}

/// The first CUDA release that reads this version, where that is known.
fn first_release(version: Version) -> Option<String> {
    match version {
        (7, minor @ 0..=8) => Some(format!("11.{minor}")),
        (8, minor @ 0..=5) => Some(format!("12.{minor}")),
        (8, 6 | 7) => Some("12.8".to_owned()),
        (8, 8) => Some("12.9".to_owned()),
        (9, minor) => Some(format!("13.{minor}")),
        _ => None,
    }
}

/// The first version of PTX that has the target.
fn first_version(target: Arch) -> Option<Version> {
    let plain = match target.number() {
        30 => (3, 0),
        35 => (3, 1),
        32 | 50 => (4, 0),
        37 | 52 => (4, 1),
        53 => (4, 2),
        60..=62 => (5, 0),
        70 => (6, 0),
        72 => (6, 1),
        75 => (6, 3),
        80 => (7, 0),
        86 => (7, 1),
        87 => (7, 4),
        89 | 90 => (7, 8),
        100 | 101 => (8, 6),
        120 => (8, 7),
        103 | 121 => (8, 8),
        88 | 110 => (9, 0),
        _ => return None,
    };
    let for_suffix = match target.code().chars().last() {
        Some('a') => (8, 0),
        Some('f') => (8, 8),
        _ => plain,
    };
    Some(plain.max(for_suffix))
}

fn newer_toolkit(version: Version) -> String {
    match first_release(version) {
        Some(release) if version.0 >= 9 => {
            format!("Use CUDA {release} or later: set NVCC, or run `cargo nvocc toolkit install {release}`")
        }
        Some(release) => format!("Use CUDA {release} or later: set NVCC, or run `cargo nvocc toolkit install`"),
        None => format!("Set NVCC to a toolkit whose `ptxas --list-version` has {}.{}", version.0, version.1),
    }
}

fn newer_ptx((major, minor): Version) -> String {
    format!(
        "Have its compiler write `.version {major}.{minor}` or later; \
         for rustc, that is -C target-feature=+ptx{major}{minor}"
    )
}

fn wrong_version(error: &str) -> Option<String> {
    if let Some(own @ (major, minor)) = version_after(error, "Unsupported .version ") {
        let newest = version_after(error, "current version is '")?;
        let known = format!("{}.{}", newest.0, newest.1);
        return Some(if own > newest {
            format!("the PTX is version {major}.{minor}, and ptxas reads up to {known}. {}.", newer_toolkit(own))
        } else {
            format!("there is no PTX version {major}.{minor}. Have its compiler write another, such as {known}.")
        });
    }
    let (major, minor) = version_after(error, "PTX .version ")?;
    let target: Arch = error.split_once("does not support .target ")?.1.trim().parse().ok()?;
    let way_out = newer_ptx(first_version(target)?);
    Some(format!("the PTX is version {major}.{minor}, which is too old for its target {target}. {way_out}."))
}

fn missing_feature(error: &str) -> Option<(Version, &str)> {
    Some((version_after(error, "requires PTX ISA .version ")?, between(error, "'", "'")?))
}

fn needs_version(feature: &str, version: Version, setting: &Setting<'_>) -> String {
    let way_out = if setting.is_given_ptx { newer_ptx(version) } else { newer_toolkit(version) };
    format!("`{feature}` needs PTX version {}.{}, and this PTX is older. {way_out}.", version.0, version.1)
}

/// The way out, where nvcc or ptxas says in `output` that it lacks an architecture.
pub fn unknown_architecture(output: &str) -> Option<String> {
    let line = output.lines().find(|line| UNKNOWN_ARCHITECTURE.iter().any(|words| line.contains(words)))?;
    let named = line.split('\'').find_map(|word| word.parse::<Arch>().ok());
    Some(match named.map(|arch| (arch, arch.number())) {
        Some((arch, 50..=74 | 101)) => {
            format!("This toolkit does not build for that architecture: {arch} needs CUDA 12. {GET_CUDA_12}")
        }
        _ => "This toolkit does not build for that architecture; `nvcc --list-gpu-code` lists those that it does.\n\
              CUDA 13 starts at sm_75 and CUDA 12 at sm_50. Set NVCC to another, or see `cargo nvocc toolkit install`."
            .to_owned(),
    })
}

/// For PTX whose own `target` the toolkit lacks, and that is too new for the default.
pub(crate) fn unknown_target(target: Arch) -> String {
    let way_out = match (target.number(), first_version(target)) {
        (101, _) => "CUDA 13 renamed it sm_110; set NVCC to CUDA 12.9".to_owned(),
        (_, Some(version)) => newer_toolkit(version),
        (_, None) => "Set NVCC to a newer one, whose `nvcc --list-gpu-code` has it".to_owned(),
    };
    format!("the PTX is for {target}, which this toolkit does not build for. {way_out}.")
}
