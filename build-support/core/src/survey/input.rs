//! What became of each file that a run could have covered.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// Relative to the package. A folder ends in a slash, and an archive's member is `lib.a(k.o)`.
    pub path: String,
    pub state: State,
}

/// In the order of how much was done with it. Each but `Measured` holds its reason.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// Left out on purpose.
    Excluded(String),
    NotMeasured(String),
    /// Measured as part of another input.
    Included(String),
    Measured,
}

impl State {
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Excluded(reason) | Self::NotMeasured(reason) | Self::Included(reason) => Some(reason),
            Self::Measured => None,
        }
    }
}

impl Input {
    /// What `incomplete-check` says of it, if it was not measured.
    pub fn complaint(&self) -> Option<String> {
        match &self.state {
            State::NotMeasured(reason) => Some(format!("{} was not measured: {reason}", self.path)),
            _ => None,
        }
    }
}
