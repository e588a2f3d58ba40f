//! The flags of one compile, and those that the user may not pass.

use super::Linkage;
use crate::bail;
use crate::engine::env;
use crate::engine::error::Result;

/// Includes and defines stand apart because nvcc would split them at commas and hand them to a shell.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags {
    pub nvcc: Vec<String>,
    pub includes: Vec<String>,
    pub defines: Vec<String>,
}

const ARCH_FLAGS: [&str; 6] = ["-arch", "--gpu-architecture", "-code", "--gpu-code", "-gencode", "--generate-code"];
const OUTPUT_FLAGS: [&str; 16] = [
    "-o",
    "--output-file",
    "-c",
    "--compile",
    "-ptx",
    "--ptx",
    "-cubin",
    "--cubin",
    "-fatbin",
    "--fatbin",
    "-E",
    "--preprocess",
    "-lib",
    "--lib",
    "-dlink",
    "--device-link",
];

/// We schedule the steps ourselves, and with `--threads` the dry run of CUDA 12.0 fails.
pub fn without_threads<'a>(mut flags: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut kept = Vec::new();
    while let Some(flag) = flags.next() {
        let is_passed_on = kept.last().is_some_and(|last: &&str| last.starts_with("-X") && !last.contains('='));
        match flag.strip_prefix("--threads").or_else(|| flag.strip_prefix("-t")).filter(|_| !is_passed_on) {
            Some("") => {
                flags.next();
            }
            Some(count) if count.trim_start_matches(['=', ' ']).parse::<u32>().is_ok() => {}
            _ => kept.push(flag),
        }
    }
    kept
}

impl Flags {
    /// Adds the user's flags. Those that ask for a device link raise `linkage` instead.
    pub(super) fn add<'a>(&mut self, flags: impl Iterator<Item = &'a String>, linkage: &mut Linkage) -> Result<()> {
        let mut flags = without_threads(flags.map(String::as_str).filter(|flag| !flag.trim().is_empty())).into_iter();
        while let Some(flag) = flags.next() {
            let (name, value) = flag.split_once(['=', ' ']).map_or((flag, None), |(name, value)| (name, Some(value)));
            let mut relocatable = false;
            match name {
                "-dlto" | "--dlink-time-opt" | "-lto" | "--lto" => *linkage = Linkage::LinkTimeOptimized,
                "-dc" | "--device-c" => relocatable = true,
                "-rdc" | "--relocatable-device-code" => relocatable = value.or_else(|| flags.next()) == Some("true"),
                _ if ARCH_FLAGS.contains(&name) => {
                    bail!("the flag `{flag}` chooses architectures; remove it, and use `archs` in the config or --arch")
                }
                _ if OUTPUT_FLAGS.contains(&name) => {
                    bail!("the flag `{flag}` chooses the output; remove it, and use `output` in the config")
                }
                // These choose only what is printed or kept.
                "-keep" | "--keep" | "-v" | "--verbose" => {}
                _ => {
                    self.nvcc.push(flag.to_owned());
                    // The next word is for another tool, whatever it looks like.
                    if value.is_none() && (name.starts_with("-X") || name.ends_with("-options")) {
                        self.nvcc.extend(flags.next().map(str::to_owned));
                    }
                }
            }
            if relocatable && *linkage == Linkage::WholeProgram {
                *linkage = Linkage::Relocatable;
            }
        }
        Ok(())
    }

    /// The host compiler that the flags or nvcc's own variable name.
    pub fn named_host_compiler(&self) -> Option<String> {
        let from_flags = self.nvcc.iter().enumerate().find_map(|(at, flag)| {
            match flag.strip_prefix("-ccbin").or_else(|| flag.strip_prefix("--compiler-bindir"))? {
                "" => self.nvcc.get(at + 1).cloned(),
                value => Some(value.trim_start_matches(['=', ' ']).to_owned()),
            }
        });
        from_flags.or_else(|| env::var("NVCC_CCBIN"))
    }

    /// Passes the compiler on as a flag, since CUDA 12.0 does not read `NVCC_CCBIN`.
    pub(super) fn choose_host_compiler(&mut self, default: Option<&str>) {
        let is_ccbin = |flag: &str| flag.starts_with("-ccbin") || flag.starts_with("--compiler-bindir");
        let from_environment = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"]
            .into_iter()
            .filter_map(env::var)
            .any(|flags| flags.split(' ').any(is_ccbin));
        if !from_environment && !self.nvcc.iter().any(|flag| is_ccbin(flag)) {
            self.nvcc
                .extend(self.named_host_compiler().as_deref().or(default).map(|compiler| format!("-ccbin={compiler}")));
        }
    }
}
