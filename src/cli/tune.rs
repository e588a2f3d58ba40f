//! The options of `tune`.

use std::str::FromStr;

use clap::Args;
use nvocc_core::{extend_unique, text};

use super::Inputs;

#[derive(Debug, Args)]
pub struct Tune {
    /// The kernel's name or symbol
    pub kernel: String,
    #[command(flatten)]
    pub inputs: Inputs,
    /// Also try each of these values of a macro; repeat it for several macros
    #[arg(long = "define", value_name = "NAME=V1,V2")]
    pub defines: Vec<Macro>,
    /// Sweep only the macros, and try no launch bounds
    #[arg(long, requires = "defines")]
    pub no_bounds: bool,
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

/// A macro and the values to try.
#[derive(Clone, Debug)]
pub struct Macro {
    pub name: String,
    pub values: Vec<String>,
}

impl FromStr for Macro {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, list) = text.split_once('=').ok_or("write the macro and its values, such as TILE=16,32")?;
        if !regex::regex!("^[A-Za-z_][A-Za-z0-9_]*$").is_match(name) {
            return Err(format!("`{name}` is not the name of a macro"));
        }
        let mut values: Vec<String> = Vec::new();
        for value in text::split_outside(list, "({", ")}") {
            if value.is_empty() || value.contains(char::is_control) {
                return Err(format!("each value of {name} must be some text on one line, as in {name}=16,32"));
            }
            extend_unique(&mut values, [value.to_owned()]);
        }
        Ok(Self { name: name.to_owned(), values })
    }
}

impl Macro {
    /// `None` unless every value is a positive number. A macro with a 0 or a word is a switch, not a size.
    pub fn size(&self, value: &str) -> Option<u64> {
        let size = |value: &str| text::parse_integer(value).filter(|size| *size > 0);
        if self.values.iter().all(|value| size(value).is_some()) { size(value) } else { None }
    }
}
