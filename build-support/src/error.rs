//! The error that a build script sees.

use std::fmt;

use nvocc_core::{Error as Cause, Report};

/// Why a check could not be made, or did not pass.
#[derive(Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    report: Option<Box<Report>>,
    /// There is no nvcc, and the generated code lets the crate be checked all the same.
    pub(super) has_sketch: bool,
}

impl Error {
    pub(super) fn unchecked(cause: Cause) -> Self {
        Self { message: cause.to_string(), report: None, has_sketch: false }
    }

    pub(super) fn sketched(cause: Cause) -> Self {
        Self { has_sketch: true, ..Self::unchecked(cause) }
    }

    pub(super) fn over_budget(message: String, report: Report) -> Self {
        Self { message, report: Some(Box::new(report)), has_sketch: false }
    }

    /// The report, when the kernels were measured and broke a budget.
    pub fn report(&self) -> Option<&Report> {
        self.report.as_deref()
    }
}

// `main() -> Result` and `unwrap` print Debug, which must stay readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
