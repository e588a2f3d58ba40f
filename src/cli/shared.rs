//! The options that every command takes.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use nvocc_core::{Arch, CargoOptions, Extent, config, text};

#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Shared options")]
pub struct Common {
    /// Architectures, such as sm_86, 86 or 8.6; repeat it or use commas
    #[arg(long = "arch", value_name = "ARCH", global = true, value_delimiter = ',')]
    pub archs: Vec<Arch>,
    /// Threads per block, such as 256 or 16x16
    #[arg(long = "block-size", id = "block_size", value_name = "THREADS", global = true, value_parser = Extent::parse_block)]
    pub block: Option<Extent>,
    /// Dynamic shared memory per block, such as 4096 or "48 KiB"
    #[arg(long, value_name = "BYTES", global = true, value_parser = text::parse_bytes)]
    pub dynamic_shared: Option<u64>,
    /// The config, in place of the nearest nvocc.toml
    #[arg(long, value_name = "FILE", global = true)]
    pub config: Option<PathBuf>,
    /// The package's or workspace's Cargo.toml
    #[arg(long, value_name = "FILE", global = true)]
    pub manifest_path: Option<PathBuf>,
    /// A package to check
    #[arg(short, long = "package", value_name = "NAME", global = true)]
    pub packages: Vec<String>,
    /// Check every package of the workspace
    #[arg(long, global = true)]
    pub workspace: bool,
    /// Use cargo's release profile, as every command but `build` does by default
    #[arg(short, long, global = true, conflicts_with = "profile")]
    pub release: bool,
    /// Use this profile of cargo's
    #[arg(long, value_name = "NAME", global = true)]
    pub profile: Option<String>,
    /// Cargo features to turn on
    #[arg(short = 'F', long, global = true)]
    pub features: Vec<String>,
    /// Turn on every feature
    #[arg(long, global = true)]
    pub all_features: bool,
    /// Leave the default features off
    #[arg(long, global = true)]
    pub no_default_features: bool,
    /// The Rust target, for the config's `target-env` conditions
    #[arg(long, value_name = "TRIPLE", global = true)]
    pub target: Option<String>,
    /// Exit 1 on warnings too
    #[arg(long, global = true)]
    pub deny_warnings: bool,
    /// Install a CUDA compiler if none is found
    #[arg(long, global = true)]
    pub install_toolkit: bool,
    /// Neither read nor write the cache
    #[arg(long, global = true)]
    pub no_cache: bool,
    /// Compilers to run at once
    #[arg(short, long, value_name = "N", global = true, value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub jobs: Option<u16>,
    /// When to use colour
    #[arg(long, value_name = "WHEN", global = true, default_value = "auto")]
    pub color: clap::ColorChoice,
    /// Print only errors and warnings of the check, without the compiler's warnings
    #[arg(short, long, global = true)]
    pub quiet: bool,
    /// Print every kernel and finding, every input and what became of it
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// Print every kernel and finding, with each instantiation of a template apart
    #[arg(long, global = true)]
    pub all: bool,
    /// Write the report here, not to stdout
    #[arg(short, long = "output", value_name = "FILE", global = true)]
    pub outputs: Vec<PathBuf>,
    /// human, short, json, markdown, github, sarif, junit or html; repeat it as FORMAT=FILE for several
    #[arg(long = "format", value_name = "FORMAT[=FILE]", global = true, value_parser = parse_format)]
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
        text::suggest(name, &["human", "short", "json", "markdown", "github", "sarif", "junit", "html"])
    })?;
    Ok((format, file))
}
