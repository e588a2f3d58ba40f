//! The options of `build`.

use clap::Args;

#[derive(Debug, Args)]
pub struct Build {
    /// Run the command after `--`, such as make, in place of `cargo build`
    #[arg(long, requires = "arguments")]
    pub exec: bool,
    /// Arguments for `cargo build`, or the command for --exec
    #[arg(last = true, value_name = "ARGS")]
    pub arguments: Vec<String>,
    /// Write the baseline from this build
    #[arg(long)]
    pub write_baseline: bool,
    /// With --write-baseline: also record what got worse
    #[arg(long, requires = "write_baseline")]
    pub accept_regressions: bool,
}
