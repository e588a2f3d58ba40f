//! The options of `diff`.

use clap::Args;

use super::Inputs;

#[derive(Debug, Args)]
pub struct Diff {
    /// OLD NEW: two JSON reports, binaries or PTX files; with --rev, the paths to check
    #[command(flatten)]
    pub inputs: Inputs,
    /// Compare the work tree with this revision
    #[arg(long)]
    pub rev: Option<String>,
    /// Exit with 1 if any kernel's machine code differs, or a kernel came or went
    #[arg(long)]
    pub exit_code: bool,
    /// Show the difference in this kernel's instructions
    #[arg(long, value_name = "KERNEL")]
    pub sass: Option<String>,
}
