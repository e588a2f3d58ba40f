//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::engine::model::Arch;
use crate::engine::{rules, text};

#[derive(Debug, Parser)]
#[command(name = "cargo-nvocc", bin_name = "cargo nvocc", version, after_long_help = rules_help(), max_term_width = 100)]
#[command(about = "Registers, spills and occupancy of every CUDA kernel, held to budgets")]
#[command(after_help = "Exit status: 0 within budget, 1 a finding at error level, 2 the check could not be made.")]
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
    },
    /// Run the project's own build and check what its nvcc calls compiled
    Build {
        /// Run the command after `--`, such as make, in place of `cargo build`
        #[arg(long, requires = "arguments")]
        exec: bool,
        /// Arguments for `cargo build`, or the command for --exec
        #[arg(last = true, value_name = "ARGS")]
        arguments: Vec<String>,
        /// Write the baseline from this build
        #[arg(long)]
        write_baseline: bool,
        /// With --write-baseline: also record what got worse
        #[arg(long, requires = "write_baseline")]
        accept_regressions: bool,
    },
    /// The occupancy calculator; needs no toolkit
    Calc(Calc),
    /// Write nvocc-baseline.json, which excuses today's violations and catches regressions
    Baseline {
        #[command(flatten)]
        inputs: Inputs,
        /// Also record what got worse
        #[arg(long)]
        accept_regressions: bool,
    },
    /// What changed between two JSON reports, or since a git revision
    Diff {
        /// OLD.json NEW.json; with --rev, the paths to check
        #[command(flatten)]
        inputs: Inputs,
        /// Compare the work tree with this revision
        #[arg(long)]
        rev: Option<String>,
    },
    /// Where a kernel's registers and spills come from, by source line
    Explain {
        /// The kernel's name or symbol
        kernel: String,
        #[command(flatten)]
        inputs: Inputs,
        /// Show the machine code at the peak
        #[arg(long)]
        sass: bool,
    },
    /// The trade between registers, spills and occupancy, and the line to paste
    Tune(Tune),
    /// Compare every prediction with the driver of this machine's GPU
    Verify {
        #[command(flatten)]
        inputs: Inputs,
        /// The GPU's index
        #[arg(long, default_value_t = 0)]
        device: u16,
    },
    /// Write a first nvocc.toml
    Init,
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

#[derive(Debug, Subcommand)]
pub enum ToolkitCommand {
    /// Install NVIDIA's compiler packages in the user's cache, without root
    Install {
        /// Such as 13.0 or 13.4.3
        version: Option<String>,
    },
}

#[derive(Debug, Subcommand)]
pub enum CacheCommand {
    /// Remove every cached result; installed toolkits stay
    Clean,
}

#[derive(Clone, Debug, Default, Args)]
pub struct Inputs {
    /// A .cu file, PTX, binary, log, JSON report or folder; `-` reads a log. Default: the current package
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Flags for nvcc, added to the config's
    #[arg(last = true, value_name = "NVCC_FLAGS")]
    pub flags: Vec<String>,
}

#[derive(Debug, Args)]
pub struct Calc {
    /// Registers per thread
    #[arg(long, value_name = "N", required_unless_present_any = ["want_occupancy", "want_blocks", "block_size", "list_gpus"])]
    pub registers: Option<u32>,
    /// Shared memory that the kernel declares
    #[arg(long, value_name = "BYTES", default_value = "0", value_parser = text::parse_bytes)]
    pub static_shared: u64,
    /// Named barriers; __syncthreads() is one
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(..=16))]
    pub barriers: u32,
    /// The preferred shared-memory carve-out; -1 is the default
    #[arg(long, value_name = "PERCENT", allow_hyphen_values = true, value_parser = parse_carveout)]
    pub carveout: Option<Carveout>,
    /// A GPU by name, such as "RTX 4090", in place of --arch
    #[arg(long, value_name = "NAME", conflicts_with_all = ["device_query", "archs"])]
    pub gpu: Option<String>,
    /// Saved output of deviceQuery, in place of --arch; `-` reads stdin
    #[arg(long, value_name = "FILE", conflicts_with = "archs")]
    pub device_query: Option<PathBuf>,
    /// Which device of the deviceQuery output
    #[arg(long, value_name = "INDEX", requires = "device_query")]
    pub device: Option<usize>,
    /// Multiprocessors, where no GPU gives them
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub sms: Option<u32>,
    /// Blocks in the grid, such as 4096 or 64x64, for waves and the idle tail
    #[arg(long, value_name = "BLOCKS", value_parser = parse_grid)]
    pub grid: Option<u64>,
    /// Find the most registers and shared memory that reach this occupancy
    #[arg(long, alias = "occupancy", value_name = "PERCENT", value_parser = text::parse_percent)]
    pub want_occupancy: Option<f64>,
    /// Find the most registers and shared memory that fit this many blocks per SM
    #[arg(long, value_name = "N", conflicts_with = "want_occupancy", value_parser = clap::value_parser!(u32).range(1..=1024))]
    pub want_blocks: Option<u32>,
    /// List the GPUs that --gpu knows
    #[arg(long)]
    pub list_gpus: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Carveout(pub Option<u32>);

#[derive(Debug, Args)]
pub struct Tune {
    /// The kernel's name or symbol
    pub kernel: String,
    #[command(flatten)]
    pub inputs: Inputs,
    /// Also try each step as -maxrregcount, and say which other kernels it hits
    #[arg(long)]
    pub maxrregcount: bool,
    /// Time this shell command with each candidate, which the helper builds
    #[arg(long, value_name = "COMMAND")]
    pub bench: Option<String>,
    /// Timed runs of each candidate
    #[arg(long, value_name = "N", default_value_t = 6, requires = "bench", value_parser = clap::value_parser!(u32).range(2..=10_000))]
    pub runs: u32,
    /// Rank by the number that this regex's first group finds in the command's output
    #[arg(long, value_name = "REGEX", requires = "bench")]
    pub metric: Option<regex::Regex>,
    /// The metric is a rate, not a time
    #[arg(long, requires = "metric")]
    pub higher_is_better: bool,
}

#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Shared options")]
pub struct Common {
    /// Architectures, such as sm_86, 86 or 8.6; repeat it or use commas
    #[arg(long = "arch", value_name = "ARCH", global = true, value_delimiter = ',')]
    pub archs: Vec<Arch>,
    /// Threads per block, such as 256 or 16x16
    #[arg(long, value_name = "THREADS", global = true, value_parser = text::parse_block_size)]
    pub block_size: Option<u32>,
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
    /// Print only findings
    #[arg(short, long, global = true)]
    pub quiet: bool,
    /// Print every kernel and finding, and what is being done
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// Print every kernel and finding
    #[arg(long, global = true)]
    pub all: bool,
    /// Write the report here, not to stdout
    #[arg(short, long = "output", value_name = "FILE", global = true)]
    pub outputs: Vec<PathBuf>,
    /// human, json, markdown, github, sarif, junit or html; repeat it as FORMAT=FILE for several
    #[arg(long = "format", value_name = "FORMAT[=FILE]", global = true, value_parser = parse_format)]
    pub formats: Vec<(Format, Option<PathBuf>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Human,
    Json,
    Markdown,
    Github,
    Sarif,
    Junit,
    Html,
}

fn parse_format(text: &str) -> Result<(Format, Option<PathBuf>), String> {
    let (name, file) = text.split_once('=').map_or((text, None), |(name, file)| (name, Some(file.into())));
    let format = Format::from_str(name, true)
        .map_err(|_| text::suggest(name, &["human", "json", "markdown", "github", "sarif", "junit", "html"]))?;
    Ok((format, file))
}

fn parse_shard(text: &str) -> Result<(u32, u32), String> {
    let parts = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
    parts
        .filter(|(index, count)| (1..=*count).contains(index) && *count <= 10_000)
        .ok_or_else(|| "write K/N with K from 1 to N, such as 1/4".to_owned())
}

fn parse_carveout(text: &str) -> Result<Carveout, String> {
    match text.trim_end_matches('%').parse::<i32>() {
        Ok(percent @ -1..=100) => Ok(Carveout(percent.try_into().ok())),
        _ => Err("write a whole percentage from 0 to 100".to_owned()),
    }
}

fn parse_grid(text: &str) -> Result<u64, String> {
    let blocks =
        text.split(['x', 'X', '×', '*']).try_fold(1u64, |blocks, side| blocks.checked_mul(side.trim().parse().ok()?));
    blocks
        .filter(|blocks| (1..1 << 63).contains(blocks))
        .ok_or_else(|| "write a number of blocks, such as 4096 or 64x64".to_owned())
}

fn rules_help() -> String {
    let rules = text::join(
        rules::ALL.iter().map(|rule| format!("  {:20} {:8} {}", rule.name, rule.level, rule.fires_when)),
        "\n",
    );
    format!(
        "Rules:\n{rules}\n\nExit status: 0 within budget, 1 a finding at error level, 2 the check could not be made."
    )
}

impl Cli {
    /// Takes `cargo-nvocc nvocc ARGS` and `cargo-nvocc ARGS`, with `check` as the default. Exits on bad usage.
    pub fn from_arguments(mut arguments: Vec<OsString>) -> Self {
        use clap::error::ErrorKind::{
            DisplayHelpOnMissingArgumentOrSubcommand, InvalidSubcommand, MissingSubcommand, UnknownArgument,
        };
        if arguments.get(1).is_some_and(|first| first == "nvocc") {
            arguments.remove(1);
        }
        let problem = match Self::try_parse_from(&arguments) {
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
            || !matches!(
                problem.kind(),
                DisplayHelpOnMissingArgumentOrSubcommand | InvalidSubcommand | MissingSubcommand | UnknownArgument
            )
        {
            problem.exit();
        }
        arguments.insert(arguments.len().min(1), "check".into());
        Self::parse_from(arguments)
    }
}

impl Common {
    pub fn shows_all(&self) -> bool {
        self.all || self.verbose > 0
    }
}
