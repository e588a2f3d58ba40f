//! What became of each file that a run could have covered.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// Relative to the package. A folder ends in a slash, and an archive's member is `lib.a(k.o)`.
    pub path: String,
    pub state: State,
}

/// Where several stages speak of one file, the later value wins. Each but `Measured` holds its reason.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// Left out on purpose.
    Excluded(String),
    NotMeasured(String),
    /// Measured as part of another input.
    Included(String),
    Measured,
}

impl Input {
    /// One for each path, sorted.
    pub fn merge(inputs: &mut Vec<Self>) {
        inputs.sort_by(|a, b| a.path.cmp(&b.path).then(b.state.cmp(&a.state)));
        inputs.dedup_by(|weaker, stronger| weaker.path == stronger.path);
    }

    /// What `incomplete-check` says of it, if it was not measured.
    pub fn complaint(&self) -> Option<String> {
        match &self.state {
            State::NotMeasured(reason) => Some(format!("{} was not measured: {reason}", self.path)),
            _ => None,
        }
    }
}
