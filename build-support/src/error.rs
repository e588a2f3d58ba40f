//! The error that a build script sees.

use std::fmt;

use nvocc_core::{Error as Cause, Report};

/// Why a check could not be made, or did not pass.
#[derive(Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    report: Option<Box<Report>>,
}

impl Error {
    pub(super) fn unchecked(cause: Cause) -> Self {
        Self { message: cause.to_string(), report: None }
    }

    pub(super) fn over_budget(message: String, report: Report) -> Self {
        Self { message, report: Some(Box::new(report)) }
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
