//! The options of `init`.

use clap::Args;

#[derive(Debug, Args)]
pub struct Init {
    /// Also write a GitHub workflow that runs the check
    #[arg(long)]
    pub ci: bool,
    /// The project builds with the command after `--`, such as make, in place of cargo
    #[arg(long, requires = "command")]
    pub exec: bool,
    /// The command for --exec
    #[arg(last = true, requires = "exec")]
    pub command: Vec<String>,
}
