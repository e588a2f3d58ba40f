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

impl Input {
    /// Without the line of a Rust string, or the member of an archive.
    pub fn file(&self) -> &str {
        let of_string = self.path.rsplit_once(':').filter(|(file, _)| file.ends_with(".rs"));
        let of_member = self.path.strip_suffix(')').and_then(|path| path.rsplit_once('('));
        of_string.or(of_member).map_or(&self.path, |(file, _)| file)
    }

    /// What `incomplete-check` says of it, if it was not measured.
    pub fn complaint(&self) -> Option<String> {
        let reason = self.reason.as_deref().unwrap_or_default();
        (self.state == InputState::NotMeasured).then(|| format!("{} was not measured: {reason}", self.path))
    }
}
