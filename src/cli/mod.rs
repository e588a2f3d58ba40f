//! The command line.

mod build;
mod calc;
mod diff;
mod help;
mod init;
mod record;
mod shared;
mod tune;
mod watch;

pub use build::Build;
pub use calc::Calc;
pub use diff::Diff;
pub use init::Init;
pub use record::{Record, Saving, Simulate};
pub use shared::{Common, Format};
pub use tune::{Macro, Tune};
pub use watch::Watch;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, FromArgMatches, Parser, Subcommand};
use nvocc_core::text;

#[derive(Debug, Parser)]
#[command(name = "cargo-nvocc", bin_name = "cargo nvocc", version, max_term_width = 100)]
#[command(about = "Registers, spills and occupancy of every CUDA kernel, held to budgets")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Measure kernels and apply budgets (the default)
    Check {
        #[command(flatten)]
        inputs: Inputs,
        /// Check only part K of N; `check` merges the parts' JSON reports
        #[arg(long, value_name = "K/N", value_parser = parse_shard)]
        shard: Option<(u32, u32)>,
        /// Put every kernel's profile in the JSON report, for a `diff` on another machine
        #[arg(long)]
        sass: bool,
    },
    /// Run the project's own build, and check what it compiled
    Build(Build),
    /// Run a program on GPUs that are not here, and save its launches
    Simulate(Simulate),
    /// Run a program on this machine's GPU, and save its launches
    Record(Record),
    /// Check again on every save, and show what moved
    Watch(Watch),
    /// Calculate occupancy from figures, with no toolkit
    Calc(Calc),
    /// Save today's figures, so that only what gets worse fails
    Baseline {
        #[command(flatten)]
        inputs: Inputs,
        /// Also record what got worse
        #[arg(long)]
        accept_regressions: bool,
    },
    /// Compare two reports or binaries, or a git revision with today
    Diff(Diff),
    /// Show a kernel's registers and spills by line, or a rule's entry
    Explain(Explain),
    /// Try launch bounds and macros on a kernel, and say what to paste
    Tune(Tune),
    /// Compare every prediction with this machine's driver
    Verify {
        #[command(flatten)]
        inputs: Inputs,
        /// The GPU's index
        #[arg(long, default_value_t = 0)]
        device: u16,
    },
    /// Write a first nvocc.toml, with budgets that hold today
    Init(Init),
    /// Say what was found and what is missing
    Doctor,
    /// Get a CUDA compiler for a machine without one
    #[command(subcommand)]
    Toolkit(ToolkitCommand),
    /// Look after the cache of compiler results
    #[command(subcommand)]
    Cache(CacheCommand),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Args)]
pub struct Explain {
    /// A kernel's name or symbol, or a rule such as min-occupancy. Default: list the rules
    #[arg(value_name = "KERNEL|RULE")]
    pub name: Option<String>,
    #[command(flatten)]
    pub inputs: Inputs,
    /// Show the kernel's machine code beside its source
    #[arg(long, requires = "name")]
    pub sass: bool,
}

#[derive(Debug, Subcommand)]
pub enum ToolkitCommand {
    /// Install NVIDIA's compiler packages in the user's cache, without root
    Install {
        /// Such as 13.0 or 13.4.3 [default: the oldest tested release that works here]
        version: Option<String>,
        /// Add NVIDIA's libraries, such as cublas, curand or nvrtc
        #[arg(long, value_name = "NAME", value_delimiter = ',')]
        with: Vec<String>,
    },
}

#[derive(Debug, Subcommand)]
pub enum CacheCommand {
    /// Remove every cached result; installed toolkits stay
    Clean,
}

#[derive(Clone, Debug, Default, Args)]
pub struct Inputs {
    /// A .cu file, PTX, binary, wheel, log, JSON report or folder; `-` reads a log. Default: the current package
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Flags for nvcc, added to the config's
    #[arg(last = true, value_name = "NVCC_FLAGS")]
    pub flags: Vec<String>,
}

impl Command {
    pub fn inputs(&self) -> Option<&Inputs> {
        match self {
            Self::Check { inputs, .. }
            | Self::Baseline { inputs, .. }
            | Self::Verify { inputs, .. }
            | Self::Diff(Diff { inputs, .. })
            | Self::Explain(Explain { inputs, .. })
            | Self::Tune(Tune { inputs, .. })
            | Self::Watch(Watch { inputs, .. }) => Some(inputs),
            _ => None,
        }
    }
}

fn parse_shard(text: &str) -> Result<(u32, u32), String> {
    let parts = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
    let is_valid = |(index, count): &(u32, u32)| (1..=*count).contains(index) && *count <= 10_000;
    parts.filter(is_valid).ok_or_else(|| "write K/N with K from 1 to N, such as 1/4".to_owned())
}

impl Cli {
    /// Takes `cargo-nvocc nvocc ARGS` and `cargo-nvocc ARGS`, with `check` as the default. Exits on bad usage.
    pub fn from_arguments(mut arguments: Vec<OsString>) -> Self {
        use clap::error::ErrorKind::{DisplayHelpOnMissingArgumentOrSubcommand as NoArguments, *};
        if arguments.get(1).is_some_and(|first| first == "nvocc") {
            arguments.remove(1);
        }
        let problem = match Self::read(&arguments) {
            Ok(cli) => return cli,
            Err(problem) => problem,
        };
        let command = <Self as clap::CommandFactory>::command();
        let names: Vec<&str> = command.get_subcommands().map(clap::Command::get_name).collect();
        let words = || arguments.iter().skip(1).take_while(|word| *word != "--").filter_map(|word| word.to_str());
        let is_slip = |word: &str| {
            !word.contains(['.', '/'])
                && !std::path::Path::new(word).exists()
                && !text::near_matches(word, names.iter().copied()).is_empty()
        };
        let names_none = !words().any(|word| names.contains(&word))
            && !words().next().is_some_and(|word| !word.starts_with('-') && is_slip(word));
        if !names_none
            || !matches!(problem.kind(), NoArguments | InvalidSubcommand | MissingSubcommand | UnknownArgument)
        {
            problem.exit();
        }
        arguments.insert(arguments.len().min(1), "check".into());
        Self::read(&arguments).unwrap_or_else(|problem| problem.exit())
    }

    fn read(arguments: &[OsString]) -> Result<Self, clap::Error> {
        Self::from_arg_matches(&help::command().try_get_matches_from(arguments)?)
    }
}
