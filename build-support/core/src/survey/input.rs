//! What became of each file that a run could have covered.

use serde::{Deserialize, Serialize};

/// A source or binary that the run could have covered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Input {
    /// The cargo package.
    pub package: Option<String>,
    /// Relative to the package. A folder ends in a slash, and an archive's member is `lib.a(k.o)`.
    pub path: String,
    /// What became of it.
    pub state: InputState,
    /// Why, unless it was measured.
    pub reason: Option<String>,
}

/// What became of an input.
// In the order of how much was done with it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum InputState {
    /// Left out on purpose.
    Excluded,
    /// It should have been measured, and was not. This is also a failure or an `incomplete-check` finding.
    #[default]
    NotMeasured,
    /// Its kernels were measured as part of another input.
    Included,
    /// Compiled or read.
    Measured,
}

/// A kernel in a Rust string is the input `src/lib.rs:43`.
pub fn place_of_string(input: &str) -> Option<(&str, u32)> {
    let (file, line) = input.rsplit_once(':').filter(|(file, _)| file.ends_with(".rs"))?;
    Some((file, line.parse().ok()?))
}

impl Input {
    /// Without the line of a Rust string, or the member of an archive.
    pub fn file(&self) -> &str {
        let of_string = place_of_string(&self.path).map(|(file, _)| file);
        let of_member = self.path.strip_suffix(')').and_then(|path| Some(path.rsplit_once('(')?.0));
        of_string.or(of_member).unwrap_or(&self.path)
    }

    /// What `incomplete-check` says of it, if it was not measured.
    pub fn complaint(&self) -> Option<String> {
        let reason = self.reason.as_deref().unwrap_or_default();
        (self.state == InputState::NotMeasured).then(|| format!("{} was not measured: {reason}", self.path))
    }
}
