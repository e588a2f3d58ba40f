//! The options that every command takes.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use nvocc_core::{Arch, CargoOptions, Extent, config, text};

const KERNELS: &str = "Kernels";
const CARGO: &str = "Cargo";
const COMPILER: &str = "Compiler";
const OUTPUT: &str = "Output";

#[derive(Clone, Debug, Default, Args)]
pub struct Common {
    /// Architectures, such as sm_86, 86 or 8.6; repeat it or use commas
    #[arg(long = "arch", value_name = "ARCH", global = true, value_delimiter = ',', help_heading = KERNELS)]
    pub archs: Vec<Arch>,
    /// Threads per block, such as 256 or 16x16
    #[arg(long = "block-size", id = "block_size", value_name = "THREADS", global = true, value_parser = Extent::parse_block, help_heading = KERNELS)]
    pub block: Option<Extent>,
    /// Dynamic shared memory per block, such as 4096 or "48 KiB"
    #[arg(long, value_name = "BYTES", global = true, value_parser = text::parse_bytes, help_heading = KERNELS)]
    pub dynamic_shared: Option<u64>,
    /// The config, in place of the nearest nvocc.toml
    #[arg(long, value_name = "FILE", global = true, help_heading = KERNELS)]
    pub config: Option<PathBuf>,
    /// The package's or workspace's Cargo.toml
    #[arg(long, value_name = "FILE", global = true, help_heading = CARGO)]
    pub manifest_path: Option<PathBuf>,
    /// A package to check
    #[arg(short, long = "package", value_name = "NAME", global = true, help_heading = CARGO)]
    pub packages: Vec<String>,
    /// Check every package of the workspace
    #[arg(long, global = true, help_heading = CARGO)]
    pub workspace: bool,
    /// Use the release profile (the default, except for `build`)
    #[arg(short, long, global = true, conflicts_with = "profile", help_heading = CARGO)]
    pub release: bool,
    /// Use this profile of cargo's
    #[arg(long, value_name = "NAME", global = true, help_heading = CARGO)]
    pub profile: Option<String>,
    /// Cargo features to turn on
    #[arg(short = 'F', long, global = true, help_heading = CARGO)]
    pub features: Vec<String>,
    /// Turn on every feature
    #[arg(long, global = true, help_heading = CARGO)]
    pub all_features: bool,
    /// Leave the default features off
    #[arg(long, global = true, help_heading = CARGO)]
    pub no_default_features: bool,
    /// The Rust target, for the config's `target-env` conditions
    #[arg(long, value_name = "TRIPLE", global = true, help_heading = CARGO)]
    pub target: Option<String>,
    /// Exit 1 on warnings too
    #[arg(long, global = true, help_heading = OUTPUT)]
    pub deny_warnings: bool,
    /// Install a CUDA compiler if none is found
    #[arg(long, global = true, help_heading = COMPILER)]
    pub install_toolkit: bool,
    /// Neither read nor write the cache
    #[arg(long, global = true, help_heading = COMPILER)]
    pub no_cache: bool,
    /// Compilers to run at once
    #[arg(short, long, value_name = "N", global = true, value_parser = clap::value_parser!(u16).range(1..=4096), help_heading = COMPILER)]
    pub jobs: Option<u16>,
    /// When to use colour: auto, always or never
    #[arg(long, value_name = "WHEN", global = true, default_value = "auto", hide_default_value = true, hide_possible_values = true, help_heading = OUTPUT)]
    pub color: clap::ColorChoice,
    /// Print only the check's errors and warnings
    #[arg(short, long, global = true, help_heading = OUTPUT)]
    pub quiet: bool,
    /// Print all, and what became of each input
    #[arg(short, long, global = true, action = clap::ArgAction::Count, help_heading = OUTPUT)]
    pub verbose: u8,
    /// Print every kernel, template instance and finding
    #[arg(long, global = true, help_heading = OUTPUT)]
    pub all: bool,
    /// Write the report here, not to stdout
    #[arg(short, long = "output", value_name = "FILE", global = true, help_heading = OUTPUT)]
    pub outputs: Vec<PathBuf>,
    // Its help names the formats of each command.
    #[arg(long = "format", value_name = "FORMAT[=FILE]", global = true, value_parser = parse_format, help_heading = OUTPUT)]
    pub formats: Vec<(Format, Option<PathBuf>)>,
    /// For nvcc: those of the command's inputs.
    #[arg(skip)]
    pub flags: Vec<String>,
    /// The command's inputs.
    #[arg(skip)]
    pub paths: Vec<PathBuf>,
    /// Set by `init`: the `archs` and the `[build]` of a project that has no config yet.
    #[arg(skip)]
    pub draft: Option<(Vec<Arch>, config::Build)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Human,
    Short,
    Json,
    Markdown,
    Github,
    Sarif,
    Junit,
    Html,
}

impl Format {
    pub const ALL: &[Self] =
        &[Self::Human, Self::Short, Self::Json, Self::Markdown, Self::Github, Self::Sarif, Self::Junit, Self::Html];
    /// For a command that makes no report.
    pub const PLAIN: &[Self] = &[Self::Human, Self::Json];
    pub const OF_CALC: &[Self] = &[Self::Human, Self::Json, Self::Html];
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Common {
    pub fn block_size(&self) -> Option<u32> {
        self.block.map(Extent::threads)
    }

    pub fn cargo_options(&self) -> CargoOptions {
        let named = self.features.iter().flat_map(|list| list.split([',', ' '])).filter(|name| !name.is_empty());
        CargoOptions {
            profile: self.profile.clone().or(self.release.then(|| "release".to_owned())),
            features: BTreeSet::from_iter(named).into_iter().map(str::to_owned).collect(),
            all_features: self.all_features,
            no_default_features: self.no_default_features,
            target: self.target.clone(),
        }
    }

    pub fn shows_all(&self) -> bool {
        self.all || self.verbose > 0
    }
}

fn parse_format(text: &str) -> Result<(Format, Option<PathBuf>), String> {
    let (name, file) = text.split_once('=').map_or((text, None), |(name, file)| (name, Some(file.into())));
    let format = Format::from_str(name, true).map_err(|_| {
        let names: Vec<String> = Format::ALL.iter().map(ToString::to_string).collect();
        text::suggest(name, &Vec::from_iter(names.iter().map(String::as_str)))
    })?;
    Ok((format, file))
}
